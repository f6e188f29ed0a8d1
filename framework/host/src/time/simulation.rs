//! Members and tasks that share a clock.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use consort_sdk::{Error, Param, Result, Stepping, Time, Value};

use super::timing::{Grain, common_multiple, round_up};
use super::{Split, Stage, Task, Turn};
use crate::couple::Wiring;
use crate::plugin::check_name;
use crate::{Instance, Member, Runtime};

pub struct Simulation {
    pub runtime: Rc<Runtime>,
    pub(super) clock: Rc<Cell<Time>>,
    pub(super) members: RefCell<Vec<Rc<Member>>>,
    pub(super) tasks: RefCell<Vec<Rc<Task>>>,
    pub(crate) wiring: Wiring,
    pub(crate) split: RefCell<Option<Rc<Split>>>,
    pub(super) is_running: Cell<bool>,
    /// Where `stop` has put the end of the present run, or of the last.
    pub(super) stop_at: Cell<Option<Time>>,
    /// The members' edits, if none has been made at this instant since its couplings.
    pub(super) coupled_at: Cell<Option<u64>>,
    /// The present, if its tasks that open a window have been done.
    pub(super) opened_at: Cell<Option<Time>>,
}

impl Simulation {
    pub fn new(runtime: &Rc<Runtime>) -> Self {
        let (clock, members, tasks, wiring, split, is_running, stop_at, coupled_at, opened_at) =
            Default::default();
        Self {
            runtime: runtime.clone(),
            clock,
            members,
            tasks,
            wiring,
            split,
            is_running,
            stop_at,
            coupled_at,
            opened_at,
        }
    }

    pub fn now(&self) -> Time {
        self.clock.get()
    }

    /// Moves the clock alone, for a script that is catching up with its checkpoint.
    pub fn skip_to(&self, time: Time) {
        self.clock.set(time);
    }

    pub fn members(&self) -> Vec<Rc<Member>> {
        self.members.borrow().clone()
    }

    /// In the order in which they are done at one instant.
    pub fn tasks(&self) -> Vec<Rc<Task>> {
        let mut tasks = self.tasks.borrow().clone();
        tasks.sort_by_key(|task| task.stage);
        tasks
    }

    pub fn is_running(&self) -> bool {
        self.is_running.get()
    }

    pub fn was_stopped(&self) -> bool {
        self.stop_at.get().is_some()
    }

    pub fn has(&self, member: &Member) -> bool {
        Rc::ptr_eq(&member.clock, &self.clock)
    }

    /// Without a name it takes its `kind`'s, and after the first of those a number.
    pub fn add(&self, kind: &str, name: Option<&str>, engine: Option<Instance>) -> Result<Rc<Member>> {
        let is_taken = |name: &str| self.members.borrow().iter().any(|member| member.name == name);
        let name = match name {
            Some(name) if is_taken(name) => {
                return Err(Error::input(format!("this simulation already has a `{name}`"))
                    .help("choose another name"));
            }
            Some(name) => check_name(name).map(|()| name.to_owned())?,
            None => std::iter::once(kind.to_owned())
                .chain((2..).map(|number| format!("{kind}_{number}")))
                .find(|name| !is_taken(name))
                .unwrap_or_default(),
        };
        let member = Rc::new(Member::new(&self.runtime, name, engine, &self.clock)?);
        self.check_time("the present time", self.now(), &member)?;
        self.members.borrow_mut().push(member.clone());
        Ok(member)
    }

    /// Adds tasks that belong together. Unless they are `checked` now, the next run does it.
    pub fn schedule(&self, tasks: impl IntoIterator<Item = Task>, checked: bool) -> Result<Vec<Rc<Task>>> {
        let tasks: Vec<_> = tasks.into_iter().map(Rc::new).collect();
        let before = self.tasks.borrow().len();
        tasks.iter().for_each(|task| task.start_at(self.now()));
        self.tasks.borrow_mut().extend(tasks.iter().cloned());
        let mut verdict = tasks.iter().filter(|_| checked).try_for_each(|task| self.prepare(task));
        if checked && verdict.is_ok() && tasks.iter().any(|task| task.lead.is_some()) {
            verdict = self.prepare_all();
        }
        verdict = verdict.and_then(|()| if checked { self.check_outsiders() } else { Ok(()) });
        verdict.map(|()| tasks).inspect_err(|_| self.tasks.borrow_mut().truncate(before))
    }

