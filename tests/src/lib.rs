//! Runs the real `host`, with real plugin files, in a directory of its own.

mod build;
mod control;
pub mod counting;
mod journal;
mod mutation;
mod probe;
mod process;
mod sandbox;
pub mod servers;
pub mod shell;
pub mod web;

pub use build::{host, plugin, program, repository};
pub use control::Status;
pub use journal::{Entry, Journal};
pub use mutation::{mutate, seeds};
pub use probe::Probe;
pub use process::{Finished, Running, Signal, wait_until};
pub use sandbox::Sandbox;
