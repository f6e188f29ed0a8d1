//! The host's table: what plugins call.
//!
//! A context is an instance's number, looked up on the calling thread. A stale one, or one used from
//! another thread, is therefore an error and not a crash. Each `unsafe` block rests on the
//! boundary's rule that pointers are valid for the call.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use consort_abi::{
    Context, Handle, HostRef, HostTable, LINEAR_ALGEBRA, LinearAlgebraTable, RawLaunch, RawMatrix, RawStr,
    Reply, Status, Task, level,
};
use consort_formats::file::Input;
use consort_sdk::raw::{answer, read_str, slice, status_of};
use consort_sdk::{Array, Error, Result, Value};
use rayon::prelude::*;

use crate::ranks::Team;
use crate::store::{Argument, HOST, Owner, Step};
use crate::{Runtime, monitor};

thread_local! {
    static RUNTIMES: RefCell<BTreeMap<Owner, Rc<Runtime>>> = const { RefCell::new(BTreeMap::new()) };
    static LAST_ERROR: Cell<Option<Error>> = const { Cell::new(None) };
}

/// An instance's right to call the host.
pub struct Session(Owner);

impl Session {
    pub fn open(runtime: &Rc<Runtime>) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(HOST + 1);
        let owner = NEXT.fetch_add(1, Relaxed);
        RUNTIMES.with_borrow_mut(|runtimes| runtimes.insert(owner, runtime.clone()));
        Self(owner)
    }

    pub fn context(&self) -> Context {
        std::ptr::without_provenance_mut(self.0)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(runtime) = RUNTIMES.with_borrow_mut(|runtimes| runtimes.remove(&self.0)) {
            let left = runtime.store().release_all(self.0);
            runtime.leftovers.set(runtime.leftovers.get() + left);
            runtime.joined.borrow_mut().remove(&self.0);
        }
    }
}

pub fn table() -> HostRef {
    &HostTable {
        environment,
        last_error,
        log,
        progress,
        cancelled,
        should_yield,
        parallel_for,
        read_text,
        read_bytes,
        buffer_create,
        buffer_host,
        buffer_device,
        buffer_peek,
        buffer_clear,
        buffer_mark,
        release,
        compile,
        kernel,
        launch,
        graph_begin,
        graph_end,
        graph_launch,
        synchronize,
        extension,
    }
}

fn attempt<T>(context: Context, work: impl FnOnce(&Runtime) -> Result<T>) -> Result<T> {
    let runtime = RUNTIMES.with_borrow(|runtimes| runtimes.get(&context.addr()).cloned());
    let runtime = runtime.ok_or_else(|| {
        Error::failed("the host was called from another thread, or for a destroyed instance")
    })?;
    catch_unwind(AssertUnwindSafe(|| work(&runtime)))
        .unwrap_or_else(|payload| Err(Error::from_panic(&*payload).within("in the host")))
}

/// Runs `work`, and keeps its error for `last_error`.
pub(super) fn serve(context: Context, work: impl FnOnce(&Runtime) -> Result<()>) -> Status {
    let Err(error) = attempt(context, work) else { return Status::OK };
    let status = status_of(error.fault);
    LAST_ERROR.set(Some(error));
    status
}

/// As [`serve`], for work that stores a result.
///
/// # Safety
/// `out` is valid.
unsafe fn produce<T>(context: Context, out: *mut T, work: impl FnOnce(&Runtime) -> Result<T>) -> Status {
    // SAFETY: the caller's promise.
    serve(context, |runtime| work(runtime).map(|value| unsafe { out.write(value) }))
}

unsafe extern "C" fn environment(context: Context, reply: Reply) {
    let facts = attempt(context, |runtime| {
        let (threads, seed) = (Value::Integer(runtime.threads() as i64), Value::Integer(runtime.seed as i64));
        let free = runtime.store().device().map_or(0, |device| device.free_memory());
        let memory = Value::Integer(free as i64 / (1 + runtime.ranks.device_mates.get() as i64));
        Ok(Value::map([
            ("gpu", Value::Bool(runtime.has_gpu())),
            ("gpu_memory", memory),
            ("threads", threads),
            ("ranks", Value::Integer(runtime.ranks.count() as i64)),
            ("seed", seed),
        ]))
    });
    // SAFETY: see the module.
    let _ = unsafe { answer(reply, facts) };
}

