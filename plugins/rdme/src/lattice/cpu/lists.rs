//! Lists of each band's molecules. A task sorts them into sites in a table that fits the cache, so the work follows the
//! molecules and needs no atomics.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use consort_sdk::bytemuck::{cast, cast_slice};
use consort_sdk::ranks::Team;
use consort_sdk::{Host, Result, vectorized};

use super::{BLOCK, FEWEST_FOR_THREADS, hopper, is_plain};
use crate::lattice::inlets::feed;
use crate::lattice::site::{Bag, Fault, Ground, Outcome};
use crate::lattice::slab::Slab;
use crate::lattice::tables::NONE;
use crate::lattice::{Job, Molecule};
use crate::math::{Stream, draw};

const BAND_SITES: usize = 1 << 16;
/// In place of x, it says that y is a gate or, if that is the same, that the molecule has reacted.
const AWAY: u16 = u16::MAX;

/// Its x, y, z and species.
type Traveller = [u16; 4];

/// What a site has so far.
#[derive(Clone, Copy, Default)]
struct Entry {
    /// One more than the place of its last molecule.
    last: u32,
    /// The complement of its lowest species.
    first: u16,
    /// Up to 255, which tokens give too.
    count: u8,
    /// A bit for each species, modulo 8.
    seen: u8,
}

#[derive(Default)]
struct Scratch {
    entries: Vec<Entry>,
    all: Vec<Traveller>,
    /// For each: the site's molecule before it, as in [`Entry::last`], and how many of its species are.
    links: Vec<[u32; 2]>,
    moved: Vec<Traveller>,
    /// The highest of the entries' counts.
    most: u8,
    suspects: Vec<u32>,
    bag: Bag,
}

/// What a band's step gives: the molecules for the band below, itself and the one above.
#[derive(Default)]
struct Output {
    lists: [Vec<Traveller>; 3],
    tally: Vec<u32>,
    fault: Option<Fault>,
}

pub struct Lists {
    /// This rank's, and how many a band has.
    own: Range<u32>,
    planes: u32,
    now: Vec<Output>,
    next: Vec<Output>,
    scratch: Mutex<Vec<Scratch>>,
}

#[inline(always)]
fn traveller(outcome: Outcome, species: u32) -> Traveller {
    let [x, y, z] = outcome.unwrap_or_else(|gate| [AWAY.into(), gate, 0]);
    [x, y, z, species].map(|own| own as u16)
}

#[inline(always)]
fn index([x, y, z, _]: Traveller) -> [u32; 3] {
    [x.into(), y.into(), z.into()]
}

impl Scratch {
    #[inline(always)]
    fn sort_into_sites(&mut self, ground: &Ground, first_site: u32) {
        self.links.resize(self.all.len(), [0; 2]);
        let mut most = 0;
        for (place, &own) in self.all.iter().enumerate() {
            let (entry, bit) = (
                &mut self.entries[(ground.tables.shape.site(index(own)) - first_site) as usize],
                1 << (own[3] % 8),
            );
            let mut before = if entry.seen & bit == 0 { 0 } else { entry.last as usize };
            while before > 0 && self.all[before - 1][3] != own[3] {
                before = self.links[before - 1][0] as usize;
            }
            self.links[place] = [entry.last, if before > 0 { self.links[before - 1][1] + 1 } else { 0 }];
            let count = if u32::from(own[3]) < ground.tables.species {
                entry.count.saturating_add(1)
            } else {
                u8::MAX
            };
            *entry = Entry {
                last: place as u32 + 1,
                first: entry.first.max(!own[3]),
                count,
                seen: entry.seen | bit,
            };
            most = most.max(count);
        }
        self.most = most;
    }

