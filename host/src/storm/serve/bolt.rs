//! Serves a bolt. Each batch of input is a transaction of this task alone, acked once it commits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, SendTimeoutError, Sender};
use gale_plugin_api::hosting::Event;
use gale_plugin_api::{End, Error, ErrorKind, Result};
use gale_std::multilang::{BoltInput, Message};

use super::relay::{Attempt, Parent, Relay};
use super::wire::{FromStorm, ToStorm};
use super::{Task, is_final, values};
use crate::runtime::backoff::backoff;
use crate::storm::END_STREAM;
use crate::storm::manifest::storm_tick;

const MAX_BATCH: usize = 256;
/// How long a batch may take before its tuples are acked.
const BATCH_TIME: Duration = Duration::from_millis(10);
const HEARTBEAT: Duration = Duration::from_secs(1);
/// The stream of a made-up input that says that the worker has gone.
const GONE: &str = "__gone";

/// A message from Storm, or `None` for a nudge from one of the bolt's threads.
type Input = Option<BoltInput<'static>>;

pub fn channel() -> (Sender<Input>, Receiver<Input>) {
    channel::bounded(MAX_BATCH)
}

/// Reads Storm's messages on a thread of its own, and shows signs of life while the bolt is busy.
pub fn listen(
    mut input: FromStorm,
    storm: Arc<ToStorm>,
    queue: Sender<Input>,
) -> std::io::Result<()> {
    let listener = move || {
        let mut read = || input.read().inspect_err(|error| log::error!("{error}")).ok().flatten();
        while let Some(message) = read() as Input {
            if message.is_heartbeat() {
                storm.say(&Message::Sync);
                continue;
            }
            let mut message = Some(message);
            while let Err(SendTimeoutError::Timeout(back)) = queue.send_timeout(message, HEARTBEAT)
            {
                storm.say(&Message::Sync);
                message = back;
            }
        }
        _ = queue.send(Some(BoltInput { stream: GONE.into(), ..BoltInput::heartbeat() }));
    };
    std::thread::Builder::new().name("from storm".into()).spawn(listener).map(drop)
}

struct Served<'a> {
    task: &'a mut Task,
    relay: Arc<Relay>,
    /// The tuples executed in this transaction.
    batch: Vec<Arc<Parent>>,
    /// Whether the bolt has had a call in this transaction.
    stirred: bool,
    /// Tuples to try again, by when they are due.
    retries: BTreeMap<Instant, Vec<Attempt>>,
    /// Until then, the bolt's outside service is down, and input waits.
    paused_until: Instant,
    /// The tasks upstream that have not announced their end.
    upstream: BTreeSet<u32>,
    ended: bool,
}

pub fn serve(task: &mut Task, inbox: &Receiver<Input>) -> Result {
    let (relay, flush_period) = (task.relay.clone(), task.checkpoint_interval);
    let info = &relay.info;
    let sources = info.components.iter();
    let sources = sources.filter(|it| info.inputs.iter().any(|input| input.component == it.name));
    let mut bolt = Served {
        task,
        relay: relay.clone(),
        batch: Vec::new(),
        stirred: false,
        retries: BTreeMap::new(),
        paused_until: Instant::now(),
        upstream: sources.flat_map(|source| source.tasks.clone()).collect(),
        ended: false,
    };
    let own_tick = info.tick.filter(|&tick| storm_tick(Some(tick)).is_none());
    let ticks = own_tick.map_or_else(channel::never, |period| channel::tick(period.0));
    let flushes = channel::tick(flush_period);
    bolt.notify(Event::Activate)?;
    loop {
        let retry = bolt.retries.keys().next().map_or_else(channel::never, |&due| channel::at(due));
        let paused = channel::never();
        let inbox = if Instant::now() < bolt.paused_until { &paused } else { inbox };
        channel::select! {
            recv(inbox) -> first => {
                let start = Instant::now();
                for input in first.into_iter().chain(inbox.try_iter().take(MAX_BATCH)).flatten() {
                    if input.stream == GONE {
                        return bolt.notify(Event::Deactivate);
                    }
                    bolt.receive(input)?;
                    if start.elapsed() > BATCH_TIME || start < bolt.paused_until {
                        break;
                    }
                }
            }
            recv(retry) -> _ => {
                let due = bolt.retries.pop_first().into_iter().flat_map(|(_, attempts)| attempts);
                due.into_iter().try_for_each(|attempt| bolt.execute(attempt))?;
            }
            recv(ticks) -> _ => bolt.notify(Event::Tick)?,
            recv(flushes) -> _ => {
                if !relay.book.lock().holds.is_empty() {
                    bolt.notify(Event::Flush)?;
                }
            }
        }
        bolt.catch_up()?;
    }
}

