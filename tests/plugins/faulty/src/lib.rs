//! Components with state that fail, stall and crash when a test says so.

mod count;
mod journal;
mod opaque;
mod slow;

gale_plugin_api::export! {
    /// Counts each `word` in managed state, and fails some of them.
    bolt count: count::Count,
    /// A committer that writes down each call, and can fail or crash in one transaction.
    bolt journal: journal::Journal,
    /// Counts each `word` in a file of opaque values.
    bolt opaque: opaque::Counts,
    /// Passes tuples on slowly.
    bolt slow: slow::Slow,
}
