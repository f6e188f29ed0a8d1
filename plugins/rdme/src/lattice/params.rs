//! What a script may give a lattice.

use consort_sdk::{Choice, Given, Named, Params, Path, PerAxis, Time};

use crate::network::script::ReactionParams;

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Method {
    Multiparticle,
    SingleEvent,
    NextSubvolume,
}

#[derive(Choice, Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Auto,
    Packed,
    Slots,
    List,
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Kind {
    Open,
    Wall,
    Absorbing,
    Reservoir,
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Stranded {
    Error,
    Move,
}

#[derive(Clone, Params)]
pub struct LatticeParams {
    /// A .lm or SBML file. What else is given adds to it, or replaces what has the same name
    pub model: Option<Path>,
    /// The sites along x, y and z
    pub counts: Option<PerAxis<usize>>,
    /// A site's side
    #[param(unit = "m", above = 0.0)]
    pub spacing: Option<f64>,
    /// The lattice's lowest corner
    #[param(unit = "m", default = PerAxis([0.0; 3]))]
    pub low: PerAxis<f64>,
    /// "closed" by default, "periodic", "absorbing" or #{ reservoir: concentrations }; or a map of those by x, x_low, x_high, y…
    pub faces: Given,
    /// The types of site. The first fills the lattice, and each later one lies over those before
    pub types: Option<Vec<TypeParams>>,
    /// By name, a first count or concentration, or #{ initial, within, placed, charge, potential }
    pub species: Named<Given>,
    /// One coefficient for all, or by species. A species' own may be a map by "type", "from -> to" and "a <-> b"
    #[param(changeable)]
    pub diffusivity: Given,
    /// What happens in a site
    #[param(changeable)]
    pub reactions: Option<Vec<ReactionParams>>,
    /// Values for reactions and formulas, by name
    #[param(changeable)]
    pub constants: Named<Given>,
    /// By default a round one in which no hop has a chance above a quarter
    #[param(unit = "s", min = 1e-18)]
    pub step: Option<Time>,
    /// `single_event` lets a site react once in a step, as Lattice Microbes does; `next_subvolume` has no steps, and is slow
    #[param(default = Method::Multiparticle)]
    pub method: Method,
    /// How the molecules are held. It changes no result
    #[param(default = Layout::Auto)]
    pub layout: Layout,
    /// For molecules whose site becomes one that they cannot be in: an error, or a move to the nearest that they can
    #[param(default = Stranded::Error, changeable)]
    pub stranded: Stranded,
    /// More events than this in one site and step are an error
    #[param(default = 100_000, min = 1, changeable)]
    pub max_events: u32,
    /// More molecules than this are an error
    #[param(default = 200_000_000, min = 1, max = 2e9, changeable)]
    pub max_molecules: usize,
    /// Joined with the run's seed, to set this engine's draws apart from another's
    #[param(default = 0)]
    pub seed: i64,
}

#[derive(Clone, Params)]
pub struct TypeParams {
    /// What reactions and species call it
    pub name: String,
    /// A wall holds nothing. What enters an absorbing site or a reservoir leaves the lattice
    pub kind: Option<Kind>,
    /// A reservoir's, by species
    pub concentrations: Named<Given>,
    /// A region, a closed mesh or another type, or a list of those
    pub within: Given,
    /// Only the sites that touch this type from outside, as a membrane does
    pub around: Option<String>,
    /// Only this share of them, chosen at random
    #[param(min = 0.0, max = 1.0)]
    pub share: Option<f64>,
}
