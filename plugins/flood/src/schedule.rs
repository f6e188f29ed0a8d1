//! The order of a step's work, which is the same on both devices.

use consort_sdk::Result;

use crate::model::{AT_GHOSTS, BEGINS, BOOKS, ENDS, LEVELS, Model, Turn, Variant};
use crate::params::Scheme;

/// But for the last two, each is a kernel, and a function in `cpu`.
#[derive(Clone, Copy)]
pub enum Work {
    SurveyTiles,
    GradeTiles,
    OpenWalls,
    StepTiles,
    MendTiles,
    ReconstructSolutes,
    CarrySolutes,
    CloseCycle,
    TakeLosses,
    SurveySolutes,
    Disperse,
    PaceTiles,
    ConcludeStage,
    /// See [`Mail`](crate::mail::Mail).
    Send,
    Receive,
}

pub type Queue<'a> = &'a mut dyn FnMut(Work, Turn) -> Result<()>;

fn turn(substep: u32, stage: u32, duties: u32) -> Turn {
    Turn { substep, stage, duties }
}

/// Plans the next step, again if it has been.
pub fn begin(queue: Queue) -> Result<()> {
    queue(Work::ConcludeStage, turn(0, 0, BEGINS))
}

/// Waits for the ghosts that the last step has sent.
pub fn finish(queue: Queue) -> Result<()> {
    queue(Work::Receive, turn(0, 0, 0))
}

/// Finds how fast the dispersion is, and changes nothing.
pub fn measure_mixing(queue: Queue) -> Result<()> {
    [Work::SurveySolutes, Work::Disperse].into_iter().try_for_each(|work| queue(work, turn(0, 0, BEGINS)))
}

/// Gives the ghosts their water as it stands or, with that duty, their ground.
pub fn refresh_ghosts(duties: u32, queue: Queue) -> Result<()> {
    [Work::Send, Work::Receive].into_iter().try_for_each(|work| queue(work, turn(0, 0, duties)))
}

/// One step, or a cycle of local steps, and the plan for the next. What is not due when it runs does nothing.
pub fn step(variant: &Variant, model: &Model, queue: Queue) -> Result<()> {
    let (is_local, has_solutes, is_split) =
        (variant.is_local, model.solute_count > 0, variant.is_partitioned);
    let (concludes_apart, last) = (has_solutes || is_split, variant.stages() - 1);
    let has_sequel = is_local || variant.loses || variant.disperses;
    (0..if is_local { LEVELS } else { 0 })
        .try_for_each(|sweep| queue(Work::GradeTiles, turn(sweep, 0, 0)))?;
    for substep in 0..if is_local { 1 << (LEVELS - 1) } else { 1 } {
        for stage in 0..variant.stages() {
            let duties = match stage + 1 == variant.stages() && !is_local {
                true if has_sequel => 0,
                true => BOOKS | ENDS | BEGINS,
                false => BOOKS,
            };
            let each = [
                (Work::OpenWalls, model.opening_count > 0, 0),
                (Work::StepTiles, true, 0),
                (Work::Receive, is_split, 0),
                (Work::OpenWalls, model.opening_count > 0 && model.outer.exists(), 0),
                (Work::StepTiles, model.outer.exists(), AT_GHOSTS),
                (Work::MendTiles, true, if concludes_apart { 0 } else { duties }),
                (Work::ReconstructSolutes, has_solutes && variant.scheme == Scheme::Muscl, 0),
                (Work::CarrySolutes, has_solutes, 0),
                (Work::Send, is_split && duties != 0, 0),
                (Work::ConcludeStage, concludes_apart && duties != 0, duties),
            ];
            each.into_iter()
                .filter(|own| own.1)
                .try_for_each(|(work, _, duties)| queue(work, turn(substep, stage, duties)))?;
        }
    }
    let mut when = |is_due: bool, work: Work, turn: Turn| if is_due { queue(work, turn) } else { Ok(()) };
    when(is_local, Work::CloseCycle, turn(0, 0, 0))?;
    when(variant.loses, Work::TakeLosses, turn(0, 0, 0))?;
    for substep in 0..model.rules.substeps {
        [Work::Send, Work::Receive]
            .into_iter()
            .try_for_each(|work| when(variant.disperses && is_split, work, turn(0, last, 0)))?;
        [Work::SurveySolutes, Work::Disperse]
            .into_iter()
            .try_for_each(|work| when(variant.disperses, work, turn(substep, 0, 0)))?;
    }
    when(is_local, Work::PaceTiles, turn(0, 0, 0))?;
    when(has_sequel && is_split, Work::Send, turn(0, last, 0))?;
    when(has_sequel, Work::ConcludeStage, turn(0, last, ENDS | BEGINS | if is_local { 0 } else { BOOKS }))
}
