//! One set of targets with its plan and results. A plan is kept only once its error has been measured.

use consort_sdk::simd::Real;
use consort_sdk::sum::fixed_sum;
use consort_sdk::{Buffer, Error, Fault, Host, Params, Result, View};

use crate::average::Average;
use crate::geometry::Bounds;
use crate::model::Model;
use crate::params::{Method, TargetSet};
use crate::plan::{Plan, Settings};
use crate::reference::Reference;
use crate::{cpu, gpu};

/// Targets at which a plan is checked, and the share of the tolerance that their error may take.
/// The rest allows for its being a sample.
const SAMPLES: usize = 512;
const MARGIN: f64 = 0.9;

/// While things move only a little, a plan is measured again after this many solves.
const MOST_UNMEASURED: usize = 200;

/// A way to carry out a plan.
pub trait Solver<T> {
    /// Fills `values` with every target's potential and then, unless they are a map's, every field.
    fn solve(&mut self, host: &Host, model: &mut Model, values: &mut Buffer<T>) -> Result<()>;
}

/// A solver and its results, in either precision.
pub trait Results {
    fn solve(&mut self, host: &Host, model: &mut Model) -> Result<()>;
    fn peek(&self, index: usize) -> Result<f64>;
    /// Some of the values, from `offset` on.
    fn view(&self, offset: usize, shape: &[usize]) -> View;
    /// The same of the atoms' energies and forces, times `unit`.
    fn weighted_view(
        &mut self,
        host: &Host,
        model: &mut Model,
        unit: f64,
        offset: usize,
        shape: &[usize],
    ) -> Result<View>;
    /// A copy of the first `count` values.
    fn potentials(&mut self, host: &Host, count: usize) -> Result<Buffer<f64>>;
    /// Adds the map to an average.
    fn add_to(&mut self, host: &Host, average: &mut Average) -> Result<()>;
    /// ½ Σ q φ.
    fn energy(&mut self, model: &mut Model) -> Result<f64>;
}

struct Typed<T> {
    solver: Box<dyn Solver<T>>,
    values: Buffer<T>,
    weighted: Buffer<T>,
    weighted_is_current: bool,
    on_gpu: bool,
}

impl<T: Real> Typed<T> {
    fn boxed(
        host: &Host,
        model: &Model,
        set: TargetSet,
        on_gpu: bool,
        solver: impl FnOnce() -> Result<Box<dyn Solver<T>>>,
    ) -> Result<Box<dyn Results>> {
        let [nx, ny, nz] = model.grid.counts;
        let label = if set.is_on_grid() {
            format!("the map of {nx} × {ny} × {nz} nodes")
        } else {
            "the results".to_owned()
        };
        // First, so that a map far too large is refused before any tables are built for it.
        let values = host.buffer(&label, model.value_count(set))?;
        let weighted = host.buffer("the forces", if set == TargetSet::Atoms { values.len() } else { 0 })?;
        Ok(Box::new(Self { solver: solver()?, values, weighted, weighted_is_current: false, on_gpu }))
    }

    fn fast(host: &Host, model: &Model, set: TargetSet, plan: &Plan) -> Result<Box<dyn Results>> {
        // An average takes four doubles a node, so it stays beside a map only where there is ample room.
        let ample = plan.room == usize::MAX
            && (set == TargetSet::Atoms || 48.0 * (model.count(set) as f64) < host.gpu_memory()? as f64);
        Self::boxed(host, model, set, host.has_gpu() && ample, || {
            Ok(match (plan.hierarchy.clone(), host.has_gpu()) {
                (Some(hierarchy), true) => {
                    Box::new(gpu::Multilevel::new(host, model, set, hierarchy, plan.room)?)
                }
                (Some(hierarchy), false) => Box::new(cpu::Multilevel::new(host, model, set, hierarchy)?),
                (None, true) => Box::new(gpu::Exact { set, room: plan.room }),
                (None, false) => Box::new(cpu::Exact(set)),
            })
        })
    }
}

