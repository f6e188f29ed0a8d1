//! The potential on a map. A task owns a pencil: it interpolates the lattice's part, and then adds
//! the pairs within the cutoff, tile by tile and octant by octant.

use std::array::from_fn;

use consort_sdk::simd::*;
use consort_sdk::{Host, Result, vectorized};

use super::sources::{Nearby, Sources};
use super::{Pencil, add_scaled, pencils, with_degree};
use crate::geometry::{Bounds, MapShape, TILE};
use crate::kernel::ShortRange;
use crate::tables::Interpolation;

pub fn evaluate<T: Real>(
    host: &Host,
    sources: &Sources,
    potentials: &[T],
    weights: &Interpolation<T>,
    shape: MapShape,
    map: &mut [T],
) -> Result<()> {
    let range = sources.hierarchy.softened(0).short_range(false);
    host.parallel_tracked("msm: map", pencils(map, shape.shape()), |_, mut pencil| {
        vectorized!(_ => interpolate(sources.hierarchy.levels[0].shape(), potentials, weights, &shape, &mut pencil));
        with_degree!(sources.hierarchy.scheme.degree, DEGREE => {
            vectorized!(simd => add_pairs::<_, T, DEGREE>(simd, sources, &range, &shape, &mut pencil));
        });
    })
}

#[inline(always)]
fn interpolate<T: Real>(
    [_, ny, nz]: [usize; 3],
    potentials: &[T],
    table: &Interpolation<T>,
    shape: &MapShape,
    pencil: &mut Pencil<T>,
) {
    let ([tiles_x, tiles_y, _], span) = (shape.tiles(), table.span);
    let taps = |tile: usize| {
        table.nodes[tile * span..][..span]
            .iter()
            .map(|&node| node as usize)
            .zip(&table.weights[tile * span..][..span])
    };
    let (along_x, along_y) = (taps(pencil.corner[0] / TILE), taps(tiles_x + pencil.corner[1] / TILE));
    let (mut plane_lines, mut line) = (vec![T::default(); span * nz], vec![T::default(); nz]);
    for (i, plane) in pencil.planes.iter_mut().enumerate() {
        plane_lines.fill(T::default());
        for (x, weights) in along_x.clone().filter(|(_, weights)| weights[i] != T::default()) {
            for (sums, (y, _)) in plane_lines.chunks_mut(nz).zip(along_y.clone()) {
                add_scaled(sums, weights[i], &potentials[(x * ny + y) * nz..]);
            }
        }
        for (j, points) in plane.chunks_mut(shape.shape()[2]).enumerate() {
            line.fill(T::default());
            for (values, (_, weights)) in plane_lines.chunks(nz).zip(along_y.clone()) {
                add_scaled(&mut line, weights[j], values);
            }
            for (tile, points) in points.chunks_mut(TILE).enumerate() {
                let mut sums = [T::default(); TILE];
                for (z, weights) in taps(tiles_x + tiles_y + tile) {
                    add_scaled(&mut sums, line[z], weights);
                }
                match points.first_chunk_mut() {
                    Some(whole) => *whole = sums,
                    None => points.copy_from_slice(&sums[..points.len()]),
                }
            }
        }
    }
}

/// What the inner loop needs of a source, for one half of a tile along x.
#[derive(Clone, Copy, Default)]
struct Source<T> {
    dx_squared: [T; 4],
    y: T,
    z: T,
    charge: T,
}

#[inline(always)]
fn add_pairs<S: Simd, T: Real, const DEGREE: usize>(
    simd: S,
    sources: &Sources,
    range: &ShortRange<T>,
    shape: &MapShape,
    pencil: &mut Pencil<T>,
) {
    let (lanes, nz, per_cutoff) = (Vector::<T, S>::LEN, shape.shape()[2], 1.0 / range.cutoff);
    let step = shape.spacing.map(|spacing| T::from_f64(spacing * per_cutoff));
    // The tile's points along each axis, from its centre; and an octant's 16 in a plane, by y and z half.
    let points: [[T; TILE]; 3] = from_fn(|k| from_fn(|n| T::from_f64(n as f64 - 3.5) * step[k]));
    let plane_y: [[T; 16]; 2] = from_fn(|half| from_fn(|n| points[1][4 * half + n / 4]));
    let plane_z: [[T; 16]; 2] = from_fn(|half| from_fn(|n| points[2][4 * half + n % 4]));
    let (mut nearby, mut halves, mut masks) = (Nearby::default(), [Vec::new(), Vec::new()], Vec::new());

    for first_z in (0..nz).step_by(TILE) {
        let corner = [pencil.corner[0], pencil.corner[1], first_z].map(|n| n as f64);
        sources.find(Bounds { low: shape.at(corner), high: shape.at(corner.map(|n| n + 7.0)) }, &mut nearby);
        if nearby.len == 0 {
            continue;
        }
        let careful = classify(simd, &nearby, step, range.direct.contact_squared, &mut masks)
            || !range.direct.is_plain();
        let [xs, ys, zs, charges] = &nearby.columns;
        for (half, list) in halves.iter_mut().enumerate() {
            list.clear();
            list.extend(xs[..nearby.len].iter().zip(ys).zip(zs).zip(charges).map(
                |(((&x, &y), &z), &charge)| Source {
                    dx_squared: from_fn(|i| (points[0][4 * half + i] - x) * (points[0][4 * half + i] - x)),
                    y,
                    z,
                    charge,
                },
            ));
        }
        for octant in 0..8 {
            let [x_half, y_half, z_half] = [octant >> 2, octant >> 1 & 1, octant & 1];
            let mut sums = [[T::default(); 16]; 4];
            for lane in (0..16).step_by(lanes) {
                let (y, z) = (load(simd, &plane_y[y_half], lane), load(simd, &plane_z[z_half], lane));
                let planes = match careful {
                    true => {
                        sum_octant::<S, T, DEGREE, true>(simd, range, y, z, &halves[x_half], &masks, octant)
                    }
                    false => {
                        sum_octant::<S, T, DEGREE, false>(simd, range, y, z, &halves[x_half], &masks, octant)
                    }
                };
                for (sums, plane) in sums.iter_mut().zip(planes) {
                    store::<S, T>(plane * range.direct.amplitude, sums, lane);
                }
            }
            for (plane, sums) in pencil.planes.iter_mut().skip(4 * x_half).zip(&sums) {
                for (line, sums) in plane.chunks_mut(nz).skip(4 * y_half).zip(sums.as_chunks::<4>().0) {
                    let rest = line.get_mut(first_z + 4 * z_half..).unwrap_or_default();
                    match rest.first_chunk_mut::<4>() {
                        Some(whole) => *whole = from_fn(|k| whole[k] + sums[k]),
                        None => add_scaled(rest, T::from(1u8), sums),
                    }
                }
            }
        }
    }
}

