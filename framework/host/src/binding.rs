//! Between a script's values and a plugin's: names, types, units and ranges are checked here, once.

use std::path::PathBuf;

use consort_formats::{Array, Datum, Quantity, Table, number};
use consort_sdk::manifest::{Kind, Parameter};
pub use consort_sdk::unit_factor as factor;
use consort_sdk::units::Unit;
use consort_sdk::{Error, Given, Param, Result, Value};

use crate::given;

/// Turns a path as a script wrote it into one that can be opened.
pub type Resolver<'a> = &'a dyn Fn(&str) -> PathBuf;

/// A map with an entry for each of `declared`. `what` names them in messages.
pub fn bind(
    what: &str,
    declared: &[Parameter],
    given: &[(String, Datum)],
    resolve: Resolver,
) -> Result<Value> {
    if let Some((name, _)) =
        given.iter().find(|(name, _)| declared.iter().all(|parameter| parameter.name != *name))
    {
        return Err(Error::unknown(what, name, declared.iter().map(|parameter| parameter.name.as_str()))
            .parameter(name));
    }
    let entries = declared.iter().map(|parameter| {
        let datum =
            given.iter().find(|(name, _)| *name == parameter.name).map_or(&Datum::Null, |(_, datum)| datum);
        Ok((parameter.name.clone(), bind_one(what, parameter, datum, resolve)?))
    });
    entries.collect::<Result<_>>().map(Value::Map)
}

/// Nothing stands for the default.
pub fn bind_one(what: &str, parameter: &Parameter, datum: &Datum, resolve: Resolver) -> Result<Value> {
    let name = &parameter.name;
    match datum {
        Datum::Null if parameter.optional || parameter.default != Value::Null => {
            Ok(usual_form(&parameter.kind, parameter.default.clone()))
        }
        Datum::Null => Err(Error::input(format!("the {what} `{name}` is missing"))
            .help(format!("`{name}`: {}", parameter.help))),
        _ => convert(parameter, &parameter.kind, datum, resolve)
            .map(|value| usual_form(&parameter.kind, value))
            .map_err(|error| error.within(format!("`{name}`")).parameter(name)),
    }
}

/// Each kind crosses in one form, however a script or a manifest spelt it. `consort.h` lists them.
fn usual_form(kind: &Kind, value: Value) -> Value {
    match (kind, value) {
        (Kind::Number, Value::Integer(whole)) => Value::Float(whole as f64),
        (Kind::Integer, Value::Float(real)) if real.fract() == 0.0 => Value::Integer(real as i64),
        (Kind::List { item, .. } | Kind::PerAxis { item }, Value::List(items)) => {
            let items: Vec<_> = items.into_iter().map(|own| usual_form(item, own)).collect();
            let reals = items.iter().map(|own| if let Value::Float(real) = own { Some(*real) } else { None });
            let reals = reals.collect::<Option<Vec<_>>>().filter(|_| **item == Kind::Number);
            reals.map_or(Value::List(items), |reals| Value::vector(&reals))
        }
        (Kind::PerAxis { .. }, one) if !matches!(one, Value::Null | Value::Array(_)) => {
            usual_form(kind, Value::List(vec![one; 3]))
        }
        (Kind::Named { item }, Value::Map(entries)) => {
            Value::Map(entries.into_iter().map(|(name, own)| (name, usual_form(item, own))).collect())
        }
        (_, value) => value,
    }
}

