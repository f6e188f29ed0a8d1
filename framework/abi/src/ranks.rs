//! The host's extension for engines that split their work among ranks.
//!
//! Every rank runs the same script, so each call on such an engine comes on all ranks, in the same order. Messages
//! from one rank to another arrive in the order in which they were sent, whichever function sent them. If a rank
//! fails, the functions that wait for it fail too.

use crate::{Context, Handle, Status};

/// The name and revision under which the host's `extension` gives a [`RanksTable`].
pub const RANKS: (&str, u32) = ("consort.ranks", 1);

/// Some bytes of a buffer, and the rank that they go to or come from.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Parcel {
    pub rank: usize,
    pub offset: usize,
    pub bytes: usize,
}

#[repr(C)]
pub struct RanksTable {
    /// Stores this rank's number, and how many there are. An instance that calls it in `create` lives on every
    /// rank, and any other only on rank 0. For one that has joined, `should_yield` waits for all ranks.
    pub join: unsafe extern "C" fn(context: Context, rank: *mut usize, count: *mut usize) -> Status,
    /// Sends a copy of some bytes, without waiting.
    pub send: unsafe extern "C" fn(context: Context, to: usize, data: *const u8, bytes: usize) -> Status,
    /// Waits for a rank's next message, and lends it until the next call of this.
    pub receive: unsafe extern "C" fn(
        context: Context,
        from: usize,
        data: *mut *const u8,
        bytes: *mut usize,
    ) -> Status,
    /// Sends parts of a buffer, as the work queued so far leaves them. Work that is queued next overlaps that,
    /// and must leave the buffer alone until `finish_exchange`. Neither may be called inside a graph.
    pub start_exchange: unsafe extern "C" fn(
        context: Context,
        outbox: Handle,
        parcels: *const Parcel,
        count: usize,
    ) -> Status,
    /// Waits for the parts of `inbox`, whose other bytes are lost.
    pub finish_exchange: unsafe extern "C" fn(
        context: Context,
        outbox: Handle,
        inbox: Handle,
        parcels: *const Parcel,
        count: usize,
    ) -> Status,
}
