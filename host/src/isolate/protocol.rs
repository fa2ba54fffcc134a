//! What a host and its worker say to each other. Both are the same program, so none of it is stable.

use std::path::PathBuf;

use gale_plugin_api::hosting::Event;
use gale_plugin_api::{Next, Progress, Result};
use serde::{Deserialize, Serialize};

/// The first message. Its bytes are the task's saved state.
#[derive(Serialize, Deserialize)]
pub struct Open {
    /// The library's private copy and its original, unless it is linked into the host.
    pub library: Option<(PathBuf, PathBuf)>,
    pub entry: String,
    /// The `TaskInfo`, as JSON.
    pub info: String,
    pub label: String,
    pub log_level: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Call {
    pub method: Method,
    pub transaction: (u64, u32),
    /// How many rows to emit before returning.
    pub allowance: usize,
    pub log_level: usize,
}

#[derive(Serialize, Deserialize)]
pub enum Method {
    Next,
    Settled {
        ids: Vec<u64>,
        acked: bool,
    },
    /// On the rows that come with it, or else on the same as last time.
    Execute {
        input: usize,
        source_task: u32,
        from: usize,
        end: usize,
        new_rows: bool,
    },
    Notify(Event),
    Snapshot {
        full: bool,
    },
    LookUp,
    Stage,
    Commit {
        transaction: u64,
        staged_by: u32,
    },
    Close,
}

/// From the worker, during a call.
#[derive(Serialize, Deserialize)]
pub enum Message {
    Emitted { stream: usize, cursor: usize },
    Callback(Callback),
    Returned(Returned),
}

#[derive(Serialize, Deserialize)]
pub struct Returned {
    pub outcome: Result<Next>,
    pub cursor: usize,
    pub wrote_state: bool,
    /// Each gauge's value, and what each counter has gained.
    pub metrics: Vec<(String, bool, i64)>,
}

/// A use of the task's `Port`. The answer is a `Result<Vec<u64>>`.
#[derive(Serialize, Deserialize)]
pub enum Callback {
    Emit { stream: usize, direct_task: Option<u32>, origin: u32, id: u64, anchors: Vec<u64> },
    Hold { row: usize },
    Settle { hold: u64, outcome: Result },
    ResetTimeout { hold: u64 },
    Reject { index: usize, reason: String },
    Wake,
    AddPartition,
    ReportPartition { partition: u32, progress: Progress },
    RecordPlan { transaction: u64, key: String },
    RecallPlan { transaction: u64, key: String },
}
