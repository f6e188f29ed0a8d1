//! What a script gives the engine, and what its commands give back.

use consort_sdk::{Choice, Columns, Params, PerAxis};

/// No coordinate may be larger, in Å. Doubles still resolve 1e-7 Å there.
pub const FARTHEST: f64 = 1e9;

#[derive(Params)]
pub struct MsmParams {
    /// The charges, such as a structure read from a PQR file
    pub atoms: Columns<Atoms>,
    /// Probe points
    pub points: Option<Columns<Points>>,
    /// The distance between the map's nodes
    #[param(unit = "Å", default = PerAxis([0.5; 3]), min = 1e-3, max = 1e6, changeable)]
    pub spacing: PerAxis<f64>,
    /// The map's first node; by default the map is centred on the atoms
    #[param(unit = "Å", min = -FARTHEST, max = FARTHEST, changeable)]
    pub origin: Option<[f64; 3]>,
    /// The map's nodes along each axis; by default enough to cover the atoms and the padding
    #[param(min = 1, max = 1e9, changeable)]
    pub counts: Option<PerAxis<usize>>,
    /// How far an automatic map reaches beyond the atoms
    #[param(unit = "Å", default = 10.0, min = 0, max = 1e6, changeable)]
    pub padding: f64,
    /// The error allowed, as a root mean square relative to the exact sum's
    #[param(default = 1e-3, above = 0, max = 0.1, changeable)]
    pub tolerance: f64,
    /// How to sum; auto takes the exact sum where that is quicker
    #[param(default = Method::Auto, changeable)]
    pub method: Method,
    /// The type of the results; auto takes f64 for tolerances below 1e-4
    #[param(default = Precision::Auto, changeable)]
    pub precision: Precision,
    /// The step of the finest lattice, which changes the speed and hardly the error; by default the quickest
    #[param(unit = "Å", min = 1e-3, max = 1e9, changeable)]
    pub lattice_spacing: Option<f64>,
    /// Use the plain solver that checks the fast ones: one thread, f64, slow
    #[param(default = false, changeable)]
    pub reference: bool,
}

#[derive(Params)]
pub struct Atoms {
    /// Position
    #[param(unit = "Å", min = -FARTHEST, max = FARTHEST)]
    pub x: Vec<f64>,
    /// Position
    #[param(unit = "Å", min = -FARTHEST, max = FARTHEST)]
    pub y: Vec<f64>,
    /// Position
    #[param(unit = "Å", min = -FARTHEST, max = FARTHEST)]
    pub z: Vec<f64>,
    /// Partial charge
    #[param(unit = "e")]
    pub charge: Vec<f64>,
}

#[derive(Params)]
pub struct Points {
    /// Position
    #[param(unit = "Å", min = -FARTHEST, max = FARTHEST)]
    pub x: Vec<f64>,
    /// Position
    #[param(unit = "Å", min = -FARTHEST, max = FARTHEST)]
    pub y: Vec<f64>,
    /// Position
    #[param(unit = "Å", min = -FARTHEST, max = FARTHEST)]
    pub z: Vec<f64>,
}

/// Three columns as positions.
pub fn interleave(x: &[f64], y: &[f64], z: &[f64]) -> Vec<[f64; 3]> {
    x.iter().zip(y).zip(z).map(|((&x, &y), &z)| [x, y, z]).collect()
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Method {
    Auto,
    Multilevel,
    Exact,
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Precision {
    Auto,
    F32,
    F64,
}

/// The sets of targets, each of which has its own plan.
#[derive(Choice, Clone, Copy, PartialEq)]
pub enum TargetSet {
    Map,
    Atoms,
    Points,
}

#[derive(Params)]
pub struct PlanArguments {
    /// Whose plan to show
    #[param(default = TargetSet::Map)]
    pub targets: TargetSet,
}

#[derive(Params)]
pub struct PlanReport {
    /// How it sums
    pub method: Method,
    /// The type of its results
    pub precision: Precision,
    /// The error measured against the exact sum at a sample of the targets
    pub error: f64,
    /// How many plans before it missed the tolerance
    pub misses: usize,
    /// The nodes that a B-spline spans
    pub order: Option<usize>,
    /// Pairs closer than this are summed directly
    #[param(unit = "Å")]
    pub cutoff: Option<f64>,
    /// The lattices, from the finest
    pub levels: Option<Columns<LevelTable>>,
}

#[derive(Params)]
pub struct LevelTable {
    /// The distance between nodes
    #[param(unit = "Å")]
    pub spacing: Vec<f64>,
    /// Nodes along x
    pub nx: Vec<usize>,
    /// Nodes along y
    pub ny: Vec<usize>,
    /// Nodes along z
    pub nz: Vec<usize>,
}

#[derive(Params)]
pub struct ExactArguments {
    /// Where to sum
    pub points: Columns<Points>,
}

#[derive(Params)]
pub struct ExactTable {
    /// Potential
    #[param(unit = "e/A")]
    pub potential: Vec<f64>,
    /// Electric field
    #[param(unit = "e/A^2")]
    pub field_x: Vec<f64>,
    /// Electric field
    #[param(unit = "e/A^2")]
    pub field_y: Vec<f64>,
    /// Electric field
    #[param(unit = "e/A^2")]
    pub field_z: Vec<f64>,
    /// The distance to the nearest atom
    #[param(unit = "Å")]
    pub nearest: Vec<f64>,
}
