//! Functions (Storm's DRPC): their replies, their failures, and what a topology may ask of them.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io::{BufReader, Write};
use std::time::{Duration, Instant};

use gale_tests::counting::{Counting, TOPOLOGY};
use gale_tests::web::{Message, send};
use gale_tests::{Finished, Probe, Running, Sandbox, plugin, repository};
use serde_json::{Value, json};

/// The function `name`: a chain of bolts, each with its component and more keys, and a reply.
fn function(name: &str, options: &str, bolts: &[(&str, &str)]) -> String {
    let mut text = format!(
        "\n[spouts.{name}0]\ncomponent = 'std.request'\nconfig = {{ function = '{name}'{options} }}\n"
    );
    let reply = bolts.last().is_none_or(|last| last.0 != "std.reply").then_some(&("std.reply", ""));
    for (before, (component, keys)) in bolts.iter().chain(reply).enumerate() {
        let own = before + 1;
        text += &format!(
            "[bolts.{name}{own}]\ncomponent = '{component}'\ninputs = ['{name}{before}']\n{keys}\n"
        );
    }
    text
}

const NUMBER: (&str, &str) =
    ("std.map", "config = { set = { n = 'int(args)', item = 'args' }, keep = [] }");

/// The function `judge`, which passes a number through a `probe.step` with these keys.
fn judge(options: &str, keys: &str) -> String {
    function("judge", options, &[NUMBER, ("probe.step", keys)])
}

/// The function `count`, which reads a count of [`TOPOLOGY`].
fn count_query() -> String {
    function("count", "", &[NUMBER, ("std.query", "config = { from = 'count', default = 0 }")])
}

/// A running topology called `name`.
struct Server<'a>(&'a Sandbox, &'a str);

impl Server<'_> {
    fn call(&self, function: &str, args: &str) -> Finished {
        self.0.host(&["call", self.1, function, args])
    }

    #[track_caller]
    fn reply(&self, function: &str, args: &str) -> String {
        self.call(function, args).exited(0).stdout.strip_suffix('\n').unwrap().into()
    }

    #[track_caller]
    fn rows(&self, function: &str, args: &str) -> Value {
        serde_json::from_str(&self.reply(function, args)).unwrap()
    }

    /// Its address, and the header with its token.
    fn site(&self) -> (String, String) {
        let link = self.0.host(&["ui", self.1]).exited(0).stdout;
        let (address, token) = link.trim()["http://".len()..].split_once("/#token=").unwrap();
        (address.into(), format!("Authorization: Bearer {token}\r\n"))
    }

    fn http(&self, start: &str, headers: &str, body: &str) -> (u16, String) {
        let (address, token) = self.site();
        let head = format!("{start} HTTP/1.1\r\n{}", headers.replace("TOKEN", &token));
        outcome(send(&address, &head, body))
    }
}

fn outcome(mut connection: BufReader<std::net::TcpStream>) -> (u16, String) {
    let response = Message::read(&mut connection).unwrap();
    (response.start[9..12].parse().unwrap(), response.body)
}

fn storm_error((code, body): (u16, String)) -> (u16, Value) {
    (code, serde_json::from_str::<Value>(&body).unwrap()["error"].take())
}

fn start(probe: &Probe, options: &[&str]) -> Running {
    let run = probe.start(&[&["--ui", "0", "--ui-host", "test"], options].concat());
    probe.await_start(&run);
    run
}

fn start_example(sandbox: &Sandbox, name: &str, options: &[&str]) -> Running {
    let directory = repository().join("topologies");
    let text = std::fs::read_to_string(directory.join(name)).unwrap();
    let text = text.replace("${TOPOLOGY_DIR}", directory.to_str().unwrap());
    let unpinned: Vec<_> = text.lines().filter(|line| !line.contains("crate =")).collect();
    let run = sandbox.write(name, unpinned.join("\n")).start(&[&["run", name], options].concat());
    sandbox.await_start(&run);
    run
}

