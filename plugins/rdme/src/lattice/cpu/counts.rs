//! A byte for each species in each site's word. Molecules are taken off the words in layers, one from each site at a time,
//! so that all but their arrival vectorises.

use std::ops::Range;

use consort_sdk::bytemuck::try_zeroed_vec;
use consort_sdk::ranks::Team;
use consort_sdk::simd::{Simd, SimdBase, SimdMask};
use consort_sdk::{Result, vectorized};

use super::{BLOCK, FEWEST_FOR_THREADS, hopper, is_plain};
use crate::lattice::site::{Bag, Ground};
use crate::lattice::{Job, Molecule};
use crate::math::{Stream, draw};

const KINDS: usize = 4;
/// A count must stay below 64, so that three bands' parts of it add up within a byte.
const CROWDED: u32 = 0xc0c0_c0c0;
/// The sites that are read at once, and the occupied ones that are then enough to go on with.
const STRETCH: usize = 256;
const BATCH: usize = 512;
const ROOM: usize = 1024;

/// A band's planes, between two more for the molecules that have just left them.
#[derive(Default)]
struct Band {
    words: Vec<u32>,
    molecules: usize,
    tally: Vec<u32>,
    /// Whether a site has become crowded, or had a fault.
    has_failed: bool,
}

pub struct Counts {
    /// How many a band has, but for the last, and the sites in each.
    planes: u32,
    plane: usize,
    now: Vec<Band>,
    next: Vec<Band>,
}

/// Some occupied sites of one plane: where each is, as y above x, the molecules that are left in it, and those that have gone.
struct Queue {
    places: [u32; ROOM],
    left: [u32; ROOM],
    gone: [u32; ROOM],
    length: usize,
}

/// One band's step, in one of its planes.
struct Sweep<'a> {
    ground: &'a Ground<'a>,
    step: u32,
    z: u32,
    /// The planes below, here and above.
    words: &'a mut [u32],
    /// All the bits that those have had.
    seen: u32,
    molecules: usize,
    tally: &'a mut Vec<u32>,
    bag: Bag,
}

/// Each species' count in a word.
fn counts_in(word: u32) -> impl Iterator<Item = (u32, u32)> {
    (0..).zip(word.to_le_bytes().map(u32::from)).filter(|own| own.1 > 0)
}

#[inline(always)]
fn total_in(word: u32) -> u32 {
    let halves = (word & 0xff_00ff) + (word >> 8 & 0xff_00ff);
    ((halves & 0xffff) + (halves >> 16)).min(255)
}

/// Visits the places of the words that are not zero.
#[inline(always)]
fn each_occupied<S: Simd>(simd: S, words: &[u32; BLOCK], mut visit: impl FnMut(usize)) {
    let mut occupied = u64::MAX >> (64 - BLOCK);
    for first in (0..BLOCK).step_by(S::u32s::LEN) {
        let some = S::u32s::from_slice(simd, &words[first..first + S::u32s::LEN]);
        occupied ^= some.simd_eq(0).to_bitmask() << first;
    }
    while occupied != 0 {
        visit(occupied.trailing_zeros() as usize % BLOCK);
        occupied &= occupied - 1;
    }
}

