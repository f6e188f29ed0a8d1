//! Copies of a field for another thread to write, taken without waiting for the device.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::mpsc::{Receiver, Sender, channel};

use consort_sdk::{Array, ElementType, Result};

use super::{Expression, Pass, Scratch};
use crate::device::Wait;
use crate::store::Storage;

/// Smaller frames are copied at once, and queue up as plain memory.
const SMALL_BYTES: usize = 256 << 10;
/// What a recorder's buffers may take, though it always has two.
const BUDGET_BYTES: usize = 512 << 20;
const MOST_BUFFERS: usize = 4;

/// A few buffers that take turns. When all are being written, the run waits for one.
pub struct Frames {
    buffers: RefCell<Vec<Storage>>,
    returns: (Sender<usize>, Receiver<usize>),
    writer: RefCell<Option<(Pass, Rc<Scratch>)>>,
}

/// One frame's bytes. Dropping it frees their buffer for another.
pub struct Lease(Held);

enum Held {
    Copied(Vec<u8>),
    /// All ranks' values, which only rank 0 has.
    Spooled(Option<Array>),
    Lent {
        address: usize,
        len: usize,
        wait: Option<Wait>,
        buffer: usize,
        owner: Sender<usize>,
    },
}

impl Lease {
    pub fn size(&self) -> usize {
        match &self.0 {
            Held::Copied(bytes) => bytes.len(),
            Held::Spooled(all) => all.as_ref().map_or(0, |all| all.bytes().len()),
            Held::Lent { len, .. } => *len,
        }
    }

    /// Waits until they have arrived.
    pub fn bytes(&mut self) -> Result<&[u8]> {
        match &mut self.0 {
            Held::Copied(bytes) => Ok(bytes),
            Held::Spooled(all) => Ok(all.as_ref().map_or(&[], Array::bytes)),
            Held::Lent { address, len, wait, .. } => {
                wait.take().map_or(Ok(()), |wait| wait())?;
                // SAFETY: `Frames` neither uses nor frees the buffer until this lease has been dropped.
                Ok(unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(*address), *len) })
            }
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = self.bytes();
        if let Held::Lent { buffer, owner, .. } = &self.0 {
            let _ = owner.send(*buffer);
        }
    }
}

impl Default for Frames {
    fn default() -> Self {
        let (buffers, writer) = Default::default();
        Self { buffers, returns: channel(), writer }
    }
}

impl Frames {
    /// The memory that frames of a size take on each side.
    pub fn memory(frame_bytes: usize) -> usize {
        frame_bytes
            * if frame_bytes < SMALL_BYTES { 1 } else { (BUDGET_BYTES / frame_bytes).clamp(2, MOST_BUFFERS) }
    }

    /// Sets what it takes, and in which type. Its buffers are made now, since that stalls a device.
    pub fn aim_at(&self, expression: &Expression, element: ElementType) -> Result<()> {
        let (writer, runtime) = (expression.writer(element)?, &expression.over().member.runtime);
        let (bytes, mut buffers) = (writer.1.bytes()?, self.buffers.borrow_mut());
        while bytes >= SMALL_BYTES
            && runtime.ranks.is_first()
            && !expression.over().is_partitioned()
            && buffers.len() < Self::memory(bytes) / bytes
        {
            let storage = Storage::new(runtime, "a recorder's buffer");
            let buffer = storage.sized(bytes)?;
            runtime.store().make_ready(buffer)?;
            let _ = self.returns.0.send(buffers.len());
            buffers.push(storage);
        }
        self.writer.replace(Some(writer));
        Ok(())
    }

    pub fn take(&self) -> Result<Lease> {
        let writer = self.writer.borrow();
        let (pass, scratch) = writer.as_ref().expect("frames are aimed before they are taken");
        let (runtime, buffers) = (pass.runtime(), self.buffers.borrow());
        if buffers.is_empty() {
            pass.run()?;
            let (buffer, mut bytes) = (scratch.buffer()?, vec![0; scratch.bytes()?]);
            runtime.store().peek(buffer, 0, &mut bytes)?;
            let rows = scratch
                .portion()?
                .map(|own| own.rows(scratch.element, &[scratch.width], &bytes))
                .transpose()?;
            return rows
                .map_or(Ok(Held::Copied(bytes)), |rows| runtime.ranks.spool(&rows).map(Held::Spooled))
                .map(Lease);
        }
        let number = runtime
            .timed("waiting for the disk", || self.returns.1.recv())
            .expect("it keeps a sender itself");
        // From here the lease hands the buffer back, whatever fails.
        let mut lease = Lease(Held::Lent {
            address: 1,
            len: 0,
            wait: None,
            buffer: number,
            owner: self.returns.0.clone(),
        });
        scratch.storage.swap(&buffers[number]);
        let filled = pass.run().and_then(|()| scratch.buffer());
        scratch.storage.swap(&buffers[number]);
        let (buffer, mut store) = (filled?, runtime.store());
        // SAFETY: the buffer is used again only once the lease, which waits, has sent its number back.
        let (bytes, copy) = unsafe { store.lend(buffer) }?;
        if let Held::Lent { address, len, wait, .. } = &mut lease.0 {
            (*address, *len, *wait) = (bytes.as_ptr().expose_provenance(), bytes.len(), copy);
        }
        Ok(lease)
    }
}

impl Drop for Frames {
    fn drop(&mut self) {
        self.returns.1.iter().take(self.buffers.get_mut().len()).for_each(drop);
    }
}
