//! Members that take turns at each window, and where a task falls among those turns.
//!
//! A task that uses only one of them goes with that one's turn, so the clock goes back at the start of each.
//! All others that use them must fall on the windows' boundaries.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;

use consort_sdk::{Error, Result, Stepping, Time};

use super::iteration::Iteration;
use super::timing::Grain;
use super::{Simulation, Stage, Task, Turn};
use crate::Member;
use crate::couple::Hold;

#[derive(Clone, Copy, PartialEq)]
pub enum Scheme {
    /// Each takes the window with what the earlier ones have come to.
    Sequential,
    /// Each takes it with what the others had at its start.
    Concurrent,
    /// All but the last take half of it, the last takes all, and the others the rest in reverse order.
    Strang,
}

impl Scheme {
    pub const NAMES: [(&str, Self); 3] =
        [("sequential", Self::Sequential), ("concurrent", Self::Concurrent), ("strang", Self::Strang)];
}

pub struct Split {
    pub members: Vec<Rc<Member>>,
    pub scheme: Scheme,
    pub window: Time,
    pub iteration: Option<Iteration>,
    /// The sources whose values at a window's end are solved for.
    pub(crate) guesses: RefCell<Vec<Rc<Hold>>>,
    /// The windows that were iterated, their iterations, and the most in one.
    pub counts: Cell<[u64; 3]>,
}

/// A window's number, and a turn in it. Turn zero is its first boundary.
pub(super) type Phase = (i128, usize);

impl Split {
    pub fn place_of(&self, member: &Rc<Member>) -> Option<usize> {
        self.members.iter().position(|own| Rc::ptr_eq(own, member))
    }

    pub(super) fn grain(&self, why: &str) -> Grain {
        Grain::new(self.window, format!("the split's window{why}"), "choose a window that divides it")
    }

    pub(super) fn phase(&self, task: &Task, time: Time) -> Phase {
        let (window, last) = (self.window.0, self.members.len() - 1);
        let goes_along =
            time.0 % window != 0 || matches!(task.stage, Stage::Integral | Stage::Action | Stage::Accrual);
        let place = match task.turn.get() {
            Turn::Given(place) => place,
            Turn::Own(place) if goes_along => place,
            _ => return (time.0.div_euclid(window), 0),
        };
        let within = time.0 - i128::from(task.stage <= Stage::Checkpoint);
        let returns = self.scheme == Scheme::Strang && 2 * within.rem_euclid(window) >= window;
        (within.div_euclid(window), 1 + if returns { 2 * last - place } else { place })
    }

    /// Finds the turn of a task that `uses` some members, and refuses times that it cannot have.
    pub(super) fn admit(&self, task: &Task, uses: &[Rc<Member>], now: Time) -> Result<()> {
        let mut places: Vec<_> = uses.iter().filter_map(|own| self.place_of(own)).collect();
        places.sort_unstable();
        places.dedup();
        if places.is_empty() || matches!(task.turn.get(), Turn::Given(_)) {
            return Ok(());
        } else if task.lead.is_some() {
            return Err(Error::input("a member of a split is interpolated only with another of its members"));
        }
        let is_joint = places.len() > 1
            || uses.iter().any(|own| own.stepping != Stepping::Static && self.place_of(own).is_none());
        let why = match is_joint {
            true => ", within which its members are at different times",
            false if self.iteration.is_some() && !task.activity.can_repeat() => {
                ", within which only operations can be done again"
            }
            false => {
                task.turn.set(Turn::Own(places[0]));
                return Ok(());
            }
        };
        task.turn.set(Turn::Boundary);
        task.timing.check(now, &self.grain(why))
    }

    pub(super) fn check_smooth(&self) -> Result<()> {
        for member in self.members.iter().filter(|_| self.iteration.is_some()) {
            if member.contents()?.stochastic {
                return Err(Error::input(format!(
                    "{} is stochastic, so its response is not smooth and iteration cannot converge",
                    member.name
                ))
                .help("leave `iterate` out, and shorten the window")
                .parameter("iterate"));
            }
        }
        Ok(())
    }
}

impl Simulation {
    pub fn split(&self) -> Option<Rc<Split>> {
        self.split.borrow().clone()
    }

    /// Whether some member has had a turn that another has not.
    pub(super) fn is_in_turn(&self) -> bool {
        let (now, Some(split)) = (self.now(), self.split()) else { return false };
        let is_behind = |task: &Rc<Task>| {
            task.next.get().is_some_and(|next| split.phase(task, next).0 < now.0 / split.window.0)
        };
        now.0 % split.window.0 != 0
            || self.opened_at.get() == Some(now)
            || split.members.iter().any(|own| own.time() != now)
            || self.tasks.borrow().iter().any(is_behind)
    }

