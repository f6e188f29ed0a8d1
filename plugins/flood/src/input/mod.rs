//! A script's values as plain numbers on a domain.

pub mod cover;
mod meshing;
pub mod place;
pub mod raster;
mod segments;
pub mod series;
pub mod terrain;

use consort_geo::Crs;
use consort_sdk::units::Unit;
use consort_sdk::{Error, Given, Result};

pub fn unit(text: &str) -> Unit {
    Unit::parse(text).expect("the engine's own units are sound")
}

/// Says which parameter an error is about.
pub fn named(name: &'static str) -> impl Fn(Error) -> Error {
    move |error| error.within(format!("`{name}`")).parameter(name)
}

/// The system of a mesh or a feature.
pub fn crs_of(given: &Given) -> Result<Option<Crs>> {
    match given.get("crs") {
        Some(Given::Text(text)) => Crs::parse(text).map(Some),
        other => other.map_or(Ok(None), |other| Err(other.mismatch("the name of a CRS"))),
    }
}

/// How many numbers each row of an array, or of a list of lists, has.
pub fn row_width(given: &Given) -> usize {
    match given {
        Given::Numbers { values, .. } => values.shape().last().copied().unwrap_or(1),
        Given::List(items) => match items.first() {
            Some(first @ (Given::List(_) | Given::Numbers { .. })) => {
                if items.iter().all(|own| row_width(own) == row_width(first)) { row_width(first) } else { 0 }
            }
            _ => items.len(),
        },
        _ => 1,
    }
}
