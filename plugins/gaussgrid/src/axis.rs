//! Products of a grid with a matrix along one of its axes. The twin of `transfer.cu`.

use consort_sdk::gpu::{Arg, Launch, Source};
use consort_sdk::{Buffer, Host, Result, vectorized};

use crate::kernels::Kernels;

/// A product along one axis, of values shaped `[outer, from, inner]`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Pass {
    pub source: u64,
    pub target: u64,
    /// Where the values that are added to the product start, or `u64::MAX`.
    pub addend: u64,
    pub matrix: u64,
    pub outer: u32,
    pub from: u32,
    pub to: u32,
    pub inner: u32,
}

pub struct Passes {
    host: Host,
    kernels: Kernels,
    /// Each by the index that it comes from, and then the one that it goes to.
    matrices: Buffer<f64>,
}

impl Pass {
    /// The axes before this one are coarse, and those after it fine.
    pub fn along(axis: usize, coarse: [usize; 3], fine: [usize; 3], matrix: usize, is_down: bool) -> Self {
        let (outer, inner): (usize, usize) =
            (coarse[..axis].iter().product(), fine[axis + 1..].iter().product());
        let (from, to) = if is_down { (fine[axis], coarse[axis]) } else { (coarse[axis], fine[axis]) };
        let [outer, from, to, inner] = [outer, from, to, inner].map(|count| count as u32);
        Self { source: 0, target: 0, addend: u64::MAX, matrix: matrix as u64, outer, from, to, inner }
    }
}

impl Passes {
    pub fn new(host: &Host, matrices: &[f64]) -> Result<Self> {
        let matrices = host.buffer_from("the matrices along the axes", matrices)?;
        Ok(Self { host: host.clone(), kernels: Kernels::new(host), matrices })
    }

    pub fn run(
        &mut self,
        pass: Pass,
        source: &mut Buffer<f64>,
        addend: Option<&mut Buffer<f64>>,
        target: &mut Buffer<f64>,
    ) -> Result<()> {
        let Self { host, kernels, matrices } = self;
        let [outer, from, to, inner] =
            [pass.outer, pass.from, pass.to, pass.inner].map(|count| count as usize);
        if host.has_gpu() {
            let addend = Arg::read(addend.map_or(&*source, |addend| addend));
            let arguments =
                [Arg::value(&pass), Arg::read(matrices), Arg::read(source), addend, Arg::update(target)];
            let launch = Launch::threads((outer * inner).div_ceil(4) * to.div_ceil(4));
            return kernels.launch("transfer/transfer", &Source::default(), launch, &arguments);
        }
        let (matrix, source) =
            (&matrices.read()?[pass.matrix as usize..], &source.read()?[pass.source as usize..]);
        let addend =
            addend.map(|addend| addend.read().map(|all| &all[pass.addend as usize..])).transpose()?;
        // Each row of the result is a sum of rows: of the matrix along the last axis, else of the source.
        let width = if inner == 1 { to } else { inner };
        let share = (16384 / width).max(1);
        let target = &mut target.update()?[pass.target as usize..][..outer * to * inner];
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
        // Four rows for each load and store of a sum.
        let mut fours = rows.chunks_exact(4 * width);
        let mut weights = weights.iter().step_by(stride);
        for four in &mut fours {
            let [a, b, c, d] = [0, 1, 2, 3].map(|row| &four[row * width + first..][..sums.len()]);
            let [p, q, r, s] = [(); 4].map(|()| weights.next().copied().unwrap_or_default());
            for (index, sum) in sums.iter_mut().enumerate() {
                *sum = *sum + p * a[index] + q * b[index] + r * c[index] + s * d[index];
            }
        }
        for (row, weight) in fours.remainder().chunks(width).zip(weights) {
            for (sum, value) in sums.iter_mut().zip(&row[first..]) {
                *sum += weight * value;
            }
        }
    }
}
