//! Secretion, uptake and export. A voxel's cells are summed first, so none of them comes before another:
//! c ← (c + gain − what there is of the drain) / (1 + loss).

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use consort_expr::{Sheet, Val};
use consort_sdk::gpu::{Arg, Launch};
use consort_sdk::ranks::Team;
use consort_sdk::sum::FixedScale;
use consort_sdk::{Buffer, ElementType, Host, Result};

use super::{Substance, Voxels, diffusion};
use crate::population::Population;

/// A cell's row: its voxel, and its terms of the gain, the loss and the drain.
const ROW: usize = 4;

/// The worth of its two words, if any cell has it, and those for each voxel.
type Term = (Option<[f64; 2]>, Buffer<[i64; 2]>);

/// The sums, which hold until the cells change.
pub struct Exchange {
    rows: Buffer<f64>,
    sums: [Term; 3],
    summed_at: Option<u64>,
    has_warned: bool,
}

impl Exchange {
    pub fn new(host: &Host) -> Result<Self> {
        let sums = || host.buffer("", 0).map(|own| (None, own));
        Ok(Self {
            rows: host.buffer("", 0)?,
            sums: [sums()?, sums()?, sums()?],
            summed_at: None,
            has_warned: false,
        })
    }

    fn deposit(&mut self, all: &Population, term: usize, bound: f64, voxels: usize) -> Result<()> {
        let (scale, (weights, sums)) = (FixedScale::new(bound, all.total), &mut self.sums[term]);
        *weights = (bound > 0.0).then(|| scale.weights());
        if weights.is_none() {
            return Ok(());
        }
        sums.make_room("the sums of an exchange", voxels)?;
        if all.on_gpu {
            all.host.clear(sums)?;
            let numbers = [ROW, term + 1, all.count].map(|number| number as u32);
            let [width, term, count] = numbers.each_ref().map(Arg::value);
            let arguments =
                [Arg::read(&self.rows), width, term, count, Arg::value(&scale), Arg::update(sums)];
            return diffusion::module(all)?.kernel("deposit")?.launch(Launch::threads(all.count), &arguments);
        }
        let sums = sums.overwrite()?.as_flattened_mut();
        all.host.parallel_each(sums.chunks_mut(1 << 17), |_, part| part.fill(0));
        // SAFETY: an `AtomicI64` has the size of an `i64`, buffers are aligned to 64 bytes, and this one is borrowed.
        let sums: &[AtomicI64] = unsafe { std::slice::from_raw_parts(sums.as_mut_ptr().cast(), sums.len()) };
        all.host.parallel_each(self.rows.read()?[..ROW * all.count].chunks(ROW << 14), |_, rows| {
            for row in rows.chunks(ROW).filter(|row| row[0] >= 0.0 && row[term + 1] != 0.0) {
                sums[2 * row[0] as usize..]
                    .iter()
                    .zip(scale.words(row[term + 1]))
                    .for_each(|(sum, word)| _ = sum.fetch_add(word, Relaxed));
            }
        });
        Ok(())
    }

    /// A voxel's next level, and the share of its drain that is granted.
    fn next<'a>(
        &'a self,
        sheet: &'a Sheet<'a>,
        level: Val<'a>,
        word: impl Fn(&'a Buffer<[i64; 2]>, usize) -> Val<'a>,
    ) -> [Val<'a>; 2] {
        let [gain, loss, drain] = self.sums.each_ref().map(|(weights, sums)| match weights {
            Some([high, low]) => word(sums, 0) * sheet.number(*high) + word(sums, 1) * sheet.number(*low),
            None => sheet.constant(0.0),
        });
        let drained = drain.min((level + gain).max(0.0));
        [(level + gain - drained) / (1.0 + loss), drain.above(0.0).choose(drained / drain, 0.0)]
    }
}

impl Substance {
    pub(super) fn exchange_with(
        &mut self,
        all: &mut Population,
        voxels: &Voxels,
        minutes: f64,
    ) -> Result<()> {
        let [secretion, saturation, uptake, export, content] =
            ["secretion", "saturation", "uptake", "export", "content"].map(|what| self.column(what));
        if all.total == 0 || !(all.has(&secretion) || all.has(&uptake) || all.has(&export)) {
            return Ok(());
        }
        all.keep(&[&content])?;
        let (own, volume, total) =
            (&mut self.exchange, voxels.spacing.iter().product::<f64>(), voxels.total());
        if all.ranks.any(own.summed_at.take() != Some(all.changes.any))? {
            own.rows.make_room("the terms of an exchange", ROW * all.count)?;
            let sheet = all.sheet(0);
            let (cell, per_volume) = (all.on(&sheet), sheet.number(minutes / volume));
            let (share, exported) = (cell.get("volume") * per_volume, cell.get(&export) * per_volume);
            let gain = share * cell.get(&secretion) * cell.get(&saturation) + exported.max(0.0);
            let terms = [gain, share * (cell.get(&secretion) + cell.get(&uptake)), (-exported).max(0.0)];
            let voxel = voxels.is_outside(cell).choose(-1.0, voxels.number(cell, voxels.indices(cell)));
            for (part, value) in [voxel].into_iter().chain(terms).enumerate() {
                sheet.store(own.rows.strided(ElementType::F64, part, ROW), value, 1.0);
            }
            let bounds = cell.largest(&terms)?;
            if bounds[1] > 0.2 && !std::mem::replace(&mut own.has_warned, true) {
                all.host.warn(&format!("cells: one cell turns over much of its voxel's `{}` in a step, which biases the levels; shorten `diffusion_step`", self.name));
            }
            bounds
                .into_iter()
                .enumerate()
                .try_for_each(|(term, bound)| own.deposit(all, term, bound, total))?;
            for (_, sums) in own.sums.iter_mut().filter(|own| own.0.is_some() && !all.ranks.is_alone()) {
                all.ranks.combine(sums.update()?[..total].as_flattened_mut(), i64::wrapping_add)?;
            }
        }
        own.summed_at = Some(all.changes.any);

        let (own, levels) = (&*own, self.levels.strided(all.real, 0, 1));
        let sheet = all.sheet(0);
        let [voxel, gain, loss, drain] =
            [0, 1, 2, 3].map(|part| sheet.load(own.rows.strided(ElementType::F64, part, ROW)));
        let word = |sums, part| sheet.pick(Buffer::strided(sums, ElementType::I64, part, 2), total, voxel);
        let ([next, granted], cell) =
            (own.next(&sheet, sheet.pick(levels, total, voxel), word), all.on(&sheet));
        let taken = (loss * next + granted * drain - gain) * sheet.number(volume);
        cell.set(&content, cell.get(&content) + taken, voxel.at_least(0.0));
        sheet.run()?;

        let sheet = all.runner.sheet(total, 0);
        let word = |sums, part| sheet.load(Buffer::strided(sums, ElementType::I64, part, 2));
        sheet.store(levels, own.next(&sheet, sheet.load(levels), word)[0], 1.0);
        sheet.run()
    }
}
