//! The host: it loads plugins, keeps their data and drives the device. It knows no physics.

pub mod binding;
pub mod cache;
pub mod device;
mod field;
mod instance;
pub mod monitor;
mod plugin;
mod runtime;
mod store;

pub use field::FieldData;
pub use instance::Instance;
pub use plugin::{EngineType, Origin, Plugin, Registry, user_plugin_folder};
pub use runtime::{Runtime, Usage};
