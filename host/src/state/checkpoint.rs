//! What the runtime saves, and what it gets back.

use std::collections::HashMap;

use gale_plugin_api::RowBuf;

/// One transaction's effects, which are saved together or not at all.
#[derive(Default)]
pub struct Checkpoint {
    /// The transaction's id.
    pub transaction: u64,
    /// What changed in managed state and positions.
    pub changes: Vec<TaskChanges>,
    /// What committers have staged. It replaces what was stored, which must have been published.
    pub staged: Vec<Staged>,
    /// Dead letters to publish once this is on disk.
    pub letters: Vec<Letter>,
    /// Dead letters that were fed back in, to take out of their file once this is on disk.
    pub replayed: Vec<super::Mark>,
    /// Whether the input is over, so that only publishing is left.
    pub finished: bool,
    /// Whether results have been printed, so that finite input must start over.
    pub printed: bool,
}

/// One task's snapshot.
pub struct TaskChanges {
    /// The component's name.
    pub component: String,
    /// The task's index.
    pub task: usize,
    /// In the format of [`Sections`](gale_plugin_api::hosting::Sections).
    pub snapshot: Vec<u8>,
}

/// What one task of a committer will publish for one transaction.
pub struct Staged {
    /// The component's name.
    pub component: String,
    /// The task's index.
    pub task: usize,
    /// The transaction's id.
    pub transaction: u64,
    /// The committer's own bytes.
    pub bytes: Vec<u8>,
}

/// The last checkpoint, shared out for a plan. For a fresh run, everything but the id is empty.
#[derive(Default)]
pub struct Recovered {
    /// Names the run, in 63 bits.
    pub run_id: u64,
    /// The last transaction saved, if any was.
    pub transaction: Option<u64>,
    /// The last transaction that an interrupted attempt may have left a trace of. Up to it, each
    /// is a repeat.
    pub tried_until: u64,
    /// For each component's name, a snapshot for each of its tasks.
    pub state: HashMap<String, Vec<Vec<u8>>>,
    /// What may not have been published.
    pub staged: Vec<Staged>,
    /// As in [`Checkpoint`].
    pub finished: bool,
}

/// A tuple that was given up on.
#[derive(Debug, Clone)]
pub struct Letter {
    /// The bolt that it was meant for, or the spout that could not read it.
    pub component: String,
    /// The component that emitted it. For a spout's own letter, that spout.
    pub from: String,
    /// The stream that it came by.
    pub stream: String,
    /// The id of the task that emitted it.
    pub source_task: u32,
    /// The names of its fields.
    pub fields: Vec<String>,
    /// The tuple, as one row.
    pub row: RowBuf,
    /// Why it was given up on.
    pub reason: String,
    /// How often it was tried.
    pub attempts: u32,
}
