//! Potentials from charges on each level. A task owns one plane of constant x.
//!
//! The stencil is even along each axis. For each line along z, the four mirror images of every
//! (x, z) offset are added up once and serve all y offsets, and each y offset's result goes to two lines.

use consort_sdk::simd::*;
use consort_sdk::{Host, Result, vectorized};

use super::add_scaled;
use crate::geometry::unflatten;
use crate::lattice::Hierarchy;

pub fn convolve<T: Real>(
    host: &Host,
    hierarchy: &Hierarchy,
    stencils: &[T],
    top: &[T],
    charges: &[T],
    potentials: &mut [T],
) -> Result<()> {
    let (width, last) = (hierarchy.radius + 1, hierarchy.levels.len() - 1);
    let (mut planes, mut rest) = (Vec::new(), potentials);
    for (number, level) in hierarchy.levels.iter().enumerate() {
        let (own, later) = rest.split_at_mut(level.nodes());
        planes.extend(
            own.chunks_mut(level.shape()[1] * level.shape()[2])
                .enumerate()
                .map(|(x, plane)| (number, x, plane)),
        );
        rest = later;
    }
    host.parallel_tracked("msm: lattices", planes, |_, (number, x, plane)| {
        let (shape, charges) = (hierarchy.levels[number].shape(), &charges[hierarchy.levels[number].range()]);
        plane.fill(T::default());
        if number == last {
            vectorized!(_ => all_pairs(shape, top, charges, x, plane));
        } else {
            let stencil = &stencils[number * width * width * width.next_multiple_of(4)..];
            vectorized!(simd => within_radius(simd, shape, width, stencil, charges, x, plane));
        }
    })
}

#[inline(always)]
fn all_pairs<T: Real>(shape: [usize; 3], table: &[T], charges: &[T], x: usize, plane: &mut [T]) {
    let [nx, ny, nz] = shape;
    // Lines as long as the table's make a source's share of the plane one long run.
    let stride = 2 * nz - 1;
    let mut sums = vec![T::default(); ny * stride];
    for (source, &charge) in charges.iter().enumerate() {
        let [i, j, k] = unflatten(source, shape);
        add_scaled(
            &mut sums,
            charge,
            &table[((x + nx - 1 - i) * (2 * ny - 1) + ny - 1 - j) * stride + nz - 1 - k..],
        );
    }
    plane.chunks_mut(nz).zip(sums.chunks(stride)).for_each(|(line, sums)| line.copy_from_slice(&sums[..nz]));
}

/// `stencil` is `[x offset][z offset][y offset]`: its symmetry lets the GPU's table serve.
#[inline(always)]
fn within_radius<S: Simd, T: Real>(
    simd: S,
    [nx, ny, nz]: [usize; 3],
    width: usize,
    stencil: &[T],
    charges: &[T],
    x: usize,
    plane: &mut [T],
) {
    let (lanes, radius, quads) = (Vector::<T, S>::LEN, width - 1, width.div_ceil(4));
    let (padded_nz, zero) = (nz.next_multiple_of(2 * lanes), splat(simd, T::default()));
    let stride = padded_nz + 2 * radius;
    let mut folded = vec![T::default(); width * stride];
    let mut images = vec![[zero; 2]; width * width];
    let mut sums = vec![T::default(); ny * padded_nz];
    let (weights, _) = stencil.as_chunks::<4>();
    for y in 0..ny {
        let mut charged = false;
        for (i, line) in folded.chunks_mut(stride).enumerate() {
            let line = &mut line[radius..][..nz];
            line.fill(T::default());
            for side in [x.wrapping_sub(i), x + i].into_iter().filter(|&side| side < nx) {
                add_scaled(line, T::from(1u8), &charges[(side * ny + y) * nz..]);
            }
            charged = charged || line.iter().any(|&charge| charge != T::default());
        }
        for z in (0..if charged { padded_nz } else { 0 }).step_by(2 * lanes) {
            for (line, images) in folded.chunks(stride).zip(images.chunks_mut(width)) {
                let window = &line[z..z + 2 * radius + 2 * lanes];
                for (k, image) in images.iter_mut().enumerate() {
                    image[0] = load(simd, window, radius + k) + load(simd, window, radius - k);
                    image[1] =
                        load(simd, window, radius + k + lanes) + load(simd, window, radius - k + lanes);
                }
            }
            for quad in 0..quads {
                let mut results = [[zero; 2]; 4];
                for (image, weights) in images.iter().zip(weights[quad..].iter().step_by(quads)) {
                    for (result, &weight) in results.iter_mut().zip(weights) {
                        *result = [image[0].mul_add(weight, result[0]), image[1].mul_add(weight, result[1])];
                    }
                }
                for (j, result) in (4 * quad..width).zip(results) {
                    for line in [y + j, if j == 0 { ny } else { y.wrapping_sub(j) }] {
                        if line < ny {
                            let sums = &mut sums[line * padded_nz + z..][..2 * lanes];
                            store::<S, T>(load(simd, sums, 0) + result[0], sums, 0);
                            store::<S, T>(load(simd, sums, lanes) + result[1], sums, lanes);
                        }
                    }
                }
            }
        }
    }
    plane
        .chunks_mut(nz)
        .zip(sums.chunks(padded_nz))
        .for_each(|(line, sums)| line.copy_from_slice(&sums[..nz]));
}
