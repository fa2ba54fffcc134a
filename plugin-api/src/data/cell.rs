//! One value in 16 bytes: 15 of payload, then a tag.
//!
//! Cells are canonical, so that equal values are equal bytes: unused bytes are zero, and text or
//! bytes that fit are always inline. Numbers are little-endian in the first eight bytes. A long
//! value is a `u32` offset into its batch's arena, then a `u32` length.
#![allow(unsafe_code, non_local_definitions)]

use abi_stable::StableAbi;
use wide::u8x16;

use super::{List, Map, Timestamp, ValueRef};

#[cfg(target_endian = "big")]
compile_error!("cells are laid out for little-endian machines");

/// No value.
pub const TAG_NULL: u8 = 0;
/// 0 or 1.
pub const TAG_BOOL: u8 = 1;
/// An `i64`.
pub const TAG_INT: u8 = 2;
/// An `f64`.
pub const TAG_FLOAT: u8 = 3;
/// An `i64` of microseconds since 1970.
pub const TAG_TIMESTAMP: u8 = 4;
/// UTF-8 of more than 15 bytes, in the arena.
pub const TAG_TEXT: u8 = 0x80;
/// More than 15 bytes, in the arena.
pub const TAG_BYTES: u8 = 0x81;
/// Encoded values, in the arena.
pub const TAG_LIST: u8 = 0x82;
/// Encoded names and values in turn, in the arena.
pub const TAG_MAP: u8 = 0x83;
/// UTF-8 in the cell. The tag's low four bits are its length.
pub const TAG_INLINE_TEXT: u8 = 0x10;
/// Bytes in the cell. The tag's low four bits are their length.
pub const TAG_INLINE_BYTES: u8 = 0x20;
/// The longest text or bytes that a cell holds.
pub const MAX_INLINE: usize = 15;

/// One field of one row.
#[repr(C)]
#[derive(StableAbi, Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cell {
    /// Bytes 0 to 7.
    pub(crate) low: u64,
    /// Bytes 8 to 14, and the tag in the top byte.
    pub(crate) high: u64,
}

impl Cell {
    #[inline]
    pub(crate) const fn scalar(tag: u8, bits: u64) -> Self {
        Self { low: bits, high: (tag as u64) << 56 }
    }

    #[inline]
    pub(crate) const fn long(tag: u8, offset: u32, len: u32) -> Self {
        Self::scalar(tag, offset as u64 | (len as u64) << 32)
    }

    /// Packs up to 15 bytes with overlapping loads, which is cheaper than a call to `memcpy`.
    #[inline]
    pub(crate) fn inline(tag: u8, bytes: &[u8]) -> Self {
        let len = bytes.len();
        debug_assert!(len <= MAX_INLINE);
        let (low, high) =
            if let (Some(head), Some(tail)) = (bytes.first_chunk(), bytes.last_chunk()) {
                (u64::from_le_bytes(*head), u64::from_le_bytes(*tail) >> 8 >> (8 * (15 - len)))
            } else if let (Some(head), Some(tail)) = (bytes.first_chunk(), bytes.last_chunk()) {
                let word = |chunk: &[u8; 4]| u64::from(u32::from_le_bytes(*chunk));
                (word(head) | word(tail) << (8 * (len - 4)), 0)
            } else if len > 0 {
                let at = |index: usize| u64::from(bytes[index]) << (8 * index);
                (at(0) | at(len / 2) | at(len - 1), 0)
            } else {
                (0, 0)
            };
        Self { low, high: high | u64::from(tag | len as u8) << 56 }
    }

    /// Packs the first `len` of 16 readable bytes, with no branch on the length.
    #[inline]
    pub(crate) fn masked(tag: u8, window: &[u8; 16], len: usize) -> Self {
        /// For each length, the bytes to keep, and the tag of such text.
        const SHAPES: [(u8x16, u8x16); 16] = {
            let (mut shapes, mut len) = ([(u8x16::ZERO, u8x16::ZERO); 16], 0);
            while len < 16 {
                let keep = (1_u128 << (8 * len)) - 1;
                let text = (TAG_INLINE_TEXT as u128 | len as u128) << 120;
                shapes[len] =
                    (u8x16::from_array(keep.to_le_bytes()), u8x16::from_array(text.to_le_bytes()));
                len += 1;
            }
            shapes
        };
        let ((keep, text), retag) =
            (SHAPES[len & MAX_INLINE], u128::from(tag ^ TAG_INLINE_TEXT) << 120);
        let bytes =
            (u8x16::from_array(*window) & keep | text) ^ u8x16::from_array(retag.to_le_bytes());
        let bits = u128::from_le_bytes(bytes.to_array());
        Self { low: bits as u64, high: (bits >> 64) as u64 }
    }

