//! One stage of one tile, in passes over its cells, its walls and its cells again: the twin of `kernels/flood/tile.cuh`.

use std::sync::atomic::Ordering::Relaxed;

use consort_sdk::simd::{Select, Simd, SimdBase, SimdFloat, SimdMask, load, store};
use consort_sdk::vectorized;

use super::solvers::{
    Side, V, WET, hll, inverse_cbrt, inverse_root, reciprocal, reconstruct, roe, root, unsill,
};
use super::{Job, cells, magnitude, split};
use crate::model::{NONE, OUTSIDE, SECTION, TILE, Variant};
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

pub struct Scratch {
    /// The depth, the bed, the momentum and Manning's n, of the tile's cells and then its halo's.
    given: [Vec<f64>; 5],
    rows: Vec<[f64; 8]>,
    /// By slot: the differences from a cell to its wall's middle, and what it loses there.
    faces: Vec<[f64; 4]>,
    losses: [Vec<f64>; 3],
    normals: Vec<f64>,
    halo: Vec<u32>,
    levels: Vec<usize>,
    shares: Vec<f64>,
    /// For each of the tile's cells, what its update needs and gives.
    own: Box<[[f64; TILE]; 14]>,
}

impl Scratch {
    pub fn new(variant: &Variant) -> Self {
        let (cells, slots) = (TILE + variant.halo, TILE * variant.sides + variant.cut);
        Self {
            given: std::array::from_fn(|_| vec![0.0; cells]),
            rows: vec![[0.0; 8]; cells],
            faces: vec![[0.0; 4]; slots],
            losses: std::array::from_fn(|_| vec![0.0; slots + 1]),
            normals: vec![0.0; 2 * variant.walls],
            halo: vec![NONE; variant.halo],
            levels: vec![0; cells],
            shares: vec![1.0; cells],
            own: Box::new([[0.0; TILE]; 14]),
        }
    }
}

/// From four numbers for each lane, a vector of each.
#[inline(always)]
fn by_parts<S: Simd>(simd: S, flat: &[f64; 4 * LANES]) -> [V<S>; 4] {
    let lanes = V::<S>::LEN;
    let ((a, b), (c, d)) = (
        load(simd, flat, 0).deinterleave(load(simd, flat, lanes)),
        load(simd, flat, 2 * lanes).deinterleave(load(simd, flat, 3 * lanes)),
    );
    let ((x, z), (y, w)) = (a.deinterleave(c), b.deinterleave(d));
    [x, y, z, w]
}

/// The other way.
#[inline(always)]
fn by_lanes<S: Simd>([x, y, z, w]: [V<S>; 4]) -> [f64; 4 * LANES] {
    let ((a, c), (b, d), mut flat) = (x.interleave(z), y.interleave(w), [0.0; 4 * LANES]);
    let ((first, second), (third, fourth)) = (a.interleave(b), c.interleave(d));
    for (n, part) in [first, second, third, fourth].into_iter().enumerate() {
        store::<S, f64>(part, &mut flat, n * V::<S>::LEN);
    }
    flat
}

/// Four of each lane's values, from `first` on.
#[inline(always)]
fn four<S: Simd, const N: usize>(simd: S, rows: &[&[f64; N]; LANES], first: usize) -> [V<S>; 4] {
    let mut flat = [0.0; 4 * LANES];
    for lane in 0..V::<S>::LEN {
        flat[4 * lane..][..4].copy_from_slice(&rows[lane][first..][..4]);
    }
    by_parts(simd, &flat)
}

