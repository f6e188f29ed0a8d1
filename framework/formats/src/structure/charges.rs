//! Partial charges for structures that have none.

use std::collections::{HashMap, HashSet};

use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};

use super::{numbers, texts};
use crate::{Array, Datum, Table};

/// `source` is a column's name, a table of the same atoms, or a table by residue and atom name.
pub fn with_charges(atoms: &Table, source: &Datum) -> Result<Table> {
    let charges = match source {
        Datum::Text(name) if ["occupancy", "bfactor"].contains(&name.as_str()) => in_e(atoms.column(name)?)?,
        Datum::Text(name) => {
            return Err(Error::unknown("source of charges", name, ["occupancy", "bfactor"]));
        }
        _ => {
            let source =
                source.table().map_err(|_| source.mismatch("\"occupancy\", \"bfactor\" or a table"))?;
            let numbered = ["serial", "resid"].iter().any(|name| source.position(name).is_some());
            if numbered || source.position("resname").is_none() {
                in_order(atoms, &source)?
            } else {
                by_name(atoms, &source)?
            }
        }
    };
    let missing: Vec<_> = (0..charges.len()).filter(|&row| !charges[row].is_finite()).collect();
    if !missing.is_empty() {
        let label =
            |name, row| atoms.column(name).map(|column| column.value(row).to_string()).unwrap_or_default();
        let kinds = missing.iter().map(|&row| format!("{} {}", label("resname", row), label("name", row)));
        return Err(Error::input(format!("no charge for {} of the atoms: {}", missing.len(), listed(kinds)))
            .help("add them to the source, or leave them out with atoms.where(\"not …\")"));
    }
    let mut charged = atoms.clone();
    let name = atoms.position("charge").map_or("charge", |place| &atoms.columns()[place].0);
    charged.set(name, numbers(charges.into_iter(), "e")?)?;
    Ok(charged)
}

fn in_e(column: &Array) -> Result<Vec<f64>> {
    let column = if column.unit.is_none() { column.clone() } else { column.to(&Unit::parse("e")?)? };
    Ok(column.numbers()?.into_owned())
}

fn in_order(atoms: &Table, source: &Table) -> Result<Vec<f64>> {
    let (ours, theirs) = (atoms.rows(), source.rows());
    if ours != theirs {
        return Err(Error::input(format!(
            "the structure has {ours} atoms, and the source of charges has {theirs}"
        ))
        .help(
            "use the structure's own topology, or match by name: select([\"resname\", \"name\", \"charge\"])",
        ));
    }
    if let (Ok(ours), Ok(theirs)) = (atoms.column("name").map(texts), source.column("name").map(texts)) {
        // A PDB file keeps four letters of a name.
        let same = |row: usize| ours[row] == theirs[row] || theirs[row].get(..4) == Some(&ours[row]);
        let odd: Vec<_> = (0..ours.len()).filter(|&row| !same(row)).collect();
        if !odd.is_empty() {
            let pairs = odd.iter().map(|&row| format!("row {row} is {} and {}", ours[row], theirs[row]));
            return Err(Error::input(format!(
                "the structure and the source of charges name {} of the atoms differently: {}",
                odd.len(),
                listed(pairs)
            ))
            .help("if the order is right all the same, write atoms.charge = source.charge"));
        }
    }
    in_e(source.column("charge")?)
}

/// NaN for an atom that has no entry.
fn by_name(atoms: &Table, source: &Table) -> Result<Vec<f64>> {
    let keys = |table: &Table| -> Result<_> {
        Ok(texts(table.column("resname")?).into_iter().zip(texts(table.column("name")?)))
    };
    let mut known = HashMap::new();
    for (key, charge) in keys(source)?.zip(in_e(source.column("charge")?)?) {
        if let Some(other) = known.insert(key.clone(), charge).filter(|&other| other != charge) {
            return Err(Error::input(format!("{} {} has two charges, {other} and {charge}", key.0, key.1))
                .help("give each residue and atom name one row"));
        }
    }
    Ok(keys(atoms)?.map(|key| known.get(&key).copied().unwrap_or(f64::NAN)).collect())
}

/// The first few different items.
fn listed(items: impl Iterator<Item = String>) -> String {
    const MOST_LISTED: usize = 20;
    let mut seen = HashSet::new();
    let mut items: Vec<_> = items.filter(|item| seen.insert(item.clone())).take(MOST_LISTED + 1).collect();
    if let Some(extra) = items.get_mut(MOST_LISTED) {
        *extra = "…".into();
    }
    items.join(", ")
}
