//! What can be written as the fields of a tuple or a key.

use std::borrow::Cow;

use super::cell::*;
use super::{Timestamp, Value, ValueRef, encoding};
use crate::Error;

/// Zero or more fields, to emit or to use as a key.
///
/// A number, string, [`Value`] or `Option` is one field. Rust tuples, arrays and slices stand for
/// their parts side by side, as do an input tuple and a key: `(tuple.key(), 1)` is the key's fields
/// and one more. For a list in one field, use [`Value::List`].
///
/// ```
/// # use gale_plugin_api::{Emit, Sink};
/// struct Point { x: f64, y: f64 }
///
/// impl Emit for Point {
///     fn emit_into(&self, row: &mut impl Sink) {
///         (self.x, self.y).emit_into(row);
///     }
/// }
/// ```
pub trait Emit {
    /// Adds its fields to `row`.
    fn emit_into(&self, row: &mut impl Sink);
}

/// A row or key being written. Pass it to [`Emit::emit_into`].
pub trait Sink {
    #[doc(hidden)]
    fn cell(&mut self, cell: Cell);

    #[doc(hidden)]
    fn long(&mut self, value: Long<'_>);

    #[doc(hidden)]
    #[inline]
    fn short_text(&mut self, ShortText(text): ShortText<'_>) {
        self.cell(Cell::inline(TAG_INLINE_TEXT, text.as_bytes()));
    }
}

/// A tag and the contents that it calls for. Text is later read unchecked, so only this crate may
/// make one.
pub struct Long<'a>(pub(crate) u8, pub(crate) &'a [u8]);

/// Text that fits in a cell. As with [`Long`], only this crate may make one.
pub struct ShortText<'a>(pub(crate) &'a str);

impl Emit for str {
    #[inline(always)]
    fn emit_into(&self, row: &mut impl Sink) {
        if self.len() <= MAX_INLINE {
            row.short_text(ShortText(self))
        } else {
            row.long(Long(TAG_TEXT, self.as_bytes()))
        }
    }
}

/// The start of a longer text, as one field. A short one is copied with no branch on its length.
///
/// ```
/// # use gale_plugin_api::{Key, Prefix};
/// assert_eq!(Key::new(Prefix::of("red\nfox\nowl\nand more", 3)), Key::new("red"));
/// ```
#[derive(Clone, Copy)]
pub struct Prefix<'a> {
    text: &'a str,
    whole: &'a str,
}

impl<'a> Prefix<'a> {
    /// The first `len` bytes. Panics where `&whole[..len]` would.
    #[inline(always)]
    pub fn of(whole: &'a str, len: usize) -> Self {
        Self { text: &whole[..len], whole }
    }
}

impl std::ops::Deref for Prefix<'_> {
    type Target = str;

    #[inline(always)]
    fn deref(&self) -> &str {
        self.text
    }
}

impl Emit for Prefix<'_> {
    #[inline(always)]
    fn emit_into(&self, row: &mut impl Sink) {
        match self.whole.as_bytes().first_chunk().filter(|_| self.len() <= MAX_INLINE) {
            Some(window) => row.cell(Cell::masked(TAG_INLINE_TEXT, window, self.len())),
            None => self.text.emit_into(row),
        }
    }
}

impl Emit for [u8] {
    #[inline]
    fn emit_into(&self, row: &mut impl Sink) {
        if self.len() <= MAX_INLINE {
            row.cell(Cell::inline(TAG_INLINE_BYTES, self));
        } else {
            row.long(Long(TAG_BYTES, self));
        }
    }
}

macro_rules! emit_scalar {
    ($($source:ty),* => $tag:ident, |$value:ident| $bits:expr) => {$(
        impl Emit for $source {
            #[inline]
            fn emit_into(&self, row: &mut impl Sink) {
                let $value = *self;
                row.cell(Cell::scalar($tag, $bits));
            }
        }
    )*};
}

emit_scalar!(bool => TAG_BOOL, |value| value.into());
emit_scalar!(i64 => TAG_INT, |value| value as u64);
emit_scalar!(i16, u16, i32, u32 => TAG_INT, |value| i64::from(value) as u64);
emit_scalar!(u64, usize => TAG_INT, |value| signed(value as u64));
emit_scalar!(f64 => TAG_FLOAT, |value| value.to_bits());
emit_scalar!(f32 => TAG_FLOAT, |value| f64::from(value).to_bits());
emit_scalar!(Timestamp => TAG_TIMESTAMP, |value| value.micros() as u64);

#[inline]
fn signed(value: u64) -> u64 {
    if i64::try_from(value).is_err() {
        Error::reject(format_args!("{value} is too large for an int field")).raise();
    }
    value
}

impl Emit for ValueRef<'_> {
    #[inline(always)]
    fn emit_into(&self, row: &mut impl Sink) {
        match *self {
            Self::Null => row.cell(Cell::default()),
            Self::Bool(value) => value.emit_into(row),
            Self::Int(value) => value.emit_into(row),
            Self::Float(value) => value.emit_into(row),
            Self::Text(value) => value.emit_into(row),
            Self::Bytes(value) => value.emit_into(row),
            Self::Timestamp(value) => value.emit_into(row),
            Self::List(list) => row.long(Long(TAG_LIST, list.0)),
            Self::Map(map) => row.long(Long(TAG_MAP, map.0)),
        }
    }
}

impl Emit for Value {
    fn emit_into(&self, row: &mut impl Sink) {
        if let Some(leaf) = self.leaf() {
            return leaf.emit_into(row);
        }
        let mut contents = Vec::new();
        let tag = encoding::put_contents(&mut contents, self, 1);
        row.long(Long(tag, &contents));
    }
}

/// `None` is one null field.
impl<T: Emit> Emit for Option<T> {
    #[inline]
    fn emit_into(&self, row: &mut impl Sink) {
        match self {
            Some(value) => value.emit_into(row),
            None => row.cell(Cell::default()),
        }
    }
}

impl<T: Emit> Emit for [T] {
    #[inline]
    fn emit_into(&self, row: &mut impl Sink) {
        self.iter().for_each(|item| item.emit_into(row));
    }
}

macro_rules! emit_as {
    ($([$($generics:tt)*] $source:ty => $target:ty;)*) => {$(
        impl<$($generics)*> Emit for $source {
            #[inline(always)]
            fn emit_into(&self, row: &mut impl Sink) {
                let target: &$target = self;
                target.emit_into(row);
            }
        }
    )*};
}

emit_as! {
    [] String => str;
    [] Cow<'_, str> => str;
    [] Vec<u8> => [u8];
    [T: Emit] Vec<T> => [T];
    [T: Emit, const N: usize] [T; N] => [T];
    [T: Emit + ?Sized] &T => T;
}

impl Emit for () {
    fn emit_into(&self, _: &mut impl Sink) {}
}

macro_rules! emit_tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Emit, $($rest: Emit),*> Emit for ($first, $($rest),*) {
            #[inline(always)]
            #[allow(non_snake_case)]
            fn emit_into(&self, row: &mut impl Sink) {
                let ($first, $($rest),*) = self;
                $first.emit_into(row);
                $($rest.emit_into(row);)*
            }
        }
        emit_tuples!($($rest)*);
    };
}

emit_tuples!(A B C D E F G H I J K L);
