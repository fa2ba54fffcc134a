//! Gale's connector for PostgreSQL.

mod committer;
mod copy;
mod ledger;
mod server;
mod session;
mod table;
mod write;

gale_plugin_api::export! {
    /// Inserts or upserts each tuple as a row, whose columns are named as its fields.
    ///
    /// Under exactly-once, rows appear at each checkpoint, once; the table `gale_commits` records
    /// which. Otherwise they are written at once and acked after the commit. A row that the server
    /// refuses goes to dead letters alone.
    bolt write: write::Write,
}
