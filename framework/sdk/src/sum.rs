//! Sums that do not depend on the order of their terms.
//!
//! Each term is rounded to a fixed point, held in two integers, and integers add exactly.
//! `FixedSum` in `kernels/prelude.cuh` is the GPU's twin and gives the same bits.

use bytemuck::{Pod, Zeroable};

/// The fixed point for a sum whose terms have a known bound and number.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct FixedScale {
    /// Takes a term to units of the high word.
    high: f64,
    /// Takes what is left to units of the low word.
    low: f64,
}

/// A running sum in the fixed point of a [`FixedScale`]. It starts as its default.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct FixedSum {
    high: i64,
    low: i64,
}

/// A whole number below 2⁶³, by halves: AVX2 and NEON lack the conversion, or Rust's is too careful to vectorise.
#[inline(always)]
fn integer(whole: f64) -> i64 {
    // Adding it leaves the nearest integer in the lowest bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    const HALF: f64 = (1u64 << 32) as f64;
    let upper = whole / HALF + ROUNDER;
    let lower = whole - (upper - ROUNDER) * HALF + ROUNDER;
    (upper.to_bits() << 32).wrapping_add(lower.to_bits()).wrapping_sub(ROUNDER.to_bits()) as i64
}

impl FixedScale {
    /// For up to `terms` finite terms no larger than `bound`. A billion keep 64 bits below the bound.
    pub fn new(bound: f64, terms: usize) -> Self {
        let bits = 61 - terms.max(1).ilog2() as i32;
        let magnitude = ((bound.abs().to_bits() >> 52) as i32) - 1022;
        let power = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
        Self { high: power((bits - magnitude).clamp(-1022, 1000)), low: power(bits) }
    }

    /// The two words of one term, for sums that are kept in atomic integers.
    #[inline]
    pub fn words(self, term: f64) -> [i64; 2] {
        let mut sum = FixedSum::default();
        self.add(&mut sum, term);
        [sum.high, sum.low]
    }

    /// The same for a finite term, in a way that vectorises inside [`vectorized!`](crate::vectorized), and is slow outside.
    #[inline(always)]
    pub fn words_in_lanes(self, term: f64) -> [i64; 2] {
        let scaled = term * self.high;
        let high = scaled.trunc();
        [integer(high), integer(((scaled - high) * self.low).trunc())]
    }

    /// What one in each word is worth.
    pub fn weights(self) -> [f64; 2] {
        [1.0 / self.high, 1.0 / self.high / self.low]
    }

    /// Adds a term to a sum.
    #[inline]
    pub fn add(self, sum: &mut FixedSum, term: f64) {
        let scaled = term * self.high;
        let high = scaled as i64;
        sum.high += high;
        sum.low += ((scaled - high as f64) * self.low) as i64;
    }

    /// A sum as a number.
    pub fn value(self, sum: FixedSum) -> f64 {
        let total = i128::from(sum.high) * self.low as i128 + i128::from(sum.low);
        total as f64 / self.low / self.high
    }
}

impl From<[i64; 2]> for FixedSum {
    #[inline(always)]
    fn from([high, low]: [i64; 2]) -> Self {
        Self { high, low }
    }
}

impl FixedSum {
    /// The sum of two that have the same scale.
    #[must_use]
    #[inline(always)]
    pub fn merge(self, other: Self) -> Self {
        Self { high: self.high + other.high, low: self.low + other.low }
    }
}

/// The sum of `terms`, the same in any order. It is not finite if a term is not.
pub fn fixed_sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    if terms.clone().any(|term| !term.is_finite()) {
        return terms.filter(|term| !term.is_finite()).sum();
    }
    let (bound, count) =
        terms.clone().fold((0.0, 0), |(bound, count), term| (term.abs().max(bound), count + 1));
    let scale = FixedScale::new(bound, count);
    let mut sum = FixedSum::default();
    terms.for_each(|term| scale.add(&mut sum, term));
    scale.value(sum)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cancellation_loses_nothing() {
        assert_eq!(fixed_sum([1e16, 1.0, -1e16, 0.25].into_iter()), 1.25);
        assert_eq!(fixed_sum([1e-300, 3e-300].into_iter()), 1e-300 + 3e-300);
        assert_eq!(fixed_sum([f64::MAX, -f64::MAX, f64::MAX].into_iter()), f64::MAX);
        assert_eq!(fixed_sum([].into_iter()), 0.0);
        assert!(fixed_sum([1.0, f64::NAN].into_iter()).is_nan());
    }

    #[test]
    fn lanes_give_the_same_words() {
        for (terms, n) in
            [1, 1000, 1 << 30].into_iter().flat_map(|terms| (-999..1000).map(move |n| (terms, n)))
        {
            let (scale, term) = (FixedScale::new(1.0, terms), (f64::from(n) / 999.0).powi(7));
            assert_eq!(scale.words_in_lanes(term), scale.words(term));
        }
    }

    #[test]
    fn order_does_not_matter() {
        let terms = (1..100_000).map(|n| 1.0 / (f64::from(n) * f64::from(n + 1)));
        let forward = fixed_sum(terms.clone());
        assert_eq!(forward.to_bits(), fixed_sum(terms.rev()).to_bits());
        // The series telescopes.
        assert!((forward - (1.0 - 1e-5)).abs() < 2e-16);
    }
}
