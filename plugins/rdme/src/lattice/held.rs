//! The molecules as a plain list, which all layouts are loaded from and leave behind, and counts of them.

use consort_sdk::gpu::{Arg, Kernel, Launch, Source};
use consort_sdk::{Buffer, Host, Result};

use super::Molecule;

pub struct Held {
    pub buffer: Buffer<Molecule>,
    pub count: usize,
}

impl Held {
    pub fn new(host: &Host) -> Result<Self> {
        Ok(Self { buffer: host.buffer("the molecules", 1)?, count: 0 })
    }

    /// What it has may be lost.
    pub fn resize(&mut self, count: usize) -> Result<()> {
        self.count = count;
        if count > self.buffer.len() { self.buffer.make_room("the molecules", count) } else { Ok(()) }
    }

    pub fn read(&mut self) -> Result<&[Molecule]> {
        Ok(&self.buffer.read()?[..self.count])
    }

    /// The steps leave them in no order, and this one is the same on every device.
    pub fn sorted(&mut self) -> Result<&[Molecule]> {
        if !self.read()?.is_sorted() {
            self.buffer.update()?[..self.count].sort_unstable();
        }
        self.read()
    }

    pub fn write(&mut self, count: usize, all: impl IntoIterator<Item = Molecule>) -> Result<()> {
        self.resize(count)?;
        self.buffer.overwrite()?.iter_mut().zip(all).for_each(|(own, molecule)| *own = molecule);
        Ok(())
    }
}

/// Counts where the molecules are.
pub struct Survey {
    host: Host,
    kernels: Option<[Kernel; 3]>,
    counts: Buffer<u32>,
}

impl Survey {
    pub fn new(host: &Host) -> Result<Self> {
        Ok(Self { host: host.clone(), kernels: None, counts: host.buffer("", 0)? })
    }

    fn prepare(&mut self) -> Result<()> {
        if self.kernels.is_none() && self.host.has_gpu() {
            let module = self.host.compile(
                "rdme/survey",
                &Source::default().file("rdme/survey.cu", include_str!("../../../../kernels/rdme/survey.cu")),
            )?;
            self.kernels = Some([
                module.kernel("count_by_type")?,
                module.kernel("count_by_site")?,
                module.kernel("scale_counts")?,
            ]);
        }
        Ok(())
    }

    /// By species and type.
    pub fn by_type(
        &mut self,
        held: &mut Held,
        types: &mut Buffer<u8>,
        [species, type_count]: [usize; 2],
    ) -> Result<Vec<u64>> {
        self.prepare()?;
        let mut all = vec![0; species * type_count];
        let Some([kernel, ..]) = self.kernels.as_ref().filter(|_| held.count > 0) else {
            let types = types.read()?;
            held.read()?.iter().for_each(|own| {
                all[own.species() as usize * type_count + usize::from(types[own.site() as usize])] += 1
            });
            return Ok(all);
        };
        let [count, type_count, length, copies] =
            [held.count, type_count, all.len(), (4096 / all.len()).max(1)].map(|own| own as u32);
        self.counts.make_room("the counts", (length * copies) as usize)?;
        self.host.clear(&mut self.counts)?;
        let arguments = [
            Arg::read(&held.buffer),
            Arg::value(&count),
            Arg::read(types),
            Arg::value(&type_count),
            Arg::update(&mut self.counts),
            Arg::value(&length),
            Arg::value(&copies),
        ];
        kernel.launch(Launch::threads(held.count), &arguments)?;
        self.counts
            .read()?
            .iter()
            .zip((0..all.len()).cycle())
            .for_each(|(&own, place)| all[place] += u64::from(own));
        Ok(all)
    }

    /// Puts a species' count in each site from `first` on in `counts`, and perhaps a multiple of that in another buffer.
    pub fn by_site(
        &mut self,
        held: &mut Held,
        [species, first]: [u32; 2],
        counts: &mut Buffer<u8>,
        scaled: Option<(f64, &mut Buffer<u8>)>,
    ) -> Result<()> {
        use consort_sdk::bytemuck::cast_slice_mut;
        self.prepare()?;
        let Some([_, count, scale]) = &self.kernels else {
            let counts: &mut [u32] = cast_slice_mut(counts.overwrite()?);
            counts.fill(0);
            held.read()?
                .iter()
                .filter(|own| own.species() == species)
                .for_each(|own| counts[(own.site() - first) as usize] += 1);
            let Some((factor, scaled)) = scaled else { return Ok(()) };
            cast_slice_mut(scaled.overwrite()?)
                .iter_mut()
                .zip(counts)
                .for_each(|(own, count)| *own = f64::from(*count) * factor);
            return Ok(());
        };
        let (sites, molecules) = (counts.len() as u64 / 4, held.count as u32);
        self.host.clear(counts)?;
        count.launch(
            Launch::threads(held.count),
            &[
                Arg::read(&held.buffer),
                Arg::value(&molecules),
                Arg::value(&species),
                Arg::value(&first),
                Arg::update(counts),
            ],
        )?;
        let Some((factor, scaled)) = scaled else { return Ok(()) };
        scale.launch(
            Launch::threads(sites as usize),
            &[Arg::read(counts), Arg::value(&sites), Arg::value(&factor), Arg::overwrite(scaled)],
        )
    }
}
