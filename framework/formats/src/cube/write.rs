//! Writes a cube file.

use std::io::Write;
use std::path::Path;

use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};

use super::bohr;
use crate::file::write_whole;
use crate::structure::elements;
use crate::text::{Watcher, write_chunked};
use crate::vector::{Vector, finite_positions};
use crate::{Array, Data, Table, map, number};

pub fn write(path: &Path, map: &Array, atoms: Option<&Table>, watcher: Watcher) -> Result<()> {
    let (grid, unit) = (map::grid(map, "cube")?, atomic_unit(&map.unit)?);
    let (factor, bohr) = (map.unit.factor_to(&unit)?, bohr()?);
    let atoms = atoms.map(listed).transpose().map_err(|error| error.within("`atoms`").parameter("atoms"))?;
    let atoms = atoms.unwrap_or_default();
    let lengths = |vector: Vector| vector.map(|length| format!(" {:15.10}", length / bohr)).concat();
    let mut header = format!("Written by Consort\nLengths in bohr, {}\n", map::unit_comment(&unit));
    for (count, vector) in
        [(atoms.len(), grid.origin)].into_iter().chain(grid.counts.into_iter().zip(grid.steps))
    {
        header += &format!("{count:5}{}\n", lengths(vector));
    }
    for (number, charge, position) in atoms {
        header += &format!("{number:5} {charge:15.10}{}\n", lengths(position));
    }
    let doubles = if matches!(map.data(), Data::F32(_)) { Default::default() } else { map.numbers()? };
    let value = |index: usize| match map.data() {
        Data::F32(values) => f64::from(values[index]),
        _ => doubles[index],
    };
    write_whole(path, |file| {
        file.write_all(header.as_bytes())?;
        write_chunked(file, map.size(), 1 << 14, watcher, |range, text| {
            let mut along = range.start % grid.counts[2];
            for index in range {
                number::push_scientific(value(index) * factor, text);
                along = if along + 1 == grid.counts[2] { 0 } else { along + 1 };
                if along.is_multiple_of(6) {
                    text.push(b'\n');
                }
            }
        })
    })
}

/// For potentials, fields, energies, densities, orbitals and their derivatives. Any other unit stays.
fn atomic_unit(own: &Unit) -> Result<Unit> {
    let (potential, bohr) = (Unit::parse("Ha/e")?, Unit::parse("bohr")?);
    // kT/e is a potential too, and its conversion asks for the temperature.
    if own.factor_at(&potential, Some(1.0)).is_ok() {
        return Ok(potential);
    }
    for above in ["", "e", "Ha", "Ha/e"] {
        for halves in i32::from(above.is_empty())..=12 {
            let unit = Unit::parse(above)?.times(&bohr.pow(-0.5 * f64::from(halves))?).0;
            if own.factor_to(&unit).is_ok() {
                return Ok(unit);
            }
        }
    }
    Ok(own.clone())
}

/// Each atom's number, its charge in e and its position in Å.
fn listed(atoms: &Table) -> Result<Vec<(usize, f64, Vector)>> {
    let (numbers, positions) = (elements::numbers(atoms)?, finite_positions(atoms)?);
    let in_e = |column: &Array| {
        let column = if column.unit.is_none() { column.clone() } else { column.to(&Unit::parse("e")?)? };
        Ok::<_, Error>(column.numbers()?.into_owned())
    };
    let charges = match atoms.column("charge") {
        Ok(column) => in_e(column).map_err(|error| error.within("`charge`"))?,
        Err(_) => numbers.iter().map(|&number| number as f64).collect(),
    };
    if let Some(row) = charges.iter().position(|charge| !charge.is_finite()) {
        return Err(Error::input(format!("row {row}: the charge is not finite")));
    }
    Ok((0..atoms.rows()).map(|row| (numbers[row], charges[row], positions[row])).collect())
}
