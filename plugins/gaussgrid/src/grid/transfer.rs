//! Between the levels: Fourier interpolation to a finer grid, and its adjoint.
//!
//! Padding a spectrum with zeros acts on each axis alone, as a real matrix. Three products with those matrices give
//! what a pair of FFTs would, for any sizes, and on a GPU in about their time.

use std::f64::consts::PI;

use consort_sdk::gpu::{Arg, Launch, Source};
use consort_sdk::{Buffer, Host, Result, vectorized};

use super::system::System;
use crate::kernels::{Kernels, fill};

/// A product along one axis, of values shaped `[outer, from, inner]`. The twin of `Pass` in `transfer.cu`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Pass {
    source: u64,
    target: u64,
    /// Where the values that are added to the product start, or `u64::MAX`.
    addend: u64,
    matrix: u64,
    outer: u32,
    from: u32,
    to: u32,
    inner: u32,
}

pub struct Transfer {
    host: Host,
    kernels: Kernels,
    /// Each by the index that it comes from, and then the one that it goes to.
    matrices: Buffer<f64>,
    /// For each level but the finest, where those to and from the level before start, along each axis.
    starts: Vec<[[usize; 2]; 3]>,
    between: [Buffer<f64>; 2],
}

/// What the point `from` of a coarse grid gives the point `to` of a fine one. An even grid's last wave is a cosine.
fn weight(from: usize, coarse: usize, to: usize, fine: usize) -> f64 {
    let period = coarse * fine;
    let apart = (to * coarse + period - from * fine) % period;
    if apart.is_multiple_of(fine) {
        return f64::from(apart == 0);
    }
    let sine = |part: usize, whole: usize| {
        let (turns, rest) = (part / whole, part % whole);
        (PI * rest.min(whole - rest) as f64 / whole as f64).sin() * if turns % 2 == 0 { 1.0 } else { -1.0 }
    };
    let cosine = if coarse.is_multiple_of(2) { sine(2 * apart + period, 2 * period) } else { 1.0 };
    sine(apart, fine) * cosine / (coarse as f64 * sine(apart, period))
}

impl Transfer {
    pub fn new(host: &Host, system: &System) -> Result<Self> {
        let (mut values, mut starts) = (Vec::new(), Vec::new());
        for both in system.shapes.windows(2) {
            starts.push([0, 1, 2].map(|axis| {
                let (fine, coarse, up) = (both[0].full[axis], both[1].full[axis], values.len());
                values
                    .extend((0..coarse * fine).map(|index| weight(index / fine, coarse, index % fine, fine)));
                // The adjoint, with the ratio of the points' volumes.
                for index in 0..fine * coarse {
                    values.push(
                        values[up + index % coarse * fine + index / coarse] * coarse as f64 / fine as f64,
                    );
                }
                [up, up + coarse * fine]
            }));
        }
        let mut matrices = host.buffer("the transfers between levels", 0)?;
        fill(&mut matrices, "the transfers between levels", &values)?;
        let sizes = system.shapes.get(..2).map_or([0; 2], |both| {
            let (fine, coarse) = (both[0].full, both[1].full);
            [coarse[0] * coarse[1] * fine[2], coarse[0] * fine[1] * fine[2]]
        });
        let [narrow, wide] = sizes.map(|size| host.buffer("a grid between two levels", size));
        Ok(Self {
            host: host.clone(),
            kernels: Kernels::new(host),
            matrices,
            starts,
            between: [narrow?, wide?],
        })
    }

    /// Puts the sum of all levels in `whole`, on the finest grid.
    pub fn combine(
        &mut self,
        system: &System,
        levels: &mut Buffer<f64>,
        whole: &mut Buffer<f64>,
    ) -> Result<()> {
        let Self { host, kernels, matrices, starts, between: [narrow, wide] } = self;
        for (level, starts) in starts.iter().enumerate().rev() {
            let (fine, coarse) = (system.shapes[level].full, system.shapes[level + 1].full);
            // The sum of the coarser levels waits at the start of `whole`.
            let (source, first) = match level + 2 == system.shapes.len() {
                true => (&mut *levels, system.first_point(level + 1)),
                false => (&mut *whole, 0),
            };
            let pass = |axis: usize| Pass::along(axis, coarse, fine, starts[axis][0], false);
            Pass { source: first as u64, ..pass(2) }.run(host, kernels, matrices, source, None, narrow)?;
            pass(1).run(host, kernels, matrices, narrow, None, wide)?;
            let last = Pass { addend: system.first_point(level) as u64, ..pass(0) };
            last.run(host, kernels, matrices, wide, Some(levels), whole)?;
        }
        Ok(())
    }

