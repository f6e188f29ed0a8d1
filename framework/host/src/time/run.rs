//! The loop that does what is due.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};
use std::rc::Rc;
use std::time::{Duration, Instant};

use consort_sdk::{Error, Fault, Result, Stepping, Time};

use super::timing::round_up;
use super::{Simulation, Stage, Task};
use crate::pass::Pass;
use crate::{Member, monitor};

/// Checking that the engines' state is finite may take about one part in this of the run.
const CHECK_SHARE: u32 = 50;

/// Why the scheduler has paused. It can be saved at any pause.
#[derive(Clone, Copy, PartialEq)]
pub enum Pause {
    /// Some wall time has passed, or the run has been asked to stop.
    Slice,
    /// A checkpoint's task has been done.
    Checkpoint,
    End,
}

pub trait Supervisor {
    /// The wall time between pauses.
    fn slice(&self) -> Duration;
    /// Whether it will save at this pause. `save` then follows, unless the state is not finite.
    fn wants_to_save(&self, pause: Pause) -> bool;
    fn save(&self) -> Result<()>;
}

struct Run<'a> {
    simulation: &'a Simulation,
    supervisor: &'a dyn Supervisor,
    span: [Time; 2],
    next_check: Instant,
    checks: Vec<(Rc<Member>, Vec<Pass>)>,
}

const PROGRESS: &str = "stepping";

impl Simulation {
    /// Gets every task ready, and refuses what cannot be run.
    pub fn check_run(&self, end: Time) -> Result<()> {
        if self.is_running() {
            return Err(Error::input("the simulation is already running")
                .help("a callback can `stop` it, but not `run` it"));
        } else if end < self.now() {
            return Err(Error::input(format!("cannot run to {end}: the time is already {}", self.now()))
                .help("`run` takes the time to reach, and not a duration; for that write sim.run(sim.time + duration)"));
        }
        if let Some(ahead) = self.members().iter().find(|member| member.time() > end) {
            return Err(Error::input(format!(
                "cannot run to {end}: {} is already at {}",
                ahead.name,
                ahead.time()
            )));
        }
        self.prepare_all().and_then(|()| self.check_end(end))
    }

    /// Runs to `end`, after [`Simulation::check_run`]. One that `resumes` is the run in which it was saved.
    pub fn run(&self, end: Time, resumes: bool, supervisor: &dyn Supervisor) -> Result<()> {
        if !resumes {
            self.stop_at.take();
        }
        let checks = self.members().into_iter().filter(|member| member.stepping != Stepping::Static);
        let checks = checks.map(|member| Ok((member.clone(), member.checks()?))).collect::<Result<_>>()?;
        let (start, _whole) = (Instant::now(), monitor::Shield::raise());
        let mut run =
            Run { simulation: self, supervisor, span: [self.now(), end], next_check: start, checks };
        self.is_running.set(true);
        let outer = monitor::yield_at(Some(start + supervisor.slice()));
        let result = self.runtime.timed("scheduling", || run.all());
        monitor::yield_at(outer);
        self.is_running.set(false);
        monitor::progress(PROGRESS, 1.0);
        // A kernel's refused store came before whatever else went wrong.
        self.runtime.settle().and(result)
    }
}

impl Run<'_> {
    fn end(&self) -> Time {
        self.simulation.stop_at.get().map_or(self.span[1], |stop| stop.min(self.span[1]))
    }

    fn all(&mut self) -> Result<()> {
        let (simulation, tasks) = (self.simulation, self.simulation.tasks.borrow().clone());
        let entry =
            |(number, task): (usize, &Rc<Task>)| Some(Reverse((task.next.get()?, task.stage, number)));
        let mut queue: BinaryHeap<_> = tasks.iter().enumerate().filter_map(entry).collect();
        let mut due = Vec::new();
        while let Some(&Reverse((time, ..))) = queue.peek().filter(|Reverse((time, ..))| *time <= self.end())
        {
            due.clear();
            while let Some(Reverse((_, _, number))) =
                queue.peek_mut().filter(|next| next.0.0 == time).map(PeekMut::pop)
            {
                due.push((number, &tasks[number]));
            }
            // The engines step first, so that a pause falls before an instant's tasks or after them.
            for (_, task) in due.iter().filter(|(_, task)| task.next.get() == Some(time)) {
                task.needs
                    .borrow()
                    .iter()
                    .filter(|member| task.leads(member).is_none())
                    .try_for_each(|member| self.bring(member, time))?;
            }
            for &(number, task) in &due {
                if task.next.get() == Some(time) && (time, task.stage) <= (self.end(), Stage::Checkpoint) {
                    self.perform(task, time)?;
                    queue.extend(entry((number, task)));
                }
            }
            if monitor::should_yield() {
                self.pause(Pause::Slice)?;
            }
        }
        simulation.members().iter().try_for_each(|member| self.bring(member, self.end()))?;
        simulation.clock.set(self.end());
        self.pause(Pause::End)
    }

    fn perform(&mut self, task: &Task, time: Time) -> Result<()> {
        let simulation = self.simulation;
        if simulation.clock.replace(time) != time {
            simulation.coupled_at.set(Some(simulation.edits()));
        }
        simulation.opened_at.set((task.stage > Stage::Checkpoint).then_some(time));
        if let Some((member, period)) = &task.lead {
            self.bring(member, round_up(time + Time(1), *period))?;
        }
        let is_coupled = simulation.coupled_at.get() == Some(simulation.edits());
        if !(task.stage == Stage::Refresh && is_coupled) {
            task.activity.perform(time).map_err(|error| {
                match error.fault == Fault::Cancelled || error.message.contains("at t = ") {
                    true => error,
                    false => error.within(format!("{}, at t = {time}", task.label)),
                }
            })?;
        }
        if task.stage <= Stage::Coupling && is_coupled {
            simulation.coupled_at.set(Some(simulation.edits()));
        }
        // It may have been cancelled while it ran.
        task.next.set(task.next.get().and(task.timing.after(time)));
        simulation.runtime.poll()?;
        if task.stage == Stage::Checkpoint { self.pause(Pause::Checkpoint) } else { Ok(()) }
    }

    fn bring(&mut self, member: &Member, time: Time) -> Result<()> {
        while !member.advance(time)? {
            self.pause(Pause::Slice)?;
        }
        Ok(())
    }

    fn pause(&mut self, pause: Pause) -> Result<()> {
        let (saves, start) = (self.supervisor.wants_to_save(pause), Instant::now());
        self.simulation.runtime.settle()?;
        if saves || pause == Pause::End || start >= self.next_check {
            // What the engines have queued is no part of the check's cost.
            self.simulation
                .runtime
                .timed("waiting for the GPU", || self.simulation.runtime.store().synchronize())?;
            let start = Instant::now();
            self.checks.iter().try_for_each(|(member, checks)| member.check(checks))?;
            self.next_check = start + CHECK_SHARE * start.elapsed();
        }
        if saves {
            self.supervisor.save()?;
        }
        let times = self
            .checks
            .iter()
            .map(|(member, _)| member.time())
            .chain(self.checks.is_empty().then(|| self.simulation.now()));
        let done =
            times.map(|time| (time - self.span[0]).seconds()).sum::<f64>() / self.checks.len().max(1) as f64;
        monitor::progress(PROGRESS, (done / (self.span[1] - self.span[0]).seconds()).min(0.999));
        monitor::yield_at(Some(Instant::now() + self.supervisor.slice()));
        Ok(())
    }
}
