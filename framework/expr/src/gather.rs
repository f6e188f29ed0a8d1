//! Folds a program of two points over each point's neighbours. The result depends on no order.

use std::collections::HashMap;

use consort_sdk::bytemuck::cast_slice;
use consort_sdk::gpu::{Arg, Both, Kernel, Launch};
use consort_sdk::search::{self, Coarse, Points, Search, Wanted};
use consort_sdk::sum::{FixedScale, FixedSum, fixed_sum};
use consort_sdk::{Buffer, Element, ElementType, Error, Host, Result, Strided, rounded, vectorized};

use crate::cpu::Column;
use crate::cuda::{self, Variant};
use crate::pairs::{OnPairs, PairRows, variable};
use crate::{Domain, Layout, Op, Program};

const POINTS_PER_TASK: usize = 512;
const PAIRS_PER_BATCH: usize = 2048;

/// In the kernel's order. With no neighbours a sum is zero, and the others are NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    Sum,
    Min,
    Max,
    /// The values of the nearest; of equally near ones, the one with the lowest id.
    Nearest,
}

/// A program with all that it reads. Its outputs are whether a pair counts, the values and, for
/// [`Fold::Nearest`], the other's id.
pub struct Gathering<'a> {
    pub program: &'a Program,
    pub fold: Fold,
    /// Each slot's first address, on the gatherer's device, and its layout.
    pub slots: &'a [Option<(u64, Layout)>],
    pub uniforms: &'a [f64],
    pub key: u64,
}

type Recipe = (Vec<Op>, Vec<crate::Node>, Variant, Fold, ElementType, bool);

/// Some points, sorted for gathering within a radius.
pub struct Gatherer {
    host: Host,
    on_gpu: bool,
    search: Search,
    sorted: Buffer<u8>,
    coarse: Coarse,
    kernels: HashMap<Recipe, Kernel>,
}

impl Gathering<'_> {
    pub fn values(&self) -> usize {
        self.program.outputs.len() - 1 - usize::from(self.fold == Fold::Nearest)
    }
}

impl Gatherer {
    pub fn new(host: &Host, on_gpu: bool) -> Result<Self> {
        let (mut search, sorted) = (Search::new(host, on_gpu)?, host.buffer("sorted positions", 0)?);
        search.words = Some(host.buffer("coarse positions", 0)?);
        Ok(Self {
            host: host.clone(),
            on_gpu,
            search,
            sorted,
            coarse: Coarse::default(),
            kernels: HashMap::new(),
        })
    }

    pub fn sort(&mut self, points: &Points, radius: f64) -> Result<()> {
        if !(radius > 0.0 && radius.is_finite()) {
            return Err(Error::input(format!(
                "the radius of a neighbourhood must be above zero, and is {radius}"
            )));
        } else if let Some(period) =
            points.periods.iter().find(|&&period| period > 0.0 && period <= 2.0 * radius)
        {
            return Err(Error::input(format!(
                "the periodic box is too thin: a periodic side of {} must exceed twice the radius {}",
                rounded(*period),
                rounded(radius)
            )));
        }
        self.search.run(points, radius, &mut self.sorted)
    }

    /// Fills `totals` with a row of `f64` for each point: its count, and then its values. The points and the
    /// radius are those of the last [`Gatherer::sort`].
    ///
    /// # Safety
    /// Each slot that the program uses is valid for its layout, has an element for each point unless it is
    /// only gathered from, and is not `totals`.
    pub unsafe fn run(
        &mut self,
        points: &Points,
        radius: f64,
        job: &Gathering,
        totals: Strided,
    ) -> Result<()> {
        assert!(totals.element == ElementType::F64 && totals.stride == 1);
        let totals = totals.address(&self.host, points.count * (job.values() + 1), self.on_gpu, true)?;
        match (self.on_gpu, points.axes[0].element) {
            (true, _) => self.on_device(points, radius, job, totals),
            // SAFETY: the caller's promise, and `totals` was checked for its size.
            (_, ElementType::F32) => unsafe { self.on_host::<f32>(points, radius, job, totals as usize) },
            // SAFETY: likewise.
            _ => unsafe { self.on_host::<f64>(points, radius, job, totals as usize) },
        }
    }