    /// Hops all as if nothing reacted, and notes the sites in which something might.
    #[inline(always)]
    fn hop(&mut self, ground: &Ground, first_site: u32, step: u32) {
        let tables = ground.tables;
        self.moved.clear();
        for (given, links) in self.all.chunks(BLOCK).zip(self.links.chunks(BLOCK)) {
            let (mut parts, mut words, [mut ranks, mut sites, mut chances]) =
                ([[0u32; BLOCK]; 4], [[0u32; BLOCK]; 4], [[0u32; BLOCK]; 3]);
            let count = given.len().min(BLOCK);
            for (lane, (own, link)) in given.iter().zip(links).enumerate().take(BLOCK) {
                (0..4).for_each(|k| parts[k][lane] = own[k].into());
                ranks[lane] = link[1];
            }
            for lane in 0..count.next_multiple_of(16).min(BLOCK) {
                sites[lane] = tables.shape.site([parts[0][lane], parts[1][lane], parts[2][lane]]);
                [words[0][lane], words[1][lane], words[2][lane], words[3][lane]] =
                    draw(ground.key, sites[lane], step, Stream::Hop, parts[3][lane], ranks[lane]);
            }
            for lane in
                (0..count).filter(|&lane| (words[3][lane] as f32) < tables.crowds[usize::from(self.most)])
            {
                let (entry, traits) = (
                    self.entries[(sites[lane] - first_site) as usize],
                    &tables.traits[parts[3][lane] as usize],
                );
                let bound =
                    if entry.count == 1 { traits.alone } else { tables.crowds[usize::from(entry.count)] };
                if ((words[3][lane] as f32) < bound)
                    & (ranks[lane] == 0)
                    & (u32::from(!entry.first) == parts[3][lane])
                {
                    self.suspects.push(sites[lane]);
                }
            }
            if !is_plain(tables) {
                for (lane, &own) in given.iter().enumerate() {
                    let (species, words) =
                        (u32::from(own[3]), [words[0][lane], words[1][lane], words[2][lane], 0]);
                    self.moved.push(match species < tables.species {
                        true => traveller(ground.hop(index(own), species, words, 0), species),
                        false => own,
                    });
                }
                continue;
            }
            match tables.thresholds[..] {
                [only] => chances.fill(only),
                _ => (0..count).for_each(|lane| {
                    chances[lane] = tables.thresholds[tables.traits[parts[3][lane] as usize].matrix as usize]
                }),
            }
            for axis in 0..3 {
                let hop = hopper(tables, axis);
                for lane in 0..BLOCK {
                    parts[axis][lane] = hop(parts[axis][lane], words[axis][lane], chances[lane]);
                }
            }
            self.moved.extend((0..count).map(|lane| {
                [parts[0][lane] as u16, parts[1][lane] as u16, parts[2][lane] as u16, parts[3][lane] as u16]
            }));
        }
    }

    #[inline(always)]
    fn react(&mut self, ground: &Ground, first_site: u32, step: u32, output: &mut Output) {
        while let Some(site) = self.suspects.pop() {
            let places = std::iter::successors(
                self.entries[(site - first_site) as usize].last.checked_sub(1),
                |&place| self.links[place as usize][0].checked_sub(1),
            );
            self.bag.0.clear();
            places.clone().for_each(|place| self.bag.add(self.all[place as usize][3].into(), 1));
            match ground.react(&mut self.bag, site, step, &mut output.tally) {
                Ok(false) => {}
                Ok(true)
                    if self.moved.len() + self.bag.0.iter().map(|own| own.1 as usize).sum::<usize>()
                        > 2 * ground.tables.max_molecules =>
                {
                    output.fault = Some(Fault { site, reaction: NONE, runs_away: true });
                    self.suspects.clear();
                }
                Ok(true) => {
                    places.for_each(|place| self.moved[place as usize] = [AWAY; 4]);
                    let at = ground.tables.shape.index(site);
                    for (species, rank) in
                        self.bag.0.iter().flat_map(|own| (0..own.1).map(|rank| (own.0, rank)))
                    {
                        self.moved.push(traveller(
                            ground.hop(
                                at,
                                species,
                                draw(ground.key, site, step, Stream::Hop, species, rank),
                                0,
                            ),
                            species,
                        ));
                    }
                }
                Err(fault) => {
                    output.fault = Some(fault);
                    self.suspects.clear();
                }
            }
        }
    }

