//! Changes between steps: adding and taking molecules, and painting types. Each works on the sorted list, on the CPU.

use std::collections::HashMap;

use consort_sdk::ranks::Team;
use consort_sdk::{Error, Given, Result};

use super::params::{Kind, Stranded, TypeParams};
use super::region::{Region, Sites};
use super::{Lattice, Molecule};
use crate::math::{Stream, draw};
use crate::values::{about, place_of};

/// Draws for one edit.
#[derive(Clone, Copy)]
struct Dice {
    key: u64,
    edit: u64,
}

impl Dice {
    /// The nth, from zero up to a count.
    fn below(self, nth: usize, count: usize) -> usize {
        let [high, low, ..] =
            draw(self.key, nth as u32, self.edit as u32, Stream::Edit, 0, (self.edit >> 32) as u32);
        (((u128::from(high) << 32 | u128::from(low)) * count as u128) >> 64) as usize
    }

    /// Leaves only so many, chosen at random.
    fn keep<T>(self, all: &mut Vec<T>, count: usize) {
        let length = all.len();
        (0..count.min(length)).for_each(|nth| all.swap(nth, nth + self.below(nth, length - nth)));
        all.truncate(count);
    }
}

impl Lattice {
    fn dice(&mut self) -> Dice {
        self.edits += 1;
        Dice { key: self.seed_key(), edit: self.edits }
    }

    /// Takes some molecules that are there, and adds others, all in this rank's slab. The ledger has both.
    pub fn exchange(&mut self, mut taken: Vec<Molecule>, added: &[Molecule]) -> Result<()> {
        if !self.slab.ranks.any(!taken.is_empty() || !added.is_empty())? {
            return Ok(());
        }
        self.collect()?;
        let count = self.held.count + added.len() - taken.len();
        self.limits().check(self.slab.ranks.total(count)?)?;
        taken.sort_unstable();
        let mut rest = taken.iter().peekable();
        let mut all = if taken.is_empty() { self.held.read() } else { self.held.sorted() }?.to_vec();
        all.retain(|own| rest.next_if_eq(&own).is_none());
        self.held.write(count, all.into_iter().chain(added.iter().copied()))?;
        for (way, list) in [added, &taken].into_iter().enumerate() {
            list.iter().for_each(|own| self.edited[own.species() as usize][way] += 1);
        }
        self.is_loaded = false;
        self.shown.forget();
        Ok(())
    }

    /// The sites of a region in which a species can stay.
    fn room_for(&mut self, species: u32, within: &Given) -> Result<Sites> {
        let (setup, types) = (&self.setup, self.types.read()?);
        let region = Region::new(within, &setup.shape, &setup.type_names)?;
        Ok(region.sites(&self.host, &setup.shape, types, |kind| setup.can_hold(species, kind)))
    }

    /// Draws molecules over the whole lattice, a batch at a time.
    fn scatter(
        &mut self,
        species: u32,
        count: usize,
        sites: &Sites,
        take: &mut dyn FnMut(&[Molecule]),
    ) -> Result<()> {
        const CHUNK: usize = 1 << 16;
        if sites.count == 0 && count > 0 {
            return Err(Error::input(format!(
                "there is no site there that `{}` can be in",
                self.setup.network.species[species as usize].name
            )));
        }
        self.limits().check(count)?;
        let (dice, mut batch) = (self.dice(), vec![Molecule(0); count.min(64 * CHUNK)]);
        for first in (0..count).step_by(64 * CHUNK) {
            batch.truncate(count - first);
            self.host.parallel_each(batch.chunks_mut(CHUNK), |chunk, own| {
                own.iter_mut().zip(first + chunk * CHUNK..).for_each(|(own, nth)| {
                    *own = Molecule::new(sites.nth(dice.below(nth, sites.count)), species)
                });
            });
            take(&batch);
        }
        Ok(())
    }

