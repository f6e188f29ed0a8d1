//! What a script gives the engine, and what its commands give back.

use consort_sdk::{Columns, Given, Params, Path, PerAxis};

use crate::cell::FARTHEST;

#[derive(Params)]
pub struct OrbitalParams {
    /// A Molden file
    pub wavefunction: Path,
    /// Where the fields are wanted, in place of a grid
    pub points: Option<Columns<Points>>,
    /// The distance between the grid's nodes; by default 0.2 bohr, or what `counts` needs to cover the molecule
    #[param(unit = "bohr", min = 1e-6, max = 1e3, changeable)]
    pub spacing: Option<PerAxis<f64>>,
    /// The nodes along each axis; by default enough to cover the atoms and the padding, or the file's cell
    #[param(min = 1, max = 1e6, changeable)]
    pub counts: Option<PerAxis<usize>>,
    /// How far the grid reaches beyond the atoms
    #[param(unit = "bohr", default = 4.0, min = 0, max = 1e3, changeable)]
    pub padding: f64,
    /// Any grid, such as `field.grid` of another engine
    #[param(changeable)]
    pub grid: Option<GivenGrid>,
    /// Which the field `amplitude` shows: its number in the file from 1, or such as "homo", "homo-1" or "lumo+2"
    #[param(changeable)]
    pub orbital: Given,
}

#[derive(Params)]
pub struct Points {
    /// Position
    #[param(unit = "bohr", min = -FARTHEST, max = FARTHEST)]
    pub x: Vec<f64>,
    /// Position
    #[param(unit = "bohr", min = -FARTHEST, max = FARTHEST)]
    pub y: Vec<f64>,
    /// Position
    #[param(unit = "bohr", min = -FARTHEST, max = FARTHEST)]
    pub z: Vec<f64>,
}

#[derive(Params)]
pub struct GivenGrid {
    /// The first node
    #[param(unit = "bohr", min = -FARTHEST, max = FARTHEST)]
    pub origin: [f64; 3],
    /// The three steps between nodes, by rows
    #[param(unit = "bohr", min = -1e3, max = 1e3)]
    pub steps: [[f64; 3]; 3],
    /// The nodes along each
    #[param(min = 1, max = 1e6)]
    pub counts: [usize; 3],
}

#[derive(Params)]
pub struct AtomTable {
    /// Symbol
    pub element: Vec<String>,
    /// Position
    #[param(unit = "bohr")]
    pub x: Vec<f64>,
    /// Position
    #[param(unit = "bohr")]
    pub y: Vec<f64>,
    /// Position
    #[param(unit = "bohr")]
    pub z: Vec<f64>,
    /// The nucleus's charge, less any core that a pseudopotential stands for
    #[param(unit = "e")]
    pub charge: Vec<f64>,
}

#[derive(Params)]
pub struct OrbitalTable {
    /// Its place in the file, from 1
    pub number: Vec<usize>,
    /// The file's label
    pub symmetry: Vec<String>,
    /// alpha or beta
    pub spin: Vec<String>,
    /// Energy
    #[param(unit = "Ha")]
    pub energy: Vec<f64>,
    /// Electrons in it
    pub occupation: Vec<f64>,
}

#[derive(Params)]
pub struct Summary {
    /// Whose conventions the file was read with
    pub conventions: String,
    /// The functions of its basis
    pub functions: usize,
    /// The sum of the occupations
    pub electrons: f64,
    /// The nuclei's charges less the electrons
    #[param(unit = "e")]
    pub charge: f64,
    /// Alpha electrons less beta ones
    pub unpaired: f64,
    /// Whether it has a cell
    pub periodic: bool,
}