impl Sweep<'_> {
    #[inline(always)]
    fn add(&mut self, at: u32, unit: u32) {
        let word = &mut self.words[at as usize];
        *word = word.wrapping_add(unit);
        self.seen |= *word;
    }

    /// Which of the three planes a molecule is in after its hop.
    #[inline(always)]
    fn layer(z: u32, next: u32, count: u32) -> u32 {
        if next == z { 1 } else { 2 * u32::from((next == z + 1) | (next + count == z + 1)) }
    }

    #[inline(always)]
    fn send(&mut self, place: u32, species: u32, words: [u32; 4]) {
        let (tables, at) = (self.ground.tables, [place & 0xffff, place >> 16, self.z]);
        match self.ground.hop(at, species, words, 0) {
            Ok([x, y, z]) => {
                self.add(
                    tables.shape.site([x, y, Self::layer(self.z, z, tables.shape.counts[2])]),
                    1 << (8 * species),
                );
                self.molecules += 1;
            }
            Err(gate) => self.tally.push(tables.tally(gate, species, true) as u32),
        }
    }

    /// Whether something happened in a site, whose molecules it has then sent.
    #[inline(always)]
    fn reacts(&mut self, place: u32, site: u32, word: u32) -> bool {
        self.bag.0.clear();
        self.bag.0.extend(counts_in(word));
        match self.ground.react(&mut self.bag, site, self.step, self.tally) {
            Ok(false) => return false,
            Ok(true) if self.bag.0.iter().all(|own| own.1 < 256) => {
                for k in 0..self.bag.0.len() {
                    let (species, count) = self.bag.0[k];
                    for rank in 0..count {
                        self.send(
                            place,
                            species,
                            draw(self.ground.key, site, self.step, Stream::Hop, species, rank),
                        );
                    }
                }
            }
            _ => self.seen |= CROWDED,
        }
        true
    }

    /// Hops the lowest molecule of some of the queue's sites, and gives how many of the queue are then kept.
    #[inline(always)]
    fn hop_block<S: Simd>(
        &mut self,
        simd: S,
        queue: &mut Queue,
        first: usize,
        mut kept: usize,
        may_react: bool,
    ) -> usize {
        let (tables, count) = (self.ground.tables, BLOCK.min(queue.length - first));
        let block =
            |all: &[u32; ROOM]| *all[first..].first_chunk::<BLOCK>().expect("a batch leaves that room");
        let (places, mut left, mut gone) = (block(&queue.places), block(&queue.left), block(&queue.gone));
        let (mut words, [mut sites, mut species, mut units, mut targets]) =
            ([[0u32; BLOCK]; 4], [[0u32; BLOCK]; 4]);
        let (lanes, mut most) = (count.next_multiple_of(16).min(BLOCK), 0);
        for lane in 0..lanes {
            let word = left[lane];
            species[lane] = [0xff, 0xffff, 0xff_ffff].map(|lower| u32::from(word & lower == 0)).iter().sum();
            sites[lane] = tables.shape.site([places[lane] & 0xffff, places[lane] >> 16, self.z]);
            let rank = gone[lane] >> (8 * species[lane]) & 0xff;
            [words[0][lane], words[1][lane], words[2][lane], words[3][lane]] =
                draw(self.ground.key, sites[lane], self.step, Stream::Hop, species[lane], rank);
            (units[lane], most) = (1 << (8 * species[lane]), most.max(total_in(word)));
        }
        let bound = |total: u32| tables.crowds[total as usize];
        let highest = if may_react { bound(most) } else { 0.0 };
        if words[3][..lanes].iter().fold(false, |any, &word| any | ((word as f32) < highest)) {
            for lane in 0..count {
                if (words[3][lane] as f32) < bound(total_in(left[lane]))
                    && self.reacts(places[lane], sites[lane], left[lane])
                {
                    (units[lane], left[lane]) = (0, 0);
                }
            }
        }
        if is_plain(tables) {
            let chances: [u32; KINDS] = std::array::from_fn(|kind| {
                tables.traits.get(kind).map_or(0, |traits| tables.thresholds[traits.matrix as usize])
            });
            let (along, mut moved) = ([0, 1, 2].map(|axis| hopper(tables, axis)), 0);
            for lane in 0..lanes {
                let chance =
                    (0..KINDS).map(|kind| if species[lane] == kind as u32 { chances[kind] } else { 0 }).sum();
                let x = along[0](places[lane] & 0xffff, words[0][lane], chance);
                let y = along[1](places[lane] >> 16, words[1][lane], chance);
                let z = along[2](self.z, words[2][lane], chance);
                targets[lane] = tables.shape.site([x, y, Self::layer(self.z, z, tables.shape.counts[2])]);
                moved += u32::from((lane < count) & (units[lane] != 0));
            }
            (0..count).for_each(|lane| self.add(targets[lane], units[lane]));
            self.molecules += moved as usize;
        } else {
            for lane in (0..count).filter(|&lane| units[lane] != 0) {
                self.send(places[lane], species[lane], [words[0][lane], words[1][lane], words[2][lane], 0]);
            }
        }
        for lane in 0..lanes {
            (left[lane], gone[lane]) =
                (left[lane].wrapping_sub(units[lane]), gone[lane].wrapping_add(units[lane]));
        }
        left[count..].fill(0);
        each_occupied(simd, &left, |lane| {
            let at = kept % ROOM;
            (queue.places[at], queue.left[at], queue.gone[at]) = (places[lane], left[lane], gone[lane]);
            kept += 1;
        });
        kept
    }

    #[inline(always)]
    fn drain<S: Simd>(&mut self, simd: S, queue: &mut Queue) {
        queue.gone[..queue.length].fill(0);
        // Only the first molecule's spare word says whether a site may react.
        let mut may_react = true;
        while queue.length > 0 {
            let mut kept = 0;
            for first in (0..queue.length).step_by(BLOCK) {
                kept = self.hop_block(simd, queue, first, kept, may_react);
            }
            (queue.length, may_react) = (kept, false);
        }
    }

    /// `parts` add up to the plane's words.
    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S, queue: &mut Queue, parts: &[&[u32]]) {
        let [nx, ny, _] = self.ground.tables.shape.counts.map(|count| count as usize);
        for (y, x) in (0..ny).flat_map(|y| (0..nx).step_by(STRETCH).map(move |x| (y, x))) {
            let (mut words, mut length, count) = ([0u32; STRETCH], queue.length, STRETCH.min(nx - x));
            for part in parts {
                words[..count].iter_mut().zip(&part[y * nx + x..]).for_each(|(word, more)| *word += more);
            }
            for (block, first) in words.as_chunks().0.iter().zip((x..x + count).step_by(BLOCK)) {
                each_occupied(simd, block, |n| {
                    let (at, place) = (length % ROOM, (y << 16 | (first + n)) as u32);
                    (queue.places[at], queue.left[at]) = (place, block[n]);
                    length += 1;
                });
            }
            queue.length = length;
            if length >= BATCH || (y + 1 == ny && x + STRETCH >= nx) {
                self.drain(simd, queue);
            }
        }
    }
}

