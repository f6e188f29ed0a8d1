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
    /// It has the molecules, if there is one.
    counts: Option<Counts>,
    lists: Lists,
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
        Self { wanted, counts: None, lists: Lists::default() }
    }

    /// Reading an empty site costs about a fifth of what a list adds to a molecule.
    fn suits_counts(&self, job: &Job, molecules: usize) -> bool {
        self.wanted == Layout::Packed
            || (self.wanted == Layout::Auto && 5 * molecules >= job.tables.sites.len())
    }
}

impl Stepper for Cpu {
    fn load(&mut self, job: &mut Job) -> Result<()> {
        self.counts = if self.suits_counts(job, job.held.count) { Counts::load(job)? } else { None };
        self.lists = Lists::default();
        if self.counts.is_some() { Ok(()) } else { self.lists.load(job) }
    }

    fn refresh(&mut self, job: &mut Job) -> Result<()> {
        if self.counts.is_some() && !Counts::can_hold(job) {
            self.collect(job).and_then(|()| self.load(job))
        } else {
            Ok(())
        }
    }

    /// Lists take over a step that the counts cannot do, and so name its fault if it has one.
    fn steps(&mut self, job: &mut Job, count: u64) -> Result<()> {
        let Some(counts) = &mut self.counts else { return self.lists.steps(job, count) };
        let (went_well, molecules) = (counts.steps(job, count)?, counts.molecules());
        if !(went_well && self.suits_counts(job, 2 * molecules)) {
            self.collect(job)?;
            self.counts = None;
            self.lists.load(job)?;
        }
        Ok(())
    }

    fn collect(&mut self, job: &mut Job) -> Result<()> {
        match &self.counts {
            Some(counts) => counts.collect(job),
            None => self.lists.collect(job),
        }
    }

    fn layout(&self) -> &'static str {
        if self.counts.is_some() { "packed" } else { "list" }
    }

    fn bytes(&self) -> usize {
        self.counts.as_ref().map_or(0, Counts::bytes)
    }
}
