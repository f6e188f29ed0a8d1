//! One stage of one tile, in passes over its cells, its walls and its cells again: the twin of `kernels/flood/tile.cuh`.

mod load;
mod slopes;
mod update;
mod walls;

use std::ops::Range;

use consort_sdk::bytemuck::Zeroable;
use consort_sdk::simd::{Real, Simd, SimdBase, Vector, load, prefetch, store};
use consort_sdk::vectorized;

use super::solvers::V;
use super::{Job, split};
use crate::model::{NONE, OUTSIDE, TILE, Variant};
use crate::params::Scheme;

/// The most that a vector has.
const LANES: usize = 8;
/// In place of a slot's mass, it says that the rest is a solid wall's normal.
const SOLID: f64 = 1e37;
const BEYOND: f64 = OUTSIDE as f64 / 2.0;

// A cell's row.
const DEPTH: usize = 0;
const BED: usize = 1;
const VELOCITY: usize = 2;
// Its second half, for `roe`.
const ROOT: usize = 0;
const POWER: usize = 1;
const SLOWNESS: usize = 2;
const ROUGHNESS: usize = 3;

/// More than any tile has. They are powers of two, so that a remainder can stand in for a bounds check.
const CELLS: usize = 8192;
const SLOTS: usize = 4096;
/// It keeps arrays that are used together from sharing the cache's sets.
const SKEW: usize = 8;
const LINE: usize = 64;

#[repr(C, align(64))]
#[derive(Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
pub struct Scratch {
    /// The depth, the bed, the momentum and Manning's n, of the tile's cells and then its halo's.
    given: [[f64; CELLS + SKEW]; 5],
    rows: [[f64; 8]; CELLS],
    /// By slot: the differences from a cell to its wall's middle, and what it loses there.
    faces: [[f64; 4]; SLOTS],
    losses: [[f64; SLOTS + SKEW]; 3],
    /// For each of the tile's cells, what its update needs and gives.
    own: [[f64; TILE + SKEW]; 14],
    halo: [u32; CELLS],
    levels: [usize; CELLS],
    shares: [f64; CELLS],
}

/// The memory that is wanted next. A tile's arrays are too short for the processor to foresee, so the walls' pass,
/// which waits for none, asks for a few lines of them at a time.
struct Ahead {
    spans: [Range<usize>; 20],
    done: usize,
}

impl Ahead {
    #[inline(always)]
    fn fetch(&mut self, lines: usize) {
        let Some(span) = self.spans.get_mut(self.done) else { return };
        let end = span.end.min(span.start + lines * LINE);
        (span.start..end).step_by(LINE).for_each(prefetch);
        span.start = end;
        self.done += usize::from(end == span.end);
    }
}

/// From four numbers for each lane, a vector of each.
#[inline(always)]
fn by_parts<S: Simd, T: Real>(simd: S, flat: &[T]) -> [Vector<T, S>; 4] {
    let lanes = Vector::<T, S>::LEN;
    let ((a, b), (c, d)) = (
        load(simd, flat, 0).deinterleave(load(simd, flat, lanes)),
        load(simd, flat, 2 * lanes).deinterleave(load(simd, flat, 3 * lanes)),
    );
    let ((x, z), (y, w)) = (a.deinterleave(c), b.deinterleave(d));
    [x, y, z, w]
}

/// The other way.
#[inline(always)]
fn by_lanes<S: Simd, T: Real>([x, y, z, w]: [Vector<T, S>; 4], flat: &mut [T]) {
    let ((a, c), (b, d)) = (x.interleave(z), y.interleave(w));
    let ((first, second), (third, fourth)) = (a.interleave(b), c.interleave(d));
    for (n, part) in [first, second, third, fourth].into_iter().enumerate() {
        store::<S, T>(part, flat, n * Vector::<T, S>::LEN);
    }
}

/// Four of each lane's values, from `first` on.
#[inline(always)]
fn four<S: Simd, const N: usize>(simd: S, rows: &[&[f64; N]; LANES], first: usize) -> [V<S>; 4] {
    let mut flat = [0.0; 4 * LANES];
    for lane in 0..V::<S>::LEN {
        flat[4 * lane..][..4].copy_from_slice(&rows[lane][first..][..4]);
    }
    by_parts::<S, f64>(simd, &flat)
}

