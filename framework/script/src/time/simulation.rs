//! `simulation()`: its clock, its state, and `run`.

use std::any::TypeId;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};

use consort_formats::Datum;
use consort_host::Member;
use consort_host::time::{Simulation, Stage, Task};
use consort_sdk::random::derive_key;
use consort_sdk::{Error, Fault, Result, Time};
use rhai::Dynamic;

use super::{Calendar, no_calendar, seconds, spell_date};
use crate::bindings::{Bindings, Call, any, data, known};
use crate::captures::checksum;
use crate::closure::Hold;
use crate::convert::{items, options, text, to_datum, to_dynamic};
use crate::random::Streams;
use crate::restart::Keeper;
use crate::session::{Mode, Session};

/// An engine, its parameter that follows a series, and the task that sets it.
type Drive = (Rc<Member>, String, Rc<Task>);

pub struct Sim {
    pub core: Rc<Simulation>,
    pub session: Rc<Session>,
    /// Counted from 0, in the order of making.
    pub number: usize,
    pub name: Option<String>,
    /// The date at which its time is zero.
    pub calendar: Option<Calendar>,
    pub state: RefCell<Datum>,
    pub streams: Streams,
    /// Where it records, once it does.
    pub(super) group: OnceCell<String>,
    pub(super) recorded: RefCell<Vec<String>>,
    /// It rises when a snapshot is restored after frames were recorded, which then go to a new group.
    pub(super) branch: Cell<usize>,
    pub(super) has_frames: Cell<bool>,
    pub(super) drives: RefCell<Vec<Drive>>,
    /// Whether the checkpoint that is now due is to be kept beside the later ones.
    pub(super) keeps_next: Cell<bool>,
    pub(super) has_run: Rc<Cell<bool>>,
    pub(super) is_on_trial: Cell<bool>,
    /// Whether it was made within another's trial.
    is_part_of_trial: bool,
}

/// Engines live as long as their simulation, or as any handle of their own.
#[derive(Clone)]
pub struct SimulationHandle {
    simulation: Weak<Sim>,
    _owner: Option<Rc<Sim>>,
}

impl SimulationHandle {
    pub fn get(&self) -> Result<Rc<Sim>> {
        self.simulation.upgrade().ok_or_else(|| {
            Error::input("this simulation is gone").help("keep it in a variable for as long as it is used")
        })
    }

    pub fn held(&self, hold: Hold) -> Self {
        let is_weak = match hold {
            Hold::AllWeakly => true,
            Hold::Weakly(own) => Rc::as_ptr(own) == self.simulation.as_ptr(),
        };
        Self { simulation: self.simulation.clone(), _owner: self.simulation.upgrade().filter(|_| !is_weak) }
    }
}

/// Registers a method for each number of arguments.
pub(super) fn method(
    bindings: &mut Bindings,
    name: &str,
    arities: std::ops::RangeInclusive<usize>,
    body: fn(&Call, &Rc<Sim>, &[&mut Dynamic]) -> Result<Dynamic>,
) {
    for arity in arities {
        let types = [vec![TypeId::of::<SimulationHandle>()], vec![any(); arity]].concat();
        bindings.raw(name, &types, move |call, arguments| {
            body(call, &known::<SimulationHandle>(arguments[0]).get()?, arguments)
        });
    }
}

