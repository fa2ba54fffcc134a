//! The options of `kafka.read`.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use gale_connector::{Names, Start};
use gale_plugin_api::Result;
use rdkafka::ClientConfig;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use crate::client::{self, Options};

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// `HOST:PORT`, or a list of them.
    brokers: Names,
    /// The topic.
    pub topic: String,
    /// The consumer group, whose offsets are committed as records are processed. With none, only
    /// the checkpoint keeps the place.
    pub group: Option<String>,
    /// Where to start when neither the checkpoint nor the group has a place.
    #[serde(default)]
    pub start: Start,
    /// Whether to wait for more records. If not, the input ends when every partition is read.
    #[serde(default = "yes")]
    pub follow: bool,
    /// Pins a part of the topic to this host: with `"2/3"`, the second of every three partitions.
    /// Records with equal keys must be in one partition.
    pub share: Option<Share>,
    /// What `value` is.
    #[serde(default)]
    pub format: Format,
    /// librdkafka's properties, such as `security.protocol`, `sasl.password` and `ssl.ca.location`.
    #[serde(default)]
    options: Options,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Text, or bytes where it is not UTF-8.
    #[default]
    Text,
    /// Bytes.
    Bytes,
    /// The value that its JSON stands for. A record that is not JSON goes to dead letters.
    Json,
}

impl Config {
    /// Whether these options leave it to the group to share the partitions out.
    pub fn is_shared(&self) -> bool {
        self.group.is_some() && self.share.is_none() && self.follow
    }

    pub fn settings(&self) -> Result<ClientConfig> {
        let own = [
            // The client wants a group's name even if it never joins.
            ("group.id", self.group.as_deref().unwrap_or("gale")),
            ("group.protocol", "classic"),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            // For a new partition, and for a place that retention has passed.
            ("auto.offset.reset", "earliest"),
        ];
        let defaults = [
            ("session.timeout.ms", "10000"),
            ("heartbeat.interval.ms", "1000"),
            ("auto.commit.interval.ms", "1000"),
            ("partition.assignment.strategy", "cooperative-sticky"),
            ("fetch.queue.backoff.ms", "10"),
            // The client learns of a partition's end only from a fetch that comes back empty.
            ("fetch.wait.max.ms", if self.follow { "500" } else { "20" }),
            ("statistics.interval.ms", "2000"),
        ];
        let fixed = own.map(|(name, _)| name);
        client::settings(&self.brokers, &[&own[..], &defaults].concat(), &self.options, &fixed)
    }
}

/// One host's part of a topic.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Share {
    /// From 1.
    host: usize,
    hosts: usize,
}

impl Share {
    pub const ALL: Self = Self { host: 1, hosts: 1 };

    /// Which of a host's tasks reads this partition, if it is in the share.
    pub fn task_for(self, partition: usize, tasks: usize) -> Option<usize> {
        (partition % self.hosts == self.host - 1).then_some(partition / self.hosts % tasks)
    }

    /// Whether two hosts with these shares might both read a partition.
    pub fn overlaps(self, other: Self) -> bool {
        self.hosts != other.hosts || self.host == other.host
    }
}

impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('/');
        let share = parts.and_then(|(host, hosts)| {
            Some(Self { host: host.parse().ok()?, hosts: hosts.parse().ok()? })
        });
        (share.filter(|share| (1..=share.hosts).contains(&share.host)))
            .ok_or_else(|| format!("{text:?} is not a share such as \"1/3\" or \"3/3\""))
    }
}

impl TryFrom<String> for Share {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.hosts)
    }
}

impl JsonSchema for Share {
    fn schema_name() -> Cow<'static, str> {
        "Share".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hosts_and_their_tasks_read_each_partition_once_and_evenly() {
        let mut readers = [[0; 2]; 3];
        for partition in 0..12 {
            let shares = ["1/3", "2/3", "3/3"].map(|share| share.parse::<Share>().unwrap());
            let tasks = shares.map(|share| share.task_for(partition, 2));
            assert_eq!(tasks.iter().flatten().count(), 1);
            let host = tasks.iter().position(Option::is_some).unwrap();
            readers[host][tasks[host].unwrap()] += 1;
        }
        assert_eq!(readers, [[2; 2]; 3]);
    }

    #[test]
    fn a_share_outside_its_hosts_is_refused() {
        for text in ["0/3", "4/3", "1/0", "2", "a/b"] {
            assert!(text.parse::<Share>().is_err(), "{text}");
        }
    }
}
