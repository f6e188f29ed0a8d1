//! Dimensions, units and the one table of physical constants.
//!
//! ```
//! use consort_units::Unit;
//! let volts = Unit::parse("e/A")?.factor_to(&Unit::parse("V")?)?;
//! assert!((volts - 14.39964547).abs() < 1e-8);
//! # Ok::<(), consort_units::UnitError>(())
//! ```

pub mod constants;
mod dimension;
mod parse;
mod symbols;
mod unit;

pub use dimension::Dimension;
pub use symbols::suffixes;
pub use unit::Unit;

/// Why a unit could not be read or converted.
#[derive(Clone, Debug, PartialEq)]
pub struct UnitError {
    pub message: String,
    pub help: Option<String>,
}

impl UnitError {
    fn new(message: String, help: impl Into<String>) -> Self {
        Self { message, help: Some(help.into()) }
    }
}

/// The candidate most like a misspelt `name`, if any is close.
pub fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let allowed = (name.chars().count() / 3).max(1);
    candidates
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&name, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, candidate)| distance <= allowed && distance < candidate.chars().count())
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}
