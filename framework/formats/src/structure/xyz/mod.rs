//! XYZ files, plain and extended.

mod comment;
mod read;
mod write;

pub use read::{cell, read};
pub use write::write;

/// The key under which Consort notes the properties' units, for which the format has no place.
const UNITS: &str = "consort_units";

const AXES: [&str; 3] = ["x", "y", "z"];