    pub fn prepare_all(&self) -> Result<()> {
        let tasks = self.tasks.borrow().clone();
        tasks
            .iter()
            .filter(|task| task.next.get().is_some())
            .try_for_each(|task| self.prepare(task).map_err(|error| error.within(&task.label)))?;
        self.check_outsiders()
    }

    fn prepare(&self, task: &Task) -> Result<()> {
        let needs = if task.stage == Stage::Checkpoint { self.members() } else { task.activity.prepare()? };
        if let Some(stranger) = needs.iter().find(|member| !self.has(member)) {
            return Err(Error::input(format!("{} belongs to another simulation", stranger.name)));
        }
        self.split().map(|split| split.admit(task, &needs, self.now())).transpose()?;
        for member in needs.iter().filter(|member| task.leads(member).is_none()) {
            self.grains(member).iter().try_for_each(|grain| task.timing.check(self.now(), grain))?;
        }
        task.needs.replace(needs);
        Ok(())
    }

    /// The times of which a member can be had only at multiples, and why.
    fn grains(&self, member: &Rc<Member>) -> Vec<Grain> {
        let mut grains = Vec::new();
        if let Stepping::Fixed(step) = member.stepping {
            grains.push(Grain::of_step(step, format!("the step of {}", member.name)));
        }
        let is_unsplit = |task: &&Rc<Task>| !matches!(task.turn.get(), Turn::Given(_));
        for period in self.tasks.borrow().iter().filter(is_unsplit).filter_map(|task| task.leads(member)) {
            let what = format!("by which {} runs ahead to be interpolated", member.name);
            grains.push(Grain::new(
                period,
                what,
                "let sim.split order the engines, with `iterate` to interpolate both ways",
            ));
        }
        grains
    }

    fn check_time(&self, name: &str, time: Time, member: &Rc<Member>) -> Result<()> {
        self.grains(member).iter().try_for_each(|grain| grain.check(name, time))
    }

    /// Refuses an end at which an engine cannot stop.
    pub fn check_end(&self, end: Time) -> Result<()> {
        self.split().map(|own| own.grain("").check("the end", end)).transpose()?;
        self.members().iter().try_for_each(|member| self.check_time("the end", end, member))
    }

    /// The first time from `time` on at which every engine can stop, if the clock can count it.
    pub fn first_stop(&self, time: Time) -> Option<Time> {
        let grains = self.members().into_iter().flat_map(|member| self.grains(&member));
        let window = self.split().map_or(Time(1), |split| split.window);
        grains.map(|grain| grain.time).try_fold(window, common_multiple).map(|grain| round_up(time, grain))
    }

    /// Ends the run at the first time from now on at which every engine can stop.
    pub fn stop(&self) -> Result<()> {
        if !self.is_running() {
            return Err(Error::input("the simulation is not running").help("call `stop` from a callback"));
        }
        self.stop_at.set(self.stop_at.get().or(self.first_stop(self.now())));
        Ok(())
    }

    /// Likewise from between two steps, when some engines are ahead of the clock.
    pub fn stop_soon(&self) {
        let furthest = self.members().iter().map(|member| member.time()).fold(self.now(), Time::max);
        self.stop_at.set(self.stop_at.get().or(self.first_stop(furthest)));
    }

    pub(super) fn edits(&self) -> u64 {
        self.members.borrow().iter().map(|member| member.edits()).sum()
    }

