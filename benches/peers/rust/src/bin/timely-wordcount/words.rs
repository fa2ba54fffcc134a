//! Splits text as `str::split_whitespace` does, 64 bytes at a time.

use wide::u8x16;

const BLOCK: usize = 64;

/// Calls `visit` with each run of characters that are not Unicode white space.
#[inline]
pub fn for_each<'a>(text: &'a str, mut visit: impl FnMut(&'a str)) {
    let (blocks, rest) = text.as_bytes().as_chunks::<BLOCK>();
    // Padding with spaces also ends the last word.
    let mut last = [b' '; BLOCK];
    last[..rest.len()].copy_from_slice(rest);

    let mut word_start = None;
    let mut spilled = 0;
    for (index, block) in blocks.iter().chain([&last]).enumerate() {
        let base = index * BLOCK;
        let wide_spaces = wide_spaces(text, base, block);
        let spaces = ascii_spaces(block) | wide_spaces as u64 | spilled;
        spilled = (wide_spaces >> BLOCK) as u64;

        let edges = spaces ^ (spaces << 1 | u64::from(word_start.is_none()));
        for edge in set_bits(edges) {
            match word_start.take() {
                Some(start) => visit(&text[start..base + edge]),
                None => word_start = Some(base + edge),
            }
        }
    }
}

#[inline]
fn ascii_spaces(block: &[u8; BLOCK]) -> u64 {
    mask(block, |bytes| bytes.simd_eq(u8x16::splat(b' ')) | within(bytes, b'\t', b'\r'))
}

/// The bytes of multi-byte spaces that start in this block. They may reach into the next.
#[inline]
fn wide_spaces(text: &str, base: usize, block: &[u8; BLOCK]) -> u128 {
    let possible_starts =
        mask(block, |bytes| bytes.simd_eq(u8x16::splat(0xC2)) | within(bytes, 0xE1, 0xE3));
    set_bits(possible_starts).fold(0, |spaces, at| match text[base + at..].chars().next() {
        Some(space) if space.is_whitespace() => spaces | ((1 << space.len_utf8()) - 1) << at,
        _ => spaces,
    })
}

#[inline]
fn within(bytes: u8x16, low: u8, high: u8) -> u8x16 {
    bytes.simd_eq(bytes.max(u8x16::splat(low)).min(u8x16::splat(high)))
}

/// One bit for each byte of `block` that passes `test`.
#[inline]
fn mask(block: &[u8; BLOCK], test: impl Fn(u8x16) -> u8x16) -> u64 {
    let lanes = block.as_chunks::<16>().0.iter().rev();
    lanes.fold(0, |bits, lane| bits << 16 | u64::from(test(u8x16::from_array(*lane)).to_bitmask()))
}

#[inline]
fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(lowest)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_the_standard_library_across_block_edges() {
        for character in '\0'..='\u{3100}' {
            for offset in 58..=66 {
                let text = format!("{}{character}é{character}{character}", "x".repeat(offset));
                let mut words = Vec::new();
                super::for_each(&text, |word| words.push(word));
                assert_eq!(words, text.split_whitespace().collect::<Vec<_>>());
            }
        }
    }
}
