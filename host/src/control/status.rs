//! All that there is to say about a run, as `host status --json` prints it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use gale_plugin_api::Guarantee;
use serde::{Deserialize, Serialize};

use super::Summary;
use super::meter::{Activity, Window};
use crate::plan::{Component, Edge};
use crate::runtime::{Handle, Latencies, Reloaded, TaskStats, TaskView};

/// A sender that has filled a queue goes on when it is half empty.
const BACKLOG: f64 = 0.4;
/// A bolt that is this busy has little in reserve.
const STRAINED: f64 = 0.8;
const ERRORS_SHOWN: usize = 10;

/// A run.
#[derive(Serialize, Deserialize)]
pub struct Status {
    /// Its name, phase and totals.
    #[serde(flatten)]
    pub summary: Summary,
    /// The guarantee in force.
    pub guarantee: Guarantee,
    /// The last transaction committed.
    pub transaction: u64,
    /// The time that rates, busy shares and latencies are taken over.
    pub window_seconds: f64,
    /// The bolt that holds the others back, if one does.
    pub bottleneck: Option<String>,
    /// The dead letters' file.
    pub dead_letters: String,
    /// The most detailed level that is logged.
    pub log_level: String,
    /// The last reload or rebalance.
    pub last_reload: Option<Reloaded>,
    /// Its components, each after all that it reads from.
    pub components: Vec<ComponentStatus>,
}

/// A spout or a bolt.
#[derive(Serialize, Deserialize)]
pub struct ComponentStatus {
    /// Its name in the topology.
    pub name: String,
    /// `spout` or `bolt`.
    pub kind: String,
    /// Its `plugin.component`.
    pub component: String,
    /// Its plugin's version.
    pub version: String,
    /// The SHA-256 of its plugin's file, unless that is linked into the host.
    pub hash: Option<String>,
    /// Its threads.
    pub parallelism: usize,
    /// What it reads.
    pub inputs: Vec<Input>,
    /// Counts are summed over all the tasks that it has had.
    #[serde(flatten)]
    pub figures: Figures,
    /// Its tasks.
    pub tasks: Vec<TaskStatus>,
    /// What went wrong lately, oldest first.
    pub errors: Vec<Trouble>,
}

/// One input of a bolt.
#[derive(Serialize, Deserialize)]
pub struct Input {
    /// The emitting component.
    pub from: String,
    /// Its stream.
    pub stream: String,
    /// The grouping's name.
    pub grouping: String,
    /// The fields that it goes by.
    pub fields: Vec<String>,
}

/// One instance of a component.
#[derive(Serialize, Deserialize)]
pub struct TaskStatus {
    /// Its place among the component's tasks.
    pub index: usize,
    /// Its id in the topology.
    pub id: u32,
    /// Why it is waiting for an outside service, if it is.
    pub waiting: Option<String>,
    /// Its figures.
    #[serde(flatten)]
    pub figures: Figures,
}

/// The figures of a component or of a task.
#[derive(Default, Serialize, Deserialize)]
pub struct Figures {
    /// Tuples emitted.
    pub emitted: u64,
    /// Tuples that a bolt was given.
    pub executed: u64,
    /// A spout's tuples that are done, or a bolt's inputs that it acked.
    pub acked: u64,
    /// Attempts that failed.
    pub failed: u64,
    /// Tuples held for too long.
    pub timed_out: u64,
    /// Tuples given up on.
    pub dead: u64,
    /// The recent rate of emits.
    pub emitted_per_second: f64,
    /// The recent rate of inputs.
    pub executed_per_second: f64,
    /// How full the fullest input queue is, from 0 to 1.
    pub queue: f64,
    /// The share of the time that a thread spent in the component's code, from 0 to 1.
    pub busy: f64,
    /// A bolt's time for each tuple, or the time from a spout's emit to its ack.
    pub latency_ms: Option<Percentiles>,
    /// The component's own counters and gauges.
    pub metrics: BTreeMap<String, i64>,
}

/// Times in milliseconds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Percentiles {
    /// The median.
    pub p50: f64,
    /// Nine in ten took no longer.
    pub p90: f64,
    /// 99 in 100 took no longer.
    pub p99: f64,
}

/// Something that went wrong.
#[derive(Serialize, Deserialize)]
pub struct Trouble {
    /// When.
    pub time: String,
    /// The task's index.
    pub task: usize,
    /// What.
    pub message: String,
}

impl Status {
    pub(super) fn new(summary: Summary, window: &Window, run: &Handle) -> Self {
        let view = &window.view;
        let tasks = view.tasks.iter().map(Vec::as_slice).chain(std::iter::repeat(&[][..]));
        let (components, backed_up): (Vec<_>, Vec<_>) = (view.plan.components.iter().zip(tasks))
            .map(|(component, tasks)| ComponentStatus::new(component, tasks, window, run))
            .unzip();
        Self {
            summary,
            guarantee: view.plan.guarantee,
            transaction: view.transaction,
            window_seconds: window.seconds(),
            bottleneck: bottleneck(&components, &backed_up),
            dead_letters: view.dead_letters.display().to_string(),
            log_level: log::max_level().as_str().to_lowercase(),
            last_reload: view.last_reload.clone(),
            components,
        }
    }

