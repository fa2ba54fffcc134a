//! `std.shell_bolt`, with a child of our own.

use gale_tests::shell::{dead_letters, numbers, through_bolt, with_script};
use gale_tests::{Sandbox, Signal, wait_until};
use serde_json::{Value, json};

/// A bolt that runs these lines of Python, and then passes its tuple on.
fn relay(first: &str) -> Sandbox {
    with_script(&format!(
        "import os, sys, time\nfrom child import *\ndef process(t, n):\n    {first}\n    \
         emit(n, anchors=[t['id']], need_task_ids=False)\nbolt(process)"
    ))
}

fn all_but(count: i64, missing: i64) -> Vec<i64> {
    (0..count).filter(|&n| n != missing).collect()
}

#[test]
fn every_tuple_passes_through_several_children_once() {
    let run = relay("pass").run(&through_bolt(5000, "", "parallelism = 3", "")).exited(0);
    assert_eq!(numbers(&run), all_but(5000, -1));
}

#[test]
fn the_handshake_and_the_tuple_are_as_in_storm() {
    let sandbox = relay("json.dump([handshake, t, os.environ['COLOUR']], open('seen', 'w'))");
    let config = "conf = { pystorm.log.level = 'debug' }\nenv = { COLOUR = 'red' }";
    sandbox.run(&(through_bolt(1, "", "tick = '1h'", config) + "[config]\nsite = 'a'")).exited(0);
    let [handshake, tuple, colour]: [Value; 3] =
        serde_json::from_str(&sandbox.read("seen")).unwrap();
    let context = json!({
        "taskid": 3,
        "componentid": "shell",
        "task->component": { "1": "numbers", "2": "out", "3": "shell" },
        "streams": ["default"],
        "stream->outputfields": { "default": ["n"] },
        "stream->target->grouping": { "default": { "out": { "type": "SHUFFLE" } } },
        "source->stream->grouping": { "numbers": { "default": { "type": "SHUFFLE" } } },
        "source->stream->fields": { "numbers": { "default": ["n"] } },
    });
    assert_eq!(handshake["context"], context);
    let keys = ["topology.name", "topology.tick.tuple.freq.secs", "pystorm.log.level", "site"];
    let conf = keys.map(|key| &handshake["conf"][key]);
    assert_eq!(json!(conf), json!(["shell", 3600, "debug", "a"]));
    let sent =
        json!({ "id": "1", "comp": "numbers", "stream": "default", "task": 1, "tuple": [0] });
    assert_eq!((tuple, colour), (sent, json!("red")));
}

#[test]
fn named_and_direct_streams_reach_their_tasks_and_report_them() {
    let sandbox = relay(
        "[task] = emit(n, stream='side', anchors=t['id'])\n    \
         emit(task, '2026-01-05T09:00:00+01:00', stream='aimed', task=1 + n)",
    );
    let config = "streams = { side = ['n'], aimed = ['task', 'time'] }
        direct = ['aimed']
        timestamps = ['time']
        [bolts.aimed]
        component = 'std.write'
        tasks = 2
        inputs = [{ from = 'shell', stream = 'aimed', grouping = 'direct' }]
        [bolts.side]
        component = 'std.discard'
        inputs = [{ from = 'shell', stream = 'side' }]";
    let run = sandbox.run(&through_bolt(2, "", "", config)).exited(0);
    let aimed = r#"{"task":6,"time":"2026-01-05T08:00:00Z"}"#;
    assert_eq!(run.sorted_lines(), ["0", "1", aimed, aimed]);
}

#[test]
fn a_child_that_gathers_tuples_gets_ticks_until_it_has_acked_them() {
    let sandbox = with_script(
        "from child import *\nheld = {}\ndef process(t, n):
    if t['stream'] != '__tick':
        held[t['id']] = n
        return 'later'
    emit(sum(held.values()), anchors=[*held, t['id']])
    while held:
        send(command='ack', id=held.popitem()[0])\nbolt(process)",
    );
    for config in ["", "stateless = true"] {
        let run = sandbox.run(&through_bolt(3000, "", "tick = '50ms'", config)).exited(0);
        assert_eq!(numbers(&run).iter().sum::<i64>(), (0..3000).sum::<i64>());
    }
}

#[test]
fn under_at_most_once_a_child_need_not_ack() {
    let sandbox = relay("return emit(n)");
    let run = sandbox.run(&through_bolt(500, "guarantee = 'at-most-once'", "", "")).exited(0);
    assert_eq!(numbers(&run), all_but(500, -1));
}

#[test]
fn logs_errors_and_standard_error_reach_the_log() {
    let sandbox = relay(
        "send(command='log', msg='careful', level=3); send(command='log', msg='hush', level=1); \
         send(command='error', msg='oh dear'); send(command='metrics', name='rows', params=1); \
         send(command='novel'); print('aside', file=sys.stderr)",
    );
    let run = sandbox.run(&through_bolt(1, "", "", "")).exited(0);
    assert!(!run.stderr.contains("hush"));
    let run = run.said("WARN  shell[0]: careful").said("ERROR shell[0]: oh dear");
    assert_eq!(numbers(&run.said("shell[0]: aside").said("`rows` is not declared")), [0]);
}

