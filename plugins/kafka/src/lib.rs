//! Gale's connector for Apache Kafka.

mod client;
mod read;
mod write;

gale_plugin_api::export! {
    /// Reads a topic. Emits `value`, `key`, `topic`, `partition`, `offset` and `time`, and shows its
    /// `lag` in the status.
    ///
    /// Hosts with the same `group` share the partitions, and take over from one that dies. But if the
    /// spout feeds state, or runs under exactly-once, its partitions are pinned to this host, its
    /// offsets are kept in the checkpoint, and another host that asks for them is refused.
    spout read: read::Read,
    /// Writes each tuple as a record with the idempotent producer, and acks it once all in-sync
    /// replicas have it.
    bolt write: gale_connector::Relay<write::Write>,
}
