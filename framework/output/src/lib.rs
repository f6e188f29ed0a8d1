//! What a run leaves behind: its folder, Zarr stores and the report.

mod folder;
mod manifest;
mod report;
pub mod zarr;

pub use folder::RunFolder;
pub use manifest::{FileRecord, Manifest, Outcome, PluginRecord, Setting};
