//! An allocator that asks for huge pages.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{c_int, c_void};

/// The system's allocator, with huge pages for large blocks where Linux has them. Their first touches then cost a
/// fraction, which can halve the time that a large model takes to set up.
///
/// ```
/// #[global_allocator]
/// static ALLOCATOR: consort_sdk::HugePages = consort_sdk::HugePages;
/// ```
pub struct HugePages;

unsafe extern "C" {
    fn madvise(address: *mut c_void, bytes: usize, advice: c_int) -> c_int;
}

#[inline]
fn advised(block: *mut u8, bytes: usize) -> *mut u8 {
    const LARGE: usize = 4 << 20;
    const PAGE: usize = 4096;
    const MADV_HUGEPAGE: c_int = 14;
    if cfg!(target_os = "linux") && bytes >= LARGE && !block.is_null() {
        let before = block.addr() % PAGE;
        // SAFETY: the advice changes no contents, also in the pages that the block shares, and may fail.
        unsafe { madvise(block.wrapping_sub(before).cast(), before + bytes, MADV_HUGEPAGE) };
    }
    block
}

// SAFETY: every block is the system allocator's own.
unsafe impl GlobalAlloc for HugePages {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        advised(unsafe { System.realloc(block, layout, bytes) }, bytes)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}