    /// Fills the coarser levels from the finest.
    pub fn restrict(&mut self, system: &System, levels: &mut Buffer<f64>) -> Result<()> {
        let Self { host, kernels, matrices, starts, between: [narrow, wide] } = self;
        for (level, starts) in starts.iter().enumerate() {
            let (fine, coarse) = (system.shapes[level].full, system.shapes[level + 1].full);
            let pass = |axis: usize| Pass::along(axis, coarse, fine, starts[axis][1], true);
            let [source, target] = [level, level + 1].map(|level| system.first_point(level) as u64);
            Pass { source, ..pass(0) }.run(host, kernels, matrices, levels, None, wide)?;
            pass(1).run(host, kernels, matrices, wide, None, narrow)?;
            Pass { target, ..pass(2) }.run(host, kernels, matrices, narrow, None, levels)?;
        }
        Ok(())
    }
}

impl Pass {
    /// The axes before this one are coarse, and those after it fine.
    fn along(axis: usize, coarse: [usize; 3], fine: [usize; 3], matrix: usize, is_down: bool) -> Self {
        let (outer, inner): (usize, usize) =
            (coarse[..axis].iter().product(), fine[axis + 1..].iter().product());
        let (from, to) = if is_down { (fine[axis], coarse[axis]) } else { (coarse[axis], fine[axis]) };
        let [outer, from, to, inner] = [outer, from, to, inner].map(|count| count as u32);
        Self { source: 0, target: 0, addend: u64::MAX, matrix: matrix as u64, outer, from, to, inner }
    }

    fn run(
        self,
        host: &Host,
        kernels: &mut Kernels,
        matrices: &mut Buffer<f64>,
        source: &mut Buffer<f64>,
        addend: Option<&mut Buffer<f64>>,
        target: &mut Buffer<f64>,
    ) -> Result<()> {
        let [outer, from, to, inner] =
            [self.outer, self.from, self.to, self.inner].map(|count| count as usize);
        if host.has_gpu() {
            let addend = Arg::read(addend.map_or(&*source, |addend| addend));
            let arguments =
                [Arg::value(&self), Arg::read(matrices), Arg::read(source), addend, Arg::update(target)];
            let launch = Launch::threads(outer * to.div_ceil(4) * inner);
            return kernels.launch("transfer/transfer", &Source::default(), launch, &arguments);
        }
        let (matrix, source) =
            (&matrices.read()?[self.matrix as usize..], &source.read()?[self.source as usize..]);
        let addend =
            addend.map(|addend| addend.read().map(|all| &all[self.addend as usize..])).transpose()?;
        // Each row of the result is a sum of rows: of the matrix along the last axis, else of the source.
        let width = if inner == 1 { to } else { inner };
        let share = (16384 / width).max(1);
        let target = &mut target.update()?[self.target as usize..][..outer * to * inner];
        host.parallel_each(target.chunks_mut(share * width), |part, rows| {
            for (row, sums) in (part * share..).zip(rows.chunks_mut(width)) {
                match addend {
                    Some(addend) => sums.copy_from_slice(&addend[row * width..][..width]),
                    None => sums.fill(0.0),
                }
                let (weights, stride, rows) = match inner {
                    1 => (&source[row * from..], 1, matrix),
                    _ => (&matrix[row % to..], to, &source[row / to * from * inner..]),
                };
                vectorized!(_ => add_rows(sums, weights, stride, &rows[..from * width]));
            }
        });
        Ok(())
    }
}

#[inline(always)]
fn add_rows(sums: &mut [f64], weights: &[f64], stride: usize, rows: &[f64]) {
    let width = sums.len();
    for first in (0..width).step_by(512) {
        let sums = &mut sums[first..width.min(first + 512)];
        for (row, weight) in rows.chunks(width).zip(weights.iter().step_by(stride)) {
            for (sum, value) in sums.iter_mut().zip(&row[first..]) {
                *sum += weight * value;
            }
        }
    }
}
