//! Saving a simulation and going back to it: in memory, for a resume, or from another run.

use std::path::Path;
use std::rc::{Rc, Weak};

use consort_formats::{Datum, tree};
use consort_host::time::{Activity, Stage, Task};
use consort_host::{Member, checkpoint};
use consort_sdk::{Error, Param, Result, Time, Value};
use rhai::Dynamic;

use super::Sim;
use super::simulation::method;
use crate::bindings::{Bindings, data};
use crate::convert::{describe, flag, options, text, to_datum, to_dynamic};
use crate::journal::Kept;

#[derive(Clone)]
struct Snapshot {
    simulation: usize,
    tree: Rc<Value>,
}

/// Says whether the checkpoint that follows is to be kept.
struct Mark(Weak<Sim>, bool);

impl Activity for Mark {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        Ok(Vec::new())
    }

    fn perform(&self, _: Time) -> Result<()> {
        self.0.upgrade().iter().for_each(|simulation| simulation.keeps_next.set(self.1));
        Ok(())
    }
}

pub fn register(bindings: &mut Bindings) {
    bindings.engine.register_type_with_name::<Snapshot>("snapshot");
    method(bindings, "checkpoint", 1..=1, |call, simulation, arguments| {
        let [every, from, until, at, keep] =
            options(data(&arguments[1..])?.first(), ["every", "from", "to", "at", "keep"])?;
        let (timing, mark) = (
            simulation.timing(&every, &from, &until, &at)?,
            Mark(Rc::downgrade(simulation), flag(&keep, "keep")?),
        );
        call.session.checkpoints.are_wanted.set(true);
        simulation
            .schedule([Task::new(
                format!("the checkpoint ({})", call.place()),
                Stage::Checkpoint,
                timing,
                Rc::new(mark),
            )])
            .map(|_| Dynamic::UNIT)
    });
    method(bindings, "snapshot", 0..=0, |call, simulation, _| {
        simulation.may_arrange("take a snapshot")?;
        let take = || simulation.snapshot().map(|tree| Kept::Tree(Rc::new(tree)));
        match call.session.once_kept("snapshot", take)? {
            Kept::Tree(tree) => Ok(Dynamic::from(Snapshot { simulation: simulation.number, tree })),
            Kept::Datum(_) => Err(Error::failed("the journal is damaged")),
        }
    });
    method(bindings, "restore", 1..=1, |call, simulation, arguments| {
        simulation.may_arrange("restore a snapshot")?;
        let snapshot =
            arguments[1].read_lock::<Snapshot>().filter(|snapshot| snapshot.simulation == simulation.number);
        let wrong = || {
            Error::input(format!("expected a snapshot of this simulation, found {}", describe(arguments[1])))
                .help("for a checkpoint, write sim.start_from(path)")
        };
        let tree = snapshot.ok_or_else(wrong)?.tree.clone();
        simulation
            .moving("restore", || {
                call.session
                    .runtime
                    .timed("checkpoints", || simulation.restore((*tree).clone()))
                    .map(|()| Datum::Null)
            })
            .map(to_dynamic)
    });
    method(bindings, "start_from", 1..=1, |call, simulation, arguments| {
        simulation.may_arrange("start from a checkpoint")?;
        let path = call.resolve(text(&to_datum(arguments[1])?)?);
        simulation.moving("start_from", || simulation.start_from(&path).map(|()| Datum::Null)).map(to_dynamic)
    });
}

impl Sim {
    pub(super) fn snapshot(&self) -> Result<Value> {
        self.session.runtime.timed("checkpoints", || {
            let members = self.core.members().iter().map(|member| member.save()).collect::<Result<_>>()?;
            Ok(Value::map([("own", self.save(&[])?), ("members", Value::List(members))]))
        })
    }

    /// All but its members, which it names by their places among `all`.
    pub fn save(&self, all: &[Weak<Member>]) -> Result<Value> {
        let places = self
            .core
            .members()
            .iter()
            .filter_map(|member| all.iter().position(|own| own.as_ptr() == Rc::as_ptr(member)))
            .collect::<Vec<_>>();
        Ok(Value::map([
            ("name", self.name.clone().into_value()),
            ("calendar", self.calendar.map(|own| own.start).into_value()),
            ("members", places.into_value()),
            ("schedule", self.core.save()?),
            ("state", tree::encode(&self.state.borrow())),
            ("streams", self.streams.save()),
            ("branch", self.branch.get().into_value()),
            ("has_frames", Value::Bool(self.has_frames.get())),
        ]))
    }

    /// After its members have been loaded.
    pub fn load(&self, mut saved: Value) -> Result<()> {
        self.branch.set(saved.extract("branch")?);
        self.has_frames.set(saved.extract("has_frames")?);
        self.state.replace(tree::decode(saved.take("state"))?);
        self.streams.load(saved.take("streams"))?;
        self.core.load(saved.take("schedule"))
    }

    pub(super) fn restore(&self, mut saved: Value) -> Result<()> {
        let (members, states) = (self.core.members(), saved.extract::<Vec<Value>>("members")?);
        if let Some(newer) = members.get(states.len()) {
            return Err(
                Error::input(format!("{} was added after the snapshot", newer.name)).help("add it first")
            );
        }
        saved
            .get("own")
            .and_then(|own| own.get("schedule"))
            .map(|schedule| self.core.check_load(schedule))
            .transpose()?;
        members.iter().zip(&states).try_for_each(|(member, state)| member.check_load(state))?;
        members.iter().zip(states).try_for_each(|(member, state)| member.load(state, false))?;
        let branch = self.next_branch();
        self.load(saved.take("own"))?;
        self.branch.set(branch);
        self.has_frames.set(false);
        Ok(())
    }

