//! Chooses how to reach a tolerance most quickly. The CPU and the GPU get the same plan.

use std::f64::consts::PI;

use consort_sdk::{Error, Host, Result};

use crate::ewald::Split;
use crate::geometry::{Bounds, TILE, length};
use crate::lattice::{Hierarchy, period_nodes};
use crate::model::Model;
use crate::params::{Method, MsmParams, Precision, TargetSet};
use crate::tables::{stencil_shape, tiled};

/// Parameters that fix the error, whatever the lattice's spacing.
#[derive(Clone, Copy)]
pub struct Scheme {
    /// The nodes that a B-spline spans.
    pub order: usize,
    /// That of the softened kernel in r².
    pub degree: usize,
    /// The cutoff over the spacing.
    pub ratio: usize,
    /// The error on a box of water, which is harder than a protein.
    pub error: f64,
}

const SCHEMES: [Scheme; 7] = [
    Scheme { order: 4, degree: 3, ratio: 4, error: 4e-3 },
    Scheme { order: 6, degree: 4, ratio: 4, error: 1.4e-3 },
    Scheme { order: 6, degree: 5, ratio: 5, error: 4e-4 },
    Scheme { order: 6, degree: 5, ratio: 6, error: 1.1e-4 },
    Scheme { order: 6, degree: 5, ratio: 8, error: 2e-5 },
    Scheme { order: 8, degree: 7, ratio: 8, error: 4e-6 },
    Scheme { order: 10, degree: 9, ratio: 10, error: 3e-7 },
];

/// Rounding in single precision levels off near the second. Below the first, `auto` takes double.
const SINGLE_ENOUGH: f64 = 1e-4;
const SINGLE_FLOOR: f64 = 3e-5;

/// Positions are narrowed relative to the centre of a group of targets. In a group larger than this,
/// in Å, single precision no longer tells a target on an atom from one beside it.
const SINGLE_GROUP: f64 = 100.0;

/// Longer slabs of a map would only pin more memory.
const LONGEST_SLAB: usize = 1 << 27;

#[derive(Clone, Copy, PartialEq)]
pub struct Settings {
    pub tolerance: f64,
    pub method: Method,
    pub precision: Precision,
    pub lattice_spacing: Option<f64>,
    pub reference: bool,
    /// In bytes.
    pub gpu_memory: Option<f64>,
}

impl Settings {
    pub fn new(params: &MsmParams) -> Result<Self> {
        let MsmParams { tolerance, method, precision, lattice_spacing, reference, .. } = *params;
        if precision == Precision::F32 && method != Method::Exact && tolerance < SINGLE_FLOOR {
            return Err(Error::input(format!("f32 cannot reach a tolerance below {SINGLE_FLOOR:e}"))
                .help("leave `precision` out, or loosen the tolerance")
                .parameter("precision"));
        }
        Ok(Self {
            tolerance,
            method,
            precision,
            lattice_spacing,
            reference,
            gpu_memory: params.gpu_memory.map(|gigabytes| 1e9 * gigabytes),
        })
    }
}

pub struct Plan {
    pub double: bool,
    /// None for the exact sum.
    pub hierarchy: Option<Hierarchy>,
    /// The most values of a map that the GPU may hold at once.
    pub room: usize,
}

