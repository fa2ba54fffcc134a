//! A hash map that knows what changed since the last checkpoint.

use std::sync::Arc;
use std::time::Duration;

use super::{Scope, Section, Snapshot, State, Stored};
use crate::data::Guess;
use crate::glue::Link;
use crate::{
    Emit, Error, KeyMap, KeyRef, Output, Result, Selection, Timestamp, Tuple, Tuples, Value, pack,
};

/// Managed state with a value for each key, from
/// [`Context::keyed_state`](crate::Context::keyed_state).
///
/// Every key must begin with the fields that the bolt is keyed by, as `tuple.key()` and
/// `(tuple.key(), hour)` do. That is how an entry follows its tuples when parallelism changes.
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// # use std::time::Duration;
/// fn prepare(context: &mut Context) -> Result<Keyed<u64>> {
///     Ok(context.keyed_state("visits")?.expire_after(Duration::from_secs(3600)))
/// }
///
/// fn execute(visits: &mut Keyed<u64>, tuple: Tuple, out: &mut Output) {
///     let count = visits.entry(tuple.key());
///     *count += 1;
///     out.emit((tuple.key(), *count));
/// }
/// ```
pub struct Keyed<V> {
    entries: KeyMap<Entry<V>>,
    log: ChangeLog,
    name: String,
    scope: Scope,
    expiry: Option<Expiry>,
}

struct Entry<V> {
    value: V,
    /// When it was last written, in microseconds, with [`CHANGED`] in the lowest bit.
    stamp: i64,
}

impl<V: Stored> Entry<V> {
    fn encode(&self, expires: bool, out: &mut Vec<u8>) -> Result {
        Ok(rmp_serde::encode::write_named(out, &(expires.then_some(self.stamp), &self.value))?)
    }
}

const CHANGED: i64 = 1;

/// How many keys are located before the first is used, so that their reads from memory overlap.
const LOOK_AHEAD: usize = 64;

struct Expiry {
    after: Duration,
    next_sweep: Timestamp,
}

/// The keys to save at the next checkpoint, each after its length.
struct ChangeLog {
    keys: Vec<u8>,
    link: Arc<Link>,
}

fn logged(mut keys: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (len, rest) = keys.split_first_chunk()?;
        keys = rest;
        keys.split_off(..u32::from_le_bytes(*len) as usize)
    })
}

impl ChangeLog {
    #[inline(always)]
    fn note_write(&mut self, key: impl Emit, stamp: &mut i64) {
        if *stamp & CHANGED == 0 {
            self.push(key);
        }
        self.link.set_wrote_state(true);
        *stamp = self.link.now().micros() | CHANGED;
    }

    #[cold]
    fn push(&mut self, key: impl Emit) {
        if self.link.info.durable {
            let start = self.keys.len();
            self.keys.extend_from_slice(&[0; 4]);
            pack(key, &mut self.keys);
            let len = (self.keys.len() - start - 4) as u32;
            self.keys[start..start + 4].copy_from_slice(&len.to_le_bytes());
        }
    }
}

impl<V: Stored> Keyed<V> {
    pub(crate) fn new(name: &str, scope: Scope, link: Arc<Link>) -> Self {
        let log = ChangeLog { keys: Vec::new(), link };
        Self { entries: KeyMap::new(), log, name: name.into(), scope, expiry: None }
    }

    /// Forgets each key that has not been written for this long.
    #[must_use]
    pub fn expire_after(mut self, after: Duration) -> Self {
        self.expiry = Some(Expiry { after, next_sweep: Timestamp::MIN });
        self
    }

    /// The key's value, which starts as the default.
    #[inline(always)]
    pub fn entry(&mut self, key: impl Emit) -> &mut V
    where
        V: Default,
    {
        self.entry_with(key, V::default)
    }

    /// The key's value, which starts as `initial()`.
    #[inline(always)]
    pub fn entry_with(&mut self, key: impl Emit, initial: impl FnOnce() -> V) -> &mut V {
        self.expire(&key);
        let (key, entry) = self.entries.entry_with(key, || Entry { value: initial(), stamp: 0 });
        self.log.note_write(key, &mut entry.stamp);
        &mut entry.value
    }

