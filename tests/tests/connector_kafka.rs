//! `kafka.read` and `kafka.write` on one host, on a real broker.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use gale_tests::servers::{Topic, unique, variable};
use gale_tests::web::Receiver;
use gale_tests::{Sandbox, Signal, Status};

const RUN: &[&str] = &["run", "topology.toml"];
const PRINT: &str = "component = 'std.write'";

fn brokers(options: &str) -> &'static str {
    if options.contains("brokers =") { "" } else { "brokers = '${KAFKA_BROKERS}'," }
}

fn reading(topic: &Topic, options: &str, sink: &str) -> Sandbox {
    let sandbox = Sandbox::with_plugins(&["gale-kafka", "gale-http"]);
    let topology = format!(
        r#"name = "from-kafka"
        settings.dead_letters = "dead.jsonl"
        spouts.records = {{ component = "kafka.read", config = {{ {} topic = "{}", {options} }} }}
        bolts.out = {{ inputs = ["records"], {sink} }}"#,
        brokers(options),
        topic.0
    );
    sandbox.write("topology.toml", topology);
    sandbox
}

fn writing(topic: &Topic, lines: &str, options: &str) -> Sandbox {
    let sandbox = Sandbox::with_plugins(&["gale-kafka"]);
    let topology = format!(
        r#"name = "to-kafka"
        settings.dead_letters = "dead.jsonl"
        spouts.lines = {{ component = "std.file", config = {{ path = "input.txt", max_line = 4000000 }} }}
        bolts.out = {{ component = "kafka.write", inputs = ["lines"], config = {{ {} topic = "{}", {options} }} }}"#,
        brokers(options),
        topic.0
    );
    sandbox.write("input.txt", lines).write("topology.toml", topology);
    sandbox
}

/// A sink that posts each offset, to a receiver that turns down offset 2 until the flag is set.
fn stuck_at_two() -> (Receiver, Arc<AtomicBool>, String) {
    let released = Arc::new(AtomicBool::new(false));
    let passes = released.clone();
    let receiver = Receiver::start(move |request, _| match request.body.as_str() {
        "2" if !passes.load(SeqCst) => "503 Down",
        _ => "200 OK",
    });
    let config = format!("url = '{}', body = 'offset', key = 'offset'", receiver.url);
    (receiver, released, format!("component = 'http.post', config = {{ {config} }}"))
}

#[test]
#[ignore = "needs scripts/servers"]
fn the_commit_stops_at_a_failing_record_and_only_that_one_is_tried_again() {
    let (topic, group) = (Topic::create(), unique("group"));
    topic.produce(0, 0..5);
    let (receiver, released, sink) = stuck_at_two();
    let sandbox = reading(&topic, &format!("group = '{group}'"), &sink);
    let host = sandbox.start(RUN);
    host.wait_until("a commit of 2", || topic.committed(&group, 0) == 2);
    host.wait_until("retries", || receiver.count("2") > 5);
    assert_eq!(topic.committed(&group, 0), 2);
    released.store(true, SeqCst);
    host.wait_until("a commit of 5", || topic.committed(&group, 0) == 5);
    assert_eq!(["0", "1", "3", "4"].map(|offset| receiver.count(offset)), [1; 4]);
    host.stop(Signal::TERM).exited(0);
}

#[test]
#[ignore = "needs scripts/servers"]
fn gaps_in_the_offsets_block_no_commit_with_acking_on_or_off() {
    let topic = Topic::create();
    // The marker that ends a transaction takes an offset, and so leaves a gap as compaction does.
    let transactional = format!("transactional.id={}", topic.0);
    for values in ["a\n", "b\nc\n", "d\n"] {
        topic.kcat(&["-P", "-p", "0", "-X", &transactional], values.as_bytes());
    }
    let (receiver, released, sink) = stuck_at_two();
    let group = unique("group");
    let sandbox = reading(&topic, &format!("group = '{group}'"), &sink);
    let host = sandbox.start(RUN);
    host.wait_until("the last record", || receiver.count("5") == 1);
    host.wait_until("a commit of the first record", || topic.committed(&group, 0) == 1);
    released.store(true, SeqCst);
    host.wait_until("a commit past the gaps", || topic.committed(&group, 0) == 6);

    let group = unique("group");
    let sandbox = reading(&topic, &format!("group = '{group}'"), PRINT);
    let untracked =
        sandbox.read("topology.toml").replacen('\n', "\nsettings.guarantee = 'at-most-once'\n", 1);
    let host = sandbox.write("topology.toml", untracked).start(RUN);
    host.wait_until("a commit with no acks", || topic.committed(&group, 0) == 6);
}

