//! Storm's word count over random sentences, with a spout that replays what fails.

mod counting;
mod random;

gale_plugin_api::export! {
    /// Emits a random `sentence` at an interval, without end. It logs each ack and fail, and replays
    /// a sentence that fails.
    spout random: random::Random,
    /// Emits each `word` of a `sentence`.
    bolt split: counting::Split,
    /// Emits each `word` with its running `count`.
    bolt count: counting::Count,
    /// Keeps the latest `count` of each `word`, and prints them, sorted by word, at cleanup.
    bolt sum: counting::Sum,
}
