//! The engine as the host sees it: its manifest, its clock and its commands.

use consort_expr::Runner;
use consort_sdk::manifest::{Command, EngineManifest, Field};
use consort_sdk::ranks::Team;
use consort_sdk::{
    AnyTable, Contents, Engine, Error, Given, Host, Param, Params, Points, Result, Stepping, Support, Time,
    Value, View, rounded,
};

use crate::cpu::Cpu;
use crate::domain::{Domain, Point, Shape};
use crate::fields::{self, Shown};
use crate::gpu::Gpu;
use crate::input::place;
use crate::ledger::Balance;
use crate::mail::{Bag, Mail};
use crate::model::drivers::SoluteName;
use crate::model::tiles::Layout;
use crate::model::*;
use crate::params::{FloodParams, Scheme};
use crate::partition::Part;
use crate::schedule::{self, Queue, Work};

/// A batch takes about a tenth of a second, or fewer steps while the water may spread.
const CELLS_PER_BATCH: usize = 1 << 31;
const STEPS_PER_BATCH: usize = 128;
/// Tiles that have dried out are put to sleep after so many steps.
const STEPS_PER_SURVEY: u64 = 4096;
/// Ranks on CPUs ask so seldom whether to yield.
const STEPS_PER_QUESTION: u64 = 16;

#[derive(Default)]
pub struct Gauges {
    pub names: Vec<String>,
    /// By the user, and not by their numbers.
    pub are_named: bool,
    pub points: Vec<Point>,
    pub cells: Vec<usize>,
}

pub struct Flood {
    pub host: Host,
    pub domain: Domain,
    /// The layout and the buffers are of this rank's part and its ghosts.
    pub part: Part,
    pub mail: Option<Mail>,
    pub layout: Layout,
    /// The level from which the model measures its own.
    pub datum: f64,
    /// Whether the parameter `manning` was one number.
    pub has_uniform_roughness: bool,
    /// The fingerprints of the bed and the roughness that the parameters gave, and of the map of rain that is shown.
    /// A saved state's own replace those only where they agree.
    pub fingerprints: [f64; 3],
    pub variant: Variant,
    pub model: Model,
    pub buffers: Buffers,
    /// As the device last left it.
    pub control: Control,
    pub now: Time,
    /// Some if the tiles' states are out of date, and true if the fastest wave is too.
    pub needs_survey: Option<bool>,
    pub surveyed_at: u64,
    pub cpu: Cpu,
    pub gpu: Option<Gpu>,
    pub runner: Runner,
    pub shown: Shown,
    pub pixels: Option<crate::fields::Pixels>,
    pub solutes: Vec<SoluteName>,
    pub own_fields: Vec<Field>,
    pub drivers: Vec<(String, Driver)>,
    pub gauges: Gauges,
    /// The volume and each solute's amount at the start.
    pub start: Vec<f64>,
    /// Maps of rain, and how many of them have begun.
    pub frames: Vec<(Time, Given)>,
    pub frames_shown: Option<usize>,
    /// When the field `rainfall` was last set, and the most that it has, over the square of a cell's width.
    pub rain_since: f64,
    pub rain_rate: f64,
}

#[derive(Params)]
struct RasterArguments {
    /// The name of a field with one number in each cell
    field: String,
    /// The side of a mesh's pixels; by default about half that of its typical cell
    #[param(unit = "m", above = 0.0)]
    spacing: Option<f64>,
}

#[derive(Params)]
struct LocateArguments {
    /// Positions, or a table of x and y
    points: Given,
}

#[derive(Params)]
struct BalanceArguments {
    /// By default the water
    solute: Option<String>,
}

#[derive(Params)]
struct Summary {
    /// Those in the domain
    cells: usize,
    /// So far; with local steps, the finest
    steps: u64,
    /// The last one's length
    #[param(unit = "s")]
    step: f64,
    /// The share of the tiles that are stepped
    awake: f64,
    /// The cell whose waves allow the shortest step now
    limiting_cell: String,
    /// Of the buffers that the steps use
    bytes: usize,
}