    /// Tasks outside the turns come before them all. So they cannot use, within a window, what one of the turns does.
    pub(super) fn check_outsiders(&self) -> Result<()> {
        let (Some(split), tasks) = (self.split(), self.tasks.borrow()) else { return Ok(()) };
        let grain = split.grain("");
        let is_in_turn = |task: &&Rc<Task>| {
            task.turn.get() != Turn::Boundary
                && task.next.get().is_some_and(|next| {
                    split.phase(task, next).1 > 0 || task.timing.check(self.now(), &grain).is_err()
                })
        };
        let mut shared: Vec<_> =
            tasks.iter().filter(is_in_turn).flat_map(|task| task.needs.borrow().clone()).collect();
        let mut next = 0;
        while let Some(member) = shared.get(next).cloned() {
            let upstream = if member.stepping == Stepping::Static { member.feeders() } else { Vec::new() };
            shared.extend(
                upstream
                    .into_iter()
                    .filter(|own| shared.iter().all(|known| !Rc::ptr_eq(known, own)))
                    .collect::<Vec<_>>(),
            );
            next += 1;
        }
        for task in tasks.iter().filter(|task| task.turn.get() == Turn::Boundary && task.next.get().is_some())
        {
            if let Some(own) =
                task.needs.borrow().iter().find(|own| shared.iter().any(|known| Rc::ptr_eq(known, own)))
            {
                let what = format!("the split's window, within which its members use {}", own.name);
                let grain = Grain::new(split.window, what, format!("name {} in the split", own.name));
                task.timing.check(self.now(), &grain).map_err(|error| error.within(&task.label))?;
            }
        }
        Ok(())
    }

    pub fn add_split(
        &self,
        members: Vec<Rc<Member>>,
        scheme: Scheme,
        window: Time,
        iteration: Option<Iteration>,
        checked: bool,
    ) -> Result<()> {
        let (window, (guesses, counts)) = (self.runtime.refined(window)?, Default::default());
        let split = Split { members, scheme, window, iteration, guesses, counts };
        let is_listed_once = |(place, own)| split.place_of(own) == Some(place) && self.has(own);
        if self.split.borrow().is_some() {
            return Err(
                Error::input("this simulation is split already").help("name all the members in one `split`")
            );
        } else if split.members.len() < 2 || !split.members.iter().enumerate().all(is_listed_once) {
            return Err(Error::input("a split takes two or more of its simulation's members, each once"));
        } else if let Some(earlier) = self.joins(&split.members)? {
            return Err(Error::input(format!("{earlier} already joins two of these"))
                .help("call `split` before `couple`"));
        } else if scheme == Scheme::Strang && split.iteration.is_some() {
            return Err(Error::input("a \"strang\" split cannot be iterated")
                .help("for second order, iterate a \"sequential\" one with interpolate: \"linear\"")
                .parameter("iterate"));
        }
        split.check_smooth()?;
        split.grain("").check("the present time", self.now())?;
        for (place, member) in split.members.iter().enumerate() {
            let step = if let Stepping::Fixed(step) = member.stepping { step } else { Time(1) };
            let (grain, times) = match scheme == Scheme::Strang && place + 1 < split.members.len() {
                true => (step + step, "twice "),
                false => (step, ""),
            };
            Grain::of_step(grain, format!("{times}the step of {}", member.name))
                .check("the window", window)
                .map_err(|error| error.parameter("every"))?;
        }
        self.split.replace(Some(Rc::new(split)));
        if checked { self.prepare_all().inspect_err(|_| drop(self.split.take())) } else { Ok(()) }
    }
}

impl fmt::Display for Split {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.members.iter().map(|own| own.name.as_str()).collect();
        let scheme = Scheme::NAMES.iter().find(|own| own.1 == self.scheme).map_or("", |own| own.0);
        write!(out, "a {scheme} split of {}, every {}", names.join(", "), self.window)?;
        match (&self.iteration, self.counts.get()) {
            (None, _) => Ok(()),
            (Some(own), [0, ..]) => write!(out, ", iterated to {:e}", own.tolerance),
            (Some(own), [windows, all, most]) => {
                write!(
                    out,
                    ", iterated to {:e}: {all} iterations in {windows} windows, and at most {most} in one",
                    own.tolerance
                )
            }
        }
    }
}
