//! Passes that add up: statistics, tallies and deposits. Their bits depend on no order.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use bytemuck::Pod;
use consort_abi::{Handle, access};
use consort_expr::cpu::{BLOCK, Block};
use consort_formats::{Extremes, Statistics};
use consort_sdk::sum::{FixedScale, FixedSum};
use consort_sdk::{Result, vectorized};

use super::launch::{Bound, THREADS};
use super::{Pass, Scratch};
use crate::ranks::{Portion, Team};
use crate::store::{Argument, HOST, Step, Storage};

/// Atomic sums are so much slower than plain ones that fewer threads would lose to one.
const FEWEST_SCATTERERS: usize = 3;

/// The values of some passes, each of which gives a value and whether it counts.
pub struct Reduction<'a> {
    passes: &'a [Pass],
    /// They only read fields, which gives the same bits on either side, so they run where the values are.
    is_plain: bool,
    count: usize,
    extremes: Extremes,
}

/// The least and the greatest value, whether any is NaN, and how many there are.
type Found = [f64; 4];

fn counted<'a>(block: &'a Block) -> impl Iterator<Item = f64> + 'a {
    block.output(0).iter().zip(block.output(1)).filter(|(_, counts)| **counts != 0.0).map(|(&value, _)| value)
}

impl Bound<'_> {
    /// Enough blocks to fill a device. Their threads stride through the elements.
    fn striding_blocks(&self) -> usize {
        self.domain.size().div_ceil(4 * THREADS).min(1 << 11)
    }

    fn total_on_gpu<R: Pod>(&self, sink: &'static str, mut extra: Vec<Argument>) -> Result<R> {
        let (runtime, mut total) = (self.pass.runtime(), R::zeroed());
        if runtime.totals.get() == Handle::default() {
            runtime.totals.set(runtime.store().create(HOST, "a statistic", 32)?);
        }
        runtime.store().submit(Step::Clear(runtime.totals.get()))?;
        extra.push(Argument::Buffer(runtime.totals.get(), access::UPDATE));
        self.launch(sink, self.striding_blocks(), extra)?;
        runtime.store().peek(runtime.totals.get(), 0, bytemuck::bytes_of_mut(&mut total)).map(|()| total)
    }
}

impl<'a> Reduction<'a> {
    pub(crate) fn new(passes: &'a [Pass], is_plain: bool) -> Result<Self> {
        const NONE: Found = [f64::INFINITY, f64::NEG_INFINITY, 0.0, 0.0];
        let merge = |a: Found, b: Found| [a[0].min(b[0]), a[1].max(b[1]), a[2].max(b[2]), a[3] + b[3]];
        let mut reduction = Self { passes, is_plain, count: 0, extremes: Extremes { min: 0.0, max: 0.0 } };
        let [min, max, any_nan, count] = reduction.over_passes(NONE, merge, |bound| {
            if !bound.on_gpu {
                return bound.on_cpu(|pass| {
                    pass.fold(
                        || NONE,
                        |found, block| *found = merge(*found, vectorized!(_ => extremes_of(block))),
                        merge,
                    )
                });
            }
            let [least, greatest, any_nan, count]: [u64; 4] = bound.total_on_gpu("extremes", Vec::new())?;
            // Undoes the kernel's `ordered`.
            let value = |key: u64| f64::from_bits(if key >> 63 == 1 { key ^ (1 << 63) } else { !key });
            Ok(if count == 0 { NONE } else { [value(!least), value(greatest), any_nan as f64, count as f64] })
        })?;
        // Adding zero makes −0 into 0, since which of the two is the least depends on the order.
        let [min, max] = [min, max].map(|extreme| if any_nan != 0.0 { f64::NAN } else { extreme + 0.0 });
        (reduction.count, reduction.extremes) = (count as usize, Extremes { min, max });
        Ok(reduction)
    }

    fn over_passes<T: Pod>(
        &self,
        start: T,
        merge: impl Fn(T, T) -> T,
        one: impl Fn(&Bound) -> Result<T>,
    ) -> Result<T> {
        self.passes.iter().try_fold(start, |total, pass| {
            let mut bound = pass.bind()?;
            bound.on_gpu &= !(self.is_plain && bound.is_on_host());
            let own = pass.runtime().timed("statistics", || one(&bound))?;
            Ok(merge(
                total,
                if pass.suspect.is_split { pass.runtime().ranks.merged(own, &merge)? } else { own },
            ))
        })
    }

    /// The greatest size of any value.
    pub fn bound(&self) -> f64 {
        if self.count == 0 { 0.0 } else { self.extremes.max.abs().max(self.extremes.min.abs()) }
    }
}

