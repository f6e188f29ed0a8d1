//! What a pass computes for each element of a support: a graph without branches or loops, which
//! becomes one CUDA kernel or runs in blocks on the CPU.
//!
//! Every number is an `f64`, as in the interpreter, and nothing is fused or reordered. So the four
//! operations and square roots give the same bits everywhere. The one exception is a program of two points
//! on a GPU, which computes with 32-bit values in 32 bits.
//!
//! The host compiles scripts' closures to it. An engine may use it too: a [`Sheet`] for its own element-wise
//! work, and a [`pairs::PairFunction`] for a closure that it takes as a parameter.

pub mod bins;
mod counts;
pub mod cpu;
pub mod cuda;
mod functions;
pub mod gather;
mod graph;
mod layout;
pub mod pairs;
mod sheet;
mod value;
pub mod weights;

pub use functions::{Binary, Unary};
pub use graph::{Graph, Node, Op, Program, Store};
pub use layout::{Domain, Flaw, Layout, Misfit};
pub use sheet::{Bound, Runner, Sheet};
pub use value::{Operand, Val};