impl Flood {
    /// Lends the buffers to the device, with the control block as it is here, and takes that back afterwards.
    fn on_device(&mut self, work: impl FnOnce(&mut Self, &Model) -> Result<()>) -> Result<()> {
        let (mut model, on_gpu) = (self.model, self.host.has_gpu());
        model.rules.longest =
            (model.rules.cfl.powi(2) / (model.rules.gravity.wide * self.rain_rate + 1e-200)).cbrt();
        self.buffers.control.overwrite()?[0] = self.control;
        // SAFETY: `work` only gives the model to the device, whose tasks each write their own tiles' values.
        unsafe { self.buffers.lend(&mut model, self.variant.real, on_gpu)? };
        let is_fit = |gpu: &Gpu| {
            (gpu.has_sources, gpu.has_roughness) == (model.zone_count > 0, model.manning.exists())
        };
        if on_gpu && !self.gpu.as_ref().is_some_and(is_fit) {
            self.gpu = Some(Gpu::new(&self.host, &self.variant, &model)?);
        }
        work(self, &model)?;
        self.buffers.control.peek(0).map(|control| self.control = control)
    }

    fn queue(&mut self, model: &Model, schedule: impl FnOnce(Queue) -> Result<()>) -> Result<()> {
        let Self { host, variant, cpu, gpu, mail, control, .. } = self;
        let gpu = gpu.as_ref();
        let mut mover = |bag: &mut Bag, turn| match gpu {
            Some(gpu) => gpu.move_ghosts(model, bag, turn),
            None => crate::cpu::ghosts::move_ghosts(variant, model, bag, turn),
        };
        schedule(&mut |work, turn| match (work, gpu) {
            (Work::Send, _) => mail.iter_mut().try_for_each(|own| own.send(turn, &mut mover)),
            (Work::Receive, _) => mail.iter_mut().try_for_each(|own| own.receive(&mut mover)),
            (_, Some(gpu)) => gpu.queue(model, control.active as usize, work, turn),
            _ => {
                cpu.run(host, variant, model, work, turn);
                Ok(())
            }
        })
    }

    /// See [`schedule::refresh_ghosts`].
    pub fn refresh_ghosts(&mut self, duties: u32) -> Result<()> {
        if self.mail.is_none() {
            return Ok(());
        }
        self.on_device(|own, model| own.queue(model, |queue| schedule::refresh_ghosts(duties, queue)))
    }

    /// Finds the tiles that must be stepped and, after a change from outside, the step that the water allows.
    pub fn survey(&mut self) -> Result<()> {
        let Some(has_changed) = self.needs_survey else { return Ok(()) };
        if self.host.has_gpu() {
            self.host.clear(&mut self.buffers.awake)?;
            (!self.buffers.stirring.is_empty())
                .then(|| self.host.clear(&mut self.buffers.stirring))
                .transpose()?;
        } else {
            self.buffers.awake.overwrite()?.fill(0);
            self.buffers.stirring.overwrite()?.fill([0.0; 4]);
        }
        (self.control.woken, self.control.is_running) = (0, 0);
        self.refresh_ghosts(0)?;
        self.on_device(|own, model| {
            own.queue(model, |queue| queue(Work::SurveyTiles, Turn { substep: 0, stage: 0, duties: 0 }))
        })?;
        self.control.active = self.control.woken;
        if self.variant.disperses && has_changed {
            self.on_device(|own, model| own.queue(model, schedule::measure_mixing))?;
        }
        let c = &mut self.control;
        if has_changed {
            let mut rates = [c.next_fastest, c.next_mixing];
            self.part.ranks.combine(&mut rates, u32::max)?;
            [c.fastest, c.mixing] = rates;
        }
        (c.next_fastest, c.next_mixing, self.needs_survey, self.surveyed_at) = (0, 0, None, c.steps);
        Ok(())
    }

