//! The order of a step's work, which is the same on both devices.

use consort_sdk::Result;

use crate::model::{BEGINS, BOOKS, ENDS, LEVELS, Model, Turn, Variant};
use crate::params::Scheme;

/// Each is a kernel, and a function in `cpu`.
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
}

pub type Queue<'a> = &'a mut dyn FnMut(Work, Turn) -> Result<()>;

fn turn(substep: u32, stage: u32, duties: u32) -> Turn {
    Turn { substep, stage, duties }
}

/// Plans the next step, again if it has been.
pub fn begin(queue: Queue) -> Result<()> {
    queue(Work::ConcludeStage, turn(0, 0, BEGINS))
}

/// Finds how fast the dispersion is, and changes nothing.
pub fn measure_mixing(queue: Queue) -> Result<()> {
    [Work::SurveySolutes, Work::Disperse].into_iter().try_for_each(|work| queue(work, turn(0, 0, BEGINS)))
}

/// One step, or a cycle of local steps, and the plan for the next. What is not due when it runs does nothing.
pub fn step(variant: &Variant, model: &Model, queue: Queue) -> Result<()> {
    let (is_local, has_solutes) = (variant.is_local, model.solute_count > 0);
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
                (Work::MendTiles, true, if has_solutes { 0 } else { duties }),
                (Work::ReconstructSolutes, has_solutes && variant.scheme == Scheme::Muscl, 0),
                (Work::CarrySolutes, has_solutes, 0),
                (Work::ConcludeStage, has_solutes && duties != 0, duties),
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
        [Work::SurveySolutes, Work::Disperse]
            .into_iter()
            .try_for_each(|work| when(variant.disperses, work, turn(substep, 0, 0)))?;
    }
    when(is_local, Work::PaceTiles, turn(0, 0, 0))?;
    when(
        has_sequel,
        Work::ConcludeStage,
        turn(0, variant.stages() - 1, ENDS | BEGINS | if is_local { 0 } else { BOOKS }),
    )
}
