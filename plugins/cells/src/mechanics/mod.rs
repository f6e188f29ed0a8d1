//! Forces and moves: when to sort and list the cells again, and which device does the work.

mod cpu;
mod custom;
mod forces;
mod gpu;
mod lists;
mod motion;
mod partitioned;
mod physics;
mod reference;

use consort_expr::Bound;
use consort_sdk::ranks::Team;
use consort_sdk::search::Boxes;
use consort_sdk::{Buffer, Error, Result};

use self::custom::CustomLaw;
pub use self::physics::RESTING_CROWDING;
use self::physics::{Cutoff, Physics, Reach, Survey};
use crate::bonds::Bonds;
use crate::drives::Drives;
use crate::params::{CellsParams, Integrator, Law, Method};
use crate::population::{Changes, Population};

/// A row of observations: the force, the crowding and the contacts.
pub const OBSERVED: usize = 5;

/// What the parameters come to.
pub struct Setting {
    pub law: Law,
    pub minutes: f64,
    integrator: Integrator,
    method: Method,
    cutoff: Cutoff,
    custom: Option<CustomLaw>,
    /// For each two types, the geometric mean of their affinities; empty if none are given.
    affinity: Vec<f64>,
}

/// All that a device needs for some stages.
struct Job<'a> {
    all: &'a mut Population,
    bonds: &'a mut Bonds,
    setting: &'a Setting,
    physics: Physics,
    drives: Drives,
    /// The stages of this step that have been done.
    first_stage: usize,
    /// Whether nothing but the mechanics has changed the cells since the last stage.
    may_skip: bool,
    skips: bool,
}

#[derive(Default)]
struct Outcome {
    stages: usize,
    capped: u64,
    is_stale: bool,
    has_escapes: bool,
    /// The lowest id whose stage failed. That stage changed nothing.
    fault: Option<u64>,
}

trait Device {
    /// Sorts the cells and lists their neighbours.
    fn rebuild(&mut self, job: &mut Job, reach: Reach, giants: usize) -> Result<()>;
    /// Does at least one stage, and at most so many.
    fn run(&mut self, job: &mut Job, most: usize) -> Result<Outcome>;
    /// Fills in [`OBSERVED`] numbers for each cell, and leaves the cells' order alone. It gives any fault.
    fn observe(
        &mut self,
        job: &mut Job,
        reach: Reach,
        giants: usize,
        rows: &mut Buffer<u8>,
    ) -> Result<Option<u64>>;
}

pub struct Mechanics {
    pub setting: Setting,
    stepper: Box<dyn Device>,
    observer: Option<Box<dyn Device>>,
    survey: Option<(u64, Vec<f64>)>,
    /// The cells as they were when the lists were made, and how much their share of the reach may grow.
    listed: Option<(Changes, f64)>,
    is_growing: bool,
    stepped_at: Option<u64>,
    pub rebuilds: u64,
    pub capped: u64,
}

impl Setting {
    pub fn new(all: &mut Population, params: &mut CellsParams, law: Law, minutes: f64) -> Result<Self> {
        let named =
            |name: &'static str| move |error: Error| error.within(format!("`{name}`")).parameter(name);
        let cutoff = Cutoff::new(&params.cutoff, law).map_err(named("cutoff"))?;
        let custom = params.force_law.take().map(|own| CustomLaw::new(all, own)).transpose()?;
        let (types, mut affinity) = (all.column("type").field.labels.len(), Vec::new());
        if custom.is_some() && law != Law::Custom {
            return Err(
                Error::input("only the `custom` law takes one").help("add law: \"custom\", and a `cutoff`")
            );
        } else if cutoff == Cutoff::LargestDiameter && all.replicates > 1 {
            return Err(named("cutoff")(
                Error::input("the largest diameter would tie the replicates together")
                    .help("give a distance"),
            ));
        } else if let Some(given) = &params.affinity {
            if law != Law::Physicell || given.shape() != [types; 2] {
                return Err(named("affinity")(Error::input(format!(
                    "it is for `physicell`, with {types} rows of {types} values: one for each type"
                ))));
            }
            let given = given.to_vec::<f64>();
            affinity
                .extend((0..types * types).map(|n| (given[n] * given[n % types * types + n / types]).sqrt()));
            all.keep(&["type"])?;
        }
        let usual = if law == Law::Physicell { Integrator::AdamsBashforth } else { Integrator::Euler };
        Ok(Self {
            law,
            minutes,
            integrator: params.integrator.unwrap_or(usual),
            method: params.search,
            cutoff,
            custom,
            affinity,
        })
    }
}

