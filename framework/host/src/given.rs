//! A script's values as an engine takes them when its manifest cannot declare their shape, and back.

use std::collections::HashMap;

use consort_formats::{Array, Data, Datum, Quantity, Table};
use consort_sdk::units::Unit;
use consort_sdk::{AnyTable, ElementType, Error, Given, Result};

pub fn given(datum: &Datum) -> Given {
    match datum {
        Datum::Null => Given::Nothing,
        Datum::Bool(flag) => Given::Flag(*flag),
        Datum::Integer(whole) => Given::Whole(*whole),
        Datum::Number(Quantity { value, unit }) => Given::Number(*value, unit.clone()),
        Datum::Text(text) => Given::Text(text.clone()),
        Datum::List(items) => Given::List(items.iter().map(given).collect()),
        Datum::Map(entries) => {
            Given::Map(entries.iter().map(|(name, own)| (name.clone(), given(own))).collect())
        }
        Datum::Array(array) => of_array(array),
        Datum::Table(table) => Given::Table(AnyTable(
            table.columns().iter().map(|(name, column)| (name.clone(), of_array(column))).collect(),
        )),
    }
}

fn of_array(array: &Array) -> Given {
    let (shape, flaw) = (array.shape(), array.flaw.as_deref().map(str::to_owned));
    let values = match array.data() {
        Data::Text(labels) => {
            let (mut words, mut places) = (Vec::new(), HashMap::new());
            let place = |label| {
                *places.entry(label).or_insert_with(|| {
                    words.push(format!("{label}"));
                    words.len() as u32 - 1
                })
            };
            let rows = labels.iter().map(place).collect();
            return Given::Labels { words, rows, flaw };
        }
        numbers => {
            let (element, bytes) = numbers.bytes().expect("it is not text");
            consort_sdk::Array::from_bytes(element, shape, bytes).expect("the values fill their shape")
        }
    };
    Given::Numbers {
        values,
        unit: array.unit.clone(),
        flaw,
        grid: array.grid.as_deref().cloned().map(Box::new),
    }
}

/// An engine's array as a script's.
pub fn array(array: &consort_sdk::Array, unit: &Unit) -> Array {
    let data = match array.element() {
        ElementType::F32 => Data::F32(array.to_vec()),
        ElementType::F64 => Data::F64(array.to_vec()),
        ElementType::Bool => Data::Bool(array.bytes().iter().map(|&byte| byte != 0).collect()),
        _ => Data::Integer(array.to_vec()),
    };
    Array::new(data, array.shape()).with_unit(unit.clone())
}

/// A column of text, from each row's place among some words.
pub fn labelled(words: &[String], rows: impl Iterator<Item = usize>) -> Result<Array> {
    let words: Vec<_> = words.iter().map(|word| word.as_str().into()).collect();
    let labels = rows.map(|row| words.get(row).cloned()).collect::<Option<_>>();
    labels
        .map(|labels| Array::column(Data::Text(labels)))
        .ok_or_else(|| Error::failed("a number has no label"))
}

pub fn datum(given: Given) -> Result<Datum> {
    let entries =
        |entries: Vec<(String, Given)>| entries.into_iter().map(|(name, own)| Ok((name, datum(own)?)));
    Ok(match given {
        Given::Nothing => Datum::Null,
        Given::Flag(flag) => Datum::Bool(flag),
        Given::Whole(whole) => Datum::Integer(whole),
        Given::Number(value, unit) => Datum::Number(Quantity { value, unit }),
        Given::Text(text) => Datum::Text(text),
        Given::Numbers { values, .. } if values.shape().is_empty() => {
            return Err(Error::failed("an array has no axes"));
        }
        Given::Numbers { values, unit, grid, .. } => {
            let mut own = array(&values, &unit);
            own.grid = grid.filter(|grid| own.shape().starts_with(&grid.counts)).map(Into::into);
            Datum::Array(own)
        }
        Given::Labels { words, rows, .. } => {
            Datum::Array(labelled(&words, rows.into_iter().map(|row| row as usize))?)
        }
        Given::List(items) => Datum::List(items.into_iter().map(datum).collect::<Result<_>>()?),
        Given::Map(own) => Datum::Map(entries(own).collect::<Result<_>>()?),
        Given::Table(AnyTable(columns)) => {
            let arrays = entries(columns)
                .map(|own: Result<_>| own.and_then(|(name, column)| Ok((name, column.array()?))));
            Datum::Table(Table::new(arrays.collect::<Result<Vec<_>>>()?)?)
        }
    })
}
