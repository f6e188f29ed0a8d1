//! `pool`: a network in one well-mixed volume, for any number of replicates.

mod direct;
mod gpu;
mod ode;
mod program;
mod tree;

use std::sync::Mutex;
use std::time::Instant;

use consort_sdk::manifest::{Command, EngineManifest, Field};
use consort_sdk::random::derive_key;
use consort_sdk::{
    Array, Buffer, Choice, Contents, ElementType, Engine, Error, Given, Host, Named, Param, Params, Path,
    Result, Stepping, Support, Time, Value, View, vectorized,
};

use self::direct::{Window, of_replicate};
use self::gpu::Gpu;
use self::program::Program;
use self::tree::Tree;
use crate::files::Model;
use crate::network::Network;
use crate::network::script::{EventParams, ReactionParams};
use crate::values::{about, check_field_names, labels, named, whole};

const VERSION: i64 = 1;
/// A network with more reactions or rows takes the tree, on the CPU.
const MOST_IN_LINE: usize = 64;
/// Fewer replicates are done sooner on the CPU, which gives the same bits.
const FEWEST_ON_GPU: usize = 512;
const LANES: usize = 16;

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Method {
    Stochastic,
    Deterministic,
}

#[derive(Clone, Params)]
pub struct PoolParams {
    /// An SBML or .lm file. What else is given adds to it, or replaces what has the same name
    model: Option<Path>,
    /// By name, each one's first count or concentration
    species: Named<Given>,
    /// What happens
    #[param(changeable)]
    reactions: Option<Vec<ReactionParams>>,
    /// Values for reactions and formulas, by name. A list has one for each replicate
    #[param(changeable)]
    constants: Named<Given>,
    /// What happens when a test comes true
    events: Option<Vec<EventParams>>,
    /// For molar constants and concentrations. A change keeps the counts
    #[param(unit = "L", above = 0.0, changeable)]
    volume: Option<f64>,
    /// How many independent copies run
    #[param(default = 1, min = 1, max = 1e9)]
    replicates: usize,
    /// Gillespie's direct method, or the rate equations
    #[param(default = Method::Stochastic)]
    method: Method,
    /// The relative error that a step of the rate equations may make
    #[param(default = 1e-8, min = 1e-13, max = 1e-2, changeable)]
    tolerance: f64,
    /// It is an error if, at its pace, a replicate would have more events than this before it is next looked at, and has had a thousandth of them
    #[param(default = 1e10, min = 1.0, changeable)]
    max_events: f64,
    /// Joined with the run's seed, to set this engine's draws apart from another's
    #[param(default = 0)]
    seed: i64,
}

#[derive(Params)]
struct Exchange {
    /// Its name
    species: String,
    /// How many molecules, in each replicate
    #[param(min = 0.0)]
    count: f64,
}

pub struct Pool {
    host: Host,
    params: PoolParams,
    model: Model,
    network: Network,
    program: Program,
    /// Each replicate's column.
    state: Buffer<f64>,
    derived: Buffer<f64>,
    now: Time,
    /// In simulated seconds, about what it does between two chances to stop.
    pace: f64,
    tree: Option<Tree>,
    gpu: Option<Gpu>,
}

fn compose(model: &Model, params: &PoolParams) -> Result<(Network, Program)> {
    let mut network = model.network.clone();
    network.set_volume(params.volume)?;
    network.add_constants(&params.constants, params.replicates).map_err(named("constants"))?;
    for (name, given) in &params.species.0 {
        let is_sized = params.volume.is_some() || model.network.volume.is_some();
        let checked = network.amount(given, network.meaning("volume")?).and_then(|own| {
            match is_sized || matches!(own, crate::network::expr::Expr::Number(_)) {
                true => Ok(own),
                false => Err(Error::input("a concentration needs the pool's `volume`")),
            }
        });
        about(name, checked)
            .and_then(|own| network.define(name, true, own).map(drop))
            .map_err(named("species"))?;
    }
    if params.reactions.iter().flatten().any(|own| own.within != Given::Nothing) {
        return Err(named("reactions")(Error::input(
            "a pool has no types of site, so its reactions take no `within`",
        )));
    }
    network.add_reactions(params.reactions.as_deref().unwrap_or_default()).map_err(named("reactions"))?;
    network.add_events(params.events.as_deref().unwrap_or_default()).map_err(named("events"))?;
    let program = Program::new(&network, params.method == Method::Stochastic)?;
    Ok((network, program))
}

