//! Products that are too tight for the finest grid.
//!
//! Round such a product the potential is the polynomial through the nearest points, whose integrals have a closed
//! form. Collocation is the adjoint: it gives those points the values that have the product's multipoles.

use std::array::from_fn;

use consort_sdk::{Host, Result};

use super::{Blocks, Gradients, Link, Potential, Product, free_line, pull};
use crate::cell::Vector;
use crate::polynomial::{INDICES, Polynomial, above, at, terms};
use crate::potentials::Mesh;

/// The points along each axis, and the degree at which their polynomial is cut.
const POINTS: usize = 12;
const DEGREE: usize = 10;

type Taylor = [f64; terms(DEGREE)];

pub struct Tight {
    mesh: Mesh,
    /// The least exponent that it takes.
    above: f64,
    /// Each term in steps of the grid, as terms in x, y and z.
    conversion: Vec<Vec<(usize, f64)>>,
}

/// A potential on the grid.
pub struct Sampled<'a>(&'a Tight, &'a [f64]);

/// The points round a centre.
struct Stencil {
    first: [i32; 3],
    /// For each axis and point, its Lagrange polynomial in steps from the centre.
    weights: [[[f64; POINTS]; POINTS]; 3],
}

impl Stencil {
    fn new(mesh: &Mesh, centre: Vector) -> Self {
        let fractions = mesh.cell.fractions(centre);
        let steps: Vector = from_fn(|k| fractions[k].rem_euclid(1.0) * mesh.counts[k] as f64);
        let first = steps.map(|own| own as i32 + 1 - POINTS as i32 / 2);
        let lagrange = |start: f64, point: usize| {
            let mut line = from_fn(|power| f64::from(power == 0));
            for other in (0..POINTS).filter(|&other| other != point) {
                let (root, scale) = (start + other as f64, 1.0 / (point as f64 - other as f64));
                line = from_fn(|power| {
                    scale * (power.checked_sub(1).map_or(0.0, |below| line[below]) - root * line[power])
                });
            }
            line
        };
        Self { first, weights: from_fn(|k| from_fn(|point| lagrange(f64::from(first[k]) - steps[k], point))) }
    }

    /// The places in a buffer of a line of its points along z.
    fn line(&self, mesh: &Mesh, x: usize, y: usize) -> impl Iterator<Item = usize> + use<> {
        let (start, count) =
            (mesh.index([self.first[0] + x as i32, self.first[1] + y as i32, 0]), mesh.counts[2]);
        (0..count)
            .cycle()
            .skip(self.first[2].rem_euclid(count as i32) as usize)
            .take(POINTS)
            .map(move |z| start + z)
    }

    fn interpolate(&self, mesh: &Mesh, values: &[f64]) -> Taylor {
        let mut taylor = [0.0; _];
        for (x, along_x) in self.weights[0].iter().enumerate() {
            let mut plane = [[0.0; POINTS]; POINTS];
            for (y, along_y) in self.weights[1].iter().enumerate() {
                let mut line = [0.0; POINTS];
                self.line(mesh, x, y)
                    .zip(&self.weights[2])
                    .for_each(|(at, along_z)| add(&mut line, values[at], along_z));
                plane.iter_mut().zip(along_y).for_each(|(sums, &weight)| add(sums, weight, &line));
            }
            taylor
                .iter_mut()
                .zip(&INDICES.powers)
                .for_each(|(sum, &[i, j, k])| *sum += along_x[i] * plane[j][k]);
        }
        taylor
    }

    /// The adjoint of that.
    fn spread(&self, mesh: &Mesh, taylor: &Taylor, values: &mut [f64]) {
        for (x, along_x) in self.weights[0].iter().enumerate() {
            let mut plane = [[0.0; POINTS]; POINTS];
            taylor.iter().zip(&INDICES.powers).for_each(|(own, &[i, j, k])| plane[j][k] += along_x[i] * own);
            for (y, along_y) in self.weights[1].iter().enumerate() {
                let mut line = [0.0; POINTS];
                plane.iter().zip(along_y).for_each(|(own, &weight)| add(&mut line, weight, own));
                for (at, along_z) in self.line(mesh, x, y).zip(&self.weights[2]) {
                    values[at] += line.iter().zip(along_z).map(|(a, b)| a * b).sum::<f64>();
                }
            }
        }
    }
}

fn add(sums: &mut [f64; POINTS], weight: f64, values: &[f64; POINTS]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
}

