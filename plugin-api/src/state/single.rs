//! State that belongs to a task or a spout rather than to a tuple's key.

use super::{Keyed, Snapshot, State, Stored};
use crate::{Key, KeyMap, Result, pack};

/// A spout's place in each named part of its input, from
/// [`Context::positions`](crate::Context::positions).
///
/// At `open` each task sees the places of all, so the parts can be shared out anew. After that, only
/// the task that reads a part may set or remove its place.
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// fn open(context: &mut Context) -> Result<(Positions<u64>, u64)> {
///     let mut offsets = context.positions("offsets")?;
///     let start = offsets.get("events.log").copied().unwrap_or(0);
///     Ok((offsets, start))
/// }
///
/// fn finish_batch(offsets: &mut Positions<u64>, offset: u64) {
///     offsets.set("events.log", offset);
/// }
/// ```
pub struct Positions<V> {
    places: Keyed<V>,
    /// The parts that it opened with, and whether this task has since set or removed each.
    inherited: KeyMap<bool>,
}

impl<V: Stored> Positions<V> {
    pub(crate) fn new(places: Keyed<V>) -> Self {
        let mut inherited = KeyMap::new();
        places.iter().for_each(|(part, _)| _ = inherited.insert(part, false));
        Self { places, inherited }
    }

    fn take_over(&mut self, part: &str) {
        if let Some(is_own) = self.inherited.get_mut(part) {
            *is_own = true;
        }
    }

    /// The place in this part.
    pub fn get(&mut self, part: &str) -> Option<&V> {
        self.places.get(part)
    }

    /// Sets the place in this part.
    pub fn set(&mut self, part: &str, place: V) {
        self.take_over(part);
        self.places.insert(part, place);
    }

    /// Forgets a part.
    pub fn remove(&mut self, part: &str) {
        self.take_over(part);
        self.places.remove(part);
    }

    /// Every part and place, in no fixed order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &V)> {
        self.places.iter().filter_map(|(key, place)| Some((key.values().next()?.as_text()?, place)))
    }
}

/// One value for a task, from [`Context::task_state`](crate::Context::task_state).
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// # fn prepare(context: &mut Context) -> Result {
/// let mut total = context.task_state("total", |own: &mut u64, other| *own += other)?;
/// *total.get_mut() += 1;
/// # Ok(())
/// # }
/// ```
pub struct TaskState<V> {
    values: Keyed<V>,
    index: usize,
}

impl<V: Stored + Default> TaskState<V> {
    pub(crate) fn new(
        mut values: Keyed<V>,
        index: usize,
        mut merge: impl FnMut(&mut V, V),
    ) -> Self {
        let mut own = values.remove(index).unwrap_or_default();
        let mut orphans: Vec<Key> = values.iter().map(|(key, _)| Key::new(key)).collect();
        orphans.sort();
        orphans
            .iter()
            .filter_map(|key| values.remove(key))
            .for_each(|orphan| merge(&mut own, orphan));
        values.insert(index, own);
        Self { values, index }
    }

    /// The value. Reading is not a change.
    pub fn get(&self) -> &V {
        self.values.iter().next().expect("it always holds its task's value").1
    }

    /// The value, to change.
    #[inline]
    pub fn get_mut(&mut self) -> &mut V {
        self.values.entry(self.index)
    }
}

impl<V: Stored> State for Positions<V> {
    fn name(&self) -> &str {
        self.places.name()
    }

    fn save(&mut self, full: bool, snapshot: &mut Snapshot) -> Result {
        if !full {
            return self.places.save(false, snapshot);
        }
        // Another task may have moved on from the copies, so they go apart from this task's own.
        for own in [false, true] {
            self.places.save_entries(snapshot, |part| {
                self.inherited.get(part).copied().unwrap_or(true) == own
            })?;
        }
        for (part, _) in self.inherited.iter() {
            if self.places.get(part).is_none() {
                snapshot.push_with(|out| pack(part, out), |_| {});
            }
        }
        Ok(())
    }
}

impl<V: Stored> State for TaskState<V> {
    fn name(&self) -> &str {
        self.values.name()
    }

    fn save(&mut self, full: bool, snapshot: &mut Snapshot) -> Result {
        self.values.save(full, snapshot)
    }
}
