//! Runs a [`Plan`].
//!
//! - `flow`: the queues between tasks, their credit, and the markers that travel in them.
//! - `outlet`: all that leaves a task: routing, tracking, held tuples and dead letters.
//! - `task`: the state machines of spouts and bolts, and the threads that step them.
//! - `coordinator`: the one thread that opens, checkpoints, drains, reloads and closes.
//! - `calls`: requests from outside to the topology's functions.
#![forbid(unsafe_code)]

pub(crate) mod backoff;
mod calls;
mod coordinator;
mod flow;
mod handle;
mod latency;
mod outlet;
mod poison;
mod shared;
mod stats;
mod tap;
mod task;
mod trouble;

use std::path::PathBuf;

pub use calls::CallError;
pub use coordinator::{fit_letter, replay_directory};
pub use handle::{Command, Handle, Phase, Reloaded, TaskView, View};
pub use latency::{Histogram, Latencies};
pub use stats::{Count, Metric, TaskStats, Totals};
pub use tap::{Sample, Tap, Taps};

use crate::plan::Plan;
use crate::state::Filed;

/// How to run a plan.
#[derive(Default)]
pub struct Options {
    /// Where the topology keeps its checkpoints and, by default, its dead letters.
    pub directory: PathBuf,
    /// Whether to discard the last checkpoint.
    pub fresh: bool,
    /// Whether the spouts wait for [`Command::Activate`].
    pub inactive: bool,
    /// Dead letters to feed to their bolts, in place of the spouts' input. They leave their file
    /// together with the checkpoint that holds their effects.
    pub replay: Option<Vec<Filed>>,
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// The input was over.
    Finished,
    /// It was stopped, and a later run starts afresh.
    Stopped,
    /// It was stopped, and a later run resumes.
    Suspended,
    /// Nobody read its output any more.
    OutputClosed,
    /// Its checkpoint could not be used, so nothing ran.
    Refused(String),
    /// It could not go on.
    Failed(String),
}

/// A topology that is about to run.
pub struct Runtime(coordinator::Coordinator);

impl Runtime {
    /// Starts nothing yet.
    pub fn new(plan: Plan, options: Options) -> Self {
        Self(coordinator::Coordinator::new(plan, options))
    }

    /// A way to watch and steer the run from other threads.
    pub fn handle(&self) -> Handle {
        self.0.handle()
    }

    /// Runs to the end. Threads that are stuck in a component are left behind.
    pub fn run(self) -> Ending {
        self.0.run()
    }
}