impl<'a> Job<'a> {
    fn new(
        all: &'a mut Population,
        bonds: &'a mut Bonds,
        setting: &'a Setting,
        physics: Physics,
        drives: Drives,
    ) -> Self {
        Self { all, bonds, setting, physics, drives, first_stage: 0, may_skip: false, skips: false }
    }

    /// Makes the points and the moves that a stage has written the cells' own.
    fn accept_stage(&mut self, points: &mut Buffer<u8>, moves: &mut Buffer<u8>) {
        std::mem::swap(&mut self.all.points, points);
        self.all.column_mut("last move").values.iter_mut().for_each(|own| std::mem::swap(own, moves));
    }

    fn stages_per_step(&self) -> usize {
        if self.setting.integrator == Integrator::Heun { 2 } else { 1 }
    }

    /// The physics of the nth stage from now.
    fn stage(&self, n: usize) -> Physics {
        let (weights, ends_step) = match (self.setting.integrator, (self.first_stage + n) % 2) {
            (Integrator::Euler, _) => ([1.0, 0.0], true),
            (Integrator::AdamsBashforth, _) => ([1.5, -0.5], true),
            (Integrator::Heun, 0) => ([1.0, 0.0], false),
            (Integrator::Heun, _) => ([0.5, -0.5], true),
        };
        Physics { weights: weights.map(Into::into), ends_step: ends_step.into(), ..self.physics }
    }

    fn jumps_in(&self, n: usize) -> bool {
        self.drives.jump && (self.first_stage + n).is_multiple_of(self.stages_per_step())
    }

    /// Whether `physicell`'s strengths differ from pair to pair.
    fn varies(&self) -> bool {
        let is_kept = ["repulsion", "adhesion", "adhesion_range"].iter().any(|name| self.all.is_kept(name));
        self.setting.law == Law::Physicell && (is_kept || !self.setting.affinity.is_empty())
    }

    /// Whether a step reads a column, and else the value that stands for it. A mass of zero follows the volume.
    fn source(&self, name: &str) -> Option<f64> {
        match name {
            "mass" if self.setting.law == Law::Physicell => Some(1.0),
            "adherence" if self.setting.law == Law::Physicell => Some(0.0),
            _ if self.all.is_kept(name) => None,
            "mass" if self.all.density.is_some() => Some(0.0),
            _ => Some(self.all.column(name).default[0]),
        }
    }

    fn custom(&self) -> Result<Option<Bound>> {
        let missing = || {
            Error::input("the `custom` law needs a `force_law`")
                .help("give one, as in force_law: |a, b, r| …")
        };
        let law = (self.setting.law == Law::Custom).then(|| self.setting.custom.as_ref().ok_or_else(missing));
        law.map(|law| law?.bind(self.all)).transpose()
    }

    /// For nearest images, where nothing has been sorted.
    fn bare_boxes(&self) -> Boxes {
        Boxes::plan(&[], 0, 1.0, self.all.space.periods(), 1)
    }
}

fn device(all: &Population) -> Result<Box<dyn Device>> {
    Ok(if all.on_gpu { Box::new(gpu::Gpu::new(&all.host)?) } else { Box::new(cpu::Cpu::new(&all.host)?) })
}

fn fault(id: u64) -> Error {
    Error::failed(format!("the force on cell {id}, or its move, is NaN or beyond all bounds"))
        .help("no cell has made that move. A law may give at most what moves a cell 1000 cutoffs in a step, so limit a steep one with min(…); a bond may stretch by 1000 diameters")
}

impl Mechanics {
    pub fn new(all: &Population, setting: Setting) -> Result<Self> {
        let (observer, survey, listed, is_growing, stepped_at, rebuilds, capped) = Default::default();
        Ok(Self {
            setting,
            stepper: device(all)?,
            observer,
            survey,
            listed,
            is_growing,
            stepped_at,
            rebuilds,
            capped,
        })
    }

    /// It fails for a torus that is too thin.
    pub fn check(&mut self, all: &Population, params: &CellsParams, setting: Option<&Setting>) -> Result<()> {
        if all.space.periods() == [0.0; 3] {
            return Ok(());
        }
        let survey = self.survey(all)?;
        Physics::new(all, params, setting.unwrap_or(&self.setting), &survey, 0.0).map(drop)
    }

    fn survey(&mut self, all: &Population) -> Result<Survey> {
        let known = self.survey.take().filter(|own| own.0 == all.changes.strengths);
        let extremes = known.map_or_else(|| Survey::extremes(all), |own| Ok(own.1))?;
        Survey::new(all, self.survey.insert((all.changes.strengths, extremes)).1.clone())
    }

