//! The servers that `scripts/servers` starts, reached through their own command-line tools.

use std::io::{Read, Seek, Write};
use std::net::TcpStream;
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

    /// The group's offset in a partition, or -1. It asks the broker directly, because kcat can only
    /// find out by consuming, and then commits.
    pub fn committed(&self, group: &str, partition: i32) -> i64 {
        let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
        let (offset_fetch_v1, one) = ([0, 9, 0, 1], 1i32.to_be_bytes());
        let header = [&offset_fetch_v1[..], &one, &text("test")].concat();
        let wanted = [&one[..], &text(&self.0), &one, &partition.to_be_bytes()].concat();
        let request = [header, text(group), wanted.clone()].concat();
        let mut broker = TcpStream::connect(variable("KAFKA_BROKERS")).unwrap();
        broker.write_all(&[&(request.len() as u32).to_be_bytes()[..], &request].concat()).unwrap();
        // The reply has its length, the request's number and what was wanted, and then the offset.
        let mut reply = vec![0; 8 + wanted.len() + 8];
        broker.read_exact(&mut reply).unwrap();
        i64::from_be_bytes(*reply.last_chunk().unwrap())
    }
}
