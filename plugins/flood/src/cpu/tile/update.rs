//! Gives a tile's cells what their walls and sources bring.

use std::sync::atomic::Ordering::Relaxed;

use consort_sdk::simd::*;

use super::*;
use crate::cpu::magnitude;
use crate::cpu::solvers::{inverse_cbrt, inverse_root, reciprocal, root};

impl Job<'_> {
    #[inline(always)]
    pub(super) fn update<S: Simd>(
        &self,
        simd: S,
        scratch: &mut Scratch,
        tile: usize,
        level: usize,
        mends: bool,
    ) {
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
        ] = own.each_mut().map(|own| own.first_chunk_mut::<TILE>().expect("it is longer"));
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
            for side in 0..4 {
                if side == sides {
                    break;
                }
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
            depths[n] = self.evenly(first + n, 0, given[DEPTH][n], depths[n]);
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
            self.note_fastest(tile, magnitude(fastest.reduce_max() + 0.0 * total.reduce_sum()));
        }
        if any_wet {
            self.wake_neighbours(tile);
        }
    }
}