impl Plan {
    /// The plan for `covered`, after `misses` others have measured worse than the tolerance.
    pub fn new(
        host: &Host,
        settings: &Settings,
        model: &Model,
        set: TargetSet,
        covered: Bounds,
        misses: usize,
    ) -> Result<Self> {
        let scheme = SCHEMES.into_iter().filter(|scheme| scheme.error < settings.tolerance).nth(misses);
        let free = if host.has_gpu() && !settings.reference {
            0.9 * host.gpu_memory()? as f64
        } else {
            f64::INFINITY
        };
        let memory = settings.gpu_memory.filter(|_| free.is_finite()).map_or(free, |limit| limit.min(free));
        let work = Work { model, set, memory };
        let best = scheme
            .filter(|_| settings.method != Method::Exact)
            .map(|scheme| work.quickest(scheme, covered, settings))
            .transpose()?
            .flatten();
        let hierarchy =
            best.filter(|best| settings.method == Method::Multilevel || work.multilevel(best) < work.exact());
        let needs_double = match &hierarchy {
            Some(best) => {
                let group = if set == TargetSet::Map {
                    4.0 * tiled(model.map()).widest_spacing()
                } else {
                    best.cutoff
                };
                group > SINGLE_GROUP || (misses > 0 && best.scheme.error < SINGLE_ENOUGH)
            }
            // The exact sum works in double anyway, and only a map is large enough to be worth narrowing.
            None => settings.method == Method::Exact || set != TargetSet::Map,
        };
        let double = match settings.precision {
            Precision::Auto => needs_double || settings.tolerance < SINGLE_ENOUGH,
            chosen => chosen == Precision::F64,
        };
        let mut plan = Self { double: double || settings.reference, hierarchy, room: usize::MAX };
        if set == TargetSet::Map && plan.bytes(model, set) > memory {
            let size = if plan.double { 8.0 } else { 4.0 };
            let others = plan.bytes(model, set) - size * model.count(set) as f64;
            plan.room = (((memory - others) / size) as usize).clamp(1, LONGEST_SLAB);
        }
        Ok(plan)
    }

    /// The memory that it takes on the device that runs it.
    pub fn bytes(&self, model: &Model, set: TargetSet) -> f64 {
        let lattices =
            self.hierarchy.as_ref().map_or(0, |own| 2 * own.nodes() + own.scratch().iter().sum::<usize>());
        let sorting = self.hierarchy.as_ref().map_or(0, |own| 44 * model.atoms.len() + 4 * own.cells.count());
        let values = model.value_count(set) as f64 * if set == TargetSet::Atoms { 2.0 } else { 1.0 };
        (values + lattices as f64) * if self.double { 8.0 } else { 4.0 } + sorting as f64
    }
}

/// Estimates of time, in units of one short-range pair on a map.
struct Work<'a> {
    model: &'a Model,
    set: TargetSet,
    /// The bytes that it may take.
    memory: f64,
}

/// A pair that gives a field too, and a pair of the exact sum without and with a field.
const POINT_PAIR: f64 = 3.0;
const EXACT_PAIR: [f64; 2] = [3.0, 5.0];
/// One multiplication of a stencil, and all else that a node costs.
const STENCIL_TAP: f64 = 0.25;
const NODE: f64 = 60.0;
/// Making and checking a plan: a constant, and a share for each atom.
const PLANNING: [f64; 2] = [2e7, 3e3];

/// A pair of an Ewald sum.
const EWALD_PAIR: f64 = 30.0;

