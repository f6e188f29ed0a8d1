//! `rdme`: molecules that hop between cubic sites, and react within them.
//!
//! `setup` reads the parameters and `tables` lays them out. A [`Stepper`] holds the molecules in its own way while
//! it steps. Between steps they are a plain list, which queries and edits work on.

mod checks;
mod code;
mod commands;
mod cpu;
mod edits;
mod fields;
mod gpu;
mod grants;
mod held;
mod inlets;
mod params;
mod region;
mod setup;
mod shape;
mod site;
mod slab;
mod state;
mod subvolume;
mod tables;

use std::collections::HashSet;

use consort_sdk::manifest::{EngineManifest, Field};
use consort_sdk::random::derive_key;
use consort_sdk::ranks::{Ranks, Team};
use consort_sdk::{
    Buffer, Contents, Engine, Error, Given, Host, Result, Stepping, Support, Time, Value, View,
};

use self::checks::Limits;
use self::fields::Shown;
use self::held::{Held, Survey};
use self::params::{LatticeParams, Method};
use self::setup::Setup;
pub use self::shape::{Molecule, Shape};
use self::site::Ground;
use self::slab::Slab;
use self::tables::Tables;
use crate::files::Model;
use crate::files::lm::Frame;
use crate::values::{check_field_names, named};

/// Near a half, every molecule moves in every step, and the odd and even sites never mix.
const HIGHEST_CHANCE: f64 = 0.4;

/// What a stepper works on.
pub struct Job<'a> {
    host: &'a Host,
    slab: &'a Slab,
    tables: &'a Tables,
    limits: Limits<'a>,
    types: &'a mut Buffer<u8>,
    potentials: &'a mut Buffer<f64>,
    held: &'a mut Held,
    tallies: &'a mut [u64],
    step: &'a mut u64,
    key: u64,
}

/// The clocks of subvolumes, and whether the next load keeps them.
type Clocks<'a> = (&'a mut Vec<[f64; 2]>, &'a mut bool);

trait Stepper {
    /// Takes the molecules from the list.
    fn load(&mut self, job: &mut Job) -> Result<()>;

    /// Takes note of new tables.
    fn refresh(&mut self, _job: &mut Job) -> Result<()> {
        Ok(())
    }

    /// Takes up to so many. After an error it has those of some whole step to collect.
    fn steps(&mut self, job: &mut Job, count: u64) -> Result<()>;

    /// Puts the molecules in the list.
    fn collect(&mut self, job: &mut Job) -> Result<()>;

    fn layout(&self) -> &'static str;

    /// Of its buffers.
    fn bytes(&self) -> usize {
        0
    }

    fn clocks(&mut self) -> Option<Clocks<'_>> {
        None
    }
}

pub struct Lattice {
    host: Host,
    params: LatticeParams,
    model: Model,
    setup: Setup,
    /// The molecules, the potentials and the books are this rank's. The types are all there are.
    slab: Slab,
    tables: Tables,
    step: Time,
    steps: u64,
    types: Buffer<u8>,
    potentials: Buffer<f64>,
    held: Held,
    stepper: Box<dyn Stepper>,
    /// Whether the stepper, and whether the list, has the molecules as they are. One at least does.
    is_loaded: bool,
    is_collected: bool,
    /// Whether the tables suit the potentials, and whether the stepper has seen them.
    has_sound_tables: bool,
    is_refreshed: bool,
    has_warned: bool,
    tallies: Vec<u64>,
    /// By species: the first count, and what edits have added and taken.
    start: Vec<i64>,
    edited: Vec<[i64; 2]>,
    /// How many have drawn random numbers.
    edits: u64,
    frames: Vec<Frame>,
    survey: Survey,
    grants: grants::Grants,
    shown: Shown,
}

impl Lattice {
    fn now(&self) -> Time {
        Time(self.step.0 * i128::from(self.steps))
    }

    fn seed_key(&self) -> u64 {
        derive_key(self.host.seed(), 0x4d3e << 112 | u128::from(self.params.seed as u64))
    }

