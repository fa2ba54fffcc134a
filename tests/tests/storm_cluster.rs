//! Packaged topologies on Apache Storm itself. `scripts/test-storm` starts it and runs these tests.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use gale_tests::shell::with_script;
use gale_tests::{Sandbox, repository};

/// Storm's workers can take minutes to start on a busy machine.
const PATIENCE: Duration = Duration::from_secs(400);

/// The log of each of a topology's workers.
fn logs(name: &str) -> Vec<String> {
    let directory = PathBuf::from(std::env::var("STORM_HOME").unwrap()).join("logs");
    let entries = std::fs::read_dir(directory).unwrap().map(Result::unwrap);
    let own = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(name));
    own.map(|entry| String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap()).into()).collect()
}

/// The lines that its components have printed, sorted.
fn printed(name: &str) -> Vec<String> {
    let log = logs(name).concat();
    // A worker's network client logs errors until the other worker has started.
    let is_failure = |line: &&str| line.contains(" ERROR ") && !line.contains(" ERROR Client ");
    assert_eq!(log.lines().find(is_failure), None, "a worker has failed");
    let records = log.lines().filter_map(|line| line.split_once("ShellLog pid:"));
    let mut lines: Vec<String> =
        records.filter_map(|(_, record)| Some(record.splitn(3, ' ').nth(2)?.into())).collect();
    lines.sort_unstable();
    lines
}

/// Kills a topology when dropped, so that a test that fails leaves the workers to the next.
struct Submitted<'a>(&'a str);

impl Drop for Submitted<'_> {
    fn drop(&mut self) {
        _ = Command::new("storm").args(["kill", self.0, "-w", "0"]).status();
    }
}

/// Runs `topology.toml` here and then on two workers, and compares what it prints.
fn assert_same_on_storm(sandbox: &Sandbox, name: &str, options: &[&str]) {
    // On a busy machine, Storm's timeouts would replay tuples and so change the counts.
    let patient = "\n[settings]\nmessage_timeout = '10m'";
    sandbox.write("topology.toml", sandbox.read("topology.toml") + patient);
    let mut local = sandbox.host(&["run", "topology.toml"]).exited(0);
    // Storm drops this character from what it logs.
    local.stdout.retain(|character| character != '\x7f');
    let submit = ["storm", "submit", "topology.toml", "--workers", "2"];
    sandbox.host(&[&submit, options].concat()).exited(0);
    let _submitted = Submitted(name);
    let (expected, start) = (local.sorted_lines(), Instant::now());
    while printed(name).len() < expected.len() && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(200));
    }
    let outcome = (printed(name), logs(name).len());
    assert!(!expected.is_empty());
    assert_eq!(outcome, (expected.into_iter().map(String::from).collect(), 2));
}

#[test]
#[ignore = "needs a Storm cluster"]
fn pageviews_gives_the_same_total() {
    let sandbox = Sandbox::with_plugins(&["weblog"]);
    let examples = repository().join("topologies");
    let topology = std::fs::read_to_string(examples.join("pageviews.toml")).unwrap();
    let topology = topology.replace("crate = \"../plugins/weblog", "path = \"plugins/libweblog.so");
    std::fs::create_dir(sandbox.path("data")).unwrap();
    std::fs::copy(examples.join("data/visits.tsv"), sandbox.path("data/visits.tsv")).unwrap();
    sandbox.write("topology.toml", topology);
    assert_same_on_storm(&sandbox, "pageviews", &["--include", "data"]);
}

#[test]
#[ignore = "needs a Storm cluster"]
fn groupings_retries_and_values_of_every_type_keep_their_meaning() {
    let sandbox = with_script(
        r"from child import *
VALUES = [None, True, -2**63, 2**31, 0.1 + 0.2, 1.0, 'a\x7f\n\x1a/é😀', 'a\n\x1a/é😀', '~gale:', [1, {'a': []}]]
failed = set()
def process(t, n):
    if n % 50 == 0 and n not in failed:
        failed.add(n)
        return send(command='fail', id=t['id']) or 'failed'
    tasks = [int(id) for id, name in handshake['context']['task->component'].items() if name == 'aimed']
    if n < 4: emit(n, stream='aimed', task=sorted(tasks)[n % 2], anchors=[t['id']])
    emit(VALUES[n % len(VALUES)], '2026-01-05T08:00:00.000001Z', anchors=[t['id']])
bolt(process)",
    );
    sandbox.write(
        "topology.toml",
        r#"name = "everything"
        [spouts.numbers]
        component = "std.sequence"
        parallelism = 2
        config = { count = 500 }
        [bolts.values]
        component = "std.shell_bolt"
        parallelism = 2
        inputs = [{ from = "numbers", grouping = "partial_key", fields = ["n"] }]
        [bolts.values.config]
        command = ["python3", "python/script.py"]
        fields = ["value", "time"]
        timestamps = ["time"]
        streams = { aimed = ["n"] }
        direct = ["aimed"]
        [bolts.aimed]
        component = "std.write"
        parallelism = 2
        inputs = [{ from = "values", stream = "aimed", grouping = "direct" }]
        [bolts.count]
        component = "std.count"
        parallelism = 2
        tasks = 3
        tick = "1s"
        inputs = ["values"]
        config = { by = ["value", "time"] }
        [bolts.out]
        component = "std.write"
        parallelism = 2
        inputs = [{ from = "count", grouping = "all" }]
        "#,
    );
    std::fs::create_dir(sandbox.path("python")).unwrap();
    for file in ["child.py", "script.py"] {
        std::fs::rename(sandbox.path(file), sandbox.path("python").join(file)).unwrap();
    }
    assert_same_on_storm(&sandbox, "everything", &["--include", "python"]);
}
