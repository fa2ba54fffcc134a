//! What a spout hears of its tuples.

use gale_tests::{Probe, Signal};

#[test]
fn a_tuple_that_is_held_too_long_fails_and_its_neighbours_are_acked() {
    let probe = Probe::with("message_timeout = '300ms'")
        .spout("numbers", "count = 3, forgives = true")
        .bolt("sink", "'numbers'", "rules = [{ n = [1], does = 'ignore' }]");
    probe.run().exited(0).said("sink[0]: a tuple failed: timed out").said("0 failed, 1 timed out");
    let journal = probe.journal();
    assert_eq!(journal.numbers("numbers", "ack"), [0, 2]);
    assert_eq!(journal.numbers("numbers", "fail"), [1]);
}

#[test]
fn resetting_a_timeout_keeps_a_tuple_alive() {
    let probe = Probe::with("message_timeout = '2s'")
        .spout("numbers", "count = 2, forgives = true")
        .bolt("sink", "'numbers'", "rules = [{ n = [0], does = 'nurse' }, { does = 'ignore' }]")
        .and("tick = '20ms'");
    let host = probe.start(&[]);
    probe.await_count(&host, "numbers", "fail", 1);
    assert_eq!(probe.journal().count("numbers", "ack"), 0);
    probe.write("release", "");
    host.wait().exited(0);
    assert_eq!(probe.journal().numbers("numbers", "ack"), [0]);
    assert_eq!(probe.journal().numbers("numbers", "fail"), [1]);
}

fn diamond(count: usize, sink: &str) -> Probe {
    Probe::with("")
        .spout("numbers", &format!("count = {count}, then = 'idle', forgives = true"))
        .bolt("left", "'numbers'", "")
        .bolt("right", "'numbers'", "")
        .bolt("gather", "'left', 'right'", "gather = 4")
        .bolt("sink", "'gather'", sink)
}

#[test]
fn a_diamond_is_acked_only_when_both_branches_are_done() {
    let probe = diamond(3, "");
    let host = probe.start(&[]);
    probe.await_count(&host, "gather", "execute", 6);
    probe.await_count(&host, "numbers", "ack", 1);
    let journal = probe.journal();
    // The gathering took the first four to arrive, and the spout tuples of the other two still wait.
    let waiting: Vec<_> = journal.of("gather", "execute").skip(4).map(|entry| entry.n()).collect();
    assert!(journal.numbers("numbers", "ack").iter().all(|n| !waiting.contains(n)), "{journal:?}");

    let probe = diamond(2, "");
    let host = probe.start(&[]);
    probe.await_count(&host, "numbers", "ack", 2);
    let events: Vec<_> =
        probe.journal().0.into_iter().rev().map(|entry| (entry.component, entry.event)).collect();
    assert_eq!(events[2], ("sink".into(), "execute".into()));
}

#[test]
fn failing_a_tuple_with_several_anchors_fails_them_all() {
    let probe = diamond(2, "rules = [{ does = 'fail' }]");
    let host = probe.start(&[]);
    probe.await_count(&host, "numbers", "fail", 2);
    host.stop(Signal::TERM).exited(0);
    probe.journal().assert_one_callback_each("numbers");
}

#[test]
fn what_a_spout_hears_depends_on_what_is_tracked() {
    let cases = [
        ("", "", "", (0, 1)),
        ("", "tracking = 'none',", "", (0, 0)),
        ("", "tracking = 'host',", "", (0, 0)),
        ("", "tracking = 'receipt',", "", (1, 0)),
        ("guarantee = 'at-most-once'", "", "", (1, 0)),
        ("", "stream = 'other',", "", (1, 0)),
        ("", "", "emit = 'unanchored'", (1, 0)),
    ];
    for (settings, spout, middle, heard) in cases {
        let probe = Probe::with(&format!("max_attempts = 2\n{settings}"))
            .spout("numbers", &format!("{spout} count = 1, forgives = true"))
            .bolt("middle", "'numbers'", middle)
            .bolt("sink", "'middle'", "rules = [{ does = 'fail' }]");
        let finished = probe.run();
        let journal = probe.journal();
        let case = format!("{settings} {spout} {middle}: {}", finished.stderr);
        assert_eq!(
            (journal.count("numbers", "ack"), journal.count("numbers", "fail")),
            heard,
            "{case}"
        );
        // Whatever the spout is not told to replay is kept.
        assert_eq!(
            probe.dead_letters().len(),
            usize::from(heard.1 == 0 && !spout.contains("other")),
            "{case}"
        );
    }
}

#[test]
fn emits_before_a_fail_stand_if_the_spout_replays_and_never_under_exactly_once() {
    for (guarantee, seen, fails) in
        [("at-least-once", vec![0, 1, 1], 1), ("exactly-once", vec![0, 1], 0)]
    {
        let probe = Probe::with(&format!("guarantee = '{guarantee}'"))
            .spout("numbers", "count = 2, rewinds = true")
            .bolt(
                "middle",
                "'numbers'",
                "stateless = true, rules = [{ n = [1], attempts = 1, does = 'fail' }]",
            )
            .bolt("sink", "'middle'", "stateless = true");
        probe.run().exited(0).said("1 failed");
        let journal = probe.journal();
        assert_eq!(journal.numbers("sink", "execute"), seen);
        assert_eq!(
            (journal.numbers("numbers", "ack"), journal.count("numbers", "fail")),
            (vec![0, 1], fails)
        );
    }
}

#[test]
fn max_pending_bounds_the_tuples_in_flight() {
    let probe = Probe::with("max_pending = 3").spout("numbers", "count = 200").bolt(
        "sink",
        "'numbers'",
        "gather = 2",
    );
    probe.run().exited(0);
    let (mut pending, mut most) = (0, 0);
    for entry in probe.journal().0 {
        pending += i32::from(entry.event == "emit") - i32::from(entry.event == "ack");
        most = most.max(pending);
    }
    assert!((2..=3).contains(&most), "{most} were pending");
}

#[test]
fn dropping_a_held_tuple_fails_it() {
    let probe = Probe::with("").spout("numbers", "count = 1").bolt(
        "sink",
        "'numbers'",
        "rules = [{ attempts = 1, does = 'drop_handle' }]",
    );
    probe.run().exited(0).said("dropped the tuple");
    assert_eq!(
        (probe.journal().count("numbers", "fail"), probe.journal().count("numbers", "ack")),
        (1, 1)
    );
}

#[test]
fn components_can_work_from_their_own_threads() {
    let probe = Probe::with("")
        .spout("numbers", "count = 300, threaded = true")
        .bolt("middle", "'numbers'", "emit = 'threaded'")
        .bolt("sink", "'middle'", "");
    probe.run().exited(0);
    let journal = probe.journal();
    assert!(journal.numbers("sink", "execute").into_iter().eq(0..300));
    assert!(journal.numbers("numbers", "ack").into_iter().eq(0..300));
}

#[test]
fn time_in_a_queue_does_not_count_toward_the_timeout() {
    let probe = Probe::with("message_timeout = '200ms'")
        .spout("numbers", "count = 60, loops = true")
        .bolt("sink", "'numbers'", "takes = '20ms'");
    probe.run().exited(0).said("60 emitted, 60 acked, 0 failed, 0 timed out");
}
