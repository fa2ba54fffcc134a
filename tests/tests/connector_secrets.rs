//! Nothing that Gale prints or stores holds a connector's secret.

use std::path::Path;

use gale_tests::servers::{Topic, row_count, unique, variable};
use gale_tests::web::Receiver;
use gale_tests::{Running, Sandbox, Signal};

const PLUGINS: [&str; 4] = ["gale-http", "gale-kafka", "gale-postgres", "gale-redis"];

/// Every component, with the servers' password wherever a secret can go.
const TOPOLOGY: &str = r#"name = "secretive"
    [spouts.numbers]
    component = "std.sequence"
    config = { rate = 20 }
    [bolts.to_kafka]
    component = "kafka.write"
    inputs = ["numbers"]
    config = { KAFKA, format = "text" }
    [spouts.records]
    component = "kafka.read"
    config = { KAFKA, group = "${PLACE}" }
    [bolts.to_redis]
    component = "redis.write"
    inputs = ["records"]
    config = { url = "${REDIS_URL}", stream = "${PLACE}" }
    [spouts.entries]
    component = "redis.read"
    config = { url = "${REDIS_URL}", stream = "${PLACE}", fields = ["value"] }
    [bolts.count]
    component = "redis.count"
    inputs = ["entries"]
    config = { url = "${REDIS_URL}", hash = "${PLACE}:count" }
    [bolts.table]
    component = "postgres.write"
    inputs = ["entries"]
    config = { url = "${POSTGRES_URL}", table = "${PLACE}", create = true }
    [bolts.post]
    component = "http.post"
    inputs = ["entries"]
    config = { url = "${HOOK}/${SECRET}?key=${SECRET}", headers.Authorization = "${SECRET}" }
    [spouts.hooks]
    component = "http.listen"
    config = { address = "127.0.0.1:0", token = "${SECRET}" }
    [bolts.out]
    component = "std.write"
    inputs = ["hooks"]"#;

const KAFKA: &str = r#"brokers = "${KAFKA_TLS_BROKERS}", topic = "${PLACE}", options = { security.protocol = "sasl_ssl", ssl.ca.location = "${GALE_SERVERS_CERTIFICATE}", sasl = { mechanism = "PLAIN", username = "gale", password = "${SECRET}" } }"#;

struct Secretive {
    sandbox: Sandbox,
    secret: String,
    sets: [String; 3],
}

impl Secretive {
    fn new(place: &str, hook: &str) -> Self {
        let (sandbox, secret) =
            (Sandbox::with_plugins(&PLUGINS), variable("GALE_SERVERS_PASSWORD"));
        let sets = [("PLACE", place), ("HOOK", hook), ("SECRET", &secret)];
        Self { sets: sets.map(|(name, value)| format!("--set={name}={value}")), sandbox, secret }
    }

    fn start(&self, action: &str, topology: &str) -> Running {
        self.sandbox.write("topology.toml", topology.replace("KAFKA,", &format!("{KAFKA},")));
        let mut command = self.sandbox.command(&[action, "topology.toml"]);
        command.args(&self.sets).env("RUST_LOG", "trace");
        Running::start(command)
    }

    /// A dump of bytes breaks its lines anywhere, so it looks for each half.
    #[track_caller]
    fn assert_hidden(&self, text: &str) {
        let halves = <[_; 2]>::from(self.secret.split_at(self.secret.len() / 2));
        let leak = text.lines().find(|line| halves.iter().any(|half| line.contains(half)));
        assert_eq!(leak, None);
    }
}

fn all_files(directory: &Path) -> String {
    let contents = |entry: std::io::Result<std::fs::DirEntry>| match entry.unwrap().path() {
        path if path.is_dir() => all_files(&path),
        path => String::from_utf8_lossy(&std::fs::read(path).unwrap()).into(),
    };
    std::fs::read_dir(directory).unwrap().map(contents).collect()
}

#[test]
#[ignore = "needs scripts/servers"]
fn the_fullest_log_the_status_and_the_stored_files_hold_none() {
    let receiver = Receiver::start(|_, repeats| if repeats == 0 { "" } else { "400 No" });
    let topic = Topic::create();
    let it = Secretive::new(&topic.0, &receiver.url);
    let host = it.start("run", TOPOLOGY);
    host.wait_until("rows", || row_count(&topic.0) > 0).wait_for("400 Bad Request");
    for call in ["status secretive", "status secretive --json", "list --json", "top secretive -n 1"]
    {
        it.assert_hidden(&it.sandbox.host(&Vec::from_iter(call.split(' '))).exited(0).stdout);
    }
    it.assert_hidden(&host.stop(Signal::TERM).exited(0).stderr);
    let stored = all_files(&it.sandbox.path("state"));
    assert!(stored.contains("400 Bad Request"));
    it.assert_hidden(&stored);
}

#[test]
#[ignore = "needs scripts/servers"]
fn check_and_graph_show_none_even_in_an_option_that_is_wrong() {
    let it = Secretive::new(&unique("place"), "http://127.0.0.1");
    let misplaced =
        |option: &str| TOPOLOGY.replace(option, &format!("{option} = \"${{SECRET}}\", was"));
    for (topology, status) in [
        (TOPOLOGY.to_owned(), 0),
        (TOPOLOGY.replace("url = \"", "url = \"not a URL "), 2),
        (TOPOLOGY.replace("url =", "uri ="), 2),
        (misplaced("create"), 2),
        (misplaced("format"), 2),
        (TOPOLOGY.replace("KAFKA,", "brokers = 'b', topic = 't', options.acks = '${SECRET}',"), 2),
    ] {
        for action in ["check", "graph"] {
            let run = it.start(action, &topology).wait().exited(status);
            it.assert_hidden(&(run.stdout + &run.stderr));
        }
    }
}