impl Job<'_> {
    pub fn step_tile(&self, scratch: &mut Scratch, tile: usize, mends: bool) {
        let level = self.level_of(tile);
        if !self.is_due(level) {
            return;
        }
        vectorized!(simd => self.load(simd, scratch, tile, level, mends));
        match self.variant.scheme {
            Scheme::Roe => vectorized!(simd => self.solve_walls::<_, true, false>(simd, scratch, tile)),
            Scheme::Hll => vectorized!(simd => self.solve_walls::<_, false, false>(simd, scratch, tile)),
            Scheme::Muscl => {
                match (self.variant.is_raster, self.variant.sides) {
                    (true, _) => vectorized!(simd => self.reconstruct::<_, 4, true>(simd, scratch, tile)),
                    (_, 3) => vectorized!(simd => self.reconstruct::<_, 3, false>(simd, scratch, tile)),
                    _ => vectorized!(simd => self.reconstruct::<_, 4, false>(simd, scratch, tile)),
                }
                vectorized!(simd => self.solve_walls::<_, false, true>(simd, scratch, tile));
            }
        }
        self.amend_walls(scratch, tile, level, mends);
        vectorized!(simd => self.update(simd, scratch, tile, level, mends));
    }

    #[inline(always)]
    fn cell_of(&self, slot: usize) -> usize {
        let own = TILE * self.variant.sides;
        if slot < own { slot % TILE } else { slot - (own - TILE) }
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, scratch: &mut Scratch, tile: usize, level: usize, mends: bool) {
        let (m, first, Scratch { given, rows, halo, levels, shares, own, .. }) =
            (self.m, tile * TILE, scratch);
        let is_roe = self.variant.scheme == Scheme::Roe;
        for (into, part) in [(DEPTH, 0), (VELOCITY, 1), (VELOCITY + 1, 2)] {
            m.water.load(self.water_at(self.input_copy(level), part, first), &mut given[into][..TILE]);
        }
        m.beds.load(first, &mut given[BED][..TILE]);
        if m.manning.exists() {
            m.manning.load(first, &mut given[4][..TILE])
        } else {
            given[4].fill(m.rules.manning.wide)
        }
        let share_of = |cell: usize| {
            if m.overdrawn_at.get(cell / 32) == self.c.stamp { m.shares.get(cell).into() } else { 1.0 }
        };
        for ((kept, entry), n) in
            halo.iter_mut().zip(m.halos.range(tile * self.variant.halo, self.variant.halo)).zip(TILE..)
        {
            *kept = entry;
            if entry == NONE {
                continue;
            }
            let other = split(entry).0;
            levels[n] = if other >= self.slots() - TILE { level } else { self.level_of(other / TILE) };
            [given[DEPTH][n], given[VELOCITY][n], given[VELOCITY + 1][n]] =
                self.water(self.input_copy(levels[n]), other);
            (given[BED][n], given[4][n], shares[n]) =
                (m.beds.get(other), self.manning(other), if mends { share_of(other) } else { 1.0 });
        }
        if mends || self.variant.is_local {
            levels[..TILE].fill(level);
            shares
                .iter_mut()
                .zip(cells(tile))
                .for_each(|(share, cell)| *share = if mends { share_of(cell) } else { 1.0 });
        }
        for n in (0..rows.len()).step_by(V::<S>::LEN) {
            let h = load(simd, &given[DEPTH], n);
            let per_root = inverse_root::<S>(h);
            let (u, v) = (
                load(simd, &given[VELOCITY], n) * per_root * per_root,
                load(simd, &given[VELOCITY + 1], n) * per_root * per_root,
            );
            let square = u.mul_add(u, v * v);
            let slowness = square.simd_gt(WET * WET).select(inverse_root::<S>(square), h * 0.0);
            let power = if is_roe { per_root * per_root * inverse_cbrt::<S>(h.max(WET)) } else { h };
            let halves = [
                [h, load(simd, &given[BED], n), u, v],
                [h * per_root, power, slowness, load(simd, &given[4], n)],
            ];
            for (half, parts) in halves.into_iter().enumerate().take(1 + usize::from(is_roe)) {
                let flat = by_lanes::<S>(parts);
                for (lane, row) in rows[n..n + V::<S>::LEN].iter_mut().enumerate() {
                    row[4 * half..][..4].copy_from_slice(&flat[4 * lane..][..4]);
                }
            }
            if n < TILE {
                store::<S, f64>(square * slowness, &mut own[0], n);
            }
        }
        if !mends && self.turn.stage == 0 {
            self.track_peaks(
                first,
                &given[DEPTH][..TILE],
                &own[0],
                self.c.time + f64::from(self.turn.substep + 1 - (1 << level)) * self.c.step,
            );
        }
    }

    #[inline(always)]
    fn track_peaks(&self, first: usize, depths: &[f64], speeds: &[f64], time: f64) {
        let (m, time) = (self.m, time as f32);
        for (((peaks, &h), &speed), cell) in m.peaks.range(first, TILE).zip(depths).zip(speeds).zip(first..) {
            let (h, speed) = (h as f32, speed as f32);
            let (hazard, is_flooded) = (h * (speed + 0.5), h > m.rules.flood_depth);
            let changes = is_flooded != (peaks[3] >= 0.0);
            if changes {
                m.times.change(cell, |[arrival, duration]| match is_flooded {
                    true if *arrival < 0.0 => *arrival = time,
                    true => {}
                    false => *duration += time - peaks[3],
                });
            }
            if changes | (h > peaks[0]) | (speed > peaks[1]) | (hazard > peaks[2]) {
                let since = if !changes {
                    peaks[3]
                } else if is_flooded {
                    time
                } else {
                    -1.0
                };
                m.peaks.set(cell, [h.max(peaks[0]), speed.max(peaks[1]), hazard.max(peaks[2]), since]);
            }
        }
    }

    #[inline(always)]
    fn reconstruct<S: Simd, const SIDES: usize, const IS_RASTER: bool>(
        &self,
        simd: S,
        scratch: &mut Scratch,
        tile: usize,
    ) {
        let (m, Scratch { rows, faces, halo, .. }, items, lanes) =
            (self.m, scratch, TILE + self.variant.cut, V::<S>::LEN);
        let (least, zero) = (m.rules.dry_depth.wide, V::<S>::splat(simd, 0.0));
        let (mut own, mut others, mut geometry) =
            ([&rows[0]; LANES], [[&rows[0]; LANES]; SIDES], [[[0f32; 4]; LANES]; SIDES]);
        for n in (0..items).step_by(lanes).take_while(|&n| n < TILE || halo[n - TILE] != NONE) {
            for (lane, near) in m.near.range(if IS_RASTER { n } else { tile * items + n }, lanes).enumerate()
            {
                let item = n + lane;
                own[lane] = &rows[item];
                let cell = if item < TILE {
                    tile * TILE + item
                } else {
                    split(halo[item - TILE]).0.min(self.slots() - 1)
                };
                for k in 0..SIDES {
                    others[k][lane] = &rows[usize::from(near[k])];
                    if !IS_RASTER {
                        geometry[k][lane] = m.slopes.get(k * self.slots() + cell);
                    }
                }
            }
            let (values, mut beside) = (four(simd, &own, 0), [[zero; 4]; SIDES]);
            let (mut slopes, mut is_outside, mut is_flat) =
                ([[zero; 4]; 4], [zero.simd_lt(0.0); 4], [values[DEPTH].simd_lt(least); 2]);
            for k in 0..SIDES {
                beside[k] = four(simd, &others[k], 0);
                if IS_RASTER {
                    is_outside[k] = beside[k][BED].simd_gt(BEYOND);
                } else {
                    let mut wide = [0.0; 4 * LANES];
                    wide.iter_mut()
                        .zip(&geometry[k].as_flattened()[..4 * lanes])
                        .for_each(|(own, &part)| *own = part.into());
                    slopes[k] = by_parts(simd, &wide);
                }
                is_flat[if IS_RASTER { k % 2 } else { 0 }] |=
                    beside[k][DEPTH].simd_lt(least) & !is_outside[k];
            }
            let (mut differences, mut found) = ([zero; 4], [[zero; 4]; 4]);
            for (part, found) in found.iter_mut().enumerate() {
                for k in 0..SIDES {
                    let difference = beside[k][part] - values[part];
                    let is_left_out = is_outside[k] | is_flat[if IS_RASTER { k % 2 } else { 0 }];
                    differences[k] = is_left_out
                        .select(zero, if part == BED { difference + differences[k] } else { difference });
                }
                *found = reconstruct::<S>((!IS_RASTER).then_some(&slopes), differences, SIDES);
            }
            for k in 0..SIDES {
                let flat = by_lanes::<S>([found[0][k], found[1][k], found[2][k], found[3][k]]);
                match n.checked_sub(TILE) {
                    None => {
                        faces[k * TILE + n..][..lanes].as_flattened_mut().copy_from_slice(&flat[..4 * lanes])
                    }
                    Some(first) => {
                        for lane in (0..lanes).filter(|lane| split(halo[first + lane]).1 == k) {
                            faces[SIDES * TILE + first + lane].copy_from_slice(&flat[4 * lane..][..4]);
                        }
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn solve_walls<S: Simd, const IS_ROE: bool, const IS_MUSCL: bool>(
        &self,
        simd: S,
        scratch: &mut Scratch,
        tile: usize,
    ) {
        let (m, Scratch { rows, faces, losses: [masses, xs, ys], normals, .. }, lanes) =
            (self.m, scratch, V::<S>::LEN);
        let (Variant { is_raster, walls, .. }, g, zero) =
            (*self.variant, m.rules.gravity.wide, V::<S>::splat(simd, 0.0));
        let (first, spare) = (if is_raster { 0 } else { tile * walls }, faces.len());
        let (masses, xs, ys) = (&mut masses[..=spare], &mut xs[..=spare], &mut ys[..=spare]);
        if !is_raster {
            m.normals.0.load(2 * first, normals);
        }
        for wall in (0..walls).step_by(lanes).take_while(|wall| m.pairs.get(first + wall) != NONE) {
            let (mut slots, mut cells, mut ends, mut closed) =
                ([[0; LANES]; 2], [[&rows[0]; LANES]; 2], [[&faces[0]; LANES]; 2], [0.0; LANES]);
            for (lane, pair) in m.pairs.range(first + wall, lanes).enumerate() {
                for (e, slot) in [pair & 0xffff, pair >> 16].into_iter().enumerate() {
                    let read = (slot as usize).min(spare - 1);
                    (slots[e][lane], cells[e][lane]) =
                        ((slot as usize).min(spare), &rows[self.cell_of(read)]);
                    ends[e][lane] = &faces[if IS_MUSCL { read } else { 0 }];
                }
                closed[lane] = f64::from(u8::from(pair & 0xffff == pair >> 16));
            }
            let axis = usize::from(wall >= walls / 2);
            let (whole, mut offset) = match is_raster {
                true => (
                    [
                        zero + m.rules.spacing[1].wide * (1 - axis) as f64,
                        zero + m.rules.spacing[0].wide * axis as f64,
                    ],
                    [zero + m.rules.spacing[axis].wide, zero],
                ),
                false => (
                    load(simd, normals, 2 * wall).deinterleave(load(simd, normals, 2 * wall + lanes)).into(),
                    [zero; 2],
                ),
            };
            let square = whole[0].mul_add(whole[0], whole[1] * whole[1]);
            let inverse = if is_raster {
                zero + 1.0 / m.rules.spacing[1 - axis].wide
            } else {
                inverse_root::<S>(square)
            };
            let (length, normal) = (square * inverse, [whole[0] * inverse, whole[1] * inverse]);
            let (mut sides, [mut highers, mut lifts, mut tilts]) =
                ([Side { h: zero, u: zero, v: zero }; 2], [[zero; 2]; 3]);
            let values = [four(simd, &cells[0], 0), four(simd, &cells[1], 0)];
            for e in 0..2 {
                let [h, _, mut x, mut y] = values[e];
                sides[e].h = h;
                if IS_MUSCL {
                    let [deeper, higher, more_x, more_y] = four(simd, &ends[e], 0);
                    (x, y, sides[e].h) = (x + more_x, y + more_y, (h + deeper).max(0.0));
                    (highers[e], lifts[e]) = (higher, higher - deeper);
                }
                (sides[e].u, sides[e].v) =
                    (x.mul_add(normal[0], y * normal[1]), y.mul_sub(normal[0], x * normal[1]));
            }
            let step = values[1][BED] - values[0][BED];
            let is_closed = load(simd, &closed, 0).simd_gt(0.0) | step.abs().simd_gt(BEYOND);
            let mut dz = step;
            if IS_MUSCL {
                let (depths, lift) = ([values[0][0], values[1][0]], lifts[1] - lifts[0]);
                let shift = unsill::<S>(step, depths[1] - depths[0] + step, lift, highers[1] - highers[0]);
                dz += lift - shift * 2.0;
                tilts[0] = (sides[0].h + depths[0]) * (highers[0] + shift) * (g / 2.0);
                tilts[1] = (sides[1].h + depths[1]) * (highers[1] - shift) * (g / 2.0);
            }
            let dz = is_closed.select(zero, dz);
            let (mut flux, mut is_solid);
            if IS_ROE {
                if !is_raster {
                    let mut given = [[0.0; LANES]; 2];
                    m.offsets
                        .range(first + wall, lanes)
                        .enumerate()
                        .for_each(|(lane, [a, b])| (given[0][lane], given[1][lane]) = (a.into(), b.into()));
                    offset = [load(simd, &given[0], 0), load(simd, &given[1], 0)];
                }
                let (mut speed, mut reach, mut both, more) =
                    (zero, zero, zero + 1.0, [four(simd, &cells[0], 4), four(simd, &cells[1], 4)]);
                for e in 0..2 {
                    let slowness = more[e][SLOWNESS];
                    speed += sides[e].u.mul_add(sides[e].u, sides[e].v * sides[e].v) * slowness;
                    (reach, both) = (
                        reach + offset[0].mul_add(sides[e].u, offset[1] * sides[e].v) * slowness,
                        both * slowness,
                    );
                }
                let mean = both.simd_gt(0.0).select(zero + 0.5, zero + 1.0);
                let (speed, reach) =
                    (speed * mean, (speed * mean).simd_gt(1e-3).select(reach.abs() * mean, offset[0]));
                let scaled = speed * (more[0][ROUGHNESS] + more[1][ROUGHNESS]) * 0.5;
                let drag = scaled * scaled * reach * more[0][POWER].min(more[1][POWER]);
                let epsilon = if m.water.is_narrow() { f32::EPSILON.into() } else { f64::EPSILON };
                (flux, is_solid) = roe::<S>(
                    [g, epsilon],
                    sides[0],
                    sides[1],
                    dz,
                    [more[0][ROOT], more[1][ROOT]],
                    drag,
                    speed,
                );
                is_solid |= is_closed;
            } else {
                let ([l, r], is_turned) = (sides, step.simd_lt(-BEYOND));
                let l = Side { h: is_turned.select(r.h, l.h), u: is_turned.select(-r.u, l.u), v: l.v };
                (flux, is_solid) = (
                    hll::<S>(
                        g,
                        l,
                        Side { h: is_closed.select(l.h, r.h), u: is_closed.select(-l.u, r.u), v: r.v },
                        dz,
                    ),
                    is_closed,
                );
                flux.mass = is_closed.select(zero, flux.mass);
                flux.left = [flux.left[0] + tilts[0], is_closed.select(zero, flux.left[1])];
                flux.right = [flux.right[0] - tilts[1], is_closed.select(zero, flux.right[1])];
            }
            for (e, mass, [across, along]) in [(1, -flux.mass, flux.right), (0, flux.mass, flux.left)] {
                let mut own = [
                    mass * length,
                    across.mul_sub(whole[0], along * whole[1]),
                    across.mul_add(whole[1], along * whole[0]),
                ];
                if IS_ROE {
                    own = [
                        is_solid.select(zero + SOLID, own[0]),
                        is_solid.select(normal[0], own[1]),
                        is_solid.select(normal[1], own[2]),
                    ];
                }
                for (lane, &slot) in slots[e][..lanes].iter().enumerate() {
                    (masses[slot], xs[slot], ys[slot]) =
                        (own[0].as_slice()[lane], own[1].as_slice()[lane], own[2].as_slice()[lane]);
                }
            }
        }
    }

    /// Puts in the openings' fluxes, cuts those that a cell cannot give, and shares them between levels.
    fn amend_walls(&self, scratch: &mut Scratch, tile: usize, level: usize, mends: bool) {
        let (m, own, Scratch { rows, losses, halo, levels, shares, .. }) =
            (self.m, self.m.tiles.get(tile), scratch);
        let (Variant { is_raster, is_local, walls, sides, cut, .. }, ends) =
            (*self.variant, |pair: u32| [pair as usize & 0xffff, pair as usize >> 16]);
        let attached = m
            .attached
            .range(own.first_opening as usize, own.openings as usize)
            .map(|[pair, number]| (ends(pair), number as usize));
        for ([left, right], number) in attached
            .clone()
            .filter(|own| m.drivers.get(m.openings.get(own.1).driver as usize).kind != SECTION)
        {
            let given = m.crossings.get(number);
            [losses[0][right], losses[1][right], losses[2][right]] =
                [-given.mass, given.right[0], given.right[1]];
            [losses[0][left], losses[1][left], losses[2][left]] = [given.mass, given.left[0], given.left[1]];
        }
        let is_at_border = is_local
            && levels[TILE..TILE + cut]
                .iter()
                .zip(&*halo)
                .any(|(&theirs, &entry)| theirs != level && entry != NONE);
        let pairs = m
            .pairs
            .range(if is_raster { 0 } else { tile * walls }, if mends || is_at_border { walls } else { 0 });
        for [left, right] in pairs
            .take_while(|&pair| pair != NONE)
            .map(ends)
            .filter(|own| mends || own[0].max(own[1]) >= TILE * sides)
        {
            let (mass, donor) =
                (losses[0][left], self.cell_of(if losses[0][left] > 0.0 { left } else { right }));
            if mass == SOLID {
                continue;
            }
            let mut share = if mass > 0.0 || left != right { shares[donor] } else { 1.0 };
            if is_local && !self.is_due(levels[donor]) {
                let wanted = mass.abs()
                    * self.step_of(level)
                    * sides as f64
                    * self.inverse_area(split(halo[donor - TILE]).0);
                share = if wanted > rows[donor][DEPTH] { rows[donor][DEPTH] / wanted } else { 1.0 };
            }
            let weight = if is_local && levels[self.cell_of(left)].min(levels[self.cell_of(right)]) < level {
                0.5
            } else {
                1.0
            };
            for (slot, sign) in [(left, 1.0), (right, -1.0)].into_iter().take(1 + usize::from(left != right))
            {
                losses[0][slot] *= weight * share;
                (0..2).for_each(|k| {
                    losses[1 + k][slot] = weight
                        * (losses[1 + k][slot] - sign * (1.0 - share) * mass * rows[donor][VELOCITY + k])
                });
            }
        }
        let passed =
            |part: usize, slot: usize| if losses[0][slot] == SOLID { 0.0 } else { losses[part][slot] };
        attached
            .filter(|own| own.0[0] < TILE * sides)
            .for_each(|([left, _], number)| m.passed.set(number, passed(0, left)));
        for k in (0..if is_at_border { cut } else { 0 })
            .filter(|&k| halo[k] != NONE && !self.is_due(levels[TILE + k]))
        {
            let (cell, side) = split(halo[k]);
            (0..3).for_each(|part| {
                m.pending
                    .set(self.pending_at(self.turn.stage, part, side, cell), passed(part, TILE * sides + k))
            });
        }
    }

    #[inline(always)]
    fn update<S: Simd>(&self, simd: S, scratch: &mut Scratch, tile: usize, level: usize, mends: bool) {
        let (m, first, Scratch { given, losses, shares, own, .. }) = (self.m, tile * TILE, scratch);
        let [
            areas,
            widths,
            gains,
            drains,
            earlier,
            withheld,
            pushes_x,
            pushes_y,
            depths,
            xs,
            ys,
            ratios,
            start_x,
            start_y,
        ] = &mut **own;
        let (Variant { scheme, sides, is_raster, is_local, .. }, dt, zero) =
            (*self.variant, self.step_of(level), V::<S>::splat(simd, 0.0));
        let (g, least, averages) = (m.rules.gravity.wide, m.rules.dry_depth.wide, self.turn.stage == 1);
        if is_raster {
            areas.fill(m.rules.inverse_area.wide);
            widths.fill(m.rules.inverse_width.into());
        } else {
            m.inverse_areas.load(first, areas);
            widths
                .iter_mut()
                .zip(m.inverse_widths.range(first, TILE))
                .for_each(|(own, width)| *own = width.into());
        }
        let (has_sources, has_earlier) =
            (m.zone_count > 0, level > 0 && self.neighbours(tile).any(|other| self.level_of(other) < level));
        if has_sources && !m.zones.exists() && !m.rainfall.exists() {
            gains.fill(self.gain(first).rates[level]);
            drains.fill(0.0);
        } else if has_sources {
            (0..TILE).for_each(|n| {
                (gains[n], drains[n]) =
                    (self.gain(first + n).rates[level] + self.rainfall(first + n), self.gain(first + n).drain)
            });
        }
        for n in 0..if has_earlier { TILE } else { 0 } {
            let total = |part: usize, least: f64| {
                (0..sides).map(|side| self.earlier(part, side, first + n).max(least)).sum()
            };
            (earlier[n], withheld[n], pushes_x[n], pushes_y[n]) =
                (total(0, f64::MIN), total(0, 0.0), total(1, f64::MIN), total(2, f64::MIN));
        }
        for (part, into) in
            [&mut *depths, &mut *start_x, &mut *start_y].into_iter().enumerate().filter(|_| averages)
        {
            m.water.load(self.water_at(self.start_copy(level), part, first), into);
        }
        let (mut any_overdrawn, mut any_wet, mut fastest, mut total) = (false, false, zero, zero);
        for n in (0..TILE).step_by(V::<S>::LEN) {
            let (h, width, scale) =
                (load(simd, &given[DEPTH], n), load(simd, widths, n), load(simd, areas, n) * dt);
            let (is_cell, momentum) = (
                load(simd, &given[BED], n).simd_lt(BEYOND),
                [load(simd, &given[VELOCITY], n), load(simd, &given[VELOCITY + 1], n)],
            );
            let (mut net, mut outflow, mut lost, mut wall, mut is_cornered) =
                (zero, zero, [zero; 2], [zero; 2], zero.simd_lt(0.0));
            for side in 0..sides {
                let (slot, mut is_side) =
                    (side * TILE + n, if side < 3 { is_cell } else { is_cell & width.simd_gt(0.0) });
                let (mass, x, y) = (
                    load(simd, &losses[0], slot),
                    load(simd, &losses[1], slot),
                    load(simd, &losses[2], slot),
                );
                if scheme == Scheme::Roe {
                    let is_solid = is_side & mass.simd_eq(SOLID);
                    is_cornered |= is_solid & (wall[0] * y - wall[1] * x).abs().simd_gt(1e-5);
                    (wall, is_side) =
                        ([is_solid.select(x, wall[0]), is_solid.select(y, wall[1])], is_side & !is_solid);
                }
                let mass = is_side.select(mass, zero);
                (net, outflow, lost) = (
                    net + mass,
                    outflow + mass.max(0.0),
                    [lost[0] + is_side.select(x, zero), lost[1] + is_side.select(y, zero)],
                );
                store::<S, f64>(mass, &mut losses[0], slot);
            }
            let (mut held, mut kept, mut gain) = (h, zero + 1.0, zero);
            if has_earlier {
                (net, held) = (net + load(simd, earlier, n), held - scale * load(simd, withheld, n));
                lost = [lost[0] + load(simd, pushes_x, n), lost[1] + load(simd, pushes_y, n)];
            }
            if has_sources {
                let drained = load(simd, drains, n) * dt;
                (gain, held, kept) = (
                    is_cell.select(load(simd, gains, n) * dt - drained * h, zero),
                    held - drained * h,
                    kept - drained,
                );
            }
            let (held, outflow) = (held.max(0.0), outflow * scale);
            let is_overdrawn = if mends { load(simd, shares, n).simd_lt(1.0) } else { outflow.simd_gt(held) };
            let (mut depth, mut next) = (
                h + (gain - scale * net),
                [kept * momentum[0] - scale * lost[0], kept * momentum[1] - scale * lost[1]],
            );
            store::<S, f64>(zero + 1.0, ratios, n);
            if is_overdrawn.any_true() {
                any_overdrawn = true;
                store::<S, f64>(
                    is_overdrawn.select(held / outflow * (1.0 - 2f64.powi(-20)), zero + 1.0),
                    ratios,
                    n,
                );
                let share = depth * reciprocal::<S>(h);
                next = [
                    is_overdrawn.select(momentum[0] * share, next[0]),
                    is_overdrawn.select(momentum[1] * share, next[1]),
                ];
            }
            if scheme == Scheme::Roe {
                let across = next[0] * wall[0] + next[1] * wall[1];
                next = [
                    is_cornered.select(zero, next[0] - across * wall[0]),
                    is_cornered.select(zero, next[1] - across * wall[1]),
                ];
            } else {
                let (roughness, third) = (load(simd, &given[4], n), inverse_cbrt::<S>(depth.max(least)));
                let inverse = third * third * third;
                let drag = roughness
                    * roughness
                    * root::<S>(next[0] * next[0] + next[1] * next[1])
                    * inverse
                    * inverse
                    * third
                    * (4.0 * dt * g);
                let factor = depth.simd_ge(least).select((zero + 2.0) / (root::<S>(drag + 1.0) + 1.0), zero);
                next = [next[0] * factor, next[1] * factor];
            }
            if averages {
                (depth, next) = (
                    (depth + load(simd, depths, n)) * 0.5,
                    [(next[0] + load(simd, start_x, n)) * 0.5, (next[1] + load(simd, start_y, n)) * 0.5],
                );
            }
            let depth = depth.simd_lt(0.0).select(zero, depth);
            let next =
                [depth.simd_lt(least).select(zero, next[0]), depth.simd_lt(least).select(zero, next[1])];
            store::<S, f64>(depth, depths, n);
            store::<S, f64>(next[0], xs, n);
            store::<S, f64>(next[1], ys, n);
            let per_root = inverse_root::<S>(depth);
            let rate = (root::<S>(next[0] * next[0] + next[1] * next[1]) * per_root + depth * g.sqrt())
                * per_root
                * width.abs();
            let rate = if mends { rate } else { is_overdrawn.select(zero, rate) };
            // The sum keeps a NaN, which the maximum may not.
            (fastest, total, any_wet) =
                (fastest.max(rate), total + rate, any_wet | depth.simd_gt(0.0).any_true());
        }
        for n in 0..if m.water.is_narrow() { TILE } else { 0 } {
            depths[n] = self.evenly(first + n, given[DEPTH][n], depths[n]);
        }
        for (part, values) in [&*depths, &*xs, &*ys].into_iter().enumerate() {
            m.water.store(self.water_at(self.output_copy(level), part, first), values);
        }
        for side in 0..if self.solutes() > 0 { sides } else { 0 } {
            m.fluxes.store(side * self.slots() + first, &losses[0][side * TILE..][..TILE]);
        }
        if any_overdrawn && !mends {
            ratios.iter().zip(first..).for_each(|(&ratio, cell)| m.shares.set(cell, ratio as f32));
            (first / 32..(first + TILE) / 32).for_each(|group| m.overdrawn_at.set(group, self.c.stamp));
            for other in self
                .neighbours(tile)
                .chain([tile])
                .filter(|&other| m.recalled_at.atomic(other).swap(self.c.stamp, Relaxed) != self.c.stamp)
            {
                m.recalled.set(self.recalled.fetch_add(1, Relaxed) as usize, other as u32);
            }
        }
        if !is_local && self.turn.stage + 1 == self.variant.stages() {
            self.note_fastest(magnitude(fastest.reduce_max() + 0.0 * total.reduce_sum()));
        }
        if any_wet {
            self.wake_neighbours(tile);
        }
    }
}