    /// Where the checkpoint that has just been marked is to be kept, if it is. A later branch gets other names.
    pub fn kept_name(&self) -> Option<String> {
        self.keeps_next.take().then(|| self.has_frames.set(true))?;
        let own = self
            .name
            .clone()
            .or_else(|| (self.number > 0).then(|| format!("simulation_{}", self.number + 1)));
        let branch = (self.branch.get() > 0).then(|| format!("branch_{}", self.branch.get() + 1));
        let time = self.core.now().to_string().replace(' ', "").replace('µ', "u");
        Some(own.into_iter().chain(branch).chain([time]).collect::<Vec<_>>().join("_") + ".consort")
    }

    fn next_branch(&self) -> usize {
        self.branch.get() + usize::from(self.has_frames.take())
    }

    /// For `--from`, which comes after the script has set things up and so may undo some of that.
    pub(super) fn start_from_option(&self, path: &Path) -> Result<()> {
        let mut undone = Vec::new();
        for member in self.core.members() {
            let is_input = |name: &&String| member.declaration(name).is_ok_and(|field| !field.output);
            undone.extend(
                member.written.borrow().iter().filter(is_input).map(|name| format!("{}.{name}", member.name)),
            );
        }
        let before = self.state.borrow().clone();
        self.start_from(path)?;
        if let (Datum::Map(before), Datum::Map(now)) = (before, &*self.state.borrow()) {
            undone.extend(
                before
                    .iter()
                    .filter(|entry| !now.contains(entry))
                    .map(|(name, _)| format!("sim.state.{name}")),
            );
        }
        if !undone.is_empty() {
            tracing::warn!(
                "--from replaces what the script gave to {}; to change them, call sim.start_from first and then set them",
                undone.join(", ")
            );
        }
        Ok(())
    }

    /// Takes the time, the state and the members of the same names. It keeps its own parameters and tasks.
    pub(super) fn start_from(&self, path: &Path) -> Result<()> {
        let path = if path.is_dir() { path.join("checkpoint.consort") } else { path.to_owned() };
        if !path.exists() && consort_output::RunFolder::was_begun(consort_formats::file::folder_of(&path)) {
            return Err(Error::input(format!("there is no {}", path.display()))
                .help("a run writes one with --checkpoint-every, or sim.checkpoint"));
        }
        let load = || {
            let mut saved = checkpoint::read(&path)?;
            // For its hash, in the manifest.
            self.session.runtime.open(&path)?;
            self.take_over(&mut saved)
                .map_err(|error| error.within(format!("cannot start from {}", path.display())))
        };
        self.session.runtime.timed("checkpoints", load)
    }

    fn take_over(&self, saved: &mut Value) -> Result<()> {
        let (mut simulations, mut states) =
            (saved.extract::<Vec<Value>>("simulations")?, saved.extract::<Vec<Value>>("members")?);
        let live: Vec<_> =
            (0..simulations.len()).filter(|&number| simulations[number] != Value::Null).collect();
        let namesake = live.iter().find(|&&number| {
            self.name.is_some() && simulations[number].get("name") == Some(&self.name.clone().into_value())
        });
        let number = namesake
            .or(live.first().filter(|_| live.len() == 1))
            .or(live.iter().find(|&&number| number == self.number));
        let unclear = || {
            Error::input(format!("it has {} simulations, and none is clearly this one", live.len()))
                .help("give both the same name: simulation(#{ name: … })")
        };
        let own = &mut simulations[*number.ok_or_else(unclear)?];
        let mut states: Vec<_> = own
            .extract::<Vec<usize>>("members")?
            .into_iter()
            .filter_map(|place| states.get_mut(place).map(std::mem::take))
            .collect();
        let names: Vec<String> = states
            .iter()
            .map(|state| String::from_value(state.get("name").cloned().unwrap_or_default()))
            .collect::<Result<_>>()?;
        let members = self.core.members();
        if members.iter().all(|member| !names.contains(&member.name)) && !members.is_empty() {
            return Err(Error::input(format!(
                "it has [{}], and this simulation has none of those names",
                names.join(", ")
            )));
        } else if own
            .extract::<Option<Time>>("calendar")?
            .zip(self.calendar.map(|own| own.start))
            .is_some_and(|(then, now)| then != now)
        {
            return Err(Error::input("its calendar starts on another date"));
        }
        let schedule = own.take("schedule");
        // A checkpoint by wall time may have caught its engines at different times.
        let times = states
            .iter()
            .filter_map(|state| state.get("time").cloned())
            .chain([schedule.get("time").cloned().unwrap_or_default()])
            .map(Time::from_value);
        let time =
            self.core.first_stop(times.collect::<Result<Vec<_>>>()?.into_iter().max().unwrap_or_default());
        self.core.skip_to(time.ok_or_else(|| Error::input("its engines' steps have no common multiple"))?);
        for member in &members {
            match names.iter().position(|name| *name == member.name) {
                Some(place) => member.load(std::mem::take(&mut states[place]), true)?,
                None => {
                    tracing::warn!("{} is not in the checkpoint, and starts as it is", member.name);
                    member.join_now();
                }
            }
        }
        if let (Datum::Map(mine), Datum::Map(theirs)) =
            (&mut *self.state.borrow_mut(), tree::decode(own.take("state"))?)
        {
            mine.retain(|(name, _)| theirs.iter().all(|(own, _)| own != name));
            mine.extend(theirs);
        }
        self.branch.set(self.next_branch());
        self.core.take_over(schedule)
    }
}
