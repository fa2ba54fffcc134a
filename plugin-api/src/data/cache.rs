//! Keeps large tables and batches from waiting for memory.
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

/// A type with no padding.
pub trait Plain: Copy {}
impl Plain for u8 {}
impl Plain for super::cell::Cell {}

/// Appends items that another core will read, past this one's cache if there are many.
///
/// An ordinary store must first take its line from the core that last read it. Between cores that
/// share no cache, that is ten times as slow as writing to memory.
pub fn extend_past_cache<T: Plain>(to: &mut Vec<T>, items: &[T]) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    if size_of_val(items) >= 4 << 10 {
        use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};
        to.reserve(items.len());
        let (source, len) = (items.as_ptr().cast::<u8>(), size_of_val(items));
        let target = to.spare_capacity_mut().as_mut_ptr().cast::<u8>();
        let head = target.addr().wrapping_neg() % CACHE_LINE;
        let tail = len - (len - head) % CACHE_LINE;
        // SAFETY: the three parts cover the reserved room exactly, the middle one is aligned, and
        // the fence makes its stores ordinary before anything reads them.
        return unsafe {
            target.copy_from_nonoverlapping(source, head);
            for at in (head..tail).step_by(size_of::<__m128i>()) {
                _mm_stream_si128(target.add(at).cast(), _mm_loadu_si128(source.add(at).cast()));
            }
            target.add(tail).copy_from_nonoverlapping(source.add(tail), len - tail);
            _mm_sfence();
            to.set_len(to.len() + items.len());
        };
    }
    to.extend_from_slice(items);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_arrive_whatever_their_length_and_alignment() {
        let bytes: Vec<u8> = (0..5000).map(|at| (at % 251) as u8).collect();
        for (before, len) in (0..70).flat_map(|before| (4090..4170).map(move |len| (before, len))) {
            let mut copy = bytes[..before].to_vec();
            extend_past_cache(&mut copy, &bytes[before..before + len]);
            assert_eq!(copy, bytes[..before + len]);
        }
    }
}
