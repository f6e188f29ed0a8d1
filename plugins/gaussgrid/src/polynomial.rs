//! Polynomials in three variables, and the two orders in which their terms are stored.

use std::array::from_fn;
use std::sync::LazyLock;

use crate::basis::HIGHEST_L;

/// The powers of x, y and z in a term.
pub type Powers = [usize; 3];

/// How many terms have at most this degree.
pub const fn terms(degree: usize) -> usize {
    (degree + 1) * (degree + 2) * (degree + 3) / 6
}

/// A term's place in CP2K's order: by degree, so that a lower degree's terms come first.
pub const fn at([x, y, z]: Powers) -> usize {
    let degree = x + y + z;
    degree * (degree + 1) * (degree + 2) / 6 + (y + z) * (y + z + 1) / 2 + z
}

/// A term's place in the order in which tiles use them: by z, then x, then y.
pub const fn slot(degree: usize, [x, y, z]: Powers) -> usize {
    let rest = degree - z;
    terms(degree) - terms(rest) + x * (2 * rest + 3 - x) / 2 + y
}

/// The terms of exactly this degree, in the order of [`at`].
pub fn of_degree(degree: usize) -> impl Iterator<Item = Powers> {
    (0..=degree).flat_map(move |rest| (0..=rest).map(move |z| [degree - rest, rest - z, z]))
}

/// All terms up to this degree, in the order of [`at`].
pub fn up_to(degree: usize) -> impl Iterator<Item = Powers> {
    (0..=degree).flat_map(of_degree)
}

/// The highest degree of one function: operators add two, and so do forces.
const HIGHEST: usize = HIGHEST_L + 4;
/// That of a product.
pub const HIGHEST_DEGREE: usize = 2 * HIGHEST;

pub struct Indices {
    /// Each term's powers.
    pub powers: Vec<Powers>,
    /// For each degree, the steps that move a polynomial's origin: a term, the term above it, and the axis.
    pub shifts: Vec<Vec<[usize; 3]>>,
    /// The product of each two terms.
    pub products: Vec<Vec<u16>>,
    /// For each degree, its terms' slots and degrees.
    pub slots: Vec<Vec<[usize; 2]>>,
}

pub static INDICES: LazyLock<Indices> = LazyLock::new(|| {
    let shift = |degree: usize| {
        let mut steps = Vec::new();
        for (axis, pass) in (0..3).flat_map(|axis| (0..degree).map(move |pass| (axis, pass))) {
            for power in (pass..degree).rev() {
                let lower = up_to(degree - 1).filter(|powers| powers[axis] == power);
                steps.extend(lower.map(|own| [at(own), above(own, axis), axis]));
            }
        }
        steps
    };
    let slots = |degree| up_to(degree).map(|own| [slot(degree, own), own.iter().sum()]).collect();
    Indices {
        powers: up_to(HIGHEST_DEGREE).collect(),
        shifts: (0..=HIGHEST).map(shift).collect(),
        products: up_to(HIGHEST).map(|a| up_to(HIGHEST).map(|b| at(plus(a, b)) as u16).collect()).collect(),
        slots: (0..=HIGHEST_DEGREE).map(slots).collect(),
    }
});

pub fn plus(a: Powers, b: Powers) -> Powers {
    from_fn(|axis| a[axis] + b[axis])
}

/// The place of a term's product with one variable.
#[inline(always)]
pub fn above(mut powers: Powers, axis: usize) -> usize {
    powers[axis] += 1;
    at(powers)
}

/// (2n − 1)!!
pub fn odd_factorial(n: usize) -> f64 {
    (0..n).map(|k| (2 * k + 1) as f64).product()
}

pub fn factorial(n: usize) -> f64 {
    (1..=n).map(|k| k as f64).product()
}

/// The coefficients of (t + `a`)^`i` (t + `b`)^`j`, from the constant up.
pub fn binomials<const N: usize>(a: f64, i: usize, b: f64, j: usize) -> [f64; N] {
    let mut line = [0.0; N];
    line[0] = 1.0;
    for degree in 0..i + j {
        let shift = if degree < i { a } else { b };
        for k in (0..=degree).rev() {
            line[k + 1] += line[k];
            line[k] *= shift;
        }
    }
    line
}

#[derive(Clone, Debug)]
pub struct Polynomial {
    pub degree: usize,
    /// In the order of [`at`].
    pub values: Vec<f64>,
}

impl Polynomial {
    pub fn zero(degree: usize) -> Self {
        Self { degree, values: vec![0.0; terms(degree)] }
    }

    pub fn term(powers: Powers, value: f64) -> Self {
        let mut term = Self::zero(powers.iter().sum());
        term.values[at(powers)] = value;
        term
    }

    /// Those that are not zero.
    pub fn terms(&self) -> impl Iterator<Item = (Powers, f64)> {
        up_to(self.degree).zip(self.values.iter().copied()).filter(|term| term.1 != 0.0)
    }

    #[must_use]
    pub fn scaled(mut self, factor: f64) -> Self {
        self.values.iter_mut().for_each(|value| *value *= factor);
        self
    }

    /// Adds `factor` times another.
    #[must_use]
    pub fn add(mut self, factor: f64, other: &Self) -> Self {
        self.degree = self.degree.max(other.degree);
        self.values.resize(terms(self.degree), 0.0);
        self.values.iter_mut().zip(&other.values).for_each(|(own, value)| *own += factor * value);
        self
    }

    /// Its product with one variable.
    pub fn times(&self, axis: usize) -> Self {
        let mut product = Self::zero(self.degree + 1);
        for (mut powers, value) in self.terms() {
            powers[axis] += 1;
            product.values[at(powers)] = value;
        }
        product
    }

    /// The polynomial of the derivative of this one times exp(−`exponent`·r²).
    pub fn slope(&self, axis: usize, exponent: f64) -> Self {
        let mut slope = self.times(axis).scaled(-2.0 * exponent);
        for (mut powers, value) in self.terms().filter(|term| term.0[axis] > 0) {
            powers[axis] -= 1;
            slope.values[at(powers)] += value * (powers[axis] + 1) as f64;
        }
        slope
    }

    /// The real solid harmonics of degree `l`, from m = −l up. Each has the norm of x^l, and no Condon–Shortley sign.
    pub fn harmonics(l: usize) -> Vec<Self> {
        let (mut below, mut own) = (Vec::<Self>::new(), vec![Self::term([0; 3], 1.0)]);
        for n in 0..l {
            let (sine, cosine, mixed) = (&own[0], &own[2 * n], f64::from(n > 0));
            let edge = ((2.0 - mixed) * (2 * n + 1) as f64 / (2 * n + 2) as f64).sqrt();
            let mut above = vec![cosine.times(1).add(mixed, &sine.times(0)).scaled(edge)];
            for (index, harmonic) in own.iter().enumerate() {
                let (up, down) = (index as f64, (2 * n - index) as f64);
                let mut next = harmonic.times(2).scaled((2 * n + 1) as f64);
                for axis in (0..3).filter(|_| up * down > 0.0) {
                    next = next.add(-(up * down).sqrt(), &below[index - 1].times(axis).times(axis));
                }
                above.push(next.scaled(1.0 / ((up + 1.0) * (down + 1.0)).sqrt()));
            }
            above.push(cosine.times(0).add(-mixed, &sine.times(1)).scaled(edge));
            below = std::mem::replace(&mut own, above);
        }
        own
    }
}
