//! Simulated seconds as dates, in UTC.

use consort_sdk::{Error, Result};
use jiff::{SignedDuration, Timestamp};

pub fn parse(text: &str) -> Result<Timestamp> {
    text.parse().map_err(|_| {
        Error::input(format!("`{text}` is not an instant")).help("write it as 2026-01-01T00:00:00Z")
    })
}

/// None beyond the years that a date can have. Microseconds hide the rounding of `seconds`.
pub fn date(start: Timestamp, seconds: f64) -> Option<Timestamp> {
    start.checked_add(SignedDuration::from_micros((seconds * 1e6).round() as i64)).ok()
}
