//! Work on the host's threads, and its progress.

use std::any::Any;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use consort_abi::{Context, HostRef, Task};

use crate::raw::lend_str;
use crate::{Host, Result};

struct Job<'a> {
    task: &'a (dyn Fn(usize) + Sync),
    panicked: AtomicBool,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

unsafe extern "C" fn run_task(data: *const c_void, index: usize) {
    // SAFETY: `parallel_for` passes its own `Job`, which outlives the tasks.
    let job = unsafe { &*data.cast::<Job>() };
    if !job.panicked.load(Relaxed)
        && let Err(payload) = catch_unwind(AssertUnwindSafe(|| (job.task)(index)))
    {
        job.panicked.store(true, Relaxed);
        *job.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
    }
}

impl Host {
    /// Runs `task` for each index below `count`, in any order. A task's panic resumes here.
    pub fn parallel_for(&self, count: usize, task: impl Fn(usize) + Sync) {
        let job = Job { task: &task, panicked: AtomicBool::new(false), panic: Mutex::new(None) };
        // SAFETY: the call returns only when every task has, so `job` outlives them.
        unsafe {
            (self.table.parallel_for)(
                self.context,
                count,
                Task { data: (&raw const job).cast(), run: run_task },
            )
        };
        if let Some(payload) = job.panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
            resume_unwind(payload);
        }
    }

    /// Gives each item, with its index, to one task. Items are usually `chunks_mut` of an output.
    pub fn parallel_each<T: Send>(&self, items: impl IntoIterator<Item = T>, task: impl Fn(usize, T) + Sync) {
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
        self.parallel_for(slots.len(), |index| {
            if let Some(item) = slots[index].lock().unwrap_or_else(PoisonError::into_inner).take() {
                task(index, item);
            }
        });
    }

    /// As [`Host::parallel_each`], for long work: it shows progress, and stops when the user asks.
    pub fn parallel_tracked<T: Send>(
        &self,
        label: &str,
        items: impl IntoIterator<Item = T>,
        task: impl Fn(usize, T) + Sync,
    ) -> Result<()> {
        let items: Vec<_> = items.into_iter().collect();
        let progress = self.progress(label, items.len());
        self.parallel_each(items, |index, item| {
            if !progress.cancelled() {
                task(index, item);
                progress.advance(1);
            }
        });
        self.check_cancelled()
    }

    /// Starts a task of `total` units, which ends when the result is dropped.
    pub fn progress<'a>(&self, label: &'a str, total: usize) -> Progress<'a> {
        let progress =
            Progress { table: self.table, context: self.context, label, total, done: AtomicUsize::new(0) };
        progress.report(0.0);
        progress
    }
}

/// A long task's progress. Any thread may advance it.
pub struct Progress<'a> {
    table: HostRef,
    context: Context,
    label: &'a str,
    total: usize,
    done: AtomicUsize,
}

// SAFETY: it calls only `progress` and `cancelled`, which the host allows from any thread.
unsafe impl Sync for Progress<'_> {}

impl Progress<'_> {
    /// Counts some more units as done.
    pub fn advance(&self, units: usize) {
        const REPORTS: usize = 200;
        let before = self.done.fetch_add(units, Relaxed);
        let (after, stride) = (before + units, self.total.div_ceil(REPORTS).max(1));
        if after / stride > before / stride && after < self.total {
            self.report(after as f64 / self.total as f64);
        }
    }

    /// Whether the user has asked to stop.
    pub fn cancelled(&self) -> bool {
        // SAFETY: the context is valid, and any thread may call this.
        unsafe { (self.table.cancelled)(self.context) }
    }

    fn report(&self, fraction: f64) {
        // SAFETY: the context is valid, and any thread may call this.
        unsafe { (self.table.progress)(self.context, lend_str(self.label), fraction) }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.report(1.0);
    }
}
