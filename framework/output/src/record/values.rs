//! A frame's bytes as numbers.

use consort_formats::Data;
use consort_sdk::bytemuck::{pod_collect_to_vec, pod_read_unaligned};
use consort_sdk::{Element, ElementType, with_element};

use super::Places;

/// A frame whose values have arrived and have the right size.
#[derive(Clone, Copy)]
pub struct Arrived<'a> {
    pub seconds: f64,
    pub element: ElementType,
    pub bytes: &'a [u8],
    pub places: Option<&'a Places>,
}

impl Arrived<'_> {
    pub fn number(&self, index: usize) -> f64 {
        with_element!(self.element, T => nth::<T>(self.bytes, index).to_f64())
    }

    /// A scalar as it is, and a vector's length.
    pub fn magnitude(&self, index: usize, width: usize) -> f64 {
        if width == 1 {
            return self.number(index);
        }
        (index * width..(index + 1) * width).map(|k| self.number(k).powi(2)).sum::<f64>().sqrt()
    }
}

pub fn nth<T: Element>(bytes: &[u8], index: usize) -> T {
    pod_read_unaligned(&bytes[index * size_of::<T>()..][..size_of::<T>()])
}

pub fn data(element: ElementType, bytes: &[u8]) -> Data {
    let indices = 0..bytes.len() / element.bytes();
    match element {
        ElementType::F32 => Data::F32(pod_collect_to_vec(bytes)),
        ElementType::F64 => Data::F64(pod_collect_to_vec(bytes)),
        ElementType::I64 => Data::Integer(pod_collect_to_vec(bytes)),
        ElementType::Bool => Data::Bool(bytes.iter().map(|&byte| byte != 0).collect()),
        ElementType::U64 => {
            let exact: Result<_, _> = indices.clone().map(|n| nth::<u64>(bytes, n).try_into()).collect();
            let rounded = |_| Data::F64(indices.map(|n| nth::<u64>(bytes, n) as f64).collect());
            exact.map_or_else(rounded, Data::Integer)
        }
        small => Data::Integer(
            with_element!(small, T => indices.map(|n| nth::<T>(bytes, n).to_f64() as i64).collect()),
        ),
    }
}
