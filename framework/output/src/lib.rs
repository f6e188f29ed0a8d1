//! What a run leaves behind: its folder, recordings, Zarr stores and the report.

mod disk;
mod folder;
mod manifest;
mod packed;
pub mod record;
mod report;
pub mod zarr;

pub use folder::RunFolder;
pub use manifest::{FileRecord, Manifest, Outcome, PluginRecord, Setting};
pub use report::{Contour, Levels, Plot, Style, Wire, Wiring};
