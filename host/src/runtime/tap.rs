//! Samples of a component's live tuples. While nobody asks for them, a batch costs one load.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use gale_plugin_api::{Row, Rows, Timestamp, ValueRef};
use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Up to this many tuples a second, and at once, all are taken.
const RATE: f64 = 20.0;
const KEPT: usize = 100;
/// How long a tap stays on after it was last read.
const LEASE: Duration = Duration::from_secs(3);
/// In a tuple larger than this, long values are cut short.
const WHOLE_BYTES: usize = 16 << 10;
const CUT_BYTES: usize = 1 << 10;

/// One tuple that went by.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sample {
    /// Its place among the tap's samples, from 1.
    pub number: u64,
    /// When it was taken.
    pub time: String,
    /// The index of the task that emitted or received it.
    pub task: usize,
    /// Its stream.
    pub stream: String,
    /// Its fields.
    pub tuple: Map<String, Value>,
}

/// One side of a component, shared by its tasks.
#[derive(Default)]
pub struct Tap {
    on: AtomicBool,
    taken: Mutex<Taken>,
    arrival: Condvar,
}

#[derive(Default)]
struct Taken {
    samples: VecDeque<Sample>,
    count: u64,
    last_read: Option<Instant>,
    /// How many samples may be taken, and as of when.
    allowance: Option<(f64, Instant)>,
}

impl Tap {
    #[inline]
    pub(super) fn offer(&self, task: usize, stream: &str, fields: &[String], rows: Rows<'_>) {
        if self.on.load(Ordering::Relaxed) {
            self.take(task, stream, fields, rows);
        }
    }

    #[cold]
    fn take(&self, task: usize, stream: &str, fields: &[String], rows: Rows<'_>) {
        let (mut taken, now) = (self.taken.lock(), Instant::now());
        if taken.last_read.is_none_or(|read| now - read > LEASE) {
            taken.samples.clear();
            return self.on.store(false, Ordering::Relaxed);
        }
        let grown = |(left, since): (f64, Instant)| left + (now - since).as_secs_f64() * RATE;
        let allowance = taken.allowance.map_or(RATE, grown).min(RATE);
        let count = rows.len().min(allowance as usize);
        taken.allowance = Some((allowance - count as f64, now));
        for row in rows.iter().take(count) {
            taken.count += 1;
            let (number, time) = (taken.count, Timestamp::now().to_string());
            let tuple = fields.iter().cloned().zip(values(row)).collect();
            if taken.samples.len() == KEPT {
                taken.samples.pop_front();
            }
            taken.samples.push_back(Sample { number, time, task, stream: stream.into(), tuple });
            self.arrival.notify_all();
        }
    }

    /// Turns the tap on for a while, and waits up to `patience` for samples with a number above
    /// `after`, or else for new ones. Also returns the `after` for the next call.
    pub fn read(&self, after: Option<u64>, patience: Duration) -> (Vec<Sample>, u64) {
        let mut taken = self.taken.lock();
        taken.last_read = Some(Instant::now());
        self.on.store(true, Ordering::Relaxed);
        let after = after.unwrap_or(taken.count);
        self.arrival.wait_while_for(&mut taken, |taken| taken.count == after, patience);
        (taken.samples.iter().filter(|it| it.number > after).cloned().collect(), taken.count)
    }
}

fn values(row: Row<'_>) -> impl Iterator<Item = Value> {
    let is_large = row.size() > WHOLE_BYTES;
    row.values().map(move |value| match value {
        ValueRef::Text(text) if is_large && text.len() > CUT_BYTES => {
            format!("{}…", &text[..text.floor_char_boundary(CUT_BYTES)]).into()
        }
        ValueRef::Bytes(_) | ValueRef::List(_) | ValueRef::Map(_) if is_large => "…".into(),
        value => serde_json::to_value(value).unwrap_or_default(),
    })
}

/// A component's two taps.
#[derive(Default)]
pub struct Taps {
    /// What it receives.
    pub input: Tap,
    /// What it emits.
    pub output: Tap,
}
