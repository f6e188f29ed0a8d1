//! Compiles the kernels for a model, and queues their turns. The device decides each step's length, so the host
//! queues many at once, and those that come too late do nothing.

use consort_sdk::gpu::{Arg, Graph, Kernel, Launch, Source};
use consort_sdk::{ElementType, Host, Result};

use crate::mail::Bag;
use crate::model::{Model, TAKES, TILE, Turn, Variant, declarations};
use crate::params::Scheme;
use crate::schedule::{self, Work};

/// In the order of [`Work`].
const KERNELS: [&str; 14] = [
    "survey_tiles",
    "grade_tiles",
    "open_walls",
    "step_tiles",
    "mend_tiles",
    "reconstruct_solutes",
    "carry_solutes",
    "close_cycle",
    "take_losses",
    "survey_solutes",
    "disperse",
    "pace_tiles",
    "conclude_stage",
    "move_ghosts",
];
const STEPS_PER_GRAPH: usize = 16;
/// A block asks for the cells of the tile so many after its own.
const TILES_AHEAD: usize = 264;
const MENDING_BLOCKS: usize = 132;

pub struct Gpu {
    kernels: Kernels,
    graph: Graph,
    /// What the kernels were compiled for, of all that can change.
    pub has_sources: bool,
    pub has_roughness: bool,
}

struct Kernels {
    each: Vec<Kernel>,
    shared_bytes: u32,
}

macro_rules! files {
    ($source:expr, $($name:literal),*) => {
        $source$(.file(concat!("flood/", $name), include_str!(concat!("../../../kernels/flood/", $name))))*
    };
}

impl Kernels {
    /// The blocks share out the tiles that are awake, so `active` need not be exact.
    fn launch(&self, model: &Model, active: usize, work: Work, turn: Turn) -> Result<()> {
        let (tiles, blocks) =
            (model.slots as usize / TILE - 1, |count: usize| Launch::blocks(count, TILE as u32));
        let launch = match work {
            Work::SurveyTiles => blocks(tiles),
            Work::GradeTiles => Launch::threads(tiles),
            Work::OpenWalls => Launch::blocks((model.opening_count as usize).div_ceil(64), 64),
            Work::StepTiles if turn.duties != 0 => {
                Launch { shared_bytes: self.shared_bytes, ..blocks(model.outer.count()) }
            }
            Work::StepTiles => Launch { shared_bytes: self.shared_bytes, ..blocks(active.min(tiles)) },
            Work::MendTiles => {
                Launch { shared_bytes: self.shared_bytes, ..blocks(active.min(tiles).min(MENDING_BLOCKS)) }
            }
            Work::ConcludeStage => blocks(1),
            _ => blocks(active.min(tiles)),
        };
        self.each[work as usize].launch(launch, &[Arg::value(model), Arg::value(&turn)])
    }
}

impl Gpu {
    pub fn new(host: &Host, variant: &Variant, model: &Model) -> Result<Self> {
        let Variant { scheme, real, sides, cut, halo, .. } = *variant;
        let (has_sources, has_roughness) = (model.zone_count > 0, model.manning.exists());
        // The size of the kernels' `Local`, which they check.
        let per_cell = if scheme == Scheme::Roe { 7 + usize::from(has_roughness) } else { 4 };
        let reals = per_cell * (TILE + halo) + (2 + variant.stages() as usize) * (TILE * sides + cut);
        let shared_bytes =
            (reals * real.bytes() + 4 * (TILE + cut) + if variant.is_local { TILE + halo } else { 8 }) as u32;
        // As many blocks on a multiprocessor as leave each thread the registers that its walls need.
        let resident = if real == ElementType::F32 { 6 } else { 4 } - usize::from(scheme == Scheme::Roe);
        let source = Source::default()
            .define("REAL", if real == ElementType::F32 { "float" } else { "double" })
            .define("TILE", format!("{TILE}u"))
            .define("SIDES", sides)
            .define("CUT", cut)
            .define("HALO", halo)
            .define("WALLS", variant.walls)
            .define("STAGES", variant.stages())
            .define("SHARED_BYTES", shared_bytes)
            .define("RESIDENT_BLOCKS", resident)
            .define("AHEAD", TILES_AHEAD)
            .define("RASTER", variant.is_raster)
            .define("LOCAL", variant.is_local)
            .define("PARTITIONED", variant.is_partitioned)
            .define("MUSCL", scheme == Scheme::Muscl)
            .define("ROE", scheme == Scheme::Roe)
            .define("ROUGHNESS_VARIES", has_roughness)
            .define("HAS_SOURCES", has_sources)
            .define("HAS_OPENINGS", model.opening_count > 0)
            .define("HAS_SOLUTES", model.solute_count > 0)
            .file("records", &format!("typedef REAL Real;\n{}", declarations()));
        let source = files!(
            source,
            "common.cuh",
            "solvers.cuh",
            "tile.cuh",
            "openings.cuh",
            "control.cuh",
            "solutes.cuh",
            "ghosts.cuh",
            "step.cu"
        );
        let module = host.compile("flood/step", &source)?;
        let each = KERNELS.into_iter().map(|name| module.kernel(name)).collect::<Result<_>>()?;
        Ok(Self { kernels: Kernels { each, shared_bytes }, graph: host.graph(), has_sources, has_roughness })
    }

    pub fn queue(&self, model: &Model, active: usize, work: Work, turn: Turn) -> Result<()> {
        self.kernels.launch(model, active.max(1), work, turn)
    }

    pub fn move_ghosts(&self, model: &Model, Bag { places, values, .. }: &mut Bag, turn: Turn) -> Result<()> {
        let (count, bag) = (
            places.len() as u32,
            if turn.duties & TAKES != 0 { Arg::read(values) } else { Arg::overwrite(values) },
        );
        let arguments = [Arg::value(model), Arg::value(&turn), Arg::read(places), Arg::value(&count), bag];
        self.kernels.each[Work::Send as usize].launch(Launch::threads(places.len()), &arguments)
    }

    pub fn steps(&mut self, variant: &Variant, model: &Model, active: usize, steps: usize) -> Result<()> {
        // With room to grow, and in coarse sizes, since a graph is made again for each.
        let wanted = active + active / 16 + 8;
        let (blocks, kernels) = (wanted.next_multiple_of(wanted.next_power_of_two() / 8), &self.kernels);
        let queue = |steps: usize| {
            (0..steps).try_for_each(|_| {
                schedule::step(variant, model, &mut |work, turn| kernels.launch(model, blocks, work, turn))
            })
        };
        let per_graph = if variant.is_local { 1 } else { STEPS_PER_GRAPH };
        (0..steps / per_graph).try_for_each(|_| self.graph.run(|| queue(per_graph)))?;
        queue(steps % per_graph)
    }
}
