//! What a script gives the engine, and what its commands give back.

use consort_sdk::{Array, Choice, Columns, Given, Params, Path};

use crate::analytic::ChargeTable;
use crate::basis::Order;
use crate::cell::FARTHEST;
use crate::potentials::{Boundary, Functional};

#[derive(Params)]
pub struct GridParams {
    /// The atoms, such as a structure read from an XYZ file
    pub atoms: Option<Columns<Atoms>>,
    /// The periodic cell: three lengths, or three vectors by rows. The grids stretch with it, and the atoms stay
    #[param(unit = "bohr", min = -FARTHEST, max = FARTHEST, changeable)]
    pub cell: Option<Array>,
    /// A file of basis sets in CP2K's format
    pub basis_file: Option<Path>,
    /// The basis's name in that file, or a map from each element to its name
    pub basis: Given,
    /// The order of an atom's functions in the matrices
    #[param(default = Order::Cp2k)]
    pub order: Order,
    /// The plane-wave cutoff of the finest level; each further level has a third of the one before
    #[param(unit = "Ry", default = 280.0, min = 1e-3, max = 1e6)]
    pub cutoff: f64,
    /// The cutoff that a Gaussian of exponent 1/bohr² needs, which decides each product's level
    #[param(unit = "Ry", default = 40.0, min = 1e-3, max = 1e6)]
    pub rel_cutoff: f64,
    /// How many levels; by default 4, or as many as `counts` has
    #[param(min = 1, max = 8)]
    pub levels: Option<usize>,
    /// Each level's points along the cell's vectors, from the finest; by default what its cutoff needs
    #[param(min = 1, max = 16384)]
    pub counts: Option<Vec<[usize; 3]>>,
    /// For each level, the part of its grid that this engine holds; by default all
    pub local: Option<Vec<Local>>,
    /// Products are dropped where they are smaller than this
    #[param(default = 1e-12, min = 1e-40, max = 1e-2)]
    pub eps: f64,
    /// Fast fills whole tiles round each product; exact takes the very points that CP2K takes
    #[param(default = Method::Fast, changeable)]
    pub method: Method,
    /// What is made of two functions: a name or CP2K's number; by default "density"
    #[param(changeable)]
    pub operator: Given,
    /// Keep each pair of atoms once. Operators that tell the two functions apart need false
    #[param(default = true)]
    pub symmetric: bool,
    /// Use the GPU's FP64 tensor cores, where it has Hopper's or later ones
    #[param(default = true, changeable)]
    pub tensor_cores: bool,
    /// Take products that are too tight for the finest grid in closed form; by default if an exponent is above 100
    pub all_electron: Option<bool>,
    /// Charges round the atoms, whose potential is added to `potential`
    pub charges: Option<Columns<ChargeTable>>,
    /// Whether `hartree_potential` is that of all the cell's images, or of the atoms alone
    #[param(default = Boundary::Periodic, changeable)]
    pub boundary: Boundary,
    /// The functional of `xc_potential`
    #[param(default = Functional::Pade, changeable)]
    pub functional: Functional,
    /// The tasks, in place of those that `eps` gives
    pub tasks: Option<Columns<TaskTable>>,
    /// One of CP2K's `.task` files, in place of the atoms, cell, basis and grids
    pub task_file: Option<Path>,
}

#[derive(Params, Clone)]
pub struct Atoms {
    /// The symbol under which its basis is found
    pub element: Vec<String>,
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

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Method {
    Fast,
    Exact,
}

#[derive(Params, Clone, Copy)]
pub struct Local {
    /// Its first point's indices in the whole grid
    #[param(min = -1e6, max = 1e6)]
    pub corner: [i32; 3],
    /// Its points along each axis
    #[param(min = 1)]
    pub counts: [usize; 3],
    /// The planes at each end of an axis that a task's mask can leave out
    #[param(default = [0usize; 3], min = 0)]
    pub border: [usize; 3],
}

#[derive(Params, Default)]
pub struct TaskTable {
    /// The first atom, from 0
    #[param(min = 0)]
    pub atom_a: Vec<usize>,
    /// The set of its basis
    #[param(min = 0)]
    pub set_a: Vec<usize>,
    /// The exponent in that set
    #[param(min = 0)]
    pub primitive_a: Vec<usize>,
    /// The second atom
    #[param(min = 0)]
    pub atom_b: Vec<usize>,
    /// The set of its basis
    #[param(min = 0)]
    pub set_b: Vec<usize>,
    /// The exponent in that set
    #[param(min = 0)]
    pub primitive_b: Vec<usize>,
    /// How many of the cell's first vector the second atom is moved by
    #[param(min = -1e8, max = 1e8)]
    pub image_x: Vec<i32>,
    /// The same for the second vector
    #[param(min = -1e8, max = 1e8)]
    pub image_y: Vec<i32>,
    /// The same for the third
    #[param(min = -1e8, max = 1e8)]
    pub image_z: Vec<i32>,
    /// Its level, from 0 for the finest
    #[param(min = 0)]
    pub level: Vec<usize>,
    /// How far it reaches from its centre
    #[param(unit = "bohr", min = 0, max = 1e4)]
    pub radius: Vec<f64>,
    /// Bits 2d and 2d + 1 leave out the low and the high border of axis d; by default none
    #[param(min = 0, max = 63)]
    pub mask: Option<Vec<u32>>,
}

#[derive(Params)]
pub struct IntegrateArguments {
    /// Whether to work out the forces and the virial too
    #[param(default = false)]
    pub forces: bool,
}

#[derive(Params)]
pub struct Summary {
    /// The rows of a matrix
    pub functions: usize,
    /// The pairs of atoms that have a block of it
    pub blocks: usize,
    /// The products of two primitives
    pub tasks: usize,
    /// The levels, from the finest
    pub levels: Columns<LevelTable>,
}

#[derive(Params)]
pub struct LevelTable {
    /// Points along the cell's first vector
    pub nx: Vec<usize>,
    /// Along the second
    pub ny: Vec<usize>,
    /// Along the third
    pub nz: Vec<usize>,
    /// The volume of a point
    #[param(unit = "bohr^3")]
    pub volume: Vec<f64>,
    /// Its tasks
    pub tasks: Vec<usize>,
}

#[derive(Params)]
pub struct Reference {
    /// CP2K's number of the operator
    pub func: i64,
    /// What CP2K collocates, in atomic units
    pub grid: Array,
    /// Its integrals over that grid, as `potential_blocks` has them
    #[param(unit = "Ha")]
    pub blocks: Vec<f64>,
    /// Its forces on the two atoms, with the sign of `force`
    #[param(unit = "Ha/bohr")]
    pub force: Array,
    /// Its virial
    #[param(unit = "Ha")]
    pub virial: Array,
}