    /// All but its members.
    pub fn save(&self) -> Result<Value> {
        let tasks = self.tasks.borrow().clone();
        let tasks = tasks.iter().map(|task| task.save());
        Ok(Value::map([
            ("time", self.now().into_value()),
            ("stop_at", self.stop_at.get().into_value()),
            ("opened_at", self.opened_at.get().into_value()),
            ("is_coupled", Value::Bool(self.coupled_at.get() == Some(self.edits()))),
            ("is_in_turn", Value::Bool(self.is_in_turn())),
            ("iterations", self.split().map(|split| split.counts.get()).into_value()),
            ("tasks", Value::List(tasks.collect::<Result<_>>()?)),
        ]))
    }

    /// Refuses to go back to a time within the period of an interpolation that was added since.
    pub fn check_load(&self, saved: &Value) -> Result<()> {
        let (time, tasks) =
            (Time::from_value(saved.get("time").cloned().unwrap_or_default())?, self.tasks.borrow());
        let known = if let Some(Value::List(known)) = saved.get("tasks") { known.len() } else { 0 };
        self.split()
            .filter(|_| saved.get("iterations").is_none_or(|own| *own == Value::Null))
            .map(|split| split.grain("").check("the time", time))
            .transpose()?;
        let leads = tasks.iter().skip(known).filter_map(|task| Some((task.lead.as_ref()?.1, &task.label)));
        leads.into_iter().try_for_each(|(period, label)| {
            Grain::new(period, format!("the period of {label}"), "couple first").check("the time", time)
        })
    }

    /// After its members have been loaded.
    pub fn load(&self, mut saved: Value) -> Result<()> {
        self.clock.set(saved.extract("time")?);
        self.stop_at.set(saved.extract("stop_at")?);
        self.opened_at.set(saved.extract("opened_at")?);
        let mut states = saved.extract::<Vec<Value>>("tasks")?.into_iter();
        for task in self.tasks.borrow().clone() {
            task.load(states.next().unwrap_or_default(), self.now())?;
        }
        let counts = saved.extract::<Option<[u64; 3]>>("iterations")?;
        self.split().iter().for_each(|split| split.counts.set(counts.unwrap_or_default()));
        self.coupled_at.set((saved.take("is_coupled") == Value::Bool(true)).then(|| self.edits()));
        Ok(())
    }

    /// Starts its own tasks from now, where another simulation, which was `saved`, left off. What that one
    /// had done at this instant is not done again, but for what only sets or records.
    pub fn take_over(&self, mut saved: Value) -> Result<()> {
        if saved.take("is_in_turn") == Value::Bool(true) {
            return Err(Error::input(
                "the checkpoint is from within a split's window, where its members are at different times",
            )
            .help("--resume that run to its end, or to a sim.checkpoint, and start from there"));
        }
        let (now, is_closed) = (self.now(), saved.extract::<Time>("time")? == self.now());
        let is_open = saved.extract::<Option<Time>>("opened_at")? == Some(now);
        let nexts = saved
            .extract::<Vec<Value>>("tasks")?
            .into_iter()
            .map(|mut task| task.extract::<Option<Time>>("next"));
        if let Some(missed) =
            nexts.collect::<Result<Vec<_>>>()?.into_iter().flatten().min().filter(|&next| next < now)
        {
            tracing::warn!(
                "the checkpoint's engines were at different times, so some step from {missed} to {now} without their tasks"
            );
        }
        for task in self.tasks.borrow().clone() {
            task.start_at(now);
            match task.stage {
                _ if task.is_cancelled.get() => {}
                Stage::Action if is_closed => task.next.set(task.timing.after(now)),
                Stage::Action => task.next.set(task.timing.at_or_after(now)),
                Stage::Request | Stage::Grant if is_open => task.next.set(task.timing.after(now)),
                _ => {}
            }
            task.activity.load(Value::Null)?;
        }
        self.stop_at.take();
        self.coupled_at.take();
        self.opened_at.set(is_open.then_some(now));
        Ok(())
    }
}