    /// As [`Tuples::each`], with the [entry](Self::entry) of each tuple's key. For a key of one field
    /// it is faster, since it looks many keys up at once.
    ///
    /// ```
    /// # use gale_plugin_api::{Tuples, prelude::*};
    /// fn execute_all(counts: &mut Keyed<u64>, tuples: Tuples, out: &mut Output) -> Result {
    ///     counts.each_entry(tuples, out, |count, _, _| Ok(*count += 1))
    /// }
    /// ```
    #[inline(always)]
    pub fn each_entry(
        &mut self,
        tuples: Tuples<'_>,
        out: &mut Output<'_>,
        mut execute: impl FnMut(&mut V, Tuple<'_>, &mut Output<'_>) -> Result,
    ) -> Result
    where
        V: Default,
    {
        if self.expiry.is_some() || tuples.view.key.len() != 1 {
            return tuples.each(out, |tuple, out| execute(self.entry(tuple.key()), tuple, out));
        }
        let mut guesses = [Guess::default(); LOOK_AHEAD];
        let (field, mut long_keys) = ([tuples.view.key[0]], Vec::new());
        for start in (0..tuples.rows.len()).step_by(LOOK_AHEAD) {
            let some = tuples.slice(start..tuples.rows.len().min(start + LOOK_AHEAD));
            long_keys.clear();
            for (guess, row) in guesses.iter_mut().zip(some.rows.iter()) {
                let is_long = row.cells[field[0]].is_long();
                *guess = self.entries.locate(Selection { row, positions: &field });
                if is_long {
                    long_keys.push(*guess);
                }
            }
            long_keys.iter().for_each(|&guess| self.entries.fetch_long_key(guess));
            let first = some.first;
            some.each_writing(
                true,
                out,
                #[inline(always)]
                |tuple, out| {
                    let key = Selection { row: tuple.row, positions: &field };
                    let guess = guesses[(out.origin - first) as usize % LOOK_AHEAD];
                    let found = self.entries.guessed(key, guess);
                    let value = match found.filter(|entry| entry.stamp & CHANGED != 0) {
                        Some(entry) => &mut entry.value,
                        None => self.entry_apart(&tuples, out.origin),
                    };
                    execute(value, tuple, out)
                },
            )?;
            if out.writer.should_return() {
                break;
            }
        }
        Ok(())
    }

