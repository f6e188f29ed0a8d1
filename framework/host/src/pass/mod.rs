//! Passes over the elements of a support: compiled programs, bound to fields.
//!
//! A [`Formula`] is built node by node. An [`Expression`] is a formula with a result, which can be read,
//! reduced or recorded. Either makes a [`Pass`], which runs as one kernel or in blocks on the CPU.

mod expression;
mod formula;
mod frames;
mod geometry;
mod launch;
mod neighbours;
mod partition;
mod prelude;
mod reduce;
mod scratch;
mod stencil;
mod watch;

pub use expression::{Expression, Recipe};
pub use formula::{Formula, Reading, Source};
pub use frames::{Frames, Lease};
pub(crate) use geometry::sum;
pub use launch::Pass;
pub(crate) use neighbours::Neighbourhood;
pub use reduce::Reduction;
pub(crate) use scratch::{Extent, Scratch};
pub(crate) use stencil::Along;
pub use stencil::{Stencil, Weights};
pub(crate) use watch::Watch;
