//! The `gaussgrid` engine.
//!
//! A task is the product of two primitives on a pair of atoms: a polynomial times one Gaussian. Collocation expands
//! each task's part of the matrix into that polynomial, and each tile of a grid then sums the tasks that reach it.
//! Integration is the same chain backwards, through the moments of the potential.

mod blocks;
mod cpu;
mod engine;
mod gpu;
mod levels;
mod operator;
mod own;
mod pairs;
mod params;
mod plan;
mod state;
mod system;
mod tables;
mod transfer;

pub use blocks::{pack, unpack};
pub use engine::{GaussGrid, atom_fields};
pub use pairs::{Block, Pairs, bins};
pub use params::{Atoms, GridParams, Method};
pub use state::{State, Which, misfit};
pub use system::{Settings, System, name_for};
