//! What a script gives the engine, and what its commands give back.

use consort_sdk::{Array, Columns, Given, Params, Path};

use crate::analytic::ChargeTable;
use crate::basis::Order;
use crate::cell::FARTHEST;
use crate::grid::{Atoms, GridParams, Method};
use crate::potentials::{Boundary, Functional};

#[derive(Params)]
pub struct DftParams {
    /// The atoms, such as a structure read from an XYZ file
    pub atoms: Columns<Atoms>,
    /// The periodic cell: three lengths, or three vectors by rows. The grids stretch with it, and the atoms stay
    #[param(unit = "bohr", min = -FARTHEST, max = FARTHEST, changeable)]
    pub cell: Array,
    /// A file of basis sets in CP2K's format
    pub basis_file: Path,
    /// The basis's name in that file, or a map from each element to its name
    pub basis: Given,
    /// A file of GTH pseudopotentials in CP2K's format
    pub potential_file: Path,
    /// The potential's name in that file, or a map from each element to its name; by default GTH-PADE or GTH-PBE
    pub potential: Given,
    /// The exchange-correlation functional: Padé's form of the LDA, or PBE
    #[param(default = Functional::Pade)]
    pub functional: Functional,
    /// Whether the charges repeat with the cell, or stand alone in open space
    #[param(default = Boundary::Periodic)]
    pub boundary: Boundary,
    /// The atoms' charge. A periodic cell gets an even background that cancels it
    #[param(unit = "e", default = 0.0, min = -1e6, max = 1e6)]
    pub net_charge: f64,
    /// Charges round the atoms, in open space
    pub charges: Option<Columns<ChargeTable>>,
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
    /// Products are dropped where they are smaller than this
    #[param(default = 1e-14, min = 1e-40, max = 1e-2)]
    pub eps: f64,
    /// The order of an atom's functions in the matrices
    #[param(default = Order::Cp2k)]
    pub order: Order,
    /// The SCF has converged when its residual is below this
    #[param(unit = "Ha", default = 1e-6, above = 0.0, changeable)]
    pub tolerance: f64,
    /// Keeps the occupied orbitals this far below the rest, which damps an SCF whose levels cross
    #[param(unit = "Ha", default = 0.0, min = 0, max = 100, changeable)]
    pub level_shift: f64,
    /// It fails after so many iterations
    #[param(default = 60usize, min = 1, max = 1e6, changeable)]
    pub max_iterations: usize,
}

/// What steers the SCF.
#[derive(Clone, Copy)]
pub struct Controls {
    pub tolerance: f64,
    pub level_shift: f64,
    pub max_iterations: usize,
}

impl DftParams {
    pub fn controls(&self) -> Controls {
        Controls {
            tolerance: self.tolerance,
            level_shift: self.level_shift,
            max_iterations: self.max_iterations,
        }
    }

    pub fn grid(&self) -> GridParams {
        GridParams {
            atoms: Some(Columns(self.atoms.0.clone())),
            cell: Some(self.cell.clone()),
            basis_file: Some(self.basis_file.clone()),
            basis: self.basis.clone(),
            order: self.order,
            cutoff: self.cutoff,
            rel_cutoff: self.rel_cutoff,
            levels: self.levels,
            counts: self.counts.clone(),
            local: None,
            eps: self.eps,
            method: Method::Fast,
            operator: Given::Nothing,
            symmetric: true,
            tensor_cores: true,
            all_electron: Some(false),
            charges: None,
            boundary: self.boundary,
            functional: self.functional,
            tasks: None,
            task_file: None,
        }
    }
}

#[derive(Params, Clone, Copy, Default)]
pub struct Energies {
    /// The sum of the rest
    #[param(unit = "Ha")]
    pub total: f64,
    /// The kinetic energy, and that in the pseudopotentials' short-range parts
    #[param(unit = "Ha")]
    pub one_electron: f64,
    /// The Coulomb energy of the electrons and the Gaussian cores together
    #[param(unit = "Ha")]
    pub hartree: f64,
    /// Exchange and correlation
    #[param(unit = "Ha")]
    pub xc: f64,
    /// Minus that of each Gaussian core with itself
    #[param(unit = "Ha")]
    pub core_self: f64,
    /// What point cores have beyond Gaussian ones
    #[param(unit = "Ha")]
    pub core_overlap: f64,
    /// That of the electrons and the cores in the external potential and among the charges
    #[param(unit = "Ha")]
    pub external: f64,
}

#[derive(Params)]
pub struct Step {
    /// The density matrix's energy
    #[param(unit = "Ha")]
    pub energy: f64,
    /// How far it is from commuting with its Kohn–Sham matrix
    #[param(unit = "Ha")]
    pub residual: f64,
    /// Whether it is that of orbitals, and the residual is below `tolerance`
    pub converged: bool,
}

#[derive(Params, Clone, Default)]
pub struct History {
    /// From 0 for the guess
    pub iteration: Vec<usize>,
    /// Its energy
    #[param(unit = "Ha")]
    pub energy: Vec<f64>,
    /// Its residual
    #[param(unit = "Ha")]
    pub residual: Vec<f64>,
}

#[derive(Params)]
pub struct OrbitalTable {
    /// From the lowest
    #[param(unit = "Ha")]
    pub energy: Vec<f64>,
    /// Its electrons
    pub occupation: Vec<f64>,
}

#[derive(Params)]
pub struct Summary {
    /// The rows of a matrix
    pub functions: usize,
    /// The valence electrons
    pub electrons: usize,
    /// The finest grid's points along the cell's vectors
    pub counts: [usize; 3],
}
