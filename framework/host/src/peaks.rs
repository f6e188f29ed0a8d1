//! Measures the most that a device can move and compute, which is the roofline that benchmarks are held to.

use std::hint::black_box;
use std::rc::Rc;
use std::time::Instant;

use consort_abi::access;
use consort_formats::memory;
use consort_sdk::gpu::Source;
use consort_sdk::simd::{Real, Simd, SimdBase, SimdFloat, Vector, splat};
use consort_sdk::{Error, Result, vectorized};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Runtime;
use crate::store::{Argument, Step, Storage};

/// Each of two buffers, which no cache holds.
const BYTES: usize = 1 << 29;
/// Multiply-adds that do not wait for each other: enough to fill the pipes, and few enough for the registers.
const CHAINS: usize = 12;
const TURNS: usize = 1 << 12;

/// Amounts of work, or those that a device does in a second. A multiply-add is one operation, and so is any other
/// instruction, for each of its lanes.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rates {
    /// Read from the device's memory, and written to it.
    pub bytes: f64,
    /// Operations on 32 bits, whole or real.
    pub f32: f64,
    pub f64: f64,
    /// Multiply-adds in products of `f64` matrices.
    pub matrix: f64,
}

impl Rates {
    /// The least seconds for some work at these rates, and what sets them. None if no work is counted.
    pub fn floor(&self, work: &Self) -> Option<(f64, &'static str)> {
        let each = [
            (work.bytes / self.bytes, "bytes"),
            (work.f32 / self.f32, "f32"),
            (work.f64 / self.f64, "f64"),
            (work.matrix / self.matrix, "matrix"),
        ];
        each.into_iter().filter(|own| own.0 > 0.0).max_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// Those of a run's GPU, or else of its threads.
    pub fn measure(runtime: &Rc<Runtime>) -> Result<Self> {
        if runtime.has_gpu() { on_gpu(runtime) } else { on_cpu() }
    }
}

/// By the best of several tries, each of so many items. Those rise towards `most` while a try is short.
fn rate(most: usize, each: usize, mut work: impl FnMut(usize) -> Result<()>) -> Result<f64> {
    let (mut count, mut best, mut tries) = (256, 0f64, 0);
    while tries < 5 {
        let start = Instant::now();
        work(count)?;
        let seconds = start.elapsed().as_secs_f64();
        if seconds < 0.03 && count < most {
            count = most.min(4 * count);
        } else {
            (best, tries) = (best.max((count * each) as f64 / seconds), tries + 1);
        }
    }
    Ok(best)
}

fn on_gpu(runtime: &Rc<Runtime>) -> Result<Rates> {
    const LAUNCHES: usize = 8;
    const THREADS: usize = 1 << 21;
    let buffers = [(); 2].map(|()| Storage::new(runtime, "a benchmark's values"));
    let (to, from) = (buffers[0].sized(BYTES)?, buffers[1].sized(BYTES)?);
    let source = (Source::default().define("CHAINS", CHAINS).define("TURNS", TURNS))
        .file("host/peaks.cu", include_str!("../../../kernels/host/peaks.cu"));
    let mut store = runtime.store();
    let module = store.compile("host/peaks", source.text())?;
    let mut measure = |name: &str, threads: usize, each: usize, second: &dyn Fn() -> Argument| {
        let kernel = store.kernel(module, name)?;
        rate(threads, LAUNCHES * each, |threads| {
            let blocks = [threads as u32 / 256, 1, 1];
            for _ in 0..LAUNCHES {
                let arguments = smallvec::smallvec![Argument::Buffer(to, access::OVERWRITE), second()];
                store.submit(Step::Launch {
                    kernel,
                    blocks,
                    threads: [256, 1, 1],
                    shared_bytes: 0,
                    arguments,
                })?;
            }
            store.synchronize()
        })
    };
    let factor = || Argument::value(0.999f64);
    Ok(Rates {
        bytes: measure("copy_values", BYTES / 16, 32, &|| Argument::Buffer(from, access::READ))?,
        f32: measure("narrow_chains", THREADS, CHAINS * TURNS, &factor)?,
        f64: measure("wide_chains", THREADS, CHAINS * TURNS, &factor)?,
        matrix: measure("matrix_chains", THREADS, CHAINS * TURNS, &factor)?,
    })
}

/// It gives how many multiply-adds it has made.
#[inline(always)]
fn chains<S: Simd, T: Real>(simd: S) -> usize {
    let [factor, term] = black_box([splat(simd, T::from_f64(0.999)), splat(simd, T::from_f64(0.5))]);
    let mut values: [Vector<T, S>; CHAINS] = black_box([term; CHAINS]);
    for _ in 0..TURNS {
        for value in &mut values {
            *value = value.mul_add(factor, term);
        }
    }
    black_box(values);
    CHAINS * TURNS * Vector::<T, S>::LEN
}

fn on_cpu() -> Result<Rates> {
    const CHUNK: usize = 1 << 18;
    let operations = |task: fn() -> usize| {
        rate(usize::MAX, task(), |tasks| {
            black_box((0..tasks).into_par_iter().map(|_| task()).sum::<usize>());
            Ok(())
        })
    };
    memory::room_for("a benchmark's values", &[2, BYTES], 1)?;
    let buffer =
        || bytemuck::try_zeroed_vec::<u8>(BYTES).map_err(|()| Error::failed("there is no memory to copy"));
    let (mut from, mut to) = (buffer()?, buffer()?);
    from.fill(1);
    // Always all of it, so that none comes from a cache.
    let bytes = rate(256, 2 * BYTES / 256, |_| {
        to.par_chunks_mut(CHUNK).zip(from.par_chunks(CHUNK)).for_each(|(to, from)| to.copy_from_slice(from));
        black_box(&mut to);
        Ok(())
    })?;
    let f64 = operations(|| vectorized!(simd => chains::<_, f64>(simd)))?;
    Ok(Rates { bytes, f32: operations(|| vectorized!(simd => chains::<_, f32>(simd)))?, f64, matrix: f64 })
}
