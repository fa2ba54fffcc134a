//! The figures that the runtime keeps for each task. They are updated once for each batch.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

use parking_lot::Mutex;

use super::latency::Histogram;
use super::tap::Taps;
use super::trouble::TroubleLog;

/// A number that only rises.
#[derive(Default)]
pub struct Count(AtomicU64);

impl Count {
    pub(super) fn add(&self, amount: usize) {
        if amount > 0 {
            self.0.fetch_add(amount as u64, Ordering::Relaxed);
        }
    }

    /// Its value.
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// A counter or gauge that a component declared.
#[derive(Clone, Copy)]
pub struct Metric {
    /// Whether it can go down.
    pub gauge: bool,
    /// Leaked, since a plugin's threads may outlive its task.
    pub value: &'static AtomicI64,
}

/// One task's figures. They carry on across rollbacks and reloads.
#[derive(Default)]
pub struct TaskStats {
    /// Tuples emitted.
    pub emitted: Count,
    /// Tuples that a bolt was given, not counting retries.
    pub executed: Count,
    /// A spout's tuples that are done, or a bolt's inputs that it acked.
    pub acked: Count,
    /// Attempts that failed in a bolt, or fails that a spout was told of.
    pub failed: Count,
    /// Tuples that a bolt held for too long.
    pub timed_out: Count,
    /// Tuples given up on.
    pub dead: Count,
    /// Nanoseconds spent in calls, less those spent waiting for room downstream.
    pub busy_nanos: Count,
    /// Signs that a bolt is waiting for an outside service.
    pub waits: Count,
    /// A bolt's time for each tuple, or the time from a spout's emit to its ack.
    pub latency: Histogram,
    /// The component's own figures.
    pub metrics: Mutex<BTreeMap<String, Metric>>,
    /// What went wrong lately.
    pub trouble: TroubleLog,
    pub(super) taps: Arc<Taps>,
}

impl TaskStats {
    pub(super) fn metric(&self, name: &str, gauge: bool) -> &'static AtomicI64 {
        let new = || Metric { gauge, value: Box::leak(Box::default()) };
        self.metrics.lock().entry(name.into()).or_insert_with(new).value
    }
}

/// A whole run's figures.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Totals {
    /// Tuples that the spouts emitted, replays included.
    pub emitted: u64,
    /// Spout tuples that are done.
    pub acked: u64,
    /// Attempts that failed.
    pub failed: u64,
    /// Attempts that timed out.
    pub timed_out: u64,
    /// Dead letters written.
    pub dead: u64,
}

/// The figures of every task that the run has had.
#[derive(Default)]
pub struct Registry {
    components: Mutex<BTreeMap<String, ComponentStats>>,
    pub letters_written: Count,
}

#[derive(Default)]
struct ComponentStats {
    is_spout: bool,
    tasks: Vec<Arc<TaskStats>>,
    taps: Arc<Taps>,
}

impl Registry {
    pub fn task(&self, component: &str, index: usize, is_spout: bool) -> Arc<TaskStats> {
        let mut components = self.components.lock();
        let own = components.entry(component.into()).or_default();
        own.is_spout = is_spout;
        while own.tasks.len() <= index {
            own.tasks.push(Arc::new(TaskStats { taps: own.taps.clone(), ..TaskStats::default() }));
        }
        own.tasks[index].clone()
    }

    pub fn history(&self, component: &str) -> Vec<Arc<TaskStats>> {
        self.components.lock().get(component).map(|it| it.tasks.clone()).unwrap_or_default()
    }

    pub fn taps(&self, component: &str) -> Arc<Taps> {
        self.components.lock().entry(component.into()).or_default().taps.clone()
    }

    pub fn totals(&self) -> Totals {
        let mut totals = Totals { dead: self.letters_written.get(), ..Totals::default() };
        for component in self.components.lock().values() {
            for stats in &component.tasks {
                if component.is_spout {
                    totals.emitted += stats.emitted.get();
                    totals.acked += stats.acked.get();
                } else {
                    totals.failed += stats.failed.get();
                    totals.timed_out += stats.timed_out.get();
                }
            }
        }
        totals
    }
}