pub fn register(bindings: &mut Bindings) {
    bindings.engine.register_type_with_name::<SimulationHandle>("simulation");
    bindings.raw("simulation", &[], create);
    bindings.raw("simulation", &[any()], create);
    method(bindings, "index$get$", 1..=1, |call, simulation, arguments| {
        match text(&to_datum(arguments[1])?)? {
            "time" => Ok(seconds(simulation.core.now())),
            "date" => spell_date(simulation.calendar.ok_or_else(no_calendar)?.start + simulation.core.now())
                .map(Dynamic::from),
            "state" => Ok(to_dynamic(simulation.state.borrow().clone())),
            "stopped" => call
                .session
                .once("stopped", || Ok(Datum::Bool(simulation.core.was_stopped())))
                .map(to_dynamic),
            other => Err(Error::unknown("property", other, ["time", "date", "state", "stopped"])),
        }
    });
    bindings.changing("index$set$", &[TypeId::of::<SimulationHandle>(), any(), any()], |call, arguments| {
        let simulation = known::<SimulationHandle>(arguments[0]).get()?;
        // A checkpoint that was made before this must be loaded before it too.
        call.session.verify(|| Ok(()))?;
        match (
            text(&to_datum(arguments[1])?)?,
            to_datum(arguments[2]).map_err(|error| error.within("sim.state"))?,
        ) {
            ("state", state @ Datum::Map(_)) => drop(simulation.state.replace(state)),
            ("state", other) => return Err(other.mismatch("a map")),
            (other, _) => {
                return Err(Error::input(format!("a simulation's `{other}` cannot be set"))
                    .help("keep your own values in sim.state"));
            }
        }
        Ok(())
    });
    method(bindings, "run", 1..=1, |_, simulation, arguments| {
        simulation.run(simulation.instant(&to_datum(arguments[1])?)?).map(Dynamic::from)
    });
    method(bindings, "time_of", 1..=1, |_, simulation, arguments| {
        let convert = |own: &Datum| simulation.instant(own).map(seconds);
        match to_datum(arguments[1])? {
            several @ (Datum::List(_) | Datum::Array(_)) => {
                let times = items(&several).iter().map(convert).collect::<Result<_>>()?;
                to_datum(&Dynamic::from_array(times))?.array().map(Dynamic::from)
            }
            one => convert(&one),
        }
    });
    method(bindings, "stop", 0..=0, |_, simulation, _| simulation.core.stop().map(Dynamic::from));
    for name in ["to_string", "to_debug", "print", "debug"] {
        method(bindings, name, 0..=0, |_, simulation, _| {
            let names: Vec<_> = simulation.core.members().iter().map(|member| member.name.clone()).collect();
            Ok(format!("simulation of [{}] at t = {}", names.join(", "), simulation.core.now()).into())
        });
    }
}

fn create(call: &Call, arguments: &mut [&mut Dynamic]) -> Result<Dynamic> {
    let session = call.session;
    session.may_arrange("make a simulation")?;
    let [name, start] = options(data(arguments)?.first(), ["name", "start"])?;
    let name = (name != Datum::Null).then(|| text(&name).map(str::to_owned)).transpose()?;
    name.as_deref().map(consort_host::check_name).transpose().map_err(|error| error.parameter("name"))?;
    let calendar = (start != Datum::Null)
        .then(|| text(&start).and_then(Calendar::starting))
        .transpose()
        .map_err(|error| error.parameter("start"))?;
    let (number, (group, recorded, branch, has_frames, drives, keeps_next, has_run)) =
        (session.checkpoints.simulations.borrow().len(), Default::default());
    let simulation = Rc::new(Sim {
        core: Rc::new(Simulation::new(&session.runtime)),
        session: session.clone(),
        number,
        name,
        calendar,
        state: Datum::Map(Vec::new()).into(),
        streams: Streams::new(derive_key(session.runtime.seed, number as u128)),
        group,
        recorded,
        branch,
        has_frames,
        drives,
        keeps_next,
        has_run,
        is_on_trial: Cell::new(false),
        is_part_of_trial: session.trials.get() > 0,
    });
    session.checkpoints.simulations.borrow_mut().push(Rc::downgrade(&simulation));
    let is_kept = session.mode == Mode::Check || session.runtime.is_examined.get();
    session.simulations.borrow_mut().extend(is_kept.then(|| simulation.clone()));
    Ok(Dynamic::from(SimulationHandle { simulation: Rc::downgrade(&simulation), _owner: Some(simulation) }))
}

impl Sim {
    pub(super) fn writes_frames(&self) -> bool {
        !self.is_on_trial.get() && !self.is_part_of_trial
    }

    /// The part of its state that some keys and indices lead to.
    pub fn state_at(&self, path: &[Datum]) -> Result<Datum> {
        let state = self.state.borrow();
        let mut part = &*state;
        for (depth, key) in path.iter().enumerate() {
            part = match (part, key) {
                (Datum::Map(entries), Datum::Text(name)) => {
                    let unknown = || {
                        Error::input(format!("sim.state has no `{name}`"))
                            .help("give it a first value before the closure that reads it")
                    };
                    entries.iter().find(|(own, _)| own == name).map(|(_, value)| value).ok_or_else(unknown)?
                }
                (leaf, _) => {
                    return path[depth..].iter().try_fold(leaf.clone(), |part, key| {
                        crate::arrays::index(&part.array()?, &to_dynamic(key.clone()))
                    });
                }
            };
        }
        Ok(part.clone())
    }

