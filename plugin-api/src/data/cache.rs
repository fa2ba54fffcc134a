//! Keeps large tables and batches from waiting for memory.
#![allow(unsafe_code)]

use std::alloc::Layout;
#[cfg(all(target_arch = "x86_64", not(miri)))]
use std::arch::x86_64 as x86;
use std::ptr::NonNull;

use allocator_api2::alloc::{AllocError, Allocator, Global};

use super::cell::Cell;

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// Fewer than these are likely to be read at once, and are better left in the cache.
const MANY_BYTES: usize = 4 << 10;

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
        x86::_mm_prefetch::<{ x86::_MM_HINT_T0 }>(std::ptr::from_ref(value).cast());
    }
}

/// Appends bytes that another core will read, past this one's cache if there are many.
///
/// An ordinary store must first take its line from the core that last read it. Between cores that
/// share no cache, that is ten times as slow as writing to memory.
pub fn extend_past_cache(to: &mut Vec<u8>, bytes: &[u8]) {
    if bytes.len() < MANY_BYTES {
        return to.extend_from_slice(bytes);
    }
    to.reserve(bytes.len());
    let (head, rest) = bytes.split_at(to.as_ptr_range().end.addr().wrapping_neg() % CACHE_LINE);
    let (lines, tail) = rest.as_chunks::<CACHE_LINE>();
    to.extend_from_slice(head);
    let stream = Stream;
    for (room, line) in
        to.spare_capacity_mut().as_chunks_mut::<CACHE_LINE>().0.iter_mut().zip(lines)
    {
        for (room, part) in room.as_chunks_mut::<16>().0.iter_mut().zip(line.as_chunks().0) {
            // SAFETY: the room is aligned, since the head filled the line before it.
            unsafe { stream.write(room.as_mut_ptr().cast(), *part) };
        }
    }
    drop(stream);
    // SAFETY: the lines have been written.
    unsafe { to.set_len(to.len() + size_of_val(lines)) };
    to.extend_from_slice(tail);
}

/// As [`extend_past_cache`] for `len` cells, where each long one is replaced with what `adopt` gives.
#[inline(always)]
pub fn map_past_cache<'a>(
    to: &mut Vec<Cell>,
    len: usize,
    cells: impl Iterator<Item = &'a Cell>,
    mut adopt: impl FnMut(Cell) -> Cell,
) {
    to.reserve(len);
    if len * size_of::<Cell>() < MANY_BYTES || !to.as_ptr().addr().is_multiple_of(size_of::<Cell>())
    {
        return to.extend(cells.map(|&cell| if cell.is_long() { adopt(cell) } else { cell }));
    }
    let (stream, mut written) = (Stream, 0);
    for (room, cell) in to.spare_capacity_mut()[..len].iter_mut().zip(cells) {
        // SAFETY: a cell's room is 16 bytes, and the first is aligned.
        let mut write =
            |cell: &Cell| unsafe { stream.write(room.as_mut_ptr().cast(), *cell.raw()) };
        if cell.is_long() {
            write(&adopt(*cell))
        } else {
            write(cell)
        }
        written += 1;
    }
    drop(stream);
    // SAFETY: so many cells have been written.
    unsafe { to.set_len(to.len() + written) };
}

/// Stores that go past the cache, where the processor can. Dropping it makes them ordinary.
struct Stream;

impl Stream {
    /// # Safety
    /// `room` must be writable and aligned to 16 bytes, and is not to be used until the drop.
    #[inline(always)]
    unsafe fn write(&self, room: *mut [u8; 16], bytes: [u8; 16]) {
        // SAFETY: the caller's promise.
        unsafe {
            #[cfg(all(target_arch = "x86_64", not(miri)))]
            x86::_mm_stream_si128(room.cast(), x86::_mm_loadu_si128(bytes.as_ptr().cast()));
            #[cfg(not(all(target_arch = "x86_64", not(miri))))]
            room.write(bytes);
        }
    }
}

impl Drop for Stream {
    #[inline(always)]
    fn drop(&mut self) {
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        // SAFETY: every x86-64 has the instruction.
        unsafe {
            x86::_mm_sfence()
        }
    }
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
