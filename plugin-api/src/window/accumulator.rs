//! Values that are built up tuple by tuple, and managed state for them.

use serde::{Deserialize, Serialize};

use crate::{Context, Emit, KeyMap, KeyRef, Keyed, Result, State, Stored};

/// What is remembered of a run of tuples. The default stands for none.
///
/// Integers add up, a `Vec` collects, and a [`KeyMap`] merges key by key.
pub trait Accumulator: Stored + Default {
    /// Takes in what was remembered of later tuples.
    fn merge(&mut self, later: &Self);

    /// How many items it holds, if it grows with its input. A large one is then saved in parts.
    fn size(&self) -> usize {
        0
    }
}

impl Accumulator for () {
    fn merge(&mut self, (): &Self) {}
}

impl Accumulator for u64 {
    fn merge(&mut self, later: &Self) {
        *self += later;
    }
}

impl<T: Stored + Clone> Accumulator for Vec<T> {
    fn merge(&mut self, later: &Self) {
        self.extend_from_slice(later);
    }

    fn size(&self) -> usize {
        self.len()
    }
}

impl<A: Accumulator> Accumulator for KeyMap<A> {
    fn merge(&mut self, later: &Self) {
        later.iter().for_each(|(key, value)| self.entry(key).merge(value));
    }

    fn size(&self) -> usize {
        self.len()
    }
}

/// The size up to which an accumulator is saved whole each time that it changes.
const SMALL: usize = 64;

/// Managed state with an accumulator for each key, as [`Keyed`] would hold them, except that a
/// checkpoint costs about what was added to a large one rather than all that it holds.
pub struct Accumulators<A> {
    recent: Keyed<Recent<A>>,
    /// By key and depth. Each part is over twice as large as the next, so there are few.
    older: Keyed<A>,
    checkpoints: u32,
}

#[derive(Default, Serialize, Deserialize)]
struct Recent<A> {
    value: A,
    older_parts: u16,
    /// The number of checkpoints when it last changed.
    #[serde(skip)]
    changed_after: u32,
}

impl<A: Accumulator> Accumulators<A> {
    /// Opens the state. Its keys must begin with the fields that the bolt is keyed by.
    pub fn open(context: &mut Context<'_>, name: &str) -> Result<Self> {
        let recent = context.keyed_state(name)?;
        Ok(Self { recent, older: context.keyed_state(&format!("{name}.older"))?, checkpoints: 0 })
    }

    /// The key's latest part, to add to. It may lack what was added before the last checkpoint.
    #[inline(always)]
    pub fn entry(&mut self, key: impl Emit + Copy) -> &mut A {
        self.entry_noting(key, || {})
    }

    /// As [`Self::entry`], with a call if the key is new.
    #[inline(always)]
    pub(super) fn entry_noting(&mut self, key: impl Emit + Copy, if_new: impl FnOnce()) -> &mut A {
        let recent = self.recent.entry_with(key, || {
            if_new();
            Recent::default()
        });
        if recent.changed_after != self.checkpoints {
            recent.changed_after = self.checkpoints;
            if recent.value.size() > SMALL {
                recent.set_aside(key, &mut self.older);
            }
        }
        &mut recent.value
    }

    /// Removes the key, and returns all that it held.
    pub fn take(&mut self, key: impl Emit + Copy) -> A {
        let Some(mut recent) = self.recent.remove(key) else { return A::default() };
        recent.gather(key, &mut self.older);
        recent.value
    }

    /// All that the key holds.
    pub fn get(&mut self, key: impl Emit + Copy) -> Option<&A> {
        if self.recent.get(key)?.older_parts > 0 {
            self.recent.get_mut(key)?.gather(key, &mut self.older);
        }
        self.recent.get(key).map(|recent| &recent.value)
    }

    /// Merges all that the key holds into `total`. Unlike [`Self::get`], it is never a change.
    pub fn merge_into(&mut self, key: impl Emit + Copy, total: &mut A) {
        let Some(recent) = self.recent.get(key) else { return };
        for depth in 0..recent.older_parts {
            self.older.get((key, depth)).into_iter().for_each(|part| total.merge(part));
        }
        total.merge(&recent.value);
    }

    /// Every key, in no fixed order.
    pub fn keys(&self) -> impl Iterator<Item = KeyRef<'_>> {
        self.recent.iter().map(|(key, _)| key)
    }

    /// What [`Bolt::state`](crate::Bolt::state) must list.
    pub fn state(&mut self) -> Vec<&mut dyn State> {
        self.checkpoints = self.checkpoints.wrapping_add(1);
        vec![&mut self.recent, &mut self.older]
    }
}

impl<A: Accumulator> Recent<A> {
    #[cold]
    fn set_aside(&mut self, key: impl Emit + Copy, older: &mut Keyed<A>) {
        while let Some(depth) = self.older_parts.checked_sub(1)
            && older.get((key, depth)).is_none_or(|part| part.size() <= 2 * self.value.size())
        {
            self.take_in_last(key, older);
        }
        older.insert((key, self.older_parts), std::mem::take(&mut self.value));
        self.older_parts += 1;
    }

    fn gather(&mut self, key: impl Emit + Copy, older: &mut Keyed<A>) {
        while self.older_parts > 0 {
            self.take_in_last(key, older);
        }
    }

    fn take_in_last(&mut self, key: impl Emit, older: &mut Keyed<A>) {
        self.older_parts -= 1;
        let mut part = older.remove((key, self.older_parts)).unwrap_or_default();
        part.merge(&self.value);
        self.value = part;
    }
}
