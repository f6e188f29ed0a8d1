//! The sum over all pairs, in double precision. A lane owns one target.

use consort_sdk::simd::*;
use consort_sdk::{Buffer, Host, Result, vectorized};

use super::ewald::PeriodicSum;
use crate::evaluation::Solver;
use crate::ewald::Ewald;
use crate::geometry::Point;
use crate::interaction::Direct;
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
            let sum = Sum::new(host, &inputs, values.len(), 0.0)?;
            // A huge map takes longer tasks, and not millions of them.
            let chunk = sum.targets_per_task().max(values.len() >> 18);
            return host.parallel_tracked("msm: exact map", values.chunks_mut(chunk), |task, values| {
                let positions: Vec<_> =
                    (task * chunk..).take(values.len()).map(|index| inputs.targets.position(index)).collect();
                let mut samples = vec![Sample::default(); values.len()];
                sum.at::<false>(&positions, &mut samples);
                values
                    .iter_mut()
                    .zip(samples)
                    .for_each(|(value, sample)| *value = T::from_f64(sample.values[0]));
            });
        };
        let (potentials, fields) = values.split_at_mut(targets.len());
        for ((potential, field), sample) in potentials
            .iter_mut()
            .zip(fields.as_chunks_mut::<3>().0)
            .zip(exact_at(host, &inputs, targets, 0.0)?)
        {
            [*potential, field[0], field[1], field[2]] = sample.values.map(T::from_f64);
        }
        Ok(())
    }
}

/// An Ewald sum stops at `accuracy`; zero asks for all that doubles hold.
pub fn exact_at(host: &Host, inputs: &Inputs, targets: &[Point], accuracy: f64) -> Result<Vec<Sample>> {
    let inputs = Inputs {
        bounds: inputs.bounds.union(crate::geometry::Bounds::of(targets.iter().copied())),
        ..*inputs
    };
    let (sum, mut samples) =
        (Sum::new(host, &inputs, targets.len(), accuracy)?, vec![Sample::default(); targets.len()]);
    let tasks = targets.chunks(sum.targets_per_task()).zip(samples.chunks_mut(sum.targets_per_task()));
    host.parallel_tracked("msm: exact sum", tasks, |_, (targets, samples)| sum.at::<true>(targets, samples))?;
    Ok(samples)
}

struct Sum<'a> {
    inputs: &'a Inputs<'a>,
    direct: Direct<f64>,
    periodic: Option<PeriodicSum>,
}

impl<'a> Sum<'a> {
    fn new(host: &Host, inputs: &'a Inputs, targets: usize, accuracy: f64) -> Result<Self> {
        let periodic = (!inputs.cell.is_open())
            .then(|| PeriodicSum::new(host, inputs, Ewald::new(inputs.split(targets, accuracy))?));
        Ok(Self {
            inputs,
            direct: inputs.interaction.direct(1.0, f64::INFINITY, inputs.among_atoms),
            periodic: periodic.transpose()?,
        })
    }

    fn targets_per_task(&self) -> usize {
        (PAIRS_PER_TASK / if self.periodic.is_some() { 2048 } else { 1 })
            .div_ceil(self.inputs.atoms.len())
            .next_multiple_of(8)
    }

    /// Without `WHOLE`, only the potential is sure.
    fn at<const WHOLE: bool>(&self, targets: &[Point], samples: &mut [Sample]) {
        match &self.periodic {
            Some(periodic) => {
                vectorized!(simd => periodic.sum(simd, self.inputs, &self.direct, targets, samples))
            }
            None => {
                vectorized!(simd => open_sum::<_, WHOLE>(simd, self.inputs, &self.direct, targets, samples))
            }
        }
    }
}

/// x, y and z of up to a vector's worth of positions. The last fills any spare lanes.
#[inline(always)]
pub fn lanes_of<S: Simd>(simd: S, positions: &[Point]) -> [S::f64s; 3] {
    [0, 1, 2].map(|k| S::f64s::from_fn(simd, |lane| positions[lane.min(positions.len() - 1)][k]))
}

#[inline(always)]
fn open_sum<S: Simd, const WHOLE: bool>(
    simd: S,
    inputs: &Inputs,
    direct: &Direct<f64>,
    targets: &[Point],
    samples: &mut [Sample],
) {
    for (targets, samples) in targets.chunks(S::f64s::LEN).zip(samples.chunks_mut(S::f64s::LEN)) {
        let [x, y, z] = lanes_of(simd, targets);
        let (mut sums, mut nearest) = ([S::f64s::splat(simd, 0.0); 4], S::f64s::splat(simd, f64::INFINITY));
        for (atom, &charge) in inputs.atoms.iter().zip(inputs.charges) {
            let (dx, dy, dz) = (x - atom[0], y - atom[1], z - atom[2]);
            let squared = dx.mul_add(dx, dy.mul_add(dy, dz * dz));
            let [value, push] = direct.at(simd, squared);
            sums[0] = value.mul_add(charge, sums[0]);
            if WHOLE {
                let push = push * charge;
                (sums[1], sums[2], sums[3]) =
                    (push.mul_add(dx, sums[1]), push.mul_add(dy, sums[2]), push.mul_add(dz, sums[3]));
                nearest = nearest.min(squared);
            }
        }
        for (lane, sample) in samples.iter_mut().enumerate() {
            let values = [sums[0][lane], sums[1][lane], sums[2][lane], sums[3][lane]];
            *sample = Sample {
                values: values.map(|value| value * direct.amplitude),
                nearest: nearest[lane].sqrt(),
            };
        }
    }
}
