//! What outlives a process: checkpoints and dead letters. `docs/stored-format.md` has the layout.

mod checkpoint;
mod database;
mod files;
mod fit;
mod letters;
mod shards;
mod share;
mod store;

pub use checkpoint::{Checkpoint, Letter, Recovered, Staged, TaskChanges};
pub use files::{directory, directory_of};
pub use letters::{DeadLetters, Filed, Mark, Withdrawal};
pub use share::share_out;
pub use store::Store;

/// 64 bits that no other process draws.
fn random() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
}
