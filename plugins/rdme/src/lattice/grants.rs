//! Requests for whole molecules in every site, which are met on the device that has the molecules.

use consort_sdk::bytemuck::cast_slice_mut;
use consort_sdk::gpu::{Arg, Kernel, Launch, Source};
use consort_sdk::ranks::Team;
use consort_sdk::{Buffer, Error, Host, Result};

use super::held::Held;
use super::{Lattice, Molecule};

/// More than any lattice can hold, and few enough for the sum over all sites to be counted.
const MOST_IN_A_SITE: f64 = i32::MAX as f64;

pub struct Grants {
    kernels: Option<[Kernel; 3]>,
    /// Each site's molecules, and then how many of them are still to go.
    quotas: Buffer<u8>,
    /// How many are added and taken, one more than a site whose amount is no number, and the new list's length.
    totals: Buffer<u64>,
    spare: Held,
}

impl Grants {
    pub fn new(host: &Host) -> Result<Self> {
        Ok(Self {
            kernels: None,
            quotas: host.buffer("", 0)?,
            totals: host.buffer("", 4)?,
            spare: Held::new(host)?,
        })
    }
}

impl Lattice {
    /// Leaves in each site's amount what was granted. Parts of molecules are not.
    pub fn grant(&mut self, species: u32, amounts: &mut Buffer<u8>) -> Result<()> {
        self.collect()?;
        let (first, sites) = (self.slab.sites().start, self.slab.sites().len());
        if self.grants.quotas.is_empty() {
            self.grants.quotas = self.host.buffer("the sites' requests", 4 * sites)?;
        }
        if self.grants.kernels.is_none() && self.host.has_gpu() {
            let source =
                Source::default().file("rdme/grants.cu", include_str!("../../../../kernels/rdme/grants.cu"));
            let module = self.host.compile("rdme/grants", &source)?;
            self.grants.kernels =
                Some([module.kernel("grant")?, module.kernel("keep")?, module.kernel("bring")?]);
        }
        self.survey.by_site(&mut self.held, [species, first], &mut self.grants.quotas, None)?;
        let [added, taken, flawed] = self.cut_to_what_there_is(species, amounts)?;
        if flawed > 0 {
            return Err(Error::input(format!(
                "the amount for {} is no number",
                self.setup.shape.name(first + flawed as u32 - 1)
            )));
        }
        let count = self.held.count + added as usize - taken as usize;
        let mut all = [count, (added + taken) as usize];
        self.slab.ranks.sum(&mut all)?;
        self.limits().check(all[0])?;
        if all[1] > 0 {
            self.shown.forget();
        }
        if added + taken == 0 {
            return Ok(());
        }
        let (Grants { kernels, quotas, totals, spare }, held) = (&mut self.grants, &mut self.held);
        spare.resize(count)?;
        if let Some([_, keep, bring]) = kernels {
            let (before, sites) = (held.count as u32, sites as u32);
            keep.launch(
                Launch::threads(held.count),
                &[
                    Arg::read(&held.buffer),
                    Arg::value(&before),
                    Arg::value(&species),
                    Arg::value(&first),
                    Arg::update(quotas),
                    Arg::update(totals),
                    Arg::overwrite(&mut spare.buffer),
                ],
            )?;
            bring.launch(
                Launch::threads(sites as usize),
                &[
                    Arg::read(amounts),
                    Arg::value(&first),
                    Arg::value(&sites),
                    Arg::value(&species),
                    Arg::update(totals),
                    Arg::overwrite(&mut spare.buffer),
                ],
            )?;
        } else {
            let (quotas, amounts): (&mut [i32], &[f64]) =
                (cast_slice_mut(quotas.update()?), cast_slice_mut(amounts.update()?));
            let kept = held.read()?.iter().copied().filter(|own| {
                let quota = &mut quotas[(own.site() - first) as usize];
                let goes = own.species() == species && *quota > 0;
                *quota -= i32::from(goes);
                !goes
            });
            let brought = (first..).zip(amounts).filter(|own| *own.1 > 0.0);
            let brought = brought.flat_map(|(site, &amount)| {
                std::iter::repeat_n(Molecule::new(site, species), amount as usize)
            });
            spare.write(count, kept.chain(brought))?;
        }
        std::mem::swap(held, spare);
        self.edited[species as usize]
            .iter_mut()
            .zip([added, taken])
            .for_each(|(own, more)| *own += more as i64);
        self.is_loaded = false;
        Ok(())
    }

    /// Gives the first three totals.
    fn cut_to_what_there_is(&mut self, species: u32, amounts: &mut Buffer<u8>) -> Result<[u64; 3]> {
        let (Grants { kernels, quotas, totals, .. }, setup) = (&mut self.grants, &self.setup);
        let (mut is_open, mut found, first) = ([0u8; 256], [0; 3], self.slab.sites().start);
        (0..setup.kinds.len()).for_each(|kind| is_open[kind] = setup.can_hold(species, kind as u8).into());
        if let Some([grant, ..]) = kernels {
            let sites = self.slab.sites().len() as u32;
            self.host.clear(totals)?;
            grant.launch(
                Launch::threads(sites as usize),
                &[
                    Arg::update(amounts),
                    Arg::value(&first),
                    Arg::value(&sites),
                    Arg::read(&self.types),
                    Arg::value(&is_open),
                    Arg::update(quotas),
                    Arg::update(totals),
                ],
            )?;
            return totals.copy_out(0, &mut found).map(|()| found);
        }
        let (amounts, quotas): (&mut [f64], &mut [i32]) =
            (cast_slice_mut(amounts.update()?), cast_slice_mut(quotas.update()?));
        for (((amount, quota), &kind), after) in
            amounts.iter_mut().zip(quotas).zip(&self.types.read()?[first as usize..]).zip(1..)
        {
            if !amount.is_finite() {
                return Ok([0, 0, after]);
            }
            let most = MOST_IN_A_SITE * f64::from(is_open[usize::from(kind)]);
            let change = (*amount * (1.0 + 1e-12)).clamp(-f64::from(*quota), most) as i32;
            (*amount, *quota) = (change.into(), (-change).max(0));
            found[0] += change.max(0) as u64;
            found[1] += *quota as u64;
        }
        Ok(found)
    }
}
