//! The integrals between the functions of one atom and those of one image of another.

use std::array::from_fn;

use super::{Gradients, Potential};
use crate::basis::{Kind, Primitive};
use crate::cell::{Vector, dot, minus};
use crate::polynomial::{INDICES, Polynomial, at, terms};

pub struct Link<'a> {
    pub atoms: [usize; 2],
    pub kinds: [&'a Kind; 2],
    /// The first atom, and from it to the second.
    pub place: Vector,
    pub offset: Vector,
    /// Whether the second is not where it was given, but in another cell.
    pub is_image: bool,
}

/// The Gaussian of two primitives.
pub struct Product<'a> {
    primitives: [&'a Primitive; 2],
    pub exponent: f64,
    pub centre: Vector,
    /// From each atom to the centre.
    pub shifts: [Vector; 2],
    /// Minus the logarithm of its height.
    pub decay: f64,
    pub degree: usize,
}

fn zeros(room: &mut Vec<f64>, degree: usize) -> &mut [f64] {
    room.clear();
    room.resize(terms(degree), 0.0);
    room
}

/// Rewrites a polynomial about an atom as one about the centre.
fn shift(values: &mut [f64], degree: usize, by: Vector) {
    INDICES.shifts[degree].iter().for_each(|&[lower, upper, axis]| values[lower] += values[upper] * by[axis]);
}

/// The moments about an atom, up to a degree, of the Gaussian times a polynomial about the centre.
fn weigh<'a>(
    moments: &[f64],
    polynomial: &[f64],
    degree: usize,
    by: Vector,
    room: &'a mut Vec<f64>,
) -> &'a [f64] {
    let weighed = zeros(room, degree);
    for (own, products) in weighed.iter_mut().zip(&INDICES.products) {
        *own =
            polynomial.iter().zip(products).map(|(value, &product)| value * moments[product as usize]).sum();
    }
    INDICES.shifts[degree]
        .iter()
        .rev()
        .for_each(|&[lower, upper, axis]| weighed[upper] += weighed[lower] * by[axis]);
    weighed
}

/// The gradient, by its centre, of the integral of a polynomial times a Gaussian that has these moments.
pub fn pull(polynomial: &[f64], exponent: f64, moments: &[f64]) -> Vector {
    let mut sums = [0.0; 3];
    for (&value, powers) in polynomial.iter().zip(&INDICES.powers).filter(|term| *term.0 != 0.0) {
        for (axis, sum) in sums.iter_mut().enumerate() {
            let with = |power: usize| moments[at(from_fn(|k| if k == axis { power } else { powers[k] }))];
            let power = powers[axis];
            *sum += value * (2.0 * exponent * with(power + 1) - power as f64 * with(power.saturating_sub(1)));
        }
    }
    sums
}

impl Product<'_> {
    /// A part of the first primitive, about the centre.
    fn first<'a>(&self, part: &Polynomial, room: &'a mut Vec<f64>) -> &'a [f64] {
        room.clone_from(&part.values);
        shift(room, part.degree, self.shifts[0]);
        room
    }

    /// The second primitive's parts times a row of weights and the height, about the centre.
    fn partner<'a>(&self, weights: &[f64], height: f64, room: &'a mut Vec<f64>) -> &'a [f64] {
        let (other, sum) = (self.primitives[1], zeros(room, self.primitives[1].l));
        for (column, part) in &other.parts {
            sum.iter_mut()
                .zip(&part.values)
                .for_each(|(sum, value)| *sum += height * weights[*column] * value);
        }
        shift(sum, other.l, self.shifts[1]);
        sum
    }

    /// The polynomial that a block of weights gives the Gaussian, with its height.
    pub fn density<'a>(
        &self,
        weights: &[f64],
        stride: usize,
        [sum, first, second]: &'a mut [Vec<f64>; 3],
    ) -> &'a [f64] {
        let (sum, height) = (zeros(sum, self.degree), (-self.decay).exp());
        for (row, part) in &self.primitives[0].parts {
            let partner = self.partner(&weights[row * stride..], height, second);
            for (a, products) in self.first(part, first).iter().zip(&INDICES.products) {
                partner.iter().zip(products).for_each(|(b, &product)| sum[product as usize] += a * b);
            }
        }
        sum
    }
}

impl Link<'_> {
    /// Those of the primitives that reach each other, and whose exponent is taken.
    pub fn products(&self, takes: impl Fn(f64) -> bool) -> impl Iterator<Item = Product<'_>> {
        let square = dot(self.offset, self.offset);
        let all = self.kinds[0]
            .primitives
            .iter()
            .flat_map(|a| self.kinds[1].primitives.iter().map(move |b| [a, b]));
        all.filter(move |[a, b]| square <= (a.radius + b.radius).powi(2) && takes(a.exponent + b.exponent))
            .map(move |[a, b]| {
                let exponent = a.exponent + b.exponent;
                let shifts =
                    [b.exponent, -a.exponent].map(|share| self.offset.map(|own| own * share / exponent));
                Product {
                    primitives: [a, b],
                    exponent,
                    centre: from_fn(|k| self.place[k] + shifts[0][k]),
                    shifts,
                    decay: a.exponent * b.exponent / exponent * square,
                    degree: a.l + b.l,
                }
            })
    }

    /// Adds a potential's integrals to a block, whose rows are `stride` apart.
    pub fn integrate(&self, potential: &impl Potential, block: &mut [f64], stride: usize) {
        let Some(near) = potential.near(self) else { return };
        let [mut moments, mut first, mut second] = Default::default();
        for product in self.products(|exponent| potential.takes(exponent)) {
            let ([a, b], moments) = (product.primitives, zeros(&mut moments, product.degree));
            potential.moments(&near, &product, product.degree, moments);
            let height = (-product.decay).exp();
            for (row, part) in &a.parts {
                let weighed =
                    weigh(moments, product.first(part, &mut first), b.l, product.shifts[1], &mut second);
                for (column, part) in &b.parts {
                    block[row * stride + column] +=
                        height * part.values.iter().zip(weighed).map(|(a, b)| a * b).sum::<f64>();
                }
            }
        }
    }

    /// Adds the gradients of the sum of those integrals times a block of weights.
    pub fn differentiate(
        &self,
        potential: &impl Potential,
        weights: &[f64],
        stride: usize,
        gradients: &mut Gradients,
    ) {
        let Some(near) = potential.near(self) else { return };
        let ([mut moments, mut first, mut second], mut room) = Default::default();
        for product in self.products(|exponent| potential.takes(exponent)) {
            let (density, moments) =
                (product.density(weights, stride, &mut room), zeros(&mut moments, product.degree + 1));
            potential.react(&near, &product, density, moments, gradients);
            let (a, height, mut on_first) = (product.primitives[0], (-product.decay).exp(), [0.0; 3]);
            for (row, part) in &a.parts {
                let partner = product.partner(&weights[row * stride..], height, &mut second);
                let weighed = weigh(moments, partner, part.degree + 1, product.shifts[0], &mut first);
                let own = pull(&part.values, a.exponent, weighed);
                on_first = from_fn(|k| on_first[k] + own[k]);
            }
            let on_second = minus(pull(density, product.exponent, moments), on_first);
            for (side, gradient) in [on_first, on_second].into_iter().enumerate() {
                gradients.push(self.atoms[side], product.shifts[side].map(|own| -own), gradient);
            }
        }
    }
}
