//! Solves a tile's walls. A block of them goes through several short loops, whose turns the processor can overlap.

use consort_sdk::simd::*;

use super::*;
use crate::cpu::solvers::{Side, hll, inverse_root, roe, unsill};
use crate::model::SECTION;

/// A tile's room for walls is a multiple of it.
const BLOCK: usize = 32;

type Each = [f64; BLOCK];

#[repr(C, align(64))]
#[derive(Zeroable)]
#[bytemuck(crate = "consort_sdk::bytemuck")]
struct Block {
    /// Each wall's length and normal, and the way between its cells' centres along that and across it.
    lengths: Each,
    normals: [Each; 2],
    offsets: [Each; 2],
    /// One where it is closed.
    closed: Each,
    /// On each side: h, u, v, and then for `roe` the depth's root, or for `muscl` the force of the level's slope.
    sides: [[Each; 4]; 2],
    steps: Each,
    drags: Each,
    speeds: Each,
    losses: [[Each; 3]; 2],
    slots: [[u32; BLOCK]; 2],
    cells: [[u32; BLOCK]; 2],
}

impl Job<'_> {
    #[inline(always)]
    pub(super) fn solve_walls<S: Simd, const IS_ROE: bool, const IS_MUSCL: bool>(
        &self,
        simd: S,
        scratch: &mut Scratch,
        tile: usize,
        next: Option<usize>,
    ) {
        let (Variant { is_raster, walls, .. }, lanes) = (*self.variant, V::<S>::LEN);
        let (first, mut block, mut ahead) =
            (if is_raster { 0 } else { tile * walls }, Block::zeroed(), self.ahead(tile, next));
        for wall in (first..first + walls).step_by(BLOCK).take_while(|&wall| self.m.pairs.get(wall) != NONE) {
            self.measure_walls::<S, IS_ROE>(simd, &mut block, wall);
            for n in (0..BLOCK / lanes).map(|n| n * lanes) {
                ahead.fetch(lanes);
                self.meet::<S, IS_ROE, IS_MUSCL>(simd, scratch, &mut block, n);
            }
            for n in (0..BLOCK / lanes).map(|n| n * lanes) {
                ahead.fetch(lanes);
                self.solve::<S, IS_ROE, IS_MUSCL>(simd, &mut block, n);
            }
            // A closed wall has one slot, which keeps its left side's.
            for e in [1, 0] {
                for n in 0..BLOCK {
                    for part in 0..3 {
                        scratch.losses[part][block.slots[e][n] as usize % SLOTS] = block.losses[e][part][n];
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn measure_walls<S: Simd, const IS_ROE: bool>(&self, simd: S, block: &mut Block, first: usize) {
        let (m, lanes, own) = (self.m, V::<S>::LEN, (TILE * self.variant.sides) as u32);
        for (n, pair) in m.pairs.range(first, BLOCK).enumerate() {
            for (e, slot) in [pair & 0xffff, pair >> 16].into_iter().enumerate() {
                (block.slots[e][n], block.cells[e][n]) =
                    (slot, if slot < own { slot % TILE as u32 } else { slot - (own - TILE as u32) });
            }
            block.closed[n] = if pair & 0xffff == pair >> 16 { 1.0 } else { 0.0 };
        }
        if self.variant.is_raster {
            for n in 0..BLOCK {
                let (is_x, [dx, dy]) =
                    (first + n < self.variant.walls / 2, m.rules.spacing.map(|own| own.wide));
                [block.lengths[n], block.normals[0][n], block.normals[1][n], block.offsets[0][n]] =
                    if is_x { [dy, 1.0, 0.0, dx] } else { [dx, 0.0, 1.0, dy] };
            }
            return;
        }
        let mut wholes = [0.0; 2 * BLOCK];
        m.normals.0.load(2 * first, &mut wholes);
        for n in (0..BLOCK / lanes).map(|n| n * lanes) {
            let (x, y) = load(simd, &wholes, 2 * n).deinterleave(load(simd, &wholes, 2 * n + lanes));
            let square = x.mul_add(x, y * y);
            let inverse = inverse_root::<S>(square);
            store::<S, f64>(square * inverse, &mut block.lengths, n);
            store::<S, f64>(x * inverse, &mut block.normals[0], n);
            store::<S, f64>(y * inverse, &mut block.normals[1], n);
        }
        if IS_ROE {
            for (n, [along, across]) in m.offsets.range(first, BLOCK).enumerate() {
                (block.offsets[0][n], block.offsets[1][n]) = (along.into(), across.into());
            }
        }
    }

    /// Gathers the cells that meet at a vector of walls, in the walls' frames.
    #[inline(always)]
    fn meet<S: Simd, const IS_ROE: bool, const IS_MUSCL: bool>(
        &self,
        simd: S,
        scratch: &Scratch,
        block: &mut Block,
        n: usize,
    ) {
        let (g, zero, normal) = (
            self.m.rules.gravity.wide,
            V::<S>::splat(simd, 0.0),
            [load(simd, &block.normals[0], n), load(simd, &block.normals[1], n)],
        );
        let offset = [load(simd, &block.offsets[0], n), load(simd, &block.offsets[1], n)];
        let [mut depths, mut beds, mut highers, mut lifts, mut means, mut powers] = [[zero; 2]; 6];
        let (mut speed, mut reach, mut both, mut roughness) = (zero, zero, zero + 1.0, zero);
        for e in 0..2 {
            let (mut cells, mut ends) = ([&scratch.rows[0]; LANES], [&scratch.faces[0]; LANES]);
            for lane in 0..V::<S>::LEN {
                cells[lane] = &scratch.rows[block.cells[e][n + lane] as usize % CELLS];
                ends[lane] = &scratch.faces[block.slots[e][n + lane] as usize % SLOTS];
            }
            let [mut h, bed, mut x, mut y] = four(simd, &cells, 0);
            (depths[e], beds[e]) = (h, bed);
            if IS_MUSCL {
                let [deeper, higher, more_x, more_y] = four(simd, &ends, 0);
                (x, y, h) = (x + more_x, y + more_y, (h + deeper).max(0.0));
                (highers[e], lifts[e], means[e]) = (higher, higher - deeper, (h + depths[e]) * (g / 2.0));
            }
            let (u, v) = (x.mul_add(normal[0], y * normal[1]), y.mul_sub(normal[0], x * normal[1]));
            for (part, value) in [h, u, v].into_iter().enumerate() {
                store::<S, f64>(value, &mut block.sides[e][part], n);
            }
            if IS_ROE {
                let more = four(simd, &cells, 4);
                store::<S, f64>(more[ROOT], &mut block.sides[e][3], n);
                speed = u.mul_add(u, v * v).mul_add(more[SLOWNESS], speed);
                reach = offset[0].mul_add(u, offset[1] * v).mul_add(more[SLOWNESS], reach);
                (both, roughness, powers[e]) =
                    (both * more[SLOWNESS], roughness + more[ROUGHNESS], more[POWER]);
            }
        }
        let mut step = beds[1] - beds[0];
        // Minus one where a raster's left cell is outside.
        let closed =
            step.abs().simd_gt(BEYOND).select((zero + 1.0).copysign(step), load(simd, &block.closed, n));
        if IS_MUSCL {
            let lift = lifts[1] - lifts[0];
            let shift = unsill::<S>(step, depths[1] - depths[0] + step, lift, highers[1] - highers[0]);
            step += lift - shift * 2.0;
            store::<S, f64>(means[0] * (highers[0] + shift), &mut block.sides[0][3], n);
            store::<S, f64>(means[1] * (highers[1] - shift), &mut block.sides[1][3], n);
        }
        store::<S, f64>(closed, &mut block.closed, n);
        store::<S, f64>(closed.simd_eq(0.0).select(step, zero), &mut block.steps, n);
        if IS_ROE {
            let mean = both.simd_gt(0.0).select(zero + 0.5, zero + 1.0);
            let (speed, reach) =
                (speed * mean, (speed * mean).simd_gt(1e-3).select(reach.abs() * mean, offset[0]));
            let scaled = speed * roughness * 0.5;
            store::<S, f64>(speed, &mut block.speeds, n);
            store::<S, f64>(scaled * scaled * reach * powers[0].min(powers[1]), &mut block.drags, n);
        }
    }

    #[inline(always)]
    fn solve<S: Simd, const IS_ROE: bool, const IS_MUSCL: bool>(&self, simd: S, block: &mut Block, n: usize) {
        let (g, zero, [left, right]) = (self.m.rules.gravity.wide, V::<S>::splat(simd, 0.0), &block.sides);
        let l = Side { h: load(simd, &left[0], n), u: load(simd, &left[1], n), v: load(simd, &left[2], n) };
        let r =
            Side { h: load(simd, &right[0], n), u: load(simd, &right[1], n), v: load(simd, &right[2], n) };
        let (more, dz, closed) = (
            [load(simd, &left[3], n), load(simd, &right[3], n)],
            load(simd, &block.steps, n),
            load(simd, &block.closed, n),
        );
        let mut flux;
        let mut is_solid = !closed.simd_eq(0.0);
        if IS_ROE {
            let epsilon = if self.m.water.is_narrow() { f32::EPSILON.into() } else { f64::EPSILON };
            let found = roe::<S>(
                [g, epsilon],
                l,
                r,
                dz,
                more,
                load(simd, &block.drags, n),
                load(simd, &block.speeds, n),
            );
            (flux, is_solid) = (found.0, is_solid | found.1);
        } else {
            let is_turned = closed.simd_lt(0.0);
            let l = Side { h: is_turned.select(r.h, l.h), u: is_turned.select(-r.u, l.u), v: l.v };
            flux = hll::<S>(
                g,
                l,
                Side { h: is_solid.select(l.h, r.h), u: is_solid.select(-l.u, r.u), v: r.v },
                dz,
            );
            let tilts = if IS_MUSCL { more } else { [zero; 2] };
            flux.mass = is_solid.select(zero, flux.mass);
            flux.left = [flux.left[0] + tilts[0], is_solid.select(zero, flux.left[1])];
            flux.right = [flux.right[0] - tilts[1], is_solid.select(zero, flux.right[1])];
        }
        let (length, normal) = (
            load(simd, &block.lengths, n),
            [load(simd, &block.normals[0], n), load(simd, &block.normals[1], n)],
        );
        let whole = [normal[0] * length, normal[1] * length];
        for (e, mass, [across, along]) in [(0, flux.mass, flux.left), (1, -flux.mass, flux.right)] {
            let own = [
                mass * length,
                across.mul_sub(whole[0], along * whole[1]),
                across.mul_add(whole[1], along * whole[0]),
            ];
            for (part, solid) in [zero + SOLID, normal[0], normal[1]].into_iter().enumerate() {
                store::<S, f64>(
                    if IS_ROE { is_solid.select(solid, own[part]) } else { own[part] },
                    &mut block.losses[e][part],
                    n,
                );
            }
        }
    }

    /// Puts in the openings' fluxes, cuts those that a cell cannot give, and shares them between levels.
    pub(super) fn amend_walls(&self, scratch: &mut Scratch, tile: usize, level: usize, mends: bool) {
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
            // A wall that is closed to the coarser cell is its own to count.
            .filter(|&k| !is_raster || rows[usize::from(m.near.get(TILE + k)[(k / 16) ^ 2])][BED] < BEYOND)
        {
            let (cell, side) = split(halo[k]);
            (0..3).for_each(|part| {
                m.pending
                    .set(self.pending_at(self.turn.stage, part, side, cell), passed(part, TILE * sides + k))
            });
        }
    }
}
