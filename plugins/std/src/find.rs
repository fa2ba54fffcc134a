//! Finds bytes that are probably near, where a call of `memchr` would cost more than the search.

use memchr::memchr;
use wide::u8x16;

const BLOCK: usize = 64;

/// A bit for each of the block's bytes that is `byte`.
#[inline(always)]
fn matches<const N: usize>(byte: u8, block: &[u8; N]) -> u64 {
    let found_in = |&lane| u8x16::from_array(lane).simd_eq(u8x16::splat(byte)).to_bitmask();
    block.as_chunks().0.iter().rfold(0, |found, lane| found << 16 | u64::from(found_in(lane)))
}

/// As `memchr`.
#[inline(always)]
pub fn find(byte: u8, bytes: &[u8]) -> Option<usize> {
    match bytes.first_chunk::<32>().map_or(0, |near| matches(byte, near)) {
        0 => memchr(byte, bytes),
        found => Some(found.trailing_zeros() as usize),
    }
}

/// As `memchr_iter`.
#[inline(always)]
pub fn find_all(byte: u8, bytes: &[u8]) -> impl Iterator<Item = usize> {
    let (mut block, mut next_block, mut found) = (0, 0, 0);
    std::iter::from_fn(
        #[inline(always)]
        move || {
            while found == 0 {
                let Some(whole) = bytes[next_block..].first_chunk::<BLOCK>() else {
                    next_block += memchr(byte, &bytes[next_block..])? + 1;
                    return Some(next_block - 1);
                };
                (block, next_block, found) = (next_block, next_block + BLOCK, matches(byte, whole));
            }
            let place = block + found.trailing_zeros() as usize;
            found &= found - 1;
            Some(place)
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_agree_with_memchr() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in 0..1000 {
            let rarity = random.u8(1..);
            let bytes: Vec<u8> = (0..len).map(|_| random.u8(..rarity)).collect();
            assert_eq!(find(0, &bytes), memchr(0, &bytes));
            assert!(find_all(0, &bytes).eq(memchr::memchr_iter(0, &bytes)), "{bytes:?}");
        }
    }
}
