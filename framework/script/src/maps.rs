//! Profiles of maps, and fields as tables.

use std::any::TypeId;

use consort_formats::{Array, Data, Datum, Table};
use consort_sdk::units::Unit;
use consort_sdk::{Error, Grid, Result};

use crate::arrays::{AXES, positions};
use crate::bindings::{Bindings, any, known};
use crate::convert::{text, to_datum, to_dynamic};
use crate::fields::FieldHandle;

pub fn register(bindings: &mut Bindings) {
    let field = TypeId::of::<FieldHandle>();
    bindings.raw("positions", &[field], |_, given| {
        known::<FieldHandle>(given[0]).positions().map(Datum::Array).map(to_dynamic)
    });
    bindings.raw("to_table", &[field, any()], |_, given| {
        let field = known::<FieldHandle>(given[0]);
        to_table(&field.positions()?, &field.array()?, text(&to_datum(given[1])?)?).map(to_dynamic)
    });
    bindings.function("to_table", 2..=2, |given| {
        let map = given[0].array()?;
        to_table(&positions(&map)?, &map, text(&given[1])?)
    });
    bindings.function("profile", 2..=2, |given| planar(&given[0].array()?, text(&given[1])?));
    bindings.function("radial_profile", 3..=3, |given| radial(&given[0].array()?, &given[1], &given[2]));
}

fn to_table(positions: &Array, values: &Array, name: &str) -> Result<Datum> {
    let rows = positions.size() / positions.shape()[positions.shape().len() - 1].max(1);
    let by_row = |array: &Array| {
        if array.size() == rows {
            array.reshape(&[rows])
        } else {
            array.reshape(&[rows, array.size() / rows.max(1)])
        }
    };
    let mut table = Datum::Array(by_row(positions)?).table()?;
    table.set(name, by_row(values)?).map(|()| Datum::Table(table))
}

fn grid_of(map: &Array) -> Result<&Grid> {
    map.grid
        .as_deref()
        .filter(|_| map.shape().len() == 3)
        .ok_or_else(|| Error::input("a profile needs a map with one number at each node"))
}

/// The mean in each plane across an axis.
fn planar(map: &Array, axis: &str) -> Result<Datum> {
    let (grid, k) = (
        grid_of(map)?,
        AXES.iter().position(|&own| own == axis).ok_or_else(|| Error::unknown("axis", axis, AXES))?,
    );
    if (0..3).any(|other| other != k && grid.steps[other][k] != 0.0) {
        return Err(Error::input(format!("this map's planes do not lie at constant {axis}")));
    }
    let inner: usize = grid.counts[k + 1..].iter().product();
    let places = (0..grid.counts[k]).map(|plane| grid.origin[k] + plane as f64 * grid.steps[k][k]).collect();
    binned(map, axis, places, |node| node / inner % grid.counts[k])
}

/// The mean in each shell around a centre.
fn radial(map: &Array, centre: &Datum, width: &Datum) -> Result<Datum> {
    let (grid, unit) = (grid_of(map)?, Unit::parse(&grid_of(map)?.unit)?);
    let (centre, width) =
        (centre.array()?.to(&unit)?.numbers()?.into_owned(), width.quantity()?.value_in(&unit)?);
    let [_, ny, nz] = grid.counts;
    let shell = |node: [usize; 3]| {
        grid.position(node).iter().zip(&centre).map(|(at, centre)| (at - centre).powi(2)).sum::<f64>().sqrt()
            / width
    };
    let last = grid.corners().into_iter().map(shell).fold(0.0, f64::max);
    if centre.len() != 3 || !(width > 0.0 && last < 1e7) {
        return Err(Error::input(
            "a radial profile needs a centre of three lengths, and a width that gives under ten million shells",
        ));
    }
    let places = (0..last as usize + 2).map(|shell| (shell as f64 + 0.5) * width).collect();
    binned(map, "r", places, |node| shell([node / nz / ny, node / nz % ny, node % nz]) as usize)
}

/// A row for each bin that holds any nodes.
fn binned(map: &Array, name: &str, places: Vec<f64>, bin: impl Fn(usize) -> usize) -> Result<Datum> {
    let (mut sums, mut counts) = (vec![0.0; places.len()], vec![0; places.len()]);
    for (node, value) in map.numbers()?.iter().enumerate() {
        sums[bin(node)] += value;
        counts[bin(node)] += 1;
    }
    let filled: Vec<_> = (0..counts.len()).filter(|&bin| counts[bin] > 0).collect();
    let means = sums.iter().zip(&counts).map(|(sum, &count)| sum / count as f64).collect();
    let table = Table::new([
        (name, Array::column(Data::F64(places)).with_unit(Unit::parse(&grid_of(map)?.unit)?)),
        ("mean", Array::column(Data::F64(means)).with_unit(map.unit.clone())),
        ("nodes", Array::column(Data::Integer(counts))),
    ]);
    Ok(Datum::Table(table?.take(&filled)))
}
