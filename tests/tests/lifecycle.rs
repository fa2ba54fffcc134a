//! The order of calls, on every way of starting and stopping.

use std::io::Read;
use std::process::Stdio;

use gale_tests::{Journal, Probe, Signal};

/// `numbers`, `first` and `second` in a line.
fn line(settings: &str, spout: &str, second: &str) -> Probe {
    Probe::with(settings)
        .spout("numbers", spout)
        .bolt("first", "'numbers'", "")
        .bolt("second", "'first'", second)
}

/// The calls that are made once, in their order.
fn milestones(journal: &Journal) -> Vec<String> {
    let once = journal
        .0
        .iter()
        .filter(|entry| !["emit", "ack", "fail", "execute"].contains(&&*entry.event));
    once.map(|entry| format!("{} {}", entry.component, entry.event)).collect()
}

#[track_caller]
fn assert_in_order(journal: &Journal, groups: &[&[&str]]) {
    let mut calls = milestones(journal).into_iter();
    for group in groups {
        let mut next: Vec<_> = calls.by_ref().take(group.len()).collect();
        next.sort();
        assert_eq!(next, *group, "{:?}", milestones(journal));
    }
    assert_eq!(calls.next(), None);
}

#[track_caller]
fn assert_orderly(journal: &Journal) {
    assert_in_order(
        journal,
        &[
            &["first prepare", "second prepare"],
            &["numbers open"],
            &["first activate", "second activate"],
            &["numbers activate"],
            &["numbers deactivate"],
            &["first deactivate", "second deactivate"],
            &["first end"],
            &["second end"],
            &["first cleanup"],
            &["second cleanup"],
            &["numbers close"],
        ],
    );
    journal.assert_one_callback_each("numbers");
    assert_eq!(journal.numbers("numbers", "ack"), journal.numbers("second", "execute"));
    assert_eq!(journal.count("numbers", "fail"), 0);
    assert_eq!(journal.0.last().unwrap().event, "close");
}

#[track_caller]
fn assert_closed_once(journal: &Journal) {
    for (component, event) in [
        ("numbers", "deactivate"),
        ("first", "cleanup"),
        ("second", "cleanup"),
        ("numbers", "close"),
    ] {
        assert_eq!(journal.count(component, event), 1, "{:?}", milestones(journal));
    }
    journal.assert_one_callback_each("numbers");
}

#[test]
fn the_end_of_input_drains_and_closes_in_order() {
    let probe = line("", "count = 500", "");
    probe.run().exited(0).said("500 emitted, 500 acked, 0 failed, 0 timed out, 0 dead");
    assert_orderly(&probe.journal());
}

#[test]
fn a_time_limit_drains_and_closes_in_order() {
    let probe = line("", "", "takes = '1ms'");
    probe.start(&["--for", "200ms"]).wait().exited(0).said("stopped");
    assert_orderly(&probe.journal());
}

#[test]
fn a_signal_drains_and_closes_in_order() {
    for signal in [Signal::INT, Signal::TERM] {
        let probe = line("", "", "takes = '1ms'");
        let host = probe.start(&[]);
        probe.await_count(&host, "numbers", "ack", 50);
        host.stop(signal).exited(0);
        assert_orderly(&probe.journal());
    }
}

