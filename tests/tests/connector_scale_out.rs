//! Several hosts on one Kafka topic.

use std::collections::BTreeSet;

use gale_tests::servers::{Topic, row_count, sql, unique};
use gale_tests::{Running, Sandbox, Signal, repository};

/// A host with a state directory of its own.
fn host(topology: &str, variables: &[(&str, &str)]) -> (Running, Sandbox) {
    let sandbox = Sandbox::with_plugins(&["gale-kafka", "gale-postgres"]);
    let mut command = sandbox.write("topology.toml", topology).command(&["run", "topology.toml"]);
    command.envs(variables.iter().copied());
    (Running::start(command), sandbox)
}

fn example(name: &str) -> String {
    std::fs::read_to_string(repository().join("topologies/connectors").join(name)).unwrap()
}

/// The numbers that a host has written.
fn seen(sandbox: &Sandbox) -> BTreeSet<usize> {
    let lines = sandbox.read("out.tsv");
    lines.lines().filter_map(|line| line.split_once('\t')?.0.parse().ok()).collect()
}

#[test]
#[ignore = "needs scripts/servers"]
fn three_hosts_share_a_topic_and_lose_nothing_when_one_is_killed() {
    let (topic, group) = (Topic::create(), unique("group"));
    let topology = r#"name = "shared"
        spouts.records = { component = "kafka.read", config = { brokers = "${KAFKA_BROKERS}", topic = "${TOPIC}", group = "${GROUP}" } }
        bolts.slow = { component = "std.throttle", inputs = ["records"], config = { rate = 2000 } }
        bolts.out = { component = "std.write", inputs = ["slow"], config = { path = "out.tsv", format = "tsv" } }"#;
    let hosts = [(); 3].map(|()| host(topology, &[("TOPIC", &topic.0), ("GROUP", &group)]));
    let mut sent = 0;
    let mut produce = |each| {
        for partition in 0..6 {
            topic.produce(partition, sent..sent + each);
            sent += each;
        }
        sent
    };
    hosts[0].0.wait_until("work for every host", || {
        produce(1) > 0 && hosts.iter().all(|(_, sandbox)| !seen(sandbox).is_empty())
    });
    let before = seen(&hosts[0].1).len();
    produce(3000);
    hosts[0].0.wait_until("the middle", || seen(&hosts[0].1).len() > before + 500);
    hosts[0].0.signal(Signal::KILL);
    let total = produce(100);
    hosts[1].0.wait_until("every record", || {
        hosts.iter().flat_map(|(_, sandbox)| seen(sandbox)).collect::<BTreeSet<_>>().len() == total
    });
}

#[test]
#[ignore = "needs scripts/servers"]
fn partitions_that_come_back_to_a_host_are_read_again() {
    let topology = r#"name = "shared"
        bolts.out = { component = "std.write", inputs = ["records"], config = { path = "out.tsv", format = "tsv" } }
        [spouts.records]
        component = "kafka.read"
        config = { brokers = "${KAFKA_BROKERS}", topic = "${TOPIC}", group = "${GROUP}", options.partition.assignment.strategy = "${STRATEGY}" }"#;
    for strategy in ["cooperative-sticky", "range"] {
        let (topic, group) = (Topic::create(), unique("group"));
        let join =
            || host(topology, &[("TOPIC", &topic.0), ("GROUP", &group), ("STRATEGY", strategy)]);
        let produce =
            |first: usize| (0..6).for_each(|at| topic.produce(at, first + at..first + at + 1));
        let has_all = |sandbox, first| seen(sandbox).range(first..first + 6).count() == 6;

        let (stayer, stayers) = join();
        produce(0);
        stayer.wait_until("every partition", || has_all(&stayers, 0));
        let (visitor, visitors) = join();
        visitor.wait_until("a share", || {
            produce(10);
            !seen(&visitors).is_empty()
        });
        visitor.stop(Signal::TERM).exited(0);
        produce(20);
        stayer.wait_until("every partition again", || has_all(&stayers, 20));
    }
}

fn views(pages: std::ops::Range<usize>) -> impl Iterator<Item = String> {
    pages.map(|page| format!(r#"{{"page":"/{}","at":"2026-03-01T12:00:07Z"}}"#, page % 20))
}

#[test]
#[ignore = "needs scripts/servers"]
fn a_second_host_is_refused_rather_than_split_the_state() {
    let (topic, group, table) = (Topic::create(), unique("group"), unique("views"));
    let topology = example("views-per-minute.toml").replace(r#", share = "${SHARE:-1/1}""#, "");
    let variables = [("TOPIC", &*topic.0), ("GROUP", &group), ("TABLE", &table), ("IDLE", "2s")];
    topic.produce(0, views(0..20));
    let (first, _sandbox) = host(&topology, &variables);
    first.wait_for("exactly-once").wait_until("a window", || row_count(&table) == 20);

    let (second, _other) = host(&topology, &variables);
    second.wait_for("already reads");
    (0..6).for_each(|partition| {
        topic.produce(partition, views(0..1).map(|it| it.replace("12:", "13:")))
    });
    second.wait().exited(1).said("would split the state of `minutes`");
    first.wait_until("another window", || row_count(&table) > 20);
    first.wait_until("a commit", || topic.committed(&group, 5) == 1);
    first.stop(Signal::TERM).exited(0);
    assert_eq!(sql(&format!("SELECT count(*), sum(views) FROM {table}")), ["21|26"]);
}

#[test]
#[ignore = "needs scripts/servers"]
fn a_keyed_stage_is_repartitioned_through_a_topic_and_pinned_by_shares() {
    let (raw, keyed, table) = (Topic::create(), Topic::create(), unique("views"));
    (0..6).for_each(|partition| raw.produce(partition, views(0..200)));
    let variables = [("FROM", &*raw.0), ("TO", &keyed.0), ("GROUP", &raw.0)];
    let (stage, _sandbox) = host(&example("views-by-page.toml"), &variables);
    stage.wait_until("the first stage", || keyed.records("%k").len() == 1200);

    let counters = ["1/2", "2/2"].map(|share| {
        let variables = [
            ("TOPIC", &*keyed.0),
            ("GROUP", &keyed.0),
            ("TABLE", &table),
            ("SHARE", share),
            ("IDLE", "2s"),
        ];
        host(&example("views-per-minute.toml"), &variables)
    });
    counters[0].0.wait_until("every page", || row_count(&table) >= 20);
    for (counter, _sandbox) in counters {
        counter.stop(Signal::TERM).exited(0);
    }
    assert_eq!(sql(&format!("SELECT views, count(*) FROM {table} GROUP BY 1")), ["60|20"]);
}
