//! Compiling and launching CUDA kernels through the host.

use std::fmt::{Display, Write};

use bytemuck::Pod;
use consort_abi::{Handle, RawArgument, RawLaunch, access};

use crate::raw::lend_str;
use crate::{Buffer, Host, Result};

/// CUDA C++ put together from constants and files. The host puts `kernels/prelude.cuh` before it.
#[derive(Clone, Default)]
pub struct Source(String);

impl Source {
    /// Appends a `#define`.
    #[must_use]
    pub fn define(mut self, name: &str, value: impl Display) -> Self {
        let _ = writeln!(self.0, "#define {name} {value}");
        self
    }

    /// Appends a file's text. Compiler messages name it and its own lines.
    #[must_use]
    pub fn file(mut self, name: &str, text: &str) -> Self {
        let _ = writeln!(self.0, "#line 1 \"{name}\"\n{text}");
        self
    }

    /// Appends another source.
    #[must_use]
    pub fn append(self, more: &Self) -> Self {
        Self(self.0 + &more.0)
    }

    /// All of it, without the prelude.
    pub fn text(&self) -> &str {
        &self.0
    }
}

/// A kernel's argument in both precisions, so that one struct serves either and no thread converts it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, bytemuck::Zeroable)]
pub struct Both {
    /// The value in full.
    pub wide: f64,
    narrow: f32,
    padding: u32,
}

impl From<f64> for Both {
    fn from(wide: f64) -> Self {
        Self { wide, narrow: wide as f32, padding: 0 }
    }
}

/// Compiled source.
pub struct Module {
    host: Host,
    handle: Handle,
}

/// One of a [`Module`]'s kernels.
pub struct Kernel {
    host: Host,
    handle: Handle,
}

/// Launches that repeat, which as one graph cost a fraction of what they would singly.
pub struct Graph {
    host: Host,
    handle: Handle,
}

/// How many threads a launch has.
#[derive(Clone, Copy)]
pub struct Launch {
    /// Along x, y and z.
    pub blocks: [u32; 3],
    /// Of each block, and at most 1,024 in all.
    pub threads: [u32; 3],
    /// Dynamic shared memory for each block, which `dynamic_shared()` points to.
    pub shared_bytes: u32,
}

impl Launch {
    /// Blocks in a line. A count past the device's limit fails at the launch.
    pub fn blocks(blocks: usize, threads: u32) -> Self {
        Self {
            blocks: [u32::try_from(blocks).unwrap_or(u32::MAX), 1, 1],
            threads: [threads, 1, 1],
            shared_bytes: 0,
        }
    }

    /// At least `count` threads, in blocks of 256.
    pub fn threads(count: usize) -> Self {
        Self::blocks(count.div_ceil(256), 256)
    }
}

/// A kernel's argument. Saying what the kernel does with a buffer lets the host copy only what it must.
#[repr(transparent)]
pub struct Arg<'a>(RawArgument, std::marker::PhantomData<&'a ()>);

impl<'a> Arg<'a> {
    /// A number, or a `repr(C)` struct, passed by value.
    pub fn value<T: Pod>(value: &'a T) -> Self {
        Self::bytes(bytemuck::bytes_of(value))
    }

    /// A struct whose size is known only at run time.
    pub fn bytes(bytes: &'a [u8]) -> Self {
        let raw =
            RawArgument { buffer: Handle::default(), access: 0, data: bytes.as_ptr(), data_len: bytes.len() };
        Self(raw, std::marker::PhantomData)
    }

    /// The kernel only reads it.
    pub fn read<T>(buffer: &'a Buffer<T>) -> Self {
        Self::buffer(buffer.handle, access::READ)
    }

    /// The kernel reads and writes it.
    pub fn update<T>(buffer: &'a mut Buffer<T>) -> Self {
        Self::buffer(buffer.handle, access::UPDATE)
    }

    /// The kernel reads nothing of what the CPU last wrote there.
    pub fn overwrite<T>(buffer: &'a mut Buffer<T>) -> Self {
        Self::buffer(buffer.handle, access::OVERWRITE)
    }

    fn buffer(buffer: Handle, access: u32) -> Self {
        Self(RawArgument { buffer, access, data: std::ptr::null(), data_len: 0 }, std::marker::PhantomData)
    }
}

impl Host {
    /// Compiles `source`, or finds it in the disk cache.
    pub fn compile(&self, name: &str, source: &Source) -> Result<Module> {
        let mut handle = Handle::default();
        // SAFETY: the context is valid, and the texts and the handle outlive the call.
        self.check(unsafe {
            (self.table.compile)(self.context, lend_str(name), lend_str(&source.0), &mut handle)
        })?;
        Ok(Module { host: self.clone(), handle })
    }

    /// A graph with nothing recorded yet.
    pub fn graph(&self) -> Graph {
        Graph { host: self.clone(), handle: Handle::default() }
    }

    /// Queues the zeroing of a buffer on the GPU.
    pub fn clear<T>(&self, buffer: &mut Buffer<T>) -> Result<()> {
        // SAFETY: the context is valid.
        self.check(unsafe { (self.table.buffer_clear)(self.context, buffer.handle) })
    }

    /// Says that the work queued so far completes a buffer's first `len` values, so that a copy to
    /// the CPU need not wait for the rest. Mark after each part, and the whole buffer last.
    pub fn mark_complete<T>(&self, buffer: &Buffer<T>, len: usize) -> Result<()> {
        // SAFETY: the context is valid.
        self.check(unsafe {
            (self.table.buffer_mark)(self.context, buffer.handle, len.saturating_mul(size_of::<T>()) as u64)
        })
    }

    /// Waits for everything queued. Reading a buffer does so unasked.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the context is valid.
        self.check(unsafe { (self.table.synchronize)(self.context) })
    }
}

impl Module {
    /// The kernel declared as `KERNEL name(..)`.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let (host, mut handle) = (&self.host, Handle::default());
        // SAFETY: the context is valid, and the name and the handle outlive the call.
        host.check(unsafe { (host.table.kernel)(host.context, self.handle, lend_str(name), &mut handle) })?;
        Ok(Kernel { host: host.clone(), handle })
    }
}

impl Kernel {
    /// Queues the kernel. A launch of no blocks does nothing.
    pub fn launch(&self, launch: Launch, arguments: &[Arg]) -> Result<()> {
        let raw = RawLaunch {
            kernel: self.handle,
            blocks: launch.blocks,
            threads: launch.threads,
            shared_bytes: launch.shared_bytes,
            arguments: arguments.as_ptr().cast(),
            argument_count: arguments.len(),
        };
        // SAFETY: `Arg` is a transparent `RawArgument`, and borrows whatever it points to.
        self.host.check(unsafe { (self.host.table.launch)(self.host.context, &raw) })
    }
}

impl Graph {
    /// Queues the launches and clears that `work` makes. While they stay the same from call to call,
    /// the graph is only replayed. Running `work` each time is what borrows its buffers.
    pub fn run(&mut self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let Host { table, context, .. } = self.host;
        // SAFETY: the context is valid.
        self.host.check(unsafe { (table.graph_begin)(context) })?;
        let recorded = work();
        // SAFETY: the context is valid, and the handle outlives the call.
        recorded.and(self.host.check(unsafe { (table.graph_end)(context, &mut self.handle) }))?;
        // SAFETY: the context is valid.
        self.host.check(unsafe { (table.graph_launch)(context, self.handle) })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the context is valid.
        unsafe { (self.host.table.release)(self.host.context, self.handle) }
    }
}
