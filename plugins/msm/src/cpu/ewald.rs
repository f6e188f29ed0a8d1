//! The Ewald sum, in double precision. A lane owns one position.

use consort_sdk::simd::*;
use consort_sdk::{Host, Result, vectorized};

use super::exact::{Sample, lanes_of};
use crate::ewald::Ewald;
use crate::geometry::{Point, add_scaled, dot};
use crate::interaction::Direct;
use crate::model::Inputs;
use crate::series::Series;

/// The sources are summed in this many parts, whatever the threads, so that the bits are the same.
const PARTS: usize = 48;

pub struct PeriodicSum {
    ewald: Ewald,
    smooth: Series<f64>,
    shifts: Vec<Point>,
    /// Each wave's weight times Σ q·(cos, sin) of its phase at the sources.
    factors: Vec<[f64; 2]>,
    total_charge: f64,
}

impl PeriodicSum {
    pub fn new(host: &Host, inputs: &Inputs, ewald: Ewald) -> Result<Self> {
        let chunk = inputs.atoms.len().div_ceil(PARTS).max(256);
        let mut parts = vec![Vec::new(); inputs.atoms.len().div_ceil(chunk)];
        host.parallel_tracked(
            "msm: waves",
            inputs.atoms.chunks(chunk).zip(inputs.charges.chunks(chunk)).zip(&mut parts),
            |_, ((atoms, charges), part)| {
                *part = vectorized!(simd => structure_factors(simd, &ewald, atoms, charges));
            },
        )?;
        let factor = |wave: usize| {
            [0, 1].map(|k| ewald.waves[wave].weight * parts.iter().map(|part| part[wave][k]).sum::<f64>())
        };
        let (factors, split) = ((0..ewald.waves.len()).map(factor).collect(), ewald.split);
        let shifts = split.cell.shifts(split.reach).collect();
        Ok(Self {
            smooth: split.smooth_series(),
            shifts,
            factors,
            total_charge: inputs.charges.iter().sum(),
            ewald,
        })
    }

    #[inline(always)]
    pub fn sum<S: Simd>(
        &self,
        simd: S,
        inputs: &Inputs,
        direct: &Direct<f64>,
        targets: &[Point],
        samples: &mut [Sample],
    ) {
        let (split, zero) = (&self.ewald.split, S::f64s::splat(simd, 0.0));
        for (targets, samples) in targets.chunks(S::f64s::LEN).zip(samples.chunks_mut(S::f64s::LEN)) {
            let at = lanes_of(simd, targets);
            let (mut sums, mut nearest) =
                ([zero + self.ewald.constant * self.total_charge, zero, zero, zero], zero + f64::INFINITY);
            for (atom, &charge) in inputs.atoms.iter().zip(inputs.charges) {
                let arm = [at[0] - atom[0], at[1] - atom[1], at[2] - atom[2]];
                let mut reduced = arm;
                for k in (0..3).filter(|&k| split.cell.periodic[k]) {
                    let (dual, axis) = (split.cell.duals[k], split.cell.axes[k]);
                    let whole =
                        arm[0].mul_add(dual[0], arm[1].mul_add(dual[1], arm[2] * dual[2])).round_ties_even();
                    reduced = [
                        whole.mul_add(-axis[0], reduced[0]),
                        whole.mul_add(-axis[1], reduced[1]),
                        whole.mul_add(-axis[2], reduced[2]),
                    ];
                }
                for shift in &self.shifts {
                    let (dx, dy, dz) = (reduced[0] + shift[0], reduced[1] + shift[1], reduced[2] + shift[2]);
                    let squared = dx.mul_add(dx, dy.mul_add(dy, dz * dz));
                    let within = squared.simd_lt(split.reach * split.reach);
                    nearest = nearest.min(squared);
                    if within.any_true() {
                        let (whole, part, charge) = (
                            direct.at(simd, squared),
                            self.smooth.at(simd, squared),
                            within.select(zero + charge, zero),
                        );
                        let push = charge * (whole[1] - part[1]);
                        sums = [
                            charge.mul_add(whole[0] - part[0], sums[0]),
                            push.mul_add(dx, sums[1]),
                            push.mul_add(dy, sums[2]),
                            push.mul_add(dz, sums[3]),
                        ];
                    }
                }
            }
            let mut phases = Phases::new(simd, &self.ewald, targets);
            for (wave, &[real, imaginary]) in self.ewald.waves.iter().zip(&self.factors) {
                let [cosine, sine] = phases.of(wave.index);
                let (push, [x, y, z]) = (sine.mul_add(real, cosine * -imaginary), wave.vector);
                sums = [
                    cosine.mul_add(real, sine.mul_add(imaginary, sums[0])),
                    push.mul_add(x, sums[1]),
                    push.mul_add(y, sums[2]),
                    push.mul_add(z, sums[3]),
                ];
            }
            for (lane, (sample, &target)) in samples.iter_mut().zip(targets).enumerate() {
                let mut values = [sums[0][lane], sums[1][lane], sums[2][lane], sums[3][lane]];
                for (&atom, charge) in
                    inputs.atoms.iter().zip(inputs.charges).take_while(|_| split.flat_axes() > 0)
                {
                    values
                        .iter_mut()
                        .zip(split.flat(add_scaled(target, -1.0, atom)))
                        .for_each(|(sum, part)| *sum += charge * part);
                }
                *sample = Sample {
                    values: values.map(|value| value * direct.amplitude),
                    nearest: nearest[lane].sqrt(),
                };
            }
        }
    }
}

