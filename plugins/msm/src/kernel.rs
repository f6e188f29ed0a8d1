//! The split of an interaction into a short-range part and smooth ones.

use consort_sdk::simd::Real;

use crate::interaction::{Direct, Interaction, Law};

/// The highest degree of a softened kernel.
pub const MAX_DEGREE: usize = 9;

/// The bare law beyond a cutoff; within it, the law's Taylor polynomial in r² about the cutoff.
pub struct Softened {
    interaction: Interaction,
    pub cutoff: f64,
    /// Of the powers of (r/cutoff)² − 1.
    taylor: Vec<f64>,
}

impl Softened {
    pub fn new(interaction: Interaction, cutoff: f64, degree: usize) -> Self {
        let x = if let Law::Screened(kappa) = interaction.law { kappa * cutoff } else { 0.0 };
        // The reverse Bessel polynomials in x, which for Coulomb's law are the odd double factorials.
        let (mut bessel, mut factor) = ([1.0, 1.0 + x], interaction.bare(cutoff * cutoff)[0]);
        let mut taylor = Vec::new();
        for k in (0..=degree).map(|k| k as f64) {
            if interaction.law == Law::InverseSquare {
                taylor.push(factor);
                factor = -factor;
            } else {
                taylor.push(factor * bessel[0]);
                (bessel, factor) =
                    ([bessel[1], (2.0 * k + 3.0) * bessel[1] + x * x * bessel[0]], factor * -0.5 / (k + 1.0));
            }
        }
        Self { interaction, cutoff, taylor }
    }

    /// Its value at a squared distance.
    pub fn value(&self, squared: f64) -> f64 {
        let offset = squared / (self.cutoff * self.cutoff) - 1.0;
        if offset >= 0.0 {
            self.interaction.bare(squared)[0]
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
    pub fn short_range<T: Real>(&self, among_atoms: bool) -> ShortRange<T> {
        let amplitude = self.interaction.direct::<f64>(self.cutoff, 0.0, among_atoms).amplitude;
        let mut powers = [0.0; MAX_DEGREE + 1];
        for term in self.taylor.iter().rev() {
            // Horner's rule on polynomials: times (s − 1), plus the term.
            powers =
                std::array::from_fn(|k| if k == 0 { -term / amplitude } else { powers[k - 1] } - powers[k]);
        }
        ShortRange {
            cutoff: self.cutoff,
            polynomial: powers.map(T::from_f64),
            direct: self.interaction.direct(self.cutoff, 1.0, among_atoms),
        }
    }
}

/// Within the cutoff a pair adds q·amplitude·(`direct` + Σ `polynomial[k]`·r^2k), with r in cutoffs.
pub struct ShortRange<T> {
    pub cutoff: f64,
    pub polynomial: [T; MAX_DEGREE + 1],
    pub direct: Direct<T>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::interaction::Shape;

    fn softened(law: Law, degree: usize) -> Softened {
        Softened::new(Interaction { law, shape: Shape::Point, permittivity: 1.0 }, 4.0, degree)
    }

    #[test]
    fn the_quadratic_softening_is_the_published_one() {
        assert_eq!(
            softened(Law::Coulomb, 2).short_range::<f64>(false).polynomial[..4],
            [-15.0 / 8.0, 5.0 / 4.0, -3.0 / 8.0, 0.0]
        );
    }

    #[test]
    fn each_law_is_followed_just_inside_the_cutoff() {
        for (law, right) in [
            (Law::Coulomb, 1.0 / 3.9),
            (Law::Screened(0.3), (-0.3f64 * 3.9).exp() / 3.9),
            (Law::InverseSquare, 1.0 / 15.21),
        ] {
            assert!((softened(law, 9).value(15.21) / right - 1.0).abs() < 1e-12);
        }
    }
}
