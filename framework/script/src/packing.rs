//! `fill`: a lattice of points inside a region.

use std::any::TypeId;
use std::rc::Weak;

use consort_formats::{Array, Data, Datum, memory};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result, unit_factor};

use crate::bindings::{Bindings, Call, any, data, known};
use crate::convert::{choice, options, to_dynamic};
use crate::lower::{Lowering, Term};
use crate::regions::Region;

pub fn register(bindings: &mut Bindings) {
    for arity in 1..=2 {
        bindings.raw(
            "fill",
            &[vec![TypeId::of::<Region>()], vec![any(); arity]].concat(),
            |call, arguments| fill(call, &known(arguments[0]), &data(&arguments[1..])?).map(to_dynamic),
        );
    }
}

/// The lattice has a point at the middle of the region's bounds. A region that leaves z free gets one layer.
fn fill(call: &Call, region: &Region, given: &[Datum]) -> Result<Datum> {
    let ([packing], spacing) = (options(given.get(1), ["packing"])?, given[0].quantity()?);
    let is_close = choice(&packing, "packing", [("hexagonal", true), ("cubic", false)])?.unwrap_or(true);
    let metres = unit_factor(&spacing.unit, &Unit::parse("m")?, Some(spacing.value))?;
    let mut bounds = region.bounds().map(|ends| ends.map(|end| end / metres));
    if bounds[2] == [f64::NEG_INFINITY, f64::INFINITY] {
        bounds[2] = [0.0; 2];
    }
    if !(spacing.value > 0.0 && spacing.value.is_finite()) {
        return Err(Error::input("the spacing must be above zero"));
    } else if !bounds.as_flattened().iter().all(|end| end.is_finite()) {
        return Err(
            Error::input("this region has no bounds to fill").help("cut it down: region & box(low, high)")
        );
    }
    let shares = if is_close { [1.0, 0.75f64.sqrt(), (2.0f64 / 3.0).sqrt()] } else { [1.0; 3] };
    let steps = shares.map(|share| share * spacing.value);
    let halves =
        [0, 1, 2].map(|k| ((bounds[k][1] - bounds[k][0]) / 2.0 / steps[k]).clamp(0.0, 1e15).ceil() as i64);
    let halves = [halves[0] + 1, halves[1] + 1, halves[2]];
    let shape = halves.map(|half| 2 * half as usize + 1);
    let mut positions = Vec::with_capacity(3 * memory::room_for("the lattice", &shape, 120)?);
    for k in -halves[2]..=halves[2] {
        for j in -halves[1]..=halves[1] {
            // Odd rows lie in the gaps of even ones, and odd layers in the hollows of even ones.
            let shifts =
                if is_close { [((j + k) & 1) as f64 / 2.0, (k & 1) as f64 / 3.0, 0.0] } else { [0.0; 3] };
            for i in -halves[0]..=halves[0] {
                let middle = |axis: usize| (bounds[axis][0] + bounds[axis][1]) / 2.0;
                positions.extend(
                    [0, 1, 2]
                        .map(|axis| middle(axis) + ([i, j, k][axis] as f64 + shifts[axis]) * steps[axis]),
                );
            }
        }
    }
    let rows = positions.len() / 3;
    let lattice = Array::new(Data::F64(positions), &[rows, 3]).with_unit(spacing.unit);
    let points = crate::own::loose_points(call.session, &Datum::Array(lattice.clone()))?;
    let mut lowering = Lowering::new(call.session, &Weak::new(), &points, false);
    let (place, unit) = lowering.place(&lowering.element())?;
    lowering.active = region.lower(&mut lowering, place, &unit)?;
    let inside = lowering.into_expression(&Term::literal(1i64))?.rows()?;
    Datum::Array(inside.map_or(lattice.clone(), |rows| lattice.take(&rows))).table().map(Datum::Table)
}
