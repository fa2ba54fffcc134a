//! Running topologies' figures, laid out for a terminal.

use std::time::Duration;

use crate::control::Summary;
use crate::control::status::{ComponentStatus, Figures, Status};

/// A heading, and how to write the figure under it.
type Column = (&'static str, fn(&Figures) -> String);

const COUNTS: [Column; 6] = [
    ("RECEIVED", |it| it.executed.to_string()),
    ("EMITTED", |it| it.emitted.to_string()),
    ("ACKED", |it| it.acked.to_string()),
    ("FAILED", |it| it.failed.to_string()),
    ("TIMED OUT", |it| it.timed_out.to_string()),
    ("DEAD", |it| it.dead.to_string()),
];
const RATES: [Column; 2] =
    [("IN/S", |it| rate(it.executed_per_second)), ("OUT/S", |it| rate(it.emitted_per_second))];
const LOAD: [Column; 4] = [
    ("QUEUE", |it| format!("{:.0}%", it.queue * 100.0)),
    ("BUSY", |it| format!("{:.0}%", it.busy * 100.0)),
    ("P50", |it| it.latency_ms.map_or("-".into(), |it| time(it.p50))),
    ("P99", |it| it.latency_ms.map_or("-".into(), |it| time(it.p99))),
];

pub fn runs(runs: &[Summary]) -> String {
    let row = |run: &Summary| {
        let counts =
            [run.totals.emitted, run.totals.failed, run.totals.dead].map(|it| it.to_string());
        let own = [run.name.clone(), run.phase.to_string(), run.pid.to_string(), uptime(run)];
        [&own[..], &counts].concat()
    };
    let head = ["NAME", "STATE", "PID", "UP", "EMITTED", "FAILED", "DEAD"].map(String::from);
    table(2, [head.into()].into_iter().chain(runs.iter().map(row)).collect())
}

pub fn status(status: &Status) -> String {
    let mut text = overview(status, &[&COUNTS[..], &LOAD].concat());
    let mut section = |title: &str, lines: &dyn Fn(&ComponentStatus) -> Vec<Vec<String>>| {
        let rows: Vec<_> = status.components.iter().flat_map(lines).collect();
        if !rows.is_empty() {
            text += &format!("\n{title}\n{}", table(usize::MAX, rows));
        }
    };
    section("Plugins", &|it| {
        let hash = it.hash.clone().unwrap_or_else(|| "built in".into());
        vec![vec![it.name.clone(), it.component.clone(), it.version.clone(), hash]]
    });
    section("Metrics", &|it| {
        let metrics = it.figures.metrics.iter();
        metrics
            .map(|(name, value)| vec![it.name.clone(), name.clone(), value.to_string()])
            .collect()
    });
    section("Waiting", &|it| {
        let waits = it.tasks.iter().filter_map(|task| Some((task.index, task.waiting.clone()?)));
        waits.map(|(index, reason)| vec![format!("{}[{index}]", it.name), reason]).collect()
    });
    section("Recent errors", &|it| {
        let errors = it.errors.iter().map(|error| (error, format!("{}[{}]", it.name, error.task)));
        errors.map(|(error, task)| vec![task, error.time.clone(), error.message.clone()]).collect()
    });
    if status.summary.totals.dead > 0 {
        text += &format!("\nDead letters are in {}\n", status.dead_letters);
    }
    text
}

pub fn top(status: &Status) -> String {
    overview(status, &[&RATES[..], &LOAD, &COUNTS[3..]].concat())
}

fn overview(status: &Status, columns: &[Column]) -> String {
    let row = |label: String, threads: String, figures: &Figures| {
        [label, threads].into_iter().chain(columns.iter().map(|it| it.1(figures))).collect()
    };
    let head = ["COMPONENT", "THREADS"].into_iter().chain(columns.iter().map(|it| it.0));
    let mut rows = vec![head.map(String::from).collect()];
    for component in &status.components {
        let ComponentStatus { name, parallelism, figures, tasks, .. } = component;
        rows.push(row(name.clone(), parallelism.to_string(), figures));
        let tasks = tasks.iter().filter(|_| tasks.len() > 1);
        rows.extend(tasks.map(|it| row(format!("  [{}]", it.index), String::new(), &it.figures)));
    }
    let Status { summary: run @ Summary { name, phase, pid, .. }, guarantee, .. } = status;
    format!(
        "{name} is {phase}: pid {pid}, up {}, {guarantee}\nBottleneck: {}\n\n{}",
        uptime(run),
        status.bottleneck.as_deref().unwrap_or("none"),
        table(1, rows)
    )
}

/// The first `words` columns are set left and the rest right. No cell can steer the terminal.
fn table(words: usize, rows: Vec<Vec<String>>) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<_> = (0..rows[0].len()).filter_map(width).collect();
    let cell = |(column, text): (usize, &String)| {
        let text = text.replace(char::is_control, " ");
        let padding = " ".repeat(widths[column] - text.chars().count());
        if column < words { text + &padding } else { padding + &text }
    };
    let line = |row: &Vec<String>| row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ");
    rows.iter().map(|row| line(row).trim_end().to_owned() + "\n").collect()
}

fn uptime(run: &Summary) -> String {
    humantime::format_duration(Duration::from_secs(run.uptime_seconds as u64)).to_string()
}

fn rate(per_second: f64) -> String {
    match per_second {
        1e6.. => format!("{:.1}M", per_second / 1e6),
        1e4.. => format!("{:.0}k", per_second / 1e3),
        _ => format!("{per_second:.0}"),
    }
}

fn time(milliseconds: f64) -> String {
    let time = Duration::from_secs_f64(milliseconds / 1e3);
    if time < Duration::from_micros(1) { format!("{time:.0?}") } else { format!("{time:.1?}") }
}
