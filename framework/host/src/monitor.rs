//! Progress and interruption, which any thread may touch.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use consort_sdk::{Error, Result};

type Listener = Box<dyn Fn(&str, f64) + Send + Sync>;

static STOP: AtomicBool = AtomicBool::new(false);
static SHIELDS: AtomicUsize = AtomicUsize::new(0);
static LISTENER: OnceLock<Listener> = OnceLock::new();

thread_local! {
    static SLICE_END: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Asks the run to stop, and says whether that had been asked before.
pub fn request_stop() -> bool {
    STOP.swap(true, Relaxed)
}

pub fn stop_requested() -> bool {
    STOP.load(Relaxed)
}

/// Lets work go on after a stop.
pub fn forget_stop() {
    STOP.store(false, Relaxed);
}

/// Whether work should be abandoned now.
pub fn cancelled() -> bool {
    stop_requested() && SHIELDS.load(Relaxed) == 0
}

/// While one lives, work is finished and not abandoned, since half of it could not be saved.
pub struct Shield(());

impl Shield {
    pub fn raise() -> Self {
        SHIELDS.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Shield {
    fn drop(&mut self) {
        SHIELDS.fetch_sub(1, Relaxed);
    }
}

/// Sets when a stepping engine should next hand control back.
pub fn yield_at(end: Option<Instant>) {
    SLICE_END.set(end);
}

pub fn should_yield() -> bool {
    SLICE_END.get().is_some_and(|end| stop_requested() || Instant::now() >= end)
}

/// Sets who hears of progress. Only the first call counts.
pub fn listen(listener: impl Fn(&str, f64) + Send + Sync + 'static) {
    let _ = LISTENER.set(Box::new(listener));
}

/// Reports that `fraction` of a task is done; 1 ends it.
pub fn progress(task: &str, fraction: f64) {
    if let Some(listener) = LISTENER.get().filter(|_| fraction.is_finite()) {
        listener(task, fraction.clamp(0.0, 1.0));
    }
}

/// Reports progress, and fails if the user has asked to stop.
pub fn watch(task: &str, fraction: f64) -> Result<()> {
    progress(task, fraction);
    if cancelled() { Err(Error::cancelled()) } else { Ok(()) }
}