/// In lanes, so that it vectorises.
#[inline(always)]
fn extremes_of(block: &Block) -> Found {
    const LANES: usize = 8;
    let (mut least, mut greatest, mut nans, mut count) =
        ([f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES], [0u64; LANES], [0u64; LANES]);
    let mut visit = |lane: usize, value: f64, counts: bool| {
        least[lane] = if counts & (value < least[lane]) { value } else { least[lane] };
        greatest[lane] = if counts & (value > greatest[lane]) { value } else { greatest[lane] };
        nans[lane] |= u64::from(counts & value.is_nan());
        count[lane] += u64::from(counts);
    };
    let ((values, last_values), (flags, last_flags)) =
        (block.output(0).as_chunks::<LANES>(), block.output(1).as_chunks::<LANES>());
    for (values, flags) in values.iter().zip(flags) {
        (0..LANES).for_each(|lane| visit(lane, values[lane], flags[lane] != 0.0));
    }
    last_values.iter().zip(last_flags).for_each(|(&value, &flag)| visit(0, value, flag != 0.0));
    let (least, greatest) = (
        least.into_iter().fold(f64::INFINITY, f64::min),
        greatest.into_iter().fold(f64::NEG_INFINITY, f64::max),
    );
    [least, greatest, (nans != [0; LANES]).into(), count.iter().sum::<u64>() as f64]
}

#[inline(always)]
fn moment_of(block: &Block, scale: FixedScale, centre: f64, squared: bool) -> FixedSum {
    let mut sum = FixedSum::default();
    for (&value, &counts) in block.output(0).iter().zip(block.output(1)) {
        let term = if counts != 0.0 { value - centre } else { 0.0 };
        sum = sum.merge(scale.words_in_lanes(if squared { term * term } else { term }).into());
    }
    sum
}

/// Adds amounts to the sums of their elements, of which each has one for either sign.
#[inline(always)]
fn scatter_block(
    elements: &[f64],
    amounts: &[f64],
    scale: FixedScale,
    sums: &[[AtomicI64; 2]],
    is_alone: bool,
) {
    let (mut places, mut highs, mut lows, len) =
        ([0u64; BLOCK], [0; BLOCK], [0; BLOCK], amounts.len().min(BLOCK));
    for (n, (&element, &amount)) in elements[..len].iter().zip(amounts).enumerate() {
        let counts = (amount != 0.0) & (element >= 0.0);
        let place =
            if counts { 2.0 * element + if amount < 0.0 { 1.0 } else { 0.0 } } else { sums.len() as f64 };
        // The low bits of this sum are the whole number.
        places[n] = (place + (1u64 << 52) as f64).to_bits() - ((1u64 << 52) as f64).to_bits();
        [highs[n], lows[n]] = scale.words_in_lanes(amount);
    }
    for n in 0..len {
        let Some(sum) = sums.get(places[n] as usize) else { continue };
        for (sum, word) in sum.iter().zip([highs[n], lows[n]]) {
            if is_alone {
                sum.store(sum.load(Relaxed).wrapping_add(word), Relaxed);
            } else if word != 0 {
                sum.fetch_add(word, Relaxed);
            }
        }
    }
}

impl Statistics for Reduction<'_> {
    fn count(&self) -> usize {
        self.count
    }

    fn extremes(&self) -> Result<Extremes> {
        Ok(self.extremes)
    }

    fn fixed_sum(&self, scale: FixedScale, centre: f64, squared: bool) -> Result<FixedSum> {
        self.over_passes(FixedSum::default(), FixedSum::merge, |bound| {
            if bound.on_gpu {
                return bound.total_on_gpu(
                    "moment",
                    vec![
                        Argument::value(scale),
                        Argument::value(centre),
                        Argument::value(u32::from(squared)),
                    ],
                );
            }
            let add = |total: &mut FixedSum, block: &Block| {
                *total = total.merge(vectorized!(_ => moment_of(block, scale, centre, squared)));
            };
            bound.on_cpu(|pass| pass.fold(FixedSum::default, add, FixedSum::merge))
        })
    }
}

impl Pass {
    /// The sum of its values that count, none of which is larger than `bound`.
    pub(crate) fn total(&self, bound: f64) -> Result<f64> {
        let (passes, extremes) = (std::slice::from_ref(self), Extremes { min: -bound, max: bound });
        let (count, is_plain) = (self.suspect.over.domain()?.size(), false);
        let scale = FixedScale::new(bound, count);
        Reduction { passes, is_plain, count, extremes }
            .fixed_sum(scale, 0.0, false)
            .map(|sum| scale.value(sum))
    }

    /// How many elements give each bin's number. It gives a number, and whether that counts.
    pub(super) fn tally(&self, bins: usize) -> Result<Vec<u64>> {
        let mut counts = self.own_tally(bins)?;
        self.suspect.is_split.then(|| self.runtime().ranks.sum(&mut counts)).transpose().map(|_| counts)
    }

