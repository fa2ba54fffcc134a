//! `redis.read`, `redis.write` and `redis.count`, on a real server.

use gale_tests::servers::{redis, unique, variable};
use gale_tests::web::Receiver;
use gale_tests::{Running, Sandbox, Signal};

const RUN: &[&str] = &["run", "topology.toml"];

/// Sends the fields `k` and `v` of JSON lines to a component.
fn from_lines(lines: &str, settings: &str, component: &str, options: &str) -> Sandbox {
    let sandbox = Sandbox::with_plugins(&["gale-redis"]);
    let topology = format!(
        r#"name = "to-redis"
        settings = {{ {settings} }}
        spouts.lines = {{ component = "std.file", config = {{ path = "input.jsonl" }} }}
        bolts.rows = {{ component = "std.parse", inputs = ["lines"], config = {{ format = "json", fields = {{ k = "any", v = "any" }} }} }}
        bolts.out = {{ component = "{component}", inputs = ["rows"], config = {{ url = "${{REDIS_URL}}", {options} }} }}"#
    );
    sandbox.write("input.jsonl", lines).write("topology.toml", topology);
    sandbox
}

fn reading(stream: &str, options: &str, sink: &str) -> (Sandbox, Running) {
    let sandbox = Sandbox::with_plugins(&["gale-redis", "gale-http"]);
    let topology = format!(
        r#"name = "from-redis"
        spouts.entries = {{ component = "redis.read", config = {{ url = "${{REDIS_URL}}", stream = "{stream}", {options} }} }}
        bolts.out = {{ inputs = ["entries"], {sink} }}"#
    );
    let host = sandbox.write("topology.toml", topology).start(RUN);
    (sandbox, host)
}

const PRINT: &str = "component = 'std.write', config = { format = 'tsv' }";

fn pending(stream: &str) -> String {
    redis(&format!("XPENDING {stream} g")).remove(0)
}

#[test]
#[ignore = "needs scripts/servers"]
fn tuples_become_entries_in_order_or_fields_of_a_hash() {
    let (stream, hash) = (unique("stream"), unique("hash"));
    let lines = "{\"k\":\"a b\",\"v\":1}\n{}\n{\"k\":\"a b\",\"v\":[2]}\n{\"v\":3}\n";
    from_lines(lines, "", "redis.write", &format!("stream = '{stream}'")).host(RUN).exited(3);
    let mut entries = redis(&format!("XRANGE {stream} - +"));
    entries.retain(|line| !line.contains('-'));
    assert_eq!(entries, ["k", "a b", "v", "1", "k", "a b", "v", "[2]", "v", "3"]);

    from_lines(lines, "", "redis.write", &format!("hash = '{hash}', by = 'k'")).host(RUN).exited(0);
    assert_eq!(redis(&format!("HGET {hash} 'a b'")), [r#"{"k":"a b","v":[2]}"#]);
}

#[test]
#[ignore = "needs scripts/servers"]
fn entries_are_acked_only_once_they_are_processed() {
    let stream = unique("stream");
    redis(&format!("XADD {stream} 1-1 a fine\nXADD {stream} 1-2 a held"));
    let receiver = Receiver::start(|it, _| if it.body == "held" { "503 Down" } else { "200 OK" });
    let config = format!("url = '{}', body = 'a', key = 'id'", receiver.url);
    let sink = format!("component = 'http.post', config = {{ {config} }}");
    let (_sandbox, host) = reading(&stream, "group = 'g', fields = ['a']", &sink);
    host.wait_until("one ack", || receiver.count("held") > 1 && pending(&stream) == "1");
    host.stop(Signal::KILL);

    let (_sandbox, host) = reading(&stream, "group = 'g'", PRINT);
    host.wait_until("the other", || pending(&stream) == "0");
    redis(&format!("XADD {stream} 1-3 a new b 2"));
    host.wait_for("1-3");
    let run = host.stop(Signal::TERM).exited(0);
    assert_eq!(run.stdout, "{\"a\":\"held\"}\t1-2\n{\"a\":\"new\",\"b\":\"2\"}\t1-3\n");
    assert_eq!(pending(&stream), "0");
}

#[test]
#[ignore = "needs scripts/servers"]
fn what_a_dead_consumer_left_is_taken_over_and_a_deleted_entry_is_reported() {
    let stream = unique("stream");
    redis(&format!(
        "XADD {stream} 1-1 a left\nXADD {stream} 1-2 a deleted\nXGROUP CREATE {stream} g 0
         XREADGROUP GROUP g dead STREAMS {stream} >\nXDEL {stream} 1-2"
    ));
    let (_sandbox, host) =
        reading(&stream, "group = 'g', fields = ['a'], reclaim_after = '1s'", PRINT);
    host.wait_for("1-2 was deleted").wait_until("the takeover", || pending(&stream) == "0");
    assert_eq!(host.stop(Signal::TERM).exited(0).stdout, "left\t1-1\n");
}

#[test]
#[ignore = "needs scripts/servers"]
fn counts_are_right_under_either_guarantee_and_keys_of_several_fields_stay_apart() {
    let lines = "{\"k\":\"a:b\",\"v\":\"c\"}\n{\"k\":\"a\",\"v\":\"b:c\"}\n".repeat(5000);
    for settings in ["", "guarantee = 'at-least-once'"] {
        let hash = unique("hash");
        let options = format!("hash = '{hash}', by = ['k', 'v']");
        from_lines(&lines, settings, "redis.count", &options).host(RUN).exited(0);
        let counts = redis(&format!(r#"HMGET {hash} '["a:b","c"]' '["a","b:c"]'"#));
        assert_eq!(counts, ["5000", "5000"]);
    }
}

#[test]
#[ignore = "needs scripts/servers"]
fn a_commit_that_cannot_be_made_whole_changes_no_count_until_it_can() {
    let hash = unique("hash");
    redis(&format!("HSET {hash} 7 text"));
    let lines: String = (0..20).map(|k| format!("{{\"k\":{k}}}\n")).collect();
    let sandbox = from_lines(&lines, "", "redis.count", &format!("hash = '{hash}', by = 'k'"));
    sandbox.host(RUN).exited(1).said("not an integer, at the field 7");
    assert!(!redis(&format!("HVALS {hash}")).contains(&"1".into()));
    redis(&format!("HDEL {hash} 7"));
    sandbox.host(RUN).exited(0);
    assert_eq!(redis(&format!("HVALS {hash}")), ["1"; 20]);
}

#[test]
#[ignore = "needs scripts/servers"]
fn tls_is_verified_and_a_wrong_set_up_is_named_without_the_password() {
    let (stream, password) = (unique("stream"), variable("GALE_SERVERS_PASSWORD"));
    let sandbox = from_lines("{\"k\":1}", "", "redis.write", &format!("stream = '{stream}'"));
    let run = |url: String, certificate: Option<String>| {
        let mut command = sandbox.command(RUN);
        command.env("REDIS_URL", url).envs(certificate.map(|file| ("SSL_CERT_FILE", file)));
        let run = Running::start(command).wait();
        assert!(!run.stderr.contains(&password), "{}", run.stderr);
        run
    };
    run(variable("REDIS_TLS_URL"), None).said("certificate verify failed");
    run(variable("REDIS_URL").replace('@', "x@"), None).said("WRONGPASS");
    run(variable("REDIS_TLS_URL"), Some(variable("GALE_SERVERS_CERTIFICATE"))).exited(0);
    assert_eq!(redis(&format!("XLEN {stream}\nSET {stream} text")), ["1", "OK"]);
    run(variable("REDIS_URL"), None).said("is a string");
}