unsafe extern "C" fn last_error(_: Context, reply: Reply) {
    // SAFETY: see the module.
    let _ = unsafe { answer(reply, LAST_ERROR.take().map_or(Ok(Value::Null), Err)) };
}

unsafe extern "C" fn log(_: Context, level: u32, message: RawStr) {
    // SAFETY: see the module.
    let message = unsafe { read_str(message) };
    match level {
        level::WARNING => tracing::warn!("{message}"),
        level::INFO => tracing::info!("{message}"),
        _ => tracing::debug!("{message}"),
    }
}

unsafe extern "C" fn progress(_: Context, task: RawStr, fraction: f64) {
    // SAFETY: see the module.
    monitor::progress(&unsafe { read_str(task) }, fraction);
}

extern "C" fn cancelled(_: Context) -> bool {
    monitor::cancelled()
}

extern "C" fn should_yield(context: Context) -> bool {
    let own = monitor::should_yield();
    let agreed = |runtime: &Runtime| match runtime.joined.borrow().contains(&context.addr()) {
        true => runtime.send_parcels().and_then(|()| runtime.ranks.hear(own)),
        false => Ok(own),
    };
    // A rank's failure shows again when the call returns.
    attempt(context, agreed).unwrap_or(true)
}

unsafe extern "C" fn parallel_for(_: Context, count: usize, task: Task) {
    let (run, data) = (task.run, task.data.expose_provenance());
    // SAFETY: the plugin promises that its task may run on any thread.
    let run = |index| unsafe { run(std::ptr::with_exposed_provenance(data), index) };
    let workers = rayon::current_num_threads().min(count);
    if workers <= 1 {
        return (0..count).for_each(run);
    }
    // Tasks are handed out in order, one at a time: neighbours share cache, and none waits behind a slow one.
    let next = AtomicUsize::new(0);
    (0..workers).into_par_iter().with_max_len(1).for_each(|_| {
        std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|&index| index < count)
            .for_each(run);
    });
}

/// # Safety
/// See the module.
unsafe fn read(context: Context, path: RawStr, reply: Reply, take: fn(Input) -> Result<Value>) -> Status {
    // SAFETY: the caller's promise.
    serve(context, |runtime| unsafe {
        take(runtime.open(Path::new(&*read_str(path)))?).map(|value| _ = answer(reply, Ok(value)))
    })
}

unsafe extern "C" fn read_text(context: Context, path: RawStr, reply: Reply) -> Status {
    // SAFETY: see the module.
    unsafe { read(context, path, reply, |input| Ok(Value::Text(input.text()?.into_owned()))) }
}

unsafe extern "C" fn read_bytes(context: Context, path: RawStr, reply: Reply) -> Status {
    // SAFETY: see the module.
    unsafe {
        read(context, path, reply, |input| Ok(Value::Array(Array::new(&input.bytes, &[input.bytes.len()]))))
    }
}

unsafe extern "C" fn buffer_create(
    context: Context,
    label: RawStr,
    bytes: u64,
    buffer: *mut Handle,
) -> Status {
    // SAFETY: see the module.
    unsafe {
        produce(context, buffer, |runtime| runtime.store().create(context.addr(), &read_str(label), bytes))
    }
}

unsafe extern "C" fn buffer_host(
    context: Context,
    buffer: Handle,
    access: u32,
    data: *mut *mut u8,
) -> Status {
    // SAFETY: see the module.
    unsafe { produce(context, data, |runtime| Ok(runtime.store().on_host(buffer, access)?.as_mut_ptr())) }
}

unsafe extern "C" fn buffer_device(
    context: Context,
    buffer: Handle,
    access: u32,
    address: *mut u64,
) -> Status {
    // SAFETY: see the module.
    unsafe { produce(context, address, |runtime| runtime.store().on_device(buffer, access)) }
}

