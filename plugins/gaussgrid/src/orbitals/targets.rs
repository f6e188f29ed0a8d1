//! Where the fields are wanted.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable};
use consort_sdk::{Error, Grid, Result};

use super::params::OrbitalParams;
use crate::cell::{Cell, Matrix, Vector, combine, length};
use crate::files::molden::Molden;

const SPACING: f64 = 0.2;

/// The twin of `Targets` in `targets.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Targets {
    origin: Vector,
    steps: Matrix,
    /// The cell, and what takes a place to fractions of it. Zeros if there is none.
    vectors: Matrix,
    inverse: Matrix,
    /// Zeros for points that are listed.
    counts: [u64; 3],
    pub count: u64,
}

pub fn grid(params: &OrbitalParams, file: &Molden) -> Result<Option<Grid>> {
    let (spacing, counts) = (params.spacing.map(|own| own.0), params.counts.map(|own| own.0));
    let ways = [params.points.is_some(), params.grid.is_some(), spacing.is_some() || counts.is_some()];
    if ways.iter().filter(|&&way| way).count() > 1 {
        return Err(Error::input("the targets are given twice")
            .help("give `points`, or `grid`, or `spacing` and `counts`"));
    } else if params.points.is_some() {
        return Ok(None);
    }
    let steps_in = |lengths: Vector| {
        from_fn(|k| (lengths[k] / spacing.map_or(SPACING, |own| own[k]) - 1e-9).ceil() as usize)
    };
    let grid = if let Some(given) = &params.grid {
        Grid { steps: given.steps, ..Grid::regular(given.origin, [1.0; 3], given.counts, "bohr") }
    } else if let Some(cell) = file.cell.filter(|_| spacing.is_none() || counts.is_none()) {
        let counts: [usize; 3] =
            counts.unwrap_or_else(|| steps_in(cell.vectors.map(length)).map(|count| count.max(1)));
        let steps = from_fn(|k| cell.vectors[k].map(|value| value / counts[k] as f64));
        Grid { steps, periodic: [true; 3], ..Grid::regular([0.0; 3], [1.0; 3], counts, "bohr") }
    } else {
        let end = |k: usize, pick: fn(f64, f64) -> f64| {
            file.atoms.iter().map(|atom| atom.place[k]).reduce(pick).unwrap_or(0.0)
        };
        let (low, high): (Vector, Vector) = (from_fn(|k| end(k, f64::min)), from_fn(|k| end(k, f64::max)));
        let sides: Vector = from_fn(|k| (high[k] - low[k] + 2.0 * params.padding).max(1e-6));
        let fitted = counts.map(|counts| from_fn(|k| sides[k] / (counts[k] - 1).max(1) as f64));
        let (spacing, counts) = (
            spacing.or(fitted).unwrap_or([SPACING; 3]),
            counts.unwrap_or(steps_in(sides).map(|steps| steps + 1)),
        );
        let origin = from_fn(|k| (low[k] + high[k] - spacing[k] * (counts[k] - 1) as f64) / 2.0);
        Grid::regular(origin, spacing, counts, "bohr")
    };
    if grid.counts.iter().map(|&count| count as f64).product::<f64>() > 1e11 {
        return Err(Error::input(format!("the grid would have {:?} nodes", grid.counts))
            .help("take a larger `spacing`"));
    }
    Ok(Some(grid))
}

impl Targets {
    pub fn new(grid: Option<&Grid>, listed: usize, cell: Option<&Cell>) -> Self {
        let mut own = Self { count: listed as u64, ..Self::zeroed() };
        if let Some(grid) = grid {
            (own.origin, own.steps, own.counts) =
                (grid.origin, grid.steps, grid.counts.map(|count| count as u64));
            own.count = own.counts.iter().product();
        }
        if let Some(cell) = cell {
            (own.vectors, own.inverse) =
                (cell.vectors, from_fn(|k| cell.fractions(from_fn(|axis| f64::from(axis == k)))));
        }
        own
    }

    /// The coordinates of eight targets from `first` on, moved into the cell. The last target fills what is left.
    pub fn eight(&self, listed: &[f64], first: usize) -> [[f64; 8]; 3] {
        let places: [Vector; 8] = from_fn(|lane| {
            let (index, [_, ny, nz]) = (((first + lane) as u64).min(self.count - 1), self.counts);
            let place = match nz {
                0 => from_fn(|k| listed[3 * index as usize + k]),
                _ => {
                    let offset = combine(
                        [index / nz / ny, index / nz % ny, index % nz].map(|own| own as f64),
                        &self.steps,
                    );
                    from_fn(|k| self.origin[k] + offset[k])
                }
            };
            if self.vectors[0] == [0.0; 3] {
                return place;
            }
            crate::cell::minus(place, combine(combine(place, &self.inverse).map(f64::floor), &self.vectors))
        });
        from_fn(|k| places.map(|place| place[k]))
    }
}
