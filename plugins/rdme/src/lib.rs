//! `rdme` samples the reaction-diffusion master equation on a lattice, and `pool` runs the same networks well mixed.
//!
//! Both get a [`network::Network`] from a script or from `files`. Every draw is a function of its place and time, and
//! all arithmetic is IEEE's, so that the devices give the same bits.

mod files;
mod lattice;
mod math;
mod network;
mod pool;
mod values;

#[global_allocator]
static ALLOCATOR: consort_sdk::HugePages = consort_sdk::HugePages;

consort_sdk::export_plugin!("rdme", lattice::Lattice, pool::Pool);
