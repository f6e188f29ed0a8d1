//! Dates, and their times on a simulation's clock.

use consort_sdk::{Error, Result, Time};
use jiff::Timestamp;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Calendar {
    /// Since 1970, in UTC.
    pub start: Time,
    /// The start's own, which dates that have none share.
    offset: Time,
}

impl Calendar {
    pub fn starting(text: &str) -> Result<Self> {
        let start = date(text)?;
        Ok(Self { start, offset: on_the_wall(text).map_or(Time::ZERO, |wall| wall - start) })
    }

    /// What [`date`] gives for the start, written with an offset or without.
    pub fn epoch(self, has_offset: bool) -> Time {
        if has_offset { self.start } else { self.start + self.offset }
    }

    pub fn time_of(self, text: &str) -> Result<Time> {
        Ok(date(text)? - self.epoch(has_offset(text)))
    }
}

pub fn has_offset(text: &str) -> bool {
    text.trim().parse::<Timestamp>().is_ok()
}

fn since_1970(instant: Timestamp) -> Time {
    Time(instant.as_nanosecond() * 1_000_000_000)
}

/// A date's digits, as if they were UTC's.
fn on_the_wall(text: &str) -> Option<Time> {
    jiff::tz::Offset::UTC.to_timestamp(text.trim().parse().ok()?).ok().map(since_1970)
}

/// The time since 1970: in UTC if it has an offset, and else on its own clock.
pub fn date(text: &str) -> Result<Time> {
    text.trim().parse().ok().map(since_1970).or_else(|| on_the_wall(text)).ok_or_else(|| {
        Error::input(format!("\"{text}\" is not an ISO 8601 date"))
            .help("write it as 2026-03-01, 2026-03-01T14:30 or 2026-03-01T14:30:00+01:00")
    })
}

/// The inverse of [`date`].
pub fn spell_date(time: Time) -> Result<String> {
    let instant = Timestamp::from_nanosecond(time.0.div_euclid(1_000_000_000));
    instant.map(|instant| instant.to_string()).map_err(|_| Error::input("the date is past the year 9999"))
}

pub fn no_calendar() -> Error {
    Error::input("a date needs a simulation with a calendar")
        .help("make it with simulation(#{ start: \"2026-03-01\" })")
}
