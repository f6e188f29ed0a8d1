//! Mailboxes: the buffers that halos leave from and arrive in.
//!
//! A small halo costs less than the driver's calls that would copy it. So a kernel posts a small outbox to the host's
//! memory, where the host watches for it, and kernels read a small inbox where the host has put it.

use std::sync::atomic::{AtomicU64, Ordering::Acquire};
use std::time::{Duration, Instant};

use consort_abi::{Handle, access};
use consort_sdk::gpu::Source;
use consort_sdk::{Error, Result};

use super::{Argument, HostMemory, Step, Store, find};
use crate::device::{Address, Id};

/// A post holds up the stream, so more than this is copied beside it.
const MOST_MAPPED: usize = 256 << 10;
/// For how long the host watches for a post before it lets other threads have its core.
const SPIN: Duration = Duration::from_micros(100);
/// A device that has failed posts nothing, so after this long it is asked.
const PATIENCE: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct Posts {
    /// The kernel, and the word in which each post leaves its number.
    office: Option<(Handle, &'static AtomicU64)>,
    queued: u64,
}

impl Posts {
    fn has_arrived(&self, number: u64) -> bool {
        self.office.is_some_and(|(_, receipt)| receipt.load(Acquire) >= number)
    }
}

/// What is kept of a small mailbox.
#[derive(Default)]
pub(super) struct Mailbox {
    /// Where kernels reach the host's copy, once the device has been asked.
    mapped: Option<Option<Address>>,
    /// The post that follows the last kernel to use that copy.
    busy_until: Option<u64>,
}

/// The point in the device's queue at which an outbox is complete.
pub enum Ticket {
    /// It is then on the host too.
    Posted(u64),
    Marked(Id),
}

impl Store {
    /// Gives a buffer memory on the host that can be pinned, unless it has other memory already. It gives its size.
    pub fn make_mailbox(&mut self, handle: Handle) -> Result<usize> {
        let buffer = find(&mut self.buffers, handle)?;
        if buffer.host.is_none() && self.device.is_some() {
            buffer.host = HostMemory::pages(buffer.bytes.max(1));
            if buffer.host.is_some() {
                self.host_bytes += buffer.bytes as u64;
                buffer.mailbox = (1..=MOST_MAPPED).contains(&buffer.bytes).then(Mailbox::default);
            }
        }
        Ok(buffer.bytes)
    }

    /// Where the next kernel can reach the host's copy of a small mailbox, which is busy from then on.
    fn occupy(&mut self, handle: Handle) -> Result<Option<Address>> {
        let buffer = find(&mut self.buffers, handle)?;
        let (Some(mailbox), Some(device)) = (&buffer.mailbox, &self.device) else { return Ok(None) };
        let mapped = mailbox.mapped.unwrap_or_else(|| device.map(buffer.for_copy(&**device)));
        buffer.mailbox =
            Some(Mailbox { mapped: Some(mapped), busy_until: mapped.map(|_| self.posts.queued + 1) });
        Ok(mapped)
    }

    /// Waits until no kernel uses the host's copy. In a run of steps, the last post has shown that already.
    /// Where none has, the wait is for the whole stream, so the driver copies that mailbox from then on.
    pub(super) fn vacate(&mut self, handle: Handle) -> Result<()> {
        let is_busy =
            |own: &mut Mailbox| own.busy_until.is_some_and(|number| !self.posts.has_arrived(number));
        match self.buffers.get_mut(&handle).and_then(|own| own.mailbox.take_if(is_busy)) {
            Some(_) => self.synchronize(),
            None => Ok(()),
        }
    }

    /// As [`Store::on_device`], for one launch. A kernel that only reads a small inbox is given the host's copy.
    pub(super) fn for_launch(&mut self, handle: Handle, access: u32) -> Result<Address> {
        if access == access::READ {
            let lender = self.lender_of(handle);
            let buffer = find(&mut self.buffers, lender)?;
            let bytes = buffer.bytes as u64;
            if buffer.host_version > buffer.device_version
                && let Some(mapped) = self.occupy(lender)?
            {
                self.usage.uploaded += bytes;
                return Ok(mapped);
            }
        }
        self.on_device(handle, access)
    }

    /// A ticket for the work queued so far, which must be redeemed or discarded.
    pub fn ticket(&self) -> Result<Ticket> {
        self.device()?.mark().map(Ticket::Marked)
    }

    /// The same, and a small outbox starts on its way to the host.
    pub fn post(&mut self, outbox: Handle) -> Result<Ticket> {
        let Some(mapped) = self.occupy(outbox)? else { return self.ticket() };
        let (kernel, receipt) = match self.posts.office {
            Some(office) => office,
            None => {
                let source =
                    Source::default().file("host/post.cu", include_str!("../../../../kernels/host/post.cu"));
                let module = self.compile("host/post", source.text())?;
                let office = (self.kernel(module, "post")?, self.device()?.shared_word()?);
                *self.posts.office.insert(office)
            }
        };
        let (number, bytes) = (self.posts.queued + 1, self.size(outbox)? as u64);
        let words = [mapped, bytes, receipt.as_ptr() as u64, number].map(Argument::value);
        let arguments = [Argument::Buffer(outbox, access::READ)].into_iter().chain(words).collect();
        self.submit(Step::Launch {
            kernel,
            blocks: [1; 3],
            threads: [1024, 1, 1],
            shared_bytes: 0,
            arguments,
        })?;
        self.posts.queued = number;
        self.usage.downloaded += bytes;
        Ok(Ticket::Posted(number))
    }

    /// Waits for the work before a ticket, and not for that behind it.
    pub fn redeem(&self, ticket: Ticket) -> Result<()> {
        let (device, start) = (self.device()?, Instant::now());
        match ticket {
            Ticket::Marked(mark) => {
                let waited = device.wait_for(mark);
                device.free_mark(mark);
                waited
            }
            Ticket::Posted(number) => {
                while !self.posts.has_arrived(number) {
                    match start.elapsed() {
                        waited if waited < SPIN => std::hint::spin_loop(),
                        waited if waited < PATIENCE => std::thread::yield_now(),
                        _ if device.is_idle()? && !self.posts.has_arrived(number) => {
                            return Err(Error::failed("a halo did not leave the GPU"));
                        }
                        _ => std::thread::sleep(SPIN),
                    }
                }
                Ok(())
            }
        }
    }

    /// Redeems an outbox's ticket, and gives its bytes as they were then.
    pub fn collect(&mut self, outbox: Handle, ticket: Ticket) -> Result<&[u8]> {
        match ticket {
            Ticket::Posted(_) => self.redeem(ticket)?,
            Ticket::Marked(mark) => {
                let fetched = self.fetch_after(outbox, mark);
                self.discard(ticket);
                fetched?;
            }
        }
        Ok(find(&mut self.buffers, outbox)?.host_bytes())
    }

    pub fn discard(&self, ticket: Ticket) {
        if let (Ticket::Marked(mark), Some(device)) = (ticket, &self.device) {
            device.free_mark(mark);
        }
    }

    fn fetch_after(&mut self, handle: Handle, mark: Id) -> Result<()> {
        self.allocate_on_host(handle)?;
        let (device, address) = (self.device()?, self.address(handle)?);
        let buffer = find(&mut self.buffers, handle)?;
        let whole = [(buffer.bytes, mark)];
        device.download_marked(address, buffer.for_copy(&*device), &whole)?;
        self.usage.downloaded += buffer.bytes as u64;
        Ok(())
    }
}