    /// Takes some steps towards the control block's `until`.
    fn batch(&mut self) -> Result<()> {
        let c = self.control;
        let cycle = if self.variant.is_local { 1 << c.depth } else { 1 };
        let step = (self.model.rules.cfl / f64::from(f32::from_bits(c.fastest)))
            .min(self.model.rules.max_step)
            * cycle as f64;
        let step = if c.span > 0.0 && c.is_last == 0 { step.min(c.span) } else { step };
        let (busiest, variant) = (self.part.ranks.merged(c.active, u32::max)?, self.variant);
        let most =
            (CELLS_PER_BATCH / (cycle * TILE * busiest.max(1) as usize)).clamp(1, STEPS_PER_BATCH / cycle);
        let steps = (((c.until - c.time) / step) as usize).saturating_add(1).min(most);
        self.on_device(|own, model| {
            own.queue(model, schedule::begin)?;
            let step = |own: &mut Self| own.queue(model, |queue| schedule::step(&variant, model, queue));
            match &mut own.gpu {
                Some(_) if variant.is_partitioned => (0..steps).try_for_each(|_| step(own))?,
                Some(gpu) => gpu.steps(&variant, model, c.active as usize, steps)?,
                None => {
                    while model.control.get(0).is_running != 0 {
                        step(own)?;
                        let done = model.control.get(0).steps - c.steps;
                        // Asking takes a message, which must not overtake the ghosts.
                        let asks = !variant.is_partitioned || done.is_multiple_of(STEPS_PER_QUESTION);
                        asks.then(|| own.queue(model, schedule::finish)).transpose()?;
                        if (asks && own.host.should_yield()) || done >= STEPS_PER_SURVEY {
                            break;
                        }
                    }
                }
            }
            own.queue(model, schedule::finish)
        })?;
        match std::mem::take(&mut self.control.halt) {
            NEEDS_SUBSTEPS => self.model.rules.substeps = self.control.substeps.next_power_of_two(),
            COLLAPSED => return Err(self.collapse()?),
            _ if self.variant.loses && self.control.steps >= self.surveyed_at + STEPS_PER_SURVEY => {
                self.needs_survey = Some(false)
            }
            _ => {}
        }
        Ok(())
    }

    /// The cell whose waves allow the shortest step, with its depth, its speed and that step.
    fn limiting(&mut self) -> Result<(usize, [f64; 3])> {
        let [depths, xs, ys] =
            [0, 1, 2].map(|part| self.fetch(&self.buffers.water, 3 * self.control.parity as usize + part));
        let (depths, xs, ys, rules) = (depths?, xs?, ys?, &self.model.rules);
        let each = self.part.places().filter_map(|place| {
            let (cell, h, speed) = (
                self.layout.cell(place)?,
                depths[place],
                xs[place].hypot(ys[place]) / (depths[place] + 1e-200),
            );
            Some((
                cell,
                [
                    h,
                    speed,
                    rules.cfl * self.domain.polygon(cell).width()
                        / (speed + (rules.gravity.wide * h).sqrt() + 1e-200),
                ],
            ))
        });
        let rank = |own: &(usize, [f64; 3])| if own.1[2].is_nan() { -1.0 } else { own.1[2] };
        let least = |each: &mut dyn Iterator<Item = _>| {
            each.min_by(|a, b| rank(a).total_cmp(&rank(b))).unwrap_or_default()
        };
        let (cell, own) = least(&mut { each });
        Ok(least(&mut self.part.ranks.join(vec![cell])?.into_iter().zip(self.part.ranks.join(vec![own])?)))
    }

    fn collapse(&mut self) -> Result<Error> {
        let ((cell, [depth, speed, step]), least, time) =
            (self.limiting()?, self.model.rules.min_step, rounded(self.control.time));
        let (name, width) = (self.domain.name(cell), rounded(self.domain.polygon(cell).width()));
        let cause = match step > 2.0 * least {
            true if 2.0 * f64::from(f32::from_bits(self.control.mixing)) * least
                > f64::from(MOST_SUBSTEPS) =>
            {
                "a solute's dispersion is too fast for the cells".into()
            }
            true => {
                let fed = self
                    .drivers
                    .iter()
                    .filter(|own| !matches!(own.1.kind, RATING..RAIN))
                    .map(|own| format!("`{}`", own.0));
                format!(
                    "what enters by {} is too much for the cells there",
                    fed.chain(["the rainfall".into()]).collect::<Vec<_>>().join(" or ")
                )
            }
            false => format!(
                "{name}, which is {width} m wide, has {} m of water at {} m/s",
                rounded(depth),
                rounded(speed)
            ),
        };
        Ok(Error::failed(format!(
            "at t = {time} s the time step has collapsed to under {} s: {cause}",
            rounded(least)
        ))
        .help("look at the cells and the bed there; if so short a step is meant, lower `min_step`"))
    }
}

