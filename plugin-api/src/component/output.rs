//! Where a bolt emits.

use crate::glue::Writer;
use crate::state::pack_key;
use crate::{Emit, Held, Result, Route, StreamName, Timestamp, Value, abi, unpack};

/// A batch of the stream: all that the spouts emitted between two checkpoints.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Transaction {
    /// The run. With it, a fresh run is never mistaken for a replay.
    pub run: u64,
    /// Counts up within the run.
    pub id: u64,
    /// How often this id was tried before.
    pub attempt: u32,
}

/// A bolt's streams. Inside `execute`, emits are anchored to the input unless they say otherwise.
///
/// An emit with the wrong number of fields, or on an undeclared stream, ends the run. One past the
/// [size](crate::MAX_TUPLE_BYTES) or [nesting](crate::MAX_DEPTH) limit rejects the input.
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// fn execute(tuple: Tuple, out: &mut Output) -> Result {
///     match tuple.text("line")?.split_once('=') {
///         Some((name, value)) => out.emit((name, value, out.now())),
///         None => out.emit_to("skipped", tuple),
///     }
///     Ok(())
/// }
/// ```
pub struct Output<'a> {
    pub(crate) writer: Writer<'a>,
    /// The input row, or `UNANCHORED` outside `execute`.
    pub(crate) origin: u32,
}

impl Output<'_> {
    /// Emits on the default stream.
    #[inline(always)]
    pub fn emit(&mut self, values: impl Emit) {
        self.writer.write(self.writer.default_stream, self.origin, None, values);
    }

    /// Emits each of the text's [words](crate::words) as a tuple of one field. For text from the
    /// input, it is faster than a loop of [`Self::emit`].
    #[inline(always)]
    pub fn emit_words(&mut self, text: &str) {
        self.writer.write_words(self.writer.default_stream, self.origin, text);
    }

    /// Emits on a named stream.
    #[inline]
    pub fn emit_to(&mut self, stream: impl StreamName, values: impl Emit) {
        self.writer.write(stream.index(self.writer.link), self.origin, None, values);
    }

    /// Emits on the default stream a tuple that the input's ack does not wait for.
    #[inline]
    pub fn emit_unanchored(&mut self, values: impl Emit) {
        self.writer.write(self.writer.default_stream, self.origin | abi::UNANCHORED, None, values);
    }

    /// Emits on the default stream a tuple that descends from held inputs.
    pub fn emit_anchored<'h>(
        &mut self,
        anchors: impl IntoIterator<Item = &'h Held>,
        values: impl Emit,
    ) -> Result {
        self.emit_routed(Route::default().anchors(anchors), values).map(drop)
    }

    /// Emits on a direct stream to the task with this id.
    pub fn emit_direct(&mut self, stream: impl StreamName, task: u32, values: impl Emit) -> Result {
        let stream = crate::Stream(stream.index(self.writer.link));
        self.emit_routed(Route::default().stream(stream).direct(task), values).map(drop)
    }

    /// Routes a tuple at once, and returns the ids of the tasks that got it.
    pub fn emit_routed(&mut self, route: Route, values: impl Emit) -> Result<Vec<u32>> {
        self.writer.link.emit(&route, self.origin, 0, values)
    }

    /// Takes over settling the input, so that returning from `execute` no longer acks it.
    ///
    /// # Panics
    /// Outside `execute`.
    pub fn hold(&mut self) -> Held {
        assert!(self.origin != abi::UNANCHORED, "only `execute` has an input to hold");
        Held::new(self.writer.link.clone(), self.writer.hold())
    }

    /// The value of each key in the state that the bolt [declared](crate::Spec::queries), or null.
    /// It waits for other threads, so ask for many keys at once.
    pub fn query(&self, keys: impl IntoIterator<Item: Emit>) -> Result<Vec<Value>> {
        let mut packed = Vec::new();
        keys.into_iter().for_each(|key| pack_key(key, &mut packed));
        Ok(unpack(&self.writer.link.query(&packed)?).map(Value::from).collect())
    }

    /// When the host made this call. One call covers a run of tuples.
    #[inline]
    pub fn now(&self) -> Timestamp {
        self.writer.now()
    }

    /// The transaction that this call belongs to.
    pub fn transaction(&self) -> Transaction {
        self.writer.transaction()
    }
}
