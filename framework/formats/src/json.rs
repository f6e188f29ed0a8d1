//! JSON. A value with a unit is `{"value": …, "unit": "…"}`, and a table is an object of columns.

use std::path::Path;

use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};
use serde_json::{Value as Json, json};

use crate::file::{Input, write_bytes};
use crate::{Array, Datum, Quantity};

pub fn read(input: &Input) -> Result<Datum> {
    let json = serde_json::from_str(&input.text()?).map_err(|error| {
        let cause = error.to_string();
        let cause = cause.split(" at line ").next().unwrap_or_default();
        input
            .error_at(error.line(), format!("not valid JSON at column {}: {cause}", error.column()))
            .help("JSON has no comments, no comma after a last item, and null in place of NaN")
    })?;
    datum(json).map_err(|error| error.within(input.path.display()))
}

fn datum(json: Json) -> Result<Datum> {
    Ok(match json {
        Json::Null => Datum::Null,
        Json::Bool(flag) => Datum::Bool(flag),
        Json::Number(number) => match number.as_i64() {
            Some(whole) => Datum::Integer(whole),
            None => Datum::Number(Quantity::plain(number.as_f64().unwrap_or(f64::NAN))),
        },
        Json::String(text) => Datum::Text(text),
        Json::Array(items) => Datum::List(items.into_iter().map(datum).collect::<Result<_>>()?),
        Json::Object(mut entries) => {
            match (entries.len(), entries.get("unit").cloned(), entries.get_mut("value")) {
                (2, Some(Json::String(unit)), Some(value)) if unit.is_empty() => datum(value.take())?,
                (2, Some(Json::String(unit)), Some(value)) => {
                    with_unit(datum(value.take())?, &Unit::parse(&unit)?)?
                }
                _ => Datum::Map(
                    entries.into_iter().map(|(key, item)| Ok((key, datum(item)?))).collect::<Result<_>>()?,
                ),
            }
        }
    })
}

fn with_unit(bare: Datum, unit: &Unit) -> Result<Datum> {
    Ok(match bare {
        // JSON has no NaN, so one was written as null.
        Datum::Null => Datum::Number(Quantity { value: f64::NAN, unit: unit.clone() }),
        Datum::List(items) => Datum::Array(
            Datum::List(items.into_iter().map(|item| with_unit(item, unit)).collect::<Result<_>>()?)
                .array()?,
        ),
        other => Datum::Number(Quantity { unit: unit.clone(), ..other.quantity()? }),
    })
}

pub fn write(path: &Path, datum: &Datum) -> Result<()> {
    write_value(path, &encode(datum))
}

pub fn write_value(path: &Path, json: &Json) -> Result<()> {
    let text = serde_json::to_string_pretty(json).map_err(|error| Error::failed(error.to_string()))?;
    write_bytes(path, text + "\n")
}

/// `{"value": …, "unit": "…"}`, even where there is no unit.
pub fn labelled(datum: &Datum) -> Json {
    let (value, unit) = split(datum);
    json!({ "value": value, "unit": unit.to_string() })
}

fn encode(datum: &Datum) -> Json {
    match split(datum) {
        (value, unit) if unit.is_none() => value,
        (value, unit) => json!({ "value": value, "unit": unit.to_string() }),
    }
}

fn split(datum: &Datum) -> (Json, Unit) {
    let plain = match datum {
        Datum::Number(quantity) => return (quantity.value.into(), quantity.unit.clone()),
        Datum::Array(array) => return (nested(array), array.unit.clone()),
        Datum::Null => Json::Null,
        Datum::Bool(flag) => (*flag).into(),
        Datum::Integer(value) => (*value).into(),
        Datum::Text(text) => text.as_str().into(),
        Datum::List(items) => items.iter().map(encode).collect(),
        Datum::Map(entries) => entries.iter().map(|(key, item)| (key.clone(), encode(item))).collect(),
        Datum::Table(table) => table
            .columns()
            .iter()
            .map(|(name, column)| (name.clone(), encode(&Datum::Array(column.clone()))))
            .collect(),
    };
    (plain, Unit::default())
}

fn nested(array: &Array) -> Json {
    (0..array.rows()).map(|row| split(&array.row(row)).0).collect()
}
