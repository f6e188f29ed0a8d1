//! Potentials from charges on each level. A task owns one plane of constant x.
//!
//! Unless the cell is skewed, the stencil is even along each axis. For each line along z, the four
//! mirror images of every (x, z) offset are then added up once and serve all y offsets, and each y
//! offset's result goes to two lines.

use consort_sdk::simd::*;
use consort_sdk::{Host, Result, vectorized};

use super::add_scaled;
use crate::geometry::unflatten;
use crate::lattice::Hierarchy;
use crate::tables::stencil_shape;

/// The order of an even stencil's axes here.
pub const STENCIL_AXES: [usize; 3] = [0, 2, 1];

pub fn convolve<T: Real>(
    host: &Host,
    hierarchy: &Hierarchy,
    stencils: &[T],
    top: &[T],
    charges: &[T],
    potentials: &mut [T],
) -> Result<()> {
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
        let lattice = Lattice { shape, periodic: hierarchy.cell.periodic, radius: hierarchy.radius, charges };
        let stencil = stencils.chunks(stencil_shape(hierarchy).iter().product()).nth(number);
        let sums = match stencil {
            None => vectorized!(_ => all_pairs(shape, top, charges, x)),
            Some(stencil) if hierarchy.cell.is_orthogonal() => {
                vectorized!(simd => lattice.even(simd, stencil, x))
            }
            Some(stencil) => vectorized!(simd => lattice.skewed(simd, stencil, x)),
        };
        plane
            .chunks_mut(shape[2])
            .zip(sums.chunks(sums.len() / shape[1]))
            .for_each(|(line, sums)| line.copy_from_slice(&sums[..shape[2]]));
    })
}

/// This and the others give a plane's lines, each with some padding after it.
#[inline(always)]
fn all_pairs<T: Real>(shape: [usize; 3], table: &[T], charges: &[T], x: usize) -> Vec<T> {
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
    sums
}

struct Lattice<'a, T> {
    shape: [usize; 3],
    periodic: [bool; 3],
    radius: usize,
    charges: &'a [T],
}

impl<T: Real> Lattice<'_, T> {
    /// The node `offset` from another, unless that is past an open end.
    #[inline(always)]
    fn step(&self, axis: usize, node: usize, offset: isize) -> Option<usize> {
        match node.wrapping_add_signed(offset) {
            inside if inside < self.shape[axis] => Some(inside),
            _ => self.periodic[axis]
                .then(|| (node as isize + offset).rem_euclid(self.shape[axis] as isize) as usize),
        }
    }

    /// Fills `line` with the sum of some planes' lines at `y`, and a radius more at each end. Says whether any is charged.
    #[inline(always)]
    fn gather(&self, planes: [Option<usize>; 2], y: usize, line: &mut [T]) -> bool {
        let ([_, ny, nz], radius) = (self.shape, self.radius);
        line[radius..][..nz].fill(T::default());
        for x in planes.into_iter().flatten() {
            add_scaled(&mut line[radius..][..nz], T::from(1u8), &self.charges[(x * ny + y) * nz..]);
        }
        for n in 0..if self.periodic[2] { radius } else { 0 } {
            line[radius + nz + n] = line[radius + n];
            line[radius - 1 - n] = line[radius - 1 - n + nz];
        }
        line.iter().any(|&charge| charge != T::default())
    }

    #[inline(always)]
    fn even<S: Simd>(&self, simd: S, stencil: &[T], x: usize) -> Vec<T> {
        let ([_, ny, nz], lanes, radius, width) =
            (self.shape, Vector::<T, S>::LEN, self.radius, self.radius + 1);
        let (padded_nz, quads, zero) =
            (nz.next_multiple_of(2 * lanes), width.div_ceil(4), splat(simd, T::default()));
        let stride = padded_nz + 2 * radius;
        let mut folded = vec![T::default(); width * stride];
        let mut images = vec![[zero; 2]; width * width];
        let mut sums = vec![T::default(); ny * padded_nz];
        let (weights, _) = stencil.as_chunks::<4>();
        for y in 0..ny {
            let mut charged = false;
            for (i, line) in (0..).zip(folded.chunks_mut(stride)) {
                charged |= self.gather([self.step(0, x, -i), self.step(0, x, i)], y, line);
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
                            *result =
                                [image[0].mul_add(weight, result[0]), image[1].mul_add(weight, result[1])];
                        }
                    }
                    for (j, result) in (4 * quad as isize..width as isize).zip(results) {
                        for line in
                            [self.step(1, y, j), self.step(1, y, -j).filter(|_| j > 0)].into_iter().flatten()
                        {
                            let sums = &mut sums[line * padded_nz + z..][..2 * lanes];
                            store::<S, T>(load(simd, sums, 0) + result[0], sums, 0);
                            store::<S, T>(load(simd, sums, lanes) + result[1], sums, lanes);
                        }
                    }
                }
            }
        }
        sums
    }

    #[inline(always)]
    fn skewed<S: Simd>(&self, simd: S, stencil: &[T], x: usize) -> Vec<T> {
        let ([_, ny, nz], lanes, radius) = (self.shape, Vector::<T, S>::LEN, self.radius as isize);
        let (padded_nz, width) = (nz.next_multiple_of(2 * lanes), 2 * self.radius + 1);
        let (mut line, mut sums) =
            (vec![T::default(); padded_nz + width], vec![T::default(); ny * padded_nz]);
        for (i, plane_weights) in (-radius..).zip(stencil.chunks(width * width.next_multiple_of(4))) {
            for y in 0..ny {
                if !self.gather([self.step(0, x, i), None], y, &mut line) {
                    continue;
                }
                for (j, weights) in (-radius..).zip(plane_weights.chunks(width.next_multiple_of(4))) {
                    let Some(row) = self.step(1, y, -j) else { continue };
                    for (z, sums) in (0..)
                        .step_by(2 * lanes)
                        .zip(sums[row * padded_nz..][..padded_nz].chunks_mut(2 * lanes))
                    {
                        let (window, mut both) =
                            (&line[z..z + width + 2 * lanes], [load(simd, sums, 0), load(simd, sums, lanes)]);
                        for (k, &weight) in weights[..width].iter().enumerate() {
                            both = [
                                load(simd, window, k).mul_add(weight, both[0]),
                                load(simd, window, k + lanes).mul_add(weight, both[1]),
                            ];
                        }
                        store::<S, T>(both[0], sums, 0);
                        store::<S, T>(both[1], sums, lanes);
                    }
                }
            }
        }
        sums
    }
}
