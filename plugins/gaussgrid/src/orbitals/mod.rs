//! The `orbitals` engine: a wavefunction's fields, exact at each point of a grid or a list.

mod engine;
mod esp;
mod fields;
mod params;
mod repair;
mod targets;
mod wavefunction;

pub use engine::Orbitals;