impl<T: Real> Results for Typed<T> {
    fn solve(&mut self, host: &Host, model: &mut Model) -> Result<()> {
        self.weighted_is_current = false;
        self.solver.solve(host, model, &mut self.values)
    }

    fn peek(&self, index: usize) -> Result<f64> {
        self.values.peek(index).map(T::to_f64)
    }

    fn view(&self, offset: usize, shape: &[usize]) -> View {
        View::dense(&self.values, shape).starting_at(offset)
    }

    fn weighted_view(
        &mut self,
        host: &Host,
        model: &mut Model,
        unit: f64,
        offset: usize,
        shape: &[usize],
    ) -> Result<View> {
        if !self.weighted_is_current && self.on_gpu {
            gpu::weigh(host, &self.values, &model.charges, unit, &mut self.weighted)?;
        } else if !self.weighted_is_current {
            let charges = model.charges.read()?;
            let weights = charges
                .iter()
                .map(|charge| 0.5 * charge)
                .chain(charges.iter().flat_map(|&charge| [charge; 3]));
            for ((out, value), weight) in
                self.weighted.overwrite()?.iter_mut().zip(self.values.read()?).zip(weights)
            {
                *out = T::from_f64(unit * weight * value.to_f64());
            }
        }
        self.weighted_is_current = true;
        Ok(View::dense(&self.weighted, shape).starting_at(offset))
    }

    fn potentials(&mut self, host: &Host, count: usize) -> Result<Buffer<f64>> {
        let mut copy = host.buffer("a copy of the map", count)?;
        copy.overwrite()?.iter_mut().zip(self.values.read()?).for_each(|(out, value)| *out = value.to_f64());
        Ok(copy)
    }

    fn add_to(&mut self, host: &Host, average: &mut Average) -> Result<()> {
        average.add(host, &mut self.values, self.on_gpu)
    }

    fn energy(&mut self, model: &mut Model) -> Result<f64> {
        Ok(0.5
            * fixed_sum(
                model
                    .charges
                    .read()?
                    .iter()
                    .zip(self.values.read()?)
                    .map(|(charge, potential)| charge * potential.to_f64()),
            ))
    }
}

/// Which plan to try first, by the number that come before it.
#[derive(Clone, Copy)]
pub enum Start {
    After(usize),
    Proven(Proven),
}

/// A plan that has met the tolerance on nearly this system, and need not be measured yet.
#[derive(Clone, Copy, Params)]
pub struct Proven {
    /// The plans before it
    misses: usize,
    /// The solves since it was measured
    unmeasured: usize,
}

impl Proven {
    /// As [`Evaluation::count_unmeasured`].
    pub fn count_unmeasured(&mut self) -> bool {
        let is_trusted = self.unmeasured + 1 < MOST_UNMEASURED;
        self.unmeasured += usize::from(is_trusted);
        is_trusted
    }
}

/// What an evaluation has learnt. Results depend on the plan, so an exact restart needs all of it.
#[derive(Params)]
pub struct Saved {
    /// The plans before it
    misses: usize,
    /// The solves since it was measured
    unmeasured: usize,
    /// As last measured
    error: f64,
    /// Whether its results are up to date
    is_current: bool,
    /// Whether the next must be measured
    in_doubt: bool,
    /// The corners of the box that it covers, then of the two that it trusts
    boxes: [[[f64; 3]; 2]; 3],
}

pub struct Evaluation {
    pub plan: Plan,
    /// The plans before it that measured worse than the tolerance.
    pub misses: usize,
    /// As last measured.
    pub error: f64,
    pub results: Box<dyn Results>,
    pub is_current: bool,
    /// Whether the next results must be measured too. New charges may cancel far more than the old did.
    pub in_doubt: bool,
    /// The boxes around the atoms and the targets when it was last trusted, and the solves since.
    trusted: [Bounds; 2],
    covered: Bounds,
    unmeasured: usize,
}

