//! The scheduler: one integer clock, and tasks that fall due on it.
//!
//! Tasks are done one at a time, by time, then [`Stage`], then the order in which they were added; a
//! [`Split`] orders them by its turns first. An engine is stepped only when a task needs it, and then in one stretch. All progress lies in the
//! members' clocks and the tasks' next times, so a run can be saved between any two instants or steps.

mod iteration;
mod operation;
mod run;
mod running;
mod simulation;
mod split;
mod task;
mod timing;

pub use iteration::{Acceleration, Iteration};
pub use operation::{Operation, Plan, Vigil};
pub use run::{Pause, Supervisor};
pub use running::Running;
pub use simulation::Simulation;
pub use split::{Scheme, Split};
pub use task::{Activity, Stage, Task, Turn};
pub use timing::Timing;
