//! `gaussgrid` takes matrices in a Gaussian basis to grids and back, and `orbitals` gives a wavefunction's fields.
//!
//! All is in atomic units.

mod basis;
mod cell;
mod files;
mod grid;
mod kernels;
mod lanes;
mod orbitals;
mod polynomial;

consort_sdk::export_plugin!("gaussgrid", grid::GaussGrid, orbitals::Orbitals);
