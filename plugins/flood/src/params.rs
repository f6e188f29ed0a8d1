//! What a script may give. A place, a cover and a series are described in `input`.

use consort_sdk::{AnyTable, Choice, Given, Named, Params};

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Scheme {
    Muscl,
    Hll,
    Roe,
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Precision {
    F32,
    F64,
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum BoundaryKind {
    Inflow,
    Level,
    Supercritical,
    Rating,
    Free,
    Froude,
    NormalDepth,
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Law {
    GreenAmpt,
    Horton,
    Scs,
}

#[derive(Params)]
pub struct FloodParams {
    /// A raster of the bed's elevation, or a mesh, which must be given
    pub terrain: Given,
    /// The side of square cells, to which a raster is averaged or interpolated; by default its own pixels
    #[param(unit = "m", above = 0.0)]
    pub spacing: Option<f64>,
    /// Makes triangles from a raster
    pub meshing: Option<Meshing>,
    /// A cover over the terrain's own elevations
    pub bed: Given,
    /// Manning's n in s/m^(1/3), written bare, as a cover; 0.03 by default
    pub manning: Given,
    /// The first water level, as a cover; dry by default
    pub level: Given,
    /// The first depth, as a cover, in place of `level`
    pub depth: Given,

    /// What the domain's edges do; by default they are closed
    pub boundaries: Option<Vec<Boundary>>,
    /// Water that enters or is pumped out inside the domain
    pub inflows: Option<Vec<Inflow>>,
    /// A rate or a series; or a list of #{ within, rate } for zones; or of #{ time, rate } with rasters
    pub rain: Given,
    /// How water soaks into the ground
    pub infiltration: Option<Infiltration>,
    /// Crests that water must pass over, along lines
    pub weirs: Option<Vec<Weir>>,
    /// Pipes between two places
    pub culverts: Option<Vec<Culvert>>,
    /// What the water carries, by name
    pub solutes: Named<SoluteParams>,

    /// Points to watch: x, y and perhaps name
    pub gauges: Option<AnyTable>,
    /// Lines to measure the discharge through
    pub sections: Option<Vec<Section>>,
    /// The depth above which a cell counts as flooded, for `arrival` and `duration`
    #[param(unit = "m", default = 0.1, min = 0.0)]
    pub flood_depth: f64,

    /// `muscl` is of second order, `hll` of first, and `roe` is Peka2D's
    #[param(default = Scheme::Muscl)]
    pub scheme: Scheme,
    /// Of the water and the solutes. The clock and the ledgers are always in f64
    #[param(default = Precision::F64)]
    pub precision: Precision,
    /// The Courant number: 0.9 on triangles (0.6 for `muscl`), and 0.45 with any quadrilaterals
    #[param(above = 0.0, max = 1.0, changeable)]
    pub cfl: Option<f64>,
    /// Water shallower than this has no momentum
    #[param(unit = "m", default = 1e-4, min = 1e-9)]
    pub dry_depth: f64,
    /// g
    #[param(unit = "m/s^2", default = 9.80665, min = 1e-3, max = 1e3)]
    pub gravity: f64,
    /// The longest step
    #[param(unit = "s", above = 0.0, changeable)]
    pub max_step: Option<f64>,
    /// A step shorter than this is an error that names its cell
    #[param(unit = "s", default = 1e-5, min = 1e-12, changeable)]
    pub min_step: f64,
    /// Let coarse or slow parts take steps up to 16 times as long as the finest
    #[param(default = false)]
    pub local_steps: bool,
}

#[derive(Params)]
pub struct Meshing {
    /// The length of a triangle's sides
    #[param(unit = "m", above = 0.0)]
    pub size: f64,
    /// The polygons to fill; by default the whole raster
    pub outline: Given,
    /// Polygons to leave out
    pub holes: Given,
    /// Lines or polygons that the triangles' sides must follow
    pub breaklines: Given,
    /// Places with a size of their own
    pub zones: Option<Vec<Zone>>,
    /// Triangles are split where they are farther than this from the raster
    #[param(unit = "m", above = 0.0)]
    pub tolerance: Option<f64>,
    /// The size below which `tolerance` splits no more; a pixel's by default
    #[param(unit = "m", above = 0.0)]
    pub min_size: Option<f64>,
}

#[derive(Params)]
pub struct Zone {
    /// A place
    pub within: Given,
    /// The length of its triangles' sides
    #[param(unit = "m", above = 0.0)]
    pub size: f64,
}

#[derive(Params)]
pub struct Boundary {
    /// For the ledger
    pub name: Option<String>,
    /// "north", "south", "east", "west", "all" for the rest, a mesh's named line, a line, or a place around it
    pub along: Given,
    /// Or else the mesh's nodes, counted from 0
    pub nodes: Given,
    /// What it does
    pub kind: BoundaryKind,
    /// `inflow` and `supercritical`: a series in m³/s
    pub discharge: Given,
    /// `level` and `supercritical`: a series of the water's level
    pub level: Given,
    /// `rating`: a table of `level` and `discharge`
    pub rating: Given,
    /// `froude`: the outflow's Froude number
    #[param(min = 0.0, max = 100.0)]
    pub froude: Option<f64>,
    /// `normal_depth`: the friction slope
    #[param(min = 0.0)]
    pub slope: Option<f64>,
    /// A series for each solute in the water that enters; clean by default
    pub concentrations: Named<Given>,
}

#[derive(Params)]
pub struct Inflow {
    /// For the ledger
    pub name: Option<String>,
    /// A place, over which it is spread evenly
    pub at: Given,
    /// A series in m³/s. Where it is negative, it takes what there is
    pub discharge: Given,
    /// A series for each solute; clean by default
    pub concentrations: Named<Given>,
}

#[derive(Params)]
pub struct Infiltration {
    /// Each of its constants is a cover
    pub law: Law,
    /// `green_ampt`: the saturated hydraulic conductivity
    pub conductivity: Given,
    /// `green_ampt`: the suction head at the wetting front
    pub suction: Given,
    /// `green_ampt`: the moisture deficit
    pub deficit: Given,
    /// `horton`: the first rate
    pub initial_rate: Given,
    /// `horton`: the rate that it falls to
    pub final_rate: Given,
    /// `horton`: how fast it falls while a cell is wet
    pub decay: Given,
    /// `scs`: from 1 to 100
    pub curve_number: Given,
}

#[derive(Params)]
pub struct Weir {
    /// For the ledger
    pub name: Option<String>,
    /// A line
    pub along: Given,
    /// Its level, as a series: one that falls is a breach
    pub crest: Given,
    /// In m^(1/2)/s, written bare
    #[param(default = 1.7, min = 0.0, max = 100.0)]
    pub coefficient: f64,
}

#[derive(Params)]
pub struct Culvert {
    /// For the ledger
    pub name: Option<String>,
    /// The place of one end
    pub from: Given,
    /// The other's
    pub to: Given,
    /// Of its section
    #[param(unit = "m^2", above = 0.0)]
    pub area: f64,
    /// By default the distance between its ends
    #[param(unit = "m", min = 0.0)]
    pub length: Option<f64>,
    /// By default a full circle's
    #[param(unit = "m", above = 0.0)]
    pub hydraulic_radius: Option<f64>,
    /// Its own n
    #[param(default = 0.013, min = 0.0, max = 10.0)]
    pub manning: f64,
    /// The level of its floor, if that is above both its ends' lowest beds
    #[param(unit = "m")]
    pub invert: Option<f64>,
    /// A flap lets water only from `from` to `to`
    #[param(default = false)]
    pub one_way: bool,
}

#[derive(Params)]
pub struct Section {
    /// For the ledger
    pub name: Option<String>,
    /// A line. The discharge counts from its left to its right
    pub along: Given,
}

#[derive(Params)]
pub struct SoluteParams {
    /// The unit of its concentration; by default that of `initial`
    pub unit: Option<String>,
    /// Its first concentration, as a cover; 0 by default
    pub initial: Given,
    /// The rate of its first-order decay
    #[param(unit = "1/s", default = 0.0, min = 0.0)]
    pub decay: f64,
    /// K in m²/s: one value, or those along and across the flow
    pub dispersion: Given,
    /// Or else K over h·u*: true for 5.93 along and 0.23 across, or two numbers
    pub turbulence: Given,
    /// Its concentration in the rain; 0 by default
    pub in_rain: Given,
}
