//! What PDB and mmCIF files both say of an atom.

use std::collections::HashMap;

use consort_sdk::Result;

use super::{integers, labels, numbers};
use crate::Table;
use crate::cell::Cell;
use crate::file::Input;
use crate::vector::Vector;

pub struct Site<'a> {
    pub serial: i64,
    pub name: &'a str,
    pub alternate: &'a str,
    pub resname: &'a str,
    pub chain: &'a str,
    pub resid: i64,
    pub insertion: &'a str,
    pub position: Vector,
    /// NaN if the file leaves it out, as is `bfactor`.
    pub occupancy: f64,
    pub bfactor: f64,
    pub segment: &'a str,
    pub element: &'a str,
}

pub fn table(input: &Input, mut sites: Vec<Site>) -> Result<Table> {
    // The choice is by residue, since its alternatives may be different amino acids.
    let (mut firsts, all) = (HashMap::new(), sites.len());
    sites.retain(|site| {
        let residue = (site.segment, site.chain, site.resid, site.insertion);
        site.alternate.is_empty() || *firsts.entry(residue).or_insert(site.alternate) == site.alternate
    });
    if sites.len() < all {
        let (path, dropped) = (input.path.display(), all - sites.len());
        tracing::warn!("{path} has alternate locations: the first is used, and {dropped} others left out");
    }
    let sites = || sites.iter();
    Table::new([
        ("serial", integers(sites().map(|site| site.serial))),
        ("name", labels(sites().map(|site| site.name))),
        ("resname", labels(sites().map(|site| site.resname))),
        ("chain", labels(sites().map(|site| site.chain))),
        ("resid", integers(sites().map(|site| site.resid))),
        ("insertion", labels(sites().map(|site| site.insertion))),
        ("x", numbers(sites().map(|site| site.position[0]), "Å")?),
        ("y", numbers(sites().map(|site| site.position[1]), "Å")?),
        ("z", numbers(sites().map(|site| site.position[2]), "Å")?),
        ("occupancy", numbers(sites().map(|site| site.occupancy), "")?),
        ("bfactor", numbers(sites().map(|site| site.bfactor), "")?),
        ("segment", labels(sites().map(|site| site.segment))),
        ("element", labels(sites().map(|site| site.element))),
    ])
}

pub fn warn_of_models(input: &Input) {
    tracing::warn!("{} has several models: only the first is used", input.path.display());
}

/// Structures that are not crystals have a cell of zeros, or the PDB's 1 Å cube.
pub fn cell([a, b, c, alpha, beta, gamma]: [f64; 6]) -> Result<Option<Cell>, &'static str> {
    if [[0.0; 3], [1.0; 3]].contains(&[a, b, c]) {
        return Ok(None);
    }
    Cell::from_angles([a, b, c], [alpha, beta, gamma]).map(Some).ok_or("no cell has these lengths and angles")
}
