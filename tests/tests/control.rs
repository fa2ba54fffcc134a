//! The commands that look at a running topology, pause it and stop it.

use std::os::unix::fs::PermissionsExt;

use gale_tests::{Probe, Running, Sandbox, Signal};
use serde_json::{Value, json};

const IDLE: &str = "[spouts.numbers]\ncomponent = 'std.sequence'\nconfig = { rate = 5 }";

fn sockets(sandbox: &Sandbox) -> Vec<std::path::PathBuf> {
    sandbox.path("run/gale").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn start(probe: &Probe) -> Running {
    let run = probe.start(&[]);
    probe.await_start(&run);
    run
}

fn start_tap(probe: &Probe, component: &str, options: &[&str]) -> Running {
    let tap = probe.sandbox.start(&[&["tap", "probe", component], options].concat());
    tap.wait_for("sampling what");
    tap
}

#[test]
fn a_run_is_listed_behind_a_private_socket_until_it_is_killed() {
    let probe = Probe::with("").and(IDLE);
    probe.host(&["list"]).exited(0).said("no topology is running");
    let run = start(&probe);
    let list = probe.host(&["list"]).exited(0).stdout;
    let line: Vec<_> = list.lines().nth(1).unwrap().split_whitespace().take(3).collect();
    assert_eq!(line, ["probe", "active", &run.child.id().to_string()]);
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&probe.path("run/gale")), mode(&sockets(&probe)[0])), (0o700, 0o600));
    probe.host(&["status", "prbe"]).exited(1).said("did you mean `probe`?");

    probe.host(&["kill", "probe"]).exited(0);
    run.wait().exited(0).said("stopped");
    assert!(sockets(&probe).is_empty());
    probe.host(&["kill", "probe"]).exited(1).said("no topology called `probe` is running");
}

#[test]
fn a_dead_hosts_socket_confuses_nothing() {
    let probe = Probe::with("").and(IDLE);
    start(&probe).stop(Signal::KILL);
    assert_eq!(sockets(&probe).len(), 1);
    let run = start(&probe);
    assert_eq!(probe.status("probe").0["pid"], run.child.id());
    run.stop(Signal::KILL);
    probe.host(&["status", "probe"]).exited(1).said("no topology called `probe` is running");
    assert!(sockets(&probe).is_empty());
}

#[test]
fn two_runs_of_one_name_are_told_apart_by_their_processes() {
    let probe = Probe::with("").spout("source", "count = 0, then = 'idle'");
    let (first, second) = (start(&probe), start(&probe));
    let id = format!("probe@{}", first.child.id());
    probe.host(&["kill", "probe"]).exited(1).said("several runs").said(&id);
    probe.host(&["kill", &id]).exited(0);
    assert_eq!(probe.status("probe").0["pid"], second.child.id());
}

#[test]
fn long_paths_and_names_fit_and_an_unsafe_directory_is_not_used() {
    let (sandbox, name) = (Sandbox::with_plugins(&[]), "n".repeat(64));
    let deep = sandbox.write("t.toml", IDLE).path(&"d".repeat(200));
    let host = |arguments: &[&str]| {
        let mut command = sandbox.command(arguments);
        command.env("XDG_RUNTIME_DIR", &deep);
        Running::start(command)
    };
    let run = host(&["run", "t.toml", "--name", &name]);
    run.wait_until("a socket", || host(&["kill", &name]).wait().status == Some(0));

    std::fs::set_permissions(deep.join("gale"), PermissionsExt::from_mode(0o777)).unwrap();
    host(&["run", "t.toml", "--for", "1ms"])
        .wait()
        .exited(0)
        .said("commands cannot reach this run");
    host(&["list"]).wait().exited(1).said("mode 700");
}

