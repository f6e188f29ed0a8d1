//! Giving values units, and converting them.

use std::any::TypeId;

use consort_formats::{Datum, Quantity};
use consort_sdk::units::constants::COULOMB;
use consort_sdk::units::{Unit, suffixes};
use consort_sdk::{Error, Result};

use crate::bindings::{Bindings, any, data, known};
use crate::convert::{text, to_datum, to_dynamic};
use crate::fields::FieldHandle;
use crate::maths::like;

pub fn register(bindings: &mut Bindings) {
    bindings.engine.register_type_with_name::<Quantity>("quantity");
    for suffix in suffixes() {
        for kind in [TypeId::of::<i64>(), TypeId::of::<f64>(), TypeId::of::<rhai::Array>()] {
            let name = suffix.clone();
            bindings.typed(&format!("get${suffix}"), &[kind], move |value| with_unit(&value[0], &name));
        }
    }
    bindings.function("with_unit", 2..=2, |arguments| with_unit(&arguments[0], text(&arguments[1])?));
    bindings.typed("index$get$", &[TypeId::of::<Quantity>(), any()], |arguments| {
        match text(&arguments[1])? {
            "unit" => Ok(Datum::Text(arguments[0].quantity()?.unit.to_string())),
            "value" => Err(Error::input("a bare number needs its unit named")
                .help(format!("write .value(\"{}\")", arguments[0].quantity()?.unit))),
            other => with_unit(&arguments[0], other),
        }
    });
    for kind in [TypeId::of::<i64>(), TypeId::of::<f64>()] {
        bindings.typed("get$unit", &[kind], |_| Ok(Datum::Text(String::new())));
    }
    bindings.function("coulomb_constant", 0..=0, |_| {
        let unit = Unit::parse("kcal/mol*Å/e^2")?;
        Ok(Datum::Number(Quantity { value: COULOMB * Unit::parse("J*m/C^2")?.factor_to(&unit)?, unit }))
    });
    for (name, bare) in [("to", false), ("value", true)] {
        for arity in 2..=3 {
            bindings.raw(name, &vec![any(); arity], move |_, arguments| {
                let (value, rest) = (&*arguments[0], data(&arguments[1..])?);
                let target = Unit::parse(text(&rest[0])?)?;
                let temperature = rest.get(1).map(kelvin).transpose()?;
                let unit = if bare { Unit::default() } else { target.clone() };
                // A field is converted as it is copied, and its unit checked before it is computed.
                Ok(to_dynamic(if value.is::<FieldHandle>() {
                    known::<FieldHandle>(value)
                        .converted(|own| Ok((own.factor_at(&target, temperature)?, unit)))?
                } else {
                    let datum = to_datum(value)?;
                    let array = datum.array()?;
                    like(&datum, array.scaled(array.unit.factor_at(&target, temperature)?, unit)?)
                }))
            });
        }
    }
}

pub fn kelvin(temperature: &Datum) -> Result<f64> {
    let kelvin = temperature.quantity()?.value_in(&Unit::parse("K")?).ok().filter(|&kelvin| kelvin > 0.0);
    kelvin.ok_or_else(|| {
        Error::input(format!("expected a temperature above zero, found {temperature}"))
            .help("give it in kelvin")
    })
}

pub fn with_unit(datum: &Datum, unit: &str) -> Result<Datum> {
    let (array, target) = (datum.array()?, Unit::parse(unit)?);
    if !array.unit.is_none() {
        return Err(Error::input(format!("this is already {}", array.unit.describe()))
            .help(format!("convert it with .to(\"{unit}\")")));
    }
    Ok(like(datum, array.scaled(1.0, target)?))
}
