//! The potential and field at scattered targets. A lane owns one, and neighbours in cell order
//! share a list of sources.

use std::array::from_fn;

use consort_sdk::simd::*;
use consort_sdk::{Host, Result, vectorized};

use super::sources::{Nearby, Sources};
use super::with_degree;
use crate::geometry::{Bounds, Point};
use crate::kernel::ShortRange;
use crate::lattice::GROUP_CELLS;
use crate::spline::{MAX_ORDER, Pieces, first_node};

const TARGETS_PER_TASK: usize = 256;
const GROUP: usize = 2 * MAX_LANES;

pub struct Job<'a, T> {
    pub sources: &'a Sources<'a>,
    pub pieces: &'a Pieces<T>,
    /// On the finest lattice.
    pub potentials: &'a [T],
    pub targets: &'a [Point],
    /// Each target's cell.
    pub keys: &'a [u32],
    pub among_atoms: bool,
}

impl<T: Real> Job<'_, T> {
    pub fn evaluate(&self, host: &Host, order: &[u32], values: &mut [T]) -> Result<()> {
        let hierarchy = self.sources.hierarchy;
        let range = hierarchy.softened(0).short_range(self.among_atoms);
        let mut sorted = host.buffer::<[T; 4]>("the sorted results", order.len())?;
        let sorted = sorted.overwrite()?;
        host.parallel_tracked("msm: points", order.chunks(TARGETS_PER_TASK).zip(sorted.chunks_mut(TARGETS_PER_TASK)), |_, (order, results)| {
            vectorized!(_ => self.interpolate(order, results));
            with_degree!(hierarchy.scheme.degree, DEGREE => vectorized!(simd => self.add_pairs::<_, DEGREE>(simd, &range, order, results)));
        })?;
        let (potentials, fields) = values.split_at_mut(order.len());
        for (&target, result) in order.iter().zip(sorted) {
            potentials[target as usize] = result[0];
            fields[3 * target as usize..][..3].copy_from_slice(&result[1..]);
        }
        Ok(())
    }

    #[inline(always)]
    fn target(&self, index: u32) -> Point {
        self.sources.hierarchy.frame.wrap(self.targets[index as usize])
    }

    /// From the lattice: the potential, and minus its gradient.
    #[inline(always)]
    fn interpolate(&self, order: &[u32], results: &mut [[T; 4]]) {
        let (pieces, hierarchy, zero) = (self.pieces, self.sources.hierarchy, T::default());
        let ([_, ny, nz], mut nodes) = (hierarchy.levels[0].shape(), [[0; MAX_ORDER]; 3]);
        for (&target, result) in order.iter().zip(results) {
            let at = hierarchy.frame.nodes(self.target(target));
            for (axis, nodes) in nodes.iter_mut().enumerate() {
                (first_node(pieces.order, at[axis])..)
                    .zip(&mut nodes[..pieces.order])
                    .for_each(|(node, index)| *index = hierarchy.index(0, axis, node) as usize);
            }
            let weights = [pieces.weights(at[0]), pieces.weights(at[1]), pieces.weights(at[2])];
            let slopes = [pieces.slopes(at[0]), pieces.slopes(at[1]), pieces.slopes(at[2])];
            let mut sums = [zero; 4];
            for (i, x) in nodes[0][..pieces.order].iter().enumerate() {
                let mut plane = [zero; 3];
                for (j, y) in nodes[1][..pieces.order].iter().enumerate() {
                    let line = &self.potentials[(x * ny + y) * nz..];
                    let taps = nodes[2][..pieces.order].iter().zip(&weights[2]).zip(&slopes[2]);
                    let (value, slope) = taps.fold((zero, zero), |sums, ((&z, &weight), &slope)| {
                        (sums.0 + weight * line[z], sums.1 + slope * line[z])
                    });
                    plane = [
                        plane[0] + weights[1][j] * value,
                        plane[1] + slopes[1][j] * value,
                        plane[2] + weights[1][j] * slope,
                    ];
                }
                let terms = [
                    weights[0][i] * plane[0],
                    slopes[0][i] * plane[0],
                    weights[0][i] * plane[1],
                    weights[0][i] * plane[2],
                ];
                sums = from_fn(|k| sums[k] + terms[k]);
            }
            let [x, y, z] =
                hierarchy.frame.field([sums[1], sums[2], sums[3]].map(T::to_f64)).map(T::from_f64);
            *result = [sums[0], x, y, z];
        }
    }

    #[inline(always)]
    fn add_pairs<S: Simd, const DEGREE: usize>(
        &self,
        simd: S,
        range: &ShortRange<T>,
        mut order: &[u32],
        mut results: &mut [[T; 4]],
    ) {
        let (column_cells, per_cutoff) = (self.sources.hierarchy.cells.counts[2] as u32, 1.0 / range.cutoff);
        let mut nearby = Nearby::default();
        while let Some(&leader) = order.first() {
            // Targets far apart go in separate groups, so that the box around each stays small.
            let first_key = self.keys[leader as usize];
            let end_key = (first_key + GROUP_CELLS).min((first_key / column_cells + 1) * column_cells);
            let count =
                order.iter().take(GROUP).take_while(|&&target| self.keys[target as usize] < end_key).count();
            let (group, sums);
            ((group, order), (sums, results)) = (order.split_at(count), results.split_at_mut(count));
            let bounds = Bounds::of(group.iter().map(|&target| self.target(target)));
            self.sources.find(bounds, &mut nearby);

            let (centre, mut columns) = (bounds.centre(), [[T::default(); GROUP]; 3]);
            for (lane, &target) in group.iter().enumerate() {
                (0..3).for_each(|k| {
                    columns[k][lane] = T::from_f64((self.target(target)[k] - centre[k]) * per_cutoff)
                });
            }
            for first in (0..count).step_by(Vector::<T, S>::LEN) {
                let targets = [
                    load(simd, &columns[0], first),
                    load(simd, &columns[1], first),
                    load(simd, &columns[2], first),
                ];
                let near = sum_pairs::<S, T, DEGREE>(simd, range, targets, &nearby);
                for (k, near) in near.iter().enumerate() {
                    let scale = range.direct.amplitude * T::from_f64(if k == 0 { 1.0 } else { per_cutoff });
                    sums[first..]
                        .iter_mut()
                        .zip(near.as_slice())
                        .for_each(|(sums, &near)| sums[k] += near * scale);
                }
            }
        }
    }
}