#[test]
fn status_has_each_count_the_errors_and_a_components_own_metrics() {
    let rules = "rules = [{ n = [1], does = 'reject' }, { n = [2], does = 'fail', attempts = 2 }]";
    let probe = Probe::with("")
        .spout("source", "count = 10, then = 'idle', tracking = 'host'")
        .bolt("judge", "'source'", &format!("takes = '2ms', {rules}"))
        .and("parallelism = 2");
    let _run = start(&probe);
    let status = probe.await_status("probe", |status| status["source"]["acked"] == 10);
    let judge = &status["judge"];
    let counts = ["executed", "emitted", "acked", "dead"].map(|count| &judge[count]);
    assert_eq!(json!(counts), json!([10, 9, 9, 1]));
    assert!(judge["failed"].as_u64() >= Some(2) && judge["timed_out"] == 0);
    assert_eq!(judge["metrics"], json!({ "seen": 12 }));
    let tasks = judge["tasks"].as_array().unwrap();
    assert_eq!(tasks.iter().map(|task| task["executed"].as_u64().unwrap()).sum::<u64>(), 10);
    for component in ["source", "judge"] {
        assert!(status[component]["latency_ms"]["p99"].as_f64() >= Some(1.8), "{status:?}");
    }
    let text = probe.host(&["status", "probe"]).exited(0).stdout;
    for wanted in ["told to reject", "probe.step", judge["hash"].as_str().unwrap(), "dead.jsonl"] {
        assert!(text.contains(wanted), "no {wanted} in {text}");
    }
}

#[test]
fn each_tasks_figures_show_a_hot_key() {
    let probe = Probe::with("")
        .spout("source", "count = 100, then = 'idle'")
        .and("[bolts.skew]\ncomponent = 'std.map'\ninputs = ['source']")
        .and("config.set.n = 'n < 80 ? 0 : n'")
        .bolt("sink", "{ from = 'skew', grouping = 'fields', fields = ['n'] }", "")
        .and("parallelism = 8");
    let _run = start(&probe);
    let status = probe.await_status("probe", |status| status["sink"]["executed"] == 100);
    let hot = probe.journal().of("sink", "execute").find(|entry| entry.n() == 0).unwrap().task;
    let tasks = status["sink"]["tasks"].as_array().unwrap().iter().enumerate();
    let busy = tasks.filter(|(_, task)| task["executed"].as_u64() >= Some(80));
    assert!(busy.map(|(index, _)| index).eq([hot]), "{status:?}");
}

#[test]
fn under_exactly_once_a_spouts_latency_reaches_to_the_commit() {
    let probe = Probe::with("guarantee = 'exactly-once'")
        .spout("source", "count = 1, then = 'idle', rewinds = true, tracking = 'host'")
        .bolt("slow", "'source'", "takes = '50ms', stateless = true");
    let _run = start(&probe);
    let status = probe.await_status("probe", |status| status["source"]["acked"] == 1);
    assert!(status["source"]["latency_ms"]["p50"].as_f64() >= Some(45.0), "{status:?}");
}

#[test]
fn the_bottleneck_is_the_slow_bolt_and_not_those_that_wait_for_it() {
    let probe = Probe::with("")
        .spout("source", "quiet = true")
        .bolt("before", "'source'", "quiet = true")
        .bolt("slow", "'before'", "quiet = true, takes = '5ms'")
        .bolt("after", "'slow'", "quiet = true");
    let _run = start(&probe);
    probe.await_status("probe", |status| {
        status.0["bottleneck"] == "slow"
            && status["slow"]["busy"].as_f64() > Some(0.5)
            && status["before"]["queue"].as_f64() > Some(0.4)
    });
    let top = probe.host(&["top", "probe", "-n", "2"]).exited(0).stdout;
    assert_eq!(top.matches("OUT/S").count(), 2, "{top}");
    probe.host(&["deactivate", "probe"]).exited(0);
    probe.await_status("probe", |status| status.0["bottleneck"].is_null());
}

#[test]
fn commands_answer_while_every_queue_is_full_behind_a_bolt_that_hangs() {
    let probe = Probe::with("drain_timeout = '2s'")
        .spout("source", "quiet = true")
        .bolt("relay", "'source'", "quiet = true, stateless = true")
        .bolt("stuck", "'relay'", "rules = [{ does = 'hang' }]");
    let run = start(&probe);
    probe.await_status("probe", |status| {
        ["relay", "stuck"].iter().all(|bolt| status[bolt]["queue"] == 1.0)
            && status.0["bottleneck"] == "stuck"
    });
    for command in [&["deactivate"][..], &["activate"], &["top", "-n", "1"], &["log-level", "warn"]]
    {
        probe.host(&[&command[..1], &["probe"], &command[1..]].concat()).exited(0);
    }
    let tap = start_tap(&probe, "relay", &[]);
    probe.host(&["rebalance", "probe", "relay=2"]).exited(1).said("stuck[0] is stuck in a call");
    probe.host(&["reload", "probe"]).exited(1).said("stuck[0] is stuck in a call");
    probe.host(&["kill", "probe"]).exited(1).said("stuck[0] is stuck in a call");
    run.wait().exited(1);
    tap.wait().exited(0);
}

