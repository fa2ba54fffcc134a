//! A hash map keyed by field values, where a short key hashes and compares as two machine words.

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Emit;
use super::cache::{TableMemory, prefetch};
use super::cell::Cell;
use super::encoding::packs_to;
use super::key::{Form, Key, KeyRef, hash, short};

type Table<K, V> = HashTable<(K, V), TableMemory>;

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
    short: Table<Cell, V>,
    /// All others, encoded.
    long: Table<Box<[u8]>, V>,
    hasher: RandomState,
}

/// Where an entry probably is.
#[derive(Clone, Copy, Default)]
pub(crate) struct Guess(usize);

#[inline(always)]
fn hash_cell(hasher: &RandomState, cell: Cell) -> u64 {
    hash(hasher, KeyRef(Form::Short(&cell)))
}

/// The first entry whose tag fits is nearly always the one, and comparing keys would wait for it.
#[inline(always)]
fn guess<K, V>(table: &Table<K, V>, hash: u64) -> Guess {
    let first = table.find_bucket_index(hash, |entry| {
        prefetch(entry);
        true
    });
    Guess(first.unwrap_or(usize::MAX))
}

#[inline(always)]
fn find_or_insert<K, V>(
    table: &mut Table<K, V>,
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
        let (short, long) = (Table::default(), Table::default());
        Self { short, long, hasher: RandomState::default() }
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
        match short(&key) {
            Some(cell) => {
                let (key, value) = find_or_insert(
                    &mut self.short,
                    hash_cell(hasher, cell),
                    |key| *key == cell,
                    || (cell, initial()),
                    |key| hash_cell(hasher, *key),
                );
                (KeyRef(Form::Short(key)), value)
            }
            None => {
                let (key, value) = find_or_insert(
                    &mut self.long,
                    hash(hasher, &key),
                    |stored| packs_to(&key, stored),
                    || (Key::new(&key).0, initial()),
                    |stored| hash(hasher, KeyRef::from_stored(stored)),
                );
                (KeyRef(Form::Long(key)), value)
            }
        }
    }

    /// The key's value.
    #[inline]
    pub fn get(&self, key: impl Emit) -> Option<&V> {
        let hash = hash(&self.hasher, &key);
        match short(&key) {
            Some(cell) => self.short.find(hash, |entry| entry.0 == cell).map(|entry| &entry.1),
            None => self.long.find(hash, |entry| packs_to(&key, &entry.0)).map(|entry| &entry.1),
        }
    }

    /// The key's value, to change.
    #[inline]
    pub fn get_mut(&mut self, key: impl Emit) -> Option<&mut V> {
        let hash = hash(&self.hasher, &key);
        match short(&key) {
            Some(cell) => self.short.find_mut(hash, |it| it.0 == cell).map(|it| &mut it.1),
            None => self.long.find_mut(hash, |it| packs_to(&key, &it.0)).map(|it| &mut it.1),
        }
    }

    /// Guesses where a key's entry is, and starts to bring it into the processor's cache.
    #[inline(always)]
    pub(crate) fn locate(&self, key: impl Emit) -> Guess {
        match short(&key) {
            Some(cell) => guess(&self.short, hash_cell(&self.hasher, cell)),
            None => guess(&self.long, hash(&self.hasher, key)),
        }
    }

    /// Starts to bring in a long key's bytes, once its entry has had time to arrive.
    #[inline(always)]
    pub(crate) fn fetch_long_key(&self, guess: Guess) {
        if let Some((stored, _)) = self.long.get_bucket(guess.0) {
            [stored.first(), stored.last()].into_iter().flatten().for_each(prefetch);
        }
    }

    /// The key's value, if the guess was right.
    #[inline(always)]
    pub(crate) fn guessed(&mut self, key: impl Emit, guess: Guess) -> Option<&mut V> {
        let Some(cell) = short(&key) else {
            let (stored, value) = self.long.get_bucket_mut(guess.0)?;
            return packs_to(key, stored).then_some(value);
        };
        let (found, value) = self.short.get_bucket_mut(guess.0)?;
        (*found == cell).then_some(value)
    }

    /// Sets the key's value, and returns the one that it had.
    pub fn insert(&mut self, key: impl Emit, value: V) -> Option<V> {
        let mut value = Some(value);
        let slot = self.entry_with(key, || value.take().expect("called at most once")).1;
        value.map(|value| std::mem::replace(slot, value))
    }

    /// Removes the key, and returns its value.
    pub fn remove(&mut self, key: impl Emit) -> Option<V> {
        let hash = hash(&self.hasher, &key);
        Some(match short(&key) {
            Some(cell) => self.short.find_entry(hash, |it| it.0 == cell).ok()?.remove().0.1,
            None => self.long.find_entry(hash, |it| packs_to(&key, &it.0)).ok()?.remove().0.1,
        })
    }

    /// Every key and value, in no fixed order.
    pub fn iter(&self) -> impl Iterator<Item = (KeyRef<'_>, &V)> {
        let short = self.short.iter().map(|(key, value)| (KeyRef(Form::Short(key)), value));
        short.chain(self.long.iter().map(|(key, value)| (KeyRef(Form::Long(key)), value)))
    }

    /// Every key and value, in the order of [`KeyRef::compare`].
    pub fn sorted(&self) -> impl Iterator<Item = (KeyRef<'_>, &V)> {
        KeyRef::sort(self.iter())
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Timestamp, Value};

    #[test]
    fn sorted_keys_are_in_the_order_that_compare_gives() {
        let texts = ["", "a", "a\0", "b", "é", "equal at first: 1", "equal at first: 2"];
        let ints = [i64::MIN, -1, 0, 1, i64::MAX - 1, i64::MAX];
        let floats = [f64::NEG_INFINITY, -1.5, -0.0, 0.5, 1e30, f64::NAN];
        let mut map = KeyMap::<()>::new();
        texts.iter().for_each(|text| *map.entry(text) = *map.entry((text.as_bytes(), 1)));
        ints.iter().for_each(|&int| *map.entry(int) = *map.entry(Timestamp::from_micros(int)));
        floats.iter().for_each(|float| *map.entry(float) = *map.entry(*float < 0.0));
        assert_eq!(map.sorted().count(), map.len());
        assert!(map.sorted().is_sorted_by(|a, b| a.0.compare(b.0).is_lt()));
    }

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
