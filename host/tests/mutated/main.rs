//! Damaged input for each format that Gale reads itself. It may be refused, but must not crash or hang.
//!
//! Checkpoints and dead letters have theirs in `store.rs` and `dead_letters.rs`.

mod components;
mod messages;
mod topologies;
