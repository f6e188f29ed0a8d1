//! The host: it loads plugins, keeps their data, drives the device and keeps the time. It knows no physics.

pub mod binding;
pub mod cache;
pub mod checkpoint;
pub mod couple;
pub mod device;
mod field;
pub mod given;
mod instance;
mod linear;
pub mod mapping;
mod member;
pub mod monitor;
mod own;
pub mod pass;
mod peaks;
mod plugin;
pub mod ranks;
mod runtime;
mod store;
pub mod time;
mod timings;

pub use field::FieldData;
pub use instance::Instance;
pub use member::{Elements, Member};
pub use own::element_for;
pub use peaks::Rates;
pub use plugin::{EngineType, Origin, Plugin, Registry, check_name, user_plugin_folder};
pub use runtime::{Runtime, Usage};
