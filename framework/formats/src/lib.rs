//! Plain data (arrays, tables, trees of them) and the files that hold it.

mod array;
pub mod beside;
pub mod cell;
pub mod csv;
pub mod cube;
mod datum;
pub mod dx;
pub mod file;
pub mod geojson;
pub mod json;
mod make;
mod map;
pub mod memory;
pub mod mesh;
pub mod mrc;
pub mod npy;
pub mod number;
pub mod peka2d;
pub mod pqr;
pub mod raster;
pub mod selection;
mod statistics;
pub mod structure;
mod table;
pub mod text;
pub mod trajectory;
pub mod tree;
pub mod vector;
mod words;

pub use array::{Array, Data, Label, same_nodes, strided_offsets};
pub use datum::{Datum, Quantity};
pub use statistics::{Extremes, Statistics};
pub use table::Table;
