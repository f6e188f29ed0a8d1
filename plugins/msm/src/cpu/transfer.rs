//! Moves charges up the levels and potentials down, one axis at a time.

use consort_sdk::simd::Real;
use consort_sdk::{Host, vectorized};

use super::add_scaled;
use crate::lattice::{Hierarchy, Pass};
use crate::spline::transfer_weights;

const VALUES_PER_TASK: usize = 1 << 13;

pub fn restrict<T: Real>(
    host: &Host,
    hierarchy: &Hierarchy,
    charges: &mut [T],
    [first, second]: &mut [&mut [T]; 2],
) {
    for (fine, pair) in hierarchy.levels.windows(2).enumerate() {
        let (below, above) = charges.split_at_mut(pair[1].range().start);
        let [x, y, z] = hierarchy.passes(fine).map(|pass| Taps::new(pass, hierarchy.scheme.order, true));
        x.apply(host, &below[pair[0].range()], first, false);
        y.apply(host, first, second, false);
        z.apply(host, second, above, false);
    }
}

pub fn prolong<T: Real>(
    host: &Host,
    hierarchy: &Hierarchy,
    potentials: &mut [T],
    [first, second]: &mut [&mut [T]; 2],
) {
    for (fine, pair) in hierarchy.levels.windows(2).enumerate().rev() {
        let (below, above) = potentials.split_at_mut(pair[1].range().start);
        let [x, y, z] = hierarchy.passes(fine).map(|pass| Taps::new(pass, hierarchy.scheme.order, false));
        z.apply(host, above, second, false);
        y.apply(host, second, first, false);
        x.apply(host, first, &mut below[pair[0].range()], true);
    }
}

/// A pass as a sparse matrix: for each output along the axis, its inputs and their weights.
struct Taps<T> {
    rows: Vec<Vec<(usize, T)>>,
    outer: usize,
    inputs: usize,
    inner: usize,
}

impl<T: Real> Taps<T> {
    fn new(pass: Pass, order: usize, upwards: bool) -> Self {
        let (inputs, outputs) = if upwards { (pass.fine, pass.coarse) } else { (pass.coarse, pass.fine) };
        let (mut rows, weights) = (vec![Vec::new(); outputs as usize], transfer_weights(order));
        for coarse in 0..pass.coarse {
            for (fine, weight) in pass.under(coarse, &weights) {
                let (input, output) = if upwards { (fine, coarse) } else { (coarse, fine) };
                rows[output as usize].push((input as usize, T::from_f64(weight)));
            }
        }
        Self { rows, outer: pass.outer as usize, inputs: inputs as usize, inner: pass.inner as usize }
    }

    fn apply(&self, host: &Host, from: &[T], to: &mut [T], add: bool) {
        let lines_per_task = VALUES_PER_TASK.div_ceil(self.inner);
        let tasks = to[..self.outer * self.rows.len() * self.inner].chunks_mut(lines_per_task * self.inner);
        host.parallel_each(
            tasks,
            |task, to| vectorized!(_ => self.fill(from, task * lines_per_task, to, add)),
        );
    }

    #[inline(always)]
    fn fill(&self, from: &[T], first_line: usize, to: &mut [T], add: bool) {
        if !add {
            to.fill(T::default());
        }
        let (mut outer, mut row) = (first_line / self.rows.len(), first_line % self.rows.len());
        for line in to.chunks_mut(self.inner) {
            let (from, taps) = (&from[outer * self.inputs * self.inner..], &self.rows[row]);
            if let [single] = line {
                *single = taps.iter().fold(*single, |sum, &(input, weight)| sum + weight * from[input]);
            } else {
                for &(input, weight) in taps {
                    add_scaled(line, weight, &from[input * self.inner..]);
                }
            }
            (outer, row) = if row + 1 == self.rows.len() { (outer + 1, 0) } else { (outer, row + 1) };
        }
    }
}
