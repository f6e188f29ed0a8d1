//! The extension for engines with partitions. Each `unsafe` block rests on the boundary's rule that pointers are valid for the call.

use std::cell::RefCell;

use consort_abi::{Context, Handle, Parcel, RanksTable, Status};
use consort_sdk::raw::slice;
use consort_sdk::{Error, Result};

use super::services::serve;
use crate::Runtime;
use crate::ranks::Team;

pub static TABLE: RanksTable = RanksTable { join, send, receive, start_exchange, finish_exchange };

thread_local! {
    static LENT: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

fn serve_joined(context: Context, work: impl FnOnce(&Runtime) -> Result<()>) -> Status {
    serve(context, |runtime| match runtime.joined.borrow().contains(&context.addr()) {
        true => work(runtime),
        false => Err(Error::failed("an engine wanted another rank without having joined them")),
    })
}

unsafe extern "C" fn join(context: Context, rank: *mut usize, count: *mut usize) -> Status {
    serve(context, |runtime| {
        runtime.joined.borrow_mut().insert(context.addr());
        // SAFETY: see the module.
        unsafe { (*rank, *count) = (runtime.ranks.rank(), runtime.ranks.count()) };
        Ok(())
    })
}

unsafe extern "C" fn send(context: Context, to: usize, data: *const u8, bytes: usize) -> Status {
    // SAFETY: see the module.
    let message = unsafe { slice(data, bytes) };
    serve_joined(context, |runtime| runtime.send_parcels().and_then(|()| runtime.ranks.send(to, message)))
}

unsafe extern "C" fn receive(
    context: Context,
    from: usize,
    data: *mut *const u8,
    bytes: *mut usize,
) -> Status {
    serve_joined(context, |runtime| {
        LENT.set(runtime.send_parcels().and_then(|()| runtime.ranks.receive(from))?);
        // SAFETY: see the module.
        LENT.with_borrow(|message| unsafe { (*data, *bytes) = (message.as_ptr(), message.len()) });
        Ok(())
    })
}

unsafe extern "C" fn start_exchange(
    context: Context,
    outbox: Handle,
    parcels: *const Parcel,
    count: usize,
) -> Status {
    // SAFETY: see the module.
    serve_joined(context, |runtime| runtime.start_exchange(outbox, unsafe { slice(parcels, count) }))
}

unsafe extern "C" fn finish_exchange(
    context: Context,
    outbox: Handle,
    inbox: Handle,
    parcels: *const Parcel,
    count: usize,
) -> Status {
    // SAFETY: see the module.
    serve_joined(context, |runtime| runtime.finish_exchange(outbox, inbox, unsafe { slice(parcels, count) }))
}
