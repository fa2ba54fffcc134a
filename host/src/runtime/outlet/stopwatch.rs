//! Times a spout's tuples from emit to ack. One row stands for its whole batch.

use std::time::Instant;

use super::ledger::{Fate, Ledger};
use crate::runtime::flow::Roots;
use crate::runtime::latency::Histogram;

/// The most batches in flight that are timed, and that wait for one commit to be.
const MAX_TRACKED: usize = 64;
const MAX_LAPS: usize = 256;

/// When some tuples were emitted, and how many.
#[derive(Default)]
pub struct Laps {
    laps: Vec<(Instant, usize)>,
    /// How many batches each lap stands for, less one, and how many more the last can take.
    extra: usize,
    room: usize,
}

impl Laps {
    pub fn add(&mut self, emitted: Instant, tuples: usize) {
        if let Some(last) = self.laps.last_mut().filter(|_| self.room > 0) {
            (last.1, self.room) = (last.1 + tuples, self.room - 1);
            return;
        }
        if self.laps.len() == MAX_LAPS {
            self.laps = self.laps.chunks(2).map(|two| (two[0].0, two[0].1 + two[1].1)).collect();
            self.extra = 2 * self.extra + 1;
        }
        self.laps.push((emitted, tuples));
        self.room = self.extra;
    }

    /// The tuples are acked.
    pub fn finish(&mut self, histogram: &Histogram) {
        self.laps.drain(..).for_each(|(start, tuples)| histogram.record(start.elapsed(), tuples));
        (self.extra, self.room) = (0, 0);
    }
}

/// Tracked batches in flight: the slot of each one's last row, when it left, and its size.
#[derive(Default)]
pub struct Stopwatch(Vec<(u32, Instant, usize)>);

impl Stopwatch {
    pub fn start(&mut self, batch: &Roots) {
        let last = batch.get(batch.len() - 1);
        if last.is_tracked() && self.0.len() < MAX_TRACKED {
            self.0.push((last.slot(), Instant::now(), batch.len()));
        }
    }

    /// Moves those that are settled to `done`. Call it before the ledger can use their slots again.
    pub fn collect(&mut self, ledger: &Ledger, done: &mut Laps) {
        self.0.retain(|&(slot, emitted, tuples)| {
            let fate = ledger.fate(slot);
            if fate.is_none() {
                done.add(emitted, tuples);
            }
            !matches!(fate, None | Some(Fate::Failed))
        });
    }
}