    pub(super) fn schedule(&self, tasks: impl IntoIterator<Item = Task>) -> Result<Vec<Rc<Task>>> {
        self.session.may_arrange("change the schedule")?;
        let tasks: Vec<_> = tasks.into_iter().collect();
        // Going back ends a series, but any other task would stay.
        if tasks.iter().any(|task| task.stage != Stage::Series) {
            self.may_arrange("change the schedule")?;
        }
        let tasks = self.session.arrange(|checked| self.core.schedule(tasks, checked))?;
        let mut if_idle = self.session.if_idle.borrow_mut();
        if if_idle.iter().all(|(own, _)| !Rc::ptr_eq(own, &self.has_run)) {
            if_idle.push((
                self.has_run.clone(),
                format!("the simulation that has {} was never run", tasks[0].label),
            ));
        }
        Ok(tasks)
    }

    /// Does something that moves clocks or states, its own or through callbacks another's. A script that
    /// is catching up needs both.
    pub(super) fn moving(&self, label: &str, work: impl FnOnce() -> Result<Datum>) -> Result<Datum> {
        let (session, is_replayed) = (&self.session, self.session.journal.is_replaying());
        let all = session.checkpoints.living_simulations();
        let before: Vec<_> = all.iter().map(|own| (own.core.now(), own.state.borrow().clone())).collect();
        let entry = session.once(label, || {
            let mut entry = vec![work()?];
            for (own, (time, state)) in all.iter().zip(before) {
                let state = Some(own.state.borrow().clone()).filter(|now| *now != state);
                let change = [
                    Datum::Integer(own.number as i64),
                    Datum::Text(own.core.now().into()),
                    state.clone().unwrap_or_default(),
                ];
                entry.extend((state.is_some() || own.core.now() != time).then(|| Datum::List(change.into())));
            }
            Ok(Datum::List(entry))
        });
        let mut entry = items(&entry?).into_iter();
        let result = entry.next().unwrap_or_default();
        for change in entry.filter(|_| is_replayed) {
            let [number, time, state] =
                items(&change).try_into().map_err(|_| Error::failed("the journal is damaged"))?;
            let Some(own) = all.iter().find(|own| number == Datum::Integer(own.number as i64)) else {
                continue;
            };
            own.core.skip_to(Time::try_from(time.to_string()).unwrap_or_default());
            if state != Datum::Null {
                own.state.replace(state);
            }
        }
        Ok(result)
    }

    fn run(self: &Rc<Self>, end: Time) -> Result<()> {
        let (session, is_first) = (&self.session, !self.has_run.replace(true));
        let (checkpoints, is_outermost) = (&session.checkpoints, session.journal.is_outermost());
        if session.mode != Mode::Run {
            session.journal.aside(|| self.core.check_run(end))?;
            return session.may_compute(|| format!("a step towards {end}"));
        }
        session.witness(|| checksum(&session.sources, "run", &session.journal.captures()))?;
        if is_outermost {
            self.core.check_end(end)?;
            session.check_resumed_end(end)?;
            session.last_run.replace(Rc::downgrade(self));
        }
        let asked = self.moving("run", || {
            let resumes = is_outermost && checkpoints.is_in_run.get();
            checkpoints
                .from
                .borrow()
                .iter()
                .filter(|_| is_first && is_outermost && !resumes)
                .try_for_each(|path| self.start_from_option(path))?;
            let may_go_on = session
                .parameters
                .borrow()
                .resumable()
                .any(|value| self.instant(value).is_ok_and(|time| time == end));
            self.core.check_run(end)?;
            session.check_saving(&self.core.members())?;
            session.running.borrow_mut().push(self.clone());
            checkpoints.is_in_run.set(true);
            let keeper =
                Keeper { session, simulation: self, is_outermost, may_go_on, is_ending: Cell::new(false) };
            let result = self.core.run(end, resumes, &keeper).and_then(|()| keeper.conclude());
            session.running.borrow_mut().pop();
            checkpoints.is_in_run.set(
                !is_outermost
                    || result
                        .as_ref()
                        .is_err_and(|error| error.fault == Fault::Cancelled && session.is_restartable),
            );
            // What a run did before it failed cannot be told to a script that resumes, so none goes on.
            result.map(|()| Datum::Text(end.to_string())).map_err(|error| session.fatal(error))
        })?;
        match asked.to_string() {
            before if before != end.to_string() => Err(session
                .refuse(format!("this `run` went to {before} before the checkpoint, and now goes to {end}"))),
            _ => Ok(()),
        }
    }

    /// A plain value ends the series that drove a parameter.
    pub fn stop_driving(&self, member: &Rc<Member>, name: &str) {
        let drives = self.drives.borrow();
        drives
            .iter()
            .filter(|(own, parameter, _)| Rc::ptr_eq(own, member) && parameter == name)
            .for_each(|(.., task)| task.cancel());
    }
}
