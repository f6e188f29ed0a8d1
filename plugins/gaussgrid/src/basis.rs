//! Contracted Gaussian basis sets, taken apart into their primitives.

use std::f64::consts::PI;

use consort_sdk::Choice;

use crate::polynomial::{Polynomial, odd_factorial};

/// The highest angular momentum of a shell.
pub const HIGHEST_L: usize = 6;

/// Shells that share their exponents.
pub struct Set {
    pub exponents: Vec<f64>,
    /// Each shell's l, and its coefficients of normalised primitives.
    pub shells: Vec<(usize, Vec<f64>)>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Order {
    Cp2k,
    Pyscf,
}

/// One exponent of a set, with the part that it has in the atom's functions.
pub struct Primitive {
    /// Its set, and its place in that.
    pub name: [usize; 2],
    pub exponent: f64,
    /// The set's highest l.
    pub l: usize,
    /// Two primitives that lie farther apart than their radii make no task.
    pub radius: f64,
    /// Each function's place among the atom's, and the polynomial that multiplies this Gaussian in it.
    pub parts: Vec<(usize, Polynomial)>,
}

/// The 2l + 1 functions that share a radial part.
pub struct Shell {
    pub l: usize,
    /// The first one's place among the atom's.
    pub first: usize,
    /// Each exponent, and what multiplies r^l times its Gaussian in the normalised radial part.
    pub radial: Vec<[f64; 2]>,
}

/// The basis of one kind of atom.
#[derive(Default)]
pub struct Kind {
    pub shells: Vec<Shell>,
    pub primitives: Vec<Primitive>,
    pub functions: usize,
}

/// The factor that normalises x^l exp(−αr²).
pub fn normaliser(exponent: f64, l: usize) -> f64 {
    (2.0 * exponent / PI).powf(0.75) * (4.0 * exponent).powf(l as f64 / 2.0) / odd_factorial(l).sqrt()
}

/// The norm of a contraction of normalised primitives.
pub fn contraction_norm(exponents: &[f64], coefficients: &[f64], l: usize) -> f64 {
    let primitives = || exponents.iter().zip(coefficients);
    let overlap = |a: f64, b: f64| (2.0 * (a * b).sqrt() / (a + b)).powf(l as f64 + 1.5);
    primitives()
        .flat_map(|(&a, c)| primitives().map(move |(&b, d)| c * d * overlap(a, b)))
        .sum::<f64>()
        .sqrt()
}

/// The outermost r at which `height`·r^`power`·exp(−`exponent`·r²) is one, or zero if it is nowhere.
pub fn outer_root(height: f64, power: usize, exponent: f64) -> f64 {
    let (log, power) = (height.ln(), power as f64);
    if power == 0.0 {
        return (log.max(0.0) / exponent).sqrt();
    }
    let excess = |r: f64| log + power * r.ln() - exponent * r * r;
    let peak = (power / (2.0 * exponent)).sqrt();
    let top = excess(peak);
    if top <= 1e-9 {
        return 0.0;
    }
    // The logarithm is concave and this lies beyond the root, so Newton's steps fall straight to it.
    (0..5).fold(peak + (top / exponent).sqrt(), |r, _| r - excess(r) / (power / r - 2.0 * exponent * r))
}

impl Kind {
    pub fn new(sets: &[Set], order: Order, eps: f64) -> Self {
        let mut shells: Vec<_> = (sets.iter().enumerate())
            .flat_map(|(set, own)| own.shells.iter().map(move |(l, coefficients)| (set, *l, coefficients)))
            .collect();
        if order == Order::Pyscf {
            shells.sort_by_key(|shell| shell.1);
        }
        let mut primitives: Vec<_> = (sets.iter().enumerate())
            .flat_map(|(set, own)| {
                let l = own.shells.iter().map(|shell| shell.0).max().unwrap_or(0);
                own.exponents.iter().enumerate().map(move |(index, &exponent)| Primitive {
                    name: [set, index],
                    exponent,
                    l,
                    radius: 0.0,
                    parts: Vec::new(),
                })
            })
            .collect();
        let (mut functions, mut radials) = (0, Vec::new());
        for (set, l, coefficients) in shells {
            let mut harmonics = Polynomial::harmonics(l);
            if order == Order::Pyscf && l == 1 {
                harmonics.rotate_right(1);
            }
            let norm = contraction_norm(&sets[set].exponents, coefficients, l);
            let angular = (4.0 * PI / (2 * l + 1) as f64).sqrt();
            let radial = (sets[set].exponents.iter().zip(coefficients))
                .map(|(&exponent, own)| [exponent, own * normaliser(exponent, l) * angular / norm]);
            radials.push(Shell { l, first: functions, radial: radial.collect() });
            let own = primitives.iter_mut().filter(|primitive| primitive.name[0] == set);
            for (primitive, coefficient) in own.zip(coefficients).filter(|both| *both.1 != 0.0) {
                let height = coefficient * normaliser(primitive.exponent, l);
                let level = height.abs() * (odd_factorial(l) / eps).sqrt();
                primitive.radius = primitive.radius.max(outer_root(level, l, primitive.exponent));
                let parts = harmonics.iter().map(|harmonic| harmonic.clone().scaled(height / norm));
                primitive.parts.extend((functions..).zip(parts));
            }
            functions += 2 * l + 1;
        }
        Self { shells: radials, primitives, functions }
    }

    pub fn radius(&self) -> f64 {
        self.primitives.iter().map(|primitive| primitive.radius).fold(0.0, f64::max)
    }
}
