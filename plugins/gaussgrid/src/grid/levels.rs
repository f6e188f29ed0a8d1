//! The grids, from the finest, and their tiles.

use std::array::from_fn;
use std::f64::consts::PI;

use bytemuck::{Pod, Zeroable};
use consort_sdk::{Error, Grid, Result};

use super::params::{GridParams, Local};
use crate::cell::{Cell, Matrix, Vector, combine, dot, lattice, length};

/// A tile's points along each axis.
pub const TILE: [i32; 3] = [8, 8, 16];
/// The index of its middle.
pub const MIDDLE: Vector = [3.5, 3.5, 7.5];

/// What a level is, whatever the cell.
#[derive(Clone, Copy)]
pub struct Shape {
    pub full: [usize; 3],
    pub local: Local,
}

/// The twin of `Level` in `plan.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Level {
    /// The dot products of its steps.
    pub metric: Matrix,
    /// The distances between its planes.
    pub planes: Vector,
    /// Tasks of a smaller radius are left out.
    pub least_radius: f64,
    pub first_point: u64,
    pub full: [i32; 3],
    pub counts: [i32; 3],
    pub corner: [i32; 3],
    pub tiles: [i32; 3],
    pub first_task: u32,
    pub tasks: u32,
}

/// The cutoff of a level, in hartree.
pub fn cutoff(finest_rydberg: f64, level: usize) -> f64 {
    finest_rydberg / 2.0 / 3f64.powi(level as i32)
}

/// The least of CP2K's sizes that holds this many points.
fn fft_size(least: usize) -> usize {
    let is_smooth = |size: usize| {
        let strip = |mut rest: usize, factor: usize| {
            while rest.is_multiple_of(factor) {
                rest /= factor;
            }
            rest
        };
        [2, 3, 5].into_iter().fold(size, strip) == 1
    };
    (least..).find(|&size| is_smooth(size) && ![1, 3, 5, 10, 50].contains(&size)).unwrap_or(least)
}

pub fn shapes(params: &GridParams, cell: &Cell) -> Result<Vec<Shape>> {
    let count = params.levels.or(params.counts.as_ref().map(Vec::len)).unwrap_or(4);
    let lengths =
        [("counts", params.counts.as_ref().map(Vec::len)), ("local", params.local.as_ref().map(Vec::len))];
    for (name, length) in lengths {
        if let Some(length) = length.filter(|&length| length != count || !(1..=8).contains(&length)) {
            let cause = format!("`{name}` has {length} entries, for {count} levels");
            return Err(Error::input(cause).help("give one for each of 1 to 8 levels").parameter(name));
        }
    }
    let mut shapes: Vec<Shape> = Vec::new();
    for level in 0..count {
        let waves =
            |vector| (length(vector) * (2.0 * cutoff(params.cutoff, level)).sqrt() / (2.0 * PI)).min(1e5);
        let needed = || cell.vectors.map(|vector| fft_size(2 * waves(vector) as usize + 1));
        let full = params.counts.as_ref().map_or_else(needed, |counts| counts[level]);
        let whole = Local { corner: [0; 3], counts: full, border: [0; 3] };
        let local = params.local.as_ref().map_or(whole, |local| local[level]);
        if full.iter().any(|&count| count > 16384) || local.counts.iter().product::<usize>() >= 1 << 32 {
            return Err(Error::input(format!("level {level} would have {full:?} points, which is too many"))
                .help("lower `cutoff`, or see that the cell has the right unit"));
        } else if shapes.last().is_some_and(|finer| (0..3).any(|k| full[k] > finer.full[k])) {
            let cause = format!("level {level} has more points along an axis than the one before");
            return Err(Error::input(cause).help("list the levels from the finest").parameter("counts"));
        } else if (0..3).any(|k| local.counts[k] > full[k] || local.border[k] > local.counts[k] / 2) {
            let cause = format!(
                "level {level}'s local grid is larger than its whole {full:?}, or smaller than its two borders"
            );
            return Err(Error::input(cause).parameter("local"));
        }
        shapes.push(Shape { full, local });
    }
    Ok(shapes)
}

