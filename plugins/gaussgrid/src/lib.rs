//! `gaussgrid` takes matrices in a Gaussian basis to grids and back, `dft` solves Kohn and Sham's equations with
//! that, and `orbitals` gives a wavefunction's fields.
//!
//! All is in atomic units.

mod analytic;
mod axis;
mod basis;
mod bins;
mod boys;
mod cell;
mod dft;
mod files;
mod grid;
mod kernels;
mod lanes;
mod orbitals;
mod polynomial;
mod potentials;
mod vectors;

#[global_allocator]
static ALLOCATOR: consort_sdk::HugePages = consort_sdk::HugePages;

consort_sdk::export_plugin!("gaussgrid", grid::GaussGrid, dft::Dft, orbitals::Orbitals);