    #[inline(always)]
    fn step(&mut self, ground: &Ground, planes: Range<u32>, step: u32, output: &mut Output) {
        let shape = ground.tables.shape;
        let (first_site, above) = (shape.site([0, 0, planes.start]), planes.end % shape.counts[2]);
        self.sort_into_sites(ground, first_site);
        self.hop(ground, first_site, step);
        self.react(ground, first_site, step, output);
        if 8 * self.all.len() > self.entries.len() {
            self.entries.fill(Entry::default());
        } else {
            self.all.iter().for_each(|&own| {
                self.entries[(shape.site(index(own)) - first_site) as usize] = Entry::default()
            });
        }
        // Each is written to all three lists and counted in one, since where it goes is anyone's guess.
        for block in self.moved.chunks(BLOCK) {
            let ([mut below, mut here, mut beyond], [mut fallen, mut stayed, mut risen]) =
                ([[0u64; BLOCK]; 3], [0; 3]);
            for &own in block {
                if own[0] == AWAY {
                    output.tally.extend(
                        (own[1] != AWAY)
                            .then(|| ground.tables.tally(own[1].into(), own[3].into(), true) as u32),
                    );
                    continue;
                }
                let stays = u32::from(own[2]).wrapping_sub(planes.start) < planes.end - planes.start;
                let rises = !stays & (u32::from(own[2]) == above);
                [below[fallen % BLOCK], here[stayed % BLOCK], beyond[risen % BLOCK]] = [cast(own); 3];
                (fallen, stayed, risen) = (
                    fallen + usize::from(!stays & !rises),
                    stayed + usize::from(stays),
                    risen + usize::from(rises),
                );
            }
            output
                .lists
                .iter_mut()
                .zip([&below[..fallen], &here[..stayed], &beyond[..risen]])
                .for_each(|(list, more)| list.extend_from_slice(cast_slice(more)));
        }
    }
}

impl Lists {
    pub fn count(&self) -> usize {
        self.now.iter().flat_map(|own| &own.lists).map(Vec::len).sum()
    }

    fn band_of(&self, own: Traveller) -> usize {
        ((u32::from(own[2]) - self.own.start) / self.planes) as usize
    }

    /// Tokens join the molecules of this step, and arrivals are given for the next.
    fn feed(&mut self, host: &Host, ground: &Ground, step: u32, tally: &mut Vec<u32>) -> Vec<Traveller> {
        let (tables, all) = (ground.tables, Mutex::new(Vec::new()));
        host.parallel_each(tables.inlets.chunks(4096), |_, inlets| {
            let mut own = Vec::new();
            inlets.iter().for_each(|inlet| {
                feed(ground, inlet, step, |outcome| own.push((inlet.gate, traveller(outcome, inlet.species))))
            });
            all.lock().unwrap_or_else(PoisonError::into_inner).extend(own);
        });
        let mut arrivals = Vec::new();
        for (gate, own) in all.into_inner().unwrap_or_else(PoisonError::into_inner) {
            tally.push(tables.tally(gate, own[3].into(), false) as u32);
            match own {
                [AWAY, gate, _, species] => {
                    tally.push(tables.tally(gate.into(), species.into(), true) as u32)
                }
                _ if gate == 0 => {
                    let band = self.band_of(own);
                    self.now[band].lists[1].push(own);
                }
                _ => arrivals.push(own),
            }
        }
        arrivals
    }

    /// Steps the bands that are `wanted`.
    fn step_bands(&mut self, host: &Host, ground: &Ground, step: u32, wanted: impl Fn(usize) -> bool) {
        let (is_shared, Self { own: all, planes, now, next, scratch }) =
            (self.count() >= FEWEST_FOR_THREADS, self);
        let (bands, plane) = (now.len(), ground.tables.shape.site([0, 0, 1]));
        let scratch = &*scratch;
        let pool = || scratch.lock().unwrap_or_else(PoisonError::into_inner);
        let task = |outputs: &mut dyn Iterator<Item = (usize, &mut Output)>| {
            let mut own = pool().pop().unwrap_or_default();
            own.entries.resize((*planes * plane) as usize, Entry::default());
            for (band, output) in outputs {
                output.lists.iter_mut().for_each(Vec::clear);
                output.tally.clear();
                own.all.clear();
                (0..3).for_each(|k| own.all.extend_from_slice(&now[(band + bands + 1 - k) % bands].lists[k]));
                let first = all.start + band as u32 * *planes;
                vectorized!(_ => own.step(ground, first..(first + *planes).min(all.end), step, output));
            }
            pool().push(own);
        };
        let mut outputs = next.iter_mut().enumerate().filter(|own| wanted(own.0));
        if is_shared {
            host.parallel_each(outputs, |_, own| task(&mut std::iter::once(own)))
        } else {
            task(&mut outputs)
        }
    }

