//! The twin of `kernels/flood/solutes.cuh`.

use std::hint::select_unpredictable;
use std::sync::atomic::Ordering::Relaxed;

use consort_sdk::simd::{Select, Simd, SimdBase, load};
use consort_sdk::vectorized;

use super::control::book;
use super::solvers::{V, reconstruct};
use super::{Job, TINY, cells, magnitude, split};
use crate::model::*;

impl Job<'_> {
    #[inline(always)]
    fn concentration(&self, copy: usize, solute: usize, cell: usize) -> f64 {
        self.m.amounts.get(self.amount_at(copy, solute, cell)) / (self.depth(copy, cell) + TINY)
    }

    #[inline(always)]
    fn beyond(&self, side: usize, cell: usize) -> (usize, usize) {
        split(self.m.across.get(side * self.slots() + cell))
    }

    pub fn reconstruct_solutes(&self, tile: usize) {
        if self.is_due(self.level_of(tile)) {
            vectorized!(simd => self.reconstruct_lanes(simd, tile));
        }
    }

    #[inline(always)]
    fn reconstruct_lanes<S: Simd>(&self, simd: S, tile: usize) {
        let (m, level, sides, lanes, zero) =
            (self.m, self.level_of(tile), self.variant.sides, V::<S>::LEN, V::<S>::splat(simd, 0.0));
        let (copy, dt, least) = (self.input_copy(level), self.step_of(level), m.rules.dry_depth.wide);
        for first in cells(tile).step_by(lanes) {
            let (mut others, mut geometry, mut outflows, mut left) =
                ([[0; 8]; 4], [[[0.0; 8]; 4]; 4], [[0.0; 8]; 4], [0.0; 8]);
            for (lane, cell) in (first..first + lanes).enumerate() {
                let (h, mut is_flat) = (self.depth(copy, cell), false);
                left[lane] = h - h * dt * self.gain(cell).drain;
                for k in 0..sides {
                    let (other, slope) = (self.beyond(k, cell).0, m.slopes.get(self.side_place(k, cell)));
                    is_flat |= other >= self.slots()
                        || h.min(self.depth(copy, other)) < least
                        || self.level_of(other / TILE) != level;
                    (others[k][lane], outflows[k][lane]) = (
                        other,
                        dt * self.inverse_area(cell) * m.fluxes.get(k * self.slots() + cell).max(0.0),
                    );
                    left[lane] -= outflows[k][lane];
                    (0..4).for_each(|part| geometry[k][part][lane] = slope[part].into());
                }
                (0..if is_flat { sides } else { 0 }).for_each(|k| others[k][lane] = cell);
            }
            let mut slopes = [[zero; 4]; 4];
            for n in 0..4 * sides {
                slopes[n / 4][n % 4] = load(simd, &geometry[n / 4][n % 4], 0);
            }
            for solute in 0..self.solutes() {
                let (mut given, mut differences, mut up, mut down, mut excess) =
                    ([[0.0; 8]; 4], [zero; 4], zero, zero, zero);
                for lane in 0..lanes {
                    let own = self.concentration(copy, solute, first + lane);
                    (0..sides).for_each(|k| {
                        given[k][lane] = self.concentration(copy, solute, others[k][lane]) - own
                    });
                }
                for k in 0..sides {
                    differences[k] = load(simd, &given[k], 0);
                    (up, down) = (up.max(differences[k]), down.min(differences[k]));
                }
                let faces =
                    reconstruct::<S>((!self.variant.is_raster).then_some(&slopes), differences, sides);
                for k in 0..sides {
                    excess += load(simd, &outflows[k], 0) * faces[k];
                }
                let room = load(simd, &left, 0).max(0.0) * excess.simd_gt(0.0).select(-down, up);
                let share = excess.abs().simd_gt(room).select(room / excess.abs(), zero + 1.0)
                    * (1.0 - 2f64.powi(-22));
                for lane in 0..lanes {
                    m.extras.set(
                        solute * self.slots() + first + lane,
                        faces.map(|face| (share.as_slice()[lane] * face.as_slice()[lane]) as f32),
                    );
                }
            }
        }
    }

    /// What a cell loses of a solute, if it may have a boundary or neighbours that take other steps. It books those parts.
    fn carried_off(&self, solute: usize, cell: usize, level: usize) -> f64 {
        let (m, solutes, slots, mut net) = (self.m, self.solutes(), self.slots(), 0.0);
        for k in 0..self.variant.sides {
            let ((other, their_side), flux) = (self.beyond(k, cell), m.fluxes.get(k * slots + cell));
            let theirs = if other < slots { self.level_of(other / TILE) } else { level };
            let (donor, side, from) = if flux >= 0.0 {
                (cell, k, self.input_copy(level))
            } else {
                (other, their_side, self.input_copy(theirs))
            };
            let lost = flux
                * match donor.checked_sub(slots) {
                    Some(wall) => {
                        m.carried.get(m.openings.get(wall).driver as usize * solutes + solute).concentration
                    }
                    None if self.is_muscl() && theirs == level => {
                        self.concentration(from, solute, donor)
                            + f64::from(m.extras.get(solute * slots + donor)[side])
                    }
                    None => self.concentration(from, solute, donor),
                };
            net += lost + if level > 0 { self.earlier(3 + solute, k, cell) } else { 0.0 };
            if let Some(wall) = other.checked_sub(slots) {
                m.spilt.change(wall * solutes + solute, |own| {
                    book(own, -lost * self.c.step / f64::from(self.variant.stages()))
                });
            } else if !self.is_due(theirs) {
                m.pending.set(self.pending_at(self.turn.stage, 3 + solute, their_side, other), -lost);
            }
        }
        net
    }

    pub fn carry_solutes(&self, tile: usize) {
        let (m, level, solutes, slots) = (self.m, self.level_of(tile), self.solutes(), self.slots());
        let (copy, dt) = (self.input_copy(level), self.step_of(level));
        for cell in
            cells(tile).filter(|&cell| self.is_due(level) && m.beds.get(cell) < f64::from(OUTSIDE) / 2.0)
        {
            // Water comes and goes at random, so the usual wall takes no branch.
            let (mut walls, mut is_usual) = ([(0.0, 0, 0, 0.0); 4], !self.variant.is_local);
            for (k, wall) in walls.iter_mut().enumerate().take(self.variant.sides) {
                let ((other, their_side), flux) = (self.beyond(k, cell), m.fluxes.get(k * slots + cell));
                let (donor, side) =
                    select_unpredictable((flux >= 0.0) | (other >= slots), (cell, k), (other, their_side));
                *wall = (flux, donor, side, self.depth(copy, donor) + TINY);
                is_usual &= other < slots;
            }
            for solute in 0..solutes {
                let amount = m.amounts.get(self.amount_at(copy, solute, cell));
                let lost = |&(flux, donor, side, depth): &(f64, usize, usize, f64)| {
                    let extra =
                        if self.is_muscl() { m.extras.get(solute * slots + donor)[side].into() } else { 0.0 };
                    flux * (m.amounts.get(self.amount_at(copy, solute, donor)) / depth + extra)
                };
                let net = match is_usual {
                    true => walls[..self.variant.sides].iter().map(lost).sum(),
                    false => self.carried_off(solute, cell, level),
                };
                let mut next = amount - dt * self.inverse_area(cell) * net;
                if m.zone_count > 0 {
                    let load = m.loads.get((self.zone(cell) * LEVELS as usize + level) * solutes + solute);
                    next += dt
                        * (load - self.gain(cell).drain * amount
                            + self.rainfall(cell) * m.solutes.get(solute).in_rain);
                }
                if self.turn.stage == 1 {
                    next = next.midpoint(m.amounts.get(self.amount_at(self.start_copy(level), solute, cell)));
                }
                m.amounts.set(
                    self.amount_at(self.output_copy(level), solute, cell),
                    if next < 0.0 { 0.0 } else { self.evenly(cell, 0, amount, next) },
                );
            }
        }
    }

    fn mixing_partner(&self, side: usize, cell: usize) -> usize {
        split(
            if self.m.mixes_with.exists() { self.m.mixes_with } else { self.m.across }
                .get(side * self.slots() + cell),
        )
        .0
    }

    fn dispersing(&self) -> impl Iterator<Item = (usize, Solute)> {
        self.m.solutes.range(0, self.solutes()).enumerate().filter(|own| own.1.disperses != 0)
    }

    pub fn survey_solutes(&self, tile: usize) {
        let (m, least) = (self.m, self.m.rules.dry_depth.wide);
        let copy = if self.turn.duties != 0 { self.c.parity as usize } else { self.result_copy() };
        for cell in cells(tile).filter(|_| self.turn.substep == 0) {
            let [h, x, y] = self.water(copy, cell);
            let size = (x * x + y * y).sqrt();
            let (unit, turbulence) = (
                if size > STILL * h { 1.0 / size } else { 0.0 },
                self.manning(cell) * size * (m.rules.gravity.wide / h.max(least).cbrt()).sqrt(),
            );
            m.stirring.set(
                cell,
                [x * unit, y * unit, turbulence, if h >= least { h } else { 0.0 }].map(|part| part as f32),
            );
        }
        for (solute, _) in self.dispersing() {
            for cell in cells(tile) {
                let (own, [mut x, mut y, mut down, mut up]) =
                    (self.concentration(copy, solute, cell), [0f64; 4]);
                for (k, other) in (0..self.variant.sides)
                    .map(|k| (k, self.mixing_partner(k, cell)))
                    .filter(|own| own.1 < self.slots() && self.depth(copy, own.1) >= least)
                {
                    let (difference, slope) = (
                        self.concentration(copy, solute, other) - own,
                        m.slopes.get(self.side_place(k, cell)).map(f64::from),
                    );
                    (x, y, down, up) = (
                        x + slope[0] * difference,
                        y + slope[1] * difference,
                        down.max(-difference),
                        up.max(difference),
                    );
                }
                m.concentrations.set(solute * self.slots() + cell, own);
                m.extras.set(solute * self.slots() + cell, [x, y, down, up].map(|part| part as f32));
            }
        }
    }

    pub fn disperse(&self, tile: usize) {
        let (m, sides, only_measures, mut rate) = (self.m, self.variant.sides, self.turn.duties != 0, 0f64);
        let dt = if only_measures { 1.0 } else { self.c.span / f64::from(self.c.substeps) };
        for (solute, kind) in self.dispersing() {
            for cell in cells(tile).filter(|&cell| m.stirring.get(cell)[3] > 0.0) {
                let (first, mut gained) = (solute * self.slots(), 0.0);
                for (k, other) in
                    (0..sides).map(|k| (k, self.mixing_partner(k, cell))).filter(|&(_, other)| {
                        other < self.slots() && other != cell && m.stirring.get(other)[3] > 0.0
                    })
                {
                    let face = m.faces.get(self.side_place(k, cell)).map(f64::from);
                    let (stirs, extras) = (
                        [cell, other].map(|own| m.stirring.get(own).map(f64::from)),
                        [cell, other].map(|own| m.extras.get(first + own).map(f64::from)),
                    );
                    let pulls = stirs.map(|stir| {
                        let (size, along) = (
                            if kind.is_turbulent != 0 { stir[2] } else { 1.0 },
                            (kind.along - kind.across) * (stir[0] * face[0] + stir[1] * face[1]),
                        );
                        [0, 1].map(|axis| size * (along * stir[axis] + kind.across * face[axis]))
                    });
                    let [x, y] = [0, 1]
                        .map(|axis| stirs[0][3].min(stirs[1][3]) / 2.0 * (pulls[0][axis] + pulls[1][axis]));
                    let direct = (x * face[0] + y * face[1]) / (face[0] * face[2] + face[1] * face[3]);
                    let volume =
                        (stirs[0][3] / self.inverse_area(cell)).min(stirs[1][3] / self.inverse_area(other));
                    let crosswise = ((x - direct * face[2]) * (extras[0][0] + extras[1][0])
                        + (y - direct * face[3]) * (extras[0][1] + extras[1][1]))
                        / 2.0;
                    let most = volume / (2.0 * sides as f64 * dt);
                    let room = most
                        * (1.0 - 2f64.powi(-20))
                        * if crosswise > 0.0 {
                            extras[0][3].min(extras[1][2])
                        } else {
                            extras[0][2].min(extras[1][3])
                        };
                    gained += direct.min(most)
                        * (m.concentrations.get(first + other) - m.concentrations.get(first + cell))
                        + crosswise.abs().min(room).copysign(crosswise);
                    rate = rate.max(sides as f64 * direct / volume);
                }
                if !only_measures {
                    let place = self.amount_at(self.result_copy(), solute, cell);
                    let before = m.amounts.get(place);
                    m.amounts.set(
                        place,
                        self.evenly(
                            cell,
                            1,
                            before,
                            (before + dt * self.inverse_area(cell) * gained).max(0.0),
                        ),
                    );
                }
            }
        }
        self.mixing.fetch_max(if self.is_own(tile) { magnitude(rate) } else { 0 }, Relaxed);
    }

    /// The depth that would soak into a cell in this step. It moves on the second of its soil's values.
    fn thirst(&self, cell: usize, h: f64, [soaked, second]: &mut [f64; 2]) -> f64 {
        let (dt, [a, b, c]) =
            (self.c.span, [0, 1, 2].map(|part| self.m.soil.get(part * self.slots() + cell)));
        match self.m.rules.infiltration {
            GREEN_AMPT => {
                (*soaked + a * dt).midpoint(((*soaked + a * dt).powi(2) + 4.0 * a * dt * b * c).sqrt())
                    - *soaked
            }
            HORTON if h > 0.0 => {
                b * dt
                    - (a - b) * (-c * std::mem::replace(second, *second + dt)).exp() * (-c * dt).exp_m1() / c
            }
            SCS => {
                *second += dt * (self.gain(cell).rain + self.rainfall(cell));
                let (storage, beyond) = (25.4 / a - 0.254, (*second - 0.2 * (25.4 / a - 0.254)).max(0.0));
                (*second - beyond * beyond / (beyond + storage + TINY) - *soaked).max(0.0)
            }
            _ => 0.0,
        }
    }

    pub fn take_losses(&self, tile: usize) {
        let (m, copy, mut kept) = (self.m, self.result_copy(), [1.0; TILE]);
        let stored = |cell: usize, before: f64, value: f64| match m.water.is_narrow() {
            true => (self.evenly(cell, 2, before, value) as f32).into(),
            false => value,
        };
        for cell in cells(tile).filter(|&cell| {
            m.rules.infiltration != NO_INFILTRATION && m.beds.get(cell) < f64::from(OUTSIDE) / 2.0
        }) {
            let ([h, x, y], mut soaked) = (self.water(copy, cell), m.soaked.get(cell));
            let left = stored(cell, h, (h - self.thirst(cell, h, &mut soaked)).max(0.0));
            kept[cell % TILE] = if h > 0.0 { left / h } else { 1.0 };
            m.soaked.set(cell, [soaked[0] + (h - left), soaked[1]]);
            let share = if left >= m.rules.dry_depth.wide { kept[cell % TILE] } else { 0.0 };
            [left, x * share, y * share]
                .into_iter()
                .enumerate()
                .for_each(|(part, value)| m.water.set(self.water_at(copy, part, cell), value));
        }
        for (solute, kind) in m.solutes.range(0, self.solutes()).enumerate() {
            let (survives, mut lost) = ((-kind.decay * self.c.span).exp(), [0.0; 2]);
            for (cell, place) in cells(tile)
                .map(|cell| (cell, self.amount_at(copy, solute, cell)))
                .filter(|own| m.amounts.get(own.1) > 0.0)
            {
                let (before, area) = (m.amounts.get(place), 1.0 / self.inverse_area(cell));
                let (between, after) =
                    (before * kept[cell % TILE], stored(cell, before, before * kept[cell % TILE] * survives));
                lost = [lost[0] + (before - between) * area, lost[1] + (between - after) * area];
                m.amounts.set(place, after);
            }
            m.losses.change(tile * TILE / 32 * self.solutes() + solute, |own| {
                *own = [own[0] + lost[0], own[1] + lost[1]]
            });
        }
    }
}
