//! Splitting on white space, 64 bytes at a time.

use wide::u8x16;

const LANE: usize = 16;
const LANES: usize = 4;
const BLOCK: usize = LANES * LANE;

/// The same words as [`str::split_whitespace`], several times as fast.
///
/// ```
/// let words: Vec<_> = gale_plugin_api::words(" red\u{a0}fox\n").collect();
/// assert_eq!(words, ["red", "fox"]);
/// ```
#[inline]
pub fn words(text: &str) -> Words<'_> {
    Words::new(text, text.as_bytes())
}

/// The iterator of [`words`].
pub struct Words<'a> {
    text: &'a str,
    /// The text's bytes, and any after them that can be read.
    padded: &'a [u8],
    /// Where the block that `edges` describes starts.
    block: usize,
    next_block: usize,
    /// A bit for each byte, not yet visited, at which a word starts or has ended.
    edges: u64,
    /// 1 if the last block ended inside a word.
    in_word: u64,
    /// The bytes of a wide space that began in the last block.
    space_carry: u64,
}

impl<'a> Words<'a> {
    #[inline(always)]
    pub(crate) fn new(text: &'a str, padded: &'a [u8]) -> Self {
        assert!(padded.as_ptr() == text.as_ptr() && padded.len() >= text.len());
        Self { text, padded, block: 0, next_block: 0, edges: 0, in_word: 0, space_carry: 0 }
    }

    #[inline(always)]
    fn next_edge(&mut self) -> Option<usize> {
        while self.edges == 0 {
            // A last word ends at the text's length, so that offset needs a block too.
            if self.next_block > self.text.len() {
                return None;
            }
            self.block = self.next_block;
            self.next_block += BLOCK;
            let (spaces, carry) = spaces(self.text, self.padded, self.block);
            let word = !(spaces | std::mem::replace(&mut self.space_carry, carry));
            self.edges = word ^ (word << 1 | self.in_word);
            self.in_word = word >> 63;
        }
        let edge = self.block + self.edges.trailing_zeros() as usize;
        self.edges &= self.edges - 1;
        Some(edge)
    }
}

/// A bit for each byte from `start` that is white space or past the end, and the bits of a wide
/// space that reach into the next block.
#[inline(always)]
fn spaces(text: &str, padded: &[u8], start: usize) -> (u64, u64) {
    let (spaces, leads) = match padded[start..].first_chunk::<BLOCK>() {
        Some(block) if text.len() <= LANE => classify::<1>(block),
        Some(block) => classify::<LANES>(block),
        None => classify_tail(padded, start),
    };
    let past_end = u64::MAX.unbounded_shl((text.len() - start).min(BLOCK) as u32);
    let wide = if leads & !past_end == 0 { 0 } else { wide_spaces(text, start, leads & !past_end) };
    (spaces | past_end | wide as u64, (wide >> 64) as u64)
}

#[inline(never)]
fn classify_tail(bytes: &[u8], start: usize) -> (u64, u64) {
    let left = bytes.len() - start;
    if let Some(block) = bytes.last_chunk() {
        let ((spaces, leads), before) = (classify::<LANES>(block), (BLOCK - left) as u32);
        return (spaces.unbounded_shr(before), leads.unbounded_shr(before));
    }
    let mut block = [0; BLOCK];
    block[..left].copy_from_slice(&bytes[start..]);
    classify::<LANES>(&block)
}

#[inline(never)]
fn wide_spaces(text: &str, start: usize, mut leads: u64) -> u128 {
    let mut wide = 0;
    while leads != 0 {
        let at = leads.trailing_zeros() as usize;
        leads &= leads - 1;
        if let Some(space) = text[start + at..].chars().next().filter(|c| c.is_whitespace()) {
            wide |= ((1 << space.len_utf8()) - 1) << at;
        }
    }
    wide
}

/// The ASCII white space in a block's first `N` lanes, and the bytes that may begin any other white space.
#[inline(always)]
fn classify<const N: usize>(block: &[u8; BLOCK]) -> (u64, u64) {
    let lanes: [u8x16; N] =
        std::array::from_fn(|lane| u8x16::from_array(block.as_chunks().0[lane]));
    let find = |single: u8, first: u8, last: u8| {
        lanes.iter().enumerate().fold(0, |mask, (lane, &bytes)| {
            let offset = bytes - u8x16::splat(first);
            let in_range = offset.min(u8x16::splat(last - first)).simd_eq(offset);
            let found = in_range | bytes.simd_eq(u8x16::splat(single));
            mask | u64::from(found.to_bitmask()) << (LANE * lane)
        })
    };
    let ascii = lanes.iter().fold(u8x16::ZERO, |all, &lane| all | lane).to_bitmask() == 0;
    // Every kana begins with E3, but only the ideographic space and its neighbours go on with 80.
    let ideographic = || find(0xe3, 0xe3, 0xe3) & (find(0x80, 0x80, 0x80) >> 1 | 1 << 63);
    (find(b' ', b'\t', b'\r'), if ascii { 0 } else { find(0xc2, 0xe1, 0xe2) | ideographic() })
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a str;

    #[inline(always)]
    fn next(&mut self) -> Option<&'a str> {
        let (start, end) = (self.next_edge()?, self.next_edge()?);
        #[allow(unsafe_code)]
        // SAFETY: edges rise, never pass the length, and lie only beside whole white space
        // characters or at the ends of the text.
        Some(unsafe { self.text.get_unchecked(start..end) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_standard_library_on_seeded_text() {
        let spaces = (char::MIN..=char::MAX).filter(|c| c.is_whitespace());
        let letters = "abcdefghijklmnop\0\u{1f}é¢あ€\u{200b}😀".chars().cycle().take(60);
        let alphabet: Vec<char> = spaces.chain(letters).collect();
        let mut random = fastrand::Rng::with_seed(1);
        for len in (0..200).cycle().take(4000) {
            let text: String = (0..len).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            assert!(words(&text).eq(text.split_whitespace()), "{text:?}");
            let start = &text[..text.floor_char_boundary(random.usize(..=text.len()))];
            assert!(Words::new(start, text.as_bytes()).eq(start.split_whitespace()), "{start:?}");
        }
        for len in 0..200 {
            let text = "x".repeat(len);
            assert!(words(&text).eq(text.split_whitespace()), "{len} letters");
        }
    }
}
