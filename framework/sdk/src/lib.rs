//! Write an engine for Consort: implement [`Engine`], declare its parameters with
//! [`derive@Params`], and name it in [`export_plugin!`]. The crate must be a `cdylib`.
//!
//! ```
//! use consort_sdk::manifest::{EngineManifest, Field};
//! use consort_sdk::{Buffer, Contents, Engine, Host, Params, Result, Support, View};
//!
//! #[derive(Params)]
//! struct RampParams {
//!     /// Height of each step
//!     #[param(unit = "m", default = 0.2, above = 0.0)]
//!     rise: f64,
//! }
//!
//! struct Ramp(Buffer<f64>);
//!
//! impl Engine for Ramp {
//!     type Params = RampParams;
//!
//!     fn manifest() -> EngineManifest {
//!         EngineManifest::new("ramp", "Three steps").field(Field::output("height", "steps", "m", "Their heights"))
//!     }
//!     fn create(host: Host, params: RampParams) -> Result<Self> {
//!         Ok(Self(host.buffer_from("heights", &[1.0, 2.0, 3.0].map(|step| step * params.rise))?))
//!     }
//!     fn contents(&self) -> Contents {
//!         Contents::default().support("steps", Support::index(&[("step", 3)]))
//!     }
//!     fn field(&mut self, _name: &str) -> Result<View> {
//!         Ok(View::dense(&self.0, &[3]))
//!     }
//! }
//!
//! consort_sdk::export_plugin!("ramp", Ramp);
//! ```

#![deny(missing_docs)]

mod buffer;
mod element;
mod engine;
mod error;
#[doc(hidden)]
pub mod export;
mod given;
pub mod gpu;
mod host;
pub mod linear;
pub mod manifest;
mod pages;
mod parallel;
mod param;
pub mod random;
pub mod ranks;
#[doc(hidden)]
pub mod raw;
pub mod scan;
pub mod search;
pub mod simd;
pub mod sort;
mod strided;
pub mod sum;
mod support;
mod time;
mod value;
pub mod xml;

pub use buffer::{Buffer, View};
pub use bytemuck;
/// Makes an enum without data a parameter. Scripts spell its variants in `snake_case`.
pub use consort_sdk_derive::Choice;
/// Makes a struct a set of parameters. Each member's doc comment is its help, and
/// `#[param(..)]` takes `unit`, `default`, `min`, `max`, `above` and `changeable`.
pub use consort_sdk_derive::Params;
pub use consort_units as units;
pub use element::{Element, ElementType};
pub use engine::Engine;
pub use error::{Error, Fault, Result, byte_size, rounded};
pub use given::{AnyTable, Given, Named, unit_factor};
pub use host::Host;
pub use pages::HugePages;
pub use parallel::Progress;
pub use param::{Columns, Param, Params, Path, PerAxis};
pub use strided::{HostValues, Strided};
pub use support::{Centring, Contents, Grid, Points, Share, Support};
pub use time::{Stepping, Time};
pub use value::{Array, Value};
