//! Coordinate reference systems, and conversions between them.
//!
//! Projected coordinates are always held in metres, whatever the system's own unit, and geographic
//! ones in degrees, longitude first. Readers and writers of files convert.

mod crs;
mod definition;
mod epsg;
mod geokeys;
mod keywords;
mod transform;
mod wkt;

pub use crs::Crs;
pub use geokeys::{GeoKey, GeoKeys};
pub use transform::Transform;

/// In metres.
pub const US_SURVEY_FOOT: f64 = 1200.0 / 3937.0;