    /// Each species' first molecules, spread evenly over where it is `placed`.
    pub fn first_molecules(&mut self, take: &mut dyn FnMut(&[Molecule])) -> Result<()> {
        let (counts, mut total, mut last) = (self.setup.network.initial(0)?[0].clone(), 0, None);
        for (species, count) in (0..).zip(counts) {
            let (own, name) = (
                &self.setup.species[species as usize],
                self.setup.network.species[species as usize].name.clone(),
            );
            let (density, place) = (own.density, (own.placed.clone(), own.within.clone()));
            if density.unwrap_or(count) == 0.0 {
                continue;
            }
            let sites = last
                .take()
                .filter(|own: &(_, _)| own.0 == place)
                .map_or_else(|| about(&name, self.room_for(species, &place.0)), |own| Ok(own.1))?;
            let count = density.map_or(count, |own| own * sites.count.max(1) as f64).round();
            if count == 0.0 {
                self.host
                    .warn(&format!("rdme: `{name}` starts with under half a molecule, and so with none"));
            } else if count > self.params.max_molecules as f64 {
                let remedy = "check its amount, and the size of a model's compartment; if so many are meant, raise `max_molecules`";
                return Err(Error::input(format!(
                    "`{name}` would start with {} molecules",
                    consort_sdk::rounded(count)
                ))
                .help(remedy));
            }
            total += count as usize;
            self.limits().check(total)?;
            about(
                &name,
                crate::values::whole(count)
                    .and_then(|count| self.scatter(species, count as usize, &sites, take)),
            )?;
            last = Some((place, sites));
        }
        Ok(())
    }

    pub fn add(&mut self, species: u32, count: usize, within: &Given) -> Result<()> {
        let (sites, own, mut added) = (self.room_for(species, within)?, self.slab.sites(), Vec::new());
        self.scatter(species, count, &sites, &mut |all| {
            added.extend(all.iter().filter(|one| own.contains(&one.site())))
        })?;
        self.exchange(Vec::new(), &added)
    }

    /// It gives how many it could.
    pub fn remove(&mut self, species: u32, count: usize, within: &Given) -> Result<usize> {
        self.collect()?;
        let (dice, setup) = (self.dice(), &self.setup);
        let (region, types) = (Region::new(within, &setup.shape, &setup.type_names)?, self.types.read()?);
        let found: Vec<_> = self
            .held
            .sorted()?
            .iter()
            .copied()
            .filter(|own| own.species() == species && region.has(&setup.shape, types, own.site()))
            .collect();
        let mut taken = self.slab.ranks.join(found)?;
        dice.keep(&mut taken, count);
        let count = taken.len();
        taken.retain(|own| self.slab.sites().contains(&own.site()));
        self.exchange(taken, &[]).map(|()| count)
    }

    /// Adds so many to each site in turn, or takes what it has. It leaves in each request what was granted.
    pub fn request(&mut self, species: u32, requests: &mut [(u32, i64)]) -> Result<()> {
        self.collect()?;
        self.limits()
            .check(requests.iter().fold(0, |sum: usize, own| sum.saturating_add(own.1.max(0) as usize)))?;
        let (mut counts, mut taken, mut added) = (HashMap::<_, i64>::new(), Vec::new(), Vec::new());
        self.held
            .read()?
            .iter()
            .filter(|own| own.species() == species)
            .for_each(|own| *counts.entry(own.site()).or_default() += 1);
        let types = self.types.read()?;
        for (site, change) in &mut *requests {
            let held = counts.entry(*site).or_default();
            let is_open = *change < 0 || self.setup.can_hold(species, types[*site as usize]);
            *change = if is_open && self.slab.sites().contains(site) { (*change).max(-*held) } else { 0 };
            *held += (*change).min(0);
            if *change < 0 { &mut taken } else { &mut added }
                .extend(std::iter::repeat_n(Molecule::new(*site, species), change.unsigned_abs() as usize));
        }
        let mut granted: Vec<_> = requests.iter().map(|own| own.1).collect();
        self.slab.ranks.sum(&mut granted)?;
        requests.iter_mut().zip(granted).for_each(|(own, change)| own.1 = change);
        self.exchange(taken, &added)
    }

