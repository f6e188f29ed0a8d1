//! Steps on the CPU. The lattice is cut into bands of whole planes, each of which is one task's. A band keeps lists of its
//! molecules or, where a few species fill it, counts in each site.

mod counts;
mod lists;

use consort_sdk::Result;

use self::counts::Counts;
use self::lists::Lists;
use super::params::Layout;
use super::tables::{NONE, Tables, WRAPS};
use super::{Job, Stepper};

/// The molecules that are drawn for together.
const BLOCK: usize = 64;
/// Below this many, threads cost more than they give.
const FEWEST_FOR_THREADS: usize = 8_000;

pub struct Cpu {
    wanted: Layout,
    /// None while the job's own list has the molecules.
    kept: Option<Kept>,
    /// Whether counts have failed since the molecules were last edited.
    is_crowded: bool,
}

enum Kept {
    Lists(Lists),
    Counts(Counts),
}

/// Whether every site is alike, so that a hop depends on its words alone.
fn is_plain(tables: &Tables) -> bool {
    tables.types == 1 && tables.drifts.is_empty() && tables.gate_names.len() == 1
}

/// On a plain lattice: where a hop along an axis leads.
#[inline(always)]
fn hopper(tables: &Tables, axis: usize) -> impl Fn(u32, u32, u32) -> u32 {
    let last = tables.shape.counts[axis] - 1;
    let (below, above) = if tables.face_gates[2 * axis] == WRAPS { (last, 0) } else { (0, last) };
    #[inline(always)]
    move |at, word, chance| match (at + u32::from(!word < chance)).wrapping_sub((word < chance).into()) {
        NONE => below,
        next if next > last => above,
        next => next,
    }
}

impl Cpu {
    pub fn new(wanted: Layout) -> Self {
        Self { wanted, kept: None, is_crowded: false }
    }

    /// Counts pay for each site, row and plane, and as much as for a few steps each time that they are looked at.
    /// Those that are in use get the benefit of the doubt.
    fn suits_counts(&self, job: &Job, steps: u64) -> bool {
        let (molecules, doubt) = match &self.kept {
            Some(Kept::Counts(counts)) => (counts.molecules(), 2),
            Some(Kept::Lists(lists)) => (lists.count(), 1),
            None => (job.held.count, 1),
        };
        let [nx, _, nz] = job.tables.shape.counts.map(|count| count as usize);
        let pays = doubt * molecules >= (job.tables.sites.len() / 3).max(512 * nz)
            && nx >= 32
            && doubt as u64 * steps >= 12;
        !self.is_crowded
            && Counts::can_hold(job)
            && (self.wanted == Layout::Packed || (self.wanted == Layout::Auto && pays))
    }

    fn give_back(&mut self, job: &mut Job) -> Result<()> {
        self.collect(job).map(|()| self.kept = None)
    }
}

impl Stepper for Cpu {
    fn load(&mut self, _: &mut Job) -> Result<()> {
        (self.kept, self.is_crowded) = (None, false);
        Ok(())
    }

    /// Lists take over a step that the counts cannot do, and so name its fault if it has one.
    fn steps(&mut self, job: &mut Job, count: u64) -> Result<()> {
        let wants_counts = self.suits_counts(job, count);
        if wants_counts != matches!(self.kept, Some(Kept::Counts(_))) {
            self.give_back(job)?;
        }
        if wants_counts && self.kept.is_none() {
            self.kept = Counts::load(job)?.map(Kept::Counts);
            self.is_crowded = self.kept.is_none();
        }
        if self.kept.is_none() {
            self.kept = Some(Kept::Lists(Lists::load(job)?));
        }
        match self.kept.as_mut().expect("it was just loaded") {
            Kept::Lists(lists) => lists.steps(job, count),
            Kept::Counts(counts) => counts.steps(job, count).map(|went_well| self.is_crowded = !went_well),
        }
    }

    fn collect(&mut self, job: &mut Job) -> Result<()> {
        match &mut self.kept {
            Some(Kept::Lists(lists)) => lists.collect(job),
            Some(Kept::Counts(counts)) => counts.collect(job),
            None => Ok(()),
        }
    }

    fn layout(&self) -> &'static str {
        if matches!(self.kept, Some(Kept::Counts(_))) { "packed" } else { "list" }
    }

    fn bytes(&self) -> usize {
        if let Some(Kept::Counts(counts)) = &self.kept { counts.bytes() } else { 0 }
    }
}
