//! Small topologies around a multilang component.

use serde_json::Value;

use crate::{Finished, Sandbox};

/// A sandbox with `script.py`, which can import `child`.
pub fn with_script(script: &str) -> Sandbox {
    let sandbox = Sandbox::with_plugins(&[]);
    sandbox.write("child.py", include_str!("../fixtures/child.py")).write("script.py", script);
    sandbox
}

/// The numbers below `count`, through `script.py` as the bolt `shell`, to standard output.
/// `settings`, `bolt` and `config` are more lines for those tables.
pub fn through_bolt(count: usize, settings: &str, bolt: &str, config: &str) -> String {
    let spout = format!("component = 'std.sequence'\nconfig = {{ count = {count} }}");
    topology(settings, &spout, bolt, &program("script.py", config))
}

/// `script.py` as a spout with these config lines, through `bolt.py`, to standard output.
pub fn from_spout(config: &str) -> String {
    let program_of_spout = program("script.py", config);
    let spout =
        format!("component = 'std.shell_spout'\n[spouts.numbers.config]\n{program_of_spout}");
    topology("", &spout, "", &program("bolt.py", ""))
}

fn program(script: &str, config: &str) -> String {
    format!("command = [\"python3\", \"{script}\"]\nfields = ['n']\n{config}")
}

fn topology(settings: &str, spout: &str, bolt: &str, config: &str) -> String {
    format!(
        r#"name = "shell"
        [settings]
        dead_letters = "dead.jsonl"
        {settings}
        [spouts.numbers]
        {spout}
        [bolts.out]
        component = "std.write"
        inputs = ["shell"]
        config = {{ format = "tsv" }}
        [bolts.shell]
        component = "std.shell_bolt"
        inputs = ["numbers"]
        {bolt}
        [bolts.shell.config]
        {config}
        "#
    )
}

/// The numbers that a run printed, sorted.
pub fn numbers(run: &Finished) -> Vec<i64> {
    let mut numbers: Vec<i64> = run.stdout.lines().map(|line| line.parse().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}

/// The letters in `dead.jsonl`.
pub fn dead_letters(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.read("dead.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
