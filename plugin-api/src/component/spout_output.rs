//! Where a spout emits.

use crate::glue::Writer;
use crate::{Emit, Partition, Result, Route, StreamName, Timestamp, Transaction, abi};

/// What happens to a spout tuple that fails, and what the spout hears of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tracking {
    /// The host tracks it and retries it where it fails. The spout hears nothing.
    Host,
    /// As `Host`, and the spout gets `ack` for this id.
    Receipt(u64),
    /// Storm's contract: the spout gets `ack` or `fail` for this id, and replays it itself. Under
    /// exactly-once it is as `Receipt`.
    Replay(u64),
    /// It does not count as pending, and the spout hears nothing.
    None,
}

impl Tracking {
    #[inline]
    fn to_abi(self) -> (u32, u64) {
        match self {
            Self::Host => (abi::TRACKED, 0),
            Self::Receipt(id) => (abi::WITH_RECEIPT, id),
            Self::Replay(id) => (abi::REPLAYED, id),
            Self::None => (abi::UNTRACKED, 0),
        }
    }

    /// Reads a spout row's origin and id.
    #[doc(hidden)]
    #[inline]
    pub fn from_abi(origin: u32, id: u64) -> Self {
        match origin & abi::UNTRACKED {
            abi::TRACKED => Self::Host,
            abi::WITH_RECEIPT => Self::Receipt(id),
            abi::REPLAYED => Self::Replay(id),
            _ => Self::None,
        }
    }
}

/// What an emit tells a spout that emits in a loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Flow(bool);

impl Flow {
    /// Whether to return from `next_tuple` now, because a batch is full or something waits.
    #[inline]
    pub fn should_return(self) -> bool {
        self.0
    }
}

/// A spout's streams.
///
/// An emit with the wrong number of fields, on an undeclared stream, or past the
/// [size](crate::MAX_TUPLE_BYTES) or [nesting](crate::MAX_DEPTH) limit ends the run.
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// fn next_tuple(lines: &mut impl Iterator<Item = String>, out: &mut SpoutOutput) -> Result<Next> {
///     for line in lines {
///         if out.emit(line).should_return() {
///             return Ok(Next::Ready);
///         }
///     }
///     Ok(Next::Done)
/// }
/// ```
pub struct SpoutOutput<'a> {
    pub(crate) writer: Writer<'a>,
    pub(crate) partition: u32,
    pub(crate) emitted: bool,
}

impl SpoutOutput<'_> {
    /// Emits on the default stream, with [`Tracking::Host`].
    #[inline(always)]
    pub fn emit(&mut self, values: impl Emit) -> Flow {
        self.emit_with(Tracking::Host, values)
    }

    /// Emits on the default stream, with [`Tracking::Replay`].
    #[inline]
    pub fn emit_with_id(&mut self, id: u64, values: impl Emit) -> Flow {
        self.emit_with(Tracking::Replay(id), values)
    }

    /// Emits on the default stream.
    #[inline(always)]
    pub fn emit_with(&mut self, tracking: Tracking, values: impl Emit) -> Flow {
        self.emit_to(crate::Stream(self.writer.default_stream), tracking, values)
    }

    /// Emits on a named stream.
    #[inline(always)]
    pub fn emit_to(
        &mut self,
        stream: impl StreamName,
        tracking: Tracking,
        values: impl Emit,
    ) -> Flow {
        let (origin, id) = tracking.to_abi();
        let id = matches!(tracking, Tracking::Receipt(_) | Tracking::Replay(_)).then_some(id);
        self.writer.write(stream.index(self.writer.link), origin | self.partition, id, values);
        self.emitted = true;
        self.flow()
    }

    /// Routes a tuple at once, and returns the ids of the tasks that got it.
    pub fn emit_routed(
        &mut self,
        route: Route,
        tracking: Tracking,
        values: impl Emit,
    ) -> Result<Vec<u32>> {
        let (origin, id) = tracking.to_abi();
        self.emitted = true;
        self.writer.link.emit(&route, origin | self.partition, id, values)
    }

    /// Says which partition the following emits of this `next_tuple` come from.
    #[inline]
    pub fn read_from(&mut self, partition: &Partition) {
        self.partition = partition.number;
    }

    /// What an emit would say now.
    #[inline]
    pub fn flow(&self) -> Flow {
        Flow(self.writer.should_return())
    }

    /// When the host made this call. One call covers a run of `next_tuple`.
    #[inline]
    pub fn now(&self) -> Timestamp {
        self.writer.now()
    }

    /// The transaction that these emits belong to.
    pub fn transaction(&self) -> Transaction {
        self.writer.transaction()
    }

    /// Keeps on disk what the spout is about to emit in this transaction, so that a
    /// [transactional](crate::Source::Transactional) spout can emit the same again.
    pub fn record_plan(&mut self, key: &str, plan: &[u8]) -> Result {
        self.writer.link.record_plan(key, plan)
    }

    /// What an earlier attempt at this transaction recorded under this key.
    pub fn recall_plan(&mut self, key: &str) -> Result<Option<Vec<u8>>> {
        self.writer.link.recall_plan(key)
    }
}