impl Work<'_> {
    fn exact(&self) -> f64 {
        let (model, targets) = (self.model, self.model.count(self.set));
        if model.cell.is_open() {
            return model.atoms.len() as f64
                * targets as f64
                * EXACT_PAIR[usize::from(self.set != TargetSet::Map)];
        }
        let bounds = model.atoms.bounds.union(model.target_bounds(self.set));
        EWALD_PAIR * Split::new(model.interaction, model.cell, bounds, model.atoms.len(), targets, 0.0).cost
    }

    fn multilevel(&self, hierarchy: &Hierarchy) -> f64 {
        let (model, cell, cutoff) = (self.model, hierarchy.cell, hierarchy.cutoff);
        let (atoms, targets) = (model.atoms.len() as f64, model.count(self.set) as f64);
        // Targets share their sources in groups, so a source meets all groups within the cutoff of it.
        let reached = |[x, y, z]: [f64; 3]| {
            x * y * z
                + 2.0 * cutoff * (x * y + y * z + z * x)
                + PI * cutoff.powi(2) * (x + y + z + 4.0 / 3.0 * cutoff)
        };
        let [region, sources] = [model.target_bounds(self.set), model.atoms.bounds]
            .map(|bounds| cell.span(bounds.grown(0.5 * cutoff)));
        let volume = cell.measure() * region.extent().iter().product::<f64>();
        // The share of the atoms, or the number of their images, among the targets.
        let inside = |k: usize| match cell.periodic[k] {
            true => region.extent()[k],
            false => {
                (region.high[k].min(sources.high[k]) - region.low[k].max(sources.low[k])).max(0.0)
                    / sources.extent()[k]
            }
        };
        let near_atoms = atoms * (0..3).map(inside).product::<f64>();
        let most =
            |count: f64| if cell.is_open() { count } else { count * (1.0 + reached([0.0; 3]) / volume) };
        let pairs = if self.set == TargetSet::Map {
            let map = tiled(model.map());
            let points = map.tiles().iter().map(|&tiles| (TILE * tiles) as f64).product::<f64>();
            near_atoms
                * most(points)
                    .min(reached(map.spacing.map(|step| 3.0 * step)) / map.spacing.iter().product::<f64>())
        } else {
            let density = targets / volume;
            let group = (32.0 / density).cbrt().min(cutoff);
            // Sparse targets leave most of a group's lanes idle.
            POINT_PAIR
                * near_atoms
                * (density * reached([group; 3])).min(most(targets))
                * (32.0 / (density * group.powi(3)).max(1.0))
        };
        let (nodes, taps) = (hierarchy.nodes() as f64, (stencil_shape(hierarchy)[0] as f64).powi(3));
        // The lattices must stay on the device, and leave room for a slab of the map.
        let crowding = (24.0 * nodes / self.memory).max(1.0).powi(8);
        crowding * (pairs + (STENCIL_TAP * taps + NODE) * nodes) + PLANNING[0] + PLANNING[1] * atoms
    }

    fn quickest(&self, scheme: Scheme, covered: Bounds, settings: &Settings) -> Result<Option<Hierarchy>> {
        let (model, cell) = (self.model, self.model.cell);
        // A tile's interpolation has room only for a lattice about as coarse as the map, and a charge's
        // shape must end within the cutoff.
        let map_spacing = if self.set == TargetSet::Map { tiled(model.map()).widest_spacing() } else { 0.0 };
        let for_shape = model.interaction.core(0.01 * scheme.error) / scheme.ratio as f64;
        let sites = model.atoms.len().max(if self.set == TargetSet::Map {
            0
        } else {
            model.count(self.set).min(1 << 29)
        });
        let build = |spacing| Hierarchy::new(scheme, model.interaction, cell, spacing, covered, sites);
        if let Some(spacing) = settings.lattice_spacing {
            let refuse = |cause: &str| {
                Error::input(format!("`lattice_spacing` {cause}"))
                    .help("change it, or leave it out")
                    .parameter("lattice_spacing")
            };
            if spacing < map_spacing.max(for_shape) {
                return Err(refuse("is finer than the map's spacing, or too fine for the charges' radius"));
            }
            return build(spacing)
                .map(Some)
                .ok_or_else(|| refuse("makes over a billion nodes, or is far wider than the cell"));
        }
        let finest = if self.set == TargetSet::Map { map_spacing } else { 1.0 / 64.0 }.max(for_shape);
        let periods = || (0..3).filter(|&k| cell.periodic[k]).map(|k| length(cell.axes[k]));
        let octaves =
            (periods().fold(covered.longest_side(), f64::max) / finest).max(1.0).log2().ceil() as i32;
        let spacings =
            (0..=octaves).flat_map(|octave| [1.0, 1.25, 1.5].map(|step| finest * step * 2f64.powi(octave)));
        // A period takes a whole number of steps, and a cutoff that fits those has the smallest stencil.
        let snapped =
            |spacing: f64| periods().map(|period| period / period_nodes(period, spacing)).fold(0.0, f64::max);
        let spacings = spacings.map(|spacing| {
            Some(snapped(spacing)).filter(|&own| own >= for_shape.max(0.85 * spacing)).unwrap_or(spacing)
        });
        Ok(spacings.filter_map(build).min_by(|a, b| self.multilevel(a).total_cmp(&self.multilevel(b))))
    }
}
