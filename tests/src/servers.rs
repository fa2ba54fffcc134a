//! The servers that `scripts/servers` starts, reached through their own command-line tools.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use crate::{Running, repository};

/// One of the variables that `scripts/servers env` prints.
pub fn variable(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set; run this with scripts/servers"))
}

/// A name for a topic, table, key or group that no other test, or run of it, has.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}_{:08x}", fastrand::u32(..))
}

/// Crashes a server and brings it back when dropped.
pub struct Outage(&'static str);

impl Outage {
    /// `server` is `postgres`, `redis` or `kafka`.
    pub fn of(server: &'static str) -> Self {
        control("kill", server);
        Self(server)
    }
}

impl Drop for Outage {
    fn drop(&mut self) {
        control("start", self.0);
    }
}

fn control(action: &str, server: &str) {
    let script = repository().join("scripts/servers");
    assert!(Command::new(script).args([action, server]).status().unwrap().success());
}

#[track_caller]
fn lines_of(program: &str, arguments: &[&[&str]], input: &[u8]) -> Vec<String> {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input).and_then(|()| stdin.rewind()).unwrap();
    let mut command = Command::new(program);
    command.args(arguments.concat()).stdin(Stdio::from(stdin));
    Running::start(command).wait().exited(0).stdout.lines().map(Into::into).collect()
}

/// Runs SQL, and gives the rows with `|` between their columns.
#[track_caller]
pub fn sql(statements: &str) -> Vec<String> {
    let url = variable("POSTGRES_URL");
    lines_of("psql", &[&["-XAtq", "-v", "ON_ERROR_STOP=1", &url]], statements.as_bytes())
}

/// The number of rows in a table, or 0 if there is no such table yet.
pub fn row_count(table: &str) -> usize {
    match sql(&format!("SELECT to_regclass('{table}') IS NULL"))[0].as_str() {
        "t" => 0,
        _ => sql(&format!("SELECT count(*) FROM {table}"))[0].parse().unwrap(),
    }
}

/// Runs Redis commands, one to a line, and gives the lines of their replies.
#[track_caller]
pub fn redis(commands: &str) -> Vec<String> {
    lines_of("redis-cli", &[&["--raw", "-u", &variable("REDIS_URL")]], commands.as_bytes())
}

/// A Kafka topic with six partitions.
pub struct Topic(pub String);

impl Topic {
    /// Creates one, and waits until every partition has a leader.
    pub fn create() -> Self {
        let topic = Self(unique("topic"));
        let led = || topic.kcat(&["-L"], b"").iter().filter(|it| it.contains("leader 1,")).count();
        crate::wait_until(|| led() == 6, || format!("the topic {}", topic.0));
        topic
    }

    /// Runs kcat on it.
    #[track_caller]
    pub fn kcat(&self, arguments: &[&str], input: &[u8]) -> Vec<String> {
        let common = ["-b", &variable("KAFKA_BROKERS"), "-t", &self.0, "-q"];
        lines_of("kcat", &[&common, &["-X", "fetch.wait.max.ms=20"], arguments], input)
    }

    /// Adds records to a partition.
    #[track_caller]
    pub fn produce(&self, partition: usize, values: impl IntoIterator<Item: std::fmt::Display>) {
        let lines: String = values.into_iter().map(|value| format!("{value}\n")).collect();
        self.kcat(&["-P", "-p", &partition.to_string()], lines.as_bytes());
    }

    /// All its records, in kcat's `format`.
    pub fn records(&self, format: &str) -> Vec<String> {
        self.kcat(&["-C", "-e", "-o", "beginning", "-f", &format!("{format}\n")], b"")
    }

    /// The offsets in a partition that a new member of the group would read.
    pub fn uncommitted(&self, group: &str, partition: usize) -> Vec<u64> {
        let (group, partition) = (format!("group.id={group}"), partition.to_string());
        let mut arguments = vec!["-C", "-e", "-p", &partition, "-o", "stored", "-f", "%o\n"];
        for setting in [&group, "enable.auto.commit=false", "auto.offset.reset=earliest"] {
            arguments.extend(["-X", setting]);
        }
        self.kcat(&arguments, b"").iter().map(|offset| offset.parse().unwrap()).collect()
    }
}
