//! The potentials that a density on a grid makes.

mod functionals;
mod hartree;
mod xc;

pub use functionals::pade;
pub use hartree::{Boundary, Hartree};
pub use xc::{Functional, Xc};

use crate::cell::Cell;

/// A grid that fills a cell.
#[derive(Clone, Copy, PartialEq)]
pub struct Mesh {
    pub cell: Cell,
    pub counts: [usize; 3],
}

impl Mesh {
    pub fn points(&self) -> usize {
        self.counts.iter().product()
    }

    pub fn point_volume(&self) -> f64 {
        self.cell.volume / self.points() as f64
    }

    /// The place in a buffer of a point in any period.
    pub fn index(&self, point: [i32; 3]) -> usize {
        (0..3)
            .fold(0, |index, k| index * self.counts[k] + point[k].rem_euclid(self.counts[k] as i32) as usize)
    }
}
