//! The threads that run scripts, which end with a message where their stack runs out.
//!
//! Expressions and calls are limited in depth. A script's own values are not, and Rhai copies, prints and frees them by recursion.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::thread::Builder;

const BYTES: usize = 256 << 20;
/// Covers what the system keeps at the stack's top, and its guard pages below.
const MARGIN: usize = 1 << 20;
/// Plugins run on these threads too, and a handler cannot tell whose calls fill the stack.
const MESSAGE: &str = "error: the stack has run out: the script's values nest too deeply, or a plugin recurses without end\n\
    help: check for a loop that puts a list, map or closure inside a new one again and again, and then your own plugins\n";

thread_local! {
    /// About where this thread's stack ends, if it runs a script.
    static END: Cell<Option<usize>> = const { Cell::new(None) };
}
static EARLIER: OnceLock<libc::sigaction> = OnceLock::new();

pub fn thread() -> Builder {
    Builder::new().stack_size(BYTES)
}

/// To be called first on a `thread()`.
pub fn guard() {
    let top = 0u8;
    END.set(Some((&raw const top).addr() - BYTES));
    // SAFETY: zeros are a valid `sigaction`, and the handler is safe in a signal. Rust gives each thread a stack for signals.
    EARLIER.get_or_init(|| unsafe {
        let (mut own, mut earlier): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        own.sa_sigaction = on_fault as *const () as usize;
        own.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGSEGV, &own, &mut earlier);
        earlier
    });
}

extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the system passes a valid `info`, and these calls are safe in a signal's handler.
    unsafe {
        if END.get().is_some_and(|end| end.abs_diff((*info).si_addr().addr()) < MARGIN) {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(2);
        }
        // Any other bad access comes again on return, and meets the earlier handler.
        if let Some(earlier) = EARLIER.get() {
            libc::sigaction(signal, earlier, std::ptr::null_mut());
        }
    }
}
