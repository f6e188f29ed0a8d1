//! Couplings without a period, which act when their source has changed and their target is needed.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use consort_sdk::{Error, Result, Time, Value};

use super::Coupling;
use crate::Member;
use crate::time::Activity;

pub(super) struct Standing {
    pub coupling: Rc<Coupling>,
    activity: Rc<dyn Activity>,
    /// The members whose changes call for it, and their edits when it was last done.
    inputs: Vec<Rc<Member>>,
    seen: Cell<Option<u64>>,
    /// Whether its source is a closure, whose captured values may have changed.
    has_closure: bool,
    is_prepared: Cell<bool>,
}

/// The standing couplings into a member, each with its field's name.
#[derive(Default)]
pub(crate) struct Feeds {
    all: RefCell<Vec<(String, Weak<Standing>)>>,
    is_busy: Cell<bool>,
    pub(super) is_held: Cell<bool>,
}

impl Feeds {
    pub fn is_empty(&self) -> bool {
        self.all.borrow().is_empty()
    }
}

impl Standing {
    pub fn new(
        coupling: &Rc<Coupling>,
        activity: Rc<dyn Activity>,
        inputs: Vec<Rc<Member>>,
        has_closure: bool,
    ) -> Rc<Self> {
        let (seen, is_prepared) = Default::default();
        Rc::new(Self { coupling: coupling.clone(), activity, inputs, seen, has_closure, is_prepared })
    }

    pub fn connect(self: &Rc<Self>) {
        let (member, field) = &self.coupling.target;
        member.feeds.all.borrow_mut().push((field.clone(), Rc::downgrade(self)));
    }

    fn edits(&self) -> Option<u64> {
        Some(self.inputs.iter().map(|member| member.edits()).sum())
    }

    pub fn begin_run(&self) {
        if self.has_closure {
            self.seen.take();
            self.is_prepared.take();
        }
    }

    fn bring_up_to_date(&self) -> Result<()> {
        self.inputs.iter().try_for_each(|member| member.feed())?;
        if self.seen.get() != self.edits() {
            if !self.is_prepared.get() {
                self.prepare()?;
            }
            let target = &self.coupling.target.0;
            if target.time() > target.clock.get() {
                let (label, now, name) = (self.coupling.label(), target.clock.get(), &target.name);
                return Err(Error::input(format!(
                    "the source of {label} changed at t = {now}, when {name} had run ahead to be interpolated"
                ))
                .help("give the coupling that period as its `every`"));
            }
            target.catch_up().and_then(|()| self.perform(target.clock.get()))?;
        }
        Ok(())
    }
}

impl Activity for Standing {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        self.activity.prepare().inspect(|_| self.is_prepared.set(true))
    }

    fn perform(&self, now: Time) -> Result<()> {
        self.activity.perform(now).map_err(|error| match error.message.contains(self.coupling.label()) {
            true => error,
            false => error.within(self.coupling.label()),
        })
    }

    fn save(&self) -> Result<Value> {
        Ok(Value::map([
            ("is_current", Value::Bool(self.seen.get() == self.edits())),
            ("own", self.activity.save()?),
        ]))
    }

    fn load(&self, mut saved: Value) -> Result<()> {
        self.seen.set(self.edits().filter(|_| saved.take("is_current") == Value::Bool(true)));
        self.activity.load(saved.take("own"))
    }

    fn memory(&self) -> u64 {
        self.activity.memory()
    }
}

impl Member {
    pub(crate) fn is_fed(&self, field: &str) -> bool {
        self.feeds.all.borrow().iter().any(|own| own.0 == field)
    }

    /// The members that its standing couplings read.
    pub(crate) fn feeders(&self) -> Vec<Rc<Member>> {
        self.feeds
            .all
            .borrow()
            .iter()
            .filter_map(|own| own.1.upgrade())
            .flat_map(|own| own.inputs.clone())
            .collect()
    }

    /// Does its standing couplings whose sources have changed, unless that is the scheduler's job.
    pub(crate) fn feed(&self) -> Result<()> {
        if self.feeds.is_held.get() { Ok(()) } else { self.feed_now() }
    }

    pub(super) fn feed_now(&self) -> Result<()> {
        if self.feeds.is_empty() || self.feeds.is_busy.replace(true) {
            return Ok(());
        }
        let gone = || {
            Error::input(format!("the simulation that feeds {} is gone", self.name))
                .help("keep it in a variable for as long as its engines are used")
        };
        let all: Result<Vec<_>> =
            self.feeds.all.borrow().iter().map(|own| own.1.upgrade().ok_or_else(gone)).collect();
        let fed = all.and_then(|all| {
            all.iter().try_for_each(|own| own.bring_up_to_date())?;
            // What they have written here is no news to each other.
            all.iter().for_each(|own| own.seen.set(own.edits()));
            Ok(())
        });
        self.feeds.is_busy.set(false);
        fed
    }
}
