//! Integrals of pairs of functions in closed form, on the CPU's threads.
//!
//! As on the grids, a product of two primitives is a polynomial times one Gaussian. A [`Potential`] gives that
//! Gaussian's moments, and all else is shared.

mod charges;
mod link;
mod tight;

use std::f64::consts::PI;
use std::ops::Range;

use consort_sdk::{Buffer, Host, Result, View};

pub use self::charges::{ChargeTable, Embedding};
pub use self::link::{Link, Product, pull};
pub use self::tight::Tight;
use crate::basis::Kind;
use crate::cell::{Matrix, Vector, combine, minus};
use crate::grid::{Block, Pairs, System};
use crate::kernels::fill;
use crate::polynomial::{HIGHEST_DEGREE, INDICES};

/// Sums are made in so many parts, whatever the threads.
const PARTS: usize = 64;

/// An energy's derivatives.
#[derive(Clone)]
pub struct Gradients {
    /// By the places of the atoms, and then by those of any charges.
    pub places: Vec<Vector>,
    /// By the strain that moves each point along j by its coordinate i.
    pub strain: Matrix,
}

/// A potential that integrals are taken of.
pub trait Potential: Sync {
    /// What it keeps for the products of one link.
    type Near;

    /// None if the link has no integrals.
    fn near(&self, link: &Link) -> Option<Self::Near>;

    /// Whether it deals with products of this exponent.
    fn takes(&self, _exponent: f64) -> bool {
        true
    }

    /// Adds the moments about a product's centre up to a degree, without the product's height.
    fn moments(&self, near: &Self::Near, product: &Product, degree: usize, moments: &mut [f64]);

    /// The same to one degree above the product's. It also adds the gradients that fall on the potential's own
    /// sources, where the product is `density` times its Gaussian.
    fn react(
        &self,
        near: &Self::Near,
        product: &Product,
        _density: &[f64],
        moments: &mut [f64],
        _gradients: &mut Gradients,
    ) {
        self.moments(near, product, product.degree + 1, moments);
    }
}

/// A potential of one, for the products whose exponent is above this.
pub struct Unit(pub f64);

/// The integrals of the powers of t times exp(−`exponent`·t²), up to a degree.
fn free_line(exponent: f64, degree: usize) -> [f64; 2 * HIGHEST_DEGREE] {
    let mut line = [0.0; 2 * HIGHEST_DEGREE];
    line[0] = (PI / exponent).sqrt();
    (2..=degree)
        .step_by(2)
        .for_each(|power| line[power] = line[power - 2] * (power - 1) as f64 / (2.0 * exponent));
    line
}

impl Potential for Unit {
    type Near = ();

    fn near(&self, _: &Link) -> Option<()> {
        Some(())
    }

    fn takes(&self, exponent: f64) -> bool {
        exponent > self.0
    }

    fn moments(&self, (): &(), product: &Product, degree: usize, moments: &mut [f64]) {
        let line = free_line(product.exponent, degree);
        moments
            .iter_mut()
            .zip(&INDICES.powers)
            .for_each(|(moment, &[x, y, z])| *moment += line[x] * line[y] * line[z]);
    }
}

impl Gradients {
    pub fn new(count: usize) -> Self {
        Self { places: vec![[0.0; 3]; count], strain: Matrix::default() }
    }

    /// Adds a gradient on something that lies at `lever` from a point which all in its term share.
    pub fn push(&mut self, index: usize, lever: Vector, gradient: Vector) {
        for (j, own) in gradient.into_iter().enumerate() {
            self.places[index][j] += own;
            (0..3).for_each(|i| self.strain[i][j] += lever[i] * own);
        }
    }

    /// Some of them as a field of forces.
    pub fn forces(&self, range: Range<usize>, buffer: &mut Buffer<f64>) -> Result<View> {
        let forces = Vec::from_iter(self.places[range.clone()].as_flattened().iter().map(|own| 0.0 - own));
        fill(buffer, "the forces", &forces).map(|()| View::dense(buffer, &[range.len(), 3]))
    }

    pub fn add_strain(&mut self, strain: Matrix) {
        self.strain
            .as_flattened_mut()
            .iter_mut()
            .zip(strain.as_flattened())
            .for_each(|(sum, own)| *sum += own);
    }

    /// The other may lack the charges.
    pub fn add(&mut self, other: &Self) {
        self.places
            .as_flattened_mut()
            .iter_mut()
            .zip(other.places.as_flattened())
            .for_each(|(sum, own)| *sum += own);
        self.add_strain(other.strain);
    }

    /// Adds what `work` gives for each index below `count`, with the same bits on any number of threads.
    pub fn add_each(
        &mut self,
        host: &Host,
        count: usize,
        work: impl Fn(usize, &mut Self) + Sync,
    ) -> Result<()> {
        let mut parts = vec![Self::new(self.places.len()); PARTS.min(count)];
        host.parallel_tracked("gradients", &mut parts, |part, sums| {
            (part..count).step_by(PARTS).for_each(|index| work(index, sums));
        })?;
        parts.iter().for_each(|part| self.add(part));
        Ok(())
    }
}

/// The blocks of a basis's matrices.
#[derive(Clone, Copy)]
pub struct Blocks<'a> {
    pub system: &'a System,
    pub pairs: &'a Pairs,
    pub places: &'a [Vector],
    /// The kinds of the columns' functions: the system's, or those after an operator has acted on them.
    pub columns: &'a [Kind],
}

impl Blocks<'_> {
    fn links(&self, block: &Block) -> impl Iterator<Item = Link<'_>> {
        let (atoms, system) = (block.atoms.map(|atom| atom as usize), self.system);
        let kinds = [&system.kinds[system.kind_of[atoms[0]]], &self.columns[system.kind_of[atoms[1]]]];
        let (place, back) = (self.places[atoms[0]], minus(self.places[atoms[0]], self.places[atoms[1]]));
        self.pairs.images_in(block).map(move |image| {
            let offset = minus(combine(image.map(f64::from), &system.settings.cell.vectors), back);
            Link { atoms, kinds, place, offset, is_image: image != [0; 3] }
        })
    }

    /// Adds a potential's integrals to a matrix.
    pub fn integrate(&self, host: &Host, potential: &impl Potential, mut matrix: &mut [f64]) -> Result<()> {
        let blocks =
            self.pairs.blocks.iter().map(|block| (block, matrix.split_off_mut(..block.elements().len())));
        host.parallel_tracked("integrals", blocks, |_, (block, values)| {
            let values = values.expect("the matrix has all its blocks");
            self.links(block).for_each(|link| link.integrate(potential, values, block.shape[1] as usize));
        })
    }

    /// Adds the gradients of the sum of those integrals times `weights`.
    pub fn differentiate(
        &self,
        host: &Host,
        potential: &impl Potential,
        weights: &[f64],
        gradients: &mut Gradients,
    ) -> Result<()> {
        gradients.add_each(host, self.pairs.blocks.len(), |index, gradients| {
            let block = &self.pairs.blocks[index];
            let weights = block.counted(weights);
            self.links(block)
                .for_each(|link| link.differentiate(potential, &weights, block.shape[1] as usize, gradients));
        })
    }
}