#[test]
fn a_tap_shows_every_tuple_of_a_quiet_stream_on_either_side() {
    let probe = Probe::with("")
        .spout("source", "count = 3, then = 'idle', quiet = true")
        .bolt("index", "'source'", "emit = 'index'")
        .and("[bolts.sink]\ncomponent = 'std.discard'\ninputs = ['source']");
    let run = probe.start(&["--inactive"]);
    probe.await_start(&run);
    let taps = [
        (start_tap(&probe, "source", &["-n", "3"]), [0, 1, 2]),
        (start_tap(&probe, "index", &["-n", "3"]), [0, 0, 0]),
        (start_tap(&probe, "index", &["-n", "3", "--input"]), [0, 1, 2]),
        (start_tap(&probe, "sink", &["-n", "3"]), [0, 1, 2]),
    ];
    probe.host(&["activate", "probe"]).exited(0);
    for (tap, numbers) in taps {
        let tuple = |line| serde_json::from_str::<Value>(line).unwrap()["tuple"].take();
        let wanted = (0..3).map(|at| json!({ "n": numbers[at], "item": format!("source:{at}") }));
        let seen = tap.wait().exited(0).stdout;
        assert_eq!(Vec::from_iter(seen.lines().map(tuple)), Vec::from_iter(wanted));
    }
    probe.host(&["tap", "probe", "sorce"]).exited(1).said("did you mean `source`?");
}

#[test]
fn a_tap_samples_a_flood_and_cuts_large_values_short() {
    let probe = Probe::with("").spout("source", "quiet = true, padding = 50000");
    let _run = start(&probe);
    let seen = probe.host(&["tap", "probe", "source", "-n", "25"]).exited(0).stdout;
    assert!(seen.lines().count() == 25 && seen.lines().all(|line| line.len() < 2000), "{seen}");
}

#[test]
fn the_log_level_changes_live_for_plugins_too() {
    let probe =
        Probe::with("").and(IDLE).bolt("step", "'numbers'", "stateless = true, emit = 'nothing'");
    let run = start(&probe);
    for (level, threads, prepared) in [("warn", "step=2", 1), ("debug", "step=3", 4)] {
        probe.host(&["log-level", "probe", level]).exited(0);
        probe.host(&["rebalance", "probe", threads]).exited(0);
        assert_eq!(run.stderr().matches("prepared as task").count(), prepared);
    }
}

#[test]
fn a_deactivated_spout_gets_its_acks_but_is_not_asked_for_tuples() {
    let probe = Probe::with("")
        .spout("source", "")
        .and("max_pending = 2")
        .bolt("holder", "'source'", "rules = [{ n = [0], does = 'nurse' }, { does = 'ignore' }]")
        .and("tick = '10ms'");
    let run = start(&probe);
    let settle = || {
        let ticks = probe.journal().count("holder", "tick");
        probe.await_count(&run, "holder", "tick", ticks + 10);
    };
    probe.await_count(&run, "holder", "execute", 2);
    settle();
    probe.host(&["deactivate", "probe"]).exited(0);
    probe.write("release", "");
    probe.await_count(&run, "source", "ack", 1);
    settle();
    probe.host(&["activate", "probe"]).exited(0);
    probe.await_count(&run, "holder", "execute", 3);
    settle();
    let calls = probe.journal().0.into_iter().filter(|entry| entry.component == "source");
    assert_eq!(
        Vec::from_iter(calls.map(|entry| entry.event)),
        ["open", "activate", "emit", "emit", "deactivate", "ack", "activate", "emit"]
    );
}

#[test]
fn an_inactive_run_waits_past_the_message_timeout_and_then_loses_nothing() {
    let probe = Probe::with("message_timeout = '100ms'")
        .spout("source", "count = 1")
        .bolt("sink", "'source'", "");
    let run = probe.start(&["--inactive"]);
    probe.await_start(&run);
    // A status is taken over a quarter of a second.
    assert_eq!(probe.status("probe").0["phase"], "inactive");
    assert_eq!(probe.journal().0.len(), 2, "only `open` and `prepare`");
    probe.host(&["activate", "probe"]).exited(0);
    run.wait().exited(0).said("1 emitted, 1 acked, 0 failed, 0 timed out");
}