impl Engine for Flood {
    type Params = FloodParams;

    fn manifest() -> EngineManifest {
        let mut manifest = EngineManifest::new("flood", "Shallow water and solutes, on rasters and meshes")
            .with_gpu()
            .with_partitions();
        manifest.fields = fields::built_in();
        manifest
            .command(
                Command::new("balance", "What is stored, what has come and gone, and the error")
                    .takes::<BalanceArguments>()
                    .returns::<Given>("")
                    .quick(),
            )
            .command(
                Command::new("ledger", "What each boundary, source and structure has passed")
                    .takes::<BalanceArguments>()
                    .returns::<AnyTable>("")
                    .quick(),
            )
            .command(
                Command::new("raster", "A field as a map, with NaN where it has no value")
                    .takes::<RasterArguments>()
                    .returns::<Given>(""),
            )
            .command(
                Command::new("mesh", "The cells, as a mesh that can be written or given again")
                    .returns::<Given>("")
                    .quick(),
            )
            .command(Command::new("gauges", "Each gauge's name and cell").returns::<AnyTable>("").quick())
            .command(
                Command::new("locate", "The cell that holds each point, or −1")
                    .takes::<LocateArguments>()
                    .returns::<Given>("")
                    .quick(),
            )
            .command(
                Command::new("summary", "The steps so far, and what limits them")
                    .returns::<Summary>("")
                    .quick(),
            )
    }

    fn create(host: Host, params: FloodParams) -> Result<Self> {
        crate::setup::create(&host, params)
    }

    fn configure(&mut self, params: FloodParams) -> Result<()> {
        if params.max_step.is_some_and(|most| most < params.min_step) {
            return Err(Error::input("`max_step` is below `min_step`")
                .help("raise the one, or lower the other")
                .parameter("max_step"));
        }
        let usual = match (self.variant.sides, self.variant.scheme) {
            (3, Scheme::Muscl) => 0.6,
            (3, _) => 0.9,
            _ => 0.45,
        };
        // A curve that repeats is walked through row by row.
        let curves = self
            .drivers
            .iter()
            .flat_map(|own| [own.1.value, own.1.level])
            .chain(self.buffers.curves.read()?.iter().copied());
        let (period, rules) = (
            curves.map(|own| own.period).filter(|&period| period > 0.0).fold(1e300, f64::min),
            &mut self.model.rules,
        );
        (rules.cfl, rules.max_step, rules.min_step) =
            (params.cfl.unwrap_or(usual), params.max_step.unwrap_or(1e300).min(period), params.min_step);
        Ok(())
    }

    fn contents(&self) -> Contents {
        let crs = self.domain.crs.as_ref().map(|own| own.text().to_owned());
        let mut contents = match &self.domain.shape {
            Shape::Raster { grid, .. } => Contents::default().support("cells", Support::Grid(grid.clone())),
            Shape::Mesh(mesh) => {
                let cells = Support::Mesh {
                    count: mesh.corners.len(),
                    nodes: "nodes".into(),
                    corners: "corners".into(),
                    crs: crs.clone(),
                };
                let mut own = Contents::default()
                    .support("cells", cells)
                    .support("nodes", Support::index(&[("node", mesh.nodes.len())]));
                own.fields.extend(fields::of_mesh());
                own
            }
        };
        contents.shares.extend(self.part.share(&self.domain).map(|share| ("cells".into(), share)));
        contents.masks.extend(
            (0..self.domain.count())
                .any(|cell| !self.domain.is_inside(cell))
                .then(|| ("cells".into(), "inside".into())),
        );
        if !self.gauges.cells.is_empty() {
            let points = Points {
                count: self.gauges.cells.len(),
                positions: "gauge_position".into(),
                crs,
                ..Points::default()
            };
            contents = contents.support("gauges", Support::Points(points));
            contents
                .labels
                .extend(self.gauges.are_named.then(|| ("gauges".into(), self.gauges.names.clone())));
            contents.fields.extend(self.solutes.iter().map(fields::at_gauges));
        }
        if !self.drivers.is_empty() {
            contents = contents.support("ledger", Support::index(&[("entry", self.drivers.len())]));
        }
        contents.fields.extend(self.own_fields.iter().cloned());
        let listed = |name: &str| {
            ["depth", "level", "velocity", "bed", "manning"].contains(&name)
                || self.solutes.iter().any(|own| own.0 == name)
        };
        let all = fields::built_in().into_iter().chain(contents.fields.clone());
        contents.unlisted =
            all.filter(|own| own.support == "cells" && !listed(&own.name)).map(|own| own.name).collect();
        Contents { usual: Some("cells".into()), ..contents.stepping(Stepping::Adaptive).settled() }
    }

