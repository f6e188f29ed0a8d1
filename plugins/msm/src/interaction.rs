//! The potential of one charge: its law, and its shape near the centre.

use std::f64::consts::FRAC_2_SQRT_PI;

use consort_sdk::simd::*;

use crate::series::{self, Series};

/// A target closer than this to an atom, in Å, is on it, and sees only the others.
pub const CONTACT: f64 = 1e-4;

/// erfc of this is below 1e-14.
pub const GAUSSIAN_END: f64 = 5.6;

#[derive(Clone, Copy, PartialEq)]
pub enum Law {
    Coulomb,
    /// e^(−κr)/r, with κ.
    Screened(f64),
    InverseSquare,
}

/// Each but the first has its radius.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Point,
    Clamped(f64),
    Sphere(f64),
    Gaussian(f64),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Interaction {
    pub law: Law,
    pub shape: Shape,
    pub permittivity: f64,
}

/// erf(βr)/r and its push, from the squared distance.
pub fn gaussian(beta: f64, squared: f64) -> [f64; 2] {
    let (r, x_squared) = (squared.sqrt(), beta * beta * squared);
    if x_squared < 1e-4 {
        // The closed form's two parts cancel here.
        let series = [
            1.0 - x_squared / 3.0 + x_squared.powi(2) / 10.0,
            beta * beta * (2.0 / 3.0 - 0.4 * x_squared + x_squared.powi(2) / 7.0),
        ];
        return series.map(|sum| FRAC_2_SQRT_PI * beta * sum);
    }
    let value = libm::erf(beta * r) / r;
    [value, (value - FRAC_2_SQRT_PI * beta * (-x_squared).exp()) / squared]
}

impl Interaction {
    /// A unit point charge's potential at a squared distance, and its push: the field over the arm.
    pub fn bare(&self, squared: f64) -> [f64; 2] {
        let r = squared.sqrt();
        let pair = match self.law {
            Law::Coulomb => [1.0 / r, 1.0 / (r * squared)],
            Law::Screened(kappa) => {
                [1.0, (1.0 + kappa * r) / squared].map(|factor| factor * (-kappa * r).exp() / r)
            }
            Law::InverseSquare => [1.0 / squared, 2.0 / (squared * squared)],
        };
        pair.map(|part| part / self.permittivity)
    }

    /// The same with the charge's shape. Only point charges, or `among_atoms`, drop a charge on the target.
    pub fn shaped(&self, squared: f64, among_atoms: bool) -> [f64; 2] {
        match self.shape {
            _ if squared < self.contact(among_atoms).powi(2) => [0.0; 2],
            Shape::Clamped(radius) if squared < radius * radius => [self.bare(radius * radius)[0], 0.0],
            Shape::Sphere(radius) if squared < radius * radius => {
                [(3.0 - squared / (radius * radius)) / (2.0 * radius), radius.powi(-3)]
                    .map(|part| part / self.permittivity)
            }
            Shape::Gaussian(radius) => gaussian(1.0 / radius, squared).map(|part| part / self.permittivity),
            _ => self.bare(squared),
        }
    }

    fn contact(&self, among_atoms: bool) -> f64 {
        if among_atoms || self.shape == Shape::Point { CONTACT } else { 0.0 }
    }

    /// Beyond this, the shape changes the potential by less than `accuracy` of it.
    pub fn core(&self, accuracy: f64) -> f64 {
        match self.shape {
            Shape::Point => 0.0,
            Shape::Clamped(radius) | Shape::Sphere(radius) => radius,
            Shape::Gaussian(radius) => radius * (-accuracy.ln()).sqrt().clamp(3.2, GAUSSIAN_END),
        }
    }

    /// The form that the fast paths evaluate, with distances in units of `unit`. The shape ends at `reach` units.
    pub fn direct<T: Real>(&self, unit: f64, reach: f64, among_atoms: bool) -> Direct<T> {
        let amplitude =
            1.0 / (self.permittivity * if self.law == Law::InverseSquare { unit * unit } else { unit });
        let core_squared = (self.core(0.0) / unit).min(reach).powi(2);
        let accuracy = if size_of::<T>() == 4 { 1e-8 } else { 0.0 };
        let shape = |squared: f64| self.shaped(squared * unit * unit, false)[0] / amplitude;
        Direct {
            law: self.law,
            amplitude: T::from_f64(amplitude),
            contact_squared: T::from_f64((self.contact(among_atoms) / unit).powi(2)),
            decay: T::from_f64(if let Law::Screened(kappa) = self.law { kappa * unit } else { 0.0 }),
            core_squared: T::from_f64(core_squared),
            core: if core_squared > 0.0 {
                Series::fit(core_squared, accuracy, shape)
            } else {
                Series::empty()
            },
        }
    }
}

/// One pair's potential and push, less the common factor `amplitude`.
#[derive(Clone, Copy)]
pub struct Direct<T> {
    pub law: Law,
    pub amplitude: T,
    pub contact_squared: T,
    decay: T,
    core_squared: T,
    pub core: Series<T>,
}

impl<T: Real> Direct<T> {
    /// Whether it is just 1/r, for which the map has a quicker loop.
    pub fn is_plain(&self) -> bool {
        self.law == Law::Coulomb && self.core.terms == 0
    }

    #[inline(always)]
    pub fn at<S: Simd>(&self, simd: S, squared: Vector<T, S>) -> [Vector<T, S>; 2] {
        let inverse = T::rsqrt(simd, squared);
        let (inverse_squared, zero) = (inverse * inverse, splat(simd, T::default()));
        let (mut value, mut push) = match self.law {
            Law::Coulomb => (inverse, inverse * inverse_squared),
            Law::InverseSquare => (inverse_squared, inverse_squared * (inverse_squared + inverse_squared)),
            Law::Screened(_) => {
                let value = exp::<S, T>(simd, squared * inverse * -self.decay) * inverse;
                (value, value * inverse * (inverse + self.decay))
            }
        };
        if self.core.terms > 0 && squared.simd_lt(self.core_squared).any_true() {
            let (inside, core) = (squared.simd_lt(self.core_squared), self.core.at(simd, squared));
            (value, push) = (inside.select(core[0], value), inside.select(core[1], push));
        }
        let touches = squared.simd_lt(self.contact_squared);
        [touches.select(zero, value), touches.select(zero, push)]
    }

    /// As the struct in `kernels/msm/pair.cuh`.
    pub fn packed(&self) -> [T; 4 + series::PACKED] {
        let mut all = [self.amplitude, self.contact_squared, self.decay, self.core_squared]
            .into_iter()
            .chain(self.core.packed());
        std::array::from_fn(|_| all.next().unwrap_or_default())
    }
}
