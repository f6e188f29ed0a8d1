//! When a task is due.

use std::fmt;

use consort_sdk::{Error, Result, Time};

#[derive(Clone, Debug, PartialEq)]
pub enum Timing {
    /// At `from` and each period after it. Without `from`, at the period's multiples.
    Every { period: Time, from: Option<Time>, until: Option<Time> },
    /// At some rising times, and again after each `repeat`, which is longer than they span.
    At { times: Vec<Time>, repeat: Option<Time> },
}

impl Timing {
    pub fn every(period: Time) -> Self {
        Self::Every { period, from: None, until: None }
    }

    pub(crate) fn never() -> Self {
        Self::At { times: Vec::new(), repeat: None }
    }

    /// The first time that is not before `time`.
    pub fn at_or_after(&self, time: Time) -> Option<Time> {
        match *self {
            Self::Every { period, from, until } => {
                let start = from.unwrap_or_default();
                Some(start + round_up(Time((time - start).0.max(0)), period))
                    .filter(|&next| until.is_none_or(|until| next <= until))
            }
            Self::At { ref times, repeat } => {
                let first = *times.first()?;
                let shift = repeat
                    .map_or(Time::ZERO, |repeat| Time((time - first).0.div_euclid(repeat.0) * repeat.0));
                let next = times.get(times.partition_point(|&own| own + shift < time)).copied();
                next.or(repeat.map(|repeat| first + repeat)).map(|next| next + shift)
            }
        }
    }

    pub fn after(&self, time: Time) -> Option<Time> {
        self.at_or_after(time + Time(1))
    }

    /// Refuses times from `now` on that are no multiples of a grain.
    pub(super) fn check(&self, now: Time, grain: &Grain) -> Result<()> {
        match self {
            Self::Every { period, from, .. } => {
                grain.check("the period", *period)?;
                from.map_or(Ok(()), |from| grain.check("the start", from))
            }
            Self::At { times, repeat } => {
                let mut coming = times.iter().filter(|&&time| time >= now || repeat.is_some());
                coming.try_for_each(|&time| grain.check("the time", time))?;
                repeat.map_or(Ok(()), |repeat| grain.check("the repeat", repeat))
            }
        }
    }
}

pub(super) fn round_up(time: Time, grain: Time) -> Time {
    Time((time.0 + grain.0 - 1).div_euclid(grain.0) * grain.0)
}

/// Something can be had only at the multiples of this.
pub(super) struct Grain {
    pub time: Time,
    pub what: String,
    /// What one can do other than take a multiple.
    pub remedy: String,
}

impl Grain {
    pub fn new(time: Time, what: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { time, what: what.into(), remedy: remedy.into() }
    }

    pub fn of_step(time: Time, what: String) -> Self {
        Self::new(time, what, "choose a step that divides it")
    }

    pub fn check(&self, name: &str, time: Time) -> Result<()> {
        let Self { time: grain, what, remedy } = self;
        if time.0 % grain.0 == 0 {
            return Ok(());
        }
        let above = round_up(time, *grain);
        let nearest = if above == *grain {
            format!("the nearest is {above}")
        } else {
            format!("the nearest are {} and {above}", above - *grain)
        };
        Err(Error::input(format!("{name} {time} is no multiple of {grain}, {what}"))
            .help(format!("{nearest}; or {remedy}")))
    }
}

/// Their least common multiple, if the clock can count it.
pub(super) fn common_multiple(a: Time, b: Time) -> Option<Time> {
    let (mut x, mut y) = (a.0, b.0);
    while y != 0 {
        (x, y) = (y, x % y);
    }
    (a.0 / x).checked_mul(b.0).filter(|&multiple| multiple < i128::MAX / 8).map(Time)
}

impl fmt::Display for Timing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Every { period, from, until } => {
                write!(out, "every {period}")?;
                from.iter().try_for_each(|from| write!(out, " from {from}"))?;
                until.iter().try_for_each(|until| write!(out, " to {until}"))
            }
            Self::At { times, repeat } => {
                match &times[..] {
                    [] => write!(out, "on a change")?,
                    [first, _, _, .., last] => {
                        write!(out, "at {} times from {first} to {last}", times.len())?
                    }
                    few => {
                        write!(out, "at {}", few.iter().map(Time::to_string).collect::<Vec<_>>().join(", "))?
                    }
                }
                repeat.iter().try_for_each(|repeat| write!(out, ", again every {repeat}"))
            }
        }
    }
}
