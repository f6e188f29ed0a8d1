//! Functions of one number, which also take integers, quantities and arrays.

use std::any::TypeId;

use consort_formats::{Array, Data, Datum, Quantity};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};
use rayon::prelude::*;

use crate::arithmetic::is_single;
use crate::bindings::{Bindings, any};

/// What a function does with a unit.
#[derive(Clone, Copy)]
enum Units {
    /// It takes plain numbers, and angles.
    None,
    Kept,
    Dropped,
    Raised(f64),
}

type Function = fn(f64) -> f64;

const FUNCTIONS: [(&str, Units, Function); 20] = [
    ("sqrt", Units::Raised(0.5), f64::sqrt),
    ("cbrt", Units::Raised(1.0 / 3.0), f64::cbrt),
    ("abs", Units::Kept, f64::abs),
    ("floor", Units::Kept, f64::floor),
    ("ceil", Units::Kept, f64::ceil),
    ("ceiling", Units::Kept, f64::ceil),
    ("round", Units::Kept, f64::round),
    ("sign", Units::Dropped, |x| if x == 0.0 { 0.0 } else { x.signum() }),
    ("exp", Units::None, f64::exp),
    ("ln", Units::None, f64::ln),
    ("log10", Units::None, f64::log10),
    ("sin", Units::None, f64::sin),
    ("cos", Units::None, f64::cos),
    ("tan", Units::None, f64::tan),
    ("asin", Units::None, f64::asin),
    ("acos", Units::None, f64::acos),
    ("atan", Units::None, f64::atan),
    ("sinh", Units::None, f64::sinh),
    ("cosh", Units::None, f64::cosh),
    ("tanh", Units::None, f64::tanh),
];

pub fn register(bindings: &mut Bindings) {
    for kind in [any(), TypeId::of::<f64>()] {
        for (name, units, function) in FUNCTIONS {
            bindings.typed(name, &[kind], move |value| apply(name, units, function, &value[0]));
        }
        bindings.typed("log", &[kind], |_| {
            Err(Error::input("`log` could mean two things").help("write ln(x) or log10(x)"))
        });
        bindings.typed("is_finite", &[kind], |value| {
            let array = value[0].array()?;
            let mask =
                array.with_data(Data::Bool(array.numbers()?.iter().map(|value| value.is_finite()).collect()));
            Ok(like(&value[0], mask.with_unit(Unit::default())))
        });
    }
    bindings.function("round", 2..=2, |arguments| {
        let scale = 10f64.powi(arguments[1].integer()?.clamp(-300, 300) as i32);
        apply("round", Units::Kept, move |value| (value * scale).round() / scale, &arguments[0])
    });
}

/// `result` as a single value if `original` was one.
pub fn like(original: &Datum, result: Array) -> Datum {
    if is_single(original) { result.value(0) } else { Datum::Array(result) }
}

fn apply(name: &str, units: Units, function: impl Fn(f64) -> f64 + Sync, datum: &Datum) -> Result<Datum> {
    let plan = |own: &Unit| -> Result<(f64, Unit)> {
        let refusal = |_| {
            Error::input(format!("`{name}` takes a plain number, not a value in {own}"))
                .help("divide it by a value of the same kind; for kT, write energy.value(\"kT\", 298.15.K)")
        };
        Ok(match units {
            Units::None => (own.factor_to(&Unit::default()).map_err(refusal)?, Unit::default()),
            Units::Kept => (1.0, own.clone()),
            Units::Dropped => (1.0, Unit::default()),
            Units::Raised(power) => (1.0, own.pow(power)?),
        })
    };
    if is_single(datum) {
        let argument = datum.quantity()?;
        let (factor, unit) = plan(&argument.unit)?;
        let value = function(argument.value * factor);
        if !value.is_finite() && argument.value.is_finite() {
            return Err(Error::input(format!("{name}({argument}) is no finite number")));
        }
        return Ok(Datum::Number(Quantity { value, unit }));
    }
    let array = datum.array()?;
    let (factor, unit) = plan(&array.unit)?;
    let data = match array.data() {
        Data::F32(values) => {
            Data::F32(values.par_iter().map(|&value| function(f64::from(value) * factor) as f32).collect())
        }
        _ => Data::F64(array.numbers()?.par_iter().map(|value| function(value * factor)).collect()),
    };
    Ok(Datum::Array(array.with_data(data).with_unit(unit)))
}
