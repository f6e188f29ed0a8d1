//! Eight doubles at a time, whatever the processor's vectors hold.

pub use consort_sdk::simd::Simd;
use consort_sdk::simd::{SimdBase, SimdFloat, SimdFrom};
pub use fearless_simd::f64x8 as Lanes;

/// Eight doubles in a cache line.
#[repr(C, align(64))]
#[derive(Clone, Copy, Default)]
pub struct Row(pub [f64; 8]);

impl Row {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Lanes<S> {
        lanes(simd, self.0)
    }

    #[inline(always)]
    pub fn of<S: Simd>(values: Lanes<S>) -> Self {
        Self(values.into())
    }
}

#[inline(always)]
pub fn lanes<S: Simd>(simd: S, values: [f64; 8]) -> Lanes<S> {
    Lanes::simd_from(simd, values)
}

#[inline(always)]
pub fn all<S: Simd>(simd: S, value: f64) -> Lanes<S> {
    Lanes::splat(simd, value)
}

/// eˣ for x below 700. It stops falling at −700.
#[inline(always)]
pub fn exp<S: Simd>(simd: S, x: Lanes<S>) -> Lanes<S> {
    // ln 2 in two parts, the first so short that its multiples are exact.
    const LN_2: [f64; 2] = [0.693_359_375, -2.121_944_400_546_905_8e-4];
    // Adding this rounds to a whole number, and leaves that as a biased exponent in the lowest bits.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64 + 1023.0;
    const SERIES: [f64; 13] = {
        let (mut series, mut power) = ([1.0; 13], 1);
        while power < 13 {
            series[power] = series[power - 1] / power as f64;
            power += 1;
        }
        series
    };
    let x = x.max(-700.0);
    let biased = x.mul_add(std::f64::consts::LOG2_E, ROUNDER);
    let twos = biased - ROUNDER;
    let rest = twos.mul_add(-LN_2[1], twos.mul_add(-LN_2[0], x));
    // Even and odd powers apart, which halves the wait.
    let (square, mut even, mut odd) = (rest * rest, all(simd, SERIES[12]), all(simd, SERIES[11]));
    for power in [10, 8, 6, 4, 2] {
        (even, odd) = (even.mul_add(square, SERIES[power]), odd.mul_add(square, SERIES[power - 1]));
    }
    odd.mul_add(rest, even.mul_add(square, 1.0)) * Lanes::from_bits(biased.to_bits() << 52)
}
