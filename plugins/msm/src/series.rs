//! Smooth functions of the squared distance as Chebyshev series, which vectorise where erf does not.

use std::f64::consts::PI;

use consort_sdk::simd::*;

pub const MAX_TERMS: usize = 44;

/// The reals that [`Series::packed`] gives. It mirrors the struct in `kernels/msm/pair.cuh`.
pub const PACKED: usize = 1 + 2 * MAX_TERMS;

#[derive(Clone, Copy)]
pub struct Series<T> {
    pub terms: usize,
    /// Takes a squared distance to [0, 2].
    scale: T,
    values: [T; MAX_TERMS],
    /// Of −2 times the derivative, which times the arm is the field.
    pushes: [T; MAX_TERMS],
}

impl<T: Real> Series<T> {
    pub fn empty() -> Self {
        Self {
            terms: 0,
            scale: T::default(),
            values: [T::default(); MAX_TERMS],
            pushes: [T::default(); MAX_TERMS],
        }
    }

    /// Fits `function` from zero to `end`, and drops the terms below `accuracy` of the first.
    pub fn fit(end: f64, accuracy: f64, function: impl Fn(f64) -> f64) -> Self {
        let angle = |node: usize| PI * (node as f64 + 0.5) / MAX_TERMS as f64;
        let samples: [f64; MAX_TERMS] =
            std::array::from_fn(|node| function(0.5 * end * (1.0 + angle(node).cos())));
        let term = |k: usize| {
            (0..MAX_TERMS).map(|node| samples[node] * (k as f64 * angle(node)).cos()).sum::<f64>() * 2.0
                / MAX_TERMS as f64
        };
        let mut values: [f64; MAX_TERMS] = std::array::from_fn(term);
        let terms = 1 + values
            .iter()
            .rposition(|value| value.abs() > accuracy.max(3e-15) * values[0].abs())
            .unwrap_or(0);
        values[terms..].fill(0.0);
        let mut slopes = [0.0; MAX_TERMS + 1];
        (1..terms).rev().for_each(|k| slopes[k - 1] = slopes[k + 1] + 2.0 * k as f64 * values[k]);
        (values[0], slopes[0]) = (0.5 * values[0], 0.5 * slopes[0]);
        Self {
            terms,
            scale: T::from_f64(2.0 / end),
            values: values.map(T::from_f64),
            pushes: std::array::from_fn(|k| T::from_f64(-4.0 / end * slopes[k])),
        }
    }

    /// The value and the push, by Clenshaw's recurrence.
    #[inline(always)]
    pub fn at<S: Simd>(&self, simd: S, squared: Vector<T, S>) -> [Vector<T, S>; 2] {
        let (one, zero) = (T::from(1u8), splat(simd, T::default()));
        let x = (squared * self.scale - one).min(splat(simd, one));
        let (twice, mut value, mut push) = (x + x, (zero, zero), (zero, zero));
        for k in (1..self.terms).rev() {
            value = (twice.mul_add(value.0, splat(simd, self.values[k]) - value.1), value.0);
            push = (twice.mul_add(push.0, splat(simd, self.pushes[k]) - push.1), push.0);
        }
        [x.mul_add(value.0, self.values[0]) - value.1, x.mul_add(push.0, self.pushes[0]) - push.1]
    }

    pub fn packed(&self) -> impl Iterator<Item = T> + use<T> {
        [self.scale].into_iter().chain(self.values).chain(self.pushes)
    }
}

impl Series<f64> {
    /// [`Series::at`] for one distance.
    pub fn at_one(&self, squared: f64) -> [f64; 2] {
        let x = (squared * self.scale - 1.0).min(1.0);
        [&self.values, &self.pushes].map(|terms| {
            let (last, before) = terms[1..self.terms]
                .iter()
                .rev()
                .fold((0.0, 0.0), |(last, before), term| (2.0 * x * last + term - before, last));
            x * last + terms[0] - before
        })
    }
}
