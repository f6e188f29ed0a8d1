//! Shorthands for the values that readers give.

use consort_sdk::Result;
use consort_sdk::units::Unit;

use crate::{Array, Data, Datum, Quantity};

pub fn map_of<Name: Into<String>>(entries: impl IntoIterator<Item = (Name, Datum)>) -> Datum {
    Datum::Map(entries.into_iter().map(|(name, item)| (name.into(), item)).collect())
}

pub fn quantity(value: f64, unit: &str) -> Result<Datum> {
    Ok(Datum::Number(Quantity { value, unit: Unit::parse(unit)? }))
}

pub fn column(values: Vec<f64>, unit: &str) -> Result<Array> {
    Ok(Array::column(Data::F64(values)).with_unit(Unit::parse(unit)?))
}

/// Rows of `width` integers, or a column.
pub fn integers(values: Vec<i64>, width: usize) -> Datum {
    let shape = [values.len() / width, width];
    Datum::Array(Array::new(Data::Integer(values), &shape[..width.min(2)]))
}

/// Positions in metres.
pub fn points(nodes: Vec<[f64; 3]>) -> Result<Datum> {
    let shape = [nodes.len(), 3];
    Ok(Datum::Array(Array::new(Data::F64(nodes.into_flattened()), &shape).with_unit(Unit::parse("m")?)))
}
