//! Finds a byte that is probably near.

use memchr::memchr;
use wide::u8x16;

/// As `memchr`, whose call costs more than the search when the byte is among the first 32.
#[inline(always)]
pub fn find(byte: u8, bytes: &[u8]) -> Option<usize> {
    let found_in = |lane| u8x16::from_array(lane).simd_eq(u8x16::splat(byte)).to_bitmask();
    let near = bytes.as_chunks().0.first_chunk();
    match near.map_or(0, |&[first, second]| found_in(first) | found_in(second) << 16) {
        0 => memchr(byte, bytes),
        found => Some(found.trailing_zeros() as usize),
    }
}
