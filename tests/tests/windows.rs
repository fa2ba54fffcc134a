//! Windows in running topologies: event time, crashes, and the examples.

use std::collections::BTreeMap;
use std::io::Write;

use gale_tests::{Sandbox, Signal, repository};

/// Counts the lines of the files in `in/` in windows of a second. Late ones go to `late.tsv`.
const COUNTS: &str = r#"
name = "counts"
settings = { checkpoint_interval = "50ms" }

[spouts.lines]
component = "std.file"
parallelism = "${TASKS:-1}"
config = { path = "in/*", follow = "${FOLLOW:-false}" }

[bolts.events]
component = "std.parse"
parallelism = "${TASKS:-1}"
inputs = ["lines"]
config = { format = "logfmt", fields = { key = "int", t = "int" } }

[bolts.seconds]
component = "std.window"
parallelism = "${TASKS:-1}"
inputs = ["events"]
config = { by = ["key"], length = "1s", time = "t", lag = "0s", idle = "${IDLE:-1h}" }

[bolts.out]
component = "std.write"
inputs = ["seconds"]
config = { path = "out.tsv", format = "tsv" }

[bolts.late]
component = "std.write"
inputs = [{ from = "seconds", stream = "late" }]
config = { path = "late.tsv", format = "tsv" }
"#;

const MINUTES: &str = r#"
[bolts.minutes]
component = "std.window"
inputs = ["seconds"]
config = { length = "1m", time = "start", lag = "0s", aggregates = { count = "sum(count)" } }

[bolts.print]
component = "std.write"
inputs = ["minutes"]
config = { format = "tsv" }
"#;

fn sandbox(topology: &str) -> Sandbox {
    let sandbox = Sandbox::with_plugins(&[]);
    std::fs::create_dir(sandbox.path("in")).unwrap();
    sandbox.write("topology.toml", topology);
    sandbox
}

fn append(sandbox: &Sandbox, file: &str, times: impl IntoIterator<Item = i64>) {
    let lines: String = times.into_iter().map(|t| format!("key={} t={t}\n", t % 7)).collect();
    let file = std::fs::File::options().create(true).append(true).open(sandbox.path(file));
    file.unwrap().write_all(lines.as_bytes()).unwrap();
}

/// The lines that `COUNTS` should write for times in the first hour.
fn expected(times: impl IntoIterator<Item = i64>) -> Vec<String> {
    let mut counts = BTreeMap::<_, u32>::new();
    times.into_iter().for_each(|t| *counts.entry((t % 7, t / 1000)).or_default() += 1);
    let time = |second: i64| format!("1970-01-01T00:{:02}:{:02}Z", second / 60, second % 60);
    let line = |((key, at), count)| format!("{key}\t{}\t{}\t{count}", time(at), time(at + 1));
    counts.into_iter().map(line).collect()
}

fn written(sandbox: &Sandbox) -> Vec<String> {
    let mut lines: Vec<_> = sandbox.read("out.tsv").lines().map(String::from).collect();
    lines.sort();
    lines
}

#[test]
fn ordered_files_give_the_same_windows_at_any_parallelism() {
    for (files, tasks) in [(1, 1), (1, 4), (3, 1), (3, 2), (3, 5)] {
        let sandbox = sandbox(&format!("{COUNTS}{MINUTES}"));
        for file in 0..files {
            append(&sandbox, &format!("in/{file}"), (0..120_000).filter(|t| t % files == file));
        }
        let run = sandbox.host(&["run", "topology.toml", "--set", &format!("TASKS={tasks}")]);
        let minutes: Vec<_> =
            run.stdout.lines().map(|it| it.rsplit('\t').next().unwrap()).collect();
        assert_eq!(minutes, ["60000", "60000"], "{files} files, {tasks} tasks: {}", run.stderr);
        run.exited(0);
        assert_eq!(sandbox.read("late.tsv"), "");
        assert_eq!(written(&sandbox), expected(0..120_000));
    }
}

#[test]
fn counts_are_exact_through_rotations_kills_and_new_parallelism() {
    let sandbox = sandbox(COUNTS);
    let start = |tasks: i64| {
        let tasks = format!("TASKS={tasks}");
        sandbox.start(&["run", "topology.toml", "--set", "FOLLOW=true", "--set", &tasks])
    };
    for round in 0..6 {
        append(&sandbox, "in/log", round * 4500..round * 4500 + 2000);
        let (host, before) = (start(1 + round % 3), written(&sandbox).len());
        append(&sandbox, "in/log", round * 4500 + 2000..(round + 1) * 4500);
        host.wait_until("more windows", || written(&sandbox).len() > before);
        host.stop(Signal::KILL);
        if round % 2 == 0 {
            let rotated = sandbox.path(&format!("in/log.{round}"));
            std::fs::rename(sandbox.path("in/log"), rotated).unwrap();
        }
    }
    let host = sandbox.start(&["run", "topology.toml", "--set=FOLLOW=true", "--set=IDLE=300ms"]);
    host.wait_until("every window", || written(&sandbox) == expected(0..27_000));
    host.stop(Signal::TERM).exited(0);
    assert_eq!((written(&sandbox), sandbox.read("late.tsv")), (expected(0..27_000), String::new()));
}