    fn own_tally(&self, bins: usize) -> Result<Vec<u64>> {
        let bound = self.bind()?;
        if !bound.on_gpu {
            let add = |counts: &mut Vec<u64>, block: &Block| {
                counted(block)
                    .filter(|bin| (0.0..bins as f64).contains(bin))
                    .for_each(|bin| counts[bin as usize] += 1);
            };
            let merge = |a: Vec<u64>, b: Vec<u64>| a.iter().zip(b).map(|(a, b)| a + b).collect();
            return bound.on_cpu(|pass| pass.fold(|| vec![0; bins], add, merge));
        }
        let (storage, mut counts) =
            (Storage::new(&self.suspect.over.member.runtime, "a histogram"), vec![0u64; bins]);
        let buffer = storage.sized(8 * bins)?;
        bound.launch(
            "tally",
            bound.striding_blocks(),
            vec![Argument::value(bins as u32), Argument::Buffer(buffer, access::UPDATE)],
        )?;
        self.runtime().store().peek(buffer, 0, bytemuck::cast_slice_mut(&mut counts))?;
        Ok(counts)
    }

    /// Its outputs are `pairs` of an element and an amount. `words` has four for each element: the
    /// fixed-point sum of the amounts above zero, and of those below.
    pub(crate) fn scatter(&self, pairs: usize, scale: FixedScale, words: &Scratch) -> Result<()> {
        let (bound, buffer, targets) = (self.bind()?, words.buffer()?, words.bytes()? / 32);
        let portion = words.portion()?;
        if self.suspect.is_split || portion.is_some() {
            return self.scatter_across_ranks(&bound, pairs, scale, (buffer, portion));
        } else if bound.on_gpu {
            let extra = vec![
                Argument::value(scale),
                Argument::value(targets as u64),
                Argument::Buffer(buffer, access::UPDATE),
            ];
            return bound.launch("scatter", bound.striding_blocks(), extra);
        }
        let first = self.runtime().store().on_host(buffer, access::UPDATE)?.as_mut_ptr();
        // SAFETY: the buffer is aligned, has four words for each target, and is no slot of this pass.
        let sums = unsafe { std::slice::from_raw_parts(first.cast::<[AtomicI64; 2]>(), 2 * targets) };
        let add = |block: &Block, is_alone: bool| {
            for pair in 0..pairs {
                let [elements, amounts] = [0, 1].map(|k| block.output(2 * pair + k));
                vectorized!(_ => scatter_block(elements, amounts, scale, sums, is_alone));
            }
        };
        bound.on_cpu(|pass| match pass.tasks().min(rayon::current_num_threads()) {
            ..FEWEST_SCATTERERS => {
                (0..pass.tasks()).for_each(|task| pass.run_task(task, |block| add(block, true)))
            }
            _ => pass.fold(|| (), |(), block| add(block, false), |(), ()| ()),
        })
    }

    /// The amounts are listed on the CPU, and each rank adds those for the elements that it has.
    fn scatter_across_ranks(
        &self,
        bound: &Bound,
        pairs: usize,
        scale: FixedScale,
        (buffer, portion): (Handle, Option<Portion>),
    ) -> Result<()> {
        let list = |all: &mut Vec<[f64; 2]>, block: &Block| {
            let each =
                (0..pairs).flat_map(|pair| block.output(2 * pair).iter().zip(block.output(2 * pair + 1)));
            all.extend(
                each.filter(|(element, amount)| **element >= 0.0 && **amount != 0.0)
                    .map(|(&element, &amount)| [element, amount]),
            );
        };
        let mut all = bound.on_cpu(|pass| pass.fold(Vec::new, list, |a, b| [a, b].concat()))?;
        let find =
            |element: f64| portion.as_ref().map_or(Some(element as usize), |own| own.find(element as usize));
        if self.suspect.is_split {
            let foreign = all.extract_if(.., |own| portion.is_none() || find(own[0]).is_none()).collect();
            all.extend(self.runtime().ranks.join(foreign)?);
        }
        let mut store = self.runtime().store();
        let words: &mut [[[i64; 2]; 2]] = bytemuck::cast_slice_mut(store.on_host(buffer, access::UPDATE)?);
        for [element, amount] in all {
            let Some(sums) = find(element).and_then(|own| words.get_mut(own)) else { continue };
            sums[usize::from(amount < 0.0)]
                .iter_mut()
                .zip(scale.words(amount))
                .for_each(|(sum, word)| *sum = sum.wrapping_add(word));
        }
        Ok(())
    }

    /// Zeroes scratch memory on the side where this pass runs.
    pub(crate) fn clear(&self, scratch: &Scratch) -> Result<()> {
        let (on_gpu, buffer) = (self.runs_on_gpu(), scratch.buffer()?);
        let mut store = self.runtime().store();
        if on_gpu {
            store.submit(Step::Clear(buffer))
        } else {
            store.on_host(buffer, access::OVERWRITE).map(|bytes| bytes.fill(0))
        }
    }
}