    fn on_device(&mut self, points: &Points, radius: f64, job: &Gathering, totals: u64) -> Result<()> {
        let (Self { host, search, sorted, kernels, .. }, real) = (self, points.axes[0].element);
        let (domain, is_periodic) =
            (Domain { counts: [1, 1, points.count], periodic: [false; 3] }, search.boxes.is_periodic());
        let variant =
            Variant::new(&domain, job.slots.iter().map(|slot| slot.map(|own| own.1)), job.uniforms.len());
        let recipe = (
            job.program.ops.clone(),
            job.program.outputs.clone(),
            variant.clone(),
            job.fold,
            real,
            is_periodic,
        );
        if !kernels.contains_key(&recipe) {
            let source = search::source(real)
                .append(&variant.pair_source(job.program, real))
                .define("FOLD", job.fold as u32)
                .define("VALUES", job.values())
                .define("PERIODIC", is_periodic)
                .file("expr/gather.cu", include_str!("../../../kernels/expr/gather.cu"));
            kernels.insert(recipe.clone(), host.compile("expr/gather", &source)?.kernel("gather")?);
        }
        let groups = match points.groups {
            Some((groups, _)) => [groups.on_device(host, points.count)?, groups.stride as u64],
            None => [0; 2],
        };
        kernels[&recipe].launch(
            Launch::blocks(points.count.div_ceil(128), 128),
            &[
                Arg::bytes(&cuda::arguments(&domain, job.key, job.slots.iter().copied(), job.uniforms)),
                Arg::value(&search.boxes),
                Arg::read(&search.starts),
                Arg::read(&search.order),
                Arg::read(sorted),
                Arg::read(search.words.as_ref().expect("the search was given room for them")),
                Arg::value(&groups[0]),
                Arg::value(&groups[1]),
                Arg::value(&Both::from(radius)),
                Arg::value(&totals),
            ],
        )
    }

    /// # Safety
    /// As for [`Gatherer::run`], with `totals` as the address of its rows.
    unsafe fn on_host<T: Element>(
        &mut self,
        points: &Points,
        radius: f64,
        job: &Gathering,
        totals: usize,
    ) -> Result<()> {
        let (Self { host, search: Search { boxes, starts, order, .. }, sorted, coarse, .. }, count) =
            (self, points.count);
        let (starts, order, boxes) = (starts.read()?, order.read()?, &*boxes);
        let sorted: &[[T; 4]] = cast_slice(&sorted.read()?[..count * 4 * size_of::<T>()]);
        coarse.fill(host, boxes, sorted);
        let groups = points.groups.map(|(groups, _)| groups.on_host(host, count)).transpose()?;
        // SAFETY: the caller's promise.
        let columns: Vec<_> =
            job.slots.iter().map(|slot| slot.map(|slot| unsafe { Column::at(slot, true) })).collect();
        let (program, width, coarse) = (OnPairs::new(job.program, columns.len()), job.values() + 1, &*coarse);
        let wanted = Wanted { own: radius, slope: 0.0, radius, largest: f64::INFINITY };
        let place = |i: usize| [sorted[i][0].to_f64(), sorted[i][1].to_f64(), sorted[i][2].to_f64()];
        host.parallel_for(count.div_ceil(POINTS_PER_TASK), |task| {
            let (mut rows, mut near, mut outputs) =
                (PairRows::default(), Vec::new(), vec![Vec::new(); job.program.outputs.len()]);
            let mut left = task * POINTS_PER_TASK..count.min((task + 1) * POINTS_PER_TASK);
            while !left.is_empty() {
                let mut ends = Vec::new();
                rows.variables.iter_mut().chain([&mut rows.own]).chain(&mut outputs).for_each(Vec::clear);
                while rows.own.len() < PAIRS_PER_BATCH && let Some(i) = left.next() {
                    let (here, own) = (place(i), order[i] as usize);
                    let group = groups.as_ref().map_or(0, |groups| groups.get::<i32>(own) as u32);
                    let found = vectorized!(simd => coarse.around(simd, (boxes, starts), i, here, group, wanted, &mut near, 0));
                    let first = rows.own.len();
                    let [others, xs, ys, zs, distances, ..] = rows.variables.each_mut().map(|row| {
                        row.resize(first + found, 0.0);
                        &mut row[first..]
                    });
                    let mut kept = 0;
                    for &j in &near[..found] {
                        let mut there = place(j as usize);
                        let d @ [x, y, z] = boxes.nearest_image([here[0] - there[0], here[1] - there[1], here[2] - there[2]]);
                        if x * x + y * y + z * z < radius * radius {
                            (0..3).filter(|&k| points.periods[k] > 0.0).for_each(|k| there[k] = here[k] - d[k]);
                            [xs[kept], ys[kept], zs[kept]] = there;
                            (others[kept], distances[kept]) = (order[j as usize].into(), (x * x + y * y + z * z).sqrt());
                            kept += 1;
                        }
                    }
                    rows.variables.iter_mut().for_each(|row| row.truncate(first + kept));
                    rows.own.resize(first + kept, own as f64);
                    ends.push((own, first + kept));
                }
                program.evaluate(&rows, &columns, (job.uniforms, job.key), |block| {
                    outputs.iter_mut().enumerate().for_each(|(k, all)| all.extend_from_slice(block.output(k)));
                });
                ends.iter().fold(0, |first, &(own, end)| {
                    let row = std::ptr::with_exposed_provenance_mut::<f64>(totals).wrapping_add(own * width);
                    // SAFETY: `order` names each point once, so this row is this thread's alone.
                    let row = unsafe { std::slice::from_raw_parts_mut(row, width) };
                    fold(job.fold, first..end, &outputs, &rows.variables[variable::DISTANCE], row);
                    end
                });
            }
        });
        Ok(())
    }
}