#[test]
fn a_stop_that_can_resume_says_so_and_the_next_run_goes_on() {
    let probe = Probe::with("").spout("numbers", "rewinds = true").bolt(
        "sink",
        "'numbers'",
        "stateless = true, takes = '1ms'",
    );
    for _ in 0..2 {
        let (host, before) = (probe.start(&[]), probe.journal().count("sink", "execute"));
        probe.await_count(&host, "sink", "execute", before + 20);
        host.stop(Signal::TERM).exited(0).said("will resume");
    }
    let journal = probe.journal();
    assert!(journal.of("sink", "end").all(|end| end.details == ["Suspended"]));
    assert!(
        journal
            .numbers("sink", "execute")
            .into_iter()
            .eq(0..journal.count("numbers", "emit") as u64)
    );
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let probe = line("", "", "").and("[bolts.out]\ncomponent = 'std.write'\ninputs = ['second']");
    probe.start(&["--help"]).wait();
    let mut host = probe
        .command(&["run", "topology.toml"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    host.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
    let output = host.wait_with_output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && log.lines().all(|line| line.contains("INFO")), "{log}");
    assert_closed_once(&probe.journal());
}

#[test]
fn a_fatal_error_still_closes_everything_once() {
    let probe = line("", "", "rules = [{ n = [40], does = 'wrong_arity' }]");
    probe.run().exited(1).said("second[0]");
    let journal = probe.journal();
    assert_closed_once(&journal);
    assert!(!journal.numbers("numbers", "ack").contains(&40));
}

#[test]
fn a_bolt_that_cannot_open_ends_the_run_before_any_spout_opens() {
    let probe = line("", "", "fails_to_open = true");
    probe.run().exited(1).said("second[0] cannot open: told not to open");
    assert_in_order(&probe.journal(), &[&["first prepare"], &["first cleanup"]]);
}

#[test]
fn a_spout_that_cannot_open_ends_the_run() {
    let probe = line("", "fails_to_open = true", "");
    probe.run().exited(1).said("numbers[0] cannot open");
    assert_in_order(
        &probe.journal(),
        &[&["first prepare", "second prepare"], &["first cleanup"], &["second cleanup"]],
    );
}

#[test]
fn a_second_signal_exits_at_once() {
    let probe = line("drain_timeout = '1h'", "", "rules = [{ does = 'hang' }]");
    let host = probe.start(&[]);
    probe.await_count(&host, "second", "execute", 1);
    host.signal(Signal::INT);
    host.wait_for("a second signal");
    host.stop(Signal::INT).exited(130);
}

#[test]
fn a_stop_flushes_a_half_batch_and_waits_for_a_slow_cleanup() {
    let probe = line(
        "",
        "count = 3, then = 'idle'",
        "gather = 1000, releases = true, cleanup_takes = '3500ms'",
    );
    let host = probe.start(&[]);
    probe.await_count(&host, "second", "execute", 3);
    host.stop(Signal::TERM).exited(0);
    let journal = probe.journal();
    assert_eq!(journal.numbers("numbers", "ack"), [0, 1, 2]);
    assert_closed_once(&journal);
}

#[test]
fn a_sink_that_never_succeeds_is_named_and_its_input_returns_on_restart() {
    let probe = Probe::with("drain_timeout = '1s'")
        .spout("numbers", "count = 2, then = 'idle', rewinds = true")
        .bolt("sink", "'numbers'", "stateless = true, rules = [{ does = 'wait' }]");
    probe.write("outage", "");
    let host = probe.start(&[]);
    host.wait_for("the service is down");
    host.stop(Signal::TERM)
        .exited(1)
        .said("sink[0] is waiting (the service is down)")
        .said(" 0 acked");

    std::fs::remove_file(probe.path("outage")).unwrap();
    let host = probe.start(&[]);
    probe.await_count(&host, "numbers", "ack", 2);
    assert_eq!(probe.journal().numbers("numbers", "ack"), [0, 1]);
}

#[test]
fn a_stop_drains_without_a_spout_that_never_returns() {
    for spout in
        ["count = 2, loops = true, then = 'hang'", "loops = true, quiet = true, tracking = 'host'"]
    {
        let probe = line("", spout, "takes = '1ms'");
        let host = probe.start(&[]);
        probe.await_count(&host, "second", "execute", 2);
        host.stop(Signal::TERM).exited(0).said("numbers[0] is still in a call");
        let journal = probe.journal();
        assert_eq!((journal.count("second", "end"), journal.count("second", "cleanup")), (1, 1));
    }
}

#[test]
fn an_inactive_topology_opens_and_emits_nothing() {
    let probe = line("", "count = 1", "");
    probe.start(&["--inactive", "--for", "300ms"]).wait().exited(0);
    let journal = probe.journal();
    assert_eq!((journal.count("numbers", "open"), journal.count("numbers", "close")), (1, 1));
    assert_eq!((journal.count("numbers", "activate"), journal.count("numbers", "emit")), (0, 0));
}
