//! Where a task stands in its topology.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Inputs, Spec};
use crate::Period;

/// All that a task is told when it opens.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TaskInfo {
    /// The topology's name.
    pub topology: String,
    /// The topology's `[config]` table.
    pub topology_config: serde_json::Map<String, serde_json::Value>,
    /// The component's name in the topology.
    pub component: String,
    /// The component's `config` table.
    pub config: serde_json::Map<String, serde_json::Value>,
    /// What the component declared.
    pub spec: Spec,
    /// The task's id in the topology, from 1.
    pub task_id: u32,
    /// Its rank among the component's tasks, from 0.
    pub task_index: usize,
    /// The number of the component's tasks.
    pub task_count: usize,
    /// What it subscribes to.
    pub inputs: Inputs,
    /// Its streams, in their declared order.
    pub streams: Vec<StreamInfo>,
    /// Every component's tasks.
    pub components: Vec<ComponentTasks>,
    /// The guarantee in force.
    pub guarantee: Guarantee,
    /// The function that it is part of, if any. Each batch is then one request.
    pub function: Option<String>,
    /// How long a bolt may hold a tuple.
    pub message_timeout: Period,
    /// A bolt's tick period, if it has one.
    pub tick: Option<Period>,
    /// How often a tuple is tried before it goes to dead letters.
    pub max_attempts: u32,
    /// A bolt downstream whose results would be wrong if another host took over part of this
    /// component's output. A spout that can share its input among hosts must then keep its part.
    pub feeds_state: Option<String>,
    /// Whether a crash goes back to a checkpoint, whatever has been acked since. A stateless sink may
    /// then ack tuples before it has written them, as long as it has by
    /// [`before_marker`](crate::Bolt::before_marker).
    pub may_write_behind: bool,
    /// How far behind the clock the event-time bolts upstream may hold tuples back.
    pub upstream_lag: Period,
    /// Names the run. A resumed run keeps it and a fresh one draws another.
    pub run_id: u64,
    /// Whether checkpoints are kept, so that the run can resume.
    pub durable: bool,
    /// Whether the input of every spout ends.
    pub finite: bool,
    /// Whether the run only feeds dead letters back in, and so adds to an earlier run's output.
    pub replaying: bool,
}

/// One of a task's streams.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StreamInfo {
    /// Its name.
    pub name: String,
    /// Who reads it.
    pub subscribers: Vec<Subscriber>,
}

/// A reader of a stream.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Subscriber {
    /// The bolt.
    pub component: String,
    /// The grouping's name.
    pub grouping: String,
    /// The fields that the grouping goes by.
    pub grouped_by: Vec<String>,
}

/// A component's task ids.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ComponentTasks {
    /// The component.
    pub name: String,
    /// Its tasks.
    pub tasks: Range<u32>,
}

/// What the host promises about each spout tuple.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Guarantee {
    /// Nothing is tracked or tried again.
    AtMostOnce,
    /// Every tuple is processed or sent to dead letters, some perhaps twice.
    #[default]
    AtLeastOnce,
    /// Every tuple affects managed state and committers once.
    ExactlyOnce,
}

impl std::fmt::Display for Guarantee {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::AtMostOnce => "at-most-once",
            Self::AtLeastOnce => "at-least-once",
            Self::ExactlyOnce => "exactly-once",
        })
    }
}
