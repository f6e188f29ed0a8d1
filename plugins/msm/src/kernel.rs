//! The interaction, and its split into a short-range part and smooth ones.

use consort_sdk::bytemuck::{Pod, Zeroable};
use consort_sdk::simd::Real;

/// A target closer than this to an atom, in Å, is on it, and sees only the others.
pub const CONTACT: f64 = 1e-4;

/// The highest degree of a softened kernel.
pub const MAX_DEGREE: usize = 9;

/// 1/r beyond a cutoff; within it, the Taylor polynomial in r² about the cutoff.
pub struct Softened {
    cutoff: f64,
    /// Of the powers of (r/cutoff)² − 1.
    taylor: Vec<f64>,
}

impl Softened {
    pub fn new(cutoff: f64, degree: usize) -> Self {
        let next = |term: &mut f64, k: usize| {
            Some(std::mem::replace(term, *term * -(k as f64 + 0.5) / (k as f64 + 1.0)))
        };
        Self { cutoff, taylor: (0..=degree).scan(1.0 / cutoff, next).collect() }
    }

    /// Its value at a squared distance.
    pub fn value(&self, squared: f64) -> f64 {
        let offset = squared / (self.cutoff * self.cutoff) - 1.0;
        if offset >= 0.0 {
            1.0 / squared.sqrt()
        } else {
            self.taylor.iter().rev().fold(0.0, |sum, term| sum * offset + term)
        }
    }

    /// Its derivative by the squared distance, within the cutoff.
    pub fn slope(&self, squared: f64) -> f64 {
        let offset = squared / (self.cutoff * self.cutoff) - 1.0;
        let terms = self.taylor.iter().enumerate().skip(1).rev();
        terms.fold(0.0, |sum, (power, term)| sum * offset + power as f64 * term) / (self.cutoff * self.cutoff)
    }

    /// What is left for the pairs within the cutoff, in the form that the fast paths evaluate.
    pub fn short_range<T: Real>(&self) -> ShortRange<T> {
        let mut powers = [0.0; MAX_DEGREE + 1];
        for term in self.taylor.iter().rev() {
            // Horner's rule on polynomials: times (s − 1), plus the term.
            powers =
                std::array::from_fn(|k| if k == 0 { -term * self.cutoff } else { powers[k - 1] } - powers[k]);
        }
        let contact_squared = T::from_f64((CONTACT / self.cutoff).powi(2));
        ShortRange {
            cutoff: self.cutoff,
            polynomial: powers.map(T::from_f64),
            contact_squared,
            unused: T::default(),
        }
    }
}

/// Within the cutoff a pair adds q·(1/r + Σ `polynomial[k]`·r^2k), with r in cutoffs. It mirrors
/// the struct in `kernels/msm/multilevel.cuh`.
#[repr(C, packed)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct ShortRange<T> {
    pub cutoff: f64,
    pub polynomial: [T; MAX_DEGREE + 1],
    pub contact_squared: T,
    unused: T,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quadratic_softening_is_the_published_one() {
        let softened = Softened::new(4.0, 2);
        assert_eq!(
            { softened.short_range::<f64>().polynomial }[..4],
            [-15.0 / 8.0, 5.0 / 4.0, -3.0 / 8.0, 0.0]
        );
        assert_eq!(softened.value(0.0), 15.0 / 32.0);
        assert_eq!(softened.slope(16.0), -0.5 / 64.0);
    }
}
