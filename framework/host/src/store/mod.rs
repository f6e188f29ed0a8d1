//! The store: every buffer of a run, and which of its two copies is current.

mod loans;
mod mail;
mod memory;
mod storage;
mod work;

use std::rc::Rc;

use consort_abi::{Handle, access};
use consort_formats::memory::{UNCHECKED_BYTES, available, shortage};
use consort_sdk::{Error, Result};
use foldhash::HashMap;

use crate::Usage;
use crate::device::{Address, Device, Id, Wait};
pub use mail::Ticket;
use memory::HostMemory;
pub use storage::Storage;
pub use work::{Argument, Step};

/// Whose a handle is: an instance's number, or [`HOST`].
pub type Owner = usize;
pub const HOST: Owner = 0;

#[derive(Default)]
struct Buffer {
    owner: Owner,
    label: String,
    bytes: usize,
    host: Option<HostMemory>,
    device: Option<Address>,
    /// Each write raises its copy's version above the other's. Both start equal, as zeros.
    host_version: u64,
    device_version: u64,
    /// None until pinning has been tried.
    pinned: Option<bool>,
    mailbox: Option<mail::Mailbox>,
    /// The end of the last upload, until the host has waited for it.
    uploading: Option<Id>,
    /// How many bytes are complete at each mark, and the device's version at the last.
    marks: Vec<(usize, Id)>,
    marked_version: u64,
    is_in_graph: bool,
}

pub struct Store {
    device: Option<Rc<dyn Device>>,
    buffers: HashMap<Handle, Buffer>,
    work: work::Work,
    /// Each borrower and its lender, which is none itself, and the kernel that copies between them.
    loans: Vec<[Handle; 2]>,
    copier: Handle,
    posts: mail::Posts,
    last_handle: u64,
    host_bytes: u64,
    device_bytes: u64,
    /// Free memory when the store was empty. Pages not yet touched still look free to the system.
    host_budget: u64,
    pub usage: Usage,
}

fn find(buffers: &mut HashMap<Handle, Buffer>, handle: Handle) -> Result<&mut Buffer> {
    buffers.get_mut(&handle).ok_or_else(|| Error::failed("a buffer was used after it was freed"))
}

fn no_device() -> Error {
    Error::failed("an engine asked for the GPU in a run that has none")
}

impl Store {
    pub fn new(device: Option<Rc<dyn Device>>) -> Self {
        let (buffers, work, loans, copier, posts, usage) = Default::default();
        let host_budget = available();
        Self {
            device,
            buffers,
            work,
            loans,
            copier,
            posts,
            last_handle: 0,
            host_bytes: 0,
            device_bytes: 0,
            host_budget,
            usage,
        }
    }

    pub fn has_device(&self) -> bool {
        self.device.is_some()
    }

    pub fn is_recording(&self) -> bool {
        self.work.is_recording()
    }

    pub fn device(&self) -> Result<Rc<dyn Device>> {
        self.device.clone().ok_or_else(no_device)
    }

    fn new_handle(&mut self) -> Handle {
        self.last_handle += 1;
        Handle(self.last_handle)
    }

    fn free_host_memory(&self) -> u64 {
        available().min(self.host_budget.saturating_sub(self.host_bytes))
    }

    /// Refuses at once a buffer that fits on neither side.
    pub fn create(&mut self, owner: Owner, label: &str, bytes: u64) -> Result<Handle> {
        if bytes > UNCHECKED_BYTES {
            let free =
                self.device.iter().map(|device| device.free_memory()).fold(self.free_host_memory(), u64::max);
            if bytes > free {
                return Err(shortage(label, bytes as f64, "memory", free));
            }
        }
        let handle = self.new_handle();
        let buffer = Buffer { owner, label: label.to_owned(), bytes: bytes as usize, ..Buffer::default() };
        self.buffers.insert(handle, buffer);
        Ok(handle)
    }

    pub fn size(&mut self, handle: Handle) -> Result<usize> {
        Ok(find(&mut self.buffers, handle)?.bytes)
    }

    /// Whether only the device has the current values.
    pub fn is_on_device(&mut self, handle: Handle) -> Result<bool> {
        let handle = self.lender_of(handle);
        find(&mut self.buffers, handle).map(|buffer| buffer.device_version > buffer.host_version)
    }

    /// It changes whenever the values may have.
    pub fn version(&mut self, handle: Handle) -> Result<[u64; 2]> {
        let handle = self.lender_of(handle);
        find(&mut self.buffers, handle)
            .map(|buffer| [handle.0, buffer.host_version.max(buffer.device_version)])
    }

