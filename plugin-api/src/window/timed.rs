//! Tumbling and sliding windows whose length and slide are both times.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Accumulator;
use super::grid::Grid;
use super::store::{Fire, Store, Timers};
use crate::{Key, Keyed, Selection};

pub(super) struct Timed {
    grid: Grid,
    pub open: Keyed<Open>,
    /// The last tuple's slice and the end of its last window, which saves most tuples the divisions.
    latest: (Range<i64>, i64),
}

/// One key's open windows.
#[derive(Serialize, Deserialize)]
pub(super) struct Open {
    /// The starts of its slices, in order.
    slices: VecDeque<i64>,
    /// Its windows that end at or before this have fired.
    fired: i64,
}

impl Open {
    fn due(&self, grid: Grid) -> Option<i64> {
        self.slices.front().map(|&first| grid.next_end(first.max(self.fired)))
    }
}

impl Timed {
    pub fn new(grid: Grid, open: Keyed<Open>, timers: &mut Timers) -> Self {
        open.iter().for_each(|(key, open)| timers.bring_forward(key, None, open.due(grid)));
        Self { grid, open, latest: (0..0, 0) }
    }

    /// Returns whether the tuple is on time.
    #[inline(always)]
    pub fn add<A: Accumulator>(
        &mut self,
        store: &mut Store<A>,
        key: Selection<'_>,
        time: i64,
        frontier: i64,
        update: impl FnOnce(&mut A),
    ) -> bool {
        if !self.latest.0.contains(&time) {
            let Some(slice) = self.grid.slice(time) else { return true };
            self.latest = (slice, self.grid.last_end(time));
        }
        let (slice, last_end) = (self.latest.0.start, self.latest.1);
        if last_end <= frontier {
            return false;
        }
        let if_new = || self.note_slice(&mut store.timers, key, slice, frontier);
        update(store.slices.entry_noting((key, slice), if_new));
        true
    }

    #[inline(never)]
    fn note_slice(&mut self, timers: &mut Timers, key: Selection<'_>, slice: i64, frontier: i64) {
        let open = self.open.entry_with(key, || Open { slices: VecDeque::new(), fired: frontier });
        let was = open.due(self.grid);
        // After a restart the frontier may be another task's, and ahead of windows still to fire.
        if was.is_none_or(|due| due > frontier) {
            open.fired = open.fired.max(frontier);
        }
        open.slices.insert(open.slices.partition_point(|&known| known < slice), slice);
        timers.bring_forward(key, was, open.due(self.grid));
    }

    /// Fires the key's window that ends at `time`, and returns when the key is due next.
    pub fn wake<A: Accumulator>(
        &mut self,
        store: &mut Store<A>,
        key: &Key,
        time: i64,
        fire: &mut Fire<'_, A>,
    ) -> Option<i64> {
        let (grid, open) = (self.grid, self.open.get_mut(key)?);
        if open.due(grid) == Some(time) {
            let inside = open.slices.iter().copied().take_while(|&slice| slice < time);
            let spent = inside.clone().take_while(|&slice| grid.last_end(slice) <= time).count();
            store.fire(key, time - grid.length..time, inside, spent, fire);
            open.slices.drain(..spent);
            open.fired = time;
        }
        let due = open.due(grid);
        if due.is_none() {
            self.open.remove(key);
        }
        due
    }
}
