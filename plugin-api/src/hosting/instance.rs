//! A running component, with a safe method for each call.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::callbacks::Attachment;
use super::plugin::required;
use super::port::Unplugged;
use super::{Desk, Plugin, Port};
use crate::abi::extensions::{GroupingExtension, LookupExtension, StateExtension};
use crate::abi::{self, Bytes, Reply, Status};
use crate::glue::gate::ask;
use crate::{End, Error, EventTime, Next, Result, Rows, Spec, TaskInfo, Timestamp, Transaction};

/// One task's instance of a component. Dropping it closes it.
pub struct Instance {
    plugin: Plugin,
    /// Shared, because the plugin's threads reach it through the task.
    attachment: Arc<Attachment>,
    widths: Vec<usize>,
    open: bool,
    /// The transaction that the following calls belong to.
    pub transaction: Transaction,
    /// The time that the following calls see, in place of the system's.
    pub clock: Option<Timestamp>,
}

/// Something to tell an instance. Each is explained by its [`abi`] constant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[allow(missing_docs)]
pub enum Event {
    Activate,
    Deactivate,
    Tick,
    BeforeAck,
    Flush,
    Marker,
    FinishBatch,
    Advance(EventTime),
    End(End),
    Woken,
    Committed(u64),
}

impl Event {
    fn to_abi(self) -> abi::Event {
        let (kind, flag, number) = match self {
            Self::Activate => (abi::EVENT_ACTIVATE, false, 0),
            Self::Deactivate => (abi::EVENT_DEACTIVATE, false, 0),
            Self::Tick => (abi::EVENT_TICK, false, 0),
            Self::BeforeAck => (abi::EVENT_BEFORE_ACK, false, 0),
            Self::Flush => (abi::EVENT_FLUSH, false, 0),
            Self::Marker => (abi::EVENT_MARKER, false, 0),
            Self::FinishBatch => (abi::EVENT_FINISH_BATCH, false, 0),
            Self::Advance(time) => (abi::EVENT_ADVANCE, time.quiet, time.time.micros()),
            Self::End(end) => (abi::EVENT_END, end == End::Suspended, 0),
            Self::Woken => (abi::EVENT_WOKEN, false, 0),
            Self::Committed(transaction) => (abi::EVENT_COMMITTED, false, transaction as i64),
        };
        abi::Event { kind, flag: flag.into(), number }
    }
}

/// How far a bolt got with a batch.
#[derive(Debug)]
pub struct Executed {
    /// The first row that it has not finished.
    pub cursor: usize,
    /// What went wrong with that row.
    pub outcome: Result,
    /// Whether that row had changed managed state.
    pub wrote_state: bool,
}

impl Executed {
    /// What a bolt said of these rows, or a fatal error if that is impossible.
    pub fn checked(
        rows: std::ops::Range<usize>,
        cursor: usize,
        outcome: Result,
        wrote_state: bool,
    ) -> Self {
        let possible = if outcome.is_ok() { rows.start + 1..rows.end + 1 } else { rows.clone() };
        if possible.contains(&cursor) {
            return Self { cursor, outcome, wrote_state };
        }
        let fault = format!("`execute` left its cursor at {cursor}, not within {possible:?}");
        Self { cursor: rows.start, outcome: Err(Error::fatal(fault)), wrote_state }
    }
}

impl Instance {
    /// Opens a component at `now`, with the state that it saved.
    ///
    /// # Panics
    /// If the desk has had another instance, or was made for another plugin.
    pub fn open(
        plugin: Plugin,
        component: &str,
        info: &TaskInfo,
        state: &[u8],
        now: Timestamp,
        desk: Arc<Desk>,
        port: Arc<dyn Port>,
    ) -> Result<Self> {
        assert!(desk.claim() && desk.trust == plugin.trust, "a desk serves one instance");
        let open = required(plugin.table.open, "open")?;
        let mut instance = Self {
            plugin,
            attachment: Arc::new(Attachment { desk, port }),
            widths: info.inputs.iter().map(|input| input.fields.len()).collect(),
            open: false,
            transaction: Transaction::default(),
            clock: Some(now),
        };
        let task = instance.desk().task();
        // SAFETY: nothing else uses the task yet.
        unsafe {
            (*task).port = Arc::as_ptr(&instance.attachment).cast();
            (*task).outputs = instance.desk().outputs();
        }
        let info = serde_json::to_vec(info)?;
        let (component, info, state) =
            (Bytes::new(component), Bytes::new(&info), Bytes::new(state));
        // SAFETY: the arguments outlive the call, and the task outlives the instance.
        instance.call(|task, reply| unsafe { open(task, component, info, state, reply) })?;
        (instance.open, instance.clock) = (true, None);
        Ok(instance)
    }

    /// Opens a grouping, given the receiving bolt's `info` with only the one input.
    pub fn open_grouping(plugin: Plugin, name: &str, mut info: TaskInfo) -> Result<Self> {
        info.spec = Spec::sink();
        let desk = Arc::new(Desk::new(plugin, &info.spec));
        Self::open(plugin, name, &info, &[], Timestamp::now(), desk, Arc::new(Unplugged))
    }

    /// Asks a spout for tuples.
    pub fn next_tuples(&mut self) -> Result<Next> {
        let (function, mut next) =
            (required(self.plugin.table.next, "next")?, abi::Next::default());
        // SAFETY: the instance is open.
        self.call(|task, reply| unsafe { function(task, &mut next, reply) })?;
        Ok(Next::from_abi(next))
    }

