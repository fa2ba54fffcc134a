//! A hash map keyed by field values, where a short key hashes and compares as two machine words.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::cell::Cell;
use super::encoding::{self, Encoder};
use super::{Emit, List, Long, Sink, Value, ValueRef};

/// A map from any [`Emit`] to `V`. Looking a key up allocates nothing.
///
/// ```
/// # use gale_plugin_api::KeyMap;
/// let mut counts = KeyMap::<u64>::new();
/// for word in ["red", "fox", "red"] {
///     *counts.entry(word) += 1;
/// }
/// assert_eq!(counts.get("red"), Some(&2));
/// ```
pub struct KeyMap<V> {
    /// Keys that are one inline cell.
    short: HashTable<(Cell, V)>,
    /// All others, encoded.
    long: HashTable<(Box<[u8]>, V)>,
    hasher: RandomState,
    scratch: Vec<u8>,
}

/// A key in a [`KeyMap`]. Emitting it gives its fields.
#[derive(Clone, Copy)]
pub struct KeyRef<'a>(Form<&'a Cell, &'a [u8]>);

#[derive(Clone, Copy)]
enum Form<S, L> {
    Short(S),
    Long(L),
}

/// An owned key, for ordered collections and for state.
///
/// ```
/// # use gale_plugin_api::{Key, prelude::*};
/// let key = Key::new(("fox", 3));
/// assert!(key.as_ref().values().eq([ValueRef::Text("fox"), ValueRef::Int(3)]));
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(Box<[u8]>);

/// Builds a key's canonical form, touching `scratch` only if it is not one inline cell.
struct Builder<'a> {
    first: Option<Cell>,
    scratch: &'a mut Vec<u8>,
    encoded: bool,
}

impl Builder<'_> {
    #[inline]
    fn start_encoding(&mut self) {
        if !std::mem::replace(&mut self.encoded, true) {
            self.scratch.clear();
            if let Some(cell) = self.first {
                encoding::put_cell(self.scratch, cell);
            }
        }
    }
}

impl Sink for Builder<'_> {
    #[inline(always)]
    fn cell(&mut self, cell: Cell) {
        if self.first.is_none() && !self.encoded {
            self.first = Some(cell);
        } else {
            self.start_encoding();
            encoding::put_cell(self.scratch, cell);
        }
    }

    #[inline]
    fn long(&mut self, Long(tag, contents): Long<'_>) {
        self.start_encoding();
        encoding::put_long(self.scratch, tag, contents);
    }
}

#[inline(always)]
fn form(key: impl Emit, scratch: &mut Vec<u8>) -> Form<Cell, &[u8]> {
    let mut builder = Builder { first: None, scratch, encoded: false };
    key.emit_into(&mut builder);
    match builder {
        Builder { encoded: true, scratch, .. } => Form::Long(scratch),
        Builder { first: Some(cell), .. } => Form::Short(cell),
        _ => Form::Long(&[]),
    }
}

#[inline(always)]
fn hash_cell(hasher: &RandomState, cell: Cell) -> u64 {
    hasher.hash_one(u128::from(cell.high) << 64 | u128::from(cell.low))
}

#[inline(always)]
fn find_or_insert<K, V>(
    table: &mut HashTable<(K, V)>,
    hash: u64,
    is_key: impl Fn(&K) -> bool,
    insert: impl FnOnce() -> (K, V),
    rehash: impl Fn(&K) -> u64,
) -> &mut (K, V) {
    // `HashTable::entry` reserves room on every call, which a hit should not pay for.
    match table.find_entry(hash, |entry| is_key(&entry.0)) {
        Ok(found) => found.into_mut(),
        Err(absent) => {
            std::hint::cold_path();
            absent.into_table().insert_unique(hash, insert(), |entry| rehash(&entry.0)).into_mut()
        }
    }
}

impl<V> KeyMap<V> {
    /// An empty map.
    pub fn new() -> Self {
        let (short, long) = (HashTable::new(), HashTable::new());
        Self { short, long, hasher: RandomState::default(), scratch: Vec::new() }
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.short.len() + self.long.len()
    }

    /// Whether it has no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The key's value, which starts as the default.
    #[inline(always)]
    pub fn entry(&mut self, key: impl Emit) -> &mut V
    where
        V: Default,
    {
        self.entry_with(key, V::default).1
    }

    /// The stored key and its value, which starts as `initial()`.
    #[inline(always)]
    pub fn entry_with(
        &mut self,
        key: impl Emit,
        initial: impl FnOnce() -> V,
    ) -> (KeyRef<'_>, &mut V) {
        let hasher = &self.hasher;
        match form(key, &mut self.scratch) {
            Form::Short(cell) => {
                let (key, value) = find_or_insert(
                    &mut self.short,
                    hash_cell(hasher, cell),
                    |key| *key == cell,
                    || (cell, initial()),
                    |key| hash_cell(hasher, *key),
                );
                (KeyRef(Form::Short(key)), value)
            }
            Form::Long(bytes) => {
                let (key, value) = find_or_insert(
                    &mut self.long,
                    hasher.hash_one(bytes),
                    |key| **key == *bytes,
                    || (bytes.into(), initial()),
                    |key| hasher.hash_one(&**key),
                );
                (KeyRef(Form::Long(key)), value)
            }
        }
    }