/// The [`fixed_sum`] of the `count` values whose flags are set.
#[inline(always)]
fn sum_where(values: &[f64], flags: &[f64], count: usize) -> f64 {
    let terms = values.iter().zip(flags).map(|(&value, &flag)| if flag != 0.0 { value } else { 0.0 });
    // The bits rise with the size, and are highest for NaN.
    let bound =
        f64::from_bits(terms.clone().fold(0, |most, term| most.max(term.abs().to_bits() as i64)) as u64);
    if !bound.is_finite() {
        return fixed_sum(terms);
    }
    let (scale, mut sum) = (FixedScale::new(bound, count), FixedSum::default());
    for term in terms {
        sum = sum.merge(scale.words_in_lanes(term).into());
    }
    scale.value(sum)
}

fn fold(fold: Fold, pairs: std::ops::Range<usize>, outputs: &[Vec<f64>], distances: &[f64], row: &mut [f64]) {
    let (counted, ids) = (pairs.clone().filter(|&pair| outputs[0][pair] != 0.0), &outputs[outputs.len() - 1]);
    let rank = |&a: &usize, &b: &usize| distances[a].total_cmp(&distances[b]).then(ids[a].total_cmp(&ids[b]));
    let nearest = counted.clone().take_while(|_| fold == Fold::Nearest).min_by(rank);
    let count = counted.clone().count();
    row[0] = count as f64;
    for (total, values) in row[1..].iter_mut().zip(&outputs[1..]) {
        // Adding zero makes −0 and 0 one value.
        let terms = counted.clone().map(|pair| values[pair] + 0.0);
        let found = match fold {
            Fold::Sum => {
                Some(vectorized!(_ => sum_where(&values[pairs.clone()], &outputs[0][pairs.clone()], count)))
            }
            Fold::Min => terms.reduce(|a, b| crate::Binary::Min.of(a, b)),
            Fold::Max => terms.reduce(|a, b| crate::Binary::Max.of(a, b)),
            Fold::Nearest => nearest.map(|pair| values[pair]),
        };
        *total = found.unwrap_or(f64::NAN);
    }
}