    /// Tells a spout that these message ids were acked, or failed.
    pub fn settled(&mut self, ids: &[u64], acked: bool) -> Result {
        let Some(settled) = self.plugin.table.settled else { return Ok(()) };
        let verdict = if acked { abi::OK } else { abi::FAIL };
        // SAFETY: the instance is open, and the ids outlive the call.
        self.call(|task, reply| unsafe { settled(task, ids.as_ptr(), ids.len(), verdict, reply) })
            .map(drop)
    }

    /// Runs a bolt on the rows from number `from` on.
    pub fn execute(
        &mut self,
        input: usize,
        source_task: u32,
        rows: Rows<'_>,
        from: usize,
    ) -> Executed {
        let (batch, task) = (self.lend(input, source_task, rows), self.desk().task());
        self.desk().start_at(from);
        self.desk().input_rows.store(rows.len(), Ordering::Relaxed);
        // SAFETY: no call is under way.
        unsafe { (*task).wrote_state = 0 };
        let outcome = required(self.plugin.table.execute, "execute").and_then(|execute| {
            // SAFETY: the instance is open, and the rows outlive the call.
            self.call(|task, reply| unsafe { execute(task, &batch, reply) }).map(drop)
        });
        // SAFETY: no call is under way.
        let (cursor, wrote_state) = (self.desk().cursor(), unsafe { (*task).wrote_state } != 0);
        Executed::checked(from..rows.len(), cursor, outcome, wrote_state)
    }

    /// Asks a grouping where rows go: a row's number and a task's index for each delivery.
    pub fn choose(&mut self, source_task: u32, rows: Rows<'_>) -> Result<Vec<(u32, u32)>> {
        let choose = required(self.plugin.extension::<GroupingExtension>(), "choose")?.choose;
        let batch = self.lend(0, source_task, rows);
        // SAFETY: the instance is open, and the rows outlive the call.
        let deliveries = self.call(|task, reply| unsafe { choose(task, &batch, reply) })?;
        let pairs = deliveries.as_chunks::<4>().0.as_chunks().0.iter();
        Ok(pairs
            .map(|&[row, index]| (u32::from_le_bytes(row), u32::from_le_bytes(index)))
            .collect())
    }

    /// Tells the instance of an event.
    pub fn notify(&mut self, event: Event) -> Result {
        let Some(notify) = self.plugin.table.notify else { return Ok(()) };
        // SAFETY: the instance is open.
        self.call(|task, reply| unsafe { notify(task, event.to_abi(), reply) }).map(drop)
    }

    /// Its managed state: all of it, or what changed since changes were last asked for.
    pub fn snapshot(&mut self, full: bool) -> Result<Vec<u8>> {
        // SAFETY: the instance is open.
        self.call_state(|state, task, reply| unsafe { (state.snapshot)(task, full.into(), reply) })
    }

    /// The encoded value that a bolt has for each of these [keys](super::unpack_keys).
    pub fn look_up(&mut self, keys: &[u8]) -> Result<Vec<u8>> {
        let look_up = required(self.plugin.extension::<LookupExtension>(), "look_up")?.look_up;
        // SAFETY: the instance is open, and the keys outlive the call.
        self.call(|task, reply| unsafe { look_up(task, Bytes::new(keys), reply) })
    }

    /// What a committer will publish for the transaction that just finished.
    pub fn stage(&mut self) -> Result<Vec<u8>> {
        // SAFETY: the instance is open.
        self.call_state(|state, task, reply| unsafe { (state.stage)(task, reply) })
    }

    /// Has a committer publish what was staged.
    pub fn commit(&mut self, transaction: u64, staged_by: u32, staged: &[u8]) -> Result {
        let staged = Bytes::new(staged);
        // SAFETY: the instance is open, and the bytes outlive the call.
        self.call_state(|state, task, reply| unsafe {
            (state.commit)(task, transaction, staged_by, staged, reply)
        })
        .map(drop)
    }

    /// Makes the last call.
    pub fn close(mut self) -> Result {
        self.close_once()
    }

    fn close_once(&mut self) -> Result {
        let Some(close) = self.plugin.table.close.filter(|_| std::mem::take(&mut self.open)) else {
            return Ok(());
        };
        // SAFETY: the instance was open, and gets no call after this one.
        self.call(|task, reply| unsafe { close(task, reply) }).map(drop)
    }

    fn desk(&self) -> &Desk {
        &self.attachment.desk
    }

    /// A C bolt indexes cells by the fields that it was told of, so the width must be that.
    fn lend(&self, input: usize, source_task: u32, rows: Rows<'_>) -> abi::Batch {
        assert_eq!(
            self.widths.get(input),
            Some(&rows.width()),
            "the rows are not of input {input}"
        );
        rows.to_abi(input as u32, source_task)
    }

    fn call_state(
        &mut self,
        call: impl FnOnce(&StateExtension, *mut abi::Task, Reply) -> Status,
    ) -> Result<Vec<u8>> {
        let Some(state) = self.plugin.extension() else { return Ok(Vec::new()) };
        self.call(|task, reply| call(state, task, reply))
    }

    fn call(&mut self, call: impl FnOnce(*mut abi::Task, Reply) -> Status) -> Result<Vec<u8>> {
        let task = self.desk().task();
        // SAFETY: `&mut self` means that no call is under way.
        unsafe {
            self.desk().make_room();
            (*task).should_return.store(0, Ordering::Relaxed);
            (*task).now = self.clock.unwrap_or_else(Timestamp::now).micros();
            ((*task).transaction, (*task).attempt) =
                (self.transaction.id, self.transaction.attempt);
        }
        ask(|reply| call(task, reply))
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Err(error) = self.close_once() {
            log::warn!("closing: {error}");
        }
    }
}
