//! A stable counting sort by small keys, such as cell numbers. The CPU and the GPU give the same order.

use crate::gpu::{Arg, Kernel, Launch, Source};
use crate::scan::{self, GpuScan};
use crate::{Buffer, Error, Host, Result};

/// Sorts a fixed number of items into a fixed number of bins.
pub struct CountingSort {
    /// The input: each item's bin.
    pub keys: Buffer<u32>,
    /// The items' indices, by bin and then by index.
    pub order: Buffer<u32>,
    /// Where each bin starts in `order`, and then the number of items.
    pub starts: Buffer<u32>,
    scratch: Buffer<u32>,
    host: Host,
    gpu: Option<GpuSort>,
}

struct GpuSort {
    scan: GpuScan,
    count: Kernel,
    scatter: Kernel,
    settle: Kernel,
}

impl CountingSort {
    /// With `on_gpu`, [`CountingSort::run`] queues kernels and can be recorded in a graph.
    pub fn new(host: &Host, items: usize, bins: usize, on_gpu: bool) -> Result<Self> {
        if items.max(bins) >= i32::MAX as usize {
            return Err(Error::input(format!(
                "cannot sort {items} items into {bins} bins: the limit is 2^31 - 2"
            )));
        }
        let gpu = on_gpu.then(|| -> Result<_> {
            let source = Source::default().file("sdk/sort.cu", include_str!("../../../kernels/sdk/sort.cu"));
            let module = host.compile("sdk/sort", &source)?;
            let [count, scatter, settle] = ["count", "scatter", "settle"].map(|name| module.kernel(name));
            Ok(GpuSort {
                scan: GpuScan::new(host, bins + 1)?,
                count: count?,
                scatter: scatter?,
                settle: settle?,
            })
        });
        Ok(Self {
            keys: host.buffer("sort keys", items)?,
            order: host.buffer("a sorted order", items)?,
            starts: host.buffer("the starts of bins", bins + 1)?,
            scratch: host.buffer("a sort's scratch", items)?,
            host: host.clone(),
            gpu: gpu.transpose()?,
        })
    }

    /// Fills `order` and `starts` from `keys`, which must all be below the number of bins.
    pub fn run(&mut self) -> Result<()> {
        let Self { keys, order, starts, scratch, host, gpu } = self;
        let Some(gpu) = gpu else {
            on_cpu(host, keys.read()?, scratch.overwrite()?, order.overwrite()?, starts.overwrite()?);
            return Ok(());
        };
        let (items, launch) = (keys.len() as u32, Launch::threads(keys.len()));
        host.clear(starts)?;
        // `order` first holds each item's place in its bin, as the atomics happened to hand them out.
        gpu.count.launch(
            launch,
            &[Arg::read(keys), Arg::value(&items), Arg::update(starts), Arg::overwrite(order)],
        )?;
        gpu.scan.run(starts)?;
        let common = || [Arg::read(&*keys), Arg::value(&items), Arg::read(&*starts)];
        let [keys, items, starts] = common();
        gpu.scatter.launch(launch, &[keys, items, starts, Arg::read(order), Arg::overwrite(scratch)])?;
        let [keys, items, starts] = common();
        gpu.settle.launch(launch, &[keys, items, starts, Arg::read(scratch), Arg::overwrite(order)])
    }
}

/// Two passes, so that no task writes where another does. Each chunk of items is first grouped by
/// range of bins; then each range collects its groups from the chunks in turn.
pub(crate) fn on_cpu(host: &Host, keys: &[u32], grouped: &mut [u32], order: &mut [u32], starts: &mut [u32]) {
    let tasks = (keys.len() / 8192).clamp(1, 2 * host.threads());
    let chunk = keys.len().div_ceil(tasks).max(1);
    let shift = starts.len().div_ceil(tasks).next_power_of_two().ilog2();
    let ranges = starts.len().div_ceil(1 << shift);

    let mut group_ends = vec![vec![0; ranges]; keys.len().div_ceil(chunk)];
    host.parallel_each(grouped.chunks_mut(chunk).zip(&mut group_ends), |number, (grouped, next)| {
        let items = (number * chunk..).take(grouped.len()).map(|item| item as u32);
        place(items, |item| (keys[item as usize] >> shift) as usize, next, grouped);
    });

    let members = |range: usize| {
        grouped.chunks(chunk).zip(&group_ends).map(move |(grouped, ends)| {
            &grouped[range.checked_sub(1).map_or(0, |before| ends[before] as usize)..ends[range] as usize]
        })
    };
    let (mut rest, mut first) = (order, 0);
    let shares = starts.chunks_mut(1 << shift).enumerate().map(|(range, starts)| {
        let count = members(range).map(<[u32]>::len).sum();
        let (order, later) = std::mem::take(&mut rest).split_at_mut(count);
        (rest, first) = (later, first + count);
        (starts, order, (first - count) as u32)
    });
    host.parallel_each(shares, |range, (starts, order, first)| {
        starts.fill(0);
        place(
            members(range).flatten().copied(),
            |item| keys[item as usize] as usize - (range << shift),
            starts,
            order,
        );
        starts.rotate_right(1);
        starts[0] = 0;
        starts.iter_mut().for_each(|start| *start += first);
    });
}

/// A serial counting sort. `next` starts as zeros, and ends as each bin's end.
fn place(
    items: impl Iterator<Item = u32> + Clone,
    bin: impl Fn(u32) -> usize,
    next: &mut [u32],
    sorted: &mut [u32],
) {
    items.clone().for_each(|item| next[bin(item)] += 1);
    scan::exclusive(next);
    items.for_each(|item| {
        let slot = &mut next[bin(item)];
        sorted[*slot as usize] = item;
        *slot += 1;
    });
}
