//! Each primitive's polynomials after the operator has acted, in coordinates along the cell's axes.
//!
//! So the kernels know nothing of contractions, harmonics, operators or the cell's angles.

use std::f64::consts::PI;

use super::system::System;
use crate::basis::Primitive;
use crate::cell::{Cell, Matrix, dot, length};
use crate::polynomial::{Polynomial, at, terms, up_to};

/// The polynomials that the forces take for each of these: ∂/∂Aⱼ, and then (r − A)ᵢ ∂/∂Aⱼ.
pub const SLOPES: usize = 12;

/// Where a primitive's tables are, as the first or the second of a product. The twin of `Side` in `plan.cuh`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Side {
    pub exponent: f64,
    /// The set's highest l, which decides the radius.
    pub l: u32,
    pub degree: u32,
    /// How many of the atom's functions it is part of.
    pub parts: u32,
    pub first_part: u32,
    /// By the operator's term, the part, and the polynomial's term.
    pub first_value: u32,
    /// The same, with [`SLOPES`] polynomials of two degrees more for each.
    pub first_slope: u32,
}

pub struct Tables {
    /// By kind and primitive.
    pub sides: Vec<Vec<[Side; 2]>>,
    /// Each part's place among its atom's functions.
    pub parts: Vec<u32>,
    pub values: Vec<f64>,
}

/// Each Cartesian term in the coordinates along `axes`.
fn substitutions(axes: &Matrix, degree: usize) -> Vec<Polynomial> {
    let mut all = vec![Polynomial::term([0; 3], 1.0)];
    for mut powers in up_to(degree).skip(1) {
        let axis = powers.iter().position(|&power| power > 0).unwrap_or(0);
        powers[axis] -= 1;
        let lower = &all[at(powers)];
        all.push(
            (0..3).fold(Polynomial::zero(0), |sum, along| sum.add(axes[along][axis], &lower.times(along))),
        );
    }
    all
}

fn append(values: &mut Vec<f64>, polynomial: &Polynomial, degree: usize, substitutions: &[Polynomial]) {
    let add = |sum: Polynomial, (powers, value)| sum.add(value, &substitutions[at(powers)]);
    values.extend(polynomial.terms().fold(Polynomial::zero(degree), add).values);
}

fn degree(system: &System, primitive: &Primitive, side: usize) -> usize {
    primitive.parts.iter().map(|part| part.1.degree).max().unwrap_or(0) + system.settings.operator.raise(side)
}

fn acted_on<'a>(
    system: &'a System,
    primitive: &'a Primitive,
    side: usize,
) -> impl Iterator<Item = Polynomial> + 'a {
    system.settings.operator.terms.iter().flat_map(move |term| {
        primitive.parts.iter().map(move |(_, part)| {
            let start = part.clone().scaled(if side == 0 { term.factor } else { 1.0 });
            term.actions[side].iter().fold(start, |own, action| action.apply(&own, primitive.exponent))
        })
    })
}

fn primitives(system: &System) -> impl Iterator<Item = (&Primitive, usize)> {
    system
        .kinds
        .iter()
        .flat_map(|kind| &kind.primitives)
        .flat_map(|primitive| [(primitive, 0), (primitive, 1)])
}

fn highest_degree(system: &System) -> usize {
    primitives(system).map(|(primitive, side)| degree(system, primitive, side)).max().unwrap_or(0)
}

impl Tables {
    pub fn new(system: &System) -> Self {
        let substitutions = substitutions(&system.settings.cell.axes(), highest_degree(system));
        let (mut parts, mut values, mut slopes) = (Vec::new(), Vec::new(), 0);
        let mut side = |primitive: &Primitive, side: usize| {
            let degree = degree(system, primitive, side);
            let own = Side {
                exponent: primitive.exponent,
                l: primitive.l as u32,
                degree: degree as u32,
                parts: primitive.parts.len() as u32,
                first_part: parts.len() as u32,
                first_value: values.len() as u32,
                first_slope: slopes as u32,
            };
            parts.extend(primitive.parts.iter().map(|part| part.0 as u32));
            for polynomial in acted_on(system, primitive, side) {
                append(&mut values, &polynomial, degree, &substitutions);
                slopes += SLOPES * terms(degree + 2);
            }
            own
        };
        let sides = (system.kinds.iter())
            .map(|kind| {
                kind.primitives.iter().map(|primitive| [side(primitive, 0), side(primitive, 1)]).collect()
            })
            .collect();
        Self { sides, parts, values }
    }
}

/// The table into which [`Side::first_slope`] points.
pub fn slopes(system: &System) -> Vec<f64> {
    let substitutions = substitutions(&system.settings.cell.axes(), highest_degree(system) + 2);
    let mut values = Vec::new();
    for (primitive, side) in primitives(system) {
        for polynomial in acted_on(system, primitive, side) {
            let moved = [0, 1, 2].map(|axis| polynomial.slope(axis, primitive.exponent).scaled(-1.0));
            let strained = (0..9).map(|both| moved[both % 3].times(both / 3));
            for slope in moved.iter().cloned().chain(strained) {
                append(&mut values, &slope, degree(system, primitive, side) + 2, &substitutions);
            }
        }
    }
    values
}

/// The integrals of each term in w times exp(−4|w·axes|²) over all space: the moments of a potential of one.
pub fn free_moments(cell: &Cell, degree: usize) -> Vec<f64> {
    let normals = [0, 1, 2].map(|axis| {
        let normal = [0, 1, 2].map(|k| cell.fractions(std::array::from_fn(|own| f64::from(own == k)))[axis]);
        normal.map(|value| value / length(normal))
    });
    let mut moments = vec![(PI / 4.0).powf(1.5)];
    // Stein's lemma takes one power out of a moment at a time.
    for mut powers in up_to(degree).skip(1) {
        let axis = powers.iter().position(|&power| power > 0).unwrap_or(0);
        powers[axis] -= 1;
        let pairings = (0..3).filter(|&other| powers[other] > 0).map(|other| {
            let mut rest = powers;
            rest[other] -= 1;
            dot(normals[axis], normals[other]) / 8.0 * powers[other] as f64 * moments[at(rest)]
        });
        moments.push(pairings.sum());
    }
    moments
}
