//! The options that say how a field is mapped, and `onto`.

use std::any::TypeId;
use std::rc::Rc;

use consort_formats::{Datum, Quantity};
use consort_host::mapping::{Frame, Mapping, Outside, Route};
use consort_host::pass::Weights;
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};

use crate::bindings::{Bindings, any, data, known};
use crate::convert::{choice, describe, flag, items, optional, options, text};
use crate::fields::{Derivation, FieldHandle};
use crate::selection::Selection;

/// From the options `mapping`, `weights`, `gradient`, `outside` and `frame`.
pub fn route(
    [mapping, weights, gradient, outside, frame]: [Datum; 5],
    label: String,
    salt: f64,
) -> Result<Route> {
    let mut route = Route::new(label, salt);
    route.mapping = choice(&mapping, "mapping", Mapping::NAMES)?;
    route.weights = choice(
        &weights,
        "weights",
        [("nearest", Weights::Nearest), ("linear", Weights::Linear), ("cubic", Weights::Cubic)],
    )?;
    route.gradient = flag(&gradient, "gradient")?;
    route.frame = optional(&frame, "frame", self::frame)?;
    route.outside = match outside {
        Datum::Null | Datum::Text(_) => {
            match choice(&outside, "outside", [("error", 0), ("nearest", 1), ("skip", 2)])? {
                Some(1) => Outside::Nearest,
                Some(2) => Outside::Skip,
                _ => Outside::Refuse,
            }
        }
        Datum::Bool(flag) => Outside::Value(Quantity::plain(flag.into())),
        _ => optional(&outside, "outside", Datum::quantity)?.map_or(Outside::Refuse, Outside::Value),
    };
    Ok(route)
}

fn frame(given: &Datum) -> Result<Frame> {
    let ([offset, scale, axes], usual, metre) =
        (options(Some(given), ["offset", "scale", "axes"])?, Frame::default(), Unit::parse("m")?);
    let number = |datum: &Datum, unit: &Unit| {
        let own = datum.quantity()?;
        Some(own.value * consort_host::binding::factor(&own.unit, unit, Some(own.value))?)
            .filter(|own| own.is_finite())
            .ok_or_else(|| datum.mismatch("a finite number"))
    };
    let offset = optional(&offset, "offset", |all| {
        match items(all).iter().map(|own| number(own, &metre)).collect::<Result<Vec<_>>>()?[..] {
            [x, y] => Ok([x, y, 0.0]),
            [x, y, z] => Ok([x, y, z]),
            _ => Err(all.mismatch("two or three lengths")),
        }
    });
    let scale = optional(&scale, "scale", |own| {
        Some(number(own, &Unit::default())?)
            .filter(|&scale| scale > 0.0)
            .ok_or_else(|| Error::input(format!("{own} is not above zero")))
    });
    let axes = optional(&axes, "axes", |own| {
        match text(own)?.chars().map(|letter| "xyz".find(letter)).collect::<Vec<_>>()[..] {
            [Some(x), Some(y)] if x != y => Ok([x, y, 3 - x - y]),
            [Some(x), Some(y), Some(z)] if x != y && x + y + z == 3 => Ok([x, y, z]),
            _ => Err(Error::input(format!("\"{own}\" is not two or three different letters of x, y and z"))),
        }
    });
    Ok(Frame {
        offset: offset?.unwrap_or(usual.offset),
        scale: scale?.unwrap_or(usual.scale),
        axes: axes?.unwrap_or(usual.axes),
    })
}

pub fn register(bindings: &mut Bindings) {
    for arity in 1..=2 {
        bindings.raw("onto", &[vec![TypeId::of::<FieldHandle>()], vec![any(); arity]].concat(), |call, arguments| {
            let (source, target) = (known::<FieldHandle>(arguments[0]), &*arguments[1]);
            let (of, to) = match (target.read_lock::<FieldHandle>(), target.read_lock::<Selection>()) {
                (Some(field), _) => (field.of.clone(), field.elements()?),
                (_, Some(selection)) => (selection.clone(), selection.elements(None)?),
                _ => {
                    return Err(Error::input(format!("expected elements to map onto, found {}", describe(target)))
                        .help("give an engine, a field that lies on them, or your own sim.grid, sim.points or sim.mesh"));
                }
            };
            let names = ["extensive", "mapping", "weights", "gradient", "outside", "frame"];
            let [extensive, rest @ ..] = options(data(&arguments[2..])?.first(), names)?;
            let mut route = route(rest, format!("`onto` ({})", call.place()), 0.0)?;
            if route.mapping == Some(Mapping::Integer) {
                route.salt = call.session.salt();
            }
            let is_amount = (extensive != Datum::Null).then(|| flag(&extensive, "extensive")).transpose()?;
            let is_amount = is_amount.or(matches!(route.mapping, Some(Mapping::Deposit | Mapping::Integer)).then_some(true));
            let derivation = Rc::new(Derivation::Onto(Rc::new(Mapped { source, route, is_amount })));
            FieldHandle { of: Selection { support: Some(to.support), ..of }, derivation }.checked()
        });
    }
}

/// Another support's field.
pub struct Mapped {
    pub source: FieldHandle,
    pub route: Route,
    /// Unless it is said, the source knows.
    is_amount: Option<bool>,
}

impl Mapped {
    pub fn is_amount(&self) -> Result<bool> {
        self.is_amount.map_or_else(|| self.source.expression().map(|own| own.extensive), Ok)
    }

    pub fn onto(&self, elements: &consort_host::Elements) -> Result<consort_host::pass::Expression> {
        let mut source = self.source.expression()?;
        source.extensive = self.is_amount.unwrap_or(source.extensive);
        self.route.onto(&source, elements, source.extensive)
    }
}
