//! Gale's stock components. They use only the public plugin API.

mod discard;
mod sequence;
mod source_field;
mod split;

gale_plugin_api::export! {
    /// Emits `n`: the numbers from 0, each once whatever the parallelism.
    spout sequence: sequence::Sequence,
    /// Emits `word` for each part of a text.
    bolt split: split::Split,
    /// Drops every tuple.
    bolt discard: discard::Discard,
}