impl Pool {
    fn is_stochastic(&self) -> bool {
        self.params.method == Method::Stochastic
    }

    /// The name of each row.
    fn row_names(&self) -> Vec<String> {
        let events = self
            .network
            .events
            .iter()
            .flat_map(|own| [format!("{} holds", own.name), format!("{}_time", own.name)]);
        self.program
            .names
            .iter()
            .cloned()
            .chain(events)
            .chain(["the clock".into(), "the draws".into()])
            .collect()
    }

    fn prepare(&mut self) -> Result<()> {
        let program = &self.program;
        let is_large = program.propensities.len().max(program.rows()) > MOST_IN_LINE;
        self.tree = (is_large && self.is_stochastic()).then(|| Tree::new(program));
        let fits = !is_large
            && program.species > 0
            && program.values.len() <= Gpu::MOST_VALUES
            && self.params.replicates >= FEWEST_ON_GPU;
        self.gpu = (fits && self.is_stochastic() && self.host.has_gpu())
            .then(|| Gpu::new(&self.host, program))
            .transpose()?;
        Ok(())
    }

    /// Changes each replicate from outside. What was about to happen is drawn again, and events may fire.
    fn edit(&mut self, mut change: impl FnMut(usize, &mut [f64])) -> Result<()> {
        let (program, now) = (&self.program, self.now.seconds());
        for (replicate, column) in self.state.update()?.chunks_mut(program.rows()).enumerate() {
            change(replicate, column);
            let clock = program.clock_row();
            if column[clock].is_finite() {
                (column[clock], column[clock + 1]) = (now, column[clock + 1] + 1.0);
                program.settle(column, 1, now).map_err(|error| of_replicate(error, replicate))?;
            }
        }
        Ok(())
    }

    fn run(&mut self, window: &Window) -> Result<()> {
        if let Some(gpu) = &mut self.gpu
            && gpu.run(&self.host, &self.program, window, &mut self.state)?
        {
            return Ok(());
        }
        // After a fault on the GPU, this finds it again and can name it.
        let (program, tree, tolerance, is_stochastic) =
            (&self.program, &self.tree, self.params.tolerance, self.is_stochastic());
        let (rows, threads, failure) = (program.rows(), self.host.threads(), Mutex::new(None));
        let each = match self.params.replicates.div_ceil(threads) {
            _ if tree.is_some() || !is_stochastic => 1,
            each => each.div_ceil(each.div_ceil(32 * LANES)),
        };
        self.host.parallel_each(self.state.update()?.chunks_mut(each * rows), |task, columns| {
            let found = || failure.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            let first = task * each;
            let outcome = match tree {
                _ if found().is_some() => Ok(()),
                _ if !is_stochastic => ode::run(program, columns, window.until, tolerance)
                    .map_err(|error| of_replicate(error, first)),
                Some(tree) => tree.run(program, window, columns, first),
                None if columns.len() < 4 * rows => {
                    vectorized!(_ => direct::run::<1>(program, window, columns, first))
                }
                None => vectorized!(_ => direct::run::<LANES>(program, window, columns, first)),
            };
            outcome.unwrap_or_else(|error| _ = found().get_or_insert(error));
        });
        failure.into_inner().ok().flatten().map_or(Ok(()), Err)
    }
}

impl Engine for Pool {
    type Params = PoolParams;

    fn manifest() -> EngineManifest {
        EngineManifest::new("pool", "Reactions in a well-mixed volume, stochastic or deterministic")
            .with_gpu()
            .command(Command::new("add", "Adds molecules to each replicate").takes::<Exchange>())
            .command(
                Command::new("remove", "Takes molecules, or what there is, and gives how many in all")
                    .takes::<Exchange>()
                    .returns::<f64>(""),
            )
            .command(Command::new("species_names", "In the model's order").returns::<Given>("").quick())
            .command(
                Command::new("model_settings", "The times that its `model` gives")
                    .returns::<Given>("")
                    .quick(),
            )
    }

