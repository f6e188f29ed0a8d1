//! `sim.trial`: a stretch of a script after which the simulation is as it was, and no frame has been written.

use std::rc::Rc;

use consort_formats::Datum;
use consort_host::monitor::Shield;
use consort_sdk::{Error, Fault, Result};
use rhai::Dynamic;

use super::Sim;
use super::simulation::method;
use crate::bindings::{Bindings, Call};
use crate::closure::{Closure, Hold};

pub fn register(bindings: &mut Bindings) {
    method(bindings, "trial", 1..=1, trial);
}

/// The way back is part of the simulation, and not of the journal, which would grow by a state for each trial.
fn trial(call: &Call, simulation: &Rc<Sim>, arguments: &[&mut Dynamic]) -> Result<Dynamic> {
    let session = call.session;
    session.may_arrange("start a trial")?;
    let closure = Closure::new(call, arguments[1], Hold::Weakly(simulation), 0)?;
    if simulation.is_on_trial.get() {
        return Err(Error::input("this simulation is in a trial already"));
    }
    session.once("trial", || {
        simulation.before_trial.replace(simulation.snapshot()?);
        Ok(Datum::Null)
    })?;
    simulation.is_on_trial.set(true);
    session.trials.set(session.trials.get() + 1);
    let result = closure.call(&[]);
    session.trials.set(session.trials.get() - 1);
    simulation.is_on_trial.set(false);
    let ends_script = |error: &Error| error.fault == Fault::Cancelled || session.is_fatal.get();
    if session.is_restartable && result.as_ref().is_err_and(ends_script) {
        return result;
    }
    let returned = simulation.moving("the end of a trial", || {
        let (branch, has_frames, _whole) =
            (simulation.branch.get(), simulation.has_frames.get(), Shield::raise());
        simulation.restore(simulation.before_trial.take())?;
        simulation.branch.set(branch);
        simulation.has_frames.set(has_frames);
        Ok(Datum::Null)
    });
    result.and_then(|value| returned.map(|_| value))
}
