//! Counts in a web log whose lines hold a site, a session id, a time and an address, between tabs.

mod generate;
mod pageviews;
mod sessions;
mod visit;

gale_plugin_api::export! {
    /// Makes up a log, and emits each `line`. About one line in five has no session id.
    spout generate: generate::Generate,
    /// Counts the lines that have a session id, and emits that `count` when the input ends.
    bolt sessions: sessions::Sessions,
    /// Emits its `task` id and the running `count` of the lines that it has seen.
    bolt views: pageviews::Views,
    /// Adds up the latest `count` of each `task`, and emits the `total` when the input ends.
    bolt sum: pageviews::Sum,
}
