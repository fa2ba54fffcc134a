//! A run's figures in Prometheus's text format. All are running totals or present values, so a
//! scrape takes one reading and never waits.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::plan::Component;
use crate::runtime::{Count, Handle, Latencies, Phase, TaskStats};

/// A name, its help, and where a task keeps it.
type Counter = (&'static str, &'static str, fn(&TaskStats) -> &Count);

const COUNTERS: [Counter; 6] = [
    ("emitted_total", "Tuples emitted.", |it| &it.emitted),
    ("executed_total", "Tuples that a bolt was given.", |it| &it.executed),
    ("acked_total", "Tuples acked.", |it| &it.acked),
    ("failed_total", "Attempts that failed.", |it| &it.failed),
    ("timed_out_total", "Tuples held for too long.", |it| &it.timed_out),
    ("dead_total", "Tuples given up on.", |it| &it.dead),
];

/// Each family's lines, which must stay together, by its name.
#[derive(Default)]
struct Families(BTreeMap<&'static str, String>);

/// The lines of one family.
struct Family<'a>(&'static str, &'a mut String);

impl Families {
    fn of(&mut self, name: &'static str, kind: &str, help: &str) -> Family<'_> {
        let head = || format!("# HELP gale_{name} {help}\n# TYPE gale_{name} {kind}\n");
        Family(name, self.0.entry(name).or_insert_with(head))
    }
}

impl Family<'_> {
    fn add(&mut self, labels: &str, value: impl Display) {
        self.add_part("", labels, value);
    }

    fn add_part(&mut self, suffix: &str, labels: &str, value: impl Display) {
        *self.1 += &format!("gale_{}{suffix}{{{labels}}} {value}\n", self.0);
    }
}

fn label(name: &str, value: &str) -> String {
    let escaped = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("{name}=\"{escaped}\"")
}

pub(super) fn render(run: &Handle) -> String {
    let (view, mut all) = (run.view(), Families::default());
    let topology = label("topology", &view.plan.name);
    all.of("active", "gauge", "Whether the spouts are emitting.")
        .add(&topology, u8::from(view.phase == Phase::Active));
    all.of("transaction", "gauge", "The last transaction committed.")
        .add(&topology, view.transaction);
    for (component, tasks) in view.plan.components.iter().zip(&view.tasks) {
        let labels = format!("{topology},{}", label("component", &component.name));
        let mut latencies = Latencies::default();
        for (index, stats) in run.history(&component.name).iter().enumerate() {
            let labels = format!("{labels},task=\"{index}\"");
            add_task(&mut all, &labels, stats);
            latencies.add(&stats.latency.read());
            if let Some(task) = tasks.get(index) {
                all.of("queue_fill", "gauge", "How full the fullest input queue is, from 0 to 1.")
                    .add(&labels, task.queue_fill());
                all.of("waiting", "gauge", "Whether it waits for an outside service.")
                    .add(&labels, u8::from(task.outage().is_some()));
            }
        }
        add_component(&mut all, &labels, component, &latencies);
    }
    all.0.into_values().collect()
}

fn add_task(all: &mut Families, labels: &str, stats: &TaskStats) {
    for (name, help, count) in COUNTERS {
        all.of(name, "counter", help).add(labels, count(stats).get());
    }
    all.of("busy_seconds_total", "counter", "Time spent in the component's code.")
        .add(labels, stats.busy_nanos.get() as f64 / 1e9);
    for (name, metric) in stats.metrics.lock().iter() {
        let mut family = match metric.gauge {
            true => all.of("component_gauge", "gauge", "A component's own gauge."),
            false => all.of("component_total", "counter", "A component's own counter."),
        };
        let labels = format!("{labels},{}", label("name", name));
        family.add(&labels, metric.value.load(Ordering::Relaxed));
    }
}

fn add_component(all: &mut Families, labels: &str, component: &Component, latencies: &Latencies) {
    let library = &component.library;
    let (plugin, hash) = (label("plugin", &library.name), label("hash", &library.hash));
    all.of("plugin_info", "gauge", "The code that a component runs.").add(
        &format!("{labels},{plugin},{},{hash}", label("version", &library.catalog.version)),
        1,
    );

    let mut family = match component.is_spout() {
        true => all.of("complete_seconds", "histogram", "From a spout's emit to its ack."),
        false => all.of("execute_seconds", "histogram", "A bolt's time for each tuple."),
    };
    for bound in (1..=11).map(|power| Duration::from_nanos(10_u64.pow(power))) {
        let within: u64 = latencies.iter().filter(|it| it.0 <= bound).map(|it| it.1).sum();
        family.add_part("_bucket", &format!("{labels},le=\"{}\"", bound.as_secs_f64()), within);
    }
    family.add_part("_bucket", &format!("{labels},le=\"+Inf\""), latencies.count());
    let seconds = latencies.iter().map(|(time, count)| time.as_secs_f64() * count as f64);
    family.add_part("_sum", labels, seconds.fold(0.0, |sum, it| sum + it));
    family.add_part("_count", labels, latencies.count());
}
