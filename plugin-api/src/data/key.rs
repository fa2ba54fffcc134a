//! Field values used as a key.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hasher};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::cell::Cell;
use super::{Emit, List, Long, Sink, Value, ValueRef, pack};

/// A key in a [`KeyMap`](crate::KeyMap). Emitting it gives its fields.
#[derive(Clone, Copy)]
pub struct KeyRef<'a>(pub(super) Form<'a>);

#[derive(Clone, Copy)]
pub(super) enum Form<'a> {
    Short(&'a Cell),
    Long(&'a [u8]),
}

/// An owned key, for ordered collections and for state.
///
/// ```
/// # use gale_plugin_api::{Key, prelude::*};
/// let key = Key::new(("fox", 3));
/// assert!(key.as_ref().values().eq([ValueRef::Text("fox"), ValueRef::Int(3)]));
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(pub(super) Box<[u8]>);

/// Finds out whether a key is one inline cell. It touches no memory, so it can live in registers.
#[derive(Default)]
struct Probe {
    last: Cell,
    cells: usize,
}

impl Sink for Probe {
    #[inline(always)]
    fn cell(&mut self, cell: Cell) {
        (self.last, self.cells) = (cell, self.cells + 1);
    }

    #[inline(always)]
    fn long(&mut self, _: Long<'_>) {
        self.cells += 2;
    }
}

/// The key, if it is one inline cell.
#[inline(always)]
pub(super) fn short(key: impl Emit) -> Option<Cell> {
    let mut probe = Probe::default();
    key.emit_into(&mut probe);
    (probe.cells == 1).then_some(probe.last)
}

struct Hashing<H>(H);

impl<H: Hasher> Sink for Hashing<H> {
    #[inline(always)]
    fn cell(&mut self, cell: Cell) {
        self.0.write_u128(u128::from(cell.high) << 64 | u128::from(cell.low));
    }

    #[inline(always)]
    fn long(&mut self, Long(_, contents): Long<'_>) {
        self.0.write(contents);
    }
}

#[inline(always)]
pub(super) fn hash(hasher: &impl BuildHasher, key: impl Emit) -> u64 {
    let mut hashing = Hashing(hasher.build_hasher());
    key.emit_into(&mut hashing);
    hashing.0.finish()
}

impl<'a> KeyRef<'a> {
    /// A key as a checkpoint stores it.
    pub fn from_stored(encoded: &'a [u8]) -> Self {
        Self(Form::Long(encoded))
    }

    /// The key's fields.
    pub fn values(self) -> impl Iterator<Item = ValueRef<'a>> {
        let (short, long) = match self.0 {
            Form::Short(cell) => (Some(cell.value(&[])), List(&[])),
            Form::Long(bytes) => (None, List(bytes)),
        };
        short.into_iter().chain(long)
    }

    /// Orders keys field by field, as [`ValueRef::compare`] does.
    pub fn compare(self, other: KeyRef<'_>) -> Ordering {
        super::value::compare_all(self.values(), other.values())
    }

    pub(crate) fn sort<V>(
        entries: impl Iterator<Item = (Self, V)>,
    ) -> impl Iterator<Item = (Self, V)> {
        // Most pairs are told apart by their abbreviations, with no visit to the table.
        let abbreviate = |key: Self| key.values().next().map_or(0, ValueRef::abbreviation);
        let mut entries: Vec<_> = entries.map(|entry| (abbreviate(entry.0), entry)).collect();
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1.0.compare(b.1.0)));
        entries.into_iter().map(|(_, entry)| entry)
    }
}

impl Emit for KeyRef<'_> {
    #[inline(always)]
    fn emit_into(&self, row: &mut impl Sink) {
        #[inline(never)]
        fn decode(bytes: &[u8], row: &mut impl Sink) {
            List(bytes).for_each(|value| value.emit_into(row));
        }
        match self.0 {
            Form::Short(cell) => row.cell(*cell),
            Form::Long(bytes) => decode(bytes, row),
        }
    }
}

impl Key {
    /// Copies these fields.
    pub fn new(values: impl Emit) -> Self {
        let mut bytes = Vec::new();
        pack(values, &mut bytes);
        Self(bytes.into())
    }

    /// Borrows it.
    pub fn as_ref(&self) -> KeyRef<'_> {
        KeyRef::from_stored(&self.0)
    }
}

impl Emit for Key {
    fn emit_into(&self, row: &mut impl Sink) {
        self.as_ref().emit_into(row);
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.as_ref().values().map(Value::from).collect::<Vec<_>>().serialize(out)
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Vec::<Value>::deserialize(input).map(Self::new)
    }
}
