//! Chooses how to reach a tolerance most quickly. The CPU and the GPU get the same plan.

use std::f64::consts::PI;

use consort_sdk::{Error, Result};

use crate::geometry::{Bounds, TILE};
use crate::lattice::Hierarchy;
use crate::model::Model;
use crate::params::{Method, MsmParams, Precision, TargetSet};
use crate::tables::tiled;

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
    error: f64,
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

#[derive(Clone, Copy, PartialEq)]
pub struct Settings {
    pub tolerance: f64,
    pub method: Method,
    pub precision: Precision,
    pub lattice_spacing: Option<f64>,
    pub reference: bool,
}

impl Settings {
    pub fn new(params: &MsmParams) -> Result<Self> {
        let MsmParams { tolerance, method, precision, lattice_spacing, reference, .. } = *params;
        if precision == Precision::F32 && method != Method::Exact && tolerance < SINGLE_FLOOR {
            return Err(Error::input(format!("f32 cannot reach a tolerance below {SINGLE_FLOOR:e}"))
                .help("leave `precision` out, or loosen the tolerance")
                .parameter("precision"));
        }
        Ok(Self { tolerance, method, precision, lattice_spacing, reference })
    }
}

pub struct Plan {
    pub double: bool,
    /// None for the exact sum.
    pub hierarchy: Option<Hierarchy>,
}

impl Plan {
    /// The plan for `covered`, after `misses` others have measured worse than the tolerance.
    pub fn new(
        settings: &Settings,
        model: &Model,
        set: TargetSet,
        covered: Bounds,
        misses: usize,
    ) -> Result<Self> {
        let scheme = SCHEMES.into_iter().filter(|scheme| scheme.error < settings.tolerance).nth(misses);
        let work = Work { model, set };
        let best = scheme
            .filter(|_| settings.method != Method::Exact)
            .map(|scheme| work.quickest(scheme, covered, settings))
            .transpose()?;
        let hierarchy =
            best.filter(|best| settings.method == Method::Multilevel || work.multilevel(best) < work.exact());
        let needs_double = match &hierarchy {
            Some(best) => {
                let group =
                    if set == TargetSet::Map { 4.0 * tiled(model.map).widest_spacing() } else { best.cutoff };
                group > SINGLE_GROUP || (misses > 0 && best.scheme.error < SINGLE_ENOUGH)
            }
            // The exact sum works in double anyway, and only a map is large enough to be worth narrowing.
            None => settings.method == Method::Exact || set != TargetSet::Map,
        };
        let double = match settings.precision {
            Precision::Auto => needs_double || settings.tolerance < SINGLE_ENOUGH,
            chosen => chosen == Precision::F64,
        };
        Ok(Self { double: double || settings.reference, hierarchy })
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
}

/// A pair that gives a field too, and a pair of the exact sum without and with a field.
const POINT_PAIR: f64 = 3.0;
const EXACT_PAIR: [f64; 2] = [3.0, 5.0];
/// One multiplication of a stencil, and all else that a node costs.
const STENCIL_TAP: f64 = 0.25;
const NODE: f64 = 60.0;
/// Making and checking a plan: a constant, and a share for each atom.
const PLANNING: [f64; 2] = [2e7, 3e3];

impl Work<'_> {
    fn exact(&self) -> f64 {
        self.model.atoms.len() as f64
            * self.model.count(self.set) as f64
            * EXACT_PAIR[usize::from(self.set != TargetSet::Map)]
    }

    fn multilevel(&self, hierarchy: &Hierarchy) -> f64 {
        let (atoms, targets, cutoff) =
            (self.model.atoms.len() as f64, self.model.count(self.set) as f64, hierarchy.cutoff);
        // Targets share their sources in groups, so a source meets all groups within the cutoff of it.
        let reached = |[x, y, z]: [f64; 3]| {
            x * y * z
                + 2.0 * cutoff * (x * y + y * z + z * x)
                + PI * cutoff.powi(2) * (x + y + z + 4.0 / 3.0 * cutoff)
        };
        let (region, sources) = (
            self.model.target_bounds(self.set).grown(0.5 * cutoff),
            self.model.atoms.bounds.grown(0.5 * cutoff),
        );
        let inside = |k: usize| {
            (region.high[k].min(sources.high[k]) - region.low[k].max(sources.low[k])).max(0.0)
                / sources.extent()[k]
        };
        let near_atoms = atoms * (0..3).map(inside).product::<f64>();
        let pairs = if self.set == TargetSet::Map {
            let map = tiled(self.model.map);
            let points = map.tiles().iter().map(|&tiles| (TILE * tiles) as f64).product::<f64>();
            near_atoms
                * points
                    .min(reached(map.spacing.map(|step| 3.0 * step)) / map.spacing.iter().product::<f64>())
        } else {
            let density = targets / region.extent().iter().product::<f64>();
            let group = (32.0 / density).cbrt().min(cutoff);
            // Sparse targets leave most of a group's lanes idle.
            POINT_PAIR
                * near_atoms
                * (density * reached([group; 3])).min(targets)
                * (32.0 / (density * group.powi(3)).max(1.0))
        };
        let per_node = STENCIL_TAP * ((hierarchy.radius + 1) as f64).powi(3) + NODE;
        pairs + per_node * hierarchy.nodes() as f64 + PLANNING[0] + PLANNING[1] * atoms
    }

    fn quickest(&self, scheme: Scheme, covered: Bounds, settings: &Settings) -> Result<Hierarchy> {
        // A tile's interpolation has room only for a lattice no finer than the map.
        let finest =
            if self.set == TargetSet::Map { tiled(self.model.map).widest_spacing() } else { 1.0 / 64.0 };
        let sites = self.model.atoms.len().max(self.model.scattered(self.set).len());
        if let Some(spacing) = settings.lattice_spacing {
            let refuse = |cause: &str| {
                Error::input(format!("`lattice_spacing` {cause}"))
                    .help("raise it, or leave it out")
                    .parameter("lattice_spacing")
            };
            if spacing < finest && self.set == TargetSet::Map {
                return Err(refuse("is finer than the map's spacing"));
            }
            return Hierarchy::new(scheme, spacing, covered, sites)
                .ok_or_else(|| refuse("makes a lattice of over a billion nodes"));
        }
        let octaves = (covered.longest_side() / finest).max(1.0).log2().ceil() as i32;
        let spacings =
            (0..=octaves).flat_map(|octave| [1.0, 1.25, 1.5].map(|step| finest * step * 2f64.powi(octave)));
        let candidates = spacings.filter_map(|spacing| Hierarchy::new(scheme, spacing, covered, sites));
        let quickest = candidates.min_by(|a, b| self.multilevel(a).total_cmp(&self.multilevel(b)));
        Ok(quickest.expect("a lattice as coarse as the box is small"))
    }
}