    fn field(&mut self, name: &str) -> Result<View> {
        self.show(name)
    }

    fn absorb(&mut self, name: &str) -> Result<()> {
        self.take_back(name)
    }

    fn advance(&mut self, until: Time) -> Result<Time> {
        self.shown.forget();
        let start = self.now;
        while self.now < until {
            let stop =
                self.frames.get(self.frames_shown.unwrap_or(0)).map_or(until, |frame| frame.0.min(until));
            self.survey()?;
            self.control.until = stop.seconds();
            let stepped = self.batch();
            let reached = Time::from_seconds(self.control.time)?.clamp(self.now, stop - Time(1));
            self.now = if self.control.time >= self.control.until { stop } else { reached };
            stepped.and_then(|()| self.follow_frames())?;
            // A batch that only asks for more substeps has not moved the clock.
            if self.now > start && self.host.should_yield() {
                break;
            }
        }
        Ok(self.now)
    }

    fn command(&mut self, name: &str, arguments: Value) -> Result<Value> {
        Ok(match name {
            "balance" | "ledger" => {
                let solute = |name: String| {
                    self.solutes.iter().position(|own| own.0 == name).ok_or_else(|| {
                        Error::unknown("solute", &name, self.solutes.iter().map(|own| own.0.as_str()))
                    })
                };
                let solute = BalanceArguments::from_value(arguments)?.solute.map(solute).transpose()?;
                let balance = Balance::new(self, solute)?;
                if name == "ledger" { balance.table().into_value() } else { balance.totals().into_value() }
            }
            "raster" => RasterArguments::from_value(arguments)
                .and_then(|own| self.raster(&own.field, own.spacing))?
                .into_value(),
            "mesh" => self.mesh()?.into_value(),
            "gauges" => {
                let (Gauges { names, cells, .. }, count) = (&self.gauges, self.gauges.cells.len());
                let cells = consort_sdk::Array::new(
                    &cells.iter().map(|&cell| cell as i64).collect::<Vec<_>>(),
                    &[count],
                );
                let names =
                    Given::Labels { words: names.clone(), rows: (0..count as u32).collect(), flaw: None };
                AnyTable(vec![
                    ("name".into(), names),
                    ("cell".into(), Given::array(cells, Default::default())),
                ])
                .into_value()
            }
            "locate" => {
                let points = place::positions(&LocateArguments::from_value(arguments)?.points)?;
                let cells: Vec<_> = points
                    .into_iter()
                    .map(|point| self.domain.locate(point).map_or(-1, |cell| cell as i64))
                    .collect();
                Given::array(consort_sdk::Array::new(&cells, &[cells.len()]), Default::default()).into_value()
            }
            _ => {
                self.needs_survey.get_or_insert(false);
                self.survey()?;
                let (cell, _) = self.limiting()?;
                let Control { steps, step, active, .. } = self.control;
                let cells =
                    self.layout.cells[self.part.places()].iter().filter(|&&cell| cell != NONE).count();
                let mut all = [self.buffers.bytes(), cells, active as usize, self.layout.tiles()];
                self.part.ranks.sum(&mut all)?;
                let [bytes, cells, active, tiles] = all;
                Summary {
                    bytes,
                    cells,
                    steps,
                    step,
                    awake: active as f64 / tiles as f64,
                    limiting_cell: self.domain.name(cell),
                }
                .into_value()
            }
        })
    }

    fn save(&mut self) -> Result<Value> {
        self.state()
    }

    fn load(&mut self, state: Value) -> Result<()> {
        self.shown.forget();
        self.restore(state)
    }

    fn memory(&mut self) -> Result<u64> {
        Ok(self.buffers.bytes() as u64 + 12 * self.domain.count() as u64)
    }
}