impl Served<'_> {
    fn receive(&mut self, message: BoltInput<'static>) -> Result {
        let (id, source_task) = (message.id.as_ref().into(), message.task as u32);
        if message.is_tick() {
            self.notify(Event::Tick)?;
        } else if message.stream == END_STREAM {
            self.upstream.remove(&source_task);
        } else if !self.ended {
            let inputs = &self.relay.info.inputs;
            let source = (message.comp.as_deref().unwrap_or_default(), &*message.stream);
            let input = (inputs.iter().position(|it| (&*it.component, &*it.stream) == source))
                .ok_or_else(|| Error::fatal(format_args!("{source:?} is none of its inputs")))?;
            let row = values::from_storm(message.tuple, inputs[input].fields.len())?;
            let parent = Arc::new(Parent { id, input, source_task, row });
            return self.execute(Attempt { parent, tries: 0, failures: 0 });
        }
        // A tuple after the end comes from a spout that a new worker has started over.
        self.relay.storm.queue(&Message::Ack { id });
        Ok(())
    }

    fn execute(&mut self, attempt: Attempt) -> Result {
        let (relay, parent) = (&self.relay, &attempt.parent);
        let first_hold = {
            let mut book = relay.book.lock();
            book.current = Some(attempt.clone());
            book.last_number + 1
        };
        let outcome = self
            .task
            .instance
            .execute(parent.input, parent.source_task, parent.row.rows(), 0)
            .outcome;
        match outcome {
            Ok(()) => relay.collect(|origin| relay.current_anchor(origin))?,
            Err(_) => relay.discard()?,
        }
        let mut book = relay.book.lock();
        (book.current, self.stirred) = (None, true);
        match outcome {
            Ok(()) => self.batch.push(attempt.parent),
            Err(error) => {
                // The error speaks for the tuple, rather than a handle that the call made.
                book.holds.retain(|&hold, _| hold < first_hold);
                book.failed.retain(|(other, _)| !Arc::ptr_eq(&other.parent, parent));
                drop(book);
                self.deal_with(attempt, &error)?;
            }
        }
        Ok(())
    }

    fn deal_with(&mut self, mut attempt: Attempt, error: &Error) -> Result {
        if is_final(error) {
            return Err(error.clone());
        }
        attempt.tries += 1;
        attempt.failures += u32::from(error.kind() != ErrorKind::Wait);
        if error.kind() == ErrorKind::Reject || attempt.failures >= self.relay.info.max_attempts {
            let Parent { input, source_task, row, .. } = &*attempt.parent;
            let (row, reason) = (row.rows().row(0), error.to_string());
            self.relay.bury(*input, row, *source_task, &reason, attempt.failures)?;
            self.relay.release(attempt.parent);
            return Ok(());
        }
        log::warn!("a tuple will be tried again: {error}");
        let due = Instant::now() + backoff(attempt.tries);
        if error.kind() == ErrorKind::Wait {
            self.paused_until = due;
        }
        self.retries.entry(due).or_default().push(attempt);
        Ok(())
    }

    /// What the bolt emits here may come of any tuple in the batch.
    fn notify(&mut self, event: Event) -> Result {
        if self.ended {
            return Ok(());
        }
        let relay = &self.relay;
        self.stirred = true;
        self.task.insist(|bolt| bolt.notify(event).inspect_err(|_| _ = relay.discard()))?;
        relay.collect(|_| self.batch.iter().map(|parent| parent.id.clone()).collect())
    }

    /// Does all that waits for the end of a batch.
    fn catch_up(&mut self) -> Result {
        if !self.batch.is_empty() {
            self.notify(Event::BeforeAck)?;
        }
        if self.relay.woken.swap(false, Ordering::SeqCst) {
            self.notify(Event::Woken)?;
        }
        if self.stirred {
            self.notify(Event::Marker)?;
            self.commit()?;
        }
        let (failed, holds) = {
            let mut book = self.relay.book.lock();
            (std::mem::take(&mut book.failed), book.holds.len())
        };
        failed.into_iter().try_for_each(|(attempt, error)| self.deal_with(attempt, &error))?;
        if !self.ended && self.upstream.is_empty() && self.retries.is_empty() && holds == 0 {
            self.notify(Event::End(End::Finished))?;
            self.commit()?;
            self.relay.announce_end();
            self.ended = true;
        }
        self.relay.storm.flush();
        Ok(())
    }

    fn commit(&mut self) -> Result {
        self.notify(Event::FinishBatch)?;
        let (transaction, index) = (self.task.instance.transaction.id, self.relay.info.task_index);
        let staged = self.task.insist(|bolt| bolt.stage())?;
        if !staged.is_empty() {
            self.task.insist(|bolt| bolt.commit(transaction, index as u32, &staged))?;
        }
        self.task.instance.transaction.id += 1;
        self.batch.drain(..).for_each(|parent| self.relay.release(parent));
        self.stirred = false;
        Ok(())
    }
}
