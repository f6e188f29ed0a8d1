//! Values as they cross to a client. Each object has a `type`, and arrays of numbers follow their message as `.npy`.

use std::sync::Arc;

use consort_formats::{Array, Data, Datum, Quantity, Table, npy};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Grid, Result};
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

/// It adds to `arrays` those that are to follow.
pub fn encode(datum: &Datum, arrays: &mut Vec<Array>) -> Json {
    match datum {
        Datum::Null => Json::Null,
        Datum::Bool(flag) => (*flag).into(),
        Datum::Integer(value) => (*value).into(),
        Datum::Number(Quantity { value, unit }) if unit.is_none() && value.is_finite() => (*value).into(),
        Datum::Number(Quantity { value, unit }) => {
            let value =
                if value.is_finite() { json!(value) } else { json!(value.to_string().to_lowercase()) };
            json!({ "type": "number", "value": value, "unit": unit.to_string() })
        }
        Datum::Text(text) => text.as_str().into(),
        Datum::List(items) => items.iter().map(|item| encode(item, arrays)).collect(),
        Datum::Map(entries) => {
            let entries: Map<_, _> =
                entries.iter().map(|(key, item)| (key.clone(), encode(item, arrays))).collect();
            json!({ "type": "map", "entries": entries })
        }
        Datum::Table(table) => {
            let columns = table.columns().iter();
            let columns: Map<_, _> = columns
                .map(|(name, own)| (name.clone(), encode(&Datum::Array(own.clone()), arrays)))
                .collect();
            json!({ "type": "table", "columns": columns })
        }
        Datum::Array(array) => match array.data() {
            Data::Text(texts) => {
                let texts: Vec<&str> = texts.iter().map(AsRef::as_ref).collect();
                json!({ "type": "texts", "shape": array.shape(), "values": texts })
            }
            _ => {
                arrays.push(array.clone());
                json!({ "type": "array", "index": arrays.len() - 1, "unit": array.unit.to_string(), "grid": array.grid.as_deref() })
            }
        },
    }
}

pub fn lengths(arrays: &[Array]) -> Vec<usize> {
    arrays.iter().map(npy::encoded_length).collect()
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum Typed {
    Number {
        value: Json,
        #[serde(default)]
        unit: String,
    },
    Array {
        index: usize,
        #[serde(default)]
        unit: String,
        grid: Option<Grid>,
    },
    Texts {
        shape: Vec<usize>,
        values: Vec<String>,
    },
    Map {
        entries: Map<String, Json>,
    },
    Table {
        columns: Map<String, Json>,
    },
}

pub fn decode_all(entries: Map<String, Json>, arrays: &[Array]) -> Result<Vec<(String, Datum)>> {
    let entry = |(key, item)| match decode(item, arrays) {
        Ok(item) => Ok((key, item)),
        Err(error) => Err(error.within(format!("`{key}`"))),
    };
    entries.into_iter().map(entry).collect()
}

fn decode(json: Json, arrays: &[Array]) -> Result<Datum> {
    let typed = match json {
        Json::Null => return Ok(Datum::Null),
        Json::Bool(flag) => return Ok(Datum::Bool(flag)),
        Json::Number(own) => {
            return Ok(own
                .as_i64()
                .map_or(Datum::Number(Quantity::plain(own.as_f64().unwrap_or(f64::NAN))), Datum::Integer));
        }
        Json::String(text) => return Ok(Datum::Text(text)),
        Json::Array(items) => {
            return items
                .into_iter()
                .map(|item| decode(item, arrays))
                .collect::<Result<_>>()
                .map(Datum::List);
        }
        object => Typed::deserialize(object).map_err(|error| Error::input(error.to_string()))?,
    };
    Ok(match typed {
        Typed::Number { value, unit } => {
            let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
            let value = number.ok_or_else(|| Error::input(format!("{value} is not a number")))?;
            Datum::Number(Quantity { value, unit: Unit::parse(&unit)? })
        }
        Typed::Array { index, unit, grid } => {
            let array = arrays
                .get(index)
                .ok_or_else(|| Error::input(format!("no array {index} follows the request")))?;
            let mut array = array.clone().with_unit(Unit::parse(&unit)?);
            if let Some(grid) = &grid {
                Unit::parse(&grid.unit)?;
                if !array.shape().starts_with(&grid.counts) {
                    return Err(Error::input(format!(
                        "an array of shape {:?} does not fit a grid of {:?}",
                        array.shape(),
                        grid.counts
                    )));
                }
            }
            array.grid = grid.map(Arc::new);
            Datum::Array(array)
        }
        Typed::Texts { shape, values } => Datum::Array(
            Array::column(Data::Text(values.into_iter().map(Into::into).collect())).reshape(&shape)?,
        ),
        Typed::Map { entries } => Datum::Map(decode_all(entries, arrays)?),
        Typed::Table { columns } => {
            let columns =
                decode_all(columns, arrays)?.into_iter().map(|(name, own)| Ok((name, own.array()?)));
            Datum::Table(Table::new(columns.collect::<Result<Vec<_>>>()?)?)
        }
    })
}