    /// The host's copy, made ready for `access`.
    pub fn on_host(&mut self, handle: Handle, access: u32) -> Result<&mut [u8]> {
        let handle = self.holder(handle, access)?;
        self.allocate_on_host(handle)?;
        if access & access::OVERWRITE != 0 {
            self.vacate(handle)?;
        }
        let buffer = find(&mut self.buffers, handle)?;
        if let Some(device) = &self.device {
            let fetch = access & access::READ != 0 && buffer.device_version > buffer.host_version;
            if let Some(address) = buffer.device.filter(|_| fetch) {
                let marks = buffer.marks.clone();
                match marks.last() {
                    Some(&(end, _))
                        if end == buffer.bytes && buffer.marked_version == buffer.device_version =>
                    {
                        device.download_marked(address, buffer.for_copy(&**device), &marks)?;
                        device.synchronize()?;
                    }
                    _ => device.download(address, buffer.for_copy(&**device))?,
                }
                buffer.host_version = buffer.device_version;
                self.usage.downloaded += buffer.bytes as u64;
            } else if let Some(upload) = buffer.uploading.take_if(|_| access & access::OVERWRITE != 0) {
                // The device may still be reading the old values. The work behind that copy can go on.
                let waited = device.wait_for(upload);
                device.free_mark(upload);
                waited?;
            }
        }
        if access & access::OVERWRITE != 0 {
            buffer.host_version = buffer.host_version.max(buffer.device_version) + 1;
        }
        Ok(buffer.host_bytes())
    }

    fn allocate_on_host(&mut self, handle: Handle) -> Result<()> {
        let buffer = find(&mut self.buffers, handle)?;
        let (None, bytes) = (&buffer.host, buffer.bytes as u64) else { return Ok(()) };
        let free = if bytes > UNCHECKED_BYTES { self.free_host_memory() } else { u64::MAX };
        let buffer = find(&mut self.buffers, handle)?;
        let memory = (bytes <= free).then(|| HostMemory::new(buffer.bytes)).flatten();
        buffer.host = Some(
            memory.ok_or_else(|| shortage(&buffer.label, bytes as f64, "memory", free.min(available())))?,
        );
        self.host_bytes += bytes;
        self.usage.peak_host = self.usage.peak_host.max(self.host_bytes);
        Ok(())
    }

    /// The address of the device's copy, which may be out of date.
    fn address(&mut self, handle: Handle) -> Result<Address> {
        let handle = self.lender_of(handle);
        if let Some(address) = find(&mut self.buffers, handle)?.device {
            return Ok(address);
        }
        let (device, buffer) = (self.device()?, find(&mut self.buffers, handle)?);
        let no_room = || shortage(&buffer.label, buffer.bytes as f64, "GPU memory", device.free_memory());
        let address = device.allocate(buffer.bytes)?.ok_or_else(no_room)?;
        buffer.device = Some(address);
        self.device_bytes += buffer.bytes as u64;
        self.usage.peak_device = self.usage.peak_device.max(self.device_bytes);
        Ok(address)
    }

    /// The address of the device's copy, made ready for `access`.
    pub fn on_device(&mut self, handle: Handle, access: u32) -> Result<Address> {
        let handle = self.holder(handle, access)?;
        let address = self.address(handle)?;
        let buffer = find(&mut self.buffers, handle)?;
        if let Some(device) = self
            .device
            .as_ref()
            .filter(|_| access & access::READ != 0 && buffer.host_version > buffer.device_version)
        {
            // SAFETY: `on_host` and `release` wait for the device before the memory changes or goes.
            unsafe { device.upload(address, buffer.for_copy(&**device)) }?;
            buffer
                .uploading
                .replace(device.mark()?)
                .into_iter()
                .for_each(|earlier| device.free_mark(earlier));
            buffer.device_version = buffer.host_version;
            self.usage.uploaded += buffer.bytes as u64;
        }
        if access & access::OVERWRITE != 0 {
            buffer.device_version = buffer.host_version.max(buffer.device_version) + 1;
        }
        Ok(address)
    }

