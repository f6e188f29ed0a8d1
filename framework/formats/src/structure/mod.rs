//! Structures: tables with a row for each atom.

mod bonds;
mod charges;
pub mod cif;
pub mod elements;
mod hybrid36;
pub mod pdb;
pub mod prmtop;
pub mod psf;
mod site;
pub mod superpose;
mod whole;
pub mod write;
pub mod xyz;

use consort_sdk::Result;
use consort_sdk::units::Unit;

pub use charges::with_charges;
pub use whole::make_whole;

use crate::pqr::shared_labels;
use crate::{Array, Data, Label, Table};

pub(crate) fn labels<'a>(texts: impl Iterator<Item = &'a str>) -> Array {
    Array::column(Data::Text(shared_labels(texts)))
}

pub(crate) fn integers(values: impl Iterator<Item = i64>) -> Array {
    Array::column(Data::Integer(values.collect()))
}

pub(crate) fn numbers(values: impl Iterator<Item = f64>, unit: &str) -> Result<Array> {
    Ok(Array::column(Data::F64(values.collect())).with_unit(Unit::parse(unit)?))
}

/// Any column as text: a CSV file's chains may have been read as numbers.
pub(crate) fn texts(column: &Array) -> Vec<Label> {
    match column.data() {
        Data::Text(labels) => labels.clone(),
        _ => (0..column.size()).map(|row| column.value(row).to_string().into()).collect(),
    }
}

/// Each atom's residue, counted from 0. Numbers wrap in large systems, so a residue is a run of rows.
pub(crate) fn residues(atoms: &Table) -> Result<Vec<usize>> {
    atoms.column("resid")?;
    let keys = ["resid", "resname", "insertion", "chain", "segment"].map(|name| atoms.column(name).ok());
    let changes = |key: &Array, row: usize| match key.data() {
        Data::Text(values) => values[row] != values[row - 1],
        Data::Integer(values) => values[row] != values[row - 1],
        Data::Bool(values) => values[row] != values[row - 1],
        Data::F32(values) => values[row].to_bits() != values[row - 1].to_bits(),
        Data::F64(values) => values[row].to_bits() != values[row - 1].to_bits(),
    };
    let mut residue = 0;
    let number = |row| {
        residue += usize::from(row > 0 && keys.iter().flatten().any(|key| changes(key, row)));
        residue
    };
    Ok((0..atoms.rows()).map(number).collect())
}