impl Evaluation {
    /// Plans and solves, with ever more accurate plans until one meets the tolerance. The last is exact.
    pub fn new(
        host: &Host,
        settings: &Settings,
        model: &mut Model,
        set: TargetSet,
        covered: Bounds,
        start: Start,
    ) -> Result<Self> {
        let (mut misses, mut proven) = match start {
            Start::After(misses) => (misses, None),
            Start::Proven(proven) => (proven.misses, Some(proven.unmeasured)),
        };
        loop {
            let mut evaluation = Self::unsolved(host, settings, model, set, covered, misses)?;
            if let Some(unmeasured) = proven.take() {
                (evaluation.in_doubt, evaluation.unmeasured) = (false, unmeasured);
            }
            if evaluation.update(host, settings, model, set)? {
                return Ok(evaluation);
            }
            misses += 1;
        }
    }

    fn unsolved(
        host: &Host,
        settings: &Settings,
        model: &Model,
        set: TargetSet,
        covered: Bounds,
        misses: usize,
    ) -> Result<Self> {
        let plan = Plan::new(host, settings, model, set, covered, misses)?;
        if plan.hierarchy.is_none() && settings.method == Method::Multilevel {
            host.warn("msm: multilevel summation cannot meet the tolerance here, so the sum is exact");
        }
        let results = match (settings.reference, plan.double) {
            (true, _) => Typed::boxed(host, model, set, false, || {
                Ok(Box::new(Reference { set, hierarchy: plan.hierarchy.clone() }))
            }),
            (false, true) => Typed::<f64>::fast(host, model, set, &plan),
            (false, false) => Typed::<f32>::fast(host, model, set, &plan),
        };
        Ok(Self {
            plan,
            misses,
            error: 0.0,
            results: results.map_err(|error| advise(error, set))?,
            is_current: false,
            trusted: [model.atoms.bounds, model.target_bounds(set)],
            covered,
            unmeasured: 0,
            in_doubt: true,
        })
    }

    /// Its plan, for the next cell, unless that is in doubt.
    pub fn proven(&self) -> Option<Proven> {
        (!self.in_doubt).then_some(Proven { misses: self.misses, unmeasured: self.unmeasured })
    }

    pub fn save(&self) -> Saved {
        let Self { misses, unmeasured, error, is_current, in_doubt, covered, trusted, .. } = *self;
        let boxes = [covered, trusted[0], trusted[1]].map(|bounds| [bounds.low, bounds.high]);
        Saved { misses, unmeasured, error, is_current, in_doubt, boxes }
    }

    pub fn load(
        host: &Host,
        settings: &Settings,
        model: &mut Model,
        set: TargetSet,
        saved: Saved,
    ) -> Result<Self> {
        let Saved { misses, unmeasured, error, is_current, in_doubt, boxes } = saved;
        let [covered, trusted @ ..] = boxes.map(|[low, high]| Bounds { low, high });
        if !(0..3).all(|k| (0.0..1e19).contains(&(covered.high[k] - covered.low[k]))) {
            return Err(Error::input("the state is damaged: a plan covers no finite box"));
        }
        model.prepare(host, set)?;
        let mut evaluation = Self::unsolved(host, settings, model, set, covered, misses)?;
        if is_current {
            evaluation.results.solve(host, model)?;
        }
        Ok(Self { unmeasured, error, is_current, in_doubt, trusted, ..evaluation })
    }

    /// Solves and measures as far as is needed, and says whether the plan still meets the tolerance.
    pub fn update(
        &mut self,
        host: &Host,
        settings: &Settings,
        model: &mut Model,
        set: TargetSet,
    ) -> Result<bool> {
        let (boxes, just_solved) = ([model.atoms.bounds, model.target_bounds(set)], !self.is_current);
        if !self.is_current {
            self.results.solve(host, model).map_err(|error| advise(error, set))?;
            (self.is_current, self.unmeasured) = (true, self.unmeasured + 1);
            self.in_doubt |= self.unmeasured >= MOST_UNMEASURED || self.has_moved(&boxes);
        }
        if self.in_doubt && self.unmeasured > 0 {
            self.error = measure(host, model, set, &*self.results, settings.tolerance)?;
            host.debug(&format!("msm: plan {} has an error of {:.1e}", self.misses + 1, self.error));
            if self.error > settings.tolerance
                && self.plan.hierarchy.is_some()
                && self.unmeasured > usize::from(just_solved)
            {
                host.warn(&format!("msm: the error has grown to {:.1e} as things moved, so some earlier results may miss the tolerance; later ones will not", self.error));
            }
            (self.trusted, self.unmeasured) = (boxes, 0);
        }
        self.in_doubt = false;
        Ok(self.plan.hierarchy.is_none() || self.error <= MARGIN * settings.tolerance)
    }

