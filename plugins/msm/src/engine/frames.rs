//! Adding frames to the average, which ranks share out.
//!
//! Every rank is given every frame. Each puts one aside in turn, and when all have one they solve them side by side.
//! A frame that makes or measures a plan is solved by all, so they keep the plan that one rank alone would have.

use consort_sdk::ranks::{Ranks, Team};
use consort_sdk::{Buffer, Grid, Host, Result};

use super::Msm;
use crate::average::Average;
use crate::cell::Cell;
use crate::evaluation::{Evaluation, Proven, Start};
use crate::model::{Model, Positions};

#[derive(Default)]
pub struct Frames {
    pub ranks: Ranks,
    /// Those that are not in the common average yet, and the average of those among them that this rank has solved.
    count: usize,
    own: Option<Average>,
    waiting: Option<Frame>,
}

/// What differs from frame to frame.
struct Frame {
    atoms: Positions,
    charges: Buffer<f64>,
    cell: Cell,
    grid: Grid,
    /// None if the plan that is kept serves it.
    proven: Option<Proven>,
}

impl Frame {
    fn swap(&mut self, model: &mut Model) {
        std::mem::swap(&mut self.atoms, &mut model.atoms);
        std::mem::swap(&mut self.charges, &mut model.charges);
        std::mem::swap(&mut self.cell, &mut model.cell);
        std::mem::swap(&mut self.grid, &mut model.grid);
        model.nodes.take_if(|_| self.grid != model.grid);
    }
}

fn add(host: &Host, evaluation: &mut Evaluation, nodes: usize, slot: &mut Option<Average>) -> Result<()> {
    let mut average = slot.take().map_or_else(|| Average::new(host, nodes), Ok)?;
    let added = evaluation.results.add_to(host, &mut average);
    *slot = Some(average).filter(|average| average.frames > 0);
    added
}

impl Frames {
    pub fn among(ranks: Ranks) -> Self {
        Self { ranks, ..Self::default() }
    }
}

impl Msm {
    pub(super) fn frame_count(&self) -> usize {
        self.frames.count + self.average.as_ref().map_or(0, |own| own.frames)
    }

    pub(super) fn accumulate(&mut self) -> Result<()> {
        let (set, ranks) = (self.model.map_set(), self.frames.ranks.clone());
        let (is_own, covered) = (self.frames.count % ranks.count() == ranks.rank(), self.model.bounds(set)?);
        let (slot, proof) = (&mut self.evaluations[set as usize], &mut self.proven[set as usize]);
        let proven = proof.filter(|_| slot.is_none());
        let can_wait = !ranks.is_alone()
            && match slot {
                Some(own) => own.covers(&covered) && own.count_unmeasured(&self.model, set),
                None => proof.as_mut().is_some_and(Proven::count_unmeasured),
            };
        if !can_wait {
            self.evaluate(set)?;
            let average = if ranks.is_alone() { &mut self.average } else { &mut self.frames.own };
            for evaluation in self.evaluations[set as usize].iter_mut().filter(|_| is_own) {
                add(&self.host, evaluation, self.model.count(set), average)?;
            }
        } else if is_own {
            let Model { atoms, charges, cell, grid, .. } = &mut self.model;
            let atoms = Positions::new(&self.host, "a frame's atoms", atoms.buffer.read()?.as_chunks().0)?;
            let charges = self.host.buffer_from("a frame's charges", charges.read()?)?;
            self.frames.waiting = Some(Frame { atoms, charges, cell: *cell, grid: grid.clone(), proven });
        }
        self.frames.count += usize::from(!ranks.is_alone());
        if self.frames.count.is_multiple_of(ranks.count()) { self.solve_waiting() } else { Ok(()) }
    }

    /// It must come before the map's plan changes. No other rank takes part.
    pub(super) fn solve_waiting(&mut self) -> Result<()> {
        let Some(mut frame) = self.frames.waiting.take() else { return Ok(()) };
        frame.swap(&mut self.model);
        let solved = self.solve(frame.proven);
        frame.swap(&mut self.model);
        solved
    }

    fn solve(&mut self, proven: Option<Proven>) -> Result<()> {
        let (set, Self { host, settings, model, evaluations, frames, .. }) = (self.model.map_set(), self);
        model.prepare(host, set)?;
        let evaluation = match (proven, &mut evaluations[set as usize]) {
            (None, Some(kept)) => kept.results.solve(host, model).map(|()| kept)?,
            _ => {
                let covered = model.bounds(set)?;
                &mut Evaluation::new(
                    host,
                    settings,
                    model,
                    set,
                    covered,
                    proven.map_or(Start::After(0), Start::Proven),
                )?
            }
        };
        add(host, evaluation, model.count(set), &mut frames.own)
    }

    /// Brings every rank's frames into the common average.
    pub(super) fn merge_frames(&mut self) -> Result<()> {
        if self.frames.count == 0 {
            return Ok(());
        }
        self.solve_waiting()?;
        let (ranks, nodes) = (&self.frames.ranks, self.model.count(self.model.map_set()));
        let mut all = self.average.take().map_or_else(|| Average::new(&self.host, nodes), Ok)?;
        let merged = all.merge(ranks, self.frames.own.take());
        (self.average, self.frames.count) = (Some(all), 0);
        merged
    }

    pub(super) fn forget_frames(&mut self) {
        (self.average, self.frames) = (None, Frames::among(self.frames.ranks.clone()));
    }
}
