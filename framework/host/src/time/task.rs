//! Something that happens at some times.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use consort_sdk::{Result, Time, Value};

use super::Timing;
use crate::Member;

/// The order within one instant. Those up to `Checkpoint` close the window that has just passed. The
/// rest open the next, so a run that ends at this instant leaves them to the run after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Watch,
    Series,
    Coupling,
    Action,
    Statistic,
    Record,
    Checkpoint,
    /// Couplings again, if anything has changed since.
    Refresh,
    Request,
    Grant,
    /// The first end of an interpolation.
    Hold,
    Blend,
}

pub trait Activity {
    /// Gets ready for a run, without computing any field, and gives the members that it uses.
    fn prepare(&self) -> Result<Vec<Rc<Member>>>;

    fn perform(&self, now: Time) -> Result<()>;

    /// What it remembers from one time to the next.
    fn save(&self) -> Result<Value> {
        Ok(Value::Null)
    }

    /// Null makes it start afresh.
    fn load(&self, _saved: Value) -> Result<()> {
        Ok(())
    }

    /// The bytes that it needs, once prepared.
    fn memory(&self) -> u64 {
        0
    }
}

pub struct Task {
    /// What it does and where the script says so.
    pub label: String,
    pub stage: Stage,
    pub timing: Timing,
    pub activity: Rc<dyn Activity>,
    /// None once it is over.
    pub(super) next: Cell<Option<Time>>,
    /// One that is cancelled does not start again when the clock goes back.
    pub(super) is_cancelled: Cell<bool>,
    /// A member that must be at the end of the present period, and that period.
    pub lead: Option<(Rc<Member>, Time)>,
    pub(super) needs: RefCell<Vec<Rc<Member>>>,
}

impl Task {
    pub fn new(label: String, stage: Stage, timing: Timing, activity: Rc<dyn Activity>) -> Self {
        Self {
            label,
            stage,
            timing,
            activity,
            next: Cell::default(),
            is_cancelled: Cell::default(),
            lead: None,
            needs: RefCell::default(),
        }
    }

    /// An action that repeats stands for the period before it, so by default it does not come at once.
    /// A series always does.
    pub(super) fn start_at(&self, now: Time) {
        self.next.set(match (self.stage, &self.timing) {
            _ if self.is_cancelled.get() => None,
            (Stage::Series, _) => Some(now),
            (Stage::Action | Stage::Checkpoint, Timing::Every { from: None, .. }) => self.timing.after(now),
            _ => self.timing.at_or_after(now),
        });
    }

    /// The period by which it makes a member run ahead, if it does.
    pub(super) fn leads(&self, member: &Rc<Member>) -> Option<Time> {
        self.lead.as_ref().filter(|(led, _)| Rc::ptr_eq(led, member)).map(|&(_, period)| period)
    }

    pub fn cancel(&self) {
        self.is_cancelled.set(true);
        self.next.set(None);
    }
}