unsafe extern "C" fn buffer_peek(
    context: Context,
    buffer: Handle,
    offset: u64,
    into: *mut u8,
    bytes: usize,
) -> Status {
    // SAFETY: see the module.
    let into = if bytes == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(into, bytes) } };
    serve(context, |runtime| runtime.store().peek(buffer, offset as usize, into))
}

extern "C" fn buffer_clear(context: Context, buffer: Handle) -> Status {
    serve(context, |runtime| runtime.store().submit(Step::Clear(buffer)))
}

extern "C" fn buffer_mark(context: Context, buffer: Handle, bytes: u64) -> Status {
    serve(context, |runtime| runtime.store().mark(buffer, bytes as usize))
}

extern "C" fn release(context: Context, handle: Handle) {
    let _ = attempt(context, |runtime| {
        runtime.store().release(handle);
        Ok(())
    });
}

unsafe extern "C" fn compile(context: Context, name: RawStr, source: RawStr, module: *mut Handle) -> Status {
    // SAFETY: see the module.
    unsafe {
        let (name, source) = (read_str(name), read_str(source));
        produce(context, module, |runtime| {
            runtime.timed("kernels", || runtime.store().compile(&name, &source))
        })
    }
}

unsafe extern "C" fn kernel(context: Context, module: Handle, name: RawStr, kernel: *mut Handle) -> Status {
    // SAFETY: see the module.
    unsafe { produce(context, kernel, |runtime| runtime.store().kernel(module, &read_str(name))) }
}

unsafe extern "C" fn launch(context: Context, launch: *const RawLaunch) -> Status {
    // SAFETY: see the module.
    let step = unsafe {
        let RawLaunch { kernel, blocks, threads, shared_bytes, arguments, argument_count } = *launch;
        let arguments = slice(arguments, argument_count).iter().map(|argument| match argument.buffer {
            Handle(0) => Argument::Bytes(slice(argument.data, argument.data_len).into()),
            buffer => Argument::Buffer(buffer, argument.access),
        });
        Step::Launch { kernel, blocks, threads, shared_bytes, arguments: arguments.collect() }
    };
    serve(context, |runtime| runtime.store().submit(step))
}

extern "C" fn graph_begin(context: Context) -> Status {
    serve(context, |runtime| runtime.store().begin_graph())
}

unsafe extern "C" fn graph_end(context: Context, graph: *mut Handle) -> Status {
    // SAFETY: see the module.
    unsafe { produce(context, graph, |runtime| runtime.store().end_graph(context.addr(), *graph)) }
}

extern "C" fn graph_launch(context: Context, graph: Handle) -> Status {
    serve(context, |runtime| runtime.store().launch_graph(graph))
}

extern "C" fn synchronize(context: Context) -> Status {
    serve(context, |runtime| runtime.store().synchronize())
}

unsafe extern "C" fn extension(name: RawStr, revision: u32) -> *const c_void {
    static TABLE: LinearAlgebraTable = LinearAlgebraTable { multiply, eigensolve };
    // SAFETY: see the module.
    let name = unsafe { read_str(name) };
    match (&*name, revision) {
        LINEAR_ALGEBRA => (&raw const TABLE).cast(),
        consort_abi::RANKS => (&raw const super::partitions::TABLE).cast(),
        _ => std::ptr::null(),
    }
}

extern "C" fn multiply(
    context: Context,
    factor: f64,
    left: RawMatrix,
    right: RawMatrix,
    kept: f64,
    product: Handle,
) -> Status {
    serve(context, |runtime| {
        runtime.timed("matrix products", || runtime.multiply(factor, [left, right], kept, product))
    })
}

extern "C" fn eigensolve(context: Context, matrix: Handle, size: u32, values: Handle) -> Status {
    serve(context, |runtime| {
        runtime.timed("eigensolves", || runtime.eigensolve(matrix, size as usize, values))
    })
}