    /// Out of line, to keep the loop above short.
    #[inline(never)]
    fn entry_apart(&mut self, tuples: &Tuples<'_>, row: u32) -> &mut V
    where
        V: Default,
    {
        let row = tuples.rows.row((row - tuples.first) as usize);
        self.entry(Selection { row, positions: &[tuples.view.key[0]] })
    }

    /// The key's value. Reading is not a change.
    #[inline]
    pub fn get(&mut self, key: impl Emit) -> Option<&V> {
        self.expire(&key);
        self.entries.get(key).map(|entry| &entry.value)
    }

    /// The key's value, to change.
    #[inline]
    pub fn get_mut(&mut self, key: impl Emit) -> Option<&mut V> {
        self.expire(&key);
        let entry = self.entries.get_mut(&key)?;
        self.log.note_write(key, &mut entry.stamp);
        Some(&mut entry.value)
    }

    /// Sets the key's value.
    pub fn insert(&mut self, key: impl Emit, value: V) {
        let mut value = Some(value);
        let slot = self.entry_with(key, || value.take().expect("called at most once"));
        if let Some(value) = value {
            *slot = value;
        }
    }

    /// Removes the key, and returns its value.
    pub fn remove(&mut self, key: impl Emit) -> Option<V> {
        self.expire(&key);
        let mut entry = self.entries.remove(&key)?;
        self.log.note_write(key, &mut entry.stamp);
        Some(entry.value)
    }

    /// Every key and value, in no fixed order.
    pub fn iter(&self) -> impl Iterator<Item = (KeyRef<'_>, &V)> {
        let oldest = self.oldest_alive();
        let alive = self.entries.iter().filter(move |(_, entry)| entry.stamp >= oldest);
        alive.map(|(key, entry)| (key, &entry.value))
    }

    /// Every key and value, in the order of [`KeyRef::compare`].
    pub fn sorted(&self) -> impl Iterator<Item = (KeyRef<'_>, &V)> {
        KeyRef::sort(self.iter())
    }

    /// Keeps only the entries for which `keep` says so.
    pub fn retain(&mut self, mut keep: impl FnMut(KeyRef<'_>, &V) -> bool) {
        let oldest = self.oldest_alive();
        self.entries.retain(|key, entry| {
            let kept = entry.stamp >= oldest && keep(key, &entry.value);
            if !kept {
                self.log.note_write(key, &mut entry.stamp);
            }
            kept
        });
    }

    /// The number of keys, counting expired ones that have not been swept yet.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether [`Self::len`] is 0.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    fn oldest_alive(&self) -> i64 {
        let expiry = self.expiry.as_ref();
        expiry.map_or(i64::MIN, |expiry| {
            ((self.log.link.now() - expiry.after).micros() | CHANGED) + 1
        })
    }

    #[inline(always)]
    fn expire(&mut self, key: &impl Emit) {
        if self.expiry.is_some() {
            self.drop_if_expired(key);
        }
    }

    #[inline(never)]
    fn drop_if_expired(&mut self, key: &impl Emit) {
        self.sweep();
        let oldest = self.oldest_alive();
        if self.entries.get(key).is_some_and(|entry| entry.stamp < oldest) {
            self.entries.remove(key);
            self.log.push(key);
        }
    }

    /// Visits every key a few times in each lifetime, so the cost for each key is constant.
    fn sweep(&mut self) {
        let now = self.log.link.now();
        let Some(expiry) = self.expiry.as_mut().filter(|expiry| expiry.next_sweep <= now) else {
            return;
        };
        expiry.next_sweep = now + expiry.after / 4;
        let oldest = self.oldest_alive();
        self.entries.retain(|key, entry| {
            if entry.stamp < oldest {
                self.log.push(key);
            }
            entry.stamp >= oldest
        });
    }

    /// Adds a section with the entries that are `wanted`, changed or not.
    pub(super) fn save_entries(
        &self,
        snapshot: &mut Snapshot,
        mut wanted: impl FnMut(KeyRef<'_>) -> bool,
    ) -> Result {
        snapshot.begin(self.scope, &self.name);
        let expires = self.expiry.is_some();
        self.entries.iter().filter(|(key, _)| wanted(*key)).try_for_each(|(key, entry)| {
            snapshot.push_with(|out| pack(key, out), |out| entry.encode(expires, out))
        })
    }

    pub(crate) fn restore(&mut self, section: Section<'_>) -> Result {
        if section.scope != self.scope {
            return Err(Error::fatal("it is another kind of state"));
        }
        for change in section.changes {
            let change = change?;
            let key = KeyRef::from_stored(change.key);
            if change.value.is_empty() {
                self.entries.remove(key);
            } else {
                let (written, value): (Option<i64>, V) = rmp_serde::from_slice(change.value)?;
                let stamp = written.unwrap_or(self.log.link.now().micros()) & !CHANGED;
                self.entries.insert(key, Entry { value, stamp });
            }
        }
        Ok(())
    }
}

impl<V: Stored> State for Keyed<V> {
    fn name(&self) -> &str {
        &self.name
    }

    fn look_up(&mut self, key: KeyRef<'_>) -> Result<Value> {
        Ok(serde_json::to_value(self.get(key))?.into())
    }

    fn save(&mut self, full: bool, snapshot: &mut Snapshot) -> Result {
        self.sweep();
        if full {
            return self.save_entries(snapshot, |_| true);
        }
        snapshot.begin(self.scope, &self.name);
        let expires = self.expiry.is_some();
        let keys = std::mem::take(&mut self.log.keys);
        let mut ahead = logged(&keys).skip(LOOK_AHEAD);
        for key in logged(&keys) {
            if let Some(key) = ahead.next() {
                self.entries.locate(KeyRef::from_stored(key));
            }
            let entry = self.entries.get_mut(KeyRef::from_stored(key));
            snapshot.push_with(
                |out| out.extend_from_slice(key),
                |out| {
                    entry.map_or(Ok(()), |entry| {
                        entry.stamp &= !CHANGED;
                        entry.encode(expires, out)
                    })
                },
            )?;
        }
        Ok(())
    }
}