    fn create(host: Host, params: PoolParams) -> Result<Self> {
        let model = Model::read(&host, params.model.as_ref(), false).map_err(named("model"))?;
        let (network, program) = compose(&model, &params)?;
        let (state, derived) =
            (host.buffer("the replicates", params.replicates * program.rows())?, host.buffer("", 0)?);
        let mut own = Self {
            host,
            params,
            model,
            network,
            program,
            state,
            derived,
            now: Time::ZERO,
            pace: 1e-6,
            tree: None,
            gpu: None,
        };
        check_field_names::<Self>(&own.contents().fields).map_err(named("species"))?;
        let (is_stochastic, mut first) = (own.is_stochastic(), own.network.initial(0)?);
        let (network, program) = (&own.network, &own.program);
        network.warn_of_unused(&own.host, &own.params.constants);
        if let Some(row) = first[0].iter().position(|&count| is_stochastic && count > 0.0 && count < 0.5) {
            own.host.warn(&format!(
                "pool: `{}` starts with under half a molecule, and so with none",
                program.names[row]
            ));
        }
        let is_swept = network.constants.iter().any(|own| !own.each.is_empty());
        for (replicate, column) in own.state.overwrite()?.chunks_mut(program.rows()).enumerate() {
            if is_swept {
                first = network.initial(replicate)?;
            }
            for (row, &count) in first[0].iter().enumerate() {
                column[row] = if is_stochastic {
                    about(
                        &program.names[row],
                        whole(count.round()).map_err(|error| {
                            if count > 0.0 {
                                error.help("so many need method: \"deterministic\"")
                            } else {
                                error
                            }
                        }),
                    )?
                } else {
                    count
                };
            }
            column[program.species..]
                .iter_mut()
                .zip(&program.varying)
                .for_each(|(own, &place)| *own = first[1][place]);
            let rest =
                network.events.iter().flat_map(|own| [f64::from(!own.fires_at_start), -1.0]).chain([0.0; 2]);
            column[program.trigger_row(0)..].iter_mut().zip(rest).for_each(|(own, value)| *own = value);
        }
        own.edit(|_, _| {})?;
        own.prepare().map(|()| own)
    }

    fn configure(&mut self, params: PoolParams) -> Result<()> {
        let (network, program) = compose(&self.model, &params)?;
        if program.names != self.program.names {
            return Err(Error::input(
                "a constant cannot change between one value and one for each replicate",
            ));
        }
        // A constant that varies keeps its own value, unless it is given another.
        let mut changes = Vec::new();
        for (&place, row) in program.varying.iter().zip(program.species..) {
            let own = &network.constants[place];
            if self.network.constants.iter().any(|before| {
                before.name == own.name && (&before.each, &before.initial) != (&own.each, &own.initial)
            }) {
                changes.push((row, own.each.clone(), network.initial(0)?[1][place]));
            }
        }
        let is_new = !changes.is_empty()
            || program.values != self.program.values
            || program.changes != self.program.changes
            || program.propensities != self.program.propensities;
        (self.params, self.network, self.program) = (params, network, program);
        if is_new {
            self.prepare()?;
            self.edit(|replicate, column| {
                changes.iter().for_each(|(row, each, all)| column[*row] = *each.get(replicate).unwrap_or(all))
            })?;
        }
        Ok(())
    }

    fn contents(&self) -> Contents {
        let (support, species) = ("replicates", self.program.species);
        let mut own =
            Contents::default().support(support, Support::index(&[("replicate", self.params.replicates)]));
        for (row, name) in self.program.names.iter().enumerate() {
            let field = Field::state(
                name,
                support,
                "",
                if row < species { "Its count" } else { "Its value, in litres and seconds" },
            );
            own.fields.push(if row < species && self.is_stochastic() {
                field.values(consort_sdk::manifest::Values::Whole)
            } else {
                field
            });
        }
        own.fields.extend(
            self.network
                .derived
                .iter()
                .map(|own| Field::output(&own.0, support, "", "Its count, by its rule")),
        );
        own.fields.extend(self.network.events.iter().map(|own| {
            Field::output(&format!("{}_time", own.name), support, "s", "When it first happened, or −1 s")
        }));
        Contents { stochastic: self.is_stochastic(), ..own.stepping(Stepping::Adaptive).settled() }
    }

    fn field(&mut self, name: &str) -> Result<View> {
        let (program, count, now) = (&self.program, self.params.replicates, self.now.seconds());
        if let Some(own) = self.network.derived.iter().position(|own| own.0 == name) {
            self.derived.make_room("the derived species", count * program.derived.len())?;
            let columns = self.state.read()?.chunks(program.rows());
            self.derived.update()?[own * count..]
                .iter_mut()
                .zip(columns)
                .for_each(|(value, column)| *value = program.value(&program.derived[own], column, 1, now));
            return Ok(View::dense(&self.derived, &[count]).starting_at(own * count));
        }
        let row = program
            .names
            .iter()
            .position(|own| own == name)
            .or_else(|| self.row_names().iter().position(|own| own == name));
        Ok(View::strided(
            &self.state,
            ElementType::F64,
            row.expect("the host asks only for declared fields"),
            &[count],
            &[program.rows()],
        ))
    }

