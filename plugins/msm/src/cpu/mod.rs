//! The threaded, vectorised CPU path. Every task writes only its own part of the output, so the
//! bits do not depend on the number of threads.

mod anterpolate;
mod convolve;
mod ewald;
mod exact;
mod map;
mod points;
mod sources;
mod transfer;

use consort_sdk::simd::Real;
use consort_sdk::sort::CountingSort;
use consort_sdk::{Buffer, Host, Result};

use crate::evaluation::Solver;
use crate::geometry::TILE;
use crate::lattice::Hierarchy;
use crate::model::{Model, Targets};
use crate::params::TargetSet;
use crate::spline::Pieces;
use crate::tables::{self, Interpolation};
pub use exact::{Exact, exact_at};
use sources::Sources;

pub struct Multilevel<T> {
    set: TargetSet,
    hierarchy: Hierarchy,
    pieces: Pieces<T>,
    stencils: Vec<T>,
    top: Vec<T>,
    interpolation: Option<Interpolation<T>>,
    atom_sort: CountingSort,
    point_sort: Option<CountingSort>,
    sites: Buffer<[f64; 4]>,
    charges: Buffer<T>,
    potentials: Buffer<T>,
    scratch: [Buffer<T>; 2],
}

impl<T: Real> Multilevel<T> {
    pub fn new(host: &Host, model: &Model, set: TargetSet, hierarchy: Hierarchy) -> Result<Self> {
        let sort = |items| CountingSort::new(host, items, hierarchy.cells.count(), false);
        let [first, second] = hierarchy.scratch().map(|len| host.buffer("the lattices", len));
        Ok(Self {
            set,
            pieces: Pieces::new(hierarchy.scheme.order),
            stencils: tables::stencils(host, &hierarchy, convolve::STENCIL_AXES),
            top: tables::unfolded_top(host, &hierarchy)?,
            interpolation: (set == TargetSet::Map)
                .then(|| Interpolation::new(&hierarchy, &tables::tiled(model.map()))),
            atom_sort: sort(model.atoms.len())?,
            point_sort: matches!(set, TargetSet::Points | TargetSet::MapField)
                .then(|| sort(model.count(set)))
                .transpose()?,
            sites: host.buffer("the sorted atoms", model.atoms.len())?,
            charges: host.buffer("the lattices", hierarchy.nodes())?,
            potentials: host.buffer("the lattices", hierarchy.nodes())?,
            scratch: [first?, second?],
            hierarchy,
        })
    }
}

impl<T: Real> Solver<T> for Multilevel<T> {
    fn solve(&mut self, host: &Host, model: &mut Model, values: &mut Buffer<T>) -> Result<()> {
        let (inputs, hierarchy, values) = (model.inputs(self.set)?, &self.hierarchy, values.overwrite()?);
        sources::sort(host, hierarchy, inputs.atoms, &mut self.atom_sort)?;
        let CountingSort { keys, order, starts, .. } = &mut self.atom_sort;
        let sources =
            Sources::gather(host, hierarchy, &inputs, order.read()?, starts.read()?, self.sites.overwrite()?);

        let (charges, potentials) = (self.charges.overwrite()?, self.potentials.overwrite()?);
        let [first, second] = &mut self.scratch;
        let mut scratch = [first.overwrite()?, second.overwrite()?];
        let finest = hierarchy.levels[0].range();
        anterpolate::anterpolate(host, &sources, &self.pieces, &mut charges[finest.clone()]);
        transfer::restrict(host, hierarchy, charges, &mut scratch);
        convolve::convolve(host, hierarchy, &self.stencils, &self.top, charges, potentials)?;
        transfer::prolong(host, hierarchy, potentials, &mut scratch);

        let potentials = &potentials[finest];
        match (inputs.targets, &self.interpolation, &mut self.point_sort) {
            (Targets::Map(shape), Some(weights), _) => {
                map::evaluate(host, &sources, potentials, weights, tables::tiled(shape), values)
            }
            (Targets::Points(targets), _, Some(sort)) => {
                sources::sort(host, hierarchy, targets, sort)?;
                let job = points::Job {
                    sources: &sources,
                    pieces: &self.pieces,
                    potentials,
                    targets,
                    keys: sort.keys.read()?,
                    among_atoms: false,
                };
                job.evaluate(host, sort.order.read()?, values)
            }
            _ => {
                let job = points::Job {
                    sources: &sources,
                    pieces: &self.pieces,
                    potentials,
                    targets: inputs.atoms,
                    keys: keys.read()?,
                    among_atoms: true,
                };
                job.evaluate(host, order.read()?, values)
            }
        }
    }
}

/// An array's lines along z, eight planes by eight lines at a time.
struct Pencil<'a, T> {
    /// Its first x and y.
    corner: [usize; 2],
    /// Its lines in each plane.
    planes: Vec<&'a mut [T]>,
}

fn pencils<T>(values: &mut [T], [_, ny, nz]: [usize; 3]) -> Vec<Pencil<'_, T>> {
    let mut pencils = Vec::new();
    for (x, plane) in values.chunks_mut(ny * nz).enumerate() {
        if x % TILE == 0 {
            pencils.extend(
                (0..ny).step_by(TILE).map(|y| Pencil { corner: [x, y], planes: Vec::with_capacity(TILE) }),
            );
        }
        let slab = pencils.len() - ny.div_ceil(TILE);
        pencils[slab..]
            .iter_mut()
            .zip(plane.chunks_mut(TILE * nz))
            .for_each(|(pencil, lines)| pencil.planes.push(lines));
    }
    pencils
}

/// `sums += weight · values`, which the compiler vectorises.
#[inline(always)]
fn add_scaled<T: Real>(sums: &mut [T], weight: T, values: &[T]) {
    for (sum, &value) in sums.iter_mut().zip(values) {
        *sum += weight * value;
    }
}

/// Evaluates `$body` with `$name` as a constant equal to `$degree`, so that polynomials unroll.
macro_rules! with_degree {
    ($degree:expr, $name:ident => $body:expr) => {
        $crate::cpu::with_degree!(@among $degree, $name, $body, 3 4 5 7 9)
    };
    (@among $degree:expr, $name:ident, $body:expr, $($value:literal)*) => {
        match $degree {
            $($value => {
                const $name: usize = $value;
                $body
            })*
            other => unreachable!("no scheme has degree {other}"),
        }
    };
}
use with_degree;