    /// The types after some layers have been laid over them.
    pub fn painted(&mut self, layers: &[TypeParams]) -> Result<Vec<u8>> {
        let mut types = self.types.read()?.to_vec();
        for layer in layers {
            let (dice, setup) = (self.dice(), &self.setup);
            let kind = |name: &str| place_of("type of site", name, &setup.type_names).map(|own| own as u8);
            let mut mask = about(&layer.name, Region::new(&layer.within, &setup.shape, &setup.type_names))?
                .mask(&self.host, &setup.shape, &types);
            if let Some(inner) = layer.around.as_deref().map(kind).transpose()? {
                let mut touches = vec![false; types.len()];
                for site in (0..types.len() as u32).filter(|&site| types[site as usize] == inner) {
                    setup
                        .shape
                        .around(site, setup.periodic())
                        .for_each(|other| touches[other as usize] = types[other as usize] != inner);
                }
                mask.iter_mut().zip(touches).for_each(|(own, touches)| *own &= touches);
            }
            let (mut sites, own): (Vec<_>, _) =
                ((0..types.len() as u32).filter(|&site| mask[site as usize]).collect(), kind(&layer.name)?);
            if sites.is_empty() {
                self.host.warn(&format!("rdme: the place given for `{}` holds no site's centre", layer.name));
            }
            let count = layer.share.map(|share| (share * sites.len() as f64).round() as usize);
            count.into_iter().for_each(|count| dice.keep(&mut sites, count));
            sites.into_iter().for_each(|site| types[site as usize] = own);
        }
        Ok(types)
    }

    /// Takes new types. Molecules that cannot stay where they are then are an error, or move.
    pub fn retype(&mut self, types: &[u8]) -> Result<()> {
        self.collect()?;
        let (dice, setup, mut all) = (self.dice(), &self.setup, self.held.sorted()?.to_vec());
        let present: Vec<_> =
            (0..=255).filter(|kind| usize::from(*kind) < setup.kinds.len() && types.contains(kind)).collect();
        let before: usize = self.slab.ranks.join(vec![all.len()])?[..self.slab.ranks.rank()].iter().sum();
        for (nth, own) in (before..).zip(&mut all) {
            let (species, kind) = (own.species(), usize::from(types[own.site() as usize]));
            if setup.species[species as usize].within[kind] && setup.kinds[kind] == Kind::Open {
                continue;
            } else if self.params.stranded == Stranded::Error
                || !present.iter().any(|&kind| setup.can_hold(species, kind))
            {
                let (name, site) =
                    (&setup.network.species[species as usize].name, setup.shape.name(own.site()));
                let remedy = "remove it first or, with stranded: \"move\", leave it a site that it can be in";
                return Err(Error::input(format!(
                    "`{name}` is in {site}, which would become `{}`",
                    setup.type_names[kind]
                ))
                .help(remedy));
            }
            let nearest = self.nearest(own.site(), |site| setup.can_hold(species, types[site as usize]));
            *own = Molecule::new(nearest[dice.below(nth, nearest.len())], species);
        }
        let all = self.slab.settle(all)?;
        let before = std::mem::replace(&mut self.types, self.host.buffer_from("the sites' types", types)?);
        if let Err(error) = self.retable() {
            self.types = before;
            return Err(error);
        }
        self.held.write(all.len(), all)?;
        self.is_loaded = false;
        self.shown.forget();
        Ok(())
    }

    /// All that are as near as any. There must be one.
    fn nearest(&self, site: u32, is_fit: impl Fn(u32) -> bool) -> Vec<u32> {
        let (shape, periodic) = (self.setup.shape, self.setup.periodic());
        let (index, mut reach) = (shape.index(site), 1i64);
        loop {
            let [xs, ys, zs] = shape.counts.map(|count| -reach.min(count.into())..=reach.min(count.into()));
            let offsets = zs
                .flat_map(|z| ys.clone().map(move |y| (y, z)))
                .flat_map(|(y, z)| xs.clone().map(move |x| [x, y, z]));
            let found = offsets.filter_map(|by| {
                Some((
                    by.iter().map(|own| own * own).sum::<i64>(),
                    shape.beside(index, by, periodic).filter(|&site| is_fit(site))?,
                ))
            });
            let found: Vec<_> = found.filter(|own| own.0 <= reach * reach).collect();
            if let Some(least) = found.iter().map(|own| own.0).min() {
                return found.into_iter().filter(|own| own.0 == least).map(|own| own.1).collect();
            }
            reach *= 2;
        }
    }
}