#[test]
fn declared_metrics_reach_the_status() {
    let sandbox = relay(
        "send(command='metrics', name='sum', params=n); \
         send(command='metrics', name='last', params=n); n == 9 and time.sleep(600)",
    );
    let metrics = "metrics = { sum = 'counter', last = 'gauge' }";
    sandbox.write("topology.toml", through_bolt(10, "message_timeout = '10m'", "", metrics));
    let host = sandbox.start(&["run", "topology.toml"]);
    sandbox.await_start(&host);
    sandbox.await_status("shell", |it| it["shell"]["metrics"] == json!({ "last": 9, "sum": 45 }));
}

#[test]
fn a_failed_tuple_is_tried_again_and_then_given_up_with_the_childs_reason() {
    let sandbox = relay(
        "if n == 7 or n == 9 and first_time('nine'): \
         send(command='error', msg='unlucky'); send(command='fail', id=t['id']); return 'failed'",
    );
    let run = sandbox.run(&through_bolt(20, "max_attempts = 2", "", "")).exited(3);
    assert_eq!(numbers(&run), all_but(20, 7));
    let [letter] = &dead_letters(&sandbox)[..] else { panic!("{}", run.stderr) };
    assert_eq!((&letter["tuple"]["n"], &letter["reason"]), (&json!(7), &json!("unlucky")));
}

#[test]
fn only_the_tuple_that_kills_hangs_or_garbles_the_child_is_given_up() {
    for (trouble, reason) in [
        ("print('last words', file=sys.stderr); os._exit(9)", "standard error ends:\nlast words"),
        ("time.sleep(600)", "did not answer within 3s"),
        ("print('debugging', flush=True); time.sleep(600)", "\"debugging\" is no multilang"),
    ] {
        let sandbox = relay(&format!("if n == 700: {trouble}"));
        let topology = through_bolt(1000, "max_attempts = 1", "", "timeout = '3s'");
        assert_eq!(numbers(&sandbox.run(&topology).exited(3)), all_but(1000, 700));
        let letters = dead_letters(&sandbox);
        assert_eq!(letters.len(), 1);
        assert!(letters[0]["reason"].as_str().unwrap().contains(reason), "{letters:?}");
    }
}

#[test]
fn a_death_between_emit_and_ack_leaves_exactly_once_counts_exact() {
    let sandbox = relay(
        "if n == 700 and first_time('died'): emit(0, anchors=[t['id']]); os._exit(9)\n    n = 0",
    );
    let count = "stateless = true
        [bolts.count]
        component = 'std.count'
        inputs = ['shell']
        config = { by = ['n'] }";
    let topology = through_bolt(1000, "guarantee = 'exactly-once'", "", count);
    let run = sandbox.run(&topology.replace(r#"["shell"]"#, "['count']")).exited(0);
    assert_eq!(run.said("restarting").stdout, "0\t1000\n");
}

#[test]
fn a_child_that_cannot_start_ends_the_run_and_uses_up_no_tuple() {
    let topology = through_bolt(5, "", "", "");
    with_script("import nonesuch").run(&topology).exited(1).said("No module named 'nonesuch'");
    let sandbox = with_script("import child\nraise SystemExit('no database')");
    sandbox.run(&topology).exited(1).said("no database");
    sandbox.run(&topology.replace("python3", "nonesuch")).exited(1).said("cannot start `nonesuch`");
    assert_eq!(dead_letters(&sandbox).len(), 0);
}

#[test]
fn a_child_that_dies_at_every_tuple_ends_the_run() {
    let run = relay("print('debugging')").run(&through_bolt(1000, "", "", ""));
    run.exited(1).said("dies at every tuple").said("debugging");
}

#[test]
fn an_emit_that_the_config_does_not_declare_ends_the_run() {
    let topology = through_bolt(1, "", "", "");
    relay("emit(n, stream='defualt')").run(&topology).exited(1).said("did you mean `default`?");
    relay("emit(n, n)").run(&topology).exited(1).said("emitted 2 fields");
    let sandbox = relay("pass");
    sandbox.run(&through_bolt(1, "", "", "direct = ['x']")).exited(2).said("no stream `x`");
    let one_string = topology.replace(r#"["python3", "script.py"]"#, "'python3 script.py'");
    sandbox.run(&one_string).exited(2).said("command");
}

#[test]
fn a_busy_child_dies_with_a_killed_host() {
    let sandbox = relay("print('pid', os.getpid(), 'busy', file=sys.stderr); time.sleep(600)");
    sandbox.write("topology.toml", through_bolt(1, "", "", ""));
    let host = sandbox.start(&["run", "topology.toml"]);
    host.wait_for("busy");
    let log = host.stop(Signal::KILL).stderr;
    let pid = log.split_once(": pid ").unwrap().1.split(' ').next().unwrap();
    // An orphan that nobody has reaped has no command line.
    let command = || std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    wait_until(|| command().is_empty(), || "the child's end".into());
}
