//! Gaussian cube files: a map and its atoms, in atomic units.

mod read;
mod write;

use consort_sdk::Result;
use consort_sdk::units::Unit;

pub use read::{Cube, read};
pub use write::write;

use crate::vector::angstrom;

/// In Å.
fn bohr() -> Result<f64> {
    Ok(Unit::parse("bohr")?.factor_to(&angstrom())?)
}
