//! Halos: parts of buffers that go between ranks while the GPU works on.
//!
//! A part leaves only when its rank next sends or waits, by which time the engine has queued its interior. It is copied
//! on the second stream to pinned memory, unless the MPI takes the GPU's addresses.

use consort_abi::{Handle, Parcel, access};
use consort_sdk::{Error, Result};

use super::Team;
use crate::Runtime;
use crate::device::Id;

#[derive(Default)]
pub(crate) struct Outgoing {
    /// Each buffer with the mark after which it is complete on the device, and its parts.
    waiting: Vec<(Handle, Id, Vec<Parcel>)>,
    /// The sends that an MPI makes from a buffer on the device.
    requests: Vec<(Handle, usize)>,
}

fn range(parcel: &Parcel) -> std::ops::Range<usize> {
    parcel.offset..parcel.offset.saturating_add(parcel.bytes)
}

impl Runtime {
    fn check_parcels(&self, buffer: Handle, parcels: &[Parcel]) -> Result<()> {
        let size = self.store().pin(buffer)?;
        let are_within = parcels.iter().all(|own| range(own).end <= size);
        are_within.then_some(()).ok_or_else(|| Error::failed("a parcel reaches past its buffer"))
    }

    pub(crate) fn start_exchange(&self, outbox: Handle, parcels: &[Parcel]) -> Result<()> {
        self.check_parcels(outbox, parcels)?;
        if self.store().is_on_device(outbox)? {
            let mark = self.store().device()?.mark()?;
            self.outgoing.borrow_mut().waiting.push((outbox, mark, parcels.to_vec()));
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
        for (outbox, mark, parcels) in waiting {
            let (mut store, direct) = (self.store(), self.ranks.link.as_ref().and_then(|own| own.direct()));
            let device = store.device()?;
            let sent = match direct {
                Some(mpi) => device.wait_for(mark).and_then(|()| {
                    let address = store.on_device(outbox, access::READ)?;
                    parcels.iter().filter(|own| own.bytes > 0).try_for_each(|own| {
                        self.ranks.count_sent(own.bytes);
                        // An empty message says that the bytes follow, where a verdict would say that they do not.
                        self.ranks.send(own.rank, &[])?;
                        // SAFETY: the parcel was checked, and the engine leaves it alone until `finish_exchange` has waited.
                        let request = unsafe {
                            mpi.send_from_device(own.rank, address + own.offset as u64, own.bytes)
                        }?;
                        self.outgoing.borrow_mut().requests.push((outbox, request));
                        Ok(())
                    })
                }),
                None => store.fetch_after(outbox, mark).and_then(|bytes| {
                    parcels
                        .iter()
                        .filter(|own| own.bytes > 0)
                        .try_for_each(|own| self.ranks.send(own.rank, &bytes[range(own)]))
                }),
            };
            device.free_mark(mark);
            sent?;
        }
        Ok(())
    }

    /// Forgets the parcels of a call that has failed.
    pub(crate) fn abandon_parcels(&self) {
        for (_, mark, _) in self.outgoing.take().waiting {
            self.store().device().iter().for_each(|device| device.free_mark(mark));
        }
    }

    pub(crate) fn finish_exchange(&self, outbox: Handle, inbox: Handle, parcels: &[Parcel]) -> Result<()> {
        self.check_parcels(inbox, parcels)?;
        self.send_parcels()?;
        let (mut store, direct) = (self.store(), self.ranks.link.as_ref().and_then(|own| own.direct()));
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
