//! What can be asked of a running topology.
//!
//! On the socket a request is one line of JSON, and so is its reply. Over HTTP it is
//! `POST /api/COMMAND`. A new variant needs only its arm in [`Control::answer`](super::Control).

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::runtime::{Phase, Sample, Totals};

/// A question or a change.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case", deny_unknown_fields)]
pub enum Request {
    /// Answered with a [`Summary`].
    Summary {},
    /// Answered with a [`Status`](super::status::Status).
    Status {},
    /// Answered with [`Tapped`].
    Tap {
        /// The component's name.
        component: String,
        /// Whether to sample what it receives, rather than what it emits.
        #[serde(default)]
        input: bool,
        /// What the last answer said, to go on from there.
        after: Option<u64>,
    },
    /// Answered with the latest dead letters, newest first.
    DeadLetters {},
    /// Answered with the address of the web page, with its token.
    Link {},
    /// Answered with a function's reply.
    Call {
        /// The function's name.
        function: String,
        /// Its argument.
        #[serde(default)]
        args: String,
    },
    /// Starts or resumes the spouts.
    Activate {},
    /// Pauses the spouts.
    Deactivate {},
    /// Reads the topology file and the plugins again.
    Reload {
        /// Whether components may be replaced even though their state is lost.
        #[serde(default)]
        drop_state: bool,
    },
    /// Changes components' parallelism, and nothing else.
    Rebalance {
        /// Threads, by component.
        parallelism: BTreeMap<String, usize>,
        /// As for a reload.
        #[serde(default)]
        drop_state: bool,
    },
    /// Changes what is logged.
    LogLevel {
        /// From `off` to `trace`.
        level: String,
    },
    /// Drains and stops. Answered when the run is over.
    Kill {},
}

/// The answer on the socket.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reply {
    Ok(serde_json::Value),
    Error(String),
}

/// A run in a line.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    /// The topology's name.
    pub name: String,
    /// Its process.
    pub pid: u32,
    /// What it is doing.
    pub phase: Phase,
    /// How long it has run.
    pub uptime_seconds: f64,
    /// Its figures so far.
    pub totals: Totals,
}

/// Some live tuples.
#[derive(Serialize, Deserialize)]
pub struct Tapped {
    /// Oldest first.
    pub samples: Vec<Sample>,
    /// For the next request.
    pub after: u64,
    /// Whether they are what the component receives, as they always are for a sink.
    pub input: bool,
}
