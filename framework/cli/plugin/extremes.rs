//! Awkward values for parameters. The host stops those that are out of range, and the engine must take or refuse the rest.

use consort_formats::{Datum, Quantity};
use consort_sdk::manifest::{Kind, Parameter};
use consort_sdk::units::Unit;

pub fn of(parameter: &Parameter) -> Vec<Datum> {
    [vec![Datum::Null], of_kind(parameter, &parameter.kind)].concat()
}

fn of_kind(parameter: &Parameter, kind: &Kind) -> Vec<Datum> {
    let bounds = [parameter.min, parameter.max].into_iter().flatten();
    match kind {
        Kind::Bool => vec![Datum::Bool(false), Datum::Bool(true)],
        Kind::Integer => [0, 1, -1, 1 << 32, 1 << 53]
            .into_iter()
            .chain(bounds.map(|own| own as i64))
            .map(Datum::Integer)
            .collect(),
        Kind::Number => {
            let unit = Unit::parse(&parameter.unit).unwrap_or_default();
            let values = [0.0, -1.0, 1e-30, 1e30].into_iter().chain(bounds);
            values.map(|value| Datum::Number(Quantity { value, unit: unit.clone() })).collect()
        }
        Kind::Text | Kind::Path => vec![Datum::Text(String::new()), Datum::Text("no such thing".into())],
        Kind::Choice { options } => options.iter().cloned().map(Datum::Text).collect(),
        Kind::PerAxis { item } => of_kind(parameter, item),
        Kind::List { item, length } => {
            let filled =
                of_kind(parameter, item).into_iter().map(|own| Datum::List(vec![own; length.unwrap_or(1)]));
            filled.chain([Datum::List(Vec::new())]).collect()
        }
        _ => vec![
            Datum::List(Vec::new()),
            Datum::Map(Vec::new()),
            Datum::Integer(0),
            Datum::Text(String::new()),
        ],
    }
}