    /// Notes that the work queued so far completes the first `bytes`. A mark that does not rise starts afresh.
    pub fn mark(&mut self, handle: Handle, bytes: usize) -> Result<()> {
        let (device, buffer) = (self.device()?, find(&mut self.buffers, handle)?);
        if bytes > buffer.bytes || self.work.is_recording() {
            return Err(Error::failed("an engine marked a buffer past its end, or inside a graph"));
        }
        if buffer.marks.last().is_some_and(|&(end, _)| bytes <= end) {
            buffer.marks.drain(..).for_each(|(_, mark)| device.free_mark(mark));
        }
        buffer.marks.push((bytes, device.mark()?));
        buffer.marked_version = buffer.device_version;
        Ok(())
    }

    /// Copies out some bytes from whichever copy is current.
    pub fn peek(&mut self, handle: Handle, offset: usize, into: &mut [u8]) -> Result<()> {
        if offset.saturating_add(into.len()) > self.size(handle)? {
            return Err(Error::failed("an engine read past the end of a buffer"));
        }
        if !self.is_on_device(handle)? {
            into.copy_from_slice(&self.on_host(handle, access::READ)?[offset..][..into.len()]);
            return Ok(());
        }
        self.device()?.download(self.address(handle)? + offset as u64, into)?;
        self.usage.downloaded += into.len() as u64;
        Ok(())
    }

    /// The host's copy, which is current once the wait, if there is one, has ended.
    ///
    /// # Safety
    /// The buffer must be neither used nor freed until then.
    pub unsafe fn lend(&mut self, handle: Handle) -> Result<(&mut [u8], Option<Wait>)> {
        if !self.is_on_device(handle)? {
            return Ok((self.on_host(handle, access::READ)?, None));
        }
        self.allocate_on_host(handle)?;
        let (device, address) = (self.device()?, self.address(handle)?);
        let buffer = find(&mut self.buffers, handle)?;
        // SAFETY: the caller's promise.
        let wait = unsafe { device.download_behind(address, buffer.for_copy(&*device)) }?;
        self.usage.downloaded += buffer.bytes as u64;
        Ok((buffer.host_bytes(), Some(wait)))
    }

    /// Allocates and pins now what copies of a buffer will need, so that none stalls the device later.
    pub fn make_ready(&mut self, handle: Handle) -> Result<()> {
        self.allocate_on_host(handle)?;
        if let Some(device) = self.device.clone() {
            self.address(handle)?;
            find(&mut self.buffers, handle)?.for_copy(&*device);
        }
        Ok(())
    }

    pub fn synchronize(&mut self) -> Result<()> {
        self.device.iter().try_for_each(|device| device.synchronize())
    }

    /// Frees a buffer or a graph.
    pub fn release(&mut self, handle: Handle) {
        // A copy fails only with the device, or for lack of memory that the borrower then lacks too.
        let _ = self.holder(handle, access::OVERWRITE);
        let _ = self.vacate(handle);
        let Some(mut buffer) = self.buffers.remove(&handle) else { return self.release_graph(handle) };
        self.device.iter().for_each(|device| {
            buffer
                .marks
                .iter()
                .map(|&(_, mark)| mark)
                .chain(buffer.uploading)
                .for_each(|mark| device.free_mark(mark))
        });
        if let Some((device, address)) = self.device.as_ref().zip(buffer.device) {
            // This waits, so no copy still uses the host's memory.
            device.free(address);
            self.device_bytes -= buffer.bytes as u64;
        }
        if let (Some(device), Some(memory), Some(true)) = (&self.device, &mut buffer.host, buffer.pinned) {
            device.unpin(memory.bytes());
        }
        self.host_bytes -= buffer.host.map_or(0, |_| buffer.bytes as u64);
    }

    /// Frees whatever an instance left behind, and says how many things that was.
    pub fn release_all(&mut self, owner: Owner) -> usize {
        let buffers =
            self.buffers.iter().filter(|(_, buffer)| buffer.owner == owner).map(|(&handle, _)| handle);
        let left: Vec<_> = buffers.chain(self.work.graphs_of(owner)).collect();
        left.iter().for_each(|&handle| self.release(handle));
        left.len()
    }
}

impl Buffer {
    fn host_bytes(&mut self) -> &mut [u8] {
        &mut self.host.as_mut().expect("a copy is allocated before it is used").bytes()[..self.bytes]
    }

    /// The host's copy, pinned at its first transfer.
    fn for_copy(&mut self, device: &dyn Device) -> &mut [u8] {
        if let (None, Some(memory)) = (self.pinned, &mut self.host) {
            self.pinned = Some(memory.is_worth_pinning() && device.pin(memory.bytes()));
        }
        self.host_bytes()
    }
}
