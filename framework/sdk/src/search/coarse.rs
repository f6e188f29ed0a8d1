//! Sorted points in single precision, side by side, from which the CPU picks candidates a vector at a time.

use super::Boxes;
use crate::simd::{MAX_LANES, Simd, SimdBase, SimdFloat, SimdMask};
use crate::{Element, Host};

const CHUNK: usize = 8192;

/// x, y, z and the size. Each has a vector to spare at its end.
#[derive(Default)]
pub struct Coarse([Vec<f32>; 4]);

/// Which points a search wants: those within `own + slope × size`, within `radius`, and no larger than `largest`.
#[derive(Clone, Copy)]
pub struct Wanted {
    /// The part of the reach that does not depend on the other point.
    pub own: f64,
    /// How the reach grows with the other point's size.
    pub slope: f64,
    /// The most that the reach can be.
    pub radius: f64,
    /// The largest size that is wanted.
    pub largest: f64,
}

impl Coarse {
    /// Takes the sorted points: x, y, z and size.
    pub fn fill<T: Element>(&mut self, host: &Host, boxes: &Boxes, sorted: &[[T; 4]]) {
        self.0.iter_mut().for_each(|row| row.resize(sorted.len() + MAX_LANES, 0.0));
        let ([x, y, z, size], [x0, y0, z0]) =
            (self.0.each_mut().map(|row| row.chunks_mut(CHUNK)), boxes.origin());
        host.parallel_each(
            sorted.chunks(CHUNK).zip(x.zip(y).zip(z.zip(size))),
            |_, (points, ((x, y), (z, size)))| {
                for (row, (k, from)) in
                    [x, y, z, size].into_iter().zip([x0, y0, z0, 0.0].into_iter().enumerate())
                {
                    row.iter_mut()
                        .zip(points)
                        .for_each(|(own, point)| *own = (point[k].to_f64() - from) as f32);
                }
            },
        );
    }

    /// Writes from `found` on the wanted points around the ith, and perhaps a few that are barely too far. It
    /// gives the new end; `near` grows as it must.
    #[inline(always)]
    #[expect(clippy::too_many_arguments, reason = "it is the inner loop of two searches")]
    pub fn around<S: Simd>(
        &self,
        simd: S,
        (boxes, starts): (&Boxes, &[u32]),
        i: usize,
        at: [f64; 3],
        group: u32,
        wanted: Wanted,
        near: &mut Vec<u32>,
        mut found: usize,
    ) -> usize {
        let (rows, periods, lanes) = (&self.0, boxes.periods(), S::f32s::LEN);
        let own = [rows[0][i], rows[1][i], rows[2][i]];
        // It covers all that single precision loses.
        let slack = 1e-6
            * (wanted.radius
                + periods[0]
                + periods[1]
                + periods[2]
                + f64::from(own[0].abs() + own[1].abs() + own[2].abs()));
        let (reach, radius) =
            (S::f32s::splat(simd, (wanted.own + slack) as f32), (wanted.radius + slack) as f32);
        let (counting, is_periodic) = (S::u32s::from_fn(simd, |lane| lane as u32), boxes.is_periodic());
        boxes.runs(
            starts,
            at,
            group,
            wanted.radius,
            #[inline(always)]
            |run| {
                if near.len() < found + run.len() + lanes {
                    near.resize(found + run.len() + 512, 0);
                }
                let mut first = run.start;
                while first < run.end {
                    let mut square = S::f32s::splat(simd, 0.0);
                    for k in 0..3 {
                        let mut d = S::f32s::from_slice(simd, &rows[k][first..first + lanes]) - own[k];
                        if is_periodic && periods[k] > 0.0 {
                            d -= (d * (1.0 / periods[k]) as f32).round_ties_even() * periods[k] as f32;
                        }
                        square = d.mul_add(d, square);
                    }
                    let (size, points) =
                        (S::f32s::from_slice(simd, &rows[3][first..first + lanes]), counting + first as u32);
                    let within = size.mul_add(wanted.slope as f32, reach).min(radius);
                    let is_near = square.simd_lt(within * within)
                        & size.simd_le(wanted.largest as f32)
                        & points.simd_lt(run.end as u32)
                        & points.simd_ne(i as u32);
                    points.compress(is_near).store_slice(&mut near[found..found + lanes]);
                    found += is_near.to_bitmask().count_ones() as usize;
                    first += lanes;
                }
            },
        );
        found
    }

    /// Whether a search that wants nothing above `largest` leaves out the ith point.
    pub fn is_above(&self, i: usize, largest: f64) -> bool {
        self.0[3][i] > largest as f32
    }
}