    /// The outer bands go first, and what leaves them travels while the inner ones are stepped. What comes in takes its
    /// place, since the bands form a ring.
    fn step_with_ranks(
        &mut self,
        job: (&Host, &Slab),
        ground: &Ground,
        step: u32,
        arrivals: &mut Vec<Traveller>,
    ) -> Result<()> {
        let ((host, slab), last) = (job, self.now.len() - 1);
        let outer = host.threads().div_ceil(2);
        let is_outer = |band: usize| band.min(last - band) < outer;
        self.step_bands(host, ground, step, is_outer);
        for own in arrivals.extract_if(.., |own| !self.own.contains(&own[2].into())) {
            let rises = u32::from(own[2]) == self.own.end % ground.tables.shape.counts[2];
            if rises { &mut self.next[last].lists[2] } else { &mut self.next[0].lists[0] }.push(own);
        }
        slab.send([&self.next[0].lists[0], &self.next[last].lists[2]])?;
        self.step_bands(host, ground, step, |band| !is_outer(band));
        [self.next[0].lists[0], self.next[last].lists[2]] = slab.receive()?;
        Ok(())
    }

    /// After a fault the molecules are as they were.
    fn step(
        &mut self,
        job: (&Host, &Slab),
        ground: &Ground,
        step: u32,
        tallies: &mut [u64],
    ) -> Result<Option<Fault>> {
        let ((host, slab), mut tally) = (job, Vec::new());
        let mut arrivals = if ground.tables.inlets.is_empty() {
            Vec::new()
        } else {
            self.feed(host, ground, step, &mut tally)
        };
        if slab.ranks.is_alone() {
            self.step_bands(host, ground, step, |_| true);
        } else {
            self.step_with_ranks(job, ground, step, &mut arrivals)?;
        }
        if let Some(fault) = self.next.iter_mut().filter_map(|own| own.fault.take()).min() {
            self.now
                .iter_mut()
                .for_each(|own| own.lists[1].retain(|own| u32::from(own[3]) < ground.tables.species));
            return Ok(Some(fault));
        }
        self.next
            .iter()
            .flat_map(|own| &own.tally)
            .chain(&tally)
            .for_each(|&place| tallies[place as usize] += 1);
        for own in arrivals {
            let band = self.band_of(own);
            self.next[band].lists[1].push(own);
        }
        std::mem::swap(&mut self.now, &mut self.next);
        Ok(None)
    }

    pub fn load(job: &mut Job) -> Result<Self> {
        let (shape, count) = (job.tables.shape, job.slab.planes().len() as u32);
        let fitting = (BAND_SITES / job.slab.plane as usize) as u32;
        let planes = fitting.min(count.div_ceil(4 * job.host.threads() as u32).max(2)).max(1);
        let [now, next] = [(); 2].map(|()| (0..count.div_ceil(planes)).map(|_| Output::default()).collect());
        let mut lists = Self { own: job.slab.planes(), planes, now, next, scratch: Mutex::default() };
        for own in job.held.read()? {
            let own = traveller(Ok(shape.index(own.site())), own.species());
            let band = lists.band_of(own);
            lists.now[band].lists[1].push(own);
        }
        Ok(lists)
    }

    pub fn steps(&mut self, job: &mut Job, count: u64) -> Result<()> {
        let ground = Ground::new(job.tables, job.types, job.potentials, job.key)?;
        for _ in 0..count {
            if let Some(fault) = self.step((job.host, job.slab), &ground, *job.step as u32, job.tallies)? {
                return Err(job.limits.fault(fault, *job.step));
            }
            *job.step += 1;
            job.limits.check(self.count())?;
            if job.step.is_multiple_of(16) && job.host.should_yield() {
                break;
            }
        }
        job.limits.check(job.slab.ranks.total(self.count())?)
    }

    pub fn collect(&mut self, job: &mut Job) -> Result<()> {
        let all = self.now.iter().flat_map(|own| &own.lists).flatten();
        job.held.write(
            self.count(),
            all.map(|&own| Molecule::new(job.tables.shape.site(index(own)), own[3].into())),
        )
    }
}
