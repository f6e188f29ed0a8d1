//! What the host offers a plugin.

use std::ffi::c_void;

use crate::{Handle, RawStr, Reply, Status};

/// The host's token for one instance, given to `create`. Calls with it fail once the instance is gone.
pub type Context = *mut c_void;

/// The work of `parallel_for`. `run` must not unwind.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Task {
    pub data: *const c_void,
    pub run: unsafe extern "C" fn(data: *const c_void, index: usize),
}

/// It lasts as long as the process.
pub type HostRef = &'static HostTable;

#[repr(C)]
pub struct HostTable {
    /// Replies with a map: `gpu` (bool), `gpu_memory` (this rank's share of the free bytes), `threads`, `ranks` and `seed`.
    pub environment: unsafe extern "C" fn(context: Context, reply: Reply),
    /// Replies with the error of the last host function that failed.
    pub last_error: unsafe extern "C" fn(context: Context, reply: Reply),
    /// Logs at one of [`level`]. Any thread.
    pub log: unsafe extern "C" fn(context: Context, level: u32, message: RawStr),
    /// Reports that `fraction` of a task is done; 1 ends it. Any thread.
    pub progress: unsafe extern "C" fn(context: Context, task: RawStr, fraction: f64),
    /// Whether the user has asked to stop. Any thread.
    pub cancelled: unsafe extern "C" fn(context: Context) -> bool,
    /// Whether `advance` should return after the whole step that it has just finished.
    pub should_yield: unsafe extern "C" fn(context: Context) -> bool,
    /// Runs `task` for each index below `count` on the host's threads, and waits for them all.
    pub parallel_for: unsafe extern "C" fn(context: Context, count: usize, task: Task),
    /// Replies with a file's decoded text, and records its hash in the run's manifest.
    pub read_text: unsafe extern "C" fn(context: Context, path: RawStr, reply: Reply) -> Status,
    /// The same for its bytes, as an array.
    pub read_bytes: unsafe extern "C" fn(context: Context, path: RawStr, reply: Reply) -> Status,

    /// Makes a buffer of zeros. Each side's memory is allocated when first used.
    pub buffer_create:
        unsafe extern "C" fn(context: Context, label: RawStr, bytes: u64, buffer: *mut Handle) -> Status,
    /// Stores the address of the host copy, aligned to 64 bytes and current for one of [`access`].
    /// Ask again in each call on the instance, and after a launch.
    pub buffer_host:
        unsafe extern "C" fn(context: Context, buffer: Handle, access: u32, data: *mut *mut u8) -> Status,
    /// Likewise for the device copy, for a kernel that finds it in a struct.
    pub buffer_device:
        unsafe extern "C" fn(context: Context, buffer: Handle, access: u32, address: *mut u64) -> Status,
    /// Copies out a few bytes from wherever the buffer is current.
    pub buffer_peek: unsafe extern "C" fn(
        context: Context,
        buffer: Handle,
        offset: u64,
        into: *mut u8,
        bytes: usize,
    ) -> Status,
    /// Queues the zeroing of the device copy.
    pub buffer_clear: unsafe extern "C" fn(context: Context, buffer: Handle) -> Status,
    /// Says that the work queued so far completes the buffer's first `bytes`. A copy to the host then
    /// starts on them while the rest is computed. Marks must rise to the whole buffer to take effect.
    pub buffer_mark: unsafe extern "C" fn(context: Context, buffer: Handle, bytes: u64) -> Status,
    /// Frees a buffer or a graph. Modules and kernels last for the whole run.
    pub release: unsafe extern "C" fn(context: Context, handle: Handle),

    /// Compiles CUDA C++, with the prelude before it, or finds it in the cache.
    pub compile:
        unsafe extern "C" fn(context: Context, name: RawStr, source: RawStr, module: *mut Handle) -> Status,
    /// Finds an `extern "C"` kernel.
    pub kernel:
        unsafe extern "C" fn(context: Context, module: Handle, name: RawStr, kernel: *mut Handle) -> Status,
    /// Queues a kernel, after any copies that its buffers need.
    pub launch: unsafe extern "C" fn(context: Context, launch: *const RawLaunch) -> Status,
    /// Until `graph_end`, launches and clears are recorded and not run.
    pub graph_begin: unsafe extern "C" fn(context: Context) -> Status,
    /// `graph` holds none or an earlier graph. That is kept if the recording is the same, and else
    /// freed and replaced.
    pub graph_end: unsafe extern "C" fn(context: Context, graph: *mut Handle) -> Status,
    /// Queues a graph, after any copies that its buffers need. They must all still exist.
    pub graph_launch: unsafe extern "C" fn(context: Context, graph: Handle) -> Status,
    /// Waits for everything queued.
    pub synchronize: unsafe extern "C" fn(context: Context) -> Status,

    /// A static table of optional functions, or null. See [`LINEAR_ALGEBRA`](crate::LINEAR_ALGEBRA) and [`RANKS`](crate::RANKS).
    pub extension: unsafe extern "C" fn(name: RawStr, revision: u32) -> *const c_void,
}

/// Levels of `log`. Warnings also appear in the report.
pub mod level {
    pub const WARNING: u32 = 1;
    pub const INFO: u32 = 2;
    pub const DEBUG: u32 = 3;
}

/// What the user of a buffer does with it, from which the host decides what to copy.
pub mod access {
    pub const READ: u32 = 1;
    /// Writes without reading: earlier values are not copied over, and may be lost.
    pub const OVERWRITE: u32 = 2;
    pub const UPDATE: u32 = READ | OVERWRITE;
}

/// A kernel's argument: the address of `buffer` or, where that is none, the bytes at `data`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawArgument {
    pub buffer: Handle,
    pub access: u32,
    pub data: *const u8,
    pub data_len: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawLaunch {
    pub kernel: Handle,
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    /// Dynamic shared memory for each block.
    pub shared_bytes: u32,
    pub arguments: *const RawArgument,
    pub argument_count: usize,
}
