//! Runs Rhai scripts. No other crate sees Rhai.

mod arithmetic;
mod arrays;
mod bindings;
mod convert;
mod diagnostic;
mod engines;
mod files;
mod maps;
mod maths;
mod molecules;
mod parameters;
mod quantities;
mod session;
mod sources;
mod statistics;
mod tables;
mod tokens;
mod trajectories;
mod utilities;

pub use diagnostic::Diagnostic;
pub use parameters::ScriptParameter;
pub use session::{Finished, Job, Mode, run};
