//! Keeps the lookups in a large hash table from waiting for memory.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::ptr::NonNull;

use allocator_api2::alloc::{AllocError, Allocator, Global};

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// Puts a table in huge pages once it fills half of one. In small pages, nearly every lookup would
/// also miss the processor's cache of address translations.
#[derive(Clone, Copy, Default)]
pub struct TableMemory;

fn aligned(layout: Layout) -> Layout {
    let alignment = if layout.size() >= HUGE_PAGE / 2 { HUGE_PAGE } else { CACHE_LINE };
    layout.align_to(alignment).map_or(layout, |layout| layout.pad_to_align())
}

// SAFETY: every block is the global allocator's, and is freed with the layout that it was made with.
unsafe impl Allocator for TableMemory {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let block = Global.allocate(aligned(layout))?;
        if aligned(layout).align() == HUGE_PAGE && !cfg!(miri) {
            // SAFETY: the block is ours, and this advice changes no contents. It may be ignored.
            unsafe { libc::madvise(block.as_ptr().cast(), block.len(), libc::MADV_HUGEPAGE) };
        }
        Ok(NonNull::slice_from_raw_parts(block.cast(), layout.size()))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: `allocate` returned exactly the size asked for, so this is the layout that it got.
        unsafe { Global.deallocate(block, aligned(layout)) }
    }
}

/// Starts to bring a value's first cache line into the cache, where the processor can.
#[inline(always)]
#[allow(unused_variables)]
pub fn prefetch<T>(value: &T) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: a prefetch reads nothing, and every x86-64 has the instruction.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast());
    }
}
