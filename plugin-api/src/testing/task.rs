//! What a spout and a bolt under test have in common.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::recorder::{PATIENCE, Record, Recorder};
use super::setup::Recipe;
use super::{Sent, Tuples};
use crate::hosting::{Desk, Event, Instance, Kind, Sections};
use crate::{
    DEFAULT_STREAM, Emit, Error, ErrorKind, Key, KeyRef, Result, Spec, Stored, Timestamp,
    Transaction, did_you_mean,
};

/// A running component. [`TestBolt`](super::TestBolt) and [`TestSpout`](super::TestSpout)
/// dereference to it.
///
/// A method that reports what happened, such as [`emitted`](Self::emitted), reports it once: the
/// next call gives only what is new.
pub struct TestTask {
    /// `None` once it has closed.
    instance: Option<Instance>,
    pub(super) recorder: Arc<Recorder>,
    pub(super) recipe: Recipe,
    kind: Kind,
    transaction: Transaction,
}

impl TestTask {
    pub(super) fn open(mut recipe: Recipe, kind: Kind) -> Result<Self> {
        recipe.complete()?;
        let transaction = Transaction { run: recipe.info.run_id, id: 1, attempt: 0 };
        let recorder = new_recorder(&recipe, kind);
        let mut task = Self { instance: None, recorder, recipe, kind, transaction };
        task.start()?;
        Ok(task)
    }

    fn start(&mut self) -> Result {
        let Recipe { plugin, name, info, clock, saved } = &self.recipe;
        let (desk, port) = (self.recorder.desk.clone(), self.recorder.clone());
        self.instance = Some(Instance::open(*plugin, name, info, saved, *clock, desk, port)?);
        self.activate()
    }

    /// Opens another instance at the last checkpoint. Only the journal outlasts the old one.
    pub(super) fn reopen(&mut self) -> Result {
        self.instance = None;
        let journal = std::mem::take(&mut self.recorder.record().journal);
        self.recorder = new_recorder(&self.recipe, self.kind);
        self.recorder.record().journal = journal;
        self.transaction.attempt += 1;
        self.start()
    }

    /// What it declared.
    pub fn spec(&self) -> &Spec {
        &self.recipe.info.spec
    }

    /// What it has emitted on the default stream.
    #[track_caller]
    pub fn emitted(&mut self) -> Tuples {
        self.emitted_on(DEFAULT_STREAM)
    }

    /// What it has emitted on this stream.
    ///
    /// # Panics
    /// If it declares no such stream.
    #[track_caller]
    pub fn emitted_on(&mut self, stream: &str) -> Tuples {
        let mut names = self.spec().streams.iter().map(|stream| &stream.name);
        let hint = did_you_mean(stream, names.clone());
        assert!(names.any(|name| name == stream), "the stream `{stream}` is not declared{hint}");
        let sent = &mut self.recorder.record().sent;
        sent.extract_if(.., |sent| sent.stream == stream).map(|sent| sent.values).collect()
    }

    /// What it has emitted on any stream, with anchors, message ids and direct tasks.
    pub fn sent(&mut self) -> Vec<Sent> {
        std::mem::take(&mut self.recorder.record().sent)
    }

    /// The tuples that it has sent to dead letters.
    pub fn rejected(&mut self) -> Tuples {
        self.take_settled(|error| error == Some(ErrorKind::Reject))
    }

    /// The tuples that it has failed or rejected, each with its error.
    pub fn errors(&mut self) -> Vec<(Vec<crate::Value>, Error)> {
        let settled = &mut self.recorder.record().settled;
        let errors = settled.extract_if(.., |(_, outcome)| outcome.is_err());
        errors.filter_map(|(tuple, outcome)| Some((tuple, outcome.err()?))).collect()
    }

    pub(super) fn take_settled(&mut self, wanted: impl Fn(Option<ErrorKind>) -> bool) -> Tuples {
        let settled = &mut self.recorder.record().settled;
        let taken =
            settled.extract_if(.., |(_, outcome)| wanted(outcome.as_ref().err().map(Error::kind)));
        taken.map(|(tuple, _)| tuple).collect()
    }

    /// The value of a counter or gauge, if it declared one of this name.
    pub fn metric(&self, name: &str) -> Option<i64> {
        self.recorder.record().metrics.get(name).map(|value| value.load(Ordering::Relaxed))
    }

    /// The value that a managed state has now for this key. The key of a position is its part's
    /// name, and that of a task's state is the task's index.
    pub fn state<V: Stored>(&mut self, name: &str, key: impl Emit) -> Result<Option<V>> {
        let stored = self.entries(name)?.remove(&Key::new(key));
        let value = stored.map(|bytes| rmp_serde::from_slice::<(Option<i64>, V)>(&bytes));
        Ok(value.transpose()?.map(|(_, value)| value))
    }