    #[inline]
    pub(crate) const fn tag(self) -> u8 {
        (self.high >> 56) as u8
    }

    /// Whether the contents are in the arena.
    #[inline]
    pub(crate) const fn is_long(self) -> bool {
        self.tag() >= TAG_TEXT
    }

    /// Where a long value is in its arena.
    #[inline]
    pub(crate) const fn span(self) -> std::ops::Range<usize> {
        let offset = self.low as u32 as usize;
        offset..offset + (self.low >> 32) as usize
    }

    /// The same value, once its arena has this many bytes put in front.
    #[inline]
    pub(crate) const fn moved_by(self, bytes: u32) -> Self {
        Self { low: self.low + if self.is_long() { bytes as u64 } else { 0 }, ..self }
    }

    #[inline]
    pub(super) fn raw(&self) -> &[u8; 16] {
        // SAFETY: a cell is 16 initialised bytes with no padding.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    #[inline]
    pub(crate) fn vector(self) -> u8x16 {
        u8x16::from_array(*self.raw())
    }

    #[inline]
    fn inline_bytes(&self) -> &[u8] {
        &self.raw()[..self.tag() as usize & MAX_INLINE]
    }

    /// The text in this cell. Only for cells that were built from values or have been checked.
    #[inline(always)]
    pub(crate) fn text<'a>(&'a self, arena: &'a [u8]) -> Option<&'a str> {
        let bytes = match usize::from(self.raw()[15]).wrapping_sub(TAG_INLINE_TEXT.into()) {
            len @ ..=MAX_INLINE => &self.raw()[..len],
            _ if self.tag() == TAG_TEXT => &arena[self.span()],
            _ => return None,
        };
        // SAFETY: text cells are built from a `str`, or have passed `check`.
        Some(unsafe { std::str::from_utf8_unchecked(bytes) })
    }

    /// The value in this cell, under the same condition as [`Self::text`].
    #[inline(always)]
    pub(crate) fn value<'a>(&'a self, arena: &'a [u8]) -> ValueRef<'a> {
        if let Some(text) = self.text(arena) {
            return ValueRef::Text(text);
        }
        match self.tag() {
            TAG_NULL => ValueRef::Null,
            TAG_BOOL => ValueRef::Bool(self.low != 0),
            TAG_INT => ValueRef::Int(self.low as i64),
            TAG_FLOAT => ValueRef::Float(f64::from_bits(self.low)),
            TAG_TIMESTAMP => ValueRef::Timestamp(Timestamp::from_micros(self.low as i64)),
            TAG_BYTES => ValueRef::Bytes(&arena[self.span()]),
            TAG_LIST => ValueRef::List(List(&arena[self.span()])),
            TAG_MAP => ValueRef::Map(Map(&arena[self.span()])),
            _ => ValueRef::Bytes(self.inline_bytes()),
        }
    }

    /// A quick test that passes well-formed scalars, short bytes and short ASCII. Others need `check`.
    #[inline]
    pub(crate) fn is_plainly_well_formed(&self) -> bool {
        /// For each tag, the bits that such a cell does not have.
        static FORBIDDEN: [u128; 256] = {
            let (mut forbidden, mut tag) = ([0; 256], 0);
            while tag < 256 {
                let payload = (1 << (8 * (tag & MAX_INLINE))) - 1;
                let tag_bits = (tag as u128) << 120;
                forbidden[tag] = !match (tag as u8, tag as u8 & 0xf0) {
                    (TAG_BOOL, _) => tag_bits | 1,
                    (TAG_INT | TAG_FLOAT | TAG_TIMESTAMP, _) => tag_bits | u64::MAX as u128,
                    (_, TAG_INLINE_TEXT) => tag_bits | payload & u128::from_le_bytes([0x7f; 16]),
                    (_, TAG_INLINE_BYTES) => tag_bits | payload,
                    _ => 0,
                };
                tag += 1;
            }
            forbidden
        };
        u128::from_le_bytes(*self.raw()) & FORBIDDEN[usize::from(self.raw()[15])] == 0
    }

    /// Says what is wrong with a cell from code that cannot be trusted to build one.
    #[inline]
    pub(crate) fn check(&self, arena: &[u8]) -> Result<(), &'static str> {
        let require = |holds: bool, fault| if holds { Ok(()) } else { Err(fault) };
        let utf8 = |bytes| require(std::str::from_utf8(bytes).is_ok(), "text is not UTF-8");
        let tag = self.tag();
        if matches!(tag & 0xf0, TAG_INLINE_TEXT | TAG_INLINE_BYTES) {
            let canonical = Self::masked(tag & 0xf0, self.raw(), tag as usize & MAX_INLINE);
            require(*self == canonical, "a short value is not padded with zeros")?;
            let ascii = (self.low | self.high) & 0x8080_8080_8080_8080 == 0;
            return if ascii || tag >= TAG_INLINE_BYTES {
                Ok(())
            } else {
                utf8(self.inline_bytes())
            };
        }
        require(self.high << 8 == 0, "a cell is not padded with zeros")?;
        let contents = || arena.get(self.span()).ok_or("a value lies outside the arena");
        match tag {
            TAG_NULL => require(self.low == 0, "a null is not all zeros"),
            TAG_BOOL => require(self.low <= 1, "a bool is neither 0 nor 1"),
            TAG_INT | TAG_FLOAT | TAG_TIMESTAMP => Ok(()),
            TAG_TEXT | TAG_BYTES => {
                require(contents()?.len() > MAX_INLINE, "a short value is not inline")?;
                if tag == TAG_TEXT { utf8(contents()?) } else { Ok(()) }
            }
            TAG_LIST => List(contents()?).check(1),
            TAG_MAP => Map(contents()?).check(1),
            _ => Err("a cell has an unknown tag"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_of_packing_agree_at_every_length() {
        let window = b"abcdefghijklmnop";
        for len in 0..=MAX_INLINE {
            let cell = Cell::inline(TAG_INLINE_TEXT, &window[..len]);
            assert_eq!(cell, Cell::masked(TAG_INLINE_TEXT, window, len));
            assert_eq!(cell.text(&[]).map(str::as_bytes), Some(&window[..len]));
            assert_eq!(cell.check(&[]), Ok(()));
        }
    }

    #[test]
    fn the_quick_test_passes_nothing_that_the_full_check_refuses() {
        for tag in 0..=u8::MAX {
            for bits in (0..120).map(|bit| 1_u128 << bit).chain([0]) {
                let cell =
                    Cell { low: bits as u64, high: (bits >> 64) as u64 | u64::from(tag) << 56 };
                assert!(!cell.is_plainly_well_formed() || cell.check(&[]).is_ok(), "{cell:?}");
            }
        }
        assert!(Cell::inline(TAG_INLINE_TEXT, b"fifteen letters").is_plainly_well_formed());
    }

    #[test]
    fn malformed_cells_are_named() {
        let fault = |cell: Cell| cell.check(&[0xff; 20]).unwrap_err();
        assert!(fault(Cell::long(TAG_TEXT, 10, 16)).contains("outside the arena"));
        assert!(fault(Cell::long(TAG_TEXT, 0, 16)).contains("UTF-8"));
        assert!(fault(Cell::long(TAG_BYTES, 0, 3)).contains("not inline"));
        assert!(fault(Cell::inline(TAG_INLINE_TEXT, &[0xff])).contains("UTF-8"));
        assert!(fault(Cell::scalar(TAG_INLINE_TEXT | 1, 0x6161)).contains("padded"));
        assert!(fault(Cell::scalar(0x55, 0)).contains("unknown tag"));
        assert!(fault(Cell::long(TAG_LIST, 0, 4)).contains("malformed"));
    }
}