fn convert(parameter: &Parameter, kind: &Kind, datum: &Datum, resolve: Resolver) -> Result<Value> {
    let each = |item: &Kind, items: &[Datum]| {
        items.iter().map(|datum| convert(parameter, item, datum, resolve)).collect::<Result<Vec<_>>>()
    };
    Ok(match (kind, datum) {
        (Kind::Bool, Datum::Bool(flag)) => Value::Bool(*flag),
        (Kind::Bool, _) => return Err(datum.mismatch("true or false")),
        (Kind::Integer, _) => {
            in_range(parameter, datum.integer()? as f64)?;
            Value::Integer(datum.integer()?)
        }
        (Kind::Number, _) => {
            let Quantity { value, unit } = datum.quantity()?;
            Value::Float(in_range(
                parameter,
                value * factor(&unit, &Unit::parse(&parameter.unit)?, Some(value))?,
            )?)
        }
        (Kind::Text, Datum::Text(text)) => Value::Text(text.clone()),
        (Kind::Path, Datum::Text(path)) => Value::Text(resolve(path).to_string_lossy().into_owned()),
        (Kind::Choice { options }, Datum::Text(text)) if options.contains(text) => Value::Text(text.clone()),
        (Kind::Choice { options }, Datum::Text(text)) => {
            return Err(Error::unknown("choice", text, options.iter().map(String::as_str)));
        }
        (Kind::Text | Kind::Path | Kind::Choice { .. }, _) => return Err(datum.mismatch("text")),
        (Kind::PerAxis { .. }, Datum::List(items)) if items.len() == 1 => {
            convert(parameter, kind, &items[0], resolve)?
        }
        (Kind::PerAxis { item }, Datum::List(_) | Datum::Array(_)) => {
            return convert(parameter, &Kind::List { item: item.clone(), length: Some(3) }, datum, resolve);
        }
        (Kind::PerAxis { item }, _) => Value::List(vec![convert(parameter, item, datum, resolve)?; 3]),
        (Kind::List { item, length }, _) => {
            let (count, value) = match datum {
                Datum::List(items) => (items.len(), Value::List(each(item, items)?)),
                Datum::Array(array) if **item == Kind::Number && array.shape().len() == 1 => {
                    (array.rows(), numbers(parameter, array)?)
                }
                Datum::Array(array) => (
                    array.rows(),
                    Value::List(each(
                        item,
                        &(0..array.rows()).map(|row| array.row(row)).collect::<Vec<_>>(),
                    )?),
                ),
                _ => {
                    return Err(datum.mismatch(
                        &length.map_or("a list".to_owned(), |length| format!("a list of {length} values")),
                    ));
                }
            };
            match length {
                Some(length) if *length != count => {
                    return Err(Error::input(format!("expected {length} values, found {count}")));
                }
                _ => value,
            }
        }
        (Kind::Array, _) => numbers(parameter, &datum.array()?)?,
        (Kind::Record { members }, Datum::Map(entries)) => bind("setting", members, entries, resolve)?,
        (Kind::Named { item }, Datum::Map(entries)) => {
            let entry = |(name, datum): &(String, Datum)| match convert(parameter, item, datum, resolve) {
                Ok(value) => Ok((name.clone(), value)),
                Err(error) => Err(error.within(format!("`{name}`"))),
            };
            Value::Map(entries.iter().map(entry).collect::<Result<_>>()?)
        }
        (Kind::Record { .. } | Kind::Named { .. }, _) => return Err(datum.mismatch("a map")),
        (Kind::Any, _) => given::given(datum).into_value(),
        (Kind::AnyTable, _) => given::given(&Datum::Table(table(datum)?)).into_value(),
        (Kind::PairFunction, _) => return Err(datum.mismatch("a closure of two points and their distance")),
        (Kind::Table { columns }, _) => {
            let table = table(datum)?;
            let present = columns.iter().filter_map(|column| {
                Some((column.name.clone(), Datum::Array(table.column(&column.name).ok()?.clone())))
            });
            bind("column", columns, &present.collect::<Vec<_>>(), resolve).map_err(|error| {
                match error.parameter {
                    None => error.help(format!("the table has {}", table.headers().join(", "))),
                    Some(_) => error,
                }
            })?
        }
    })
}

fn table(datum: &Datum) -> Result<Table> {
    let table = match datum {
        Datum::List(rows) if matches!(rows.first(), Some(Datum::List(_) | Datum::Array(_))) => {
            datum.array().and_then(|positions| Datum::Array(positions).table())
        }
        _ => datum.table(),
    };
    table.map_err(|error| match datum {
        Datum::Text(path) => error.help(format!("read it first: read(\"{path}\")")),
        _ => error,
    })
}

