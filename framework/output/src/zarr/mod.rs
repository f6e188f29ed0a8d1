//! Zarr stores that xarray opens unaided, and reading those that it writes.

mod growing;
mod read;
mod stack;
mod survey;
mod write;

use consort_formats::{Array, Data};
use consort_sdk::units::Unit;
use consort_sdk::{Grid, Result};
pub(crate) use growing::Growing;
pub use read::read;
pub use stack::{Dimension, stack};
pub use write::write;
pub(crate) use write::{Writer, attributes, key};

/// The group attribute that holds the version of our conventions.
const FORMAT_KEY: &str = "consort_format";
const FORMAT: u64 = 1;

/// The array attribute that holds its grid exactly, as JSON text. Coordinates only round to it.
const GRID_KEY: &str = "consort_grid";

pub(crate) const AXES: [&str; 3] = ["x", "y", "z"];

/// The positions along one of a grid's axes or, for a skewed grid, the indices.
fn coordinates(grid: &Grid, axis: usize) -> Result<Array> {
    let indices = 0..grid.counts[axis];
    let Some(spacing) = grid.spacing() else {
        return Ok(Array::column(Data::Integer(indices.map(|n| n as i64).collect())));
    };
    let positions = indices.map(|n| grid.origin[axis] + n as f64 * spacing[axis]);
    Ok(Array::column(Data::F64(positions.collect())).with_unit(Unit::parse(&grid.unit)?))
}
