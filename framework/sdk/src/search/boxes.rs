//! A grid of boxes that wraps around on every axis. `kernels/sdk/boxes.cuh` is the GPU's twin.
//!
//! A point beyond the grid shares a box with those a whole grid away, and the test of distance tells
//! them apart. So any grid is right for any points, and an outlier costs no memory.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::gpu::Both;

/// Boxes are numbered with x fastest, so the 27 around a point are nine runs.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Boxes {
    origin: [Both; 3],
    /// Boxes in a unit of length.
    scale: [Both; 3],
    /// Zero for an open axis.
    periods: [Both; 3],
    inverse_periods: [Both; 3],
    /// What rounding across a periodic seam may add to a distance.
    slack: Both,
    counts: [u32; 3],
    /// Each group of points has a grid of its own.
    groups: u32,
}

/// It covers the rounding of a distance in single precision.
const WIDENING: f64 = 1.000_01;
/// Box numbers are clamped to this, so that their differences fit an `i32`.
const FARTHEST: f64 = 1e9;

impl Boxes {
    /// For `count` points, of which `sample` has some, and searches that mostly reach `radius`.
    pub fn plan(sample: &[[f64; 3]], count: usize, radius: f64, periods: [f64; 3], groups: u32) -> Self {
        let (mut origin, mut lengths, mut slack) = ([0.0; 3], periods, 0f64);
        let sorted = [0, 1, 2].map(|axis| {
            let mut along: Vec<_> = sample.iter().map(|at| at[axis]).filter(|x| x.is_finite()).collect();
            along.extend(along.is_empty().then_some(0.0));
            along.sort_by(f64::total_cmp);
            along
        });
        for axis in (0..3).filter(|&axis| periods[axis] > 0.0) {
            origin[axis] = sorted[axis][0];
            slack = slack.max(1e-6 * (origin[axis].abs() + 2.0 * periods[axis]));
        }
        let edge = (radius * WIDENING + slack) * 1.001;
        for axis in (0..3).filter(|&axis| periods[axis] == 0.0) {
            let (along, last) = (&sorted[axis], sorted[axis].len() - 1);
            let (low, high) = (along[last / 64], along[last - last / 64]);
            let (spread, margin) =
                (high - low, if high > low { 0.02 * (high - low) + 1.5 * edge } else { 0.0 });
            origin[axis] = along[0].max(low - 0.15 * spread) - margin;
            lengths[axis] = along[last].min(high + 0.15 * spread) + margin - origin[axis];
        }
        let each = count as f64 / f64::from(groups);
        let mut counts =
            lengths.map(|length| (length / edge).floor().max(1.0)).map(|count| count.min(FARTHEST));
        while counts.iter().product::<f64>() > (2.0 * each + 27.0).min(FARTHEST / f64::from(groups)).max(1.0)
        {
            let longest = (0..3).max_by(|&a, &b| counts[a].total_cmp(&counts[b])).unwrap_or(0);
            counts[longest] = (0.9 * counts[longest]).floor().max(1.0);
        }
        // Thinner boxes along x trim each run closer to the radius.
        let slices = (each / counts.iter().product::<f64>()).floor().clamp(1.0, 4.0);
        let slices = [if counts[0] > 1.0 { slices } else { 1.0 }, 1.0, 1.0];
        let scale = |k: usize| slices[k] * if periods[k] > 0.0 { counts[k] / periods[k] } else { 1.0 / edge };
        Self {
            origin: origin.map(Both::from),
            scale: [0, 1, 2].map(|axis| scale(axis).into()),
            periods: periods.map(Both::from),
            inverse_periods: periods.map(|period| if period > 0.0 { 1.0 / period } else { 0.0 }.into()),
            slack: slack.into(),
            counts: [0, 1, 2].map(|axis| (counts[axis] * slices[axis]) as u32),
            groups,
        }
    }

    /// How many there are, in all groups.
    pub fn total(&self) -> usize {
        self.counts.iter().map(|&count| count as usize).product::<usize>() * self.groups as usize
    }

    #[inline(always)]
    fn along(&self, axis: usize, x: f64) -> i32 {
        ((x - self.origin[axis].wide) * self.scale[axis].wide).clamp(-FARTHEST, FARTHEST).floor() as i32
    }

    #[inline(always)]
    fn wrap(&self, axis: usize, index: i32) -> usize {
        let count = self.counts[axis];
        (if (index as u32) < count { index } else { index.rem_euclid(count as i32) }) as usize
    }

    #[inline(always)]
    fn row(&self, group: u32, y: i32, z: i32) -> usize {
        let (nx, ny, nz) = (self.counts[0] as usize, self.counts[1] as usize, self.counts[2] as usize);
        ((group.min(self.groups - 1) as usize * nz + self.wrap(2, z)) * ny + self.wrap(1, y)) * nx
    }

    /// The number of the box that holds a point.
    #[inline(always)]
    pub fn key(&self, at: [f64; 3], group: u32) -> u32 {
        let (x, y, z) = (self.along(0, at[0]), self.along(1, at[1]), self.along(2, at[2]));
        (self.row(group, y, z) + self.wrap(0, x)) as u32
    }

    #[inline(always)]
    fn span(&self, axis: usize, x: f64, radius: f64) -> Range<i32> {
        let (low, high) = (self.along(axis, x - radius), self.along(axis, x + radius));
        low..low + (high - low + 1).min(self.counts[axis] as i32)
    }

    /// Visits the runs of sorted points that hold all within `radius` of a place, each point once.
    #[inline(always)]
    pub fn runs(
        &self,
        starts: &[u32],
        at: [f64; 3],
        group: u32,
        radius: f64,
        mut visit: impl FnMut(Range<usize>),
    ) {
        let radius = radius * WIDENING + self.slack.wide;
        let (xs, ys, zs) =
            (self.span(0, at[0], radius), self.span(1, at[1], radius), self.span(2, at[2], radius));
        let (first, nx) = (self.wrap(0, xs.start), self.counts[0] as usize);
        let end = first + xs.len();
        for z in zs {
            for y in ys.clone() {
                let row = &starts[self.row(group, y, z)..];
                visit(row[first] as usize..row[end.min(nx)] as usize);
                if end > nx {
                    visit(row[0] as usize..row[end - nx] as usize);
                }
            }
        }
    }

    /// Whether any axis repeats.
    #[inline(always)]
    pub fn is_periodic(&self) -> bool {
        self.slack.wide > 0.0
    }

    /// Each axis's period, or zero.
    #[inline(always)]
    pub fn periods(&self) -> [f64; 3] {
        [self.periods[0].wide, self.periods[1].wide, self.periods[2].wide]
    }

    pub(super) fn origin(&self) -> [f64; 3] {
        self.origin.map(|own| own.wide)
    }

    /// A difference of positions, to the nearest periodic image.
    #[inline(always)]
    pub fn nearest_image(&self, offset: [f64; 3]) -> [f64; 3] {
        let mut nearest = offset;
        if self.is_periodic() {
            (0..3).for_each(|k| {
                nearest[k] -=
                    self.periods[k].wide * (offset[k] * self.inverse_periods[k].wide).round_ties_even()
            });
        }
        nearest
    }
}
