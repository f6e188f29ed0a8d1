//! `msm`: electrostatic potentials by multilevel summation (Hardy and others, J. Chem. Phys. 144,
//! 114112, 2016). Lengths are in Å, charges in e and potentials in e/Å.
//!
//! `plan` chooses the parameters for one set of targets. `reference`, `cpu` and `gpu` carry a plan
//! out, and `evaluation` measures the result against the exact sum.

#![cfg_attr(test, allow(dead_code))]

mod average;
mod cell;
mod cpu;
mod engine;
mod evaluation;
mod ewald;
mod geometry;
mod gpu;
mod interaction;
mod ions;
mod kernel;
mod lattice;
mod model;
mod params;
mod plan;
mod reference;
mod series;
mod setup;
mod spline;
mod tables;

// The unit tests would otherwise compile all of it again.
#[cfg(not(test))]
consort_sdk::export_plugin!("msm", engine::Msm);
