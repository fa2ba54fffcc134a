//! Values as self-contained bytes: the form of list and map contents, and of stored keys.
//!
//! Each value is its tag, then nothing (null), eight little-endian bytes (bool, int, float,
//! timestamp), or a `u32` length and that many bytes (text, bytes, list, map).

use std::fmt;

use super::cell::*;
use super::{Long, MAX_DEPTH, Timestamp, Value, ValueRef};
use crate::Error;

const MALFORMED: &str = "a list or map is malformed";

/// A borrowed list. Iterate it for its values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct List<'a>(pub(crate) &'a [u8]);

/// A borrowed map. Iterate it for its names and values, in their written order.
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// fn city(tuple: Tuple<'_>) -> Result<Option<&str>> {
///     let ValueRef::Map(address) = tuple.get("address")? else { return Ok(None) };
///     Ok(address.get("city").and_then(ValueRef::as_text))
/// }
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Map<'a>(pub(crate) &'a [u8]);

/// Appends values to `out` with their types, in a form that later releases can read. It suits what a
/// committer [stages](crate::Bolt::stage).
///
/// ```
/// # use gale_plugin_api::{ValueRef, pack, unpack};
/// let mut staged = Vec::new();
/// pack(("fox", 3), &mut staged);
/// assert!(unpack(&staged).eq([ValueRef::Text("fox"), ValueRef::Int(3)]));
/// ```
#[inline]
pub fn pack(values: impl super::Emit, out: &mut Vec<u8>) {
    values.emit_into(&mut Encoder(out));
}

/// The values that were [packed](pack) into these bytes.
pub fn unpack(packed: &[u8]) -> List<'_> {
    List(packed)
}

impl List<'_> {
    pub(crate) fn check(mut self, depth: usize) -> Result<(), &'static str> {
        if depth > MAX_DEPTH {
            return Err("lists and maps nest too deeply");
        }
        for value in self.by_ref() {
            match value {
                ValueRef::List(list) => list.check(depth + 1)?,
                ValueRef::Map(map) => map.check(depth + 1)?,
                _ => {}
            }
        }
        if self.0.is_empty() { Ok(()) } else { Err(MALFORMED) }
    }
}

impl<'a> Map<'a> {
    /// The value of this name.
    pub fn get(mut self, name: &str) -> Option<ValueRef<'a>> {
        self.find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    pub(crate) fn check(mut self, depth: usize) -> Result<(), &'static str> {
        List(self.0).check(depth)?;
        self.by_ref().for_each(drop);
        if self.0.is_empty() { Ok(()) } else { Err(MALFORMED) }
    }
}

impl<'a> Iterator for List<'a> {
    type Item = ValueRef<'a>;

    /// Stops, without moving on, at the end or at anything malformed.
    fn next(&mut self) -> Option<ValueRef<'a>> {
        let (&tag, rest) = self.0.split_first()?;
        let (value, rest) = match tag {
            TAG_NULL => (ValueRef::Null, rest),
            TAG_BOOL..=TAG_TIMESTAMP => {
                let (bits, rest) = rest.split_first_chunk()?;
                let value = match (tag, i64::from_le_bytes(*bits)) {
                    (TAG_BOOL, bit @ (0 | 1)) => ValueRef::Bool(bit == 1),
                    (TAG_INT, int) => ValueRef::Int(int),
                    (TAG_FLOAT, _) => ValueRef::Float(f64::from_le_bytes(*bits)),
                    (TAG_TIMESTAMP, micros) => ValueRef::Timestamp(Timestamp::from_micros(micros)),
                    _ => return None,
                };
                (value, rest)
            }
            _ => {
                let (len, rest) = rest.split_first_chunk()?;
                let (contents, rest) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
                let value = match tag {
                    TAG_TEXT => ValueRef::Text(std::str::from_utf8(contents).ok()?),
                    TAG_BYTES => ValueRef::Bytes(contents),
                    TAG_LIST => ValueRef::List(List(contents)),
                    TAG_MAP => ValueRef::Map(Map(contents)),
                    _ => return None,
                };
                (value, rest)
            }
        };
        self.0 = rest;
        Some(value)
    }
}

impl<'a> Iterator for Map<'a> {
    type Item = (&'a str, ValueRef<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let mut values = List(self.0);
        let entry = (values.next()?.as_text()?, values.next()?);
        self.0 = values.0;
        Some(entry)
    }
}

impl fmt::Debug for List<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(*self).finish()
    }
}

impl fmt::Debug for Map<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(*self).finish()
    }
}

/// Takes an encoding, piece by piece.
trait Out {
    fn put(&mut self, piece: &[u8]);
}

impl Out for Vec<u8> {
    #[inline(always)]
    fn put(&mut self, piece: &[u8]) {
        self.extend_from_slice(piece);
    }
}

/// What is left of the bytes that it should equal, or `None` once it has differed.
impl Out for Option<&[u8]> {
    #[inline(always)]
    fn put(&mut self, piece: &[u8]) {
        *self = self.and_then(|rest| rest.strip_prefix(piece));
    }
}

/// Whether [`pack`] would give these bytes.
#[inline(always)]
pub(super) fn packs_to(values: impl super::Emit, packed: &[u8]) -> bool {
    let mut rest = Some(packed);
    values.emit_into(&mut Encoder(&mut rest));
    rest.is_some_and(<[u8]>::is_empty)
}

#[inline(always)]
fn put_long(out: &mut impl Out, tag: u8, contents: &[u8]) {
    out.put(&[tag]);
    out.put(&(contents.len() as u32).to_le_bytes());
    out.put(contents);
}

/// Encodes a cell that is not long.
#[inline]
fn put_cell(out: &mut impl Out, cell: Cell) {
    match cell.value(&[]) {
        ValueRef::Null => out.put(&[TAG_NULL]),
        ValueRef::Text(text) => put_long(out, TAG_TEXT, text.as_bytes()),
        ValueRef::Bytes(bytes) => put_long(out, TAG_BYTES, bytes),
        _ => {
            out.put(&[cell.tag()]);
            out.put(&cell.low.to_le_bytes());
        }
    }
}

/// Appends the contents of an owned list or map, and returns its tag.
pub(crate) fn put_contents(out: &mut Vec<u8>, value: &Value, depth: usize) -> u8 {
    if depth > MAX_DEPTH {
        Error::reject(format_args!("lists and maps may nest at most {MAX_DEPTH} deep")).raise();
    }
    let put = |out: &mut Vec<u8>, item: &Value| {
        if let Some(leaf) = item.leaf() {
            return super::Emit::emit_into(&leaf, &mut Encoder(out));
        }
        let start = out.len();
        out.extend_from_slice(&[0; 5]);
        out[start] = put_contents(out, item, depth + 1);
        let len = (out.len() - start - 5) as u32;
        out[start + 1..start + 5].copy_from_slice(&len.to_le_bytes());
    };
    if let Value::Map(entries) = value {
        for (name, item) in entries {
            put_long(out, TAG_TEXT, name.as_bytes());
            put(out, item);
        }
        return TAG_MAP;
    }
    if let Value::List(items) = value {
        items.iter().for_each(|item| put(out, item));
    }
    TAG_LIST
}

/// Appends whatever is emitted into it.
struct Encoder<'a, O>(&'a mut O);

impl<O: Out> super::Sink for Encoder<'_, O> {
    #[inline]
    fn cell(&mut self, cell: Cell) {
        put_cell(self.0, cell);
    }

    #[inline]
    fn long(&mut self, Long(tag, contents): Long<'_>) {
        put_long(self.0, tag, contents);
    }
}
