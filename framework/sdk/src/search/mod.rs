//! Neighbour search: points sorted into boxes, on the CPU or the GPU. The order within a box is not fixed.

mod boxes;
mod coarse;

pub use boxes::Boxes;
use bytemuck::{Pod, Zeroable, cast_slice_mut};
pub use coarse::{Coarse, Wanted};

use crate::gpu::{Arg, Launch, Source};
use crate::scan::GpuScan;
use crate::{Buffer, Element, ElementType, Error, Host, Result, Strided, vectorized};

const SAMPLE: usize = 512;
/// Points drift, so a grid is planned again after so many sorts.
const SORTS_PER_PLAN: u32 = 32;
/// As in `kernels/sdk/boxes.cuh`.
const RADIUS_IN_BYTES: f64 = 80.0;
const CHUNK: usize = 8192;

/// What is sorted.
#[derive(Clone, Copy)]
pub struct Points<'a> {
    /// How many there are.
    pub count: usize,
    /// x, y and z, all `f32` or all `f64`.
    pub axes: [Strided<'a>; 3],
    /// A value of the same type, whose magnitude goes with each position.
    pub size: Option<Strided<'a>>,
    /// An `i32` for each point, and how many groups there are. Only points of one group are neighbours.
    pub groups: Option<(Strided<'a>, u32)>,
    /// Zero for an open axis.
    pub periods: [f64; 3],
}

/// The kernels' `Points`: addresses and strides of the axes, the size and the group.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct RawPoints {
    columns: [[u64; 2]; 5],
    count: u64,
}

/// Points sorted into boxes. It keeps its buffers from one sort to the next.
pub struct Search {
    /// The grid of the last sort.
    pub boxes: Boxes,
    /// Where each box starts among the sorted points, and then their number.
    pub starts: Buffer<u32>,
    /// Which point each sorted one is.
    pub order: Buffer<u32>,
    /// If it is given one, the GPU leaves a word for each sorted point there: see `coarse_word`.
    pub words: Option<Buffer<u32>>,
    keys: Buffer<u32>,
    /// The count, the radius and the periods that the grid was planned for, and the sorts since.
    planned: Option<(usize, f64, [f64; 3], u32)>,
    scan: Option<GpuScan>,
    on_gpu: bool,
    host: Host,
}

/// What kernels need to use [`Boxes`], with `Real` as the type of positions.
pub fn source(real: ElementType) -> Source {
    Source::default()
        .define("REAL", if real == ElementType::F32 { "float" } else { "double" })
        .file("sdk/boxes.cuh", include_str!("../../../../kernels/sdk/boxes.cuh"))
}

impl Search {
    /// One with no points yet. With `on_gpu` it sorts by kernels.
    pub fn new(host: &Host, on_gpu: bool) -> Result<Self> {
        Ok(Self {
            boxes: Boxes::zeroed(),
            starts: host.buffer("the starts of boxes", 0)?,
            order: host.buffer("a sorted order", 0)?,
            keys: host.buffer("a sort's scratch", 0)?,
            words: None,
            planned: None,
            scan: None,
            on_gpu,
            host: host.clone(),
        })
    }

    /// The memory of its buffers.
    pub fn bytes(&self) -> usize {
        4 * (self.starts.len() + self.order.len() + self.keys.len())
    }

    /// Sorts the points for searches that mostly reach `radius`. `sorted`, which grows if it must, gets four
    /// values for each, x, y, z and the size, and has room for one point more.
    pub fn run(&mut self, points: &Points, radius: f64, sorted: &mut Buffer<u8>) -> Result<()> {
        let (count, real) = (points.count, points.axes[0].element);
        if count >= i32::MAX as usize {
            return Err(Error::input("a search takes at most two billion points"));
        } else if !matches!(real, ElementType::F32 | ElementType::F64)
            || points.axes.iter().chain(&points.size).any(|column| column.element != real)
            || points.groups.is_some_and(|(column, groups)| column.element != ElementType::I32 || groups == 0)
        {
            return Err(Error::failed("a search needs positions of one real type, and groups of i32"));
        }
        sorted.make_room("sorted positions", (count + 1) * 4 * real.bytes())?;
        self.order.make_room("a sorted order", count)?;
        self.keys.make_room("a sort's scratch", count * if self.on_gpu { 1 } else { 2 })?;
        let is_fit = |&(known, reach, periods, sorts): &(usize, f64, [f64; 3], u32)| {
            count.abs_diff(known) <= known / 8
                && (0.9 * reach..=reach).contains(&radius)
                && periods == points.periods
                && sorts < SORTS_PER_PLAN
        };
        if !self.planned.as_ref().is_some_and(is_fit) {
            self.plan(points, radius)?;
        }
        self.planned.iter_mut().for_each(|planned| planned.3 += 1);
        match (self.on_gpu, real) {
            (true, _) => self.on_device(points, radius, sorted),
            (_, ElementType::F32) => self.on_host::<f32>(points, sorted),
            _ => self.on_host::<f64>(points, sorted),
        }
    }