#[test]
#[ignore = "needs scripts/servers"]
fn a_record_arrives_with_its_fields_and_one_that_is_not_json_is_a_dead_letter() {
    let (topic, group) = (Topic::create(), unique("group"));
    topic.kcat(&["-P", "-p", "3", "-Z", "-K", ":"], b"k:{\"a\":1}\ngone:\nbad:\xff{\n");
    let options = format!("group = '{group}', format = 'json', follow = false");
    let sandbox = reading(&topic, &options, PRINT);
    let run = sandbox.host(RUN).exited(3);
    let starts: Vec<_> =
        run.stdout.lines().map(|it| it.split_once(r#","time":"20"#).unwrap().0).collect();
    let place = format!(r#""topic":"{}","partition":3,"offset""#, topic.0);
    let expected = [
        format!(r#"{{"value":{{"a":1}},"key":"k",{place}:0"#),
        format!(r#"{{"value":null,"key":"gone",{place}:1"#),
    ];
    assert_eq!(starts, expected);
    assert!(sandbox.read("dead.jsonl").contains("not JSON"));
    assert_eq!(sandbox.host(RUN).exited(0).stdout, "", "the group has its offsets");
}

#[test]
#[ignore = "needs scripts/servers"]
fn starting_at_the_end_skips_old_records_but_none_that_come_while_the_host_is_down() {
    for pinned in ["", ", share = '1/1'"] {
        let (topic, group) = (Topic::create(), unique("group"));
        topic.produce(0, ["old"]);
        let sandbox = reading(&topic, &format!("group = '{group}', start = 'end' {pinned}"), PRINT);
        let host = sandbox.start(RUN);
        host.wait_until("the starting place", || topic.committed(&group, 0) == 1);
        assert_eq!(host.stop(Signal::TERM).exited(0).stdout, "");
        topic.produce(4, ["meanwhile"]);
        let host = sandbox.start(RUN);
        assert_eq!(host.wait_for("meanwhile").stdout().lines().count(), 1);
    }
}

#[test]
#[ignore = "needs scripts/servers"]
fn keys_go_where_the_java_client_puts_them_and_a_record_too_large_is_rejected_alone() {
    let (topic, reference) = (Topic::create(), Topic::create());
    let keys: Vec<_> = (0..200).map(|n| format!("key{n}")).collect();
    let (before, after) = (keys[..90].join("\n"), keys[90..].join("\n"));
    // The client takes the first long line, and only the broker refuses it.
    let lines = format!("{before}\n{}\n{after}\n{}\n", "x".repeat(600_000), "y".repeat(2_000_000));
    let options = "key = 'line', format = 'text', options.message.max.bytes = 3000000";
    let sandbox = writing(&topic, &lines, options);
    sandbox.host(RUN).exited(3);
    assert_eq!(sandbox.read("dead.jsonl").lines().count(), 2);

    let pairs: String = keys.iter().map(|key| format!("{key}:{key}\n")).collect();
    reference.kcat(&["-P", "-K", ":", "-X", "partitioner=murmur2"], pairs.as_bytes());
    let [written, expected] = [topic, reference].map(|topic| {
        let mut records = topic.records("%p %k %s");
        records.sort();
        records
    });
    assert_eq!(written, expected);
}

#[test]
#[ignore = "needs scripts/servers"]
fn tls_and_sasl_work_and_a_wrong_login_is_named_without_the_password() {
    let (topic, password) = (Topic::create(), variable("GALE_SERVERS_PASSWORD"));
    let secure = r#"brokers = '${KAFKA_TLS_BROKERS}', options = { "security.protocol" = "sasl_ssl", "ssl.ca.location" = "${GALE_SERVERS_CERTIFICATE}", sasl = { mechanism = "PLAIN", username = "gale", password = "${GALE_SERVERS_PASSWORD}" } }"#;
    let both = |options: &str| {
        let reader = reading(&topic, &format!("follow = false, {options}"), PRINT);
        [writing(&topic, "hello", options).host(RUN), reader.host(RUN)]
    };
    let [written, read] = both(secure);
    written.exited(0);
    assert!(read.exited(0).stdout.contains("hello"));
    for (wrong, reason) in [
        (secure.replace("PASSWORD}", "PASSWORD}x"), "Authentication failed"),
        (secure.replace("ssl.ca.location", "client.id"), "certificate verify failed"),
        (secure.replace("password =", "pasword ="), "sasl.pasword"),
    ] {
        for run in both(&wrong).map(|run| run.said(reason)) {
            assert!(run.status != Some(0) && !run.stderr.contains(&password), "{}", run.stderr);
        }
    }
}

#[test]
#[ignore = "needs scripts/servers"]
fn the_lag_is_what_the_spout_has_yet_to_emit() {
    let topic = Topic::create();
    topic.produce(0, 0..50_000);
    let slow = "component = 'std.throttle', config = { rate = 100 }";
    let sandbox = reading(&topic, "", slow);
    let limited = sandbox.read("topology.toml").replacen('\n', "\nsettings.max_pending = 1\n", 1);
    let host = sandbox.write("topology.toml", limited).start(RUN);
    sandbox.await_start(&host);
    let lag = |status: &Status| status["records"]["metrics"]["lag"].as_i64().unwrap();
    let behind = sandbox.await_status("from-kafka", |it| lag(it) > 0);
    assert!((30_000..=50_000).contains(&lag(&behind)), "{behind:?}");
}
