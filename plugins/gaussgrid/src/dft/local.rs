//! The short-range local part of the pseudopotentials: a polynomial in r² times a Gaussian on each atom.

use std::f64::consts::PI;

use consort_sdk::Result;

use super::cores::Cores;
use crate::analytic::{Gradients, Link, Potential, Product, pull};
use crate::cell::{Vector, dot, minus};
use crate::files::gth::COEFFICIENTS;
use crate::grid::{System, bins};
use crate::polynomial::{HIGHEST_DEGREE, INDICES};

/// A product of three Gaussians is dropped if its height is below e to the minus this.
const DECAY: f64 = 30.0;

pub struct Local<'a> {
    cores: Cores<'a>,
    /// For each atom, the cores round it and the ways to them.
    around: Vec<Vec<(usize, Vector)>>,
    /// For each kind, the exponent with which its most diffuse function fades as the widest core sees it.
    fading: Vec<f64>,
}

impl<'a> Local<'a> {
    pub fn new(system: &System, cores: Cores<'a>) -> Result<Self> {
        let widest = cores.pseudos.iter().map(|pseudo| 1.0 / pseudo.exponent).fold(0.0, f64::max);
        let widths = system
            .kinds
            .iter()
            .map(|kind| kind.primitives.iter().map(|own| 1.0 / own.exponent).fold(0.0, f64::max));
        let fading: Vec<_> = widths.map(|width| 1.0 / (width + 2.0 * widest)).collect();
        let least = fading.iter().copied().fold(f64::MAX, f64::min);
        let bins = bins(&system.settings.cell, cores.places, (DECAY / least).sqrt())?;
        let around = (0..cores.places.len()).map(|atom| {
            let mut found = Vec::new();
            bins.each_near(atom, 0, |other, offset, _| {
                if fading[cores.kind_of[atom]] * dot(offset, offset) < DECAY
                    && !cores.of(other).gth.coefficients.is_empty()
                {
                    found.push((other, offset));
                }
            });
            found
        });
        Ok(Self { cores, around: around.collect(), fading })
    }

    /// Adds the moments in the potential of one atom, which lies at `lever` from the product's centre. It says
    /// whether that reaches the product.
    fn add(&self, atom: usize, lever: Vector, product: &Product, degree: usize, moments: &mut [f64]) -> bool {
        let pseudo = self.cores.of(atom);
        let (coefficients, inverse) = (&pseudo.gth.coefficients, 1.0 / (product.exponent + pseudo.exponent));
        let decay = product.exponent * pseudo.exponent * inverse * dot(lever, lever);
        if product.decay + decay > DECAY {
            return false;
        }
        // Along each axis, the means of the powers of t times the powers of x², where x is in units of the radius.
        let (mut lines, orders) = ([[[0.0; HIGHEST_DEGREE + 2]; COEFFICIENTS]; 3], coefficients.len());
        for (lines, along) in lines.iter_mut().zip(lever) {
            let (mean, highest) = (along * pseudo.exponent * inverse, degree + 2 * orders - 2);
            (lines[0][0], lines[0][1]) = (1.0, mean);
            for power in 1..highest {
                lines[0][power + 1] =
                    mean * lines[0][power] + power as f64 * 0.5 * inverse * lines[0][power - 1];
            }
            for order in 1..orders {
                for power in 0..=highest - 2 * order {
                    let below = &lines[order - 1][power..];
                    lines[order][power] =
                        2.0 * pseudo.exponent * (below[2] - along * (2.0 * below[1] - along * below[0]));
                }
            }
        }
        const FACTORIALS: [f64; COEFFICIENTS] = [1.0, 1.0, 2.0, 6.0];
        let scale = (-decay).exp() * PI * inverse * (PI * inverse).sqrt();
        for &[a, b, c] in INDICES.powers.iter().take_while(|own| own.iter().sum::<usize>() < orders) {
            let weight = scale * coefficients[a + b + c] * FACTORIALS[a + b + c]
                / (FACTORIALS[a] * FACTORIALS[b] * FACTORIALS[c]);
            let (x, y, z) = (&lines[0][a], &lines[1][b], &lines[2][c]);
            moments
                .iter_mut()
                .zip(&INDICES.powers)
                .for_each(|(moment, &[i, j, k])| *moment += weight * x[i] * y[j] * z[k]);
        }
        true
    }
}

impl Potential for Local<'_> {
    type Near = Vec<(usize, Vector)>;

    fn near(&self, link: &Link) -> Option<Self::Near> {
        let [a, b] = link.atoms.map(|atom| self.fading[self.cores.kind_of[atom]]);
        let reaches = |(_, offset): &(usize, Vector)| {
            let other = minus(*offset, link.offset);
            a * dot(*offset, *offset) + b * dot(other, other) < DECAY
        };
        Some(Vec::from_iter(self.around[link.atoms[0]].iter().copied().filter(reaches)))
            .filter(|near| !near.is_empty())
    }

    fn moments(&self, near: &Self::Near, product: &Product, degree: usize, moments: &mut [f64]) {
        for &(atom, offset) in near {
            self.add(atom, minus(offset, product.shifts[0]), product, degree, moments);
        }
    }

    fn react(
        &self,
        near: &Self::Near,
        product: &Product,
        density: &[f64],
        moments: &mut [f64],
        gradients: &mut Gradients,
    ) {
        let mut own = vec![0.0; moments.len()];
        for &(atom, offset) in near {
            let lever = minus(offset, product.shifts[0]);
            if self.add(atom, lever, product, product.degree + 1, &mut own) {
                gradients.push(atom, lever, pull(density, product.exponent, &own).map(|own| -own));
                moments.iter_mut().zip(&mut own).for_each(|(moment, own)| *moment += std::mem::take(own));
            }
        }
    }
}