    /// The keys that a managed state has now, sorted.
    pub fn state_keys(&mut self, name: &str) -> Result<Tuples> {
        Ok(self.entries(name)?.into_keys().collect::<Tuples>().sorted())
    }

    fn entries(&mut self, name: &str) -> Result<BTreeMap<Key, Vec<u8>>> {
        let snapshot = self.call(|instance| instance.snapshot(true))?;
        let sections = Sections::new(&snapshot).collect::<Result<Vec<_>>>()?;
        if sections.iter().all(|section| section.name != name) {
            let hint = did_you_mean(name, sections.iter().map(|section| section.name));
            return Err(Error::fatal(format_args!("there is no state `{name}`{hint}")));
        }
        let changes = sections.iter().filter(|section| section.name == name);
        changes
            .flat_map(|section| section.changes)
            .filter(|change| !change.as_ref().is_ok_and(|it| it.value.is_empty()))
            .map(|change| change.map(|it| (Key::new(KeyRef::from_stored(it.key)), it.value.into())))
            .collect()
    }

    /// Its state as of the last `finish_batch`, for [`Setup::restore`](super::Setup::restore).
    pub fn saved(&self) -> &[u8] {
        &self.recipe.saved
    }

    /// Takes the checkpoint that ends a transaction, and returns that transaction's id.
    pub(super) fn save(&mut self) -> Result<u64> {
        let changes = self.call(|instance| instance.snapshot(false))?;
        self.recipe.saved.extend(changes);
        let id = self.transaction.id;
        (self.transaction.id, self.transaction.attempt) = (id + 1, 0);
        Ok(id)
    }

    /// The transaction that the next call belongs to. The first has id 1.
    pub fn transaction(&self) -> Transaction {
        self.transaction
    }

    /// The time that it sees.
    pub fn now(&self) -> Timestamp {
        self.recipe.clock
    }

    /// Sets the clock, and makes no call.
    pub fn set_clock(&mut self, now: Timestamp) {
        self.recipe.clock = now;
    }

    /// Resumes it. It is active once it has opened.
    pub fn activate(&mut self) -> Result {
        self.notify(Event::Activate)
    }

    /// Pauses it.
    pub fn deactivate(&mut self) -> Result {
        self.notify(Event::Deactivate)
    }

    /// Makes its last call, as dropping it does, and returns how that went.
    pub fn close(&mut self) -> Result {
        self.instance.take().map_or(Ok(()), Instance::close)
    }

    /// Makes any one call to `notify`, for an order of events that no other method gives.
    pub fn notify(&mut self, event: Event) -> Result {
        self.call(|instance| instance.notify(event))
    }

    /// Makes any call at all, at the test's time and in its transaction.
    pub fn call<T>(&mut self, call: impl FnOnce(&mut Instance) -> Result<T>) -> Result<T> {
        let instance = self.instance.as_mut().ok_or_else(|| Error::fatal("it has closed"))?;
        (instance.clock, instance.transaction) = (Some(self.recipe.clock), self.transaction);
        let outcome = call(instance);
        self.recorder.collect().and(outcome)
    }

    /// Waits for the component's own threads.
    pub(super) fn wait(&self, what: &str, done: impl Fn(&Record) -> bool) -> Result {
        let in_time = self.recorder.wait(PATIENCE, done);
        in_time
            .then_some(())
            .ok_or_else(|| Error::fatal(format_args!("gave up waiting for {what}")))
    }

    pub(super) fn take_wake(&self) -> bool {
        std::mem::take(&mut self.recorder.record().woken)
    }
}

fn new_recorder(recipe: &Recipe, kind: Kind) -> Arc<Recorder> {
    let desk = Arc::new(Desk::new(recipe.plugin, &recipe.info.spec));
    Arc::new(Recorder::new(desk, kind, recipe.info.spec.streams.clone()))
}

/// Gives a kind of task the common methods, and a `Debug` so that `open().unwrap_err()` compiles.
macro_rules! extends_task {
    ($kind:ty) => {
        impl std::ops::Deref for $kind {
            type Target = TestTask;

            fn deref(&self) -> &TestTask {
                &self.task
            }
        }

        impl std::ops::DerefMut for $kind {
            fn deref_mut(&mut self) -> &mut TestTask {
                &mut self.task
            }
        }

        impl std::fmt::Debug for $kind {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_tuple(stringify!($kind)).field(&self.task.recipe.name).finish()
            }
        }
    };
}
pub(super) use extends_task;
