//! Components in worker processes, and crashes with and without them.

use gale_tests::{Probe, Running, Signal, wait_until};
use rustix::process::{Pid, kill_process};

/// The host's child processes.
fn workers(host: &Running) -> Vec<Pid> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", host.child.id()))
        .into_iter()
        .flatten()
        .flatten();
    let lists: String = threads
        .filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    lists.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect()
}

fn all_but(lost: u64, count: u64) -> Vec<u64> {
    (0..count).filter(|&n| n != lost).collect()
}

#[test]
fn a_tuple_that_always_crashes_its_worker_is_the_only_one_lost() {
    for (guarantee, action) in
        [("at-least-once", "segfault"), ("at-least-once", "abort"), ("exactly-once", "segfault")]
    {
        let probe = Probe::with(&format!("guarantee = '{guarantee}'\nmax_attempts = 3"))
            .spout("numbers", "count = 2000, rewinds = true, quiet = true, tracking = 'host'")
            .bolt("risky", "'numbers'", &format!("stateless = true, quiet = true, rules = [{{ n = [1234], does = '{action}' }}]"))
            .and("isolate = true")
            .and("[bolts.out]\ncomponent = 'std.write'\ninputs = ['risky']\nconfig = { path = 'out', format = 'tsv' }");
        probe.run().exited(3).said("risky[0]: the worker died (signal: ").said("1 dead");
        let mut arrived: Vec<u64> = probe
            .read("out")
            .lines()
            .map(|line| line.split('\t').next().unwrap().parse().unwrap())
            .collect();
        arrived.sort_unstable();
        if guarantee == "at-least-once" {
            arrived.dedup();
            arrived.retain(|&n| n != 1234);
        }
        assert_eq!(arrived, all_but(1234, 2000));
        let letter = &probe.dead_letters()[0];
        assert_eq!((&letter["tuple"]["n"], &letter["attempts"]), (&1234.into(), &3.into()));
    }
}

#[test]
fn tuples_that_were_held_when_a_worker_died_lose_no_attempt() {
    let probe = Probe::with("max_attempts = 2")
        .spout("numbers", "count = 20, tracking = 'receipt'")
        .bolt(
            "risky",
            "'numbers'",
            "gather = 100, releases = true, rules = [{ n = [10], does = 'abort' }]",
        )
        .and("isolate = true");
    probe.run().exited(3).said("what it kept in its own memory is lost");
    assert_eq!(
        probe.dead_letters().iter().map(|letter| &letter["tuple"]["n"]).collect::<Vec<_>>(),
        [10]
    );
    assert_eq!(probe.journal().count("numbers", "ack"), 20);
}

#[test]
fn killing_workers_with_managed_state_leaves_exact_counts() {
    let probe = Probe::with("checkpoint_interval = '20ms'\nmax_attempts = 20")
        .and("[spouts.numbers]\ncomponent = 'std.sequence'\nconfig = { count = 30000, rate = 10000 }\nisolate = true")
        .and("[bolts.count]\ncomponent = 'std.count'\ninputs = ['numbers']\nisolate = true")
        .and("[bolts.out]\ncomponent = 'std.write'\ninputs = ['count']\nconfig = { format = 'tsv' }")
        .and("[bolts.pairs]\ncomponent = 'std.map'\ninputs = ['numbers']\nconfig.set.item = 'n'")
        .bolt("watch", "'pairs'", "stateless = true");
    let host = probe.start(&[]);
    for round in 1..=4 {
        probe.await_count(&host, "watch", "execute", round * 3000);
        host.wait_until("two workers", || {
            workers(&host)
                .get(round % 2)
                .is_some_and(|&pid| kill_process(pid, Signal::KILL).is_ok())
        });
    }
    assert_eq!(host.wait().exited(0).said("the worker died").stdout, "30000\n");
}

#[test]
fn a_worker_that_is_killed_while_idle_is_started_again() {
    let probe = Probe::with("")
        .spout("numbers", "count = 1, then = 'idle'")
        .bolt("sink", "'numbers'", "")
        .and("isolate = true");
    let host = probe.start(&[]);
    probe.await_count(&host, "numbers", "ack", 1);
    kill_process(workers(&host)[0], Signal::KILL).unwrap();
    probe.await_count(&host, "sink", "activate", 2);
    host.stop(Signal::TERM).exited(0).said("0 failed");
    assert_eq!(probe.journal().count("sink", "cleanup"), 1);
}

#[test]
fn what_an_isolated_spout_emits_before_it_sleeps_arrives_and_workers_die_with_the_host() {
    let probe = Probe::with("")
        .spout("numbers", "count = 3, loops = true, then = 'hang'")
        .and("isolate = true")
        .bolt("sink", "'numbers'", "");
    let host = probe.start(&[]);
    probe.await_count(&host, "sink", "execute", 3);
    let status = format!("/proc/{}/status", workers(&host)[0].as_raw_nonzero());
    host.stop(Signal::KILL);
    let is_gone =
        || std::fs::read_to_string(&status).map_or(true, |text| text.contains("(zombie)"));
    wait_until(is_gone, || "the worker's end".into());
}

#[test]
fn a_crash_that_is_not_isolated_names_its_component_last() {
    for (action, signal) in [("segfault", "SIGSEGV"), ("abort", "SIGABRT")] {
        let probe = Probe::with("").spout("numbers", "count = 1").bolt(
            "risky",
            "'numbers'",
            &format!("rules = [{{ does = '{action}' }}]"),
        );
        let finished = probe.run();
        assert_eq!(finished.status, None);
        assert!(
            finished
                .stderr
                .lines()
                .last()
                .unwrap()
                .starts_with(&format!("error: risky[0] crashed the host ({signal})"))
        );
    }
}