    fn has_moved(&self, boxes: &[Bounds; 2]) -> bool {
        let near = |a: &Bounds, b: &Bounds| a.grown(2.0 + 0.1 * a.longest_side()).contains(b);
        boxes.iter().zip(&self.trusted).any(|(now, then)| !(near(now, then) && near(then, now)))
    }

    /// Whether a solve is due that need not be measured. If so it is counted, and left to the caller.
    pub fn count_unmeasured(&mut self, model: &Model, set: TargetSet) -> bool {
        let is_trusted = !(self.is_current
            || self.in_doubt
            || self.has_moved(&[model.atoms.bounds, model.target_bounds(set)]))
            && self.unmeasured + 1 < MOST_UNMEASURED;
        self.unmeasured += usize::from(is_trusted);
        is_trusted
    }

    pub fn covers(&self, bounds: &Bounds) -> bool {
        self.plan.hierarchy.as_ref().is_none_or(|hierarchy| hierarchy.covers(*bounds))
    }
}

/// The only input that solving refuses is one too large for the memory.
fn advise(error: Error, set: TargetSet) -> Error {
    match error.fault {
        Fault::Input if set.is_on_grid() => {
            error.help("widen `spacing`, or map a smaller box with `origin` and `counts`")
        }
        _ => error,
    }
}

/// The relative error at a spread of targets: that of the potential, or of the field if it is worse.
fn measure(
    host: &Host,
    model: &mut Model,
    set: TargetSet,
    results: &dyn Results,
    tolerance: f64,
) -> Result<f64> {
    const FAR: f64 = 1.0;
    let inputs = model.inputs(set)?;
    let count = inputs.targets.len();
    // A large prime visits indices in no step with a grid's lines or a molecule's atoms.
    let picked: Vec<_> = (0..count.min(SAMPLES))
        .map(|n| if count <= SAMPLES { n } else { n * 2_654_435_761 % count })
        .collect();
    let exact = cpu::exact_at(
        host,
        &inputs,
        &picked.iter().map(|&index| inputs.targets.position(index)).collect::<Vec<_>>(),
        1e-4 * tolerance,
    )?;
    // The huge values beside atoms would hide the error everywhere else.
    let leave_near = exact.iter().filter(|sample| sample.nearest >= FAR).count() >= SAMPLES / 16
        && set != TargetSet::Atoms;
    let mut squares = [[0.0; 2]; 2];
    for (&index, sample) in
        picked.iter().zip(&exact).filter(|(_, sample)| !leave_near || sample.nearest >= FAR)
    {
        for k in 0..if set == TargetSet::Map { 1 } else { 4 } {
            let ours = results.peek(if k == 0 { index } else { count + 3 * index + k - 1 })?;
            let [difference, size] = &mut squares[k.min(1)];
            *difference += (ours - sample.values[k]).powi(2);
            *size += sample.values[k].powi(2);
        }
    }
    // By symmetry a crystal's fields may all vanish, and no relative error is small then. They are
    // compared instead with the potential over 1 Å.
    if squares[1][1] < (0.01 * tolerance).powi(2) * squares[0][1] && !model.cell.is_open() {
        squares[1][1] = squares[0][1];
    }
    let [potential, field] =
        squares.map(|[difference, size]| if difference == 0.0 { 0.0 } else { (difference / size).sqrt() });
    Ok(if potential > field || potential.is_nan() { potential } else { field })
}
