//! Gale's connector for Redis.

mod count;
mod fetch;
mod read;
mod server;
mod write;

gale_plugin_api::export! {
    /// Reads a stream as a member of a consumer group, and acks each entry once it is processed.
    ///
    /// Emits `value`, the entry as a JSON object, or else the chosen `fields`; then `id`. Entries that
    /// a dead consumer left unacked are taken over.
    spout read: read::Read,
    /// Adds each tuple to a stream, or sets it in a hash as JSON. Acks once the server has it.
    bolt write: gale_connector::Relay<write::Write>,
    /// Counts tuples by key, in the fields of a hash.
    ///
    /// Under exactly-once, counts move at each checkpoint, once; the hash `gale:commits:HASH`
    /// records which.
    bolt count: count::Count,
}
