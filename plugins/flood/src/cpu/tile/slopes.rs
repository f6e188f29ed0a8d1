//! For `muscl`: how much each wall's middle differs from its cell.

use consort_sdk::simd::*;

use super::*;
use crate::cpu::solvers::reconstruct;

impl Job<'_> {
    #[inline(always)]
    pub(super) fn reconstruct<S: Simd, const SIDES: usize, const IS_RASTER: bool>(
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
                own[lane] = &rows[item % CELLS];
                let cell = if item < TILE {
                    tile * TILE + item
                } else {
                    split(halo[item - TILE]).0.min(self.slots() - 1)
                };
                for k in 0..SIDES {
                    others[k][lane] = &rows[usize::from(near[k]) % CELLS];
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
                    slopes[k] = by_parts::<S, f64>(simd, &wide);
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
                let mut flat = [0.0; 4 * LANES];
                by_lanes::<S, f64>([found[0][k], found[1][k], found[2][k], found[3][k]], &mut flat);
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
}
