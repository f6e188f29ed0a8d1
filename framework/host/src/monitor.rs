//! Progress and interruption, which any thread may touch.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use consort_sdk::{Error, Result};

type Listener = Box<dyn Fn(&str, f64) + Send + Sync>;

static STOP: AtomicBool = AtomicBool::new(false);
static SIGNALLED: AtomicBool = AtomicBool::new(false);
static HAS_RANKS: AtomicBool = AtomicBool::new(false);
static IS_SILENT: AtomicBool = AtomicBool::new(false);
static SHIELDS: AtomicUsize = AtomicUsize::new(0);
static LISTENER: OnceLock<Listener> = OnceLock::new();

thread_local! {
    static SLICE_END: Cell<Option<Instant>> = const { Cell::new(None) };
    /// On a rank's own thread: its number, and its shields.
    static RANK: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

/// Makes this thread one of several ranks. A request to stop then waits until all of them have heard it.
pub fn become_rank(rank: usize) {
    HAS_RANKS.store(true, Relaxed);
    STOP.store(false, Relaxed);
    RANK.set(Some((rank, 0)));
}

/// Whether another rank says all that this thread would.
pub fn is_silent() -> bool {
    IS_SILENT.load(Relaxed) || RANK.get().is_some_and(|own| own.0 > 0)
}

/// Makes that so for every thread.
pub fn silence() {
    IS_SILENT.store(true, Relaxed);
}

/// Asks the run to stop, and says whether that had been asked before.
pub fn request_stop() -> bool {
    STOP.fetch_or(!HAS_RANKS.load(Relaxed), Relaxed);
    SIGNALLED.swap(true, Relaxed)
}

pub(crate) fn was_signalled() -> bool {
    SIGNALLED.load(Relaxed)
}

pub(crate) fn stop_now() {
    STOP.store(true, Relaxed);
}

pub fn stop_requested() -> bool {
    STOP.load(Relaxed)
}

/// Lets work go on after a stop.
pub fn forget_stop() {
    SIGNALLED.store(false, Relaxed);
    STOP.store(false, Relaxed);
}

/// Whether work should be abandoned now.
pub fn cancelled() -> bool {
    stop_requested() && RANK.get().map_or_else(|| SHIELDS.load(Relaxed), |own| own.1) == 0
}

/// While one lives, work is finished and not abandoned, since half of it could not be saved.
pub struct Shield(());

impl Shield {
    pub fn raise() -> Self {
        SHIELDS.fetch_add(1, Relaxed);
        RANK.set(RANK.get().map(|(rank, shields)| (rank, shields + 1)));
        Self(())
    }
}

impl Drop for Shield {
    fn drop(&mut self) {
        SHIELDS.fetch_sub(1, Relaxed);
        RANK.set(RANK.get().map(|(rank, shields)| (rank, shields - 1)));
    }
}

/// Sets when a stepping engine should next hand control back, and gives the earlier setting.
pub fn yield_at(end: Option<Instant>) -> Option<Instant> {
    SLICE_END.replace(end)
}

pub fn should_yield() -> bool {
    SLICE_END
        .get()
        .inspect(|_| pass_safe_place())
        .is_some_and(|end| stop_requested() || was_signalled() || Instant::now() >= end)
}

/// Under test, `CONSORT_STOP_AFTER=N` asks for a stop at the Nth place where a run can be saved.
pub fn pass_safe_place() {
    #[cfg(feature = "testing")]
    {
        use std::sync::LazyLock;
        static LAST: LazyLock<Option<usize>> =
            LazyLock::new(|| std::env::var("CONSORT_STOP_AFTER").ok()?.parse().ok());
        static PASSED: AtomicUsize = AtomicUsize::new(0);
        if LAST.filter(|_| !is_silent()).is_some_and(|last| PASSED.fetch_add(1, Relaxed) + 1 == last) {
            request_stop();
        }
    }
}

/// Sets who hears of progress. Only the first call counts.
pub fn listen(listener: impl Fn(&str, f64) + Send + Sync + 'static) {
    let _ = LISTENER.set(Box::new(listener));
}

/// Reports that `fraction` of a task is done; 1 ends it.
pub fn progress(task: &str, fraction: f64) {
    if let Some(listener) = LISTENER.get().filter(|_| fraction.is_finite() && !is_silent()) {
        listener(task, fraction.clamp(0.0, 1.0));
    }
}

/// Reports progress, and fails if the user has asked to stop.
pub fn watch(task: &str, fraction: f64) -> Result<()> {
    progress(task, fraction);
    if cancelled() { Err(Error::cancelled()) } else { Ok(()) }
}