    fn limits(&self) -> Limits<'_> {
        Limits {
            setup: &self.setup,
            step: self.tables.step,
            most_events: self.params.max_events,
            most_molecules: self.params.max_molecules,
        }
    }

    fn job(&mut self) -> (&mut dyn Stepper, Job<'_>) {
        // A counter has the step's low bits. Subvolumes count their own draws.
        let key = derive_key(
            self.seed_key(),
            if self.params.method == Method::NextSubvolume { 0 } else { (self.steps >> 32).into() },
        );
        let Self { host, slab, tables, types, potentials, held, tallies, steps, setup, params, .. } = self;
        let limits = Limits {
            setup,
            step: tables.step,
            most_events: params.max_events,
            most_molecules: params.max_molecules,
        };
        (
            &mut *self.stepper,
            Job { host, slab, tables, limits, types, potentials, held, tallies, step: steps, key },
        )
    }

    /// With the stepper up to date.
    fn with_job(&mut self, work: impl FnOnce(&mut dyn Stepper, &mut Job) -> Result<()>) -> Result<()> {
        if !self.has_sound_tables {
            self.retable()?;
        }
        let (is_loaded, is_refreshed, (stepper, mut job)) = (self.is_loaded, self.is_refreshed, self.job());
        match (is_loaded, is_refreshed) {
            (false, _) => stepper.load(&mut job)?,
            (_, false) => stepper.refresh(&mut job)?,
            _ => {}
        }
        let outcome = work(stepper, &mut job).inspect_err(|_| _ = stepper.collect(&mut job));
        (self.is_loaded, self.is_refreshed, self.is_collected) = (outcome.is_ok(), true, outcome.is_err());
        outcome
    }

    fn collect(&mut self) -> Result<()> {
        if !self.is_collected {
            let (stepper, mut job) = self.job();
            stepper.collect(&mut job)?;
            self.is_collected = true;
        }
        Ok(())
    }

    /// Makes the tables again, after a change of rates, types or potentials.
    fn retable(&mut self) -> Result<()> {
        let mut tables = Tables::new(&self.setup, &self.params, &self.slab, self.step.seconds());
        if !tables.drifts.is_empty() {
            self.make_potentials()?;
        }
        let ground = Ground::new(&tables, &mut self.types, &mut self.potentials, 0)?;
        let has_steps = self.params.method != Method::NextSubvolume;
        let chance = if has_steps { checks::hop_chances(&self.host, &self.setup, &ground)? } else { 0.0 };
        tables.inlets = inlets::find(&self.setup, &ground)?;
        let chance = self.slab.ranks.merged(chance, f64::max)?;
        if chance > HIGHEST_CHANCE && !std::mem::replace(&mut self.has_warned, true) {
            self.host.warn(
                "rdme: a hop has a chance above 0.4, so neighbouring sites mix poorly; give a shorter `step`",
            );
        }
        if has_steps {
            // With drift, one way may have nearly all of the two ways' chance.
            tables.highest_threshold =
                tables::threshold(if tables.drifts.is_empty() { chance } else { 2.0 * chance });
        }
        (self.tables, self.has_sound_tables, self.is_refreshed) = (tables, true, false);
        if !has_steps {
            self.collect()?;
            self.is_loaded = false;
        }
        Ok(())
    }

    /// Takes its slab, for which the first molecules are drawn once just to be counted.
    fn split(&mut self, given: &[Molecule]) -> Result<()> {
        let (shape, plane, edits) = (self.setup.shape, self.slab.plane, self.edits);
        let obstacle = match self.params.method {
            Method::NextSubvolume => Some("`next_subvolume` takes one event at a time"),
            _ => ((shape.counts[2] as usize) < slab::FEWEST_PLANES * self.host.rank_count())
                .then_some("it has under two planes along z for each rank"),
        };
        let ranks = self.host.join_ranks_unless("rdme", obstacle)?;
        if !ranks.is_alone() {
            let mut counts = vec![0; shape.counts[2] as usize];
            let mut count =
                |all: &[Molecule]| all.iter().for_each(|one| counts[(one.site() / plane) as usize] += 1);
            count(given);
            self.first_molecules(&mut count)?;
            (self.slab, self.edits) = (Slab::balanced(ranks, &shape, &counts), edits);
            self.host.debug(&format!("rdme: rank 0 has the planes {:?}", self.slab.planes()));
        }
        Ok(())
    }

    /// Over all ranks.
    fn books(&self) -> Result<(Vec<u64>, Vec<[i64; 2]>)> {
        let (mut tallies, mut edited) = (self.tallies.clone(), self.edited.clone());
        self.slab.ranks.sum(&mut tallies)?;
        self.slab.ranks.sum(edited.as_flattened_mut()).map(|()| (tallies, edited))
    }

    /// Those of all ranks, sorted.
    fn all_molecules(&mut self) -> Result<Vec<Molecule>> {
        self.collect()?;
        self.slab.ranks.join(self.held.sorted()?.to_vec())
    }

    fn bytes(&self) -> usize {
        self.stepper.bytes() + self.types.bytes() + self.potentials.bytes() + self.held.buffer.bytes()
    }
}

