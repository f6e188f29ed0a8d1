//! Any datum as a value tree and back, exactly, for checkpoints.

use std::sync::Arc;

use consort_sdk::units::Unit;
use consort_sdk::{Array as Numbers, ElementType, Error, Param, Result, Value};

use crate::{Array, Data, Datum, Quantity, Table};

pub fn encode(datum: &Datum) -> Value {
    match datum {
        Datum::Null => Value::Null,
        Datum::Bool(flag) => Value::Bool(*flag),
        Datum::Integer(number) => Value::Integer(*number),
        Datum::Number(Quantity { value, unit }) if unit.is_none() => Value::Float(*value),
        Datum::Number(Quantity { value, unit }) => {
            Value::map([("number", Value::Float(*value)), ("unit", Value::Text(unit.to_string()))])
        }
        Datum::Text(text) => Value::Text(text.clone()),
        Datum::List(items) => Value::List(items.iter().map(encode).collect()),
        Datum::Map(entries) => Value::map([(
            "map",
            Value::map(entries.iter().map(|(name, item)| (name.as_str(), encode(item)))),
        )]),
        Datum::Array(array) => encode_array(array),
        Datum::Table(table) => {
            let columns = table.columns().iter().map(|(name, column)| (name.as_str(), encode_array(column)));
            Value::map([("table", Value::map(columns))])
        }
    }
}

fn encode_array(array: &Array) -> Value {
    let flat = [array.size()];
    let values = match array.data() {
        Data::F32(values) => Value::Array(Numbers::new(values, &flat)),
        Data::F64(values) => Value::Array(Numbers::new(values, &flat)),
        Data::Integer(values) => Value::Array(Numbers::new(values, &flat)),
        Data::Bool(values) => {
            let bytes: Vec<u8> = values.iter().map(|&flag| flag.into()).collect();
            Numbers::from_bytes(ElementType::Bool, &flat, &bytes).map(Value::Array).unwrap_or_default()
        }
        Data::Text(values) => Value::List(values.iter().map(|text| Value::Text(text.to_string())).collect()),
    };
    Value::map([
        ("array", values),
        ("shape", array.shape().to_vec().into_value()),
        ("unit", Value::Text(array.unit.to_string())),
        ("grid", array.grid.as_ref().and_then(|grid| Value::encode(&**grid).ok()).unwrap_or_default()),
        ("flaw", array.flaw.as_deref().map(str::to_owned).into_value()),
    ])
}

pub fn decode(value: Value) -> Result<Datum> {
    Ok(match value {
        Value::Null => Datum::Null,
        Value::Bool(flag) => Datum::Bool(flag),
        Value::Integer(number) => Datum::Integer(number),
        Value::Float(number) => Datum::Number(Quantity::plain(number)),
        Value::Text(text) => Datum::Text(text),
        Value::List(items) => Datum::List(items.into_iter().map(decode).collect::<Result<_>>()?),
        mut map if map.get("number").is_some() => Datum::Number(Quantity {
            value: map.extract("number")?,
            unit: Unit::parse(&map.extract::<String>("unit")?)?,
        }),
        mut map if map.get("map").is_some() => Datum::Map(each(map.take("map"), decode)?),
        mut map if map.get("table").is_some() => {
            Datum::Table(Table::new(each(map.take("table"), decode_array)?)?)
        }
        other => Datum::Array(decode_array(other)?),
    })
}

fn each<T>(map: Value, decode: fn(Value) -> Result<T>) -> Result<Vec<(String, T)>> {
    let Value::Map(entries) = map else { return Err(map.mismatch("a map")) };
    entries.into_iter().map(|(name, value)| Ok((name, decode(value)?))).collect()
}

fn decode_array(mut map: Value) -> Result<Array> {
    let data = match map.take("array") {
        Value::Array(numbers) => match numbers.element() {
            ElementType::F32 => Data::F32(numbers.to_vec()),
            ElementType::F64 => Data::F64(numbers.to_vec()),
            ElementType::Bool => Data::Bool(numbers.bytes().iter().map(|&byte| byte != 0).collect()),
            _ => Data::Integer(numbers.to_vec()),
        },
        Value::Null => return Err(Error::input("expected an array")),
        texts => Data::Text(Vec::<String>::from_value(texts)?.into_iter().map(Into::into).collect()),
    };
    let mut array = Array::column(data).reshape(&map.extract::<Vec<usize>>("shape")?)?;
    array.unit = Unit::parse(&map.extract::<String>("unit")?)?;
    array.grid = map.take("grid").decode::<Option<_>>()?.map(Arc::new);
    array.flaw = map.extract::<Option<String>>("flaw")?.map(Into::into);
    Ok(array)
}

#[cfg(test)]
mod tests {
    use consort_sdk::Grid;

    use super::*;

    #[test]
    fn every_kind_comes_back_the_same() {
        let unit = Unit::parse("kcal/mol/Å").unwrap();
        let mut map = Array::new(Data::F32(vec![0.1, -2.0]), &[2, 1, 1]).with_unit(unit.clone());
        map.grid = Some(Arc::new(Grid::regular([0.1, 0.0, 1.0 / 3.0], [0.7; 3], [2, 1, 1], "Å")));
        let columns = [
            ("name", Array::column(Data::Text(vec!["a".into()]))),
            ("flag", Array::column(Data::Bool(vec![true]))),
            ("id", Array::column(Data::Integer(vec![i64::MAX]))),
        ];
        let datum = Datum::List(vec![
            Datum::Map(vec![("array".into(), Datum::Null), ("number".into(), Datum::Integer(2))]),
            Datum::Number(Quantity { value: 0.1, unit }),
            Datum::Number(Quantity::plain(2.0)),
            Datum::Array(map),
            Datum::Table(Table::new(columns).unwrap()),
        ]);
        assert_eq!(decode(encode(&datum)).unwrap(), datum);
    }
}
