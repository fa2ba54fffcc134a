//! Bad data, bad components and outages.

use gale_tests::{Probe, Signal};

fn into_sink(settings: &str, spout: &str, rules: &str) -> Probe {
    Probe::with(settings)
        .spout("numbers", spout)
        .bolt("middle", "'numbers'", &format!("rules = [{rules}]"))
        .bolt("sink", "'middle'", "")
}

#[test]
fn a_failing_and_a_panicking_tuple_go_to_dead_letters_and_the_rest_arrive() {
    for tracking in ["host", "replay"] {
        let rules = "{ n = [10], does = 'fail' }, { n = [500], does = 'panic' }";
        let probe =
            into_sink("max_attempts = 3", &format!("count = 1000, tracking = '{tracking}'"), rules);
        probe
            .run()
            .exited(3)
            .said("middle[0]: a tuple failed: panicked at tests/plugins/probe/src/step.rs")
            .said("6 failed, 0 timed out, 2 dead");
        let journal = probe.journal();
        let arrived =
            journal.numbers("sink", "execute").into_iter().filter(|n| ![10, 500].contains(n));
        assert!(arrived.eq((0..1000).filter(|n| ![10, 500].contains(n))));
        assert_eq!(journal.count("middle", "execute"), 1004, "each costs only its own attempts");
        assert_eq!(
            journal.count("middle", "prepare"),
            1,
            "the instance, and what it has gathered, lives on"
        );

        let mut letters = probe.dead_letters();
        letters.sort_by_key(|letter| letter["tuple"]["n"].as_i64());
        for (letter, (n, reason)) in
            letters.iter().zip([(10, "told to fail"), (500, "told to panic")])
        {
            assert_eq!(
                (&letter["tuple"]["n"], &letter["attempts"]),
                (&n.into(), &3.into()),
                "{letter}"
            );
            assert_eq!(
                (&letter["component"], &letter["from"]),
                (&"middle".into(), &"numbers".into())
            );
            assert!(letter["reason"].as_str().unwrap().contains(reason));
        }
    }
}

#[test]
fn a_rejected_tuple_is_not_tried_again_and_is_on_disk_before_its_ack() {
    let probe = into_sink("", "count = 1, then = 'idle'", "{ does = 'reject' }");
    let host = probe.start(&[]);
    probe.await_count(&host, "numbers", "ack", 1);
    assert_eq!(probe.dead_letters().len(), 1);
    host.stop(Signal::TERM).exited(0).said("1 dead");
    assert_eq!(probe.journal().count("middle", "execute"), 1);
}

#[test]
fn an_outage_is_waited_out_whatever_the_limits() {
    let probe = into_sink(
        "max_attempts = 1\nmessage_timeout = '100ms'\ndrain_timeout = '300ms'",
        "count = 2",
        "{ does = 'wait' }",
    );
    probe.write("outage", "");
    let host = probe.start(&[]);
    probe.await_count(&host, "middle", "execute", 5);
    std::fs::remove_file(probe.path("outage")).unwrap();
    host.wait()
        .exited(0)
        .said("middle[0]: waiting: the service is down")
        .said("2 acked, 0 failed, 0 timed out, 0 dead");
    let journal = probe.journal();
    assert!(
        journal.of("middle", "execute").map(|entry| entry.n()).is_sorted(),
        "the order is kept"
    );
    assert_eq!(journal.numbers("numbers", "ack"), [0, 1]);
}

#[test]
fn a_component_that_always_panics_ends_the_run() {
    into_sink("", "", "{ does = 'panic' }")
        .run()
        .exited(1)
        .said("error: middle[0]: 100 panics in a row");
    into_sink("max_attempts = 3", "panics = true", "")
        .run()
        .exited(1)
        .said("error: numbers[0]: next_tuple: panicked");
}

#[test]
fn a_bolt_that_never_acks_is_named_and_its_timeouts_are_counted_apart() {
    let probe = into_sink(
        "message_timeout = '100ms'\nmax_attempts = 2",
        "count = 20",
        "{ does = 'ignore' }",
    );
    probe
        .run()
        .exited(3)
        .said("middle[0]: a tuple failed: timed out")
        .said("0 failed, 40 timed out, 20 dead");
}

#[test]
fn a_stuck_bolt_is_named_and_its_tuple_is_not_counted_as_done() {
    let probe = into_sink(
        "message_timeout = '200ms'\ndrain_timeout = '1s'",
        "count = 2, then = 'idle'",
        "{ n = [1], does = 'hang' }",
    );
    let host = probe.start(&[]);
    host.wait_for("middle[0]: stuck in a call");
    probe.await_count(&host, "middle", "execute", 2);
    host.stop(Signal::TERM)
        .exited(1)
        .said("no progress for 1s (drain_timeout): middle[0] is stuck in a call");
    let journal = probe.journal();
    journal.assert_one_callback_each("numbers");
    assert!(journal.numbers("numbers", "fail").contains(&1));
    assert_eq!(journal.count("sink", "cleanup"), 1);
}

#[test]
fn a_wrong_emit_is_a_clear_error() {
    let run = |action| into_sink("", "count = 1", &format!("{{ does = '{action}' }}")).run();
    run("wrong_arity").exited(1).said(
        r#"middle[0]: emitted 3 fields on the stream `default`, which declares 2: ["n", "item"]"#,
    );
    run("wrong_stream")
        .exited(1)
        .said("middle[0]: the stream `defualt` is not declared; did you mean `default`?");
    run("too_large").exited(3).said("a tuple may take at most 64 MiB");
    run("too_deep").exited(3).said("lists and maps may nest at most 128 deep");
}

#[test]
fn repeated_trouble_does_not_flood_the_log() {
    let probe = into_sink("", "count = 2000, quiet = true", "{ does = 'reject' }");
    let finished = probe.run().exited(3).said("2000 dead");
    assert!(finished.stderr.lines().count() < 100, "{}", finished.stderr);
    assert_eq!(probe.dead_letters().len(), 2000);
}