impl Shape {
    pub fn points(&self) -> usize {
        self.local.counts.iter().product()
    }

    pub fn is_whole(&self) -> bool {
        self.local.counts == self.full && self.local.corner == [0; 3]
    }

    pub fn steps(&self, cell: &Cell) -> Matrix {
        from_fn(|axis| cell.vectors[axis].map(|value| value / self.full[axis] as f64))
    }

    pub fn point_volume(&self, cell: &Cell) -> f64 {
        cell.volume / self.full.iter().product::<usize>() as f64
    }

    pub fn grid(&self, cell: &Cell) -> Grid {
        let steps = self.steps(cell);
        let origin = combine(self.local.corner.map(f64::from), &steps);
        let periodic = from_fn(|k| self.local.counts[k] == self.full[k]);
        Grid { steps, periodic, ..Grid::regular(origin, [1.0; 3], self.local.counts, "bohr") }
    }

    /// The first local index that a mask leaves along each axis, and the one after the last.
    pub fn window(&self, mask: u32) -> [[i32; 3]; 2] {
        let cut = |bit: usize| (mask >> bit & 1) as i32 * self.local.border[bit / 2] as i32;
        [from_fn(|k| cut(2 * k)), from_fn(|k| self.local.counts[k] as i32 - cut(2 * k + 1))]
    }

    pub fn level(&self, cell: &Cell, first_point: usize) -> Level {
        let (steps, counts) = (self.steps(cell), self.local.counts.map(|count| count as i32));
        Level {
            metric: steps.map(|a| steps.map(|b| dot(a, b))),
            planes: from_fn(|k| cell.widths[k] / self.full[k] as f64),
            least_radius: steps.as_flattened().iter().fold(0.0, |most, step| step.abs().max(most)) / 2.0,
            first_point: first_point as u64,
            full: self.full.map(|count| count as i32),
            counts,
            corner: self.local.corner,
            tiles: from_fn(|k| (counts[k] + TILE[k] - 1) / TILE[k]),
            first_task: 0,
            tasks: 0,
        }
    }
}

impl Level {
    pub fn tile_count(&self) -> usize {
        self.tiles.iter().map(|&count| count as usize).product()
    }

    #[inline(always)]
    pub fn tile_number(&self, [x, y, z]: [i32; 3]) -> usize {
        ((x * self.tiles[1] + y) * self.tiles[2] + z) as usize
    }

    /// The indices of a tile's first point.
    pub fn tile_origin(&self, tile: usize) -> [i32; 3] {
        let (tile, [_, ny, nz]) = (tile as i32, self.tiles);
        [tile / nz / ny * TILE[0], tile / nz % ny * TILE[1], tile % nz * TILE[2]]
    }

    /// The square of the length of so many steps.
    #[inline(always)]
    pub fn square(&self, steps: Vector) -> f64 {
        dot(steps, [dot(self.metric[0], steps), dot(self.metric[1], steps), dot(self.metric[2], steps)])
    }

    /// How far a tile's corners are from its middle.
    pub fn tile_radius(&self) -> f64 {
        let corners =
            lattice([0; 3], [1; 3]).map(|corner| from_fn(|k| MIDDLE[k] * f64::from(2 * corner[k] - 1)));
        corners.map(|corner| self.square(corner).sqrt()).fold(0.0, f64::max)
    }

    /// A radius rounded up to whole shortest steps, as CP2K takes it on orthorhombic grids.
    #[inline(always)]
    pub fn rounded(&self, radius: f64) -> f64 {
        let step = self.planes[0].min(self.planes[1]).min(self.planes[2]);
        step * (radius / step).ceil().max(1.0)
    }

    /// The radius of a sphere that holds a task's points.
    #[inline(always)]
    pub fn reach(&self, radius: f64, is_rounded: bool) -> f64 {
        if is_rounded && radius > 0.0 { self.rounded(radius) + 1.001 * length(self.planes) } else { radius }
    }
}
