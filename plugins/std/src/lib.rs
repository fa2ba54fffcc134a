//! Gale's stock components. They use only the public plugin API.

mod count;
mod discard;
mod expression;
mod file;
mod filter;
mod map;
pub mod multilang;
mod parse;
mod route;
mod sequence;
mod shell;
mod source_field;
mod split;
mod write;

gale_plugin_api::export! {
    /// Emits `line` for each line of some files, without its line end. Each line comes once,
    /// whatever the parallelism, and a file's lines come in order.
    spout file: file::File,
    /// Emits `n`: the numbers from 0, each once whatever the parallelism.
    spout sequence: sequence::Sequence,
    /// Emits `word` for each part of a text.
    bolt split: split::Split,
    /// Reads typed fields out of JSON, CSV, logfmt, an access log or a regular expression. What does
    /// not parse goes to dead letters, with the reason.
    bolt parse: parse::Parse,
    /// Passes on the tuples that meet a condition.
    bolt filter: filter::Filter,
    /// Sets, adds and drops fields. With no config it passes each tuple on as it is.
    bolt map: map::Map,
    /// Sends each tuple to the streams whose conditions it meets.
    bolt route: route::Route,
    /// Counts tuples by key, and emits the key's fields and `count`.
    bolt count: count::Count,
    /// Writes a line for each tuple, and acks it once it is written. A file has one task, and under
    /// exactly-once no line in it is missing or doubled after a crash.
    bolt write: write::Write,
    /// Drops every tuple.
    bolt discard: discard::Discard,
    /// Runs a spout written for Storm's multilang protocol, one process for each task.
    spout shell_spout: shell::ShellSpout,
    /// Runs a bolt written for Storm's multilang protocol, one process for each task.
    bolt shell_bolt: shell::ShellBolt,
}
