//! Gale's stock components. They use only the public plugin API.

mod aggregate;
mod count;
mod dedupe;
mod discard;
mod expression;
mod file;
mod filter;
mod find;
mod function;
mod lookup;
mod map;
pub mod multilang;
mod parse;
mod route;
mod sequence;
mod shell;
mod source_field;
mod split;
mod throttle;
mod windowed;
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
    /// Emits the key's fields and their aggregates, over the whole input or over each batch.
    bolt aggregate: aggregate::Aggregate,
    /// The part of `aggregate` that the host runs before a shuffle. Topologies do not name it.
    bolt aggregate_combiner: aggregate::Combiner,
    /// Emits the key's fields, `start`, `end` and the aggregates for each window. A tuple whose
    /// windows have all fired goes to the stream `late` or, if nothing reads that, to dead letters.
    bolt window: windowed::Windowed<windowed::Summary>,
    /// Joins the tuples of its inputs that share a key and a window. It emits the first input's key
    /// fields, `start`, `end`, and each input's other fields, where a name that would come twice
    /// becomes `INPUT_NAME`. Late tuples go as in `window`.
    bolt join: windowed::Windowed<windowed::Join>,
    /// Emits the key's fields, `start`, `end`, `rank`, the ranked fields and the aggregates for the
    /// top values of each window. Late tuples go as in `window`.
    bolt top: windowed::Windowed<windowed::Top>,
    /// Passes on the first tuple of each key, and drops the key's others for a while.
    bolt dedupe: dedupe::Dedupe,
    /// Delays tuples to a rate, and drops none. Once the topology pauses or stops, those already
    /// under way pass at once.
    bolt throttle: throttle::Throttle,
    /// Adds to each tuple the columns of its row in a CSV file.
    bolt lookup: lookup::Lookup,
    /// Starts a function, and emits `args` for each call of it, from `host call` or over HTTP. To the
    /// bolts downstream, each call is a batch of its own.
    spout request: function::Request,
    /// In a function, adds to each tuple the value that another bolt's state has for its key now.
    bolt query: function::Query,
    /// Ends a function. The caller gets the tuples that its request brought here.
    bolt reply: function::Reply,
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
