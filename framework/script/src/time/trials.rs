//! `sim.trial`: a stretch of a script after which the simulation is as it was, and no frame has been written.
//!
//! To the journal a trial is one call, so only its value is kept, and a resumed script skips it. It must therefore leave
//! nothing else behind: no changed variable, no engine, and no random number used up.

use std::rc::Rc;

use consort_formats::Datum;
use consort_host::monitor::Shield;
use consort_sdk::{Error, Result};
use rhai::Dynamic;

use super::Sim;
use super::simulation::method;
use crate::bindings::{Bindings, Call};
use crate::closure::{Closure, Hold};
use crate::convert::{to_datum, to_dynamic};
use crate::session::Session;

pub fn register(bindings: &mut Bindings) {
    method(bindings, "trial", 1..=1, trial);
}

fn trial(call: &Call, simulation: &Rc<Sim>, arguments: &[&mut Dynamic]) -> Result<Dynamic> {
    let session = call.session;
    simulation.may_arrange("start a trial")?;
    let (closure, is_outermost) =
        (Closure::new(call, arguments[1], Hold::Weakly(simulation), 0)?, session.journal.is_outermost());
    if session.is_restartable {
        closure.remember();
    }
    let is_first = !simulation.has_run.replace(true);
    let work = || {
        let from = session.checkpoints.from.borrow().clone().filter(|_| is_first && is_outermost);
        from.map(|path| simulation.start_from_option(&path)).transpose()?;
        simulation.and_back(|| without_trace(session, || to_datum(&closure.call(&[])?)))
    };
    simulation.moving("trial", work).map(to_dynamic)
}

/// Forgets the simulations that some work makes, and the random numbers that it draws.
fn without_trace(session: &Session, work: impl FnOnce() -> Result<Datum>) -> Result<Datum> {
    let (all, streams) = (&session.checkpoints, session.streams.save());
    let (simulations, members, idle, was_in_run) = (
        all.simulations.borrow().len(),
        all.members.borrow().len(),
        session.if_idle.borrow().len(),
        all.is_in_run.get(),
    );
    session.trials.set(session.trials.get() + 1);
    let result = work();
    session.trials.set(session.trials.get() - 1);
    all.simulations.borrow_mut().truncate(simulations);
    all.members.borrow_mut().truncate(members);
    session.if_idle.borrow_mut().truncate(idle);
    all.is_in_run.set(was_in_run);
    session.streams.load(streams).and(result)
}

impl Sim {
    /// Refuses what a callback cannot do, and a trial could not take back.
    pub fn may_arrange(&self, what: &str) -> Result<()> {
        if self.is_on_trial.get() {
            return Err(
                Error::input(format!("a trial cannot {what}")).help("do that once, before the trials")
            );
        }
        self.session.may_arrange(what)
    }

    fn and_back(&self, work: impl FnOnce() -> Result<Datum>) -> Result<Datum> {
        let (before, branch, has_frames) = (self.snapshot()?, self.branch.get(), self.has_frames.get());
        let living = self.session.checkpoints.living_simulations();
        let times: Vec<_> = living.iter().map(|own| own.core.now()).collect();
        self.is_on_trial.set(true);
        let result = work();
        self.is_on_trial.set(false);
        let _whole = Shield::raise();
        let returned = self.restore(before).map_err(|error| self.session.fatal(error));
        self.branch.set(branch);
        self.has_frames.set(has_frames);
        self.keeps_next.set(false);
        let value = result.and_then(|value| returned.map(|()| value))?;
        if living.iter().zip(times).any(|(own, time)| own.core.now() != time) {
            return Err(Error::input("a trial has run another simulation, which does not go back").help(
                "give the search the simulation that the objective runs, or make that inside the objective",
            ));
        }
        Ok(value)
    }
}
