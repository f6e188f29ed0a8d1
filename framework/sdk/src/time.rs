//! Simulated time, and how an engine moves through it.

use std::fmt;
use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use crate::manifest::Kind;
use crate::{Error, Param, Result, Value};

/// Simulated time, in attoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Time(pub i128);

/// How an engine's own steps fall.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stepping {
    /// It has no steps: its outputs follow from its inputs.
    #[default]
    Static,
    /// It stops only at multiples of this step, which never changes.
    Fixed(Time),
    /// It can land on any time.
    Adaptive,
}

impl Time {
    /// When an instance is made.
    pub const ZERO: Self = Self(0);
    /// Sums of a few times this long cannot overflow.
    const LONGEST_SECONDS: f64 = 1e19;

    /// The nearest `f64`.
    pub fn seconds(self) -> f64 {
        let (mut digits, mut exponent) = (self.0, 18);
        for zeros in [12, 6, 3, 2, 1] {
            if zeros <= exponent && digits % 10i128.pow(zeros) == 0 {
                (digits, exponent) = (digits / 10i128.pow(zeros), exponent - zeros);
            }
        }
        digits as f64 / 10i64.pow(exponent) as f64
    }

    /// Keeps 15 significant digits, so that 0.1 and 3 × 0.1 are the decimals that they look like.
    pub fn from_seconds(seconds: f64) -> Result<Self> {
        if seconds.is_nan() || seconds.abs() > Self::LONGEST_SECONDS {
            return Err(Error::input(format!("the clock cannot count {seconds:e} s")));
        }
        let text = format!("{seconds:.14e}").replace('.', "");
        let (digits, exponent) = text.split_once('e').expect("the format has an exponent");
        let digits: i128 = digits.parse().expect("the format has digits");
        Ok(Self(match exponent.parse::<i32>().expect("the exponent is whole") + 4 {
            shift @ 0.. => digits * 10i128.pow(shift as u32),
            shift => (digits as f64 / 10f64.powi(-shift)).round() as i128,
        }))
    }

    /// The longest step of 1, 2 or 5 × 10ᵏ s within `limit`, so that round periods are multiples of it.
    pub fn round_step(limit: f64) -> Result<Self> {
        let limit = Self::from_seconds(limit.min(Self::LONGEST_SECONDS))?.0;
        let decade = limit.checked_ilog10().map(|power| 10i128.pow(power));
        let decade = decade.ok_or_else(|| Error::input("the step would be under an attosecond"))?;
        Ok(Self(
            [5, 2].map(|factor| factor * decade).into_iter().find(|&step| step <= limit).unwrap_or(decade),
        ))
    }
}

impl Add for Time {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Time {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

/// Exactly, in the largest unit that keeps it short.
impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SECOND: i128 = 10i128.pow(18);
        for (name, seconds) in [("day", 86_400), ("h", 3_600), ("min", 60)] {
            if self.0 != 0 && self.0 % (seconds * SECOND) == 0 {
                return write!(out, "{} {name}", self.0 / (seconds * SECOND));
            }
        }
        let size = self.0.unsigned_abs();
        let units = [("s", 18), ("ms", 15), ("µs", 12), ("ns", 9), ("ps", 6)];
        let fitting = units.into_iter().find(|&(_, places)| size == 0 || size >= 10u128.pow(places));
        let (name, places) = fitting.unwrap_or(("fs", 3));
        let (whole, part) = (size / 10u128.pow(places), size % 10u128.pow(places));
        let text = format!("{whole}.{part:00$}", places as usize);
        let sign = if self.0 < 0 { "-" } else { "" };
        write!(out, "{sign}{} {name}", text.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        time.0.to_string()
    }
}

impl TryFrom<String> for Time {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

/// As a parameter it has the unit `s`. In a saved state it is exact: its attoseconds, as text.
impl Param for Time {
    fn kind() -> Kind {
        Kind::Number
    }

    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Text(text) => text.try_into().map_err(|_| Error::input("expected a count of attoseconds")),
            other => Self::from_seconds(f64::from_value(other)?),
        }
    }

    fn into_value(self) -> Value {
        Value::Text(self.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_are_exact() {
        let time = |seconds| Time::from_seconds(seconds).unwrap();
        assert_eq!(time(0.1 + 0.2), Time(3 * 10i128.pow(17)));
        assert_eq!(time(2e-18), Time(2));
        assert_eq!(time(-3.15576e16), Time(-315_576 * 10i128.pow(29)));
        assert!((1..100_000).all(|n| Time(n * 10i128.pow(15)).seconds() == n as f64 / 1000.0));
        assert!(Time::from_seconds(f64::INFINITY).is_err() && Time::from_seconds(f64::NAN).is_err());
        let shown = [0.0, 90.0, 7200.0, 0.0025, 1e-16].map(|seconds| time(seconds).to_string());
        assert_eq!(shown, ["0 s", "90 s", "2 h", "2.5 ms", "0.1 fs"]);
    }

    #[test]
    fn automatic_steps_round_down() {
        let steps = [0.019, 0.02, 4.99, 7.0, 1e-12].map(|limit| Time::round_step(limit).unwrap().seconds());
        assert_eq!(steps, [0.01, 0.02, 2.0, 5.0, 1e-12]);
        assert!(Time::round_step(1e-20).is_err());
    }
}
