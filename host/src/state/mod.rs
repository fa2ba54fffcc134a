//! What outlives a process: checkpoints and dead letters.

mod checkpoint;

pub use checkpoint::{Checkpoint, Letter, Recovered, Staged, TaskChanges};