fn numbers(parameter: &Parameter, array: &Array) -> Result<Value> {
    let (unit, values) = (Unit::parse(&parameter.unit)?, array.numbers()?);
    let factor = if values.is_empty() { 1.0 } else { factor(&array.unit, &unit, None)? };
    let checked = values.iter().enumerate().map(|(index, value)| {
        in_range(parameter, value * factor).map_err(|error| match &array.flaw {
            Some(flaw) if !value.is_finite() => Error::input(&**flaw),
            _ => error.within(format!("at index {index}")),
        })
    });
    Ok(Value::Array(consort_sdk::Array::new(&checked.collect::<Result<Vec<_>>>()?, array.shape())))
}

fn in_range(parameter: &Parameter, value: f64) -> Result<f64> {
    let shown =
        |value: f64| format!("{} {}", number::rounded(value, 7), parameter.unit).trim_end().to_owned();
    let refuse = |relation: &str, bound: f64| {
        Err(Error::input(format!("must be {relation} {}, but is {}", shown(bound), shown(value))))
    };
    match *parameter {
        _ if !value.is_finite() => Err(Error::input(format!("must be finite, but is {value}"))),
        Parameter { min: Some(min), .. } if value < min => refuse("at least", min),
        Parameter { above: Some(above), .. } if value <= above => refuse("above", above),
        Parameter { max: Some(max), .. } if value > max => refuse("at most", max),
        _ => Ok(value),
    }
}

/// A plugin's value as a script sees it, with the units that `parameter` declares.
pub fn unbind(parameter: &Parameter, value: Value) -> Result<Datum> {
    datum(&parameter.kind, &Unit::parse(&parameter.unit)?, value)
}

fn datum(kind: &Kind, unit: &Unit, value: Value) -> Result<Datum> {
    Ok(match (kind, value) {
        (_, Value::Null) => Datum::Null,
        (Kind::Any | Kind::AnyTable, value) => given::datum(Given::from_value(value)?)?,
        (Kind::PairFunction, _) => Datum::Text("a closure".into()),
        (_, Value::Bool(flag)) => Datum::Bool(flag),
        (Kind::Number, Value::Integer(value)) => {
            Datum::Number(Quantity { value: value as f64, unit: unit.clone() })
        }
        (_, Value::Integer(value)) => Datum::Integer(value),
        (_, Value::Float(value)) => Datum::Number(Quantity { value, unit: unit.clone() }),
        (_, Value::Text(text)) => Datum::Text(text),
        (_, Value::Array(array)) if !array.shape().is_empty() => Datum::Array(given::array(&array, unit)),
        (Kind::Named { item }, Value::Map(entries)) => Datum::Map(
            entries
                .into_iter()
                .map(|(name, value)| Ok((name, datum(item, unit, value)?)))
                .collect::<Result<_>>()?,
        ),
        (Kind::List { item, .. } | Kind::PerAxis { item }, Value::List(items)) => {
            let list =
                Datum::List(items.into_iter().map(|value| datum(item, unit, value)).collect::<Result<_>>()?);
            if **item == Kind::Number { Datum::Array(list.array()?) } else { list }
        }
        (Kind::Record { members } | Kind::Table { columns: members }, Value::Map(mut entries)) => {
            let member = |parameter: &Parameter| {
                let value = entries
                    .iter_mut()
                    .find(|(name, _)| *name == parameter.name)
                    .map(|(_, value)| std::mem::take(value));
                Ok((parameter.name.clone(), unbind(parameter, value.unwrap_or_default())?))
            };
            let mut entries = members.iter().map(member).collect::<Result<Vec<_>>>()?;
            if matches!(kind, Kind::Record { .. }) {
                return Ok(Datum::Map(entries));
            }
            entries.retain(|(_, column)| *column != Datum::Null);
            Datum::Table(Datum::Map(entries).table()?)
        }
        _ => return Err(Error::failed("the engine gave a value that does not match its manifest")),
    })
}
