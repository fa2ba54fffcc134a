//! Batching must never show: not to slow components, quiet streams, fat tuples or ticks.

use gale_tests::{Probe, Running, Signal};

/// A figure from a thread's or the process's status file.
fn status(path: std::path::PathBuf, name: &str) -> u64 {
    let text = std::fs::read_to_string(path.join("status")).unwrap_or_default();
    text.lines()
        .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
        .unwrap_or(0)
}

fn process(host: &Running) -> std::path::PathBuf {
    format!("/proc/{}", host.child.id()).into()
}

#[test]
fn what_a_spout_emits_before_it_sleeps_arrives_even_after_a_burst() {
    for count in [1, 20_001] {
        let probe = Probe::with("")
            .spout(
                "numbers",
                &format!("count = {count}, loops = true, quiet = true, then = 'hang'"),
            )
            .bolt("middle", "'numbers'", "quiet = true")
            .bolt("sink", "'middle'", "");
        probe.await_count(&probe.start(&[]), "sink", "execute", count);
    }
}

#[test]
fn what_a_bolt_emits_before_it_blocks_arrives() {
    let probe = Probe::with("")
        .spout("numbers", "count = 1")
        .bolt("middle", "'numbers'", "rules = [{ does = 'hang' }]")
        .bolt("sink", "'middle'", "");
    probe.await_count(&probe.start(&[]), "sink", "execute", 1);
}

#[test]
fn a_sleeping_spout_does_not_hold_up_another_at_a_marker() {
    let probe = Probe::with("checkpoint_interval = '10ms'")
        .spout("asleep", "count = 1, then = 'hang'")
        .spout("awake", "")
        .bolt("sink", "'asleep', 'awake'", "takes = '1ms'");
    probe.await_count(&probe.start(&[]), "sink", "execute", 300);
}

#[test]
fn slow_tasks_share_a_burst() {
    let probe = Probe::with("")
        .spout("numbers", "count = 200, loops = true")
        .bolt("sink", "'numbers'", "takes = '50ms'")
        .and("parallelism = 8");
    probe.run().exited(0);
    let journal = probe.journal();
    let loads: Vec<_> = (0..8)
        .map(|task| journal.of("sink", "execute").filter(|entry| entry.task == task).count())
        .collect();
    assert!(loads.iter().all(|&load| load <= 35), "{loads:?}");
}

#[test]
fn little_is_queued_for_a_slow_bolt_even_behind_a_fast_one() {
    let probe = Probe::with("").spout("numbers", "").bolt("fast", "'numbers'", "").bolt(
        "slow",
        "'fast'",
        "takes = '1ms'",
    );
    let host = probe.start(&[]);
    probe.await_count(&host, "slow", "execute", 500);
    host.stop(Signal::TERM).exited(0).said("0 failed, 0 timed out");
    let (mut queued, mut most) = (0, 0);
    for entry in probe.journal().0 {
        queued += i32::from(entry.event == "emit")
            - i32::from(entry.component == "slow" && entry.event == "execute");
        most = most.max(queued);
    }
    assert!(most < 300, "{most} were queued");
}

#[test]
fn fat_tuples_are_bounded_in_bytes() {
    let probe = Probe::with("")
        .spout("numbers", "padding = 1000000, quiet = true")
        .bolt("middle", "'numbers'", "")
        .bolt("sink", "'middle'", "");
    let host = probe.start(&[]);
    probe.await_count(&host, "sink", "execute", 1000);
    let peak = status(process(&host), "VmHWM:");
    assert!((1..100_000).contains(&peak), "{peak} kB");
}

#[test]
fn an_idle_topology_leaves_its_threads_parked() {
    let probe = Probe::with("checkpoint_interval = '1h'")
        .spout("numbers", "count = 0, then = 'idle'")
        .bolt("idle", "'numbers'", "")
        .and("parallelism = 64")
        .bolt("clock", "'numbers'", "")
        .and("tick = '100ms'");
    let host = probe.start(&[]);
    let wakeups = |ticks| {
        probe.await_count(&host, "clock", "tick", ticks);
        let threads = std::fs::read_dir(process(&host).join("task"))
            .unwrap()
            .map(|thread| thread.unwrap().path());
        let idle: Vec<_> = threads
            .filter(|thread| std::fs::read(thread.join("comm")).is_ok_and(|name| name == b"idle\n"))
            .collect();
        assert_eq!(idle.len(), 64);
        idle.into_iter().map(|thread| status(thread, "voluntary_ctxt_switches:")).sum::<u64>()
    };
    let before = wakeups(5);
    assert_eq!(wakeups(15), before);
}

#[test]
fn each_bolt_ticks_at_its_own_rate_idle_or_loaded() {
    for spout in ["count = 0, then = 'idle'", "quiet = true"] {
        let probe = Probe::with("tick = '500ms'")
            .spout("numbers", spout)
            .bolt("quick", "'numbers'", "quiet = true, takes = '1ms'")
            .and("tick = '50ms'")
            .bolt("slow", "'numbers'", "quiet = true");
        let host = probe.start(&[]);
        probe.await_count(&host, "slow", "tick", 3);
        host.stop(Signal::TERM).exited(0);
        let journal = probe.journal();
        let (quick, slow) = (journal.count("quick", "tick"), journal.count("slow", "tick"));
        assert!(quick > 2 * slow && quick <= 12 * (slow + 1), "{quick} and {slow}");
    }
}

#[test]
fn missed_ticks_do_not_pile_up() {
    let probe = Probe::with("")
        .spout("numbers", "count = 4")
        .bolt("sink", "'numbers'", "takes = '200ms'")
        .and("tick = '20ms'");
    probe.run().exited(0);
    let journal = probe.journal();
    let events: Vec<_> = journal
        .0
        .iter()
        .filter(|entry| entry.component == "sink")
        .map(|entry| &*entry.event)
        .collect();
    let first = events.iter().position(|&event| event == "execute").unwrap();
    assert_eq!(events[first..first + 3], ["execute", "tick", "execute"], "{events:?}");
}

#[test]
fn a_tick_releases_a_small_batch_before_its_timeout() {
    let probe = Probe::with("")
        .spout("numbers", "count = 3, then = 'idle'")
        .bolt("sink", "'numbers'", "gather = 1000, releases = true")
        .and("tick = '100ms'");
    probe.await_count(&probe.start(&[]), "numbers", "ack", 3);
    assert_eq!(probe.journal().count("numbers", "fail"), 0);
}
