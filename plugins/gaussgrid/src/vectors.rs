//! Sums and dot products of long buffers, on either device. The twin of `vectors.cu`.

use consort_sdk::gpu::{Arg, Launch, Source};
use consort_sdk::{Buffer, Host, Result};

use crate::kernels::Kernels;

/// The values that a task of the CPU takes.
pub const SHARE: usize = 1 << 14;

pub struct Vectors {
    host: Host,
    kernels: Kernels,
}

impl Vectors {
    pub fn new(host: &Host) -> Self {
        Self { host: host.clone(), kernels: Kernels::new(host) }
    }

    /// Sets the first `count` values of `sum` to those of the terms, each times its weight.
    pub fn add<'a>(
        &mut self,
        count: usize,
        terms: impl IntoIterator<Item = (f64, &'a mut Buffer<f64>)>,
        sum: &mut Buffer<f64>,
    ) -> Result<()> {
        sum.make_room("a sum", count)?;
        for (index, (weight, term)) in (0u32..).zip(terms) {
            if self.host.has_gpu() {
                let arguments = [
                    Arg::value(&count),
                    Arg::value(&index),
                    Arg::value(&weight),
                    Arg::read(term),
                    Arg::update(sum),
                ];
                self.kernels.launch("vectors/add", &Source::default(), Launch::threads(count), &arguments)?;
                continue;
            }
            let parts = sum.update()?[..count].chunks_mut(SHARE).zip(term.read()?.chunks(SHARE));
            self.host.parallel_each(parts, |_, (sums, values)| {
                for (sum, value) in sums.iter_mut().zip(values) {
                    *sum = weight * value + if index == 0 { 0.0 } else { *sum };
                }
            });
        }
        Ok(())
    }

    /// The dot product of the first `count` values of two buffers, or of one with itself.
    pub fn dot(&mut self, count: usize, a: &mut Buffer<f64>, b: Option<&mut Buffer<f64>>) -> Result<f64> {
        if self.host.has_gpu() {
            let blocks = count.div_ceil(4096).clamp(1, 1024);
            let mut parts = self.host.buffer::<f64>("a sum's parts", 8 * blocks)?;
            let arguments = [
                Arg::value(&count),
                Arg::read(a),
                Arg::read(b.map_or(&*a, |b| b)),
                Arg::overwrite(&mut parts),
            ];
            self.kernels.launch(
                "vectors/dot",
                &Source::default(),
                Launch::blocks(blocks, 256),
                &arguments,
            )?;
            return Ok(parts.read()?.iter().sum());
        }
        let (a, mut parts) = (&a.read()?[..count], vec![0.0; count.div_ceil(SHARE)]);
        let b = b.map_or(Ok(a), |b| b.read())?;
        self.host.parallel_each(
            parts.iter_mut().zip(a.chunks(SHARE).zip(b.chunks(SHARE))),
            |_, (part, (a, b))| {
                *part = a.iter().zip(b).map(|(a, b)| a * b).sum();
            },
        );
        Ok(parts.iter().sum())
    }
}
