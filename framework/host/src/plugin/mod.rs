//! Plugins: finding them, loading them, and calling across the boundary.

pub(crate) mod calls;
mod loader;
mod partitions;
mod registry;
pub(crate) mod services;
pub(crate) mod spread;
mod table;
mod validate;

pub use loader::{Origin, Plugin};
pub use registry::{EngineType, Registry, user_plugin_folder};
pub(crate) use validate::check_field;
pub use validate::check_name;