    fn absorb(&mut self, name: &str) -> Result<()> {
        let row = self.program.names[..self.program.species].iter().position(|own| own == name);
        let (mut flaw, is_stochastic) = (Ok(0.0), self.is_stochastic());
        self.edit(|_, column| {
            if let Some(row) = row.filter(|&row| {
                whole(if is_stochastic { column[row] } else { column[row].floor().min(0.0) }).is_err()
            }) {
                flaw = whole(std::mem::take(&mut column[row]));
            }
        })?;
        about(name, flaw).map(drop)
    }

    fn advance(&mut self, until: Time) -> Result<Time> {
        let key = derive_key(self.host.seed(), 0x9001 << 112 | u128::from(self.params.seed as u64));
        while self.now < until {
            // Where it stops changes no stochastic result, but would change a solver's steps.
            let is_far = self.is_stochastic() && (until - self.now).seconds() > 2.0 * self.pace;
            let (stop, began) =
                (if is_far { self.now + Time::from_seconds(self.pace)? } else { until }, Instant::now());
            self.run(&Window {
                key,
                until: stop.seconds(),
                most_events: self.params.max_events,
                horizon: until.seconds(),
            })?;
            self.now = stop;
            if is_far || began.elapsed().as_secs_f64() > 1.0 {
                self.pace = (self.pace * (0.5 / began.elapsed().as_secs_f64()).clamp(0.25, 4.0)).max(1e-15);
            }
            if self.host.should_yield() {
                break;
            }
        }
        Ok(self.now)
    }

    fn command(&mut self, name: &str, arguments: Value) -> Result<Value> {
        match name {
            "species_names" => Ok(labels(
                self.network
                    .species_names()
                    .into_iter()
                    .chain(self.network.derived.iter().map(|own| own.0.clone()))
                    .collect(),
            )
            .into_value()),
            "model_settings" => Ok(self.model.show_settings().into_value()),
            _ => {
                let Exchange { species, count } = Exchange::from_value(arguments)?;
                let (row, count, mut taken) = (
                    self.network.find_species(&species)?,
                    if self.is_stochastic() { whole(count)? } else { count },
                    0.0,
                );
                self.edit(|_, column| {
                    let change = if name == "add" { count } else { -count.min(column[row].max(0.0)) };
                    (column[row], taken) = (column[row] + change, taken - change);
                })?;
                Ok(if name == "add" { Value::Null } else { taken.into_value() })
            }
        }
    }

    fn save(&mut self) -> Result<Value> {
        let (rows, shape) = (self.row_names(), [self.params.replicates, self.program.rows()]);
        Ok(Value::map([
            ("version", Value::Integer(VERSION)),
            ("time", self.now.into_value()),
            ("rows", rows.into_value()),
            ("values", Value::Array(Array::new(self.state.read()?, &shape))),
        ]))
    }

    /// Rows are matched by name, and those that the state lacks stay as they are.
    fn load(&mut self, mut saved: Value) -> Result<()> {
        if saved.extract::<i64>("version")? != VERSION {
            return Err(Error::input("the state is from a newer version of the engine"));
        }
        let (names, values, own): (Vec<String>, Array, _) =
            (saved.extract("rows")?, saved.extract("values")?, self.row_names());
        if values.shape() != [self.params.replicates, names.len()] {
            return Err(Error::input(format!(
                "the state is for {} replicates",
                values.shape().first().unwrap_or(&0)
            )));
        }
        let rows: Vec<_> = names.iter().map(|name| own.iter().position(|own| own == name)).collect();
        let (values, species) =
            (values.to_vec::<f64>(), if self.is_stochastic() { self.program.species } else { 0 });
        self.now = saved.extract("time")?;
        for (column, saved) in
            self.state.update()?.chunks_mut(own.len()).zip(values.chunks(names.len().max(1)))
        {
            rows.iter()
                .zip(saved)
                .filter_map(|(row, value)| row.zip(Some(*value)))
                .for_each(|(row, value)| column[row] = if row < species { value.round() } else { value });
        }
        Ok(())
    }

    fn memory(&mut self) -> Result<u64> {
        Ok(self.state.bytes() as u64)
    }
}