impl Counts {
    /// It takes a lattice that is whole, with few species and nothing that brings molecules in.
    pub fn can_hold(job: &Job) -> bool {
        job.slab.ranks.is_alone()
            && job.tables.traits.len() <= KINDS
            && job.tables.inlets.is_empty()
            && job.slab.plane < u32::MAX / 3
    }

    /// None if a site is crowded, or there is no room.
    pub fn load(job: &mut Job) -> Result<Option<Self>> {
        let (count, plane) = (job.tables.shape.counts[2], job.slab.plane as usize);
        let planes = count.div_ceil(2 * job.host.threads() as u32).max(2);
        let band = |first: u32| {
            let words = try_zeroed_vec((planes.min(count - first) as usize + 2) * plane).ok()?;
            Some(Band { words, ..Band::default() })
        };
        let fits =
            job.host.buffer::<[u32; 2]>("", (count + 2 * count.div_ceil(planes)) as usize * plane).is_ok();
        let bands = || (0..count).step_by(planes as usize).map(band).collect::<Option<Vec<_>>>();
        let Some((mut now, next)) = fits.then(|| bands().zip(bands())).flatten() else { return Ok(None) };
        let each = planes as usize * plane;
        for own in job.held.read()? {
            let band = &mut now[own.site() as usize / each];
            let word = &mut band.words[plane + own.site() as usize % each];
            (*word, band.molecules) = (*word + (1 << (8 * own.species())), band.molecules + 1);
            if *word & CROWDED != 0 {
                return Ok(None);
            }
        }
        Ok(Some(Self { planes, plane, now, next }))
    }

