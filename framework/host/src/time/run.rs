//! The loop that does what is due.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};
use std::rc::Rc;
use std::time::{Duration, Instant};

use consort_sdk::{Error, Fault, Result, Stepping, Time};

use super::iteration::Solver;
use super::split::Phase;
use super::timing::round_up;
use super::{Iteration, Simulation, Split, Stage, Task, Turn};
use crate::pass::Pass;
use crate::ranks::Team;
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
    tasks: Vec<Rc<Task>>,
    split: Option<Rc<Split>>,
    /// Each task's next time, and its number.
    queue: BinaryHeap<Reverse<(Phase, Time, Stage, usize)>>,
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
        self.split().map(|split| split.check_smooth()).transpose()?;
        self.prepare_all().and_then(|()| self.check_end(end))
    }

    /// Runs to `end`, after [`Simulation::check_run`]. One that `resumes` is the run in which it was saved.
    pub fn run(&self, end: Time, resumes: bool, supervisor: &dyn Supervisor) -> Result<()> {
        if !resumes {
            self.stop_at.take();
            self.wiring.begin_run();
        }
        let checks = self.members().into_iter().filter(|member| member.stepping != Stepping::Static);
        let checks = checks.map(|member| Ok((member.clone(), member.checks()?))).collect::<Result<_>>()?;
        let (start, _whole) = (Instant::now(), monitor::Shield::raise());
        let (tasks, split, span, queue) =
            (self.tasks.borrow().clone(), self.split(), [self.now(), end], BinaryHeap::new());
        let mut run =
            Run { simulation: self, supervisor, span, next_check: start, checks, tasks, split, queue };
        self.is_running.set(true);
        self.wiring.hold_steppers(true);
        let outer = monitor::yield_at(Some(start + supervisor.slice()));
        let result = self.runtime.timed("scheduling", || run.all(resumes));
        monitor::yield_at(outer);
        self.is_running.set(false);
        self.wiring.hold_steppers(false);
        monitor::progress(PROGRESS, 1.0);
        // A kernel's refused store came before whatever else went wrong.
        self.runtime.settle().and(result)
    }
}

