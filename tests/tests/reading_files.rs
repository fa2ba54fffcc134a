//! Files and pipes through the real host: rotation, crashes, half-written lines and bad bytes.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::process::{Command, Stdio};

use gale_tests::{Running, Sandbox, Signal};

const RUN: &[&str] = &["run", "topology.toml"];

/// `std.file` with this config, then these bolts.
fn sandbox(file: &str, bolts: &str) -> Sandbox {
    let sandbox = Sandbox::with_plugins(&[]);
    let topology = format!(
        r#"
        name = "files"
        settings = {{ checkpoint_interval = "20ms" }}
        spouts.lines = {{ component = "std.file", config = {{ {file} }} }}
        {bolts}
        "#
    );
    sandbox.write("topology.toml", topology);
    sandbox
}

const PRINT: &str = r#"bolts.out = { component = "std.write", inputs = ["lines"] }"#;

fn append(sandbox: &Sandbox, name: &str, bytes: impl AsRef<[u8]>) {
    let mut file = File::options().append(true).create(true).open(sandbox.path(name)).unwrap();
    file.write_all(bytes.as_ref()).unwrap();
}

fn numbered(numbers: Range<u32>) -> String {
    numbers.map(|number| format!("{number}\n")).collect()
}

/// Moves each old log one number up, and then `app.log` to `app.log.1`.
fn rotate(sandbox: &Sandbox, by_copy: bool) {
    for (number, suffix) in (1..30).rev().flat_map(|number| [(number, ""), (number, ".gz")]) {
        let path = |number| sandbox.path(&format!("app.log.{number}{suffix}"));
        if path(number).exists() {
            fs::rename(path(number), path(number + 1)).unwrap();
        }
    }
    let (live, old) = (sandbox.path("app.log"), sandbox.path("app.log.1"));
    if by_copy { fs::copy(&live, old).map(drop) } else { fs::rename(&live, old) }.unwrap();
    File::create(live).unwrap();
}

#[test]
fn rotated_files_are_read_to_their_ends_when_behind_and_after_a_stop() {
    let sandbox = Sandbox::with_plugins(&[]);
    let topology = r#"
        name = "files"
        settings = { max_pending = "${PENDING}" }
        spouts.lines = { component = "std.file", config = { path = "app.log", follow = true } }
        bolts.out = { component = "std.write", inputs = ["lines"], config = { path = "out", format = "text" } }
    "#;
    sandbox.write("topology.toml", topology);
    let start = |pace| sandbox.start(&["run", "topology.toml", "--set", pace]);
    append(&sandbox, "app.log", numbered(0..400_000));
    let host = start("PENDING=1");
    host.wait_until("a first line", || !sandbox.read("out").is_empty());
    rotate(&sandbox, false);
    append(&sandbox, "app.log", numbered(400_000..700_000));
    host.stop(Signal::TERM).exited(0);
    assert!(!sandbox.read("out").contains("\n399999\n"), "it was not behind");

    rotate(&sandbox, false);
    append(&sandbox, "app.log", numbered(700_000..1_000_000));
    let (host, expected) = (start("PENDING=1000000"), numbered(0..1_000_000));
    host.wait_until("every line", || {
        fs::metadata(sandbox.path("out")).unwrap().len() >= expected.len() as u64
    });
    host.stop(Signal::TERM).exited(0);
    assert!(sandbox.read("out") == expected);
}