    pub fn molecules(&self) -> usize {
        self.now.iter().map(|band| band.molecules).sum()
    }

    pub fn bytes(&self) -> usize {
        self.now.iter().map(|band| 2 * size_of_val(&band.words[..])).sum()
    }

    fn planes_of(&self, band: usize) -> Range<u32> {
        let first = band as u32 * self.planes;
        first..first + (self.now[band].words.len() / self.plane) as u32 - 2
    }

    /// What adds up to a plane's words: its own, and what the bands beside it, as a ring, have left for it.
    fn parts(&self, band: usize, z: u32) -> Vec<&[u32]> {
        let (planes, beside) =
            (self.planes_of(band), |by: usize| &self.now[(band + by) % self.now.len()].words);
        let own = self.now[band].words.chunks(self.plane).nth((z - planes.start) as usize + 1);
        let from_below = beside(self.now.len() - 1).rchunks(self.plane).next().filter(|_| z == planes.start);
        let from_above = beside(1).chunks(self.plane).next().filter(|_| z + 1 == planes.end);
        [own, from_below, from_above].into_iter().flatten().collect()
    }

    fn step_band(&self, ground: &Ground, step: u32, number: usize, band: &mut Band) {
        let (plane, Band { words, molecules, tally, has_failed }) = (self.plane, band);
        let mut queue = Queue { places: [0; ROOM], left: [0; ROOM], gone: [0; ROOM], length: 0 };
        tally.clear();
        (*molecules, *has_failed) = (0, false);
        words[..2 * plane].fill(0);
        for (z, first) in self.planes_of(number).zip((0..).step_by(plane)) {
            // Each plane is cleared as it comes into the cache.
            let (words, parts) = (&mut words[first..first + 3 * plane], self.parts(number, z));
            words[2 * plane..].fill(0);
            let mut sweep =
                Sweep { ground, step, z, words, seen: 0, molecules: 0, tally, bag: Bag::default() };
            vectorized!(simd => sweep.run(simd, &mut queue, &parts));
            (*molecules, *has_failed) =
                (*molecules + sweep.molecules, *has_failed | (sweep.seen & CROWDED != 0));
        }
    }

    /// It gives false, with the molecules as they were, for a step that it cannot do.
    pub fn steps(&mut self, job: &mut Job, count: u64) -> Result<bool> {
        let ground = Ground::new(job.tables, job.types, job.potentials, job.key)?;
        for _ in 0..count {
            let (mut next, step) = (std::mem::take(&mut self.next), *job.step as u32);
            let task = |number: usize, band: &mut Band| self.step_band(&ground, step, number, band);
            if self.molecules() >= FEWEST_FOR_THREADS {
                job.host.parallel_each(&mut next, task);
            } else {
                next.iter_mut().enumerate().for_each(|(number, band)| task(number, band));
            }
            if next.iter().any(|band| band.has_failed) {
                self.next = next;
                return Ok(false);
            }
            next.iter().flat_map(|band| &band.tally).for_each(|&place| job.tallies[place as usize] += 1);
            self.next = std::mem::replace(&mut self.now, next);
            *job.step += 1;
            job.limits.check(self.molecules())?;
            if job.step.is_multiple_of(16) && job.host.should_yield() {
                break;
            }
        }
        Ok(true)
    }

    pub fn collect(&self, job: &mut Job) -> Result<()> {
        job.held.resize(self.molecules())?;
        let mut all = job.held.buffer.overwrite()?.iter_mut();
        for (band, z) in (0..self.now.len()).flat_map(|band| self.planes_of(band).map(move |z| (band, z))) {
            let parts = self.parts(band, z);
            for (n, site) in (0..self.plane).zip(z * self.plane as u32..) {
                for (species, count) in counts_in(parts.iter().map(|part| part[n]).sum()) {
                    all.by_ref().take(count as usize).for_each(|own| *own = Molecule::new(site, species));
                }
            }
        }
        Ok(())
    }
}
