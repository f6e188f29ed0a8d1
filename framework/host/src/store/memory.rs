//! A buffer's copy on the host.

use bytemuck::{Pod, Zeroable};
use memmap2::{Advice, MmapMut};

/// Smaller buffers come from the heap, and are not worth pinning.
const LARGE: usize = 128 << 10;
const HUGE_PAGE: usize = 2 << 20;

#[repr(C, align(64))]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct CacheLine([u8; 64]);

/// Zeroed, aligned memory that never moves.
pub enum HostMemory {
    Heap(Vec<CacheLine>),
    Pages(MmapMut),
}

impl HostMemory {
    pub fn new(bytes: usize) -> Option<Self> {
        if bytes < LARGE {
            return Some(Self::Heap(vec![CacheLine::zeroed(); bytes.div_ceil(64)]));
        }
        Self::pages(bytes)
    }

    /// Memory that can be pinned.
    pub fn pages(bytes: usize) -> Option<Self> {
        let pages =
            MmapMut::map_anon(if bytes < HUGE_PAGE { bytes } else { bytes.next_multiple_of(HUGE_PAGE) })
                .ok()?;
        // Huge pages make first touches and pinning several times cheaper. Not every system has them.
        let _ = pages.advise(Advice::HugePage);
        Some(Self::Pages(pages))
    }

    pub fn is_worth_pinning(&self) -> bool {
        matches!(self, Self::Pages(_))
    }

    /// At least the bytes asked for.
    pub fn bytes(&mut self) -> &mut [u8] {
        match self {
            Self::Heap(lines) => bytemuck::cast_slice_mut(lines),
            Self::Pages(pages) => pages,
        }
    }
}
