//! The numbered markers that travel in line with the data.
//!
//! A task acts on a marker once it has it from every sender, and passes it on before any later data.

use std::sync::Arc;

use gale_plugin_api::{End, EventTime, Progress};

use crate::runtime::calls::Call;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MarkerKind {
    /// Only moves event time.
    Time,
    /// Asks bolts to release what they hold.
    Flush,
    /// Ends a transaction.
    Checkpoint(Then),
    End(End),
    /// Ends one request. It goes only through that function's bolts.
    Request,
}

/// What follows a checkpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Then {
    More,
    /// Nothing at all, until the tasks are rewired.
    Freeze,
    /// Only provisional output.
    Suspend,
}

impl MarkerKind {
    pub fn ends_transaction(self) -> bool {
        matches!(self, Self::Checkpoint(_) | Self::End(End::Finished))
    }
}

/// One spout task's unfinished partitions.
pub struct Partitions {
    pub task: u32,
    pub unfinished: Vec<(u32, Progress)>,
}

#[derive(Clone)]
pub struct Marker {
    pub number: u64,
    pub kind: MarkerKind,
    /// The sources whose rows may follow. An event-time bolt replaces them with its `time`.
    pub sources: Vec<Arc<Partitions>>,
    /// The least time of the event-time bolts upstream.
    pub time: Option<EventTime>,
    /// The call whose request it ends.
    pub call: Option<Arc<Call>>,
}

impl Marker {
    pub fn new(number: u64, kind: MarkerKind) -> Self {
        Self { number, kind, sources: Vec::new(), time: None, call: None }
    }

    /// The coordinator never hears of it, so its number is one that never counts as completed.
    pub fn after_request(call: Arc<Call>) -> Self {
        Self { call: Some(call), ..Self::new(u64::MAX, MarkerKind::Request) }
    }

    /// Takes in the same marker from another sender.
    pub fn merge(&mut self, other: Self) {
        debug_assert_eq!(self.number, other.number);
        for source in other.sources {
            if self.sources.iter().all(|known| known.task != source.task) {
                self.sources.push(source);
            }
        }
        self.time = self.time.into_iter().chain(other.time).reduce(Self::earlier);
    }

    pub fn earlier(a: EventTime, b: EventTime) -> EventTime {
        EventTime { time: a.time.min(b.time), quiet: a.quiet && b.quiet }
    }
}