impl Run<'_> {
    fn end(&self) -> Time {
        self.simulation.stop_at.get().map_or(self.span[1], |stop| stop.min(self.span[1]))
    }

    fn enqueue(&mut self, number: usize) {
        let task = &self.tasks[number];
        let phase = |time| self.split.as_ref().map_or((0, 0), |split| split.phase(task, time));
        self.queue.extend(task.next.get().map(|time| Reverse((phase(time), time, task.stage, number))));
    }

    fn fill_queue(&mut self) {
        self.queue.clear();
        (0..self.tasks.len()).for_each(|number| self.enqueue(number));
    }

    /// When the next task is due, unless that is past the end.
    fn next(&self) -> Option<(Phase, Time)> {
        let &Reverse((phase, time, stage, _)) = self.queue.peek()?;
        ((time, stage) <= (self.end(), Stage::Checkpoint)).then_some((phase, time))
    }

    fn all(&mut self, resumes: bool) -> Result<()> {
        let (simulation, split, mut due) = (self.simulation, self.split.clone(), Vec::new());
        let iteration = split
            .as_deref()
            .filter(|own| !own.guesses.borrow().is_empty())
            .and_then(|own| Some((own, own.iteration?)));
        self.fill_queue();
        if !resumes {
            self.feed(false)?;
        }
        while let Some((phase, time)) = self.next() {
            match iteration {
                Some((split, settings))
                    if phase.1 > 0 && split.window.0 * (phase.0 + 1) > simulation.now().0 =>
                {
                    self.iterate(split, settings, phase.0)?
                }
                _ => self.instant(phase, time, &mut due)?,
            }
            if simulation.runtime.ranks.hear(monitor::should_yield())? {
                self.pause(Pause::Slice)?;
            }
        }
        simulation.members().iter().try_for_each(|member| self.bring(member, self.end()))?;
        simulation.clock.set(self.end());
        self.pause(Pause::End)
    }

    fn instant(&mut self, phase: Phase, time: Time, due: &mut Vec<(usize, Rc<Task>)>) -> Result<()> {
        due.clear();
        while let Some(Reverse((.., number))) =
            self.queue.peek_mut().filter(|next| (next.0.0, next.0.1) == (phase, time)).map(PeekMut::pop)
        {
            due.push((number, self.tasks[number].clone()));
        }
        // The engines step first, so that a pause falls before an instant's tasks or after them.
        for (_, task) in due.iter().filter(|(_, task)| task.next.get() == Some(time)) {
            task.needs
                .borrow()
                .iter()
                .filter(|member| task.leads(member).is_none())
                .try_for_each(|member| self.bring(member, time))?;
        }
        for (number, task) in due {
            if task.next.get() == Some(time) && (time, task.stage) <= (self.end(), Stage::Checkpoint) {
                self.perform(task, time)?;
                self.enqueue(*number);
            }
        }
        Ok(())
    }

    /// Takes a window's turns again and again, from the same state, until the guesses at its end are right.
    fn iterate(&mut self, split: &Split, settings: Iteration, window: i128) -> Result<()> {
        let (simulation, [start, end]) =
            (self.simulation, [window, window + 1].map(|own| Time(own * split.window.0)));
        split.members.iter().try_for_each(|member| self.bring(member, start))?;
        simulation.clock.set(start);
        let tasks: Vec<_> = self
            .tasks
            .iter()
            .filter(|task| task.turn.get() != Turn::Boundary && task.activity.can_repeat())
            .cloned()
            .collect();
        let is_used = |member: &Rc<Member>| {
            tasks.iter().any(|task| task.needs.borrow().iter().any(|own| Rc::ptr_eq(own, member)))
        };
        let members: Vec<_> = simulation
            .members()
            .into_iter()
            .filter(|own| split.place_of(own).is_some() || is_used(own))
            .collect();
        let timed = |work: &mut dyn FnMut() -> Result<()>| simulation.runtime.timed("iterating", work);
        let (mut saved, mut solver, mut due) = (Vec::new(), Solver::new(settings), Vec::new());
        timed(&mut || {
            let all = members.iter().map(|own| own.save()).chain(tasks.iter().map(|own| own.save()));
            all.collect::<Result<_>>().map(|all| saved = all)
        })?;
        // A window that may be taken back has no pauses.
        let slice = monitor::yield_at(None);
        loop {
            while let Some((phase, time)) = self.next().filter(|(phase, _)| phase.0 == window) {
                self.instant(phase, time, &mut due)?;
            }
            split.members.iter().try_for_each(|member| self.bring(member, end))?;
            simulation.clock.set(end);
            if simulation
                .runtime
                .timed("iterating", || solver.has_converged(&simulation.runtime.ranks, split, end))?
            {
                break;
            }
            simulation.clock.set(start);
            timed(&mut || {
                members.iter().zip(&saved).try_for_each(|(member, own)| member.load(own.clone(), false))?;
                tasks
                    .iter()
                    .zip(&saved[members.len()..])
                    .try_for_each(|(task, own)| task.load(own.clone(), start))
            })?;
            self.fill_queue();
        }
        let ([windows, all, most], count) = (split.counts.get(), solver.count as u64);
        split.counts.set([windows + 1, all + count, most.max(count)]);
        monitor::yield_at(slice);
        Ok(())
    }

    /// A change within a turn waits for the next boundary, as does any for a member of the split.
    fn feed(&self, is_in_turn: bool) -> Result<()> {
        let waits = |member: &Rc<Member>| {
            let now = self.simulation.now();
            self.split.as_ref().is_some_and(|split| {
                is_in_turn || (split.place_of(member).is_some() && now.0 % split.window.0 != 0)
            })
        };
        self.simulation.wiring.feed_steppers(|member| !waits(member))
    }

    fn perform(&mut self, task: &Task, time: Time) -> Result<()> {
        let simulation = self.simulation;
        if simulation.clock.replace(time) != time {
            // A turn may come back to an instant whose actions have been done.
            simulation.coupled_at.set((task.stage != Stage::Refresh).then(|| simulation.edits()));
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
        self.feed(self.split.as_ref().is_some_and(|split| split.phase(task, time).1 > 0))?;
        simulation.runtime.poll()?;
        if task.stage == Stage::Checkpoint { self.pause(Pause::Checkpoint) } else { Ok(()) }
    }

    fn bring(&mut self, member: &Member, time: Time) -> Result<()> {
        // The end may come nearer on the way. Only an engine that runs ahead is asked to pass it.
        let is_within = time <= self.end();
        while !member.advance(if is_within { time.min(self.end()) } else { time })? {
            self.pause(Pause::Slice)?;
        }
        Ok(())
    }

    fn pause(&mut self, pause: Pause) -> Result<()> {
        let ranks = &self.simulation.runtime.ranks;
        let is_check_due = ranks.hear(Instant::now() >= self.next_check)?;
        let saves = ranks.any(self.supervisor.wants_to_save(pause))?;
        self.simulation.runtime.settle()?;
        if saves || pause == Pause::End || is_check_due {
            // What the engines have queued is no part of the check's cost.
            self.simulation.runtime.wait_for_gpu()?;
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
