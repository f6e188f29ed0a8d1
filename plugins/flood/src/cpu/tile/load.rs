//! Reads a tile and its halo into rows, and keeps its cells' peaks.

use consort_sdk::simd::*;

use super::*;
use crate::cpu::cells;
use crate::cpu::solvers::{WET, inverse_cbrt, inverse_root};

impl Job<'_> {
    #[inline(always)]
    pub(super) fn load<S: Simd>(
        &self,
        simd: S,
        scratch: &mut Scratch,
        tile: usize,
        level: usize,
        mends: bool,
    ) {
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
            given[4][..TILE].fill(m.rules.manning.wide)
        }
        let share_of = |cell: usize| {
            if m.overdrawn_at.get(cell / 32) == self.c.stamp { m.shares.get(cell).into() } else { 1.0 }
        };
        let mut count = TILE;
        for ((kept, entry), n) in
            halo.iter_mut().zip(m.halos.range(tile * self.variant.halo, self.variant.halo)).zip(TILE..)
        {
            *kept = entry;
            if entry == NONE {
                continue;
            }
            let (other, n) = (split(entry).0, n % CELLS);
            count = n + 1;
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
        for n in (0..count).step_by(V::<S>::LEN) {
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
                let mut flat = [0.0; 4 * LANES];
                by_lanes::<S, f64>(parts, &mut flat);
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
                simd,
                first,
                &given[DEPTH][..TILE],
                &own[0],
                self.c.time + f64::from(self.turn.substep + 1 - (1 << level)) * self.c.step,
            );
        }
    }

    #[inline(always)]
    fn track_peaks<S: Simd>(&self, simd: S, first: usize, depths: &[f64], speeds: &[f64], time: f64) {
        let (m, time, lanes) = (self.m, time as f32, S::f32s::LEN);
        for n in (0..TILE).step_by(lanes) {
            let (mut rows, mut narrow) = ([[0f32; 4]; MAX_LANES], [[0f32; MAX_LANES]; 2]);
            rows.iter_mut().zip(m.peaks.range(first + n, lanes)).for_each(|(row, peaks)| *row = peaks);
            for (narrow, wide) in narrow.iter_mut().zip([depths, speeds]) {
                narrow.iter_mut().zip(&wide[n..n + lanes]).for_each(|(own, &value)| *own = value as f32);
            }
            let (peaks, h, speed) = (
                by_parts::<S, f32>(simd, rows.as_flattened()),
                load(simd, &narrow[0], 0),
                load(simd, &narrow[1], 0),
            );
            let (hazard, is_flooded) = (h * (speed + 0.5), h.simd_gt(m.rules.flood_depth));
            let changes = is_flooded ^ peaks[3].simd_ge(0.0);
            if !(changes | h.simd_gt(peaks[0]) | speed.simd_gt(peaks[1]) | hazard.simd_gt(peaks[2]))
                .any_true()
            {
                continue;
            }
            for (lane, row) in rows.iter().enumerate().take(if changes.any_true() { lanes } else { 0 }) {
                m.times.change(first + n + lane, |[arrival, duration]| {
                    match narrow[0][lane] > m.rules.flood_depth {
                        true if *arrival < 0.0 => *arrival = time,
                        false if row[3] >= 0.0 => *duration += time - row[3],
                        _ => {}
                    }
                });
            }
            let since = changes.select(is_flooded.select(splat(simd, time), splat(simd, -1f32)), peaks[3]);
            by_lanes::<S, f32>(
                [h.max(peaks[0]), speed.max(peaks[1]), hazard.max(peaks[2]), since],
                rows.as_flattened_mut(),
            );
            m.peaks.fill(first + n, rows[..lanes].iter().copied());
        }
    }
}