/// Sets, for each 64 sources, a mask of those that reach each octant. Says whether any is on a point.
#[inline(always)]
fn classify<S: Simd, T: Real>(
    simd: S,
    nearby: &Nearby<T>,
    step: [T; 3],
    contact_squared: T,
    masks: &mut Vec<[u64; 8]>,
) -> bool {
    let (lanes, number, zero) = (Vector::<T, S>::LEN, T::from_f64, splat(simd, T::default()));
    masks.clear();
    masks.resize(nearby.len.div_ceil(64), [0; 8]);
    let mut touching = 0;
    for first in (0..nearby.len).step_by(lanes) {
        let (mut gaps, mut off_point) = ([[zero; 2]; 3], zero);
        for k in 0..3 {
            let position = load(simd, &nearby.columns[k], first);
            for (gap, side) in gaps[k].iter_mut().zip([2.0, -2.0]) {
                let outside = ((position + number(side) * step[k]).abs() - number(1.5) * step[k]).max(zero);
                *gap = outside * outside;
            }
            // The points lie 2 ± 1 ± ½ steps to either side of the centre.
            let off =
                ((position.abs() - number(2.0) * step[k]).abs() - step[k]).abs() - number(0.5) * step[k];
            off_point = off.mul_add(off, off_point);
        }
        let real = (1 << (nearby.len - first).min(lanes)) - 1;
        touching |= off_point.simd_lt(number(4.0) * contact_squared).to_bitmask() & real;
        for (octant, mask) in masks[first / 64].iter_mut().enumerate() {
            let gap = gaps[0][octant >> 2] + gaps[1][octant >> 1 & 1] + gaps[2][octant & 1];
            *mask |= (gap.simd_lt(number(1.0)).to_bitmask() & real) << (first % 64);
        }
    }
    touching != 0
}

/// The sums at the lanes' (y, z) in each of an octant's four planes, in cutoffs.
/// Unless `CAREFUL`, the law is 1/r and no source is on a point.
#[inline(always)]
fn sum_octant<S: Simd, T: Real, const DEGREE: usize, const CAREFUL: bool>(
    simd: S,
    range: &ShortRange<T>,
    y: Vector<T, S>,
    z: Vector<T, S>,
    sources: &[Source<T>],
    masks: &[[u64; 8]],
    octant: usize,
) -> [Vector<T, S>; 4] {
    let polynomial = range.polynomial;
    let (zero, one) = (splat(simd, T::default()), splat(simd, T::from(1u8)));
    let (mut sums, mut total_charge) = ([zero; 4], T::default());
    for (sources, masks) in sources.chunks(64).zip(masks) {
        let mut mask = masks[octant];
        while mask != 0 {
            let source = &sources[mask.trailing_zeros() as usize];
            mask &= mask - 1;
            let (dy, dz) = (y - source.y, z - source.z);
            let across = dy.mul_add(dy, dz * dz);
            for (sum, &dx_squared) in sums.iter_mut().zip(&source.dx_squared) {
                let squared = (across + dx_squared).min(one);
                let mut term = splat(simd, polynomial[DEGREE]);
                for &coefficient in polynomial[1..DEGREE].iter().rev() {
                    term = term.mul_add(squared, coefficient);
                }
                let direct =
                    if CAREFUL { range.direct.at(simd, squared)[0] } else { T::rsqrt(simd, squared) };
                *sum = term.mul_add(squared, direct).mul_add(source.charge, *sum);
            }
            total_charge += source.charge;
        }
    }
    // The polynomial's constant term, for all the sources at once.
    let constant = polynomial[0] * total_charge;
    [sums[0] + constant, sums[1] + constant, sums[2] + constant, sums[3] + constant]
}
