//! What a script may give.

use consort_expr::pairs::PairFunction;
use consort_sdk::{AnyTable, Array, Choice, Given, Named, Params, Path, PerAxis, Time};

/// In the kernels' order.
#[derive(Choice, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Law {
    None,
    Cortex,
    Physicell,
    Spring,
    Hertz,
    Custom,
}

/// In the kernels' order.
#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Bound {
    Open,
    Closed,
    Absorbing,
    Periodic,
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Integrator {
    Euler,
    AdamsBashforth,
    Heun,
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Method {
    Lists,
    Boxes,
    AllPairs,
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Precision {
    F32,
    F64,
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Solver {
    Implicit,
    Explicit,
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Sampling {
    Voxel,
    Linear,
}

#[derive(Params)]
pub struct CellsParams {
    /// The first cells: x, y, perhaps z, id and a size, and any field. Other columns become new fields
    pub cells: Option<AnyTable>,
    /// A PhysiCell cells.csv, of either version, in place of `cells`
    pub physicell_cells: Option<Path>,
    /// A PhysiCell snapshot's XML file, which gives the cells, the substances and their grid
    pub physicell_snapshot: Option<Path>,
    /// A PhysiCell rules file, applied at each `life_step`
    pub physicell_rules: Option<Path>,
    /// Warn of the rules that are not supported, and go on without them
    #[param(default = false)]
    pub skip_unsupported: bool,
    /// The value of any field for cells that are given none
    pub defaults: Named<Given>,
    /// Names, or maps of a `name` and that type's defaults
    pub types: Option<Vec<Given>>,
    /// Fields of your own: each one's first value, or #{ start, division: "copy" | "split" | "binomial" | "reset" }
    pub columns: Named<Given>,
    /// Independent copies of the cells and the substances
    #[param(default = 1, min = 1, max = 1e6)]
    pub replicates: u32,

    /// The force between two cells; `cortex`, unless a PhysiCell file is given
    pub law: Option<Law>,
    /// The force of the `custom` law, which repels where it is positive
    #[param(unit = "µm/min", changeable)]
    pub force_law: Option<PairFunction>,
    /// Where forces end: "contact" (by default), "largest_diameter", or a distance, which `custom` needs
    #[param(changeable)]
    pub cutoff: Given,
    /// `cortex`: what is added to each radius
    #[param(unit = "µm", default = 1.5, min = 0.0, changeable)]
    pub cortex_width: f64,
    /// `cortex`: the factor of the overlap
    #[param(unit = "1/min", default = 2.0, min = 0.0, changeable)]
    pub cortex_repulsion: f64,
    /// `cortex`: the factor of the attraction
    #[param(unit = "1/min", default = 1.0, min = 0.0, changeable)]
    pub cortex_attraction: f64,
    /// `physicell`: a row for each type, of its adhesion's factor towards each type
    #[param(min = 0.0, changeable)]
    pub affinity: Option<Array>,
    /// `spring`: the force for each length of overlap
    #[param(unit = "1/min", default = 2.0, min = 0.0, changeable)]
    pub stiffness: f64,
    /// `hertz`: the effective modulus, over the drag
    #[param(unit = "1/µm/min", default = 1.0, min = 0.0, changeable)]
    pub modulus: f64,
    /// `cortex`: the mass of a volume, for cells that are given no mass
    #[param(unit = "1/µm^3", default = 1.0, above = 0.0, changeable)]
    pub density: f64,
    /// The longest move that a force makes in a step; 3 µm for `cortex`, and else none
    #[param(unit = "µm", above = 0.0, changeable)]
    pub max_displacement: Option<f64>,
    /// By default `adams_bashforth` for `physicell`, and else `euler`
    pub integrator: Option<Integrator>,
    /// The step of the mechanics; 0.1 min for `physicell`, and else 0.01 min
    #[param(unit = "s", min = 1e-18)]
    pub step: Option<Time>,
    /// Keep each cell's last move, as the field `displacement`
    #[param(default = false)]
    pub keep_displacement: bool,

    /// In two, cells stay at z = 0
    #[param(default = 3, min = 2, max = 3)]
    pub dimensions: usize,
    /// What the axes do at `low` and `high`: one word for all, or three
    #[param(default = PerAxis([Bound::Open; 3]))]
    pub bounds: PerAxis<Bound>,
    /// The box's lowest corner, for bounds and substances: one length, or one for each axis
    #[param(unit = "µm")]
    pub low: Option<Array>,
    /// Its highest corner
    #[param(unit = "µm")]
    pub high: Option<Array>,

    /// The period of growth, cycles, rates and PhysiCell's rules; `step` by default
    #[param(unit = "s", min = 1e-18)]
    pub life_step: Option<Time>,
    /// The ways from phase to phase. Cells start in the first that is named
    pub cycle: Option<Vec<Transition>>,
    /// The distance between a mother and her daughter, as a share of her diameter
    #[param(default = 0.125, min = 0.0, max = 1e3, changeable)]
    pub separation: f64,
    /// The rate at which dead cells shrink. Without it a cell goes as it dies
    #[param(unit = "1/min", min = 0.0, changeable)]
    pub clearance: Option<f64>,
    /// The diameter at which a dead cell goes
    #[param(unit = "µm", default = 3.0, min = 1e-6, changeable)]
    pub cleared_diameter: f64,
    /// Refuse to grow past this many cells
    #[param(default = 2_000_000_000, min = 0, max = 2e9, changeable)]
    pub max_cells: usize,

    /// What diffuses, by name. Only `diffusivity`, `decay` and the faces can change
    #[param(changeable)]
    pub substances: Named<SubstanceParams>,
    /// A voxel's edge, or one for each axis; 20 µm by default
    #[param(unit = "µm", above = 0.0)]
    pub spacing: Option<Array>,
    /// The period of exchange and diffusion; `step` if that is given, and else 0.01 min
    #[param(unit = "s", min = 1e-18)]
    pub diffusion_step: Option<Time>,
    /// `explicit` takes as many substeps as it needs to be stable
    #[param(default = Solver::Implicit, changeable)]
    pub diffusion_method: Solver,
    /// How a cell reads a substance's level
    #[param(default = Sampling::Voxel, changeable)]
    pub sampling: Sampling,

    /// Of positions, sizes, forces and substances
    #[param(default = Precision::F64)]
    pub precision: Precision,
    /// How neighbours are found; `all_pairs` is the plain reference, on the CPU
    #[param(default = Method::Lists)]
    pub search: Method,
    /// How far beyond their reach the lists look; a fifth of a diameter by default. It changes no result
    #[param(unit = "µm", min = 0.0, changeable)]
    pub skin: Option<f64>,
    /// Pass over cells around which nothing moves. It changes no result
    #[param(default = true, changeable)]
    pub skip_static: bool,
    /// Joined with the run's seed, to set this engine's draws apart from another's
    #[param(default = 0, changeable)]
    pub seed: i64,
}

#[derive(Params, Clone)]
pub struct Transition {
    /// The phase that it leaves
    pub from: String,
    /// The phase that it enters; by default the same one again
    pub to: Option<String>,
    /// It is taken after so long in the phase
    #[param(unit = "min", min = 0.0)]
    pub duration: Option<f64>,
    /// Or else at random, at this rate
    #[param(unit = "1/min", min = 0.0)]
    pub rate: Option<f64>,
    /// The cell divides
    #[param(default = false)]
    pub divides: bool,
    /// The cell dies
    #[param(default = false)]
    pub dies: bool,
    /// It is only for this type
    pub r#type: Option<String>,
}

#[derive(Params, Clone)]
pub struct SubstanceParams {
    /// D, which only a snapshot's substance may leave out
    #[param(unit = "µm^2/min", min = 0.0)]
    pub diffusivity: Option<f64>,
    /// λ; a snapshot's own, and else 0
    #[param(unit = "1/min", min = 0.0)]
    pub decay: Option<f64>,
    /// The first level, or a map of them. Its unit is the substance's; a bare 0 by default
    pub initial: Given,
    /// The level at which every face is held, unless it is periodic. Without one, nothing flows through
    pub boundary: Given,
    /// Levels for single faces: `x_low`, `x_high`, `y_low` and so on
    pub faces: Named<Given>,
}
