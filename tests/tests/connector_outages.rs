//! Results stay exact, or complete, while hosts are killed and servers crash.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::sync::{Mutex, MutexGuard};

use gale_tests::servers::{Outage, Topic, redis, row_count, sql, unique};
use gale_tests::web::{Message, send};
use gale_tests::{Running, Sandbox, Signal, repository};

/// One test's outage would be another's too.
fn alone() -> MutexGuard<'static, ()> {
    static SERVERS: Mutex<()> = Mutex::new(());
    SERVERS.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// An example, with frequent checkpoints so that kills land in the middle of them.
fn example(name: &str, settings: &str) -> Sandbox {
    let sandbox = Sandbox::with_plugins(&["gale-kafka", "gale-postgres", "gale-redis"]);
    let text = std::fs::read_to_string(repository().join("topologies/connectors").join(name));
    let settings = format!("[settings]\ncheckpoint_interval = '20ms'\n{settings}");
    sandbox.write("topology.toml", text.unwrap() + &settings);
    sandbox
}

fn start(sandbox: &Sandbox, variables: &[(&str, &str)]) -> Running {
    let mut command = sandbox.command(&["run", "topology.toml"]);
    command.envs(variables.iter().copied());
    Running::start(command)
}

#[test]
#[ignore = "needs scripts/servers"]
fn windows_from_kafka_reach_postgres_exactly_once() {
    let _alone = alone();
    let (topic, table) = (Topic::create(), unique("views"));
    let sandbox = example("views-per-minute.toml", "batch_size = 500");
    // With so long an idle time, only later records close a window.
    let variables = [("TOPIC", &*topic.0), ("GROUP", &topic.0), ("TABLE", &table), ("IDLE", "1h")];
    let (mut random, mut expected) = (fastrand::Rng::with_seed(8), BTreeMap::new());
    let mut produce_hour = |hour: usize| {
        for partition in 0..6 {
            let views = (0..3600).step_by(3).map(|second| {
                let (page, minute) = (random.u8(..5), format!("{hour:02}:{:02}", second / 60));
                *expected.entry(format!("{minute}|/{page}")).or_insert(0) += 1;
                format!(r#"{{"page":"/{page}","at":"2026-03-01T{minute}:{:02}Z"}}"#, second % 60)
            });
            topic.produce(partition, views);
        }
    };
    let progress = |host: &Running| {
        let before = row_count(&table);
        host.wait_until("more rows", || row_count(&table) > before);
    };

    for hour in 0..5 {
        produce_hour(hour);
        let host = start(&sandbox, &variables);
        progress(&host);
        host.stop(Signal::KILL);
    }
    let host = start(&sandbox, &variables);
    produce_hour(5);
    let outage = Outage::of("postgres");
    produce_hour(6);
    host.wait_for("PostgreSQL at");
    host.stop(Signal::KILL);
    let host = start(&sandbox, &variables);
    host.wait_for("PostgreSQL at");
    drop(outage);
    produce_hour(7);
    let outage = Outage::of("kafka");
    host.wait_for("Kafka: ");
    drop(outage);
    produce_hour(8);

    (0..6).for_each(|at| topic.produce(at, [r#"{"page":"/","at":"2026-03-02T00:00:00Z"}"#]));
    let expected: Vec<_> = expected.iter().map(|(key, views)| format!("{key}|{views}")).collect();
    host.wait_until("every window", || row_count(&table) >= expected.len());
    host.stop(Signal::TERM).exited(0);
    let rows = format!("SELECT to_char(start, 'HH24:MI'), page, views FROM {table} ORDER BY 1, 2");
    assert_eq!(sql(&rows), expected);

    // A fresh run counts its transactions from the start again, and is no replay.
    let host = Running::start({
        let mut command = sandbox.command(&["run", "topology.toml", "--fresh"]);
        command.envs(variables);
        command
    });
    host.wait_until("every window again", || row_count(&table) >= 2 * expected.len());
    host.wait_for("another run's state");
    host.stop(Signal::TERM).exited(0);
    assert_eq!(
        sql(&rows),
        Vec::from_iter(expected.iter().flat_map(|row| [row.clone(), row.clone()]))
    );
}

#[test]
#[ignore = "needs scripts/servers"]
fn a_broker_outage_is_not_taken_for_a_quiet_stream() {
    let _alone = alone();
    let (topic, table) = (Topic::create(), unique("views"));
    let sandbox = example("views-per-minute.toml", "");
    let variables = [("TOPIC", &*topic.0), ("GROUP", &topic.0), ("TABLE", &table), ("IDLE", "8s")];
    let view = [r#"{"page":"/","at":"2026-03-01T12:00:00Z"}"#];
    topic.produce(0, view);
    let host = start(&sandbox, &variables);
    host.wait_until("the first view", || topic.committed(&topic.0, 0) == 1);
    let outage = Outage::of("kafka");
    std::thread::sleep(std::time::Duration::from_secs(9));
    assert_eq!(row_count(&table), 0, "the window closed early");
    drop(outage);
    host.wait_until("the stream to be quiet", || row_count(&table) == 1);
}

#[test]
#[ignore = "needs scripts/servers"]
fn a_file_is_counted_into_redis_exactly_once_and_a_fresh_run_adds_to_it() {
    let _alone = alone();
    let (sandbox, hash) = (example("wordcount-redis.toml", "batch_size = 200"), unique("words"));
    let lines = 200_000;
    sandbox.write("input.txt", String::from_iter((0..lines).map(|n| format!("all w{}\n", n % 50))));
    let variables = [("INPUT", "input.txt"), ("HASH", &hash)];
    let counted = || redis(&format!("HGET {hash} all"))[0].parse().unwrap_or(0);
    let check = |runs: usize| {
        let words: String = (0..50).map(|n| format!(" w{n}")).collect();
        assert_eq!(counted(), runs * lines);
        assert_eq!(
            redis(&format!("HMGET {hash}{words}")),
            vec![(runs * lines / 50).to_string(); 50]
        );
    };
    for _ in 0..8 {
        let (before, host) = (counted(), start(&sandbox, &variables));
        host.wait_until("more counts", || counted() > before);
        assert_eq!(host.stop(Signal::KILL).status, None, "it finished before it was killed");
    }
    let (before, host) = (counted(), start(&sandbox, &variables));
    host.wait_until("more counts", || counted() > before).signal(Signal::STOP);
    let outage = Outage::of("redis");
    host.signal(Signal::CONT);
    host.wait_for("Redis at");
    drop(outage);
    host.wait().exited(0);
    check(1);
    start(&sandbox, &variables).wait().exited(0);
    check(2);
}

#[test]
#[ignore = "needs scripts/servers"]
fn at_least_once_sinks_and_spouts_wait_through_outages_longer_than_the_message_timeout() {
    let _alone = alone();
    let (topic, stream, table) = (Topic::create(), unique("stream"), unique("numbers"));
    let sandbox = Sandbox::with_plugins(&["gale-kafka", "gale-postgres", "gale-redis"]);
    let kafka = r#"brokers = "${KAFKA_BROKERS}", topic = "${TOPIC}""#;
    let redis = r#"url = "${REDIS_URL}", stream = "${STREAM}""#;
    let topology = format!(
        r#"name = "round-trip"
        settings = {{ message_timeout = "2s", max_attempts = 1 }}
        spouts.numbers = {{ component = "std.sequence", config = {{ rate = 200 }} }}
        bolts.to_kafka = {{ component = "kafka.write", inputs = ["numbers"], config = {{ {kafka}, format = "text" }} }}
        spouts.records = {{ component = "kafka.read", config = {{ {kafka}, group = "${{TOPIC}}" }} }}
        bolts.to_redis = {{ component = "redis.write", inputs = ["records"], config = {{ {redis} }} }}
        spouts.entries = {{ component = "redis.read", config = {{ {redis}, fields = ["value"] }} }}
        bolts.table = {{ component = "postgres.write", inputs = ["entries"], config = {{ url = "${{POSTGRES_URL}}", table = "{table}", create = true }} }}"#
    );
    sandbox.write("topology.toml", topology);
    let host = start(&sandbox, &[("TOPIC", &topic.0), ("STREAM", &stream)]);
    host.wait_until("rows", || row_count(&table) > 0);
    for server in ["postgres", "redis", "kafka"] {
        let outage = Outage::of(server);
        std::thread::sleep(std::time::Duration::from_secs(3));
        drop(outage);
    }
    let highest = |values: Vec<String>| values.iter().map(|it| it.parse::<u64>().unwrap()).max();
    let wanted = highest(topic.records("%s")).unwrap() + 2000;
    host.wait_until("every number", || {
        let stored = sql(&format!("SELECT value FROM {table} WHERE value::int < {wanted}"));
        BTreeSet::from_iter(stored).len() as u64 == wanted
    });
    assert!(!host.stop(Signal::TERM).exited(0).stderr.contains("dead letter"));
}

/// A growing file, through a bolt that leaves the sink one input whatever feeds it, into a stream.
fn followed_into(stream: &str) -> Sandbox {
    let sandbox = Sandbox::with_plugins(&["gale-redis", "gale-http"]);
    let topology = format!(
        r#"name = "followed"
        settings.checkpoint_interval = "20ms"
        spouts.lines = {{ component = "std.file", config = {{ path = "input.txt", follow = true }} }}
        bolts.all = {{ component = "std.map", inputs = ["lines"] }}
        bolts.out = {{ component = "redis.write", inputs = ["all"], config = {{ url = "${{REDIS_URL}}", stream = "{stream}" }} }}"#
    );
    sandbox.write("input.txt", "first\n").write("topology.toml", topology);
    sandbox
}

fn has_entry(stream: &str, line: &str) -> bool {
    redis(&format!("XRANGE {stream} - +")).contains(&line.into())
}

#[test]
#[ignore = "needs scripts/servers"]
fn no_checkpoint_passes_a_tuple_that_a_sink_has_acked_but_not_written() {
    let (_alone, stream) = (alone(), unique("stream"));
    let sandbox = followed_into(&stream);
    let host = start(&sandbox, &[]);
    host.wait_until("the first line", || has_entry(&stream, "first"));
    redis("CLIENT PAUSE 120000 WRITE");
    let input = std::fs::File::options().append(true).open(sandbox.path("input.txt"));
    writeln!(input.unwrap(), "second").unwrap();
    host.wait_for("the server has not answered yet");
    host.stop(Signal::KILL);
    drop(Outage::of("redis"));
    start(&sandbox, &[]).wait_until("the second line", || has_entry(&stream, "second"));
}

#[test]
#[ignore = "needs scripts/servers"]
fn a_webhook_that_a_reload_adds_is_not_answered_before_the_sink_has_written() {
    let (_alone, stream) = (alone(), unique("stream"));
    let sandbox = followed_into(&stream);
    let host = start(&sandbox, &[]);
    host.wait_until("the first line", || has_entry(&stream, "first"));
    let hooks = r#"
        spouts.hooks = { component = "http.listen", config = { address = "127.0.0.1:0", timeout = "2s" } }
        bolts.bodies = { component = "std.map", inputs = ["hooks"], config = { keep = [], set.line = "body" } }"#;
    let topology = sandbox.read("topology.toml").replace(r#"["lines"]"#, r#"["lines", "bodies"]"#);
    sandbox.write("topology.toml", topology + hooks).host(&["reload", "followed"]).exited(0);
    let log = host.stderr();
    let address = log.split("listening on http://").nth(1).unwrap().lines().next().unwrap();

    let _outage = Outage::of("redis");
    let answer = Message::read(&mut send(address, "POST / HTTP/1.1\r\n", "hook")).unwrap();
    assert_eq!(answer.start, "HTTP/1.1 503 Service Unavailable");
}
