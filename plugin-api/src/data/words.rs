//! Splitting on white space, 64 bytes at a time.

use wide::u8x16;

use super::cell::{Cell, MAX_INLINE, TAG_INLINE_TEXT};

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
    block: Block,
}

/// The words that lie wholly in 64 bytes of a text, and are not visited yet.
#[derive(Clone, Copy, Default)]
struct Block {
    at: usize,
    /// A bit for each byte at which one starts, and at which one has ended.
    starts: u64,
    ends: u64,
    /// Where the next block is: after this one, or at the word that this one cuts short.
    next: usize,
}

impl Block {
    #[inline(always)]
    fn find(text: &str, padded: &[u8], at: usize) -> Self {
        let (spaces, overhang) = spaces(text, padded, at);
        let (word, next) = (!spaces, at + BLOCK + overhang - spaces.leading_zeros() as usize);
        Self { at, starts: word & !(word << 1), ends: spaces & word << 1, next }
    }

    /// Whether a word that is not visited yet fills it.
    #[inline(always)]
    fn is_one_word(self) -> bool {
        self.next == self.at && self.starts != 0
    }

    /// The first word's place in the block, and its length. There must be one.
    #[inline(always)]
    fn first(self) -> (usize, usize) {
        let start = self.starts.trailing_zeros() as usize % BLOCK;
        (start, self.ends.trailing_zeros() as usize - start)
    }

    #[inline(always)]
    fn drop_first(&mut self) {
        self.starts &= self.starts - 1;
        self.ends &= self.ends - 1;
    }
}

impl<'a> Words<'a> {
    #[inline(always)]
    pub(crate) fn new(text: &'a str, padded: &'a [u8]) -> Self {
        assert!(padded.as_ptr() == text.as_ptr() && padded.len() >= text.len());
        Self { text, padded, block: Block::default() }
    }

    /// Hands over words as cells, until `take` refuses one, or one is long or too near the end of
    /// the padding. Returns whether any is left, for `next` to give.
    #[inline(always)]
    pub(crate) fn give_short(&mut self, mut take: impl FnMut(Cell) -> bool) -> bool {
        loop {
            let Some(bytes) = self.padded[self.block.at..].first_chunk::<{ BLOCK + LANE }>() else {
                return true;
            };
            while self.block.ends != 0 {
                let (start, len) = self.block.first();
                let window = bytes[start..].first_chunk().expect("a lane follows the block");
                if len > MAX_INLINE || !take(Cell::masked(TAG_INLINE_TEXT, window, len)) {
                    return true;
                }
                self.block.drop_first();
            }
            if self.block.next >= self.text.len() {
                return false;
            }
            self.block = Block::find(self.text, self.padded, self.block.next);
            if self.block.is_one_word() {
                return true;
            }
        }
    }
}

/// The end of the word that fills the block at `at`.
#[inline(never)]
fn end_of_long_word(text: &str, padded: &[u8], mut at: usize) -> usize {
    loop {
        at += BLOCK;
        if let (spaces @ 1.., _) = spaces(text, padded, at) {
            return at + spaces.trailing_zeros() as usize;
        }
    }
}

/// A bit for each byte from `start` that is white space or past the end, and the number of bytes by
/// which a wide space reaches into the next block.
#[inline(always)]
fn spaces(text: &str, padded: &[u8], start: usize) -> (u64, usize) {
    let (spaces, leads) = match padded[start..].first_chunk::<BLOCK>() {
        Some(block) if text.len() <= LANE => classify::<1>(block),
        Some(block) => classify::<LANES>(block),
        None => classify_tail(padded, start),
    };
    let past_end = u64::MAX.unbounded_shl((text.len() - start).min(BLOCK) as u32);
    if leads & !past_end == 0 {
        return (spaces | past_end, 0);
    }
    let wide = wide_spaces(text, start, leads & !past_end);
    (spaces | past_end | wide as u64, ((wide >> BLOCK) as u64).trailing_ones() as usize)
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

#[cold]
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
        let Self { text, padded, block } = self;
        while block.ends == 0 {
            if block.is_one_word() {
                block.next = end_of_long_word(text, padded, block.at);
                return Some(&text[block.at..block.next]);
            } else if block.next >= text.len() {
                return None;
            }
            *block = Block::find(text, padded, block.next);
        }
        let (start, len) = block.first();
        block.drop_first();
        #[allow(unsafe_code)]
        // SAFETY: starts and ends alternate, never pass the length, and lie only beside whole white
        // space characters or at the ends of the text.
        Some(unsafe { text.get_unchecked(block.at + start..block.at + start + len) })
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
            let (mut words, mut found) = (Words::new(start, text.as_bytes()), Vec::new());
            let mut take = |cell: Cell, found: &mut Vec<_>| {
                random.u8(..) > 20 && cell.text(&[]).map(|it| found.push(it.to_owned())).is_some()
            };
            while words.give_short(|cell| take(cell, &mut found))
                && let Some(word) = words.next()
            {
                found.push(word.into());
            }
            assert!(found.iter().eq(start.split_whitespace()), "{start:?}");
        }
        for len in 0..200 {
            for text in ["", " y", "\u{3000}y"].map(|after| "x".repeat(len) + after) {
                assert!(words(&text).eq(text.split_whitespace()), "{text:?}");
            }
        }
    }
}
