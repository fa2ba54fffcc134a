//! Windows whose length, slide or both are a number of tuples.
//!
//! A tuple is counted as it arrives or, by event time, once time has passed it, so that tuples are
//! counted in the order of their times.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::Accumulator;
use super::grid::Grid;
use super::store::{Fire, Store, Timers, sort};
use crate::{Emit, Key, Keyed, Selection};

/// How many slides a window of the last so many tuples goes on firing with no new one.
const MAX_REPEATS: i64 = 1000;

#[derive(Debug, Clone, Copy)]
pub(super) enum Rule {
    /// So many tuples, every so many tuples.
    Tuples(Grid),
    /// The last `length` tuples, at each multiple of the time `slide`.
    LastTuples { length: i64, slide: i64 },
    /// The last `length` of time, every `slide` tuples.
    LastTime { length: i64, slide: i64 },
}

pub(super) struct Counted {
    rule: Rule,
    /// Whether slides are worth firing for a key that has no tuples waiting.
    repeats: bool,
    pub open: Keyed<Open>,
}

/// One key's tuples.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Open {
    counted: i64,
    /// Whether any were counted since its last window.
    fresh: bool,
    /// Those that the next window holds.
    slices: VecDeque<Slice>,
    /// The time and number of each that is not counted yet. Its slice is that number, negated.
    waiting: BTreeSet<(i64, i64)>,
    waited: i64,
    /// The next multiple of a slide that is a time.
    boundary: i64,
}

#[derive(Serialize, Deserialize)]
struct Slice {
    /// How many tuples were counted before it.
    number: i64,
    earliest: i64,
    latest: i64,
}

fn boundary_after(time: i64, slide: i64) -> i64 {
    time - time.rem_euclid(slide) + slide
}

impl Open {
    fn due(&self, rule: Rule, repeats: bool) -> Option<i64> {
        let counting = self.waiting.first().map(|(time, _)| time + 1);
        counting.into_iter().chain(self.next_slide(rule, repeats)).min()
    }

    fn next_slide(&self, rule: Rule, repeats: bool) -> Option<i64> {
        let Rule::LastTuples { slide, .. } = rule else { return None };
        let recent = (self.boundary - self.slices.back()?.latest) / slide < MAX_REPEATS;
        (self.fresh || recent && (repeats || !self.waiting.is_empty())).then_some(self.boundary)
    }

    /// Counts a tuple, and returns whether that ends a window.
    #[inline]
    fn count<A: Accumulator>(
        &mut self,
        rule: Rule,
        store: &mut Store<A>,
        key: impl Emit + Copy,
        time: i64,
        update: impl FnOnce(&mut A),
    ) -> bool {
        let number = match rule {
            Rule::Tuples(grid) => grid.slice(self.counted).map(|slice| slice.start.max(0)),
            _ => Some(self.counted),
        };
        if let Some(number) = number {
            match self.slices.back_mut().filter(|slice| slice.number == number) {
                Some(it) => (it.earliest, it.latest) = (it.earliest.min(time), it.latest.max(time)),
                None => self.slices.push_back(Slice { number, earliest: time, latest: time }),
            }
            update(store.slices.entry((key, number)));
        }
        self.counted += 1;
        self.fresh = true;
        let is_spent = |slice: &mut Slice| match rule {
            Rule::Tuples(_) => false,
            Rule::LastTuples { length, .. } => slice.number < self.counted - length,
            Rule::LastTime { length, .. } => slice.latest <= time - length,
        };
        while let Some(spent) = self.slices.pop_front_if(is_spent) {
            store.slices.take((key, spent.number));
        }
        match rule {
            Rule::Tuples(Grid { slide, .. }) | Rule::LastTime { slide, .. } => {
                self.counted % slide == 0
            }
            Rule::LastTuples { slide, .. } => {
                self.boundary = boundary_after(time, slide);
                false
            }
        }
    }