#[inline(always)]
fn structure_factors<S: Simd>(simd: S, ewald: &Ewald, atoms: &[Point], charges: &[f64]) -> Vec<[f64; 2]> {
    let mut sums = vec![[S::f64s::splat(simd, 0.0); 2]; ewald.waves.len()];
    for (atoms, charges) in atoms.chunks(S::f64s::LEN).zip(charges.chunks(S::f64s::LEN)) {
        let (mut phases, charge) = (
            Phases::new(simd, ewald, atoms),
            S::f64s::from_fn(simd, |lane| charges.get(lane).copied().unwrap_or(0.0)),
        );
        for (wave, sum) in ewald.waves.iter().zip(&mut sums) {
            let [cosine, sine] = phases.of(wave.index);
            *sum = [cosine.mul_add(charge, sum[0]), sine.mul_add(charge, sum[1])];
        }
    }
    sums.iter().map(|sum| [sum[0].as_slice().iter().sum(), sum[1].as_slice().iter().sum()]).collect()
}

type Complex<S> = [Vector<f64, S>; 2];

/// e^(ik·x) for any wave, as products of powers of the three basic waves', which spares the sines.
struct Phases<S: Simd> {
    powers: [Vec<Complex<S>>; 3],
    /// The product for the last first two indices, which change seldom.
    last: ([i32; 2], Complex<S>),
}

impl<S: Simd> Phases<S> {
    #[inline(always)]
    fn new(simd: S, ewald: &Ewald, positions: &[Point]) -> Self {
        let one = [S::f64s::splat(simd, 1.0), S::f64s::splat(simd, 0.0)];
        let mut powers = [vec![one], vec![one], vec![one]];
        for (powers, basic) in powers.iter_mut().zip(ewald.basis) {
            let phase = |lane: usize| dot(basic, positions[lane.min(positions.len() - 1)]);
            powers.push([
                S::f64s::from_fn(simd, |lane| phase(lane).cos()),
                S::f64s::from_fn(simd, |lane| phase(lane).sin()),
            ]);
        }
        Self { powers, last: ([0; 2], one) }
    }

    #[inline(always)]
    fn power(&mut self, axis: usize, index: i32) -> Complex<S> {
        let powers = &mut self.powers[axis];
        while powers.len() <= index.unsigned_abs() as usize {
            powers.push(times::<S>(powers[powers.len() - 1], powers[1]));
        }
        let [cosine, sine] = powers[index.unsigned_abs() as usize];
        [cosine, if index < 0 { -sine } else { sine }]
    }

    #[inline(always)]
    fn of(&mut self, [i, j, k]: [i32; 3]) -> Complex<S> {
        if self.last.0 != [i, j] {
            self.last = ([i, j], times::<S>(self.power(0, i), self.power(1, j)));
        }
        times::<S>(self.power(2, k), self.last.1)
    }
}

#[inline(always)]
fn times<S: Simd>(a: Complex<S>, b: Complex<S>) -> Complex<S> {
    [a[0].mul_sub(b[0], a[1] * b[1]), a[0].mul_add(b[1], a[1] * b[0])]
}