    /// The key's value. It takes `&mut self` for the buffer in which a long key is built.
    #[inline]
    pub fn get(&mut self, key: impl Emit) -> Option<&V> {
        self.get_mut(key).map(|value| &*value)
    }

    /// The key's value, to change.
    #[inline]
    pub fn get_mut(&mut self, key: impl Emit) -> Option<&mut V> {
        match form(key, &mut self.scratch) {
            Form::Short(cell) => {
                let hash = hash_cell(&self.hasher, cell);
                self.short.find_mut(hash, |entry| entry.0 == cell).map(|entry| &mut entry.1)
            }
            Form::Long(bytes) => {
                let hash = self.hasher.hash_one(bytes);
                self.long.find_mut(hash, |entry| *entry.0 == *bytes).map(|entry| &mut entry.1)
            }
        }
    }

    /// Sets the key's value, and returns the one that it had.
    pub fn insert(&mut self, key: impl Emit, value: V) -> Option<V> {
        let mut value = Some(value);
        let slot = self.entry_with(key, || value.take().expect("called at most once")).1;
        value.map(|value| std::mem::replace(slot, value))
    }

    /// Removes the key, and returns its value.
    pub fn remove(&mut self, key: impl Emit) -> Option<V> {
        match form(key, &mut self.scratch) {
            Form::Short(cell) => {
                let hash = hash_cell(&self.hasher, cell);
                Some(self.short.find_entry(hash, |entry| entry.0 == cell).ok()?.remove().0.1)
            }
            Form::Long(bytes) => {
                let hash = self.hasher.hash_one(bytes);
                Some(self.long.find_entry(hash, |entry| *entry.0 == *bytes).ok()?.remove().0.1)
            }
        }
    }

    /// Every key and value, in no fixed order.
    pub fn iter(&self) -> impl Iterator<Item = (KeyRef<'_>, &V)> {
        let short = self.short.iter().map(|(key, value)| (KeyRef(Form::Short(key)), value));
        short.chain(self.long.iter().map(|(key, value)| (KeyRef(Form::Long(key)), value)))
    }

    /// Keeps only the entries for which `keep` says so.
    pub fn retain(&mut self, mut keep: impl FnMut(KeyRef<'_>, &mut V) -> bool) {
        self.short.retain(|(key, value)| keep(KeyRef(Form::Short(key)), value));
        self.long.retain(|(key, value)| keep(KeyRef(Form::Long(key)), value));
    }

    /// Removes every key, and keeps the tables' memory.
    pub fn clear(&mut self) {
        self.short.clear();
        self.long.clear();
    }
}

impl<V> Default for KeyMap<V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<V: Serialize> Serialize for KeyMap<V> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut entries = out.serialize_seq(Some(self.len()))?;
        self.iter()
            .try_for_each(|(key, value)| entries.serialize_element(&(Key::new(key), value)))?;
        entries.end()
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for KeyMap<V> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut map = Self::new();
        for (key, value) in Vec::<(Key, V)>::deserialize(input)? {
            map.insert(key, value);
        }
        Ok(map)
    }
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
}

impl Emit for KeyRef<'_> {
    #[inline]
    fn emit_into(&self, row: &mut impl Sink) {
        match self.0 {
            Form::Short(cell) => row.cell(*cell),
            Form::Long(bytes) => List(bytes).for_each(|value| value.emit_into(row)),
        }
    }
}

impl Key {
    /// Copies these fields.
    pub fn new(values: impl Emit) -> Self {
        let mut bytes = Vec::new();
        Self::store(values, &mut bytes);
        Self(bytes.into())
    }

    /// Borrows it.
    pub fn as_ref(&self) -> KeyRef<'_> {
        KeyRef::from_stored(&self.0)
    }

    /// Appends these fields as a checkpoint stores them.
    pub(crate) fn store(values: impl Emit, out: &mut Vec<u8>) {
        values.emit_into(&mut Encoder(out));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_found_however_it_is_spelled() {
        let long = "a key that does not fit in a cell";
        let keys = [Key::new(()), Key::new("a"), Key::new(long), Key::new(("a", 1)), Key::new(1)];
        let mut map = KeyMap::new();
        for (number, key) in keys.iter().enumerate() {
            assert_eq!(map.insert(key, number), None);
        }
        assert_eq!(map.get(()), Some(&0));
        assert_eq!(map.get(Value::from("a")), Some(&1));
        assert_eq!(map.remove(long), Some(2));
        assert_eq!(map.insert(("a", 1_u32), 9), Some(3));
        assert_eq!(map.get(1.0), None);
        assert_eq!(map.len(), 4);
    }
}
