//! The boundary between the Consort host and its plugins: types and tables, and no logic.
//!
//! `consort.h`, beside this crate's manifest, says the same in C.
//!
//! # Rules that hold for every call
//!
//! - **Ownership.** Every pointer is borrowed for the length of the call. Results go to a [`Reply`],
//!   which copies them, so no memory is freed by the side that did not allocate it.
//! - **Threads.** Calls on an instance never overlap. The host's functions may be called only from
//!   inside such a call and on its thread, except the three that say "any thread".
//! - **Failure.** A call that does not return [`Status::OK`] sends its reply a map with `message`
//!   and, if it has them, `help` and `parameter`. The host's functions keep theirs for `last_error`.
//! - **Growth.** Tables only gain functions at their end. Enumerations are plain integers, so an
//!   unknown value is an error and never undefined behaviour.

mod host;
mod linear;
mod plugin;
mod ranks;
mod value;

pub use host::*;
pub use linear::*;
pub use plugin::*;
pub use ranks::*;
pub use value::*;

/// The version of this boundary, as major and minor. A plugin loads if its major is the host's, and its minor no later.
/// The minor rises with each function, key or constant that is added.
pub const VERSION: [u32; 2] = [1, 0];

/// How a call ended.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Status(pub u32);

impl Status {
    pub const OK: Self = Self(0);
    /// The request was wrong. The instance stays usable.
    pub const REFUSED: Self = Self(1);
    /// The work failed. The instance stays usable.
    pub const FAILED: Self = Self(2);
    /// The callee broke its own rules. Only `destroy` may follow.
    pub const PANICKED: Self = Self(3);
    /// The device is lost, and the run ends.
    pub const DEVICE_FAULT: Self = Self(4);
    /// The user asked to stop.
    pub const CANCELLED: Self = Self(5);
}

/// Simulated time: a signed 128-bit count of attoseconds.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct RawTime {
    pub low: u64,
    pub high: i64,
}

/// Something that the host owns for an instance: a buffer, module, kernel or graph. Zero is none.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Handle(pub u64);
