//! Ends with a message where the memory runs out, and the system would abort or kill the process.
//!
//! What Consort makes from a file or a parameter is refused before it comes to this. A script's own lists and texts are not.

use std::alloc::{GlobalAlloc, Layout};
use std::io::Write;

use consort_formats::memory::{self, UNCHECKED_BYTES};
use consort_sdk::HugePages;

pub struct Guarded;

#[inline]
fn guarded(more: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    // Asking allocates too, but only small blocks.
    let fits = more as u64 <= UNCHECKED_BYTES || more as u64 <= memory::available();
    let block = if fits { allocate() } else { std::ptr::null_mut() };
    if block.is_null() {
        give_up(more);
    }
    block
}

#[cold]
fn give_up(bytes: usize) -> ! {
    let megabytes = bytes.div_ceil(1_000_000);
    _ = writeln!(
        std::io::stderr(),
        "error: the memory has run out, with {megabytes} MB more to find\n\
         help: check that no list, map or text grows without end, or take a smaller case"
    );
    // SAFETY: it has no conditions. Unlike `exit`, it runs nothing that could allocate.
    unsafe { libc::_exit(2) }
}

// SAFETY: every block is the other allocator's own, under the caller's promises.
unsafe impl GlobalAlloc for Guarded {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        guarded(layout.size(), || unsafe { HugePages.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        guarded(layout.size(), || unsafe { HugePages.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        guarded(bytes.saturating_sub(layout.size()), || unsafe { HugePages.realloc(block, layout, bytes) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { HugePages.dealloc(block, layout) }
    }
}