impl Job<'_> {
    pub fn step_tile(&self, scratch: &mut Scratch, tile: usize, next: Option<usize>, mends: bool) {
        let level = self.level_of(tile);
        if !self.is_due(level) {
            return;
        }
        vectorized!(simd => self.load(simd, scratch, tile, level, mends));
        match self.variant.scheme {
            Scheme::Roe => vectorized!(simd => self.solve_walls::<_, true, false>(simd, scratch, tile, next)),
            Scheme::Hll => {
                vectorized!(simd => self.solve_walls::<_, false, false>(simd, scratch, tile, next))
            }
            Scheme::Muscl => {
                match (self.variant.is_raster, self.variant.sides) {
                    (true, _) => vectorized!(simd => self.reconstruct::<_, 4, true>(simd, scratch, tile)),
                    (_, 3) => vectorized!(simd => self.reconstruct::<_, 3, false>(simd, scratch, tile)),
                    _ => vectorized!(simd => self.reconstruct::<_, 4, false>(simd, scratch, tile)),
                }
                vectorized!(simd => self.solve_walls::<_, false, true>(simd, scratch, tile, next));
            }
        }
        next.into_iter().for_each(|next| self.fetch_halo(next));
        self.amend_walls(scratch, tile, level, mends);
        vectorized!(simd => self.update(simd, scratch, tile, level, mends));
    }

    #[inline(always)]
    fn cell_of(&self, slot: usize) -> usize {
        let own = TILE * self.variant.sides;
        if slot < own { slot % TILE } else { slot - (own - TILE) }
    }

    fn fetch_halo(&self, tile: usize) {
        let (m, copy) = (self.m, self.input_copy(self.level_of(tile)));
        let later = m
            .halos
            .range(tile * self.variant.halo, self.variant.halo)
            .filter(|&entry| entry != NONE)
            .map(|entry| split(entry).0);
        // An earlier tile's cells are most likely in the cache.
        for cell in later.filter(|cell| !(tile.saturating_sub(8)..tile).contains(&(cell / TILE))) {
            prefetch(m.beds.span(cell, 1).start);
            (0..3).for_each(|part| prefetch(m.water.span(self.water_at(copy, part, cell), 1).start));
        }
    }

    /// What a tile's update needs, and what the next tile does before its own.
    fn ahead(&self, tile: usize, next: Option<usize>) -> Ahead {
        let (m, Variant { halo, walls, cut, sides, is_raster, scheme, .. }, level) =
            (self.m, *self.variant, self.level_of(tile));
        let water = |copy: usize, tile: usize| {
            [0, 1, 2].map(|part| m.water.span(self.water_at(copy, part, tile * TILE), TILE))
        };
        let geometry = |span: Range<usize>| if is_raster { 0..0 } else { span };
        let own = [m.inverse_areas.span(tile * TILE, TILE), m.inverse_widths.span(tile * TILE, TILE)];
        let theirs = next.into_iter().flat_map(|next| {
            let (first, is_first) = (next * TILE, self.turn.stage == 0);
            let slopes = (0..if scheme == Scheme::Muscl { sides } else { 0 })
                .map(move |side| geometry(m.slopes.span(side * self.slots() + first, TILE)));
            let rest = [
                m.halos.span(next * halo, halo),
                m.beds.span(first, TILE),
                m.manning.span(first, TILE),
                if is_first { m.peaks.span(first, TILE) } else { 0..0 },
                geometry(m.near.span(next * (TILE + cut), TILE + cut)),
                geometry(m.pairs.span(next * walls, walls)),
                m.normals.0.span(2 * next * walls, 2 * walls),
                m.offsets.span(next * walls, walls),
            ];
            water(self.input_copy(self.level_of(next)), next).into_iter().chain(rest).chain(slopes)
        });
        let mut all = own
            .into_iter()
            .chain(water(self.output_copy(level), tile))
            .chain(theirs)
            .filter(|span| !span.is_empty());
        Ahead { spans: std::array::from_fn(|_| all.next().unwrap_or_default()), done: 0 }
    }
}
