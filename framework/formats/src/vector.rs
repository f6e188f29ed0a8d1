//! Three-vectors, and positions in Å.

use std::sync::LazyLock;

use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};

use crate::{Array, Data, Datum, Table};

pub type Vector = [f64; 3];

pub fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn cross(a: Vector, b: Vector) -> Vector {
    [(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i])
}

pub fn plus(a: Vector, b: Vector) -> Vector {
    [0, 1, 2].map(|k| a[k] + b[k])
}

pub fn minus(a: Vector, b: Vector) -> Vector {
    [0, 1, 2].map(|k| a[k] - b[k])
}

pub fn angstrom() -> Unit {
    static ANGSTROM: LazyLock<Unit> = LazyLock::new(|| Unit::parse("Å").expect("the ångström is a unit"));
    ANGSTROM.clone()
}

/// Bare numbers are taken to be in Å already.
pub(crate) fn in_angstrom(lengths: &Array) -> Result<Vec<f64>> {
    let factor = if lengths.unit.is_none() { 1.0 } else { lengths.unit.factor_to(&angstrom())? };
    Ok(lengths.numbers()?.iter().map(|length| length * factor).collect())
}

/// From an n × 3 array, or a table with x, y and z.
pub fn positions(datum: &Datum) -> Result<Vec<Vector>> {
    if let Datum::Table(table) = datum {
        return table_positions(table);
    }
    match datum.array() {
        Ok(array) if matches!(array.shape(), [_, 3]) => {
            Ok(array.to(&angstrom())?.numbers()?.as_chunks().0.to_vec())
        }
        _ => Err(datum.mismatch("positions: an n × 3 array, a table with x, y and z, or a frame")),
    }
}

pub fn table_positions(table: &Table) -> Result<Vec<Vector>> {
    let axis = |name| table.column(name)?.to(&angstrom()).map_err(|error| error.within(format!("`{name}`")));
    let (x, y, z) = (axis("x")?, axis("y")?, axis("z")?);
    let (x, y, z) = (x.numbers()?, y.numbers()?, z.numbers()?);
    Ok((0..table.rows()).map(|row| [x[row], y[row], z[row]]).collect())
}

/// The same, for files and pictures, which have no place for NaN.
pub fn finite_positions(table: &Table) -> Result<Vec<Vector>> {
    let positions = table_positions(table)?;
    match positions.iter().position(|at| !at.iter().all(|value| value.is_finite())) {
        Some(row) => Err(Error::input(format!("row {row}: the position is not finite"))),
        None => Ok(positions),
    }
}

pub fn array(positions: Vec<Vector>) -> Array {
    let rows = positions.len();
    Array::new(Data::F64(positions.into_flattened()), &[rows, 3]).with_unit(angstrom())
}
