//! Where a run's time goes. Every call on an engine is timed, so the clock is the processor's own counter where there is one.

use std::cell::{Cell, RefCell};
use std::time::Instant;

pub struct Timings {
    /// One moment on both clocks.
    start: (Instant, u64),
    /// Ticks by task, in order of first use.
    totals: RefCell<Vec<(String, u64)>>,
    /// Those booked inside the task now being timed.
    nested: Cell<u64>,
}

#[cfg(target_arch = "x86_64")]
fn ticks() -> u64 {
    // SAFETY: every such processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(not(target_arch = "x86_64"))]
fn ticks() -> u64 {
    static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

impl Default for Timings {
    fn default() -> Self {
        Self { start: (Instant::now(), ticks()), totals: RefCell::default(), nested: Cell::new(0) }
    }
}

impl Timings {
    /// What `end` takes.
    #[inline]
    pub fn begin(&self) -> [u64; 2] {
        [self.nested.take(), ticks()]
    }

    /// Books the time since `begin` to a task, less what has been booked to others.
    pub fn end(&self, task: &str, [outer, start]: [u64; 2]) {
        let all = ticks().saturating_sub(start);
        let (own, mut totals) =
            (all.saturating_sub(self.nested.replace(outer + all)), self.totals.borrow_mut());
        match totals.iter_mut().find(|(name, _)| name == task) {
            Some((_, total)) => *total += own,
            None => totals.push((task.to_owned(), own)),
        }
    }

    pub fn seconds(&self) -> Vec<(String, f64)> {
        let tick = self.start.0.elapsed().as_secs_f64() / ticks().saturating_sub(self.start.1).max(1) as f64;
        self.totals.borrow().iter().map(|(task, total)| (task.clone(), *total as f64 * tick)).collect()
    }
}
