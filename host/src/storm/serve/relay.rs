//! The port of a served task: it passes emits and acks to Storm, and remembers what is unsettled.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use crossbeam::channel::Sender;
use gale_plugin_api::hosting::{Desk, Emission, Port};
use gale_plugin_api::{Error, Guarantee, Progress, Result, Row, RowBuf, Rows, TaskInfo};
use gale_plugin_api::{Tracking, abi};
use gale_std::multilang::{BoltInput, Emit, Message};
use parking_lot::Mutex;
use serde_json::Value as Json;

use super::values;
use super::wire::ToStorm;
use crate::state::{DeadLetters, Letter};
use crate::storm::END_STREAM;

pub struct Relay {
    pub info: TaskInfo,
    pub storm: Arc<ToStorm>,
    pub book: Mutex<Book>,
    /// Whether the component has asked for a call.
    pub woken: AtomicBool,
    desk: Arc<Desk>,
    /// Gets a bolt's loop to look at the book.
    nudge: Sender<Option<BoltInput<'static>>>,
    dead_letters: DeadLetters,
}

/// A bolt's input tuple. Storm gets its ack when its last owner [releases](Relay::release) it.
pub struct Parent {
    pub id: Json,
    pub input: usize,
    pub source_task: u32,
    pub row: RowBuf,
}

/// One go at a tuple.
#[derive(Clone)]
pub struct Attempt {
    pub parent: Arc<Parent>,
    /// How many have gone wrong before, and how many of those counted.
    pub tries: u32,
    pub failures: u32,
}

#[derive(Default)]
pub struct Book {
    /// The tuple that a bolt is executing.
    pub current: Option<Attempt>,
    pub holds: HashMap<u64, Attempt>,
    /// Held tuples that the bolt has given back.
    pub failed: Vec<(Attempt, Error)>,
    /// A spout's tuples that Storm has not settled, by the ids that it knows them by.
    pub in_flight: BTreeMap<u64, (Tracking, Emit)>,
    /// The last such id, or handle of a hold.
    pub last_number: u64,
}

impl Relay {
    pub fn new(
        info: TaskInfo,
        desk: Arc<Desk>,
        storm: Arc<ToStorm>,
        nudge: Sender<Option<BoltInput<'static>>>,
        dead_letters: PathBuf,
    ) -> Self {
        if info.inputs.is_empty() {
            desk.allow(1);
        }
        let (dead_letters, woken) = (DeadLetters::new(dead_letters), false.into());
        Self { info, storm, book: Mutex::default(), woken, desk, nudge, dead_letters }
    }

    fn is_spout(&self) -> bool {
        self.info.inputs.is_empty()
    }

    /// Sends on what is on the desk. `anchors` gives a bolt's row its parents, by its origin.
    pub fn collect(&self, anchors: impl Fn(u32) -> Vec<Json>) -> Result {
        self.desk.take(|emitted| {
            for (at, row) in emitted.rows.iter().enumerate() {
                let (origin, id) = (emitted.origins[at], emitted.ids[at]);
                self.send(self.emit_of(emitted.stream, row, anchors(origin)), origin, id);
            }
            Ok(emitted.rows.len())
        })
    }

    /// Drops what a failed call left on the desk.
    pub fn discard(&self) -> Result {
        self.desk.take(|emitted| Ok(emitted.rows.len()))
    }

    fn emit_of(&self, stream: usize, row: Row<'_>, anchors: Vec<Json>) -> Emit {
        let stream = Some(self.info.spec.streams[stream].name.clone());
        let (tuple, need_task_ids) = (values::to_storm(row), Some(false));
        Emit { tuple, stream, anchors, need_task_ids, ..Emit::default() }
    }

    fn send(&self, mut emit: Emit, origin: u32, id: u64) {
        let tracking = Tracking::from_abi(origin, id);
        if self.is_spout() && tracking != Tracking::None {
            let mut book = self.book.lock();
            book.last_number += 1;
            let number = book.last_number;
            // With no ackers, Storm would send the ack in the middle of this command.
            emit.id = (self.info.guarantee != Guarantee::AtMostOnce).then(|| number.into());
            book.in_flight.insert(number, (tracking, emit.clone()));
        }
        self.storm.queue(&Message::Emit(emit));
    }

    /// The parent that a bolt's emit with this origin is anchored to.
    pub fn current_anchor(&self, origin: u32) -> Vec<Json> {
        let book = self.book.lock();
        let current = book.current.iter().filter(|_| origin & abi::UNANCHORED == 0);
        current.map(|attempt| attempt.parent.id.clone()).collect()
    }