#[test]
fn a_window_left_open_by_a_crash_closes_by_itself() {
    let sandbox = sandbox(COUNTS);
    append(&sandbox, "in/log", [0, 1001, 1008, 1015]);
    let host = sandbox.start(&["run", "topology.toml", "--set=FOLLOW=true"]);
    host.wait_until("the first window", || written(&sandbox) == expected([0]));
    host.stop(Signal::KILL);

    let host = sandbox.start(&["run", "topology.toml", "--set=FOLLOW=true", "--set=IDLE=100ms"]);
    host.wait_until("the second", || written(&sandbox) == expected([0, 1001, 1008, 1015]));
    append(&sandbox, "in/log", [1022]);
    host.wait_until("the late tuple", || sandbox.read("late.tsv") == "0\t1022\n");
}

#[test]
fn time_waits_for_every_input_and_follows_the_slowest() {
    let second = "[spouts.more]\ncomponent = 'std.file'\nconfig = { path = 'more', follow = true }";
    let both = COUNTS.replace(r#"["lines"]"#, "['lines', 'more']").replace(r#""0s""#, "'5s'");
    let sandbox = sandbox(&format!("{both}{second}"));
    append(&sandbox, "in/log", [100_000, 110_000, 104_000]);
    append(&sandbox, "more", []);
    let host = sandbox.start(&["run", "topology.toml", "--set=FOLLOW=true"]);
    sandbox.await_start(&host);
    sandbox.await_status("counts", |status| status.0["totals"]["acked"] == 3);

    append(&sandbox, "more", [92_000, 93_000, 98_000]);
    host.wait_until("the window up to 93 s", || written(&sandbox) == expected([92_000]));
    append(&sandbox, "more", [92_999, 93_001, 115_000]);
    let fired = expected([92_000, 93_000, 93_001, 98_000, 100_000, 104_000]);
    host.wait_until("the windows up to 105 s", || written(&sandbox) == fired);
    host.stop(Signal::TERM).exited(0);
    assert_eq!((written(&sandbox), sandbox.read("late.tsv")), (fired, "4\t92999\n".into()));
}

#[test]
fn a_window_may_outlast_the_message_timeout_and_the_pending_limit() {
    let run = Sandbox::with_plugins(&[]).run(
        r#"
        name = "long"
        settings = { guarantee = "at-least-once", message_timeout = "200ms", max_pending = 10 }
        spouts.numbers = { component = "std.sequence", config = { count = 100 } }
        bolts.slow = { component = "std.throttle", inputs = ["numbers"], config = { rate = 200 } }
        bolts.all = { component = "std.window", inputs = ["slow"], config = { length = "100y" } }
        bolts.out = { component = "std.write", inputs = ["all"] }
        "#,
    );
    assert!(run.exited(0).stdout.ends_with("\"count\":100}\n"));
}

#[test]
fn a_slow_throttle_does_not_hold_up_a_stop() {
    let topology = r#"
        name = "slow"
        spouts.numbers = { component = "std.sequence" }
        bolts.slow = { component = "std.throttle", inputs = ["numbers"], config = { rate = 1, per = "1h" } }
        bolts.out = { component = "std.write", inputs = ["slow"] }
    "#;
    let sandbox = sandbox(topology);
    let host = sandbox.start(&["run", "topology.toml"]);
    assert_eq!(host.wait_for("{\"n\":0}").stdout().lines().count(), 1);
    let stopped = host.stop(Signal::TERM).exited(0);
    assert!(stopped.stdout.lines().zip(0..).all(|(line, n)| line == format!("{{\"n\":{n}}}")));
}

#[test]
fn aggregates_are_the_same_with_a_combiner() {
    let sandbox = sandbox(&COUNTS.replace("std.window", "std.aggregate").replace(
        r#"length = "1s", time = "t", lag = "0s", idle = "${IDLE:-1h}""#,
        r#"aggregates = { n = "count", sum = "sum(t)", max = "max(t)" }"#,
    ));
    let topology = sandbox.read("topology.toml");
    sandbox.write("topology.toml", topology.split("[bolts.late]").next().unwrap());
    append(&sandbox, "in/log", 0..70_000);
    sandbox.host(&["run", "topology.toml", "--set=TASKS=3"]).exited(0);
    let line = |key: i64| {
        format!("{key}\t10000\t{}\t{}", (key..70_000).step_by(7).sum::<i64>(), 69_993 + key)
    };
    assert_eq!(written(&sandbox), (0..7).map(line).collect::<Vec<_>>());
}

fn example(name: &str) -> String {
    let topology = repository().join(format!("topologies/{name}.toml"));
    Sandbox::with_plugins(&[]).host(&["run", topology.to_str().unwrap()]).exited(0).stdout
}

#[test]
fn the_examples_run_on_their_own_data() {
    let requests = |line: &str| line.parse::<serde_json::Value>().unwrap()["requests"].as_u64();
    assert_eq!(example("statuses").lines().map(requests).sum::<Option<u64>>(), Some(235));
    assert_eq!(example("alerts").lines().count(), 1, "one burst, one alert");
    let shipping = example("shipping");
    assert_eq!((shipping.lines().count(), shipping.matches(",,,").count()), (1 + 8, 2));
    assert_eq!(example("trending").lines().count(), 7 * 3);
}
