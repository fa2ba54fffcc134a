//! Windows that last until their key has had no tuple for a while.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Accumulator;
use super::store::{Fire, Store, Timers};
use crate::{Key, Keyed, Selection};

pub(super) struct Sessions {
    gap: i64,
    pub open: Keyed<Open>,
    /// Keys that are kept only to tell that a tuple belongs to a session that has fired.
    closed: Timers,
}

/// One key's open sessions.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Open {
    /// In order, and apart.
    sessions: VecDeque<Session>,
    /// The end of its last session that fired.
    fired: Option<i64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Session {
    /// The time of the tuple that opened it.
    slice: i64,
    start: i64,
    end: i64,
}

impl Open {
    fn due(&self) -> Option<i64> {
        self.sessions.front().map(|session| session.end)
    }

    /// When the frontier alone will tell that a tuple of its fired sessions is late.
    fn needless_at(&self, gap: i64) -> Option<i64> {
        self.fired.filter(|_| self.sessions.is_empty()).map(|end| end + gap)
    }

    /// The positions of the sessions that overlap this stretch of time.
    fn touching(&self, start: i64, end: i64) -> std::ops::Range<usize> {
        let first = self.sessions.partition_point(|session| session.end <= start);
        first..self.sessions.partition_point(|session| session.start < end)
    }
}

impl Sessions {
    pub fn new(gap: i64, open: Keyed<Open>, timers: &mut Timers) -> Self {
        let mut closed = Timers::default();
        for (key, open) in open.iter() {
            timers.bring_forward(key, None, open.due());
            closed.bring_forward(key, None, open.needless_at(gap));
        }
        Self { gap, open, closed }
    }

    /// Returns whether the tuple is on time.
    pub fn add<A: Accumulator>(
        &mut self,
        store: &mut Store<A>,
        key: Selection<'_>,
        time: i64,
        frontier: i64,
        update: impl FnOnce(&mut A),
    ) -> bool {
        let mut session = Session { slice: time, start: time, end: time + self.gap };
        if time < frontier && self.is_late(key, session, frontier) {
            return false;
        }
        let open = self.open.entry(key);
        let (was, touching) = (open.due(), open.touching(session.start, session.end));
        let position = touching.start;
        for (index, other) in open.sessions.drain(touching).enumerate() {
            if index == 0 {
                (session.slice, session.start) = (other.slice, other.start.min(time));
            } else {
                let bridged = store.slices.take((key, other.slice));
                store.slices.entry((key, session.slice)).merge(&bridged);
            }
            session.end = session.end.max(other.end);
        }
        open.sessions.insert(position, session);
        store.timers.bring_forward(key, was, open.due());
        update(store.slices.entry((key, session.slice)));
        true
    }

    fn is_late(&mut self, key: Selection<'_>, alone: Session, frontier: i64) -> bool {
        let Session { start, end, .. } = alone;
        match self.open.get(key) {
            Some(open) if open.fired.is_some_and(|fired| start < fired) => true,
            Some(open) if !open.touching(start, end).is_empty() => false,
            _ => end <= frontier,
        }
    }

    /// Fires the key's session that ends at `time`, and returns when the key is due next.
    pub fn wake<A: Accumulator>(
        &mut self,
        store: &mut Store<A>,
        key: &Key,
        time: i64,
        fire: &mut Fire<'_, A>,
    ) -> Option<i64> {
        let open = self.open.get_mut(key)?;
        if let Some(session) = open.sessions.pop_front_if(|session| session.end == time) {
            store.fire(key, session.start..time, [session.slice], 1, fire);
            open.fired = Some(time);
            self.closed.bring_forward(key, None, open.needless_at(self.gap));
        }
        open.due()
    }

    /// Drops the keys that the frontier has left behind.
    pub fn forget(&mut self, frontier: i64) {
        while let Some((time, keys)) = self.closed.pop(frontier) {
            for key in &keys {
                if self.open.get(key).and_then(|open| open.needless_at(self.gap)) == Some(time) {
                    self.open.remove(key);
                }
            }
        }
    }
}
