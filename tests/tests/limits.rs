//! Input far past the limits in `docs/limits.md`, in a process with little memory.

use std::fs::File;

use gale_tests::{Finished, Running, Sandbox};

const NUMBERS: &str = "spouts.source = { component = 'std.sequence', config.count = 1 }";
const LINES: &str = "spouts.source = { component = 'std.file', config.path = 'in' }";

/// Runs a topology in 256 MiB.
fn run_in(sandbox: &Sandbox, spout: &str, rest: &str) -> Finished {
    sandbox.write("t.toml", format!("{spout}\n{rest}"));
    Running::start(sandbox.limited("-d 262144", &["run", "t.toml"])).wait()
}

fn run(spout: &str, rest: &str) -> Finished {
    run_in(&Sandbox::with_plugins(&[]), spout, rest)
}

fn bolt(component: &str, keys: &str) -> String {
    format!("bolts.it = {{ component = 'std.{component}', inputs = ['source'], {keys} }}")
}

/// A sandbox whose file `in` is this many zero bytes, which take no disk.
fn with_zeros(length: u64) -> Sandbox {
    let sandbox = Sandbox::with_plugins(&[]);
    File::create(sandbox.path("in")).unwrap().set_len(length).unwrap();
    sandbox
}

#[test]
fn a_topology_past_a_limit_is_refused() {
    let filter = |condition: String| bolt("filter", &format!("config.where = '{condition}'"));
    let window = |keys| bolt("window", &format!("config = {{ {keys} }}"));
    let defaults = format!("{}{}", "${A:-".repeat(100_000), "}".repeat(100_000));
    for (rest, reason) in [
        (format!("config.a = '{defaults}'"), "more than 16 deep"),
        (format!("config{} = 1", ".a".repeat(10_000)), "recursion limit"),
        (format!("{} = 1", "a".repeat(1 << 20)), "there is no key"),
        ((0..20_000).map(|n| format!("k{n} = 1\n")).collect(), "100 errors in t.toml, and perhaps"),
        ("settings.tick = '11y'".into(), "between a millisecond and ten years"),
        (bolt("map", "parallelism = 1000000000"), "the limit is 1024"),
        (bolt("map", "tasks = 1000000000"), "the limit is 4000"),
        (filter("n+".repeat(40_000)), "at most 64 KiB"),
        (filter("n+".repeat(10_000) + "1"), "at most 96 deep"),
        (filter("(".repeat(30_000)), "at most 96 deep"),
        (window("length = '100y', slide = '1ms'"), "at most 100000 times"),
        (window("length = '101y'"), "from 1ms to 100 years"),
        (window("length = 1000000000001"), "from 1 to 1000000000000 tuples"),
    ] {
        run(NUMBERS, &rest).exited(2).said(reason);
    }
}

#[test]
fn a_file_that_is_too_large_is_not_read() {
    let sandbox = with_zeros(3 << 30);
    let library = "plugins.big.path = 'in'\nspouts.source.component = 'big.any'";
    run_in(&sandbox, library, "").exited(2).said("larger than 2 GiB");
    let lookup = bolt("lookup", "config = { path = 'in', by = 'n', fields = ['a'] }");
    run_in(&sandbox, NUMBERS, &lookup).exited(1).said("larger than 1 GiB");
    Running::start(sandbox.limited("-d 262144", &["run", "in"])).wait().exited(2).said("4 MiB");
}

#[test]
fn a_line_larger_than_memory_is_one_dead_letter() {
    run_in(&with_zeros(300 << 20), LINES, "").exited(3).said("a line of 314572800 bytes");
}

#[test]
fn a_line_that_is_too_deep_or_too_wide_is_a_dead_letter() {
    for (format, text, reason) in [
        ("json", format!(r#"{{"a":{}"#, "[".repeat(1 << 20)), "recursion limit"),
        ("csv", format!("a,b\n{}", "x,".repeat(3 << 20)), "where 2 are expected"),
        ("csv", format!("a,b\n{}", "x\",\"y\n".repeat(1100)), "a quote never closes"),
    ] {
        let sandbox = Sandbox::with_plugins(&[]);
        let config = format!("config = {{ format = '{format}', fields.a = 'any' }}");
        run_in(sandbox.write("in", text), LINES, &bolt("parse", &config)).exited(3).said(reason);
    }
}