    /// Tells every task downstream that this one has emitted its last tuple.
    pub fn announce_end(&self) {
        let (tuple, stream) = (vec![self.info.task_id.into()], Some(END_STREAM.into()));
        let emit = Emit { tuple, stream, need_task_ids: Some(false), ..Emit::default() };
        self.storm.queue(&Message::Emit(emit));
    }

    pub fn release(&self, parent: Arc<Parent>) {
        if let Some(Parent { id, .. }) = Arc::into_inner(parent) {
            self.storm.queue(&Message::Ack { id });
        }
    }

    /// Files a dead letter for a row of a bolt's input or a spout's stream, and reports it.
    pub fn bury(&self, index: usize, row: Row<'_>, task: u32, why: &str, attempts: u32) -> Result {
        let info = &self.info;
        let (from, stream, fields) = match (info.inputs.get(index), info.spec.streams.get(index)) {
            (Some(input), _) => (&input.component, &input.stream, &input.fields),
            (None, Some(stream)) => (&info.component, &stream.name, &stream.fields),
            _ => return Err(Error::fatal(format_args!("there is no input number {index}"))),
        };
        let letter = Letter {
            component: info.component.clone(),
            from: from.clone(),
            stream: stream.clone(),
            source_task: task,
            fields: fields.clone(),
            row: RowBuf::of(row),
            reason: why.into(),
            attempts,
        };
        self.dead_letters.append(&[letter]).map_err(|error| Error::fatal(format!("{error:#}")))?;
        let msg = format!("a tuple went to {}: {why}", self.dead_letters.path().display());
        self.storm.say(&Message::Error { msg: msg.into() });
        Ok(())
    }
}

impl Port for Relay {
    /// A bolt's emits stay, since its call may yet fail. A spout's go at once, since it may sleep.
    fn spill(&self) {
        if self.is_spout() {
            // A malformed row is met again, and reported, when the call returns.
            _ = self.collect(|_| Vec::new());
            self.storm.flush();
            self.desk.ask_to_return();
        }
    }

    /// Storm's answer would queue behind a bolt's unread input, so it is not asked for task ids.
    fn emit(&self, emission: Emission<'_>) -> Result<Vec<u32>> {
        let mut anchors = self.current_anchor(emission.origin);
        // The lock keeps the anchors' acks behind this emit.
        let book = (!self.is_spout()).then(|| self.book.lock());
        let held = emission.anchors.iter().filter_map(|hold| book.as_ref()?.holds.get(hold));
        anchors.extend(held.map(|attempt| attempt.parent.id.clone()));
        let emit = self.emit_of(emission.stream, emission.row.row(0), anchors);
        self.send(emit.aimed_at(emission.direct_task), emission.origin, emission.id);
        drop(book);
        self.storm.flush();
        if self.is_spout() {
            self.desk.ask_to_return();
        }
        Ok(emission.direct_task.into_iter().collect())
    }

    fn hold(&self, _: usize) -> u64 {
        let Book { current, holds, last_number, .. } = &mut *self.book.lock();
        *last_number += 1;
        holds.extend(current.clone().map(|attempt| (*last_number, attempt)));
        *last_number
    }

    fn settle(&self, hold: u64, outcome: Result) {
        let mut book = self.book.lock();
        let Some(attempt) = book.holds.remove(&hold) else { return };
        match outcome {
            Ok(()) => self.release(attempt.parent),
            Err(error) => book.failed.push((attempt, error)),
        }
        _ = self.nudge.try_send(None);
    }

    /// Multilang has no such message.
    fn reset_timeout(&self, _: u64) {}

    fn reject(&self, index: usize, rows: Rows<'_>, reason: &str) -> Result {
        rows.iter().try_for_each(|row| self.bury(index, row, self.info.task_id, reason, 1))
    }

    fn wake(&self) {
        self.woken.store(true, Ordering::SeqCst);
        _ = self.nudge.try_send(None);
    }

    /// Partitions serve only event time, which is refused.
    fn add_partition(&self) -> u32 {
        1
    }

    fn report_partition(&self, _: u32, _: Progress) {}

    /// Storm takes only metrics that Java code has registered.
    fn metric(&self, _: &str, _: bool) -> &'static AtomicI64 {
        Box::leak(Box::default())
    }

    /// No transaction is ever repeated.
    fn record_plan(&self, _: u64, _: &str, _: &[u8]) -> Result {
        Ok(())
    }

    fn recall_plan(&self, _: u64, _: &str) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }
}
