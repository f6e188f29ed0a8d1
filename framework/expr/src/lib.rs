//! What a pass computes for each element of a support: a graph without branches or loops, which
//! becomes one CUDA kernel or runs in blocks on the CPU.
//!
//! Every number is an `f64`, as in the interpreter, and nothing is fused or reordered. So the four
//! operations and square roots give the same bits everywhere.

pub mod cpu;
pub mod cuda;
mod functions;
mod graph;
mod layout;

pub use functions::{Binary, Unary};
pub use graph::{Graph, Node, Op, Program, Store};
pub use layout::{Domain, Flaw, Layout, Misfit};
