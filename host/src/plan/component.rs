//! One spout or bolt in a plan, and its inputs.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use gale_plugin_api::{Delivery, FunctionSpec, Input, Memory, Spec};

use crate::loader::Library;

/// A spout or a bolt.
#[derive(Clone)]
pub struct Component {
    /// Its name in the topology.
    pub name: String,
    /// Its plugin.
    pub library: Arc<Library>,
    /// Its name in the plugin.
    pub entry: String,
    /// Its `config` table.
    pub config: serde_json::Map<String, serde_json::Value>,
    /// What it declared.
    pub spec: Spec,
    /// Its inputs. A bolt has at least one, and a spout none.
    pub edges: Vec<Edge>,
    /// Its task ids. They count from 1 over the components in the order of their names.
    pub tasks: Range<u32>,
    /// Its threads, at most one for each task.
    pub threads: usize,
    /// Whether task `i` runs on the thread of its one upstream bolt's task `i`, and reads only that.
    pub fused: bool,
    /// A bolt's tick period.
    pub tick: Option<Duration>,
    /// The most tuples that each task of a spout may have in flight.
    pub max_pending: Option<usize>,
    /// Whether every tuple is logged.
    pub debug: bool,
    /// Whether it runs in worker processes.
    pub isolate: bool,
    /// The function whose requests it gets, if any. It then has no part in transactions.
    pub function: Option<FunctionSpec>,
}

/// One input of a bolt.
#[derive(Clone)]
pub struct Edge {
    /// The emitting component's index in the plan.
    pub from: usize,
    /// The stream's index in that component's spec.
    pub stream: usize,
    /// How tuples are shared out.
    pub grouping: Grouping,
    /// The same, as the bolt is told it.
    pub input: Input,
}

/// How a stream's tuples are shared among a bolt's tasks. Numbers are positions in the stream's fields.
#[derive(Clone)]
pub enum Grouping {
    /// To the task with the least waiting. Also `local_or_shuffle` and `none`.
    Shuffle,
    /// By the hash of these fields.
    Fields(Vec<usize>),
    /// To the less used of two tasks that these fields pick.
    PartialKey(Vec<usize>),
    /// To the first task.
    Global,
    /// To every task.
    All,
    /// To the task that each emit names.
    Direct,
    /// As a plugin's grouping of this name chooses.
    Custom(Arc<Library>, String),
}

impl Component {
    /// Whether it is a spout.
    pub fn is_spout(&self) -> bool {
        self.edges.is_empty()
    }

    /// Whether checkpoints hold its managed state. A function's lasts only as long as the run.
    pub fn is_checkpointed(&self) -> bool {
        self.spec.memory == Memory::Managed && self.function.is_none()
    }

    /// Whether it writes each transaction to the outside world in `finish_batch`.
    pub fn writes_transactions_at_once(&self) -> bool {
        matches!(self.spec.delivery, Delivery::Transactional | Delivery::Opaque)
    }

    /// Whether it writes to the outside world a transaction at a time.
    pub fn is_committer(&self) -> bool {
        self.spec.delivery == Delivery::Committed || self.writes_transactions_at_once()
    }

    /// Whether it is a bolt that builds results from many tuples, such as counts. A sink with no key
    /// only keeps track of its own writes.
    pub fn gathers_results(&self) -> bool {
        let by_fields = |edge: &Edge| matches!(edge.grouping, Grouping::Fields(_));
        let keyed =
            self.spec.key.iter().any(|key| !key.is_empty()) || self.edges.iter().any(by_fields);
        match self.spec.memory {
            Memory::Stateless => false,
            Memory::Managed => keyed || !(self.is_spout() || self.spec.streams.is_empty()),
            Memory::Unmanaged => keyed || !self.spec.key.is_empty(),
        }
    }

    /// The positions, within the declared key, of the fields whose hash decides a key's task. The
    /// same for every input of a keyed bolt, and none if the first task gets all.
    pub fn placement(&self) -> Vec<usize> {
        let (Some(edge), Some(key)) = (self.edges.first(), self.spec.key_of(0)) else {
            return Vec::new();
        };
        let position = |field: &String| key.iter().position(|known| known == field);
        edge.input.grouped_by.iter().filter_map(position).collect()
    }
}
