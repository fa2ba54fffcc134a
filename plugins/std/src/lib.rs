//! Gale's stock components. They use only the public plugin API.

mod count;
mod discard;
mod file;
pub mod multilang;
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
