//! Zarr stores that xarray opens unaided, and reading those that it writes.

mod read;
mod write;

pub use read::read;
pub use write::{Writer, write};

/// The group attribute that holds the version of our conventions.
const FORMAT_KEY: &str = "consort_format";
const FORMAT: u64 = 1;

/// The array attribute that holds its grid exactly, as JSON text. Coordinates only round to it.
const GRID_KEY: &str = "consort_grid";

const AXES: [&str; 3] = ["x", "y", "z"];
