//! Spreads charges onto the finest lattice. A task owns a pencil, and takes from each atom near it
//! the part that falls inside.

use consort_sdk::simd::*;
use consort_sdk::{Host, vectorized};

use super::sources::Sources;
use super::{Pencil, pencils};
use crate::geometry::{Bounds, TILE};
use crate::spline::{Pieces, first_node};

pub fn anterpolate<T: Real>(host: &Host, sources: &Sources, pieces: &Pieces<T>, charges: &mut [T]) {
    let pencils = pencils(charges, sources.hierarchy.levels[0].shape());
    host.parallel_each(pencils, |_, pencil| vectorized!(simd => fill(simd, sources, pieces, pencil)));
}

#[inline(always)]
fn fill<S: Simd, T: Real>(simd: S, sources: &Sources, pieces: &Pieces<T>, pencil: Pencil<T>) {
    let (order, level, frame) = (pieces.order, sources.hierarchy.levels[0], &sources.hierarchy.frame);
    let corner =
        [level.first[0] + pencil.corner[0] as i32, level.first[1] + pencil.corner[1] as i32, level.first[2]];
    let (nz, reach) = (level.shape()[2], (order / 2) as f64);
    let last = [corner[0] + 7, corner[1] + 7, corner[2] + nz as i32 - 1];
    let near = Bounds { low: corner.map(f64::from), high: last.map(f64::from) };
    // Whole vectors are added, and a periodic image may overhang either end, so each line has room at both.
    let stride = order + nz + MAX_LANES;
    let mut lines = vec![T::default(); TILE * TILE * stride];
    for (run, shift) in sources.runs(near.grown(reach)) {
        for site in run {
            let at = frame.nodes([site[0] + shift[0], site[1] + shift[1], site[2] + shift[2]]);
            let [x, y, z] = [0, 1, 2].map(|k| first_node(order, at[k]) - corner[k]);
            let inside = |first: i32| (-first).max(0)..(TILE as i32 - first).min(order as i32);
            if inside(x).is_empty() || inside(y).is_empty() || !(-(order as i32)..nz as i32).contains(&z) {
                continue;
            }
            let (along_x, along_y, along_z) =
                (pieces.weights(at[0]), pieces.weights(at[1]), pieces.weights(at[2]));
            for k in (0..order).step_by(Vector::<T, S>::LEN) {
                let line = load(simd, &along_z, k) * T::from_f64(site[3]);
                for i in inside(x) {
                    let line = line * along_x[i as usize];
                    for j in inside(y) {
                        let place = ((x + i) as usize * TILE + (y + j) as usize) * stride
                            + (z + order as i32) as usize
                            + k;
                        store::<S, T>(
                            line.mul_add(along_y[j as usize], load(simd, &lines, place)),
                            &mut lines,
                            place,
                        );
                    }
                }
            }
        }
    }
    for (plane, sums) in pencil.planes.into_iter().zip(lines.chunks(TILE * stride)) {
        plane
            .chunks_mut(nz)
            .zip(sums.chunks(stride))
            .for_each(|(line, sums)| line.copy_from_slice(&sums[order..][..nz]));
    }
}
