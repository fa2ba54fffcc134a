//! The settings that hold for a whole topology.

use std::path::PathBuf;
use std::time::Duration;

/// What is left of `[settings]` once the keys that only set components' defaults are applied.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    /// How long a bolt may hold a tuple.
    pub message_timeout: Duration,
    /// How often a tuple is tried before it goes to dead letters.
    pub max_attempts: u32,
    /// How long a drain may go without progress.
    pub drain_timeout: Duration,
    /// The dead letters' file, if not the one in the state directory.
    pub dead_letters: Option<PathBuf>,
    /// The time between checkpoints.
    pub checkpoint_interval: Duration,
    /// The most spout tuples in one transaction.
    pub batch_size: Option<usize>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            message_timeout: Duration::from_secs(30),
            max_attempts: 5,
            drain_timeout: Duration::from_secs(30),
            dead_letters: None,
            checkpoint_interval: Duration::from_secs(1),
            batch_size: None,
        }
    }
}
