//! Lattice Microbes' `.lm` files, which are HDF5.

mod read;
mod write;

pub use self::read::read;
pub use self::write::write;

use crate::lattice::{Molecule, Shape};

const REACTION: &str = "Model/Reaction";
const DIFFUSION: &str = "Model/Diffusion";
const SIZES: [&str; 3] = ["latticeXSize", "latticeYSize", "latticeZSize"];
/// No dataset may have more.
const MOST_VALUES: u64 = 1 << 31;

/// What a lattice has besides its network.
#[derive(Clone)]
pub struct Space {
    pub shape: Shape,
    pub type_names: Vec<String>,
    pub types: Vec<u8>,
    /// By the types that a hop is from and to, and by species.
    pub diffusion: Vec<f64>,
    pub molecules: Vec<Molecule>,
}

/// A reaction as Lattice Microbes has it.
pub struct Row {
    pub name: String,
    pub reactants: Vec<(usize, u32)>,
    pub changes: Vec<(usize, i32)>,
    /// Of the reactants' falling factorials, in one site.
    pub coefficient: f64,
    /// For each type of site.
    pub happens: Vec<bool>,
}

/// The state at one time. It may have only the counts.
#[derive(Clone)]
pub struct Frame {
    pub time: f64,
    pub counts: Vec<u64>,
    pub molecules: Vec<Molecule>,
    pub types: Vec<u8>,
}
