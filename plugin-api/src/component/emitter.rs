//! Handles that work from any thread, and after the call that made them.
//!
//! Once their task has closed they do nothing, or return [`Error::closed`].

use std::fmt::Display;
use std::sync::Arc;

use crate::glue::Link;
use crate::{Emit, Error, Result, abi};

/// An input tuple that a bolt settles later. Dropping it unsettled fails the tuple.
///
/// It times out if it is held for longer than `message_timeout`; settling it then does nothing.
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// fn execute(waiting: &mut Vec<Held>, out: &mut Output) -> Result {
///     waiting.push(out.hold());
///     if waiting.len() == 100 {
///         out.emit_anchored(waiting.iter(), "a hundred more")?;
///         waiting.drain(..).for_each(Held::ack);
///     }
///     Ok(())
/// }
/// ```
#[must_use = "dropping a held tuple fails it"]
pub struct Held {
    link: Arc<Link>,
    /// `None` once it is settled.
    handle: Option<u64>,
}

impl Held {
    pub(crate) fn new(link: Arc<Link>, handle: u64) -> Self {
        Self { link, handle: Some(handle) }
    }

    /// The tuple is done.
    pub fn ack(self) {
        self.settle(Ok(()));
    }

    /// The tuple is to be tried again.
    pub fn fail(self, reason: impl Display) {
        self.settle(Err(Error::fail(reason)));
    }

    /// The tuple goes to dead letters.
    pub fn reject(self, reason: impl Display) {
        self.settle(Err(Error::reject(reason)));
    }

    /// Settles the tuple as if `execute` had returned this.
    pub fn settle(mut self, outcome: Result) {
        if let Some(handle) = self.handle.take() {
            self.link.settle(handle, outcome);
        }
    }

    /// Restarts the timeout, for instance while an outside service is down.
    pub fn reset_timeout(&self) {
        if let Some(handle) = self.handle {
            self.link.reset_timeout(handle);
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(handle) = self.handle {
            self.link
                .settle(handle, Err(Error::fail("the bolt dropped the tuple without settling it")));
        }
    }
}

/// One of a component's streams, from [`Context::stream`](crate::Context::stream).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stream(pub(crate) u32);

/// A stream's name, or a [`Stream`] that was looked up once.
pub trait StreamName {
    #[doc(hidden)]
    fn index(self, link: &Link) -> u32;
}

impl StreamName for Stream {
    #[inline]
    fn index(self, _: &Link) -> u32 {
        self.0
    }
}

impl StreamName for &str {
    fn index(self, link: &Link) -> u32 {
        link.stream(self).unwrap_or_else(|error| error.raise())
    }
}

/// How to send one tuple. By default: on the default stream, anchored as a plain emit would be.
///
/// ```
/// # use gale_plugin_api::{Route, Stream, prelude::*};
/// fn answer(request: &Held, replies: Stream, task: u32, out: &mut Output) -> Result<Vec<u32>> {
///     out.emit_routed(Route::default().stream(replies).direct(task).anchors([request]), "done")
/// }
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Route {
    pub(crate) stream: Option<Stream>,
    pub(crate) direct_task: u32,
    pub(crate) anchors: Option<Vec<u64>>,
}

impl Route {
    /// On this stream.
    pub fn stream(self, stream: Stream) -> Self {
        Self { stream: Some(stream), ..self }
    }

    /// To the task with this id. The stream must be direct.
    pub fn direct(self, task: u32) -> Self {
        Self { direct_task: task, ..self }
    }

    /// Anchored to these held inputs alone. With none, unanchored.
    pub fn anchors<'h>(self, anchors: impl IntoIterator<Item = &'h Held>) -> Self {
        Self { anchors: Some(anchors.into_iter().filter_map(|held| held.handle).collect()), ..self }
    }
}

/// Emits from a bolt's own threads or async tasks. An emit blocks while its receivers are full.
///
/// ```
/// # use gale_plugin_api::{Emitter, prelude::*};
/// # fn slow_lookup(_: i64) -> &'static str { "" }
/// fn execute(emitter: Emitter, tuple: Tuple, out: &mut Output) -> Result {
///     let (id, held) = (tuple.int("id")?, out.hold());
///     std::thread::spawn(move || {
///         let emitted = emitter.emit_anchored([&held], (id, slow_lookup(id)));
///         held.settle(emitted);
///     });
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Emitter(pub(crate) Arc<Link>);

impl Emitter {
    /// Emits on the default stream a tuple that descends from held inputs.
    pub fn emit_anchored<'h>(
        &self,
        anchors: impl IntoIterator<Item = &'h Held>,
        values: impl Emit,
    ) -> Result {
        self.emit_routed(Route::default().anchors(anchors), values).map(drop)
    }

    /// Routes a tuple, and returns the ids of the tasks that got it.
    pub fn emit_routed(&self, route: Route, values: impl Emit) -> Result<Vec<u32>> {
        self.0.emit(&route, abi::UNANCHORED, 0, values)
    }

    /// Sends to dead letters a tuple that is not in hand: a row that a committer finds bad as it
    /// publishes, or a record that a spout cannot read. `index` is the bolt's input, or the spout's
    /// stream, whose fields it has.
    pub fn reject(&self, index: usize, values: impl Emit, reason: impl Display) -> Result {
        self.0.reject(index as u32, values, &reason.to_string())
    }
}

/// Asks the host to call [`Spout::next_tuple`](crate::Spout::next_tuple) or
/// [`Bolt::woken`](crate::Bolt::woken).
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// # use std::sync::mpsc::{Receiver, sync_channel};
/// # fn wait_for_message() -> String { String::new() }
/// /// The spout empties this channel, then returns `Next::Asleep`.
/// fn listen(context: &Context) -> Receiver<String> {
///     let ((sender, messages), waker) = (sync_channel(1024), context.waker());
///     std::thread::spawn(move || {
///         while sender.send(wait_for_message()).is_ok() {
///             waker.wake();
///         }
///     });
///     messages
/// }
/// ```
#[derive(Clone)]
pub struct Waker(pub(crate) Arc<Link>);

impl Waker {
    /// Asks for the call. Several wakes may share one.
    pub fn wake(&self) {
        self.0.wake();
    }
}