impl Engine for Lattice {
    type Params = LatticeParams;

    fn manifest() -> EngineManifest {
        let own =
            EngineManifest::new("rdme", "Molecules that diffuse, drift and react at random on a lattice")
                .with_gpu()
                .with_partitions();
        EngineManifest { fields: fields::built_in(), commands: commands::all(), ..own }
    }

    fn create(host: Host, params: LatticeParams) -> Result<Self> {
        let model = Model::read(&host, params.model.as_ref(), true).map_err(named("model"))?;
        let setup = Setup::new(&model, &params)?;
        let step = match (params.step, model.setting("step")) {
            (Some(step), _) => step,
            (_, Some(seconds)) => Time::from_seconds(seconds)?,
            _ if setup.fastest() > 0.0 => {
                Time::round_step(0.25 * (1.0 + 1e-9) * setup.shape.spacing.powi(2) / setup.fastest())?
            }
            _ => {
                return Err(Error::input("nothing diffuses, so it needs a `step`")
                    .help("give the species' `diffusivity`"));
            }
        };
        if step <= Time::ZERO {
            return Err(named("step")(Error::input("it must be above zero")));
        }
        let stepper: Box<dyn Stepper> = match params.method {
            Method::NextSubvolume => Box::<subvolume::Subvolumes>::default(),
            _ if host.has_gpu() => Box::new(gpu::Gpu::new(&host, params.layout)?),
            _ => Box::new(cpu::Cpu::new(params.layout)),
        };
        let slab = Slab::balanced(Ranks::default(), &setup.shape, &vec![0; setup.shape.counts[2] as usize]);
        let (tables, species) = (Tables::new(&setup, &params, &slab, step.seconds()), setup.species.len());
        let mut own = Self {
            types: host.buffer("the sites' types", setup.shape.sites())?,
            potentials: host.buffer("", 0)?,
            held: Held::new(&host)?,
            survey: Survey::new(&host)?,
            grants: grants::Grants::new(&host)?,
            tallies: vec![0; tables.tally_count()],
            start: vec![0; species],
            edited: vec![[0; 2]; species],
            steps: 0,
            edits: 0,
            frames: Vec::new(),
            shown: Shown::default(),
            is_loaded: false,
            is_collected: true,
            has_sound_tables: false,
            is_refreshed: false,
            has_warned: false,
            host,
            params,
            model,
            setup,
            slab,
            tables,
            step,
            stepper,
        };
        check_field_names::<Self>(&own.own_fields()).map_err(named("species"))?;
        let layers = own.params.types.clone().unwrap_or_default();
        if layers
            .first()
            .is_some_and(|own| own.within != Given::Nothing || own.around.is_some() || own.share.is_some())
        {
            return Err(named("types")(
                Error::input("the first fills the lattice, so it takes no place")
                    .help("start with one such as #{ name: \"outside\", kind: \"wall\" }"),
            ));
        }
        // A later type with no place is there to be painted.
        let layers: Vec<_> = layers
            .into_iter()
            .filter(|own| own.within != Given::Nothing || own.around.is_some() || own.share.is_some())
            .collect();
        let (types, mut molecules) = match own.model.space.as_mut() {
            Some(space) => (std::mem::take(&mut space.types), std::mem::take(&mut space.molecules)),
            None => (own.painted(&layers).map_err(named("types"))?, Vec::new()),
        };
        own.types.overwrite()?.copy_from_slice(&types);
        let has_initial =
            |given: &&(String, Given)| given.1.get("initial").is_some() || !matches!(given.1, Given::Map(_));
        let replaced: HashSet<_> = own
            .params
            .species
            .0
            .iter()
            .filter(has_initial)
            .filter_map(|given| own.setup.network.species_called(&given.0))
            .collect();
        molecules.retain(|one| !replaced.contains(&(one.species() as usize)));
        own.split(&molecules).map_err(named("species"))?;
        let sites = own.slab.sites();
        molecules.retain(|one| sites.contains(&one.site()));
        own.first_molecules(&mut |all| {
            molecules.extend(all.iter().filter(|one| sites.contains(&one.site())))
        })
        .map_err(named("species"))?;
        molecules.iter().for_each(|one| own.start[one.species() as usize] += 1);
        own.slab.ranks.sum(&mut own.start)?;
        own.held.write(molecules.len(), molecules)?;
        own.retable().map_err(|error| error.parameter("step"))?;
        if own.model.space.is_some() {
            own.retype(&types).map_err(named("species"))?;
        }
        own.setup.network.warn_of_unused(&own.host, &own.params.constants);
        own.setup.warn_of_binding(
            &own.host,
            if own.params.method == Method::NextSubvolume { 0.0 } else { step.seconds() },
        );
        Ok(own)
    }