#[test]
fn the_word_count_can_be_queried_as_it_grows_and_after_a_restart() {
    let sandbox = Sandbox::with_plugins(&["persistent"]);
    let server = Server(sandbox.write("in", "red fox red\nhen\n"), "wordcount-queries");
    let start = || start_example(&sandbox, "wordcount-queries.toml", &["--set", "INPUT=in"]);
    let run = start();
    run.wait_until("the first batch", || server.reply("total", "red fox hen") == "[[4]]");
    assert_eq!(server.reply("total", "red"), "[[2]]");
    assert_eq!(server.reply("counts", "red owl"), r#"[["red",2],["owl",0]]"#);
    assert_eq!(server.reply("counts", ""), "[]");

    let mut file = std::fs::File::options().append(true).open(sandbox.path("in")).unwrap();
    file.write_all(b"red hen\nowl\n").unwrap();
    run.wait_until("the second batch", || server.reply("total", "red hen owl") == "[[6]]");
    assert_eq!(server.reply("total", "red"), "[[3]]");

    sandbox.host(&["kill", server.1]).exited(0);
    run.wait().exited(0);
    let run = start();
    run.wait_for("resuming");
    assert_eq!(server.reply("total", "red hen owl"), "[[6]]");
}

#[test]
fn each_request_is_counted_by_itself_even_if_it_is_empty() {
    let split = ("std.split", "parallelism = 2");
    let probe = Probe::with("")
        .and(&function("counted", "", &[split, ("std.count", "")]))
        .and(&function("aggregated", "", &[split, ("std.aggregate", "")]));
    let (_run, server) = (start(&probe, &[]), Server(&probe, "probe"));
    for function in ["counted", "aggregated"] {
        for (args, words) in [("a b c", 3), ("", 0), ("-a a", 2)] {
            assert_eq!(server.rows(function, args), json!([[words]]));
        }
    }
}

#[test]
fn the_reach_example_counts_distinct_followers() {
    let sandbox = Sandbox::with_plugins(&[]);
    let (_run, server) = (start_example(&sandbox, "reach.toml", &[]), Server(&sandbox, "reach"));
    for (page, reach) in [("storm", "11"), ("harbour", "7"), ("tides", "0"), ("unshared", "0")] {
        assert_eq!(server.reply("reach", &format!("example.org/{page}")), reach);
    }
}

#[test]
fn large_requests_side_by_side_keep_apart_through_checkpoints() {
    let distinct = function(
        "distinct",
        "",
        &[
            ("std.split", "parallelism = 2\ntasks = 3\nconfig = { separator = ',' }"),
            ("std.split", "parallelism = 2\ntasks = 5"),
            ("std.aggregate", "parallelism = 2\ntasks = 3\nconfig = { by = ['word'] }"),
            ("std.aggregate", "config = { aggregates = { all = 'sum(count)', kinds = 'count' } }"),
        ],
    );
    let topology = TOPOLOGY.replace("[settings]", "[settings]\ncheckpoint_interval = '10ms'");
    let counting = Counting::start(&(topology + &distinct), &["--ui", "0"]);
    let (address, token) = Server(&counting, "counting").site();
    let head = format!("POST /drpc/distinct HTTP/1.1\r\n{token}");
    let mut random = fastrand::Rng::with_seed(7);
    let calls: Vec<_> = (0..24)
        .map(|_| {
            let words: Vec<_> = (0..random.usize(1..20_000)).map(|_| random.u16(..3000)).collect();
            let separator = |at: usize| if at.is_multiple_of(7000) { ',' } else { ' ' };
            let args = words.iter().enumerate().map(|(at, it)| format!("{it}{}", separator(at)));
            let answer = format!("[[{},{}]]", words.len(), BTreeSet::from_iter(&words).len());
            (send(&address, &head, &args.collect::<String>()), answer)
        })
        .collect();
    for (connection, answer) in calls {
        assert_eq!(outcome(connection), (200, answer));
    }
}

#[test]
fn a_function_is_called_as_in_storm_behind_the_guard() {
    let bolts = [
        ("std.map", r#"config = { set = { args = 'args + "!!!"' } }"#),
        ("std.reply", "config = { format = 'text' }"),
    ];
    let objects = [("std.reply", "config = { format = 'objects' }")];
    let probe = Probe::with("").and(&function("exclaim", "", &bolts)).and(&function(
        "open",
        ", public = true",
        &objects,
    ));
    let (_run, server) = (start(&probe, &[]), Server(&probe, "probe"));
    assert_eq!(server.reply("exclaim", "hi"), "hi!!!");
    for (start, body, reply) in [
        ("GET /drpc/exclaim/hi", "", "hi!!!"),
        ("GET /drpc/exclaim/a%20b/%C3%A9+", "", "a b/é+!!!"),
        ("GET /drpc/exclaim", "", "!!!"),
        ("POST /drpc/exclaim", "a%20b\n", "a%20b\n!!!"),
        ("POST /api/call", r#"{"function": "exclaim", "args": "hi"}"#, r#""hi!!!""#),
    ] {
        assert_eq!(server.http(start, "TOKEN", body), (200, reply.into()));
        assert_eq!(server.http(start, "", body).0, 401);
    }
    assert_eq!(server.http("GET /drpc/open/hi", "", ""), (200, r#"[{"args":"hi"}]"#.into()));
    assert_eq!(server.http("GET /drpc/open/hi", "Origin: http://other.example\r\n", "").0, 403);
    assert_eq!(server.http("GET /drpc/open/%ff", "", "").0, 400);
    assert_eq!(server.http("PUT /drpc/open", "", "").0, 405);

    server.call("exlaim", "").exited(1).said("no function `exlaim`; did you mean `exclaim`?");
    let unknown = storm_error(server.http("GET /drpc/exlaim", "TOKEN", ""));
    assert_eq!(unknown, (404, json!("UNKNOWN_FUNCTION")));
    assert_eq!(server.http("GET /drpc/exlaim", "", "").0, 401);
}

#[test]
fn a_request_that_fails_is_not_tried_again_and_harms_nothing_else() {
    let rules = "isolate = true\nconfig = { rules = [{ n = [1], does = 'fail' }, \
        { n = [2], does = 'panic' }, { n = [3], does = 'reject' }, { n = [4], does = 'ignore' }, \
        { n = [5], does = 'segfault' }] }";
    let probe = Probe::with("message_timeout = '2s'").and(&judge(", public = true", rules));
    let (_run, server) = (start(&probe, &[]), Server(&probe, "probe"));
    let reasons = ["told to fail", "told to panic", "told to reject", "timed out", "SIGSEGV"];
    for (n, reason) in (1..).zip(reasons) {
        server.call("judge", &format!("{n}")).exited(1).said("failed in `judge2`").said(reason);
        assert_eq!(server.reply("judge", "0"), r#"[[0,"0"]]"#);
    }
    assert_eq!(probe.journal().count("judge2", "execute"), 10);
    server.call("judge", "one").exited(1).said("failed in `judge1`");

    let [open, full] = ["", "TOKEN"].map(|token| server.http("GET /drpc/judge/1", token, ""));
    assert!(!open.1.contains("told to") && full.1.contains("told to fail"), "{open:?} {full:?}");
    assert_eq!(storm_error(open), (400, json!("FAILED_REQUEST")));
    assert!(probe.dead_letters().is_empty());
}

#[test]
fn a_request_waits_for_tuples_that_a_bolt_holds() {
    let probe = Probe::with("").and(&judge("", "config = { emit = 'threaded' }"));
    let (_run, server) = (start(&probe, &[]), Server(&probe, "probe"));
    for n in 0..10 {
        assert_eq!(server.rows("judge", &n.to_string()), json!([[n, n.to_string()]]));
    }
}

#[test]
fn a_call_that_nothing_serves_times_out_and_is_never_handed_out() {
    let probe = Probe::with("").and(&judge(", timeout = '1s'", ""));
    let (run, server) = (start(&probe, &["--inactive"]), Server(&probe, "probe"));
    let start = Instant::now();
    server.call("judge", "1").exited(1).said("no reply within 1s; the topology is inactive");
    assert!(start.elapsed() >= Duration::from_secs(1));
    let late = storm_error(server.http("GET /drpc/judge/1", "TOKEN", ""));
    assert_eq!(late, (504, json!("SERVER_TIMEOUT")));

    probe.host(&["activate", "probe"]).exited(0);
    run.wait_until("a reply", || server.call("judge", "2").status == Some(0));
    assert_eq!(BTreeSet::from_iter(probe.journal().numbers("judge2", "execute")), [2].into());
}

#[test]
fn a_stop_finishes_the_request_under_way_and_refuses_new_ones() {
    let probe = Probe::with("").and(&judge("", "config = { rules = [{ does = 'wait' }] }"));
    let (run, server) = (start(&probe, &[]), Server(probe.write("outage", ""), "probe"));
    let under_way = probe.sandbox.start(&["call", "probe", "judge", "1"]);
    probe.await_count(&run, "judge2", "execute", 1);
    let kill = probe.sandbox.start(&["kill", "probe"]);
    probe.await_count(&run, "judge2", "deactivate", 1);
    let refused = storm_error(server.http("GET /drpc/judge/2", "TOKEN", ""));
    assert_eq!(refused, (503, json!("SERVER_SHUTDOWN")));

    std::fs::remove_file(probe.path("outage")).unwrap();
    assert_eq!(under_way.wait().exited(0).stdout, "[[1,\"1\"]]\n");
    kill.wait().exited(0);
}

#[test]
fn queries_follow_their_keys_through_swaps_and_rebalances_under_load() {
    let counting = Counting::start(TOPOLOGY, &[]);
    let server = Server(&counting, "counting");
    counting.write("topology.toml", TOPOLOGY.to_owned() + &count_query());
    counting.reload().exited(0);
    let calls = Cell::new(0);
    let count = |word: usize| {
        calls.update(|calls| calls + 1);
        server.rows("count", &word.to_string())[0][2].as_u64().unwrap()
    };
    counting.run.wait_until("counts", || (0..5).all(|word| count(word) > 0));

    std::thread::scope(|scope| {
        let changes = scope.spawn(|| {
            for version in 1..5 {
                counting.install(version);
                counting.reload().exited(0);
                counting.host(&["rebalance", "counting", &format!("count={version}")]).exited(0);
            }
        });
        let mut counts = [1; 5];
        for word in (0..5).cycle().take_while(|_| !changes.is_finished()) {
            let before = std::mem::replace(&mut counts[word], count(word));
            assert!(before <= counts[word]);
        }
    });
    assert_eq!(count(50), 0);

    counting.write("topology.toml", TOPOLOGY);
    counting.reload().exited(0);
    server.call("count", "1").exited(1).said("no function `count`");
    let (counts, emitted) = counting.stop();
    assert_eq!(counts.values().sum::<u64>() + calls.get(), emitted);
}

#[test]
fn a_rollback_ends_the_request_under_way_and_the_next_reads_the_restored_state() {
    let query = ("std.query", "config = { from = 'count', default = 0 }");
    let stalled = [NUMBER, ("probe.step", "config = { rules = [{ does = 'wait' }] }")];
    let probe = Probe::with("")
        .and("[spouts.lines]\ncomponent = 'std.file'\nconfig = { path = 'in', follow = true }")
        .and("[bolts.split]\ncomponent = 'std.split'\ninputs = ['lines']")
        .and("[bolts.count]\ncomponent = 'faulty.count'\ninputs = ['split']")
        .and("config = { flaky = 100, late = true }")
        .and(&function("count", "", &[query]))
        .and(&function("stall", "", &stalled));
    std::fs::copy(plugin("faulty"), probe.path("plugins/libfaulty.so")).unwrap();
    probe.write("in", "").write("outage", "");
    let (run, server) = (start(&probe, &[]), Server(&probe, "probe"));
    let under_way = probe.sandbox.start(&["call", "probe", "stall", "1"]);
    probe.await_count(&run, "stall2", "execute", 1);

    probe.write("in", "red\n");
    under_way.wait().exited(1).said("rolled back");
    run.wait_until("the count", || server.call("count", "red").stdout == "[[\"red\",1]]\n");
}

#[test]
fn an_isolated_aggregate_answers_with_a_map_before_any_checkpoint() {
    let query = ("std.query", "config = { from = 'sums', by = ['n'], into = 'found' }");
    let probe = Probe::with("checkpoint_interval = '1h'")
        .and("[spouts.numbers]\ncomponent = 'std.sequence'\nconfig = { count = 10 }")
        .and("[bolts.parity]\ncomponent = 'std.map'\ninputs = ['numbers']")
        .and("config = { set = { odd = 'n % 2' } }")
        .and("[bolts.sums]\ncomponent = 'std.aggregate'\ninputs = ['parity']\nisolate = true")
        .and("parallelism = 2\nconfig = { by = ['odd'], aggregates = { sum = 'sum(n)' } }")
        .and(&function("sum", "", &[NUMBER, query]));
    let (run, server) = (start(&probe, &[]), Server(&probe, "probe"));
    run.wait_until("the sum", || server.rows("sum", "1")[0][2] == json!({ "sum": 25 }));
    assert_eq!(server.rows("sum", "2"), json!([[2, "2", null]]));
}

#[test]
fn a_function_leaves_the_guarantee_as_it_was() {
    let sandbox = Sandbox::with_plugins(&["probe"]);
    let topology = TOPOLOGY.to_owned() + &judge("", "") + &count_query();
    let checked = sandbox.write("t.toml", topology).host(&["check", "t.toml"]).exited(0);
    let said = checked.stdout + &checked.stderr;
    assert!(said.contains("state is exactly-once") && said.contains("judge3: at-most-once"));
}

#[test]
fn a_function_that_could_not_answer_is_refused() {
    let sandbox = Sandbox::with_plugins(&["probe"]);
    let query = |keys: &str| function("f", "", &[("std.query", keys)]);
    let bolt = |component: &str, inputs: &str| {
        format!("[bolts.extra]\ncomponent = '{component}'\ninputs = [{inputs}]")
    };
    let plain = function("f", "", &[]);
    for (more, error) in [
        (plain.replace("std.reply", "std.discard"), "no `std.reply` is downstream"),
        (plain.clone() + &bolt("std.reply", "'f0'"), "has 2 replies"),
        (plain.clone() + &bolt("std.discard", "'f0', 'words'"), "cannot read `words`"),
        (plain.clone() + &function("g", "", &[]).replace("'g'", "'f'"), "`f0` does too"),
        (bolt("std.reply", "'words'"), "works only in a function"),
        (plain.replace("'f'", "'a/b'"), "only letters"),
        (query("config = { from = 'cuont' }"), "did you mean `count`?"),
        (query("config = { from = 'words' }"), "keeps no managed state"),
        (query("config = { from = 'count', by = [] }"), r#"its key is ["word"]"#),
        (query("config = { from = 'count' }\nisolate = true"), "cannot be isolated"),
    ] {
        sandbox.write("t.toml", TOPOLOGY.to_owned() + &more);
        sandbox.host(&["check", "t.toml"]).exited(2).said(error).said("t.toml:");
    }
}
