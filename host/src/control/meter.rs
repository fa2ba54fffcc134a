//! Turns counters into rates, by comparing two readings. Readings are taken only on request.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::runtime::{Handle, Latencies, TaskView, View};

/// The least time between two readings that are compared, the time aimed for, and the most.
const SHORTEST: Duration = Duration::from_millis(250);
const USUAL: Duration = Duration::from_millis(900);
const LONGEST: Duration = Duration::from_secs(5);

/// Recent readings, oldest first.
#[derive(Default)]
pub(super) struct Meter(Mutex<VecDeque<Arc<Reading>>>);

struct Reading {
    at: Instant,
    /// By component and index.
    tasks: HashMap<(String, usize), TaskReading>,
}

#[derive(Default)]
struct TaskReading {
    emitted: u64,
    executed: u64,
    busy_nanos: u64,
    call: Option<u64>,
    queue: f64,
    latencies: Latencies,
}

/// The last moments of a run.
pub(super) struct Window {
    pub view: View,
    start: Arc<Reading>,
    end: Arc<Reading>,
}

/// What one task did in a [`Window`].
#[derive(Default)]
pub(super) struct Activity {
    pub emitted_per_second: f64,
    pub executed_per_second: f64,
    pub busy: f64,
    /// The fill that its queue had at both ends of the window.
    pub backlog: f64,
    pub latencies: Latencies,
}

impl Meter {
    pub fn window(&self, run: &Handle) -> Window {
        loop {
            let (mut readings, view) = (self.0.lock(), run.view());
            let end = Arc::new(Reading::of(&view));
            let age = |reading: &Reading| end.at - reading.at;
            readings.retain(|reading| age(reading) < LONGEST);
            let start = readings.iter().rfind(|it| age(it) >= USUAL).or(readings.front());
            let start = start.filter(|start| age(start) >= SHORTEST).cloned();
            if readings.back().is_none_or(|last| age(last) >= SHORTEST) {
                readings.push_back(end.clone());
            }
            drop(readings);
            match start {
                Some(start) => return Window { view, start, end },
                None => std::thread::sleep(SHORTEST),
            }
        }
    }
}

impl Reading {
    fn of(view: &View) -> Self {
        let read = |task: &TaskView| TaskReading {
            emitted: task.stats.emitted.get(),
            executed: task.stats.executed.get(),
            busy_nanos: task.stats.busy_nanos.get(),
            call: task.call(),
            queue: task.queue_fill(),
            latencies: task.stats.latency.read(),
        };
        let tasks = view.plan.components.iter().zip(&view.tasks).flat_map(|(component, tasks)| {
            tasks.iter().enumerate().map(|(at, task)| ((component.name.clone(), at), read(task)))
        });
        Self { at: Instant::now(), tasks: tasks.collect() }
    }
}

impl Window {
    pub fn seconds(&self) -> f64 {
        (self.end.at - self.start.at).as_secs_f64()
    }

    pub fn activity(&self, component: &str, index: usize) -> Activity {
        let key = (component.to_owned(), index);
        let Some((then, now)) = self.start.tasks.get(&key).zip(self.end.tasks.get(&key)) else {
            return Activity::default();
        };
        let rate = |figure: fn(&TaskReading) -> u64| {
            figure(now).saturating_sub(figure(then)) as f64 / self.seconds()
        };
        // A call's time is counted when it returns.
        let in_one_call = now.call.is_some() && now.call == then.call;
        Activity {
            emitted_per_second: rate(|it| it.emitted),
            executed_per_second: rate(|it| it.executed),
            busy: if in_one_call { 1.0 } else { (rate(|it| it.busy_nanos) / 1e9).min(1.0) },
            backlog: now.queue.min(then.queue),
            latencies: now.latencies.since(&then.latencies),
        }
    }
}
