//! The host that the kit plays: it routes nothing, and writes everything down.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::AtomicI64;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::tuples::owned;
use crate::hosting::{Desk, Emission, Kind, Port};
use crate::{Error, Progress, Result, Rows, StreamSpec, Tracking, Value, abi};

/// How long to wait for a component's own threads. Only a test that is going to fail waits it out.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

/// One emit in full, from [`TestTask::sent`](super::TestTask::sent).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Sent {
    /// The stream's name.
    pub stream: String,
    /// The fields.
    pub values: Vec<Value>,
    /// The task that it was meant for, on a direct stream.
    pub direct_task: Option<u32>,
    /// From a bolt: the inputs that it descends from.
    pub anchors: Vec<Vec<Value>>,
    /// From a spout: how it is tracked.
    pub tracking: Tracking,
    /// From a spout: its partition, counted from 1 as they were made, or 0 for the task's own.
    pub partition: u32,
    /// The row of the batch in hand whose `execute` emitted it.
    pub(super) row: Option<usize>,
}

/// What has happened, and has not been looked at yet.
#[derive(Default)]
pub(super) struct Record {
    pub sent: Vec<Sent>,
    pub batch: Vec<Vec<Value>>,
    /// The holds taken on the batch in hand, by row.
    pub holds_by_row: HashMap<usize, u64>,
    pub held: BTreeMap<u64, Vec<Value>>,
    pub settled: Vec<(Vec<Value>, Result)>,
    pub woken: bool,
    pub partitions: Vec<Progress>,
    pub metrics: HashMap<String, &'static AtomicI64>,
    pub journal: HashMap<(u64, String), Vec<u8>>,
    holds_taken: u64,
}

pub(super) struct Recorder {
    pub desk: Arc<Desk>,
    kind: Kind,
    streams: Vec<StreamSpec>,
    record: Mutex<Record>,
    changed: Condvar,
}

impl Recorder {
    pub fn new(desk: Arc<Desk>, kind: Kind, streams: Vec<StreamSpec>) -> Self {
        if kind == Kind::Spout {
            // Every emit then tells the spout to return, so a test can step through its input.
            desk.allow(1);
        }
        Self { desk, kind, streams, record: Mutex::default(), changed: Condvar::new() }
    }

    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the component's own threads, and says whether `done` came true in time.
    pub fn wait(&self, timeout: Duration, done: impl Fn(&Record) -> bool) -> bool {
        let waited = self.changed.wait_timeout_while(self.record(), timeout, |now| !done(now));
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    /// Takes what the desk holds.
    pub fn collect(&self) -> Result {
        self.desk.take(|emitted| {
            for index in 0..emitted.rows.len() {
                self.note(Emission {
                    stream: emitted.stream,
                    row: emitted.rows.slice(index..index + 1),
                    direct_task: None,
                    origin: emitted.origins[index],
                    id: emitted.ids[index],
                    anchors: &[],
                })?;
            }
            Ok(emitted.rows.len())
        })
    }

    fn note(&self, emission: Emission<'_>) -> Result {
        let StreamSpec { name, direct, .. } = &self.streams[emission.stream];
        if *direct != emission.direct_task.is_some() {
            let fault = if *direct { "is direct, so an emit must name" } else { "cannot emit to" };
            return Err(Error::fatal(format_args!("the stream `{name}` {fault} a task")));
        }
        let mut sent = Sent {
            stream: name.clone(),
            values: owned(emission.row.row(0)),
            direct_task: emission.direct_task,
            anchors: Vec::new(),
            tracking: Tracking::Host,
            partition: 0,
            row: None,
        };
        self.change(|record| {
            if self.kind == Kind::Spout {
                sent.tracking = Tracking::from_abi(emission.origin, emission.id);
                sent.partition = emission.origin & abi::PARTITION_MASK;
            } else {
                let input = record.batch.get(emission.origin as usize);
                let held = emission.anchors.iter().filter_map(|hold| record.held.get(hold));
                sent.anchors = input.into_iter().chain(held).cloned().collect();
                let row = (emission.origin & !abi::UNANCHORED) as usize;
                sent.row = (row < record.batch.len() && emission.anchors.is_empty()).then_some(row);
            }
            record.sent.push(sent);
        });
        Ok(())
    }

    fn change<T>(&self, change: impl FnOnce(&mut Record) -> T) -> T {
        let result = change(&mut self.record());
        self.changed.notify_all();
        result
    }
}

impl Port for Recorder {
    fn spill(&self) {
        // A fault stays on the desk, and is reported when the call returns.
        if self.collect().is_err() || self.kind == Kind::Spout {
            self.desk.ask_to_return();
        }
    }

    fn emit(&self, emission: Emission<'_>) -> Result<Vec<u32>> {
        self.spill();
        self.note(emission).map(|()| emission.direct_task.into_iter().collect())
    }

    fn hold(&self, row: usize) -> u64 {
        self.change(|record| {
            record.holds_taken += 1;
            if let Some(input) = record.batch.get(row) {
                record.held.insert(record.holds_taken, input.clone());
                record.holds_by_row.insert(row, record.holds_taken);
            }
            record.holds_taken
        })
    }

    fn settle(&self, hold: u64, outcome: Result) {
        self.change(|record| {
            record.settled.extend(record.held.remove(&hold).map(|input| (input, outcome)));
        });
    }

    fn reset_timeout(&self, _: u64) {}

    fn reject(&self, _: usize, rows: Rows<'_>, reason: &str) -> Result {
        let rejected = rows.iter().map(|row| (owned(row), Err(Error::reject(reason))));
        self.change(|record| record.settled.extend(rejected));
        Ok(())
    }

    fn wake(&self) {
        self.change(|record| record.woken = true);
    }

    fn add_partition(&self) -> u32 {
        let partitions = &mut self.record().partitions;
        partitions.push(Progress::Behind);
        partitions.len() as u32
    }

    fn report_partition(&self, partition: u32, progress: Progress) {
        let index = (partition as usize).wrapping_sub(1);
        if let Some(known) = self.record().partitions.get_mut(index) {
            *known = progress;
        }
    }

    fn metric(&self, name: &str, _: bool) -> &'static AtomicI64 {
        // They must last for the process. The list keeps leak checkers from taking them for lost.
        static ALL: Mutex<Vec<&AtomicI64>> = Mutex::new(Vec::new());
        self.record().metrics.entry(name.into()).or_insert_with(|| {
            let number = &*Box::leak(Box::default());
            ALL.lock().unwrap_or_else(PoisonError::into_inner).push(number);
            number
        })
    }

    fn record_plan(&self, transaction: u64, key: &str, plan: &[u8]) -> Result {
        self.record().journal.insert((transaction, key.into()), plan.into());
        Ok(())
    }

    fn recall_plan(&self, transaction: u64, key: &str) -> Result<Vec<u8>> {
        Ok(self.record().journal.get(&(transaction, key.into())).cloned().unwrap_or_default())
    }
}
