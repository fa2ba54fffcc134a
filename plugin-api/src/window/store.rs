//! What every kind of window keeps: slices of each key's input, and when to look at a key next.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Accumulator, Accumulators, Window};
use crate::{Emit, Key, Timestamp};

/// Where windows go when they fire.
pub(super) type Fire<'a, A> = dyn FnMut(Window<'_, A>) + 'a;

pub(super) struct Store<A> {
    /// By the bolt's key and a number that names the slice.
    pub slices: Accumulators<A>,
    pub timers: Timers,
}

impl<A: Accumulator> Store<A> {
    /// Fires the window that these slices make up, and drops the first `spent` of them.
    pub fn fire(
        &mut self,
        key: &Key,
        times: Range<i64>,
        slices: impl IntoIterator<Item = i64>,
        spent: usize,
        fire: &mut Fire<'_, A>,
    ) {
        let mut value = A::default();
        for (index, slice) in slices.into_iter().enumerate() {
            match (index < spent, index) {
                (true, 0) => value = self.slices.take((key, slice)),
                (true, _) => value.merge(&self.slices.take((key, slice))),
                (false, _) => self.slices.merge_into((key, slice), &mut value),
            }
        }
        let [start, end] = [times.start, times.end].map(Timestamp::from_micros);
        fire(Window { key: key.as_ref(), start, end, value });
    }
}

/// Keys by the time at which they may have something to do. It is not saved, but built again from
/// the state. A timer is never cancelled: it just finds nothing to do.
#[derive(Default)]
pub(super) struct Timers(BTreeMap<i64, Vec<Key>>);

impl Timers {
    pub fn set(&mut self, time: i64, key: Key) {
        self.0.entry(time).or_default().push(key);
    }

    /// Sets a timer if a change has brought forward the time at which the key is due.
    #[inline]
    pub fn bring_forward(&mut self, key: impl Emit, was: Option<i64>, due: Option<i64>) {
        if let Some(due) = due.filter(|due| was.is_none_or(|was| *due < was)) {
            self.set(due, Key::new(key));
        }
    }

    /// Removes the earliest time, unless it is after `until`, and returns it with its keys in order.
    pub fn pop(&mut self, until: i64) -> Option<(i64, Vec<Key>)> {
        let (time, mut keys) = self.0.first_entry().filter(|it| *it.key() <= until)?.remove_entry();
        sort(&mut keys);
        Some((time, keys))
    }
}

pub(super) fn sort(keys: &mut Vec<Key>) {
    keys.sort_by(|a, b| a.as_ref().compare(b.as_ref()).then_with(|| a.cmp(b)));
    keys.dedup();
}
