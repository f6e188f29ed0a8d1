//! Stages on several ranks. Each is followed by an exchange of the ghosts' positions, and all ranks make new lists as
//! soon as one cell anywhere has used up its share of the skin.

use consort_sdk::Result;
use consort_sdk::ranks::Team;

use super::physics::{Reach, Survey};
use super::{Device, Job, fault};
use crate::ghosts::Ghosts;
use crate::params::Law;

/// So that a request to stop is soon heard.
const MOST_STEPS: usize = 64;

#[derive(Default)]
pub struct Done {
    pub steps: usize,
    pub rebuilds: u64,
    pub capped: u64,
    pub has_escapes: bool,
}

pub fn run(
    device: &mut dyn Device,
    job: &mut Job,
    survey: &Survey,
    skin: Option<f64>,
    most: usize,
) -> Result<Done> {
    let mut ghosts = None;
    let done = stages(device, job, survey, skin, most.min(MOST_STEPS), &mut ghosts);
    ghosts.map_or(Ok(()), |own| own.dismiss(job.all)).and(done)
}

fn stages(
    device: &mut dyn Device,
    job: &mut Job,
    survey: &Survey,
    skin: Option<f64>,
    most: usize,
    ghosts: &mut Option<Ghosts>,
) -> Result<Done> {
    let (has_law, per_step, mut done) =
        (job.setting.law != Law::None, job.stages_per_step(), Done::default());
    let (skin, mut is_stale) =
        (survey.common_skin(&job.physics, skin), has_law || !job.bonds.links.is_empty());
    for stage in 0.. {
        if is_stale {
            ghosts.take().map(|own| own.dismiss(job.all)).transpose()?;
            job.all.migrate()?;
            let (Job { all, bonds, setting, physics, drives, .. }, margin) = (&mut *job, 1.001 * skin);
            *ghosts = Some(Ghosts::summon(all, survey.reach(physics) + margin, |all| {
                if !has_law || all.count == 0 {
                    return Ok(());
                }
                let (reach, giants) = Reach::new(all, physics, survey, Some(skin), false)?;
                device.rebuild(&mut Job::new(all, bonds, setting, *physics, *drives), reach, giants)
            })?);
            done.rebuilds += u64::from(has_law);
        }
        job.first_stage = stage % per_step;
        let own = if job.all.count > 0 { device.run(job, 1)? } else { Default::default() };
        job.all.changes.edited();
        ghosts.iter_mut().try_for_each(|own| own.follow(job.all))?;
        let own = [own.capped, own.is_stale.into(), own.has_escapes.into(), own.fault.unwrap_or(u64::MAX)];
        let all =
            job.all.ranks.merged(own, |a, b| [a[0] + b[0], a[1] | b[1], a[2] | b[2], a[3].min(b[3])])?;
        (done.capped, is_stale, done.has_escapes) =
            (done.capped + all[0], has_law && all[1] != 0, all[2] != 0);
        done.steps = (stage + 1) / per_step;
        if all[3] < u64::MAX {
            return Err(fault(all[3]));
        } else if (stage + 1) % per_step == 0 && (done.steps == most || done.has_escapes) {
            break;
        }
    }
    Ok(done)
}