    fn configure(&mut self, params: LatticeParams) -> Result<()> {
        let setup = Setup::new(&self.model, &params)?;
        let shapes = |own: &Setup| {
            own.network
                .reactions
                .iter()
                .map(|own| (own.changes.clone(), own.reactants.is_empty()))
                .collect::<Vec<_>>()
        };
        if shapes(&setup) != shapes(&self.setup) {
            return Err(named("reactions")(
                Error::input("only their rates and places can change")
                    .help("list them all from the start, with a rate of zero"),
            ));
        }
        let before = (std::mem::replace(&mut self.setup, setup), std::mem::replace(&mut self.params, params));
        self.retable().inspect_err(|_| (self.setup, self.params) = before)
    }

    fn contents(&self) -> Contents {
        let kind = Field { labels: self.setup.type_names.clone(), ..fields::built_in().swap_remove(0) };
        let mut own = Contents::default()
            .support("sites", Support::Grid(self.setup.shape.grid(self.setup.periodic())))
            .support("species", Support::index(&[("species", self.setup.species.len())]));
        own.labels.push(("species".into(), self.setup.network.species_names()));
        own.fields = self.own_fields();
        own.unlisted = own
            .fields
            .iter()
            .filter(|own| own.values != kind.values || own.requests)
            .map(|own| own.name.clone())
            .chain(["potential".into()])
            .collect();
        Contents {
            usual: Some("sites".into()),
            stochastic: true,
            shares: self.slab.share().map(|share| ("sites".into(), share)).into_iter().collect(),
            ..own.field(kind).stepping(Stepping::Fixed(self.step)).settled()
        }
    }

    fn field(&mut self, name: &str) -> Result<View> {
        self.show(name)
    }

    fn absorb(&mut self, name: &str) -> Result<()> {
        self.take_back(name)
    }

    fn advance(&mut self, until: Time) -> Result<Time> {
        let (first, last) = (self.steps, (until.0 / self.step.0) as u64);
        self.shown.forget();
        while self.steps < last && !(self.steps > first && self.host.should_yield()) {
            let count = last.min((self.steps | u64::from(u32::MAX)) + 1) - self.steps;
            self.with_job(|stepper, job| stepper.steps(job, count))?;
        }
        Ok(self.now())
    }

    fn command(&mut self, name: &str, arguments: Value) -> Result<Value> {
        self.answer(name, arguments)
    }

    fn save(&mut self) -> Result<Value> {
        self.state()
    }

    fn load(&mut self, state: Value) -> Result<()> {
        self.restore(state)
    }

    fn memory(&mut self) -> Result<u64> {
        Ok(self.bytes().max(self.types.bytes() + 8 * self.slab.sites().len() + 16 * self.held.count) as u64)
    }
}
