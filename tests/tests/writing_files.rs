//! `std.write` through the real host: several tasks, crashes, pipes and a full disk.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use gale_tests::{Sandbox, Signal};

const RUN: &[&str] = &["run", "topology.toml"];

/// `std.sequence` into four tasks of `std.write`.
fn sandbox(sequence: &str, write: &str) -> Sandbox {
    let sandbox = Sandbox::with_plugins(&[]);
    let topology = format!(
        r#"
        name = "writing"
        settings = {{ checkpoint_interval = "20ms" }}
        spouts.numbers = {{ component = "std.sequence", parallelism = 2, config = {{ {sequence} }} }}
        [bolts.out]
        component = "std.write"
        inputs = ["numbers"]
        parallelism = 4
        config = {{ format = "csv", {write} }}
        "#
    );
    sandbox.write("topology.toml", topology);
    sandbox
}

#[track_caller]
fn assert_has_each_number_once(table: &str, count: u32) {
    let rows = table.strip_prefix("n\n").expect("a header").lines();
    let mut numbers: Vec<u32> = rows.map(|row| row.parse().unwrap()).collect();
    numbers.sort_unstable();
    assert!(numbers.iter().copied().eq(0..count), "{} rows", numbers.len());
}

#[test]
fn a_file_has_each_line_once_after_kills() {
    let sandbox = sandbox("count = 30000, rate = 10000", r#"path = "out", mode = "replace""#);
    for round in 1..6 {
        let host = sandbox.start(RUN);
        host.wait_until("more lines", || sandbox.read("out").lines().count() > round * 2000);
        host.stop(Signal::KILL);
    }
    sandbox.host(RUN).exited(0);
    assert_has_each_number_once(&sandbox.read("out"), 30_000);
}

#[test]
fn tasks_share_a_named_pipe_in_whole_lines_below_one_header() {
    let sandbox = sandbox("count = 200000", r#"path = "pipe""#);
    assert!(Command::new("mkfifo").arg(sandbox.path("pipe")).status().unwrap().success());
    let host = sandbox.start(RUN);
    assert_has_each_number_once(&sandbox.read("pipe"), 200_000);
    host.wait().exited(0);
}

#[test]
fn a_closed_pipe_ends_an_endless_run_quietly() {
    let sandbox = sandbox("", "");
    let mut host =
        sandbox.command(RUN).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let header = BufReader::new(host.stdout.take().unwrap()).lines().next();
    assert_eq!(header.unwrap().unwrap(), "n");
    let run = host.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&run.stderr);
    assert!(run.status.success() && !said.contains("error"), "{said}");
}

#[test]
fn a_full_disk_fails_the_run_and_a_missing_directory_refuses_it() {
    sandbox("", r#"path = "/dev/full""#).host(RUN).exited(1).said("No space left on device");
    sandbox("", r#"path = "no/out""#).host(RUN).exited(2).said("its directory does not exist");
    sandbox("count = 9", r#"path = "/dev/null""#).host(RUN).exited(0);
}