    /// Takes from one to `most` steps. It gives how many, and whether a cell has passed an absorbing face.
    pub fn run(
        &mut self,
        all: &mut Population,
        bonds: &mut Bonds,
        params: &CellsParams,
        drives: Drives,
        most: usize,
    ) -> Result<(usize, bool)> {
        let (law, has_history) = (self.setting.law, self.setting.integrator != Integrator::Euler);
        let needed = [
            ("last move", has_history),
            ("displacement", params.keep_displacement),
            ("movable", !all.has("movable")),
        ];
        all.keep(&needed.iter().filter(|own| own.1).map(|own| own.0).collect::<Vec<_>>())?;
        let survey = self.survey(all)?;
        let physics = Physics::new(all, params, &self.setting, &survey, bonds.stiffest)?;
        if !all.ranks.is_alone() {
            let mut job = Job::new(all, bonds, &self.setting, physics, drives);
            let done = partitioned::run(&mut *self.stepper, &mut job, &survey, params.skin, most)?;
            (self.rebuilds, self.capped) = (self.rebuilds + done.rebuilds, self.capped + done.capped);
            return Ok((done.steps, done.has_escapes));
        }
        let (skips, may_skip) = (
            params.skip_static
                && !has_history
                && !self.setting.custom.as_ref().is_some_and(CustomLaw::reads_what_drifts)
                && drives == Drives::default(),
            self.stepped_at.take() == Some(all.changes.any),
        );
        let mut job = Job {
            may_skip: may_skip && skips,
            skips,
            ..Job::new(all, bonds, &self.setting, physics, drives)
        };
        let (per_step, mut stages) = (job.stages_per_step(), 0);
        loop {
            let (now, listed) = (job.all.changes, self.listed.take());
            let growth = |then: &Changes| (now.growth - then.growth) * physics.half[0].wide;
            self.listed =
                listed.filter(|(then, budget)| then.places == now.places && growth(then) <= *budget);
            self.is_growing |= listed.is_some_and(|(then, _)| growth(&then) > 0.0);
            if self.listed.is_none() && law != Law::None {
                let (reach, giants) = Reach::new(
                    job.all,
                    &physics,
                    &survey,
                    params.skin,
                    std::mem::take(&mut self.is_growing),
                )?;
                self.stepper.rebuild(&mut job, reach, giants)?;
                (self.listed, job.may_skip) =
                    (Some((job.all.changes, reach.margin.wide - reach.allowance.wide)), false);
                self.rebuilds += 1;
            }
            job.first_stage = stages % per_step;
            let wanted = if job.first_stage == 0 { most * per_step } else { 1 };
            let outcome = self.stepper.run(&mut job, wanted)?;
            job.all.changes.edited();
            (stages, self.capped) = (stages + outcome.stages, self.capped + outcome.capped);
            self.listed.take_if(|_| outcome.is_stale);
            if let Some(id) = outcome.fault {
                return Err(fault(id));
            } else if stages.is_multiple_of(per_step) {
                self.stepped_at = skips.then_some(job.all.changes.any);
                return Ok((stages / per_step, outcome.has_escapes));
            }
        }
    }

    /// Fills in [`OBSERVED`] numbers for each cell.
    pub fn observe(
        &mut self,
        all: &mut Population,
        bonds: &mut Bonds,
        params: &CellsParams,
        rows: &mut Buffer<u8>,
    ) -> Result<()> {
        if all.total == 0 {
            return Ok(());
        }
        let survey = self.survey(all)?;
        let physics = Physics::new(all, params, &self.setting, &survey, bonds.stiffest)?;
        let observer = match &mut self.observer {
            Some(observer) => observer,
            None => self.observer.insert(device(all)?),
        };
        let failed = all.with_ghosts(1.001 * survey.reach(&physics), |all| {
            rows.make_room("the cells' forces", all.count * OBSERVED * 8)?;
            if all.count == 0 {
                return Ok(None);
            }
            let (reach, giants) = Reach::new(all, &physics, &survey, Some(0.0), false)?;
            observer.observe(
                &mut Job::new(all, bonds, &self.setting, physics, Drives::default()),
                reach,
                giants,
                rows,
            )
        });
        bonds.located_at.take_if(|_| !all.ranks.is_alone());
        all.ranks.join(failed?.into_iter().collect())?.into_iter().min().map_or(Ok(()), |id| Err(fault(id)))
    }
}
