//! A frame's values and places as the writer takes them, without a copy where possible.

use consort_formats::{Array, Data};
use consort_host::pass::Lease;
use consort_output::record::Payload;
use consort_sdk::bytemuck::{cast_slice, try_cast_vec};
use consort_sdk::{ElementType, Result};

pub struct Leased(pub Lease);

impl Payload for Leased {
    fn bytes(&mut self) -> Result<&[u8]> {
        self.0.bytes()
    }
}

/// Numbers in the type that is recorded.
pub struct Copied(Array);

impl Copied {
    pub fn new(values: Array, element: ElementType) -> Result<Self> {
        Ok(Self(match (values.data(), element) {
            (Data::Bool(_), ElementType::Bool)
            | (Data::Integer(_), ElementType::I64)
            | (Data::F32(_), ElementType::F32) => values,
            (_, ElementType::F32) => {
                Array::column(Data::F32(values.numbers()?.iter().map(|&value| value as f32).collect()))
            }
            _ => Array::column(Data::F64(values.into_numbers()?)),
        }))
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.as_bytes().len()
    }

    fn as_bytes(&self) -> &[u8] {
        match self.0.data() {
            Data::F32(values) => cast_slice(values),
            Data::F64(values) => cast_slice(values),
            Data::Integer(values) => cast_slice(values),
            Data::Bool(values) => cast_slice(values),
            Data::Text(_) => unreachable!("they were made numbers"),
        }
    }
}

impl Payload for Copied {
    fn bytes(&mut self) -> Result<&[u8]> {
        Ok(self.as_bytes())
    }
}

/// A NaN becomes −1, which also stands for none.
pub fn integers(mut values: Array) -> Result<Vec<i64>> {
    match values.data_mut() {
        Data::Integer(values) => Ok(std::mem::take(values)),
        _ => Ok(values
            .numbers()?
            .iter()
            .map(|&value| if value.is_nan() { -1 } else { value as i64 })
            .collect()),
    }
}

pub fn triples(positions: Array) -> Result<Vec<[f64; 3]>> {
    let width = positions.shape()[positions.shape().len() - 1].max(1);
    let padded = |numbers: Vec<f64>| {
        let triple = |parts: &[f64]| std::array::from_fn(|k| parts.get(k).copied().unwrap_or(0.0));
        numbers.chunks(width).map(triple).collect()
    };
    let numbers = positions.into_numbers()?;
    Ok(if width == 3 {
        try_cast_vec(numbers).unwrap_or_else(|(_, numbers)| padded(numbers))
    } else {
        padded(numbers)
    })
}