    /// Leaves out all text that could quote a tuple.
    pub fn redact(&mut self) {
        self.dead_letters.clear();
        for component in &mut self.components {
            component.errors.clear();
            component.tasks.iter_mut().flat_map(|task| &mut task.waiting).for_each(String::clear);
        }
    }
}

/// Queues fill from the bottleneck upstream, so it is the last bolt with a backlog. With no
/// backlog, it is the bolt that will have one first.
fn bottleneck(components: &[ComponentStatus], backed_up: &[bool]) -> Option<String> {
    let all = || components.iter().zip(backed_up);
    let strain = |(bolt, &has_backlog): (&ComponentStatus, &bool)| {
        let reads_it = |it: &ComponentStatus| it.inputs.iter().any(|input| input.from == bolt.name);
        let is_held_up = all().any(|(reader, &has_backlog)| has_backlog && reads_it(reader));
        let is_waiting = bolt.tasks.iter().any(|task| task.waiting.is_some());
        bolt.figures.busy + f64::from(has_backlog && !is_held_up) * STRAINED + f64::from(is_waiting)
    };
    let bolts = all().filter(|(it, _)| !it.inputs.is_empty()).map(|it| (strain(it), &it.0.name));
    let worst = bolts.filter(|(strain, _)| *strain >= STRAINED).max_by(|a, b| a.0.total_cmp(&b.0));
    worst.map(|(_, name)| name.clone())
}

impl ComponentStatus {
    /// Also says whether it has a backlog.
    fn new(own: &Component, tasks: &[TaskView], window: &Window, run: &Handle) -> (Self, bool) {
        let (mut statuses, mut whole, mut busiest) = (Vec::new(), Activity::default(), 0_f64);
        for (index, task) in tasks.iter().enumerate() {
            let activity = window.activity(&own.name, index);
            statuses.push(TaskStatus {
                index,
                id: own.tasks.start + index as u32,
                waiting: task.outage(),
                figures: Figures::new(
                    std::slice::from_ref(&task.stats),
                    &activity,
                    task.queue_fill(),
                ),
            });
            whole.emitted_per_second += activity.emitted_per_second;
            whole.executed_per_second += activity.executed_per_second;
            whole.busy += activity.busy / own.threads as f64;
            whole.backlog = whole.backlog.max(activity.backlog);
            whole.latencies.add(&activity.latencies);
            busiest = busiest.max(activity.busy);
        }
        whole.busy = whole.busy.clamp(busiest, 1.0);
        let queue = statuses.iter().map(|task| task.figures.queue).fold(0.0, f64::max);
        let (library, history) = (&own.library, run.history(&own.name));
        let status = Self {
            name: own.name.clone(),
            kind: if own.is_spout() { "spout" } else { "bolt" }.into(),
            component: format!("{}.{}", library.name, own.entry),
            version: library.catalog.version.clone(),
            hash: library.path.is_some().then(|| library.hash.clone()),
            parallelism: own.threads,
            inputs: own.edges.iter().map(Input::new).collect(),
            figures: Figures::new(&history, &whole, queue),
            tasks: statuses,
            errors: errors(&history),
        };
        (status, whole.backlog >= BACKLOG)
    }
}

fn errors(tasks: &[Arc<TaskStats>]) -> Vec<Trouble> {
    let mut all = Vec::new();
    for (task, stats) in tasks.iter().enumerate() {
        all.extend(stats.trouble.recent().into_iter().map(|(time, text)| (time, task, text)));
    }
    all.sort();
    let latest = all.split_off(all.len().saturating_sub(ERRORS_SHOWN)).into_iter();
    latest.map(|(time, task, message)| Trouble { time: time.to_string(), task, message }).collect()
}

impl Input {
    fn new(Edge { input, .. }: &Edge) -> Self {
        Self {
            from: input.component.clone(),
            stream: input.stream.clone(),
            grouping: input.grouping.clone(),
            fields: input.grouped_by.clone(),
        }
    }
}

impl Figures {
    fn new(tasks: &[Arc<TaskStats>], activity: &Activity, queue: f64) -> Self {
        let Activity { emitted_per_second, executed_per_second, busy, .. } = *activity;
        let mut figures =
            Self { emitted_per_second, executed_per_second, busy, queue, ..Self::default() };
        let mut ever = Latencies::default();
        for stats in tasks {
            figures.emitted += stats.emitted.get();
            figures.executed += stats.executed.get();
            figures.acked += stats.acked.get();
            figures.failed += stats.failed.get();
            figures.timed_out += stats.timed_out.get();
            figures.dead += stats.dead.get();
            ever.add(&stats.latency.read());
            for (name, metric) in stats.metrics.lock().iter() {
                let sum = figures.metrics.entry(name.clone()).or_default();
                *sum = sum.saturating_add(metric.value.load(Ordering::Relaxed));
            }
        }
        figures.latency_ms = Percentiles::of(&activity.latencies).or(Percentiles::of(&ever));
        figures
    }
}

impl Percentiles {
    fn of(latencies: &Latencies) -> Option<Self> {
        let at = |share| Some(latencies.quantile(share)?.as_nanos() as f64 / 1e6);
        Some(Self { p50: at(0.5)?, p90: at(0.9)?, p99: at(0.99)? })
    }
}