#[test]
fn counts_stay_exact_through_rotations_compression_and_kills() {
    let bolts = r#"
        bolts.digit = { component = "std.map", inputs = ["lines"], config = { set = { digit = "int(line) % 10" } } }
        bolts.count = { component = "std.count", inputs = ["digit"], parallelism = 3, config = { by = ["digit"] } }
        bolts.out = { component = "std.write", inputs = ["count"], config = { path = "totals", format = "tsv" } }
        bolts.copy = { component = "std.write", inputs = ["lines"], config = { path = "copy", format = "text" } }
    "#;
    let sandbox = sandbox(r#"path = "app.log", follow = true"#, bolts);
    let (mut random, mut written) = (fastrand::Rng::with_seed(3), 0);
    let mut log = |count| {
        append(&sandbox, "app.log", numbered(written..written + count));
        written += count;
        written
    };
    let has_copied = |line: u32| sandbox.read("copy").contains(&format!("\n{line}\n"));
    for _ in 0..8 {
        let (host, end) = (sandbox.start(RUN), log(1000));
        host.wait_until("a line of this round", || has_copied(end - 500));
        log(2000);
        rotate(&sandbox, random.bool());
        log(500);
        host.stop(if random.u8(..4) == 0 { Signal::INT } else { Signal::KILL });
        if random.bool() {
            assert!(
                Command::new("gzip").arg(sandbox.path("app.log.1")).status().unwrap().success()
            );
        }
        if random.bool() {
            rotate(&sandbox, random.bool());
        }
    }
    let (host, end) = (sandbox.start(RUN), log(1000));
    host.wait_until("the last line", || has_copied(end - 1));
    host.wait_until("every line", || sandbox.read("copy").lines().count() >= end as usize);
    host.stop(Signal::INT).exited(0);

    let mut totals: Vec<_> = sandbox.read("totals").lines().map(String::from).collect();
    totals.sort();
    assert_eq!(totals, Vec::from_iter((0..10).map(|digit| format!("{digit}\t{}", end / 10))));
    let mut copied: Vec<u32> = sandbox.read("copy").lines().map(|it| it.parse().unwrap()).collect();
    copied.sort_unstable();
    assert!(copied.into_iter().eq(0..end));
}

#[test]
fn a_half_written_line_is_waited_for_when_following_and_emitted_when_not() {
    let sandbox = sandbox(r#"path = "app.log", follow = "${FOLLOW}""#, PRINT);
    append(&sandbox, "app.log", b"first\ncaf\xc3");
    let host = sandbox.start(&["run", "topology.toml", "--set", "FOLLOW=true"]);
    host.wait_for("first");
    append(&sandbox, "app.log", b"\xa9\nlast");
    host.wait_for("caf");
    let lines = "{\"line\":\"first\"}\n{\"line\":\"café\"}\n";
    assert_eq!(host.stop(Signal::TERM).exited(0).stdout, lines);

    let once = sandbox.host(&["run", "topology.toml", "--set", "FOLLOW=false"]).exited(0);
    assert_eq!(once.stdout, format!("{lines}{{\"line\":\"last\"}}\n"));
}

#[test]
fn bad_bytes_cost_one_warning_and_none_of_the_text_around_them() {
    let sandbox = sandbox(r#"path = "app.log""#, PRINT);
    append(&sandbox, "app.log", b"a\0b\r\ncaf\xe9 noir\r\nth\xe9\r\n");
    let run = sandbox.host(RUN).exited(0).said("app.log, byte 8");
    let line = |json| serde_json::from_str::<serde_json::Value>(json).unwrap()["line"].clone();
    let lines: Vec<_> = run.stdout.lines().map(line).collect();
    assert_eq!(lines, ["a\0b", "caf\u{fffd} noir", "th\u{fffd}"]);
    assert_eq!(run.stderr.matches("is replaced").count(), 1);
}

#[test]
fn an_over_long_line_is_a_dead_letter_and_the_file_goes_on() {
    let sandbox = sandbox(r#"path = "app.log", max_line = 5"#, PRINT);
    append(&sandbox, "app.log", "one\nmuch too long\ntwo\n");
    let run = sandbox.host(RUN).exited(3).said("app.log, byte 4: a line of 13 bytes");
    assert_eq!(run.stdout, "{\"line\":\"one\"}\n{\"line\":\"two\"}\n");
}

#[test]
fn standard_input_trickles_through_and_does_not_hold_up_a_stop() {
    let sandbox = sandbox(r#"path = "-""#, PRINT);
    for closes in [true, false] {
        let mut command = sandbox.command(RUN);
        command.stdin(Stdio::piped());
        let mut host = Running::start(command);
        let mut input = host.child.stdin.take().unwrap();
        for line in ["one", "two"] {
            writeln!(input, "{line}").unwrap();
            host.wait_for(&format!("\"{line}\""));
        }
        let run = if closes {
            drop(input);
            host.wait()
        } else {
            host.stop(Signal::INT)
        };
        assert_eq!(run.exited(0).stdout.lines().count(), 2);
    }
}

#[test]
fn a_table_is_read_rightly_at_any_parallelism() {
    let sandbox = Sandbox::with_plugins(&[]);
    let rows = |row: fn(u32) -> String| (0..3000).map(row).collect::<String>();
    sandbox.write("a.csv", format!("id,note\n{}", rows(|id| format!("{id},\"x\ny\"\n"))));
    sandbox.write("b.csv", format!("Note;ID\r\n{}", rows(|id| format!("z;{id}\r\n"))));
    for readers in [1, 3] {
        let run = sandbox.run(&format!(
            r#"
            name = "tables"
            spouts.lines = {{ component = "std.file", parallelism = {readers}, config = {{ path = "*.csv" }} }}
            bolts.count = {{ component = "std.count", inputs = ["rows"], config = {{ by = ["note"] }} }}
            bolts.out = {{ component = "std.write", inputs = ["count"], config = {{ format = "tsv" }} }}
            [bolts.rows]
            component = "std.parse"
            inputs = ["lines"]
            parallelism = 4
            config = {{ format = "csv", fields = {{ id = "int", note = "text" }} }}
            "#
        ));
        assert_eq!(run.exited(0).stdout, "x\\ny\t3000\nz\t3000\n");
    }
}
