//! A frame's values and places as the writer takes them, without a copy where possible.

use consort_formats::{Array, Data};
use consort_host::pass::Lease;
use consort_output::record::{NO_CORNER, Payload};
use consort_sdk::bytemuck::try_cast_vec;
use consort_sdk::{ElementType, Result};
use rayon::prelude::*;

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
        Ok(Self(match element {
            _ if values.data().bytes().is_some_and(|(own, _)| own == element) => values,
            ElementType::F32 => {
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
        self.0.data().bytes().expect("they were made numbers").1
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

/// Each cell's nodes, from rows that negative numbers fill out. A faulty row becomes one that the declaration's check refuses.
pub fn cells(corners: Array) -> Result<Vec<[u32; 4]>> {
    const BEYOND_ANY_MESH: i64 = NO_CORNER as i64 - 1;
    let cell = |own: &[i64]| {
        let mut nodes = own.iter().filter(|&&node| node >= 0).map(|&node| node.min(BEYOND_ANY_MESH) as u32);
        let corners = std::array::from_fn(|_| nodes.next().unwrap_or(NO_CORNER));
        if nodes.next().is_none() { corners } else { [NO_CORNER; 4] }
    };
    let sides = corners.shape()[1];
    Ok(integers(corners)?.par_chunks(sides).map(cell).collect())
}
