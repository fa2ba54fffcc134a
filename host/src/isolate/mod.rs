//! Runs a component in a worker process, so that its crash is not the host's.
//!
//! The host makes each call over one socket, and answers on the same socket what the component asks
//! during it. What the component's own threads ask goes over a second socket. Batches pass as they
//! are. The row being executed is in shared memory, so that a crash can be blamed on its tuple.

mod callbacks;
mod channel;
mod protocol;
mod serve;
mod worker;

pub use serve::serve;
pub use worker::{Crash, Worker};

/// The hidden command that calls [`serve`].
pub const COMMAND: &str = "worker";
