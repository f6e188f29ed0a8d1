//! What a script gives the engine, and what its commands give back.

use consort_sdk::{Array, Choice, Columns, Params, PerAxis};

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
    /// Any grid as the map, such as `field.grid` of another engine
    #[param(changeable)]
    pub grid: Option<GridParams>,
    /// The axes of the cell along which the charges repeat
    #[param(default = Periodic::None)]
    pub periodic: Periodic,
    /// The periodic cell: three lengths, or three vectors by rows
    #[param(unit = "Å", min = -FARTHEST, max = FARTHEST)]
    pub cell: Option<Array>,
    /// The medium's relative permittivity, ε
    #[param(default = 1.0, min = 1e-6, max = 1e6, changeable)]
    pub permittivity: f64,
    /// Debye screening: the potential is multiplied by exp(−κr)
    #[param(unit = "1/Å", default = 0.0, min = 0, max = 100, changeable)]
    pub kappa: f64,
    /// Makes the permittivity ε times the distance in Å
    #[param(default = false, changeable)]
    pub distance_dependent: bool,
    /// What a charge looks like from near by
    #[param(default = ChargeShape::Point, changeable)]
    pub charge_shape: ChargeShape,
    /// The least distance, the sphere's radius, or the Gaussian's 1/β
    #[param(unit = "Å", min = 1e-2, max = 1e3, changeable)]
    pub charge_radius: Option<f64>,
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
    /// The most GPU memory for the map, in GB, beyond which it streams in slabs; by default what is free
    #[param(above = 0, changeable)]
    pub gpu_memory: Option<f64>,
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

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Periodic {
    None,
    X,
    Y,
    Z,
    Xy,
    Xz,
    Yz,
    Xyz,
}

impl Periodic {
    pub fn axes(self) -> [bool; 3] {
        use Periodic::*;
        [
            matches!(self, X | Xy | Xz | Xyz),
            matches!(self, Y | Xy | Yz | Xyz),
            matches!(self, Z | Xz | Yz | Xyz),
        ]
    }
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum ChargeShape {
    Point,
    Clamped,
    Sphere,
    Gaussian,
}

#[derive(Params)]
pub struct GridParams {
    /// The first node
    #[param(unit = "Å", min = -FARTHEST, max = FARTHEST)]
    pub origin: [f64; 3],
    /// The three steps between nodes, by rows
    #[param(unit = "Å", min = -1e6, max = 1e6)]
    pub steps: [[f64; 3]; 3],
    /// The nodes along each
    #[param(min = 1, max = 1e9)]
    pub counts: [usize; 3],
}

#[derive(Params)]
pub struct IonArguments {
    /// The ions, placed in this order
    pub species: Vec<Species>,
    /// The least distance from an ion to an atom's centre
    #[param(unit = "Å", default = 6.0, min = 0, max = 1e3)]
    pub solute_gap: f64,
    /// The least distance between ions
    #[param(unit = "Å", default = 10.0, min = 0, max = 1e3)]
    pub ion_gap: f64,
}

#[derive(Params)]
pub struct Species {
    /// Its name
    #[param(default = "ION".to_owned())]
    pub name: String,
    /// Its charge
    #[param(unit = "e")]
    pub charge: f64,
    /// How many; by default as many as cancel the net charge
    #[param(min = 0)]
    pub count: Option<usize>,
}

#[derive(Params, Default)]
pub struct IonTable {
    /// Species
    pub name: Vec<String>,
    /// Position
    #[param(unit = "Å")]
    pub x: Vec<f64>,
    /// Position
    #[param(unit = "Å")]
    pub y: Vec<f64>,
    /// Position
    #[param(unit = "Å")]
    pub z: Vec<f64>,
    /// Charge
    #[param(unit = "e")]
    pub charge: Vec<f64>,
    /// The potential of the atoms and the earlier ions there
    #[param(unit = "e/A")]
    pub potential: Vec<f64>,
}

/// The sets of targets, each of which has its own plan.
#[derive(Choice, Clone, Copy, PartialEq)]
pub enum TargetSet {
    Map,
    /// The map's nodes as scattered targets, which have fields and need not line up with anything.
    MapField,
    Atoms,
    Points,
}

impl TargetSet {
    pub fn is_on_grid(self) -> bool {
        matches!(self, Self::Map | Self::MapField)
    }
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
    /// The longest step between nodes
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
