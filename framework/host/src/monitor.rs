//! Progress and interruption, which any thread may touch.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use consort_sdk::{Error, Result};

type Listener = Box<dyn Fn(&str, f64) + Send + Sync>;

static CANCELLED: AtomicBool = AtomicBool::new(false);
static LISTENER: OnceLock<Listener> = OnceLock::new();

/// Asks all work to stop, and says whether that had been asked before.
pub fn cancel() -> bool {
    CANCELLED.swap(true, Relaxed)
}

pub fn cancelled() -> bool {
    CANCELLED.load(Relaxed)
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