    fn fire<A: Accumulator>(
        &mut self,
        rule: Rule,
        store: &mut Store<A>,
        key: &Key,
        fire: &mut Fire<'_, A>,
    ) {
        self.fresh = false;
        let Some(latest) = self.slices.iter().map(|slice| slice.latest).max() else { return };
        let earliest = self.slices.iter().map(|slice| slice.earliest).fold(latest, i64::min);
        let (times, spent) = match rule {
            Rule::Tuples(grid) => {
                let next_start = grid.next_end(self.counted) - grid.length;
                (earliest..latest, self.slices.partition_point(|slice| slice.number < next_start))
            }
            Rule::LastTuples { slide, .. } => {
                self.boundary += slide;
                (earliest..self.boundary - slide, 0)
            }
            Rule::LastTime { length, .. } => (latest - length..latest, 0),
        };
        store.fire(key, times, self.slices.iter().map(|slice| slice.number), spent, fire);
        self.slices.drain(..spent);
    }

    fn is_needless(&self) -> bool {
        !self.fresh && self.slices.is_empty() && self.waiting.is_empty()
    }
}

impl Counted {
    pub fn new(rule: Rule, by_arrival: bool, open: Keyed<Open>, timers: &mut Timers) -> Self {
        let repeats = by_arrival;
        open.iter().for_each(|(key, it)| timers.bring_forward(key, None, it.due(rule, repeats)));
        Self { rule, repeats, open }
    }

    /// Counts a tuple that has just arrived.
    pub fn add_now<A: Accumulator>(
        &mut self,
        store: &mut Store<A>,
        key: Selection<'_>,
        now: i64,
        update: impl FnOnce(&mut A),
        fire: &mut Fire<'_, A>,
    ) {
        let (rule, open) = (self.rule, self.open.entry(key));
        let was = open.next_slide(rule, self.repeats);
        if open.count(rule, store, key, now, update) {
            open.fire(rule, store, &Key::new(key), fire);
        }
        store.timers.bring_forward(key, was, open.next_slide(rule, self.repeats));
        if open.is_needless() {
            self.open.remove(key);
        }
    }

    /// Keeps a tuple until time has passed it. Returns whether it is on time.
    pub fn add_waiting<A: Accumulator>(
        &mut self,
        store: &mut Store<A>,
        key: Selection<'_>,
        time: i64,
        frontier: i64,
        update: impl FnOnce(&mut A),
    ) -> bool {
        let late = match self.rule {
            Rule::Tuples(_) => false,
            Rule::LastTuples { slide, .. } => boundary_after(time, slide) <= frontier,
            Rule::LastTime { length, .. } => time + length <= frontier,
        };
        if !late {
            let open = self.open.entry(key);
            let was = open.due(self.rule, self.repeats);
            open.waited += 1;
            open.waiting.insert((time, open.waited));
            update(store.slices.entry((key, -open.waited)));
            store.timers.bring_forward(key, was, open.due(self.rule, self.repeats));
        }
        !late
    }

    /// Does what is due for the key at `time`, and returns when it is due next.
    pub fn wake<A: Accumulator>(
        &mut self,
        store: &mut Store<A>,
        key: &Key,
        time: i64,
        fire: &mut Fire<'_, A>,
    ) -> Option<i64> {
        let (rule, open) = (self.rule, self.open.get_mut(key)?);
        while let Some(&(at, number)) = open.waiting.first().filter(|(at, _)| *at < time) {
            open.waiting.pop_first();
            let waited = store.slices.take((key, -number));
            if open.count(rule, store, key, at, |value| value.merge(&waited)) {
                open.fire(rule, store, key, fire);
            }
        }
        if open.next_slide(rule, self.repeats) == Some(time) {
            open.fire(rule, store, key, fire);
        }
        let due = open.due(rule, self.repeats);
        if open.is_needless() {
            self.open.remove(key);
        }
        due
    }

    /// No more tuples will come, so a window that has fired is not worth firing again.
    pub fn stop_repeating(&mut self) {
        self.repeats = false;
    }

    /// Fires the windows that have new tuples, but not enough.
    pub fn fire_partial<A: Accumulator>(&mut self, store: &mut Store<A>, fire: &mut Fire<'_, A>) {
        let fresh = self.open.iter().filter(|(_, open)| open.fresh);
        let mut keys = fresh.map(|(key, _)| Key::new(key)).collect();
        sort(&mut keys);
        keys.iter().for_each(|key| self.open.entry(key).fire(self.rule, store, key, fire));
    }
}
