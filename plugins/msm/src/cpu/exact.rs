//! The sum over all pairs, in double precision. A lane owns one target.

use consort_sdk::simd::*;
use consort_sdk::{Buffer, Host, Result, vectorized};

use crate::evaluation::Solver;
use crate::geometry::Point;
use crate::kernel::CONTACT;
use crate::model::{Inputs, Model, Targets};
use crate::params::TargetSet;

/// Enough work to be worth a task, and little enough to stop soon when asked.
const PAIRS_PER_TASK: usize = 1 << 19;

#[derive(Clone, Copy, Default)]
pub struct Sample {
    /// The potential and the field.
    pub values: [f64; 4],
    /// The distance to the nearest atom.
    pub nearest: f64,
}

pub struct Exact(pub TargetSet);

impl<T: Real> Solver<T> for Exact {
    fn solve(&mut self, host: &Host, model: &mut Model, values: &mut Buffer<T>) -> Result<()> {
        let (inputs, values) = (model.inputs(self.0)?, values.overwrite()?);
        let Targets::Points(targets) = inputs.targets else {
            // A huge map takes longer tasks, and not millions of them.
            let chunk = targets_per_task(&inputs).max(values.len() >> 18);
            return host.parallel_tracked("msm: exact map", values.chunks_mut(chunk), |task, values| {
                let positions: Vec<_> =
                    (task * chunk..).take(values.len()).map(|index| inputs.targets.position(index)).collect();
                let mut samples = vec![Sample::default(); values.len()];
                vectorized!(simd => sum::<_, false>(simd, &inputs, &positions, &mut samples));
                values
                    .iter_mut()
                    .zip(samples)
                    .for_each(|(value, sample)| *value = T::from_f64(sample.values[0]));
            });
        };
        let (potentials, fields) = values.split_at_mut(targets.len());
        for ((potential, field), sample) in
            potentials.iter_mut().zip(fields.as_chunks_mut::<3>().0).zip(exact_at(host, &inputs, targets)?)
        {
            [*potential, field[0], field[1], field[2]] = sample.values.map(T::from_f64);
        }
        Ok(())
    }
}

fn targets_per_task(inputs: &Inputs) -> usize {
    PAIRS_PER_TASK.div_ceil(inputs.atoms.len()).next_multiple_of(8)
}

pub fn exact_at(host: &Host, inputs: &Inputs, targets: &[Point]) -> Result<Vec<Sample>> {
    let (mut samples, chunk) = (vec![Sample::default(); targets.len()], targets_per_task(inputs));
    host.parallel_tracked(
        "msm: exact sum",
        targets.chunks(chunk).zip(samples.chunks_mut(chunk)),
        |_, (targets, samples)| {
            vectorized!(simd => sum::<_, true>(simd, inputs, targets, samples));
        },
    )?;
    Ok(samples)
}

/// Without `WHOLE`, only the potential.
#[inline(always)]
fn sum<S: Simd, const WHOLE: bool>(simd: S, inputs: &Inputs, targets: &[Point], samples: &mut [Sample]) {
    let zero = S::f64s::splat(simd, 0.0);
    for (targets, samples) in targets.chunks(S::f64s::LEN).zip(samples.chunks_mut(S::f64s::LEN)) {
        let [x, y, z] =
            [0, 1, 2].map(|k| S::f64s::from_fn(simd, |lane| targets[lane.min(targets.len() - 1)][k]));
        let (mut sums, mut nearest) = ([zero; 4], S::f64s::splat(simd, f64::INFINITY));
        for (atom, &charge) in inputs.atoms.iter().zip(inputs.charges) {
            let (dx, dy, dz) = (x - atom[0], y - atom[1], z - atom[2]);
            let squared = dx.mul_add(dx, dy.mul_add(dy, dz * dz));
            let direct = squared.simd_lt(CONTACT * CONTACT).select(zero, f64::rsqrt(simd, squared));
            sums[0] = direct.mul_add(charge, sums[0]);
            if WHOLE {
                let push = direct * direct * (direct * charge);
                (sums[1], sums[2], sums[3]) =
                    (push.mul_add(dx, sums[1]), push.mul_add(dy, sums[2]), push.mul_add(dz, sums[3]));
                nearest = nearest.min(squared);
            }
        }
        for (lane, sample) in samples.iter_mut().enumerate() {
            *sample = Sample {
                values: [sums[0][lane], sums[1][lane], sums[2][lane], sums[3][lane]],
                nearest: nearest[lane].sqrt(),
            };
        }
    }
}
