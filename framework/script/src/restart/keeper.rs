//! Decides when a `run` pauses, and saves it there.

use crate::session::Session;
use crate::time::Sim;
use consort_formats::file::unwritable;
use consort_host::monitor;
use consort_host::time::{Pause, Supervisor};
use consort_sdk::{Error, Result};
use std::cell::Cell;
use std::time::Duration;

const SLICE: Duration = Duration::from_millis(100);

/// Watches over one `run`.
pub struct Keeper<'a> {
    pub session: &'a Session,
    pub simulation: &'a Sim,
    /// A run inside a callback cannot be saved.
    pub is_outermost: bool,
    /// Whether its end may be moved, so that it is worth saving there.
    pub may_go_on: bool,
    /// Whether it has been interrupted, and is bringing its engines to one time.
    pub is_ending: Cell<bool>,
}

impl Keeper<'_> {
    /// After a run that has reached its end, which an interrupt may have moved.
    pub fn conclude(&self) -> Result<()> {
        if !self.is_ending.get() {
            return Ok(());
        }
        monitor::request_stop();
        Err(Error::cancelled())
    }
}

impl Supervisor for Keeper<'_> {
    fn slice(&self) -> Duration {
        self.session.checkpoints.every.map_or(SLICE, |every| every.min(SLICE))
    }

    fn wants_to_save(&self, pause: Pause) -> bool {
        let checkpoints = &self.session.checkpoints;
        let is_asked = match pause {
            Pause::Slice => false,
            Pause::Checkpoint => true,
            Pause::End => self.may_go_on && checkpoints.are_wanted.get(),
        };
        if self.session.trials.get() > 0 {
            // The trial is given up, and the checkpoint is from before it.
            return monitor::stop_requested() && self.session.running.borrow().len() == 1;
        }
        self.is_outermost
            && ((monitor::stop_requested() && pause != Pause::End)
                || (self.session.journal.is_kept() && (is_asked || checkpoints.is_due())))
    }

    fn save(&self) -> Result<()> {
        if !self.is_outermost {
            return Err(Error::cancelled());
        } else if !self.session.is_restartable && !self.is_ending.replace(true) {
            // An interpreter goes on from `sim.time`. A second interrupt does not wait for that.
            self.simulation.core.stop_soon();
            monitor::forget_stop();
            return Ok(());
        }
        let name = self.simulation.kept_name();
        if monitor::stop_requested() && name.is_none() {
            return Err(Error::cancelled());
        }
        let path = self.session.write_checkpoint()?;
        if let Some((folder, name)) = self.session.folder.borrow_mut().as_mut().zip(name) {
            folder.refuse_links("checkpoints")?;
            let kept = folder.note_own("checkpoints").join(name);
            // The checkpoint is replaced by a rename, so a link to it lasts.
            let _ = std::fs::remove_file(&kept);
            let keep = || std::fs::hard_link(&path, &kept).or_else(|_| std::fs::copy(&path, &kept).map(drop));
            std::fs::create_dir_all(consort_formats::file::folder_of(&kept))
                .and_then(|()| keep())
                .map_err(|error| unwritable(&kept, &error))?;
        }
        Ok(())
    }
}
