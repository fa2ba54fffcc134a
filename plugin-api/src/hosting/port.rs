//! What a host does for a running instance.

use std::sync::atomic::AtomicI64;

use crate::{Error, Progress, Result, Rows};

/// The safe form of [`abi::Host`](crate::abi::Host) and its extensions, for one task.
pub trait Port: Send + Sync {
    /// The instance has used up the rows that its [`Desk`](super::Desk) allowed. Rows that this call
    /// leaves there are kept, and the desk grows.
    fn spill(&self);

    /// Routes one tuple, and returns the ids of the tasks that got it.
    fn emit(&self, emission: Emission<'_>) -> Result<Vec<u32>>;

    /// Keeps this row of the batch in hand unsettled, and returns a handle for it.
    fn hold(&self, row: usize) -> u64;

    /// Settles a held row.
    fn settle(&self, hold: u64, outcome: Result);

    /// Restarts a held row's timeout.
    fn reset_timeout(&self, hold: u64);

    /// Sends rows of this input, or of this stream of a spout, to dead letters.
    fn reject(&self, index: usize, rows: Rows<'_>, reason: &str) -> Result;

    /// The instance wants a call.
    fn wake(&self);

    /// Announces a partition and returns its number, which is never 0.
    fn add_partition(&self) -> u32;

    /// Notes how far a partition has been read.
    fn report_partition(&self, partition: u32, progress: Progress);

    /// The number behind a counter or gauge.
    fn metric(&self, name: &str, gauge: bool) -> &'static AtomicI64;

    /// Keeps a plan for this transaction.
    fn record_plan(&self, transaction: u64, key: &str, plan: &[u8]) -> Result;

    /// The plan that an earlier attempt kept, or nothing.
    fn recall_plan(&self, transaction: u64, key: &str) -> Result<Vec<u8>>;

    /// The encoded value of each of these [keys](super::unpack_keys), in the state that it queries.
    fn query(&self, _keys: &[u8]) -> Result<Vec<u8>> {
        Err(Error::fatal("no other component's state can be reached from here"))
    }
}

/// One tuple to route at once. Its stream and arity have been checked.
#[derive(Clone, Copy)]
pub struct Emission<'a> {
    /// The stream's index.
    pub stream: usize,
    /// Exactly one row.
    pub row: Rows<'a>,
    /// The task that it is meant for, on a direct stream.
    pub direct_task: Option<u32>,
    /// As in [`abi::Output::origins`](crate::abi::Output::origins).
    pub origin: u32,
    /// A spout's message id.
    pub id: u64,
    /// Held rows that it descends from.
    pub anchors: &'a [u64],
}

/// The port of a grouping, which has nothing to emit or settle.
pub(super) struct Unplugged;

fn only_chooses<T>() -> Result<T> {
    Err(Error::fatal("a grouping can only choose tasks"))
}

impl Port for Unplugged {
    fn spill(&self) {}

    fn emit(&self, _: Emission<'_>) -> Result<Vec<u32>> {
        only_chooses()
    }

    fn hold(&self, _: usize) -> u64 {
        u64::MAX
    }

    fn settle(&self, _: u64, _: Result) {}

    fn reset_timeout(&self, _: u64) {}

    fn reject(&self, _: usize, _: Rows<'_>, _: &str) -> Result {
        only_chooses()
    }

    fn wake(&self) {}

    fn add_partition(&self) -> u32 {
        1
    }

    fn report_partition(&self, _: u32, _: Progress) {}

    fn metric(&self, _: &str, _: bool) -> &'static AtomicI64 {
        static UNREAD: AtomicI64 = AtomicI64::new(0);
        &UNREAD
    }

    fn record_plan(&self, _: u64, _: &str, _: &[u8]) -> Result {
        only_chooses()
    }

    fn recall_plan(&self, _: u64, _: &str) -> Result<Vec<u8>> {
        only_chooses()
    }
}
