//! Halos: parts of buffers that go between ranks while the GPU works on.
//!
//! A part leaves only when its rank next sends or waits, by which time the engine has queued its interior. It goes
//! through pinned memory, unless the MPI takes the GPU's addresses.

use consort_abi::{Handle, Parcel, access};
use consort_sdk::{Error, Result};

use super::{Mpi, Team};
use crate::Runtime;
use crate::store::Ticket;

#[derive(Default)]
pub(crate) struct Outgoing {
    /// Each buffer with its ticket, and its parts.
    waiting: Vec<(Handle, Ticket, Vec<Parcel>)>,
    /// The sends that an MPI makes from a buffer on the device.
    requests: Vec<(Handle, usize)>,
}

fn range(parcel: &Parcel) -> std::ops::Range<usize> {
    parcel.offset..parcel.offset.saturating_add(parcel.bytes)
}

impl Runtime {
    fn direct(&self) -> Option<&Mpi> {
        self.ranks.link.as_ref().and_then(|own| own.direct())
    }

    fn check_parcels(&self, buffer: Handle, parcels: &[Parcel]) -> Result<()> {
        if self.store().is_recording() {
            return Err(Error::failed("an engine exchanged parcels inside a graph"));
        }
        let size = self.store().make_mailbox(buffer)?;
        let are_within = parcels.iter().all(|own| range(own).end <= size);
        are_within.then_some(()).ok_or_else(|| Error::failed("a parcel reaches past its buffer"))
    }

    pub(crate) fn start_exchange(&self, outbox: Handle, parcels: &[Parcel]) -> Result<()> {
        self.check_parcels(outbox, parcels)?;
        if self.store().is_on_device(outbox)? {
            let ticket =
                if self.direct().is_some() { self.store().ticket() } else { self.store().post(outbox) }?;
            self.outgoing.borrow_mut().waiting.push((outbox, ticket, parcels.to_vec()));
            return Ok(());
        }
        self.send_parcels()?;
        let mut store = self.store();
        let bytes = store.on_host(outbox, access::READ)?;
        parcels
            .iter()
            .filter(|own| own.bytes > 0)
            .try_for_each(|own| self.ranks.send(own.rank, &bytes[range(own)]))
    }

    /// It comes before any other message of an engine's, so that all keep their order.
    pub(crate) fn send_parcels(&self) -> Result<()> {
        let waiting = std::mem::take(&mut self.outgoing.borrow_mut().waiting);
        let mut waiting = waiting.into_iter();
        let sent =
            waiting.try_for_each(|(outbox, ticket, parcels)| self.send_outbox(outbox, ticket, &parcels));
        waiting.for_each(|(_, ticket, _)| self.store().discard(ticket));
        sent
    }

    fn send_outbox(&self, outbox: Handle, ticket: Ticket, parcels: &[Parcel]) -> Result<()> {
        let (mut store, mut parcels) = (self.store(), parcels.iter().filter(|own| own.bytes > 0));
        let Some(mpi) = self.direct() else {
            let bytes = store.collect(outbox, ticket)?;
            return parcels.try_for_each(|own| self.ranks.send(own.rank, &bytes[range(own)]));
        };
        store.redeem(ticket)?;
        let address = store.on_device(outbox, access::READ)?;
        parcels.try_for_each(|own| {
            self.ranks.count_sent(own.bytes);
            // An empty message says that the bytes follow, where a verdict would say that they do not.
            self.ranks.send(own.rank, &[])?;
            // SAFETY: the parcel was checked, and the engine leaves it alone until `finish_exchange` has waited.
            let request = unsafe { mpi.send_from_device(own.rank, address + own.offset as u64, own.bytes) }?;
            self.outgoing.borrow_mut().requests.push((outbox, request));
            Ok(())
        })
    }

    /// Forgets the parcels of a call that has failed.
    pub(crate) fn abandon_parcels(&self) {
        self.outgoing.take().waiting.into_iter().for_each(|(_, ticket, _)| self.store().discard(ticket));
    }

    pub(crate) fn finish_exchange(&self, outbox: Handle, inbox: Handle, parcels: &[Parcel]) -> Result<()> {
        self.check_parcels(inbox, parcels)?;
        self.send_parcels()?;
        let (mut store, direct) = (self.store(), self.direct());
        for own in parcels.iter().filter(|own| own.bytes > 0) {
            match (self.ranks.receive(own.rank)?, direct) {
                (bytes, _) if bytes.len() == own.bytes => {
                    store.on_host(inbox, access::OVERWRITE)?[range(own)].copy_from_slice(&bytes)
                }
                (bytes, Some(mpi)) if bytes.is_empty() => {
                    let address = store.on_device(inbox, access::OVERWRITE)? + own.offset as u64;
                    // The library works outside our stream, on which the buffer may just have been cleared or read.
                    store.synchronize()?;
                    // SAFETY: the parcel was checked, and the device is idle.
                    unsafe { mpi.receive_on_device(own.rank, address, own.bytes) }?;
                }
                _ => {
                    return Err(Error::failed(format!(
                        "the parcel from rank {} has the wrong size",
                        own.rank
                    )));
                }
            }
        }
        let mut outgoing = self.outgoing.borrow_mut();
        let mut requests = outgoing.requests.extract_if(.., |own| own.0 == outbox);
        requests.try_for_each(|(_, request)| direct.map_or(Ok(()), |mpi| mpi.wait(request)))
    }
}
