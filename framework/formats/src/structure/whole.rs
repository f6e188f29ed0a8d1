//! Joins molecules that a periodic cell has cut.

use consort_sdk::{Error, Result};

use super::residues;
use crate::Table;
use crate::cell::Cell;
use crate::vector::{Vector, dot, minus};

/// Moves each atom to the image nearest its parent. Roots stay.
///
/// Rounding fractional coordinates finds that image for any bond under half the cell's least height.
pub fn make_whole(positions: &mut [Vector], atoms: &Table, cell: &Cell) -> Result<()> {
    if positions.len() != atoms.rows() {
        let (given, rows) = (positions.len(), atoms.rows());
        return Err(Error::input(format!("there are {given} positions, and the structure has {rows} atoms"))
            .help("use the structure that belongs to these positions"));
    }
    let (mut parents, reciprocal, mut path) = (parents(atoms)?, cell.reciprocal(), Vec::new());
    for start in 0..positions.len() {
        // A parent may come after its child. Taking each link as it is used marks the atom as placed.
        let mut atom = start;
        while let Some(parent) = parents[atom].take() {
            path.push((atom, parent));
            atom = parent;
        }
        if path.iter().any(|&(child, _)| child == atom) {
            return Err(stale(atom));
        }
        while let Some((child, parent)) = path.pop() {
            let bond = minus(positions[child], positions[parent]);
            positions[child] =
                minus(positions[child], cell.at(reciprocal.map(|axis| dot(axis, bond).round())));
        }
    }
    Ok(())
}

fn parents(atoms: &Table) -> Result<Vec<Option<usize>>> {
    let Ok(column) = atoms.column("bonded_to") else {
        let residues = residues(atoms)?;
        let before = |row: usize| row.checked_sub(1).filter(|&before| residues[before] == residues[row]);
        return Ok((0..atoms.rows()).map(before).collect());
    };
    let molecules = atoms.column("molecule").ok().map(|column| column.numbers()).transpose()?;
    let parent = |(row, &parent): (usize, &f64)| {
        let exists = parent.fract() == 0.0 && (0.0..atoms.rows() as f64).contains(&parent);
        match parent {
            -1.0 => Ok(None),
            _ if exists && molecules.as_ref().is_none_or(|of| of[row] == of[parent as usize]) => {
                Ok(Some(parent as usize))
            }
            _ => Err(stale(row)),
        }
    };
    column.numbers()?.iter().enumerate().map(parent).collect()
}

fn stale(row: usize) -> Error {
    Error::input(format!("`bonded_to` of row {row} does not lead to the root of its molecule"))
        .help("it counts rows of the table as it was read: make molecules whole before selecting or sorting")
}
