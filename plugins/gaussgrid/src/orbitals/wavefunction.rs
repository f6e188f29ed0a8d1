//! Orbitals as sums of Cartesian Gaussians.

use std::array::from_fn;
use std::f64::consts::PI;

use consort_sdk::{Error, Host, Result};

use crate::basis::{HIGHEST_L, outer_root};
use crate::cell::{Cell, Vector, combine, dot, lattice, minus};
use crate::polynomial::{Powers, binomials, odd_factorial, of_degree};

/// A function and its first two derivatives count as zero where they are smaller than this.
const NEGLIGIBLE: f64 = 1e-17;

pub struct Shell {
    pub centre: Vector,
    pub l: usize,
    /// Its first function. They are the terms of degree l, in CP2K's order and with no factors.
    pub first: usize,
    /// Each exponent, and its coefficient.
    pub primitives: Vec<[f64; 2]>,
    pub radius: f64,
}

pub struct Wavefunction {
    pub shells: Vec<Shell>,
    pub functions: usize,
    /// Each one's coefficients.
    pub orbitals: Vec<Vec<f64>>,
    pub cell: Option<Cell>,
}

/// The product of two primitives: a height, times a polynomial along each axis, times one Gaussian.
pub struct Product {
    pub exponent: f64,
    pub centre: Vector,
    pub height: f64,
    shifts: [Vector; 2],
}

impl Product {
    /// The polynomial about its centre along each axis, for two functions.
    pub fn lines(&self, a: Powers, b: Powers) -> [[f64; 2 * HIGHEST_L + 1]; 3] {
        from_fn(|k| binomials(self.shifts[0][k], a[k], self.shifts[1][k], b[k]))
    }

    fn overlap(&self, a: Powers, b: Powers) -> f64 {
        let moment = |half: usize| odd_factorial(half) / (2.0 * self.exponent).powi(half as i32);
        let lines = self.lines(a, b);
        let along =
            |k: usize| (0..=(a[k] + b[k]) / 2).map(|half| lines[k][2 * half] * moment(half)).sum::<f64>();
        self.height * (PI / self.exponent).powf(1.5) * along(0) * along(1) * along(2)
    }
}

impl Shell {
    pub fn new(centre: Vector, l: usize, first: usize, primitives: Vec<[f64; 2]>) -> Self {
        let radii = primitives.iter().flat_map(|&[exponent, coefficient]| {
            let height = coefficient.abs() * (1.0 + 2.0 * exponent).powi(2) / NEGLIGIBLE;
            [0, l + 2].map(|power| outer_root(height, power, exponent))
        });
        Self { centre, l, first, radius: radii.fold(0.0, f64::max), primitives }
    }

    pub fn functions(&self) -> impl Iterator<Item = (usize, Powers)> + use<> {
        (self.first..).zip(of_degree(self.l))
    }

    /// Its primitives' products with those of another shell that is moved by `shift`, where they are above `least`.
    pub fn products<'a>(
        &'a self,
        other: &'a Self,
        shift: Vector,
        least: f64,
    ) -> impl Iterator<Item = Product> + 'a {
        let offset = minus(shift, minus(self.centre, other.centre));
        let pairs = self.primitives.iter().flat_map(|a| other.primitives.iter().map(move |b| (a, b)));
        pairs.filter_map(move |(&[a, first], &[b, second])| {
            let (exponent, square) = (a + b, dot(offset, offset));
            let height = first * second * (-a * b / exponent * square).exp();
            let shifts = [b, -a].map(|own| offset.map(|value| value * own / exponent));
            let size =
                height.abs() * (1.0 + square + 1.0 / exponent).powi((self.l + other.l).div_ceil(2) as i32);
            (size > least).then(|| Product {
                exponent,
                centre: from_fn(|k| self.centre[k] + shifts[0][k]),
                height,
                shifts,
            })
        })
    }
}

impl Wavefunction {
    /// The whole cells by which a place may be moved to lie within `radius` of a box, given in fractions of the cell.
    pub fn images(&self, place: Vector, radius: f64, [low, high]: [Vector; 2]) -> Result<Vec<Vector>> {
        let Some(cell) = &self.cell else { return Ok(vec![[0.0; 3]]) };
        let (fractions, reach) = (cell.fractions(place), cell.widths.map(|width| radius / width));
        if reach.iter().map(|cells| 2.0 * cells + 1.0).product::<f64>() > 1e5 {
            return Err(Error::input("a function reaches over too many cells")
                .help("see that [Cell] has the right unit"));
        }
        let first = from_fn(|k| (low[k] - reach[k] - fractions[k]).ceil() as i32);
        let last = from_fn(|k| ((high[k] + reach[k] - fractions[k]).floor() as i32).min(i32::MAX - 1));
        Ok(lattice(first, last).map(|cells| combine(cells.map(f64::from), &cell.vectors)).collect())
    }

    /// One shell's rows of the overlap matrix, up to its own columns.
    fn overlaps(&self, shell: &Shell) -> Result<Vec<Vec<f64>>> {
        let count = shell.functions().count();
        let (mut rows, home) =
            (vec![vec![0.0; shell.first + count]; count], self.cell.map(|cell| cell.fractions(shell.centre)));
        for other in self.shells.iter().take_while(|other| other.first <= shell.first) {
            let (weight, radius) =
                (if other.first == shell.first { 1.0 } else { 2.0 }, shell.radius.hypot(other.radius));
            for shift in self.images(other.centre, radius, [home.unwrap_or_default(); 2])? {
                for product in shell.products(other, shift, 1e-12) {
                    for (row, (_, a)) in rows.iter_mut().zip(shell.functions()) {
                        other
                            .functions()
                            .for_each(|(column, b)| row[column] += weight * product.overlap(a, b));
                    }
                }
            }
        }
        Ok(rows)
    }

    /// The first orbital whose norm is not within `tolerance` of one, and that norm.
    pub fn first_unnormalised(&self, host: &Host, tolerance: f64) -> Result<Option<(usize, f64)>> {
        let mut rows = vec![Ok(Vec::new()); self.shells.len()];
        host.parallel_tracked("overlaps", &mut rows, |shell, rows| {
            *rows = self.overlaps(&self.shells[shell])
        })?;
        let rows: Vec<_> = rows.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        for (first, orbitals) in (0..).step_by(64).zip(self.orbitals.chunks(64)) {
            let mut norms = vec![0.0; orbitals.len()];
            host.parallel_each(orbitals.iter().zip(&mut norms), |_, (own, norm): (_, &mut f64)| {
                let projected = |row: &Vec<f64>| row.iter().zip(own).map(|(a, b)| a * b).sum::<f64>();
                *norm = rows.iter().zip(own).map(|(row, coefficient)| coefficient * projected(row)).sum();
            });
            if let Some(flaw) =
                (first..).zip(norms).find(|own| own.1.is_nan() || (own.1 - 1.0).abs() > tolerance)
            {
                return Ok(Some(flaw));
            }
            host.check_cancelled()?;
        }
        Ok(None)
    }
}
