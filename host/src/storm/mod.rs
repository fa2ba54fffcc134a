//! Runs a topology on an Apache Storm cluster.
//!
//! A [package] is a jar with this binary, the plugins, and a Flux file that makes every component a
//! multilang spout or bolt. Storm starts the binary once for each task, and it [serves](serve) that
//! task.

mod flux;
mod includes;
mod jar;
mod limits;
mod manifest;
mod serve;

pub use jar::{Package, package, submit};
pub use limits::{Feature, differences, refusals};
pub use serve::serve;

/// The stream on which each task tells every task downstream that its output is over.
const END_STREAM: &str = "gale-end";
