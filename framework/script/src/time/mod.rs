//! Simulations, and all that happens in time.

mod actions;
mod calendar;
mod couplings;
mod recorders;
mod series;
mod simulation;
mod snapshots;
mod trials;

use consort_formats::{Datum, Quantity};
use consort_host::time::Timing;
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result, Time};
use rhai::Dynamic;

use crate::bindings::Bindings;
use crate::convert::items;
pub use actions::OperationHandle;
pub use recorders::RecordingHandle;
pub use series::Series;
pub use simulation::{Sim, SimulationHandle};

pub use self::calendar::Calendar;
use self::calendar::{no_calendar, spell_date};

/// What may follow `sim.`.
pub const SIMULATION_WORDS: [&str; 26] = [
    "add",
    "grid",
    "points",
    "mesh",
    "every",
    "at",
    "when",
    "stop",
    "run",
    "couple",
    "split",
    "ledger",
    "record",
    "probe",
    "running",
    "watch",
    "checkpoint",
    "snapshot",
    "restore",
    "start_from",
    "trial",
    "time_of",
    "time",
    "date",
    "state",
    "stopped",
];

pub fn register(bindings: &mut Bindings) {
    for register in [
        simulation::register,
        actions::register,
        couplings::register,
        recorders::register,
        series::register,
        snapshots::register,
        trials::register,
    ] {
        register(bindings);
    }
}

thread_local! {
    static SECOND: Unit = Unit::parse("s").expect("the second is a unit");
}

fn second() -> Unit {
    SECOND.with(Unit::clone)
}

pub fn seconds(time: Time) -> Dynamic {
    Dynamic::from(Quantity { value: time.seconds(), unit: second() })
}

/// A value with a unit of time.
pub fn duration(datum: &Datum) -> Result<Time> {
    let Quantity { value, unit } = datum.quantity().map_err(|_| datum.mismatch("a time, such as 2.s"))?;
    Time::from_seconds(value * consort_host::binding::factor(&unit, &second(), Some(value))?)
}

fn period(datum: &Datum) -> Result<Time> {
    Some(duration(datum)?)
        .filter(|&period| period > Time::ZERO)
        .ok_or_else(|| Error::input(format!("a period must be at least an attosecond, and this is {datum}")))
}

impl Sim {
    /// A time, or a date on its calendar.
    fn instant(&self, datum: &Datum) -> Result<Time> {
        match datum {
            Datum::Text(text) => self.calendar.ok_or_else(no_calendar)?.time_of(text),
            other => duration(other),
        }
    }

    /// From the options `every`, `from` and `to`, or `at`.
    fn timing(&self, every: &Datum, from: &Datum, until: &Datum, at: &Datum) -> Result<Timing> {
        let optional = |datum: &Datum, name| {
            (*datum != Datum::Null)
                .then(|| self.instant(datum).map_err(|error| error.parameter(name)))
                .transpose()
        };
        match (every, optional(from, "from")?, optional(until, "to")?, at) {
            (Datum::Null, _, _, Datum::Null) => {
                Err(Error::input("nothing says when").help("give #{ every: period }"))
            }
            (_, Some(from), Some(until), _) if until < from => {
                Err(Error::input("`to` comes before `from`").parameter("to"))
            }
            (_, from, until, Datum::Null) => Ok(Timing::Every {
                period: period(every).map_err(|error| error.parameter("every"))?,
                from,
                until,
            }),
            (Datum::Null, None, None, _) => {
                let mut times =
                    items(at).iter().map(|time| self.instant(time)).collect::<Result<Vec<_>>>()?;
                times.sort();
                times.dedup();
                match times.first().filter(|&&first| first < self.core.now()) {
                    Some(first) => {
                        Err(Error::input(format!("{first} is past: the time is {}", self.core.now())))
                    }
                    None => Ok(Timing::At { times, repeat: None }),
                }
            }
            _ => Err(Error::input("`at` goes without `every`, `from` and `to`")),
        }
    }
}