    fn plan(&mut self, points: &Points, radius: f64) -> Result<()> {
        self.planned = None;
        let taken = points.count.min(SAMPLE);
        // The golden ratio follows no row of a lattice.
        let pick = |n: usize| match taken == points.count {
            true => n as u32,
            false => ((n as f64 * 0.618_033_988_749_895).fract() * points.count as f64) as u32,
        };
        let picks: Vec<_> = (0..taken).map(pick).collect();
        let sample: Vec<[f64; 3]> = if self.on_gpu {
            let (picks, mut sample) = (
                self.host.buffer_from("a sample", &picks)?,
                self.host.buffer::<[f64; 3]>("a sample", taken)?,
            );
            self.module(points)?.kernel("sample")?.launch(
                Launch::threads(taken),
                &[
                    Arg::value(&self.raw(points)?),
                    Arg::read(&picks),
                    Arg::value(&(taken as u32)),
                    Arg::overwrite(&mut sample),
                ],
            )?;
            sample.read()?.to_vec()
        } else {
            let [x, y, z] = points.axes.map(|axis| axis.on_host(&self.host, points.count));
            let axes = [x?, y?, z?];
            picks.iter().map(|&pick| [0, 1, 2].map(|k| axes[k].number(pick as usize))).collect()
        };
        let groups = points.groups.map_or(1, |(_, groups)| groups);
        self.boxes = Boxes::plan(&sample, points.count, radius, points.periods, groups);
        let needed = self.boxes.total() + 1;
        if !(needed..2 * needed).contains(&self.starts.len()) {
            self.scan = None;
            self.starts = self.host.buffer("the starts of boxes", needed + needed / 32)?;
        }
        self.planned = Some((points.count, radius, points.periods, 0));
        Ok(())
    }

    fn module(&self, points: &Points) -> Result<crate::gpu::Module> {
        let text = include_str!("../../../../kernels/sdk/search.cu");
        self.host.compile("sdk/search", &source(points.axes[0].element).file("sdk/search.cu", text))
    }

    fn raw(&self, points: &Points) -> Result<RawPoints> {
        let mut raw = RawPoints { columns: [[0; 2]; 5], count: points.count as u64 };
        let given = points.axes.map(Some).into_iter().chain([points.size, points.groups.map(|(own, _)| own)]);
        for (raw, column) in raw.columns.iter_mut().zip(given) {
            if let Some(column) = column {
                *raw = [column.on_device(&self.host, points.count)?, column.stride as u64];
            }
        }
        Ok(raw)
    }

    fn on_device(&mut self, points: &Points, radius: f64, sorted: &mut Buffer<u8>) -> Result<()> {
        let (module, raw, launch) = (self.module(points)?, self.raw(points)?, Launch::threads(points.count));
        let Self { host, boxes, starts, order, keys: ranks, scan, words, .. } = self;
        let words = match words {
            Some(words) => words
                .make_room("coarse positions", points.count + 4)
                .and_then(|()| words.address_to_update())?,
            None => 0,
        };
        // On a torus the bytes must repeat with it.
        let usual = RADIUS_IN_BYTES / radius;
        let scales = points.periods.map(|period| {
            if period > 0.0 { (period * usual / 256.0).floor() * 256.0 / period } else { usual }
        });
        let scan = match scan {
            Some(scan) => scan,
            None => scan.insert(GpuScan::new(host, starts.len())?),
        };
        host.clear(starts)?;
        module.kernel("count")?.launch(
            launch,
            &[Arg::value(&raw), Arg::value(boxes), Arg::update(starts), Arg::overwrite(ranks)],
        )?;
        scan.run(starts)?;
        module.kernel("place")?.launch(
            launch,
            &[
                Arg::value(&raw),
                Arg::value(boxes),
                Arg::read(starts),
                Arg::read(ranks),
                Arg::overwrite(order),
                Arg::overwrite(sorted),
                Arg::value(&scales),
                Arg::value(&words),
            ],
        )
    }

    fn on_host<'a, T: Element>(&mut self, points: &Points<'a>, sorted: &mut Buffer<u8>) -> Result<()> {
        let Self { host, boxes, starts, order, keys, .. } = self;
        let (count, boxes) = (points.count, &*boxes);
        let fetch = |column: Strided<'a>| column.on_host(host, count);
        let axes = [fetch(points.axes[0])?, fetch(points.axes[1])?, fetch(points.axes[2])?];
        let (size, groups) =
            (points.size.map(fetch).transpose()?, points.groups.map(|(own, _)| fetch(own)).transpose()?);
        let (keys, grouped) = keys.overwrite()?[..2 * count].split_at_mut(count);
        host.parallel_each(keys.chunks_mut(CHUNK), |chunk, keys| {
            vectorized!(_ => for (point, key) in (chunk * CHUNK..).zip(keys.iter_mut()) {
                let group = groups.as_ref().map_or(0, |groups| groups.get::<i32>(point) as u32);
                *key = boxes.key([axes[0].get::<T>(point).to_f64(), axes[1].get::<T>(point).to_f64(), axes[2].get::<T>(point).to_f64()], group);
            })
        });
        let order = &mut order.overwrite()?[..count];
        crate::sort::on_cpu(host, keys, grouped, order, starts.overwrite()?);
        let sorted: &mut [[T; 4]] = cast_slice_mut(&mut sorted.overwrite()?[..count * 4 * size_of::<T>()]);
        host.parallel_each(sorted.chunks_mut(CHUNK).zip(order.chunks(CHUNK)), |_, (sorted, order)| {
            for (sorted, &point) in sorted.iter_mut().zip(order) {
                let [x, y, z] =
                    [axes[0].get(point as usize), axes[1].get(point as usize), axes[2].get(point as usize)];
                let size = size.as_ref().map_or(0.0, |size| size.get::<T>(point as usize).to_f64().abs());
                *sorted = [x, y, z, T::from_f64(size)];
            }
        });
        Ok(())
    }
}
