//! Exclusive prefix sums, on the CPU and the GPU.

use crate::gpu::{Arg, Kernel, Launch, Source};
use crate::{Buffer, Host, Result};

/// Replaces each count by the sum of those before it.
pub fn exclusive(counts: &mut [u32]) {
    let mut total = 0;
    for count in counts {
        total += std::mem::replace(count, total);
    }
}

const THREADS: u32 = 256;
const PER_THREAD: u32 = 8;

/// [`exclusive`] on the GPU, for buffers of one length.
pub struct GpuScan {
    totals: Buffer<u32>,
    sum_blocks: Kernel,
    scan_totals: Kernel,
    scan_blocks: Kernel,
}

impl GpuScan {
    /// Compiles its kernels, for `len` counts.
    pub fn new(host: &Host, len: usize) -> Result<Self> {
        let source = Source::default()
            .define("THREADS", THREADS)
            .define("PER_THREAD", PER_THREAD)
            .file("sdk/scan.cu", include_str!("../../../kernels/sdk/scan.cu"));
        let module = host.compile("sdk/scan", &source)?;
        Ok(Self {
            totals: host.buffer("a scan's totals", len.div_ceil((THREADS * PER_THREAD) as usize))?,
            sum_blocks: module.kernel("sum_blocks")?,
            scan_totals: module.kernel("scan_totals")?,
            scan_blocks: module.kernel("scan_blocks")?,
        })
    }

    /// Queues the scan. It can be recorded in a graph.
    pub fn run(&mut self, counts: &mut Buffer<u32>) -> Result<()> {
        let (len, blocks) = (counts.len() as u32, self.totals.len() as u32);
        assert_eq!(len.div_ceil(THREADS * PER_THREAD), blocks, "the scan was made for another length");
        let (all, one) = (Launch::blocks(blocks as usize, THREADS), Launch::blocks(1, THREADS));
        self.sum_blocks
            .launch(all, &[Arg::read(counts), Arg::value(&len), Arg::overwrite(&mut self.totals)])?;
        self.scan_totals.launch(one, &[Arg::update(&mut self.totals), Arg::value(&blocks)])?;
        self.scan_blocks.launch(all, &[Arg::update(counts), Arg::value(&len), Arg::read(&self.totals)])
    }
}
