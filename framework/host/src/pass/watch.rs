//! Finding the first value that is not finite. Kernels raise an alarm, so a sound run copies nothing.

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use consort_abi::{Handle, access};
use consort_expr::cuda::{MOST_LAUNCHES, first_misfit};
use consort_expr::{Flaw, Misfit};
use consort_formats::number;
use consort_sdk::manifest::Values;
use consort_sdk::{Error, Result, Support, Time};

use super::{Formula, Pass, Source};
use crate::store::{HOST, Step};
use crate::{Elements, Member, Runtime};

/// The checked launches since the device was last known to be sound.
#[derive(Default)]
pub(crate) struct Watch {
    record: Handle,
    alarm: Option<&'static AtomicU64>,
    launches: Vec<(Rc<Suspect>, Moment)>,
}

/// The time of a pass, and the last before it at which its member was checked.
type Moment = (Time, Option<Time>);

/// What a message says of a pass.
pub(super) struct Suspect {
    pub label: String,
    pub over: Elements,
    pub stores: Vec<Blame>,
    /// Whether its elements are only this rank's share.
    pub is_split: bool,
}

/// What it means if a store is refused.
#[derive(Clone)]
pub(super) enum Blame {
    Write(Source),
    State(Source),
    Complaint(Error),
}

impl Suspect {
    pub fn moment(&self) -> Moment {
        (self.over.member.time(), self.over.member.sound_at.get())
    }

    pub fn explain(&self, Misfit { element, store, flaw }: Misfit, (time, sound_at): Moment) -> Error {
        let is_numbered = self.is_split && !self.over.is_reordered().unwrap_or(false);
        let element = self
            .over
            .member
            .portion(&self.over.support)
            .ok()
            .flatten()
            .filter(|_| is_numbered)
            .map_or(element, |own| own.number(element));
        let place = match self.over.support() {
            Ok(Support::Grid(grid)) => {
                let index =
                    consort_expr::Domain { counts: grid.counts, periodic: grid.periodic }.indices(element);
                format!(
                    "element {index:?} at ({}) {}",
                    grid.position(index).map(|x| number::rounded(x, 7)).join(", "),
                    grid.unit
                )
            }
            _ if self.over.is_reordered().unwrap_or(false) => format!("the element with id {element}"),
            _ => format!("element {element}"),
        };
        let flaw = match flaw {
            Flaw::NotANumber => "NaN",
            Flaw::Infinite => "infinite",
            Flaw::OutOfRange => "out of its type's range",
        };
        match &self.stores[store] {
            Blame::Complaint(complaint) => complaint.clone().within(format!("{}, at t = {time}: {place} of {}", self.label, self.over.member.name)),
            Blame::Write(source) => Error::failed(format!("{} would be {flaw} in {place}, at t = {time}, by {}", source.name(), self.label))
                .help("look for a division by zero, a root or logarithm of a negative number, an index out of range, or a step too long to be stable"),
            Blame::State(source) => {
                let before = sound_at.filter(|&before| before < time).map(|before| format!("; it was finite at t = {before}"));
                Error::failed(format!("{} is {flaw} in {place}, at t = {time}{}", source.name(), before.unwrap_or_default()))
                    .help("sim.watch(period) checks as often as you like, to find where it begins")
            }
        }
    }
}

impl Runtime {
    /// The kernel's `Watch`.
    pub(super) fn watch_launch(&self, suspect: &Rc<Suspect>, is_checked: bool) -> Result<[u64; 3]> {
        if !is_checked {
            return Ok([0; 3]);
        } else if self.watch.borrow().launches.len() == MOST_LAUNCHES {
            self.settle()?;
        }
        let (moment, mut watch, mut store) = (suspect.moment(), self.watch.borrow_mut(), self.store());
        if watch.record == Handle::default() {
            watch.record = store.create(HOST, "the record of faults", 8)?;
        }
        let alarm = watch.alarm.map_or_else(|| store.device()?.shared_word(), Ok)?;
        watch.alarm = Some(alarm);
        let record = store.on_device(watch.record, access::UPDATE)?;
        watch.launches.push((suspect.clone(), moment));
        Ok([record, alarm.as_ptr() as u64, watch.launches.len() as u64 - 1])
    }

    fn raised_alarm(&self) -> Option<&'static AtomicU64> {
        let watch = self.watch.borrow();
        watch.alarm.filter(|own| !watch.launches.is_empty() && own.load(Relaxed) != 0)
    }

    /// Fails if a kernel that has already run refused a store. It does not wait for the rest.
    pub fn poll(&self) -> Result<()> {
        if self.raised_alarm().is_some() { self.settle() } else { Ok(()) }
    }

    /// Waits for the checked kernels, and fails with the first store that one refused.
    pub fn settle(&self) -> Result<()> {
        if self.watch.borrow().launches.is_empty() {
            return Ok(());
        }
        let waited = self.wait_for_gpu();
        let (alarm, mut record) = (self.raised_alarm(), [0; 8]);
        let launches = std::mem::take(&mut self.watch.borrow_mut().launches);
        let buffer = self.watch.borrow().record;
        waited?;
        if let Some(alarm) = alarm {
            let mut store = self.store();
            store.peek(buffer, 0, &mut record)?;
            store.submit(Step::Clear(buffer))?;
            alarm.store(0, Relaxed);
        }
        first_misfit(u64::from_ne_bytes(record))
            .map_or(Ok(()), |(launch, misfit)| Err(launches[launch].0.explain(misfit, launches[launch].1)))
    }
}

impl Member {
    /// Runs its [`Member::checks`] at its own time, so that looking does not step it.
    pub(crate) fn check(&self, checks: &[Pass]) -> Result<()> {
        let checked = self.without_stepping(|| {
            self.runtime.timed("checking for NaN", || checks.iter().try_for_each(|pass| pass.run()))
        });
        checked.and(self.runtime.settle()).map(|()| self.sound_at.set(Some(self.time())))
    }

    /// The passes that check its state: the real fields that its engine both takes and computes.
    pub(crate) fn checks(self: &Rc<Self>) -> Result<Vec<Pass>> {
        let Some(engine) = &self.engine else { return Ok(Vec::new()) };
        let contents = engine.contents()?;
        let state = contents
            .fields
            .iter()
            .filter(|field| field.input && field.output && field.values == Values::Real);
        let check = |name: &str| {
            let mut formula = Formula::new(&Elements::of(self, name)?);
            Source::of_field(self, name)?.iter().try_for_each(|source| formula.require_finite(source))?;
            Ok(formula.pass(&self.name, &[]))
        };
        state.map(|field| check(&field.name)).collect()
    }
}
