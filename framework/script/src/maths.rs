//! Functions of one number, which also take integers, quantities and arrays.

use std::any::TypeId;

use consort_expr::Unary;
use consort_formats::{Array, Data, Datum, Quantity};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};
use rayon::prelude::*;

use crate::arithmetic::is_single;
use crate::bindings::{Bindings, any};

/// What a function does with a unit.
#[derive(Clone, Copy)]
pub enum Units {
    /// It takes plain numbers, and angles.
    None,
    Kept,
    Dropped,
    Raised(f64),
}

pub const FUNCTIONS: [(&str, Units, Unary); 20] = [
    ("sqrt", Units::Raised(0.5), Unary::Sqrt),
    ("cbrt", Units::Raised(1.0 / 3.0), Unary::Cbrt),
    ("abs", Units::Kept, Unary::Abs),
    ("floor", Units::Kept, Unary::Floor),
    ("ceil", Units::Kept, Unary::Ceil),
    ("ceiling", Units::Kept, Unary::Ceil),
    ("round", Units::Kept, Unary::Round),
    ("sign", Units::Dropped, Unary::Sign),
    ("exp", Units::None, Unary::Exp),
    ("ln", Units::None, Unary::Ln),
    ("log10", Units::None, Unary::Log10),
    ("sin", Units::None, Unary::Sin),
    ("cos", Units::None, Unary::Cos),
    ("tan", Units::None, Unary::Tan),
    ("asin", Units::None, Unary::Asin),
    ("acos", Units::None, Unary::Acos),
    ("atan", Units::None, Unary::Atan),
    ("sinh", Units::None, Unary::Sinh),
    ("cosh", Units::None, Unary::Cosh),
    ("tanh", Units::None, Unary::Tanh),
];

impl Units {
    /// The factor for a function's argument, and its result's unit.
    pub fn plan(self, name: &str, own: &Unit) -> Result<(f64, Unit)> {
        let refusal = |_| {
            Error::input(format!("`{name}` takes a plain number, not a value in {own}"))
                .help("divide it by a value of the same kind; for kT, write energy.value(\"kT\", 298.15.K)")
        };
        Ok(match self {
            Self::None => (own.factor_to(&Unit::default()).map_err(refusal)?, Unit::default()),
            Self::Kept => (1.0, own.clone()),
            Self::Dropped => (1.0, Unit::default()),
            Self::Raised(power) => (1.0, own.pow(power)?),
        })
    }
}

pub fn register(bindings: &mut Bindings) {
    for kind in [any(), TypeId::of::<f64>()] {
        for (name, units, function) in FUNCTIONS {
            bindings.typed(name, &[kind], move |value| apply(name, units, |x| function.of(x), &value[0]));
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
    let plan = |own: &Unit| units.plan(name, own);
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