/// The potential and field at each lane's target, in cutoffs.
#[inline(always)]
fn sum_pairs<S: Simd, T: Real, const DEGREE: usize>(
    simd: S,
    range: &ShortRange<T>,
    targets: [Vector<T, S>; 3],
    nearby: &Nearby<T>,
) -> [Vector<T, S>; 4] {
    let polynomial = range.polynomial;
    let (zero, one) = (splat(simd, T::default()), splat(simd, T::from(1u8)));
    let ([xs, ys, zs, charges], mut sums) = (&nearby.columns, [zero; 4]);
    for (((&x, &y), &z), &charge) in xs[..nearby.len].iter().zip(ys).zip(zs).zip(charges) {
        let (dx, dy, dz) = (targets[0] - x, targets[1] - y, targets[2] - z);
        let squared = dx.mul_add(dx, dy.mul_add(dy, dz * dz)).min(one);
        let mut slope = splat(simd, polynomial[DEGREE]);
        let mut term = slope.mul_add(squared, polynomial[DEGREE - 1]);
        for &coefficient in polynomial[..DEGREE - 1].iter().rev() {
            (slope, term) = (slope.mul_add(squared, term), term.mul_add(squared, coefficient));
        }
        let [direct, direct_push] = range.direct.at(simd, squared);
        // Past the cutoff the two parts cancel only to rounding, which a long arm would magnify.
        let charge = squared.simd_lt(one).select(splat(simd, charge), zero);
        let push = charge * slope.mul_add(T::from(-2i8), direct_push);
        sums = [
            charge.mul_add(direct + term, sums[0]),
            push.mul_add(dx, sums[1]),
            push.mul_add(dy, sums[2]),
            push.mul_add(dz, sums[3]),
        ];
    }
    sums
}
