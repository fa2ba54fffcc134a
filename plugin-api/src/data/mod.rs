//! Values, and the flat layout in which they travel.

mod cache;
pub mod cell;
mod emit;
mod encoding;
mod gather;
mod json;
mod key;
mod key_map;
mod rows;
mod time;
mod value;
mod words;

pub use emit::{Emit, Prefix, Sink};
pub(crate) use emit::{Long, ShortText};
pub use encoding::{List, Map, pack, unpack};
pub use gather::Staging;
pub use key::{Key, KeyRef};
pub(crate) use key_map::Guess;
pub use key_map::KeyMap;
pub use rows::{Row, RowBuf, Rows};
pub use time::{Period, Timestamp};
pub use value::{Value, ValueRef};
pub use words::{Words, words};

/// The most bytes that one tuple's values may take.
pub const MAX_TUPLE_BYTES: usize = 64 << 20;

/// How deeply lists and maps may nest.
pub const MAX_DEPTH: usize = 128;

#[cold]
pub(crate) fn too_large() -> crate::Error {
    crate::Error::reject(format_args!("a tuple may take at most {} MiB", MAX_TUPLE_BYTES >> 20))
}
