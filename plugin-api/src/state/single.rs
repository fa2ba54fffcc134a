//! State that belongs to a task or a spout rather than to a tuple's key.

use super::{Keyed, Snapshot, State, Stored};
use crate::{Key, Result};

/// A spout's place in each named part of its input, from
/// [`Context::positions`](crate::Context::positions).
///
/// At `open` each task sees the places of all, so the parts can be shared out anew. After that, only
/// the task that reads a part may set or remove its place.
pub struct Positions<V>(pub(crate) Keyed<V>);

impl<V: Stored> Positions<V> {
    /// The place in this part.
    pub fn get(&mut self, part: &str) -> Option<&V> {
        self.0.get(part)
    }

    /// Sets the place in this part.
    pub fn set(&mut self, part: &str, place: V) {
        self.0.insert(part, place);
    }

    /// Forgets a part.
    pub fn remove(&mut self, part: &str) {
        self.0.remove(part);
    }

    /// Every part and place, in no fixed order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &V)> {
        self.0.iter().filter_map(|(key, place)| Some((key.values().next()?.as_text()?, place)))
    }
}

/// One value for a task, from [`Context::task_state`](crate::Context::task_state).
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
        self.0.name()
    }

    fn save(&mut self, full: bool, snapshot: &mut Snapshot) -> Result {
        self.0.save(full, snapshot)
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
