//! Something that happens at some times.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use consort_sdk::{Param, Result, Time, Value};

use super::Timing;
use crate::Member;

/// The order within one instant. Those up to `Checkpoint` close the window that has just passed. The
/// rest open the next, so a run that ends at this instant leaves them to the run after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Watch,
    /// The end of a substep of an integral.
    Integral,
    Series,
    Coupling,
    Action,
    Statistic,
    Record,
    Checkpoint,
    /// Couplings again, if anything has changed since.
    Refresh,
    /// Couplings at the start of a turn.
    Pass,
    Request,
    Grant,
    /// The first end of an interpolation.
    Hold,
    Blend,
    /// The start of a substep of an integral.
    Accrual,
}

/// The member of a split, by its place, in whose turn a task is done.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Turn {
    #[default]
    Boundary,
    /// The only one that it uses.
    Own(usize),
    /// The one that it passes something to.
    Given(usize),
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

    /// Whether loading it and its members undoes all that it does.
    fn can_repeat(&self) -> bool {
        false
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
    pub turn: Cell<Turn>,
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
            turn: Cell::default(),
            needs: RefCell::default(),
        }
    }

    #[must_use]
    pub(crate) fn with(self, timing: Timing, lead: Option<(Rc<Member>, Time)>, turn: Turn) -> Self {
        Self { timing, lead, turn: Cell::new(turn), ..self }
    }

    /// An action that repeats stands for the period before it, so by default it does not come at once.
    /// A series always does.
    pub(super) fn start_at(&self, now: Time) {
        self.next.set(match (self.stage, &self.timing) {
            _ if self.is_cancelled.get() => None,
            (Stage::Series, _) => Some(now),
            (Stage::Integral | Stage::Action | Stage::Checkpoint, Timing::Every { from: None, .. }) => {
                self.timing.after(now)
            }
            _ => self.timing.at_or_after(now),
        });
    }

    /// The period by which it makes a member run ahead, if it does.
    pub(super) fn leads(&self, member: &Rc<Member>) -> Option<Time> {
        self.lead.as_ref().filter(|(led, _)| Rc::ptr_eq(led, member)).map(|&(_, period)| period)
    }

    pub(super) fn save(&self) -> Result<Value> {
        Ok(Value::map([
            ("next", self.next.get().into_value()),
            ("is_cancelled", Value::Bool(self.is_cancelled.get())),
            ("state", self.activity.save()?),
        ]))
    }

    /// Of tasks that were not saved, a series ends, since the parameters are as they were. The others start now.
    pub(super) fn load(&self, mut saved: Value, now: Time) -> Result<()> {
        match saved {
            Value::Null if self.stage == Stage::Series => self.cancel(),
            Value::Null => self.start_at(now),
            _ => {
                self.next.set(saved.extract("next")?);
                self.is_cancelled.set(saved.extract("is_cancelled")?);
            }
        }
        self.activity.load(saved.take("state"))
    }

    pub fn cancel(&self) {
        self.is_cancelled.set(true);
        self.next.set(None);
    }
}