/// Adds the moments of a polynomial times a Gaussian, as many as there is room for.
fn add_moments(polynomial: &[f64], exponent: f64, moments: &mut [f64]) {
    let degree = |count: usize| INDICES.powers[count - 1].iter().sum::<usize>();
    let line = free_line(exponent, degree(polynomial.len()) + degree(moments.len()));
    for (moment, [x, y, z]) in moments.iter_mut().zip(&INDICES.powers) {
        let terms = polynomial.iter().zip(&INDICES.powers);
        *moment +=
            terms.map(|(value, [i, j, k])| value * line[x + i] * line[y + j] * line[z + k]).sum::<f64>();
    }
}

impl Tight {
    pub fn new(mesh: Mesh, above: f64) -> Self {
        let mut polynomials = vec![Polynomial::term([0; 3], 1.0)];
        for &(mut powers) in &INDICES.powers[1..terms(DEGREE)] {
            let axis = powers.iter().position(|&power| power > 0).unwrap_or(0);
            powers[axis] -= 1;
            let (below, steps) = (
                &polynomials[at(powers)],
                mesh.cell.reciprocal[axis].map(|own| own * mesh.counts[axis] as f64),
            );
            polynomials.push((0..3).fold(Polynomial::zero(0), |sum, k| sum.add(steps[k], &below.times(k))));
        }
        let sparse = |own: &Polynomial| own.terms().map(|(powers, value)| (at(powers), value)).collect();
        Self { mesh, above, conversion: polynomials.iter().map(sparse).collect() }
    }

    pub fn sampled<'a>(&'a self, potential: &'a [f64]) -> Sampled<'a> {
        Sampled(self, potential)
    }

    /// Adds the tight part of a density matrix to the grid.
    pub fn collocate(&self, host: &Host, blocks: Blocks, matrix: &[f64], grid: &mut [f64]) -> Result<()> {
        // A few blocks at a time, because their products take room.
        for some in blocks.pairs.blocks.chunks(256) {
            let mut found = vec![Vec::new(); some.len()];
            host.parallel_each(some.iter().zip(&mut found), |_, (block, found)| {
                let (weights, mut room) = (block.counted(matrix), Default::default());
                for link in blocks.links(block) {
                    for product in link.products(|exponent| exponent > self.above) {
                        let mut moments: Taylor = [0.0; _];
                        add_moments(
                            product.density(&weights, block.shape[1] as usize, &mut room),
                            product.exponent,
                            &mut moments,
                        );
                        let in_steps = |term: usize| {
                            self.conversion[term]
                                .iter()
                                .map(|&(own, value)| value * moments[own])
                                .sum::<f64>()
                        };
                        found.push((
                            product.centre,
                            from_fn(|term| in_steps(term) / self.mesh.point_volume()),
                        ));
                    }
                }
            });
            for (centre, taylor) in found.iter().flatten() {
                Stencil::new(&self.mesh, *centre).spread(&self.mesh, taylor, grid);
            }
            host.check_cancelled()?;
        }
        Ok(())
    }
}

impl Potential for Sampled<'_> {
    type Near = ();

    fn near(&self, _: &Link) -> Option<()> {
        Some(())
    }

    fn takes(&self, exponent: f64) -> bool {
        exponent > self.0.above
    }

    fn moments(&self, (): &(), product: &Product, _: usize, moments: &mut [f64]) {
        let (Tight { mesh, conversion, .. }, mut taylor): (_, Taylor) = (self.0, [0.0; _]);
        for (value, terms) in
            Stencil::new(mesh, product.centre).interpolate(mesh, self.1).into_iter().zip(conversion)
        {
            terms.iter().for_each(|&(term, factor)| taylor[term] += factor * value);
        }
        add_moments(&taylor, product.exponent, moments);
    }

    /// The potential is carried along by a strain, so it has a share in that.
    fn react(
        &self,
        (): &(),
        product: &Product,
        density: &[f64],
        moments: &mut [f64],
        gradients: &mut Gradients,
    ) {
        let mut all = vec![0.0; terms(product.degree + 2)];
        self.moments(&(), product, product.degree + 2, &mut all);
        moments.copy_from_slice(&all[..moments.len()]);
        gradients.add_strain(from_fn(|i| {
            let raised = INDICES.powers[..moments.len()].iter().map(|&powers| all[above(powers, i)]);
            pull(density, product.exponent, &raised.collect::<Vec<_>>()).map(|own| -own)
        }));
    }
}
