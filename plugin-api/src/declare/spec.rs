//! What a component says about itself, given its config and inputs.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::DEFAULT_STREAM;
use crate::Period;

/// A component's outputs and needs. The host checks a topology against these before anything opens.
///
/// ```
/// # use gale_plugin_api::Spec;
/// let counter = Spec::emits(["word", "count"]).keyed_by(["word"]).managed();
/// let parser = Spec::emits(["status"]).stream("skipped", ["line"]).stateless();
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[must_use]
#[allow(missing_docs)] // Each field is explained by the method that sets it.
pub struct Spec {
    pub streams: Vec<StreamSpec>,
    /// One list of fields for all inputs, or one for each.
    pub key: Vec<Vec<String>>,
    pub memory: Memory,
    pub state_shape: String,
    pub tick: Option<Period>,
    pub max_parallelism: Option<usize>,
    pub source: Source,
    pub finite_input: Option<String>,
    pub shared: bool,
    pub delivery: Delivery,
    pub buffers_input: bool,
    pub event_time: Option<EventTimeSpec>,
    pub combiner: Option<String>,
    pub serves: Option<FunctionSpec>,
    pub replies: bool,
    pub queries: Option<QuerySpec>,
}

/// One output stream.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StreamSpec {
    /// Its name.
    pub name: String,
    /// Its fields, in order.
    pub fields: Vec<String>,
    /// Whether each emit names the task that gets it.
    #[serde(default)]
    pub direct: bool,
}

impl StreamSpec {
    pub(crate) fn wrong_arity(&self, emitted: usize) -> crate::Error {
        let Self { name, fields, .. } = self;
        crate::Error::fatal(format_args!(
            "emitted {emitted} fields on the stream `{name}`, which declares {}: {fields:?}",
            fields.len()
        ))
    }
}

/// What a component remembers between tuples.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Memory {
    /// Things in its own memory, which no checkpoint sees, or tuples that `flush` does not release.
    #[default]
    Unmanaged,
    /// Nothing that outlasts a marker.
    Stateless,
    /// Only what it keeps in [`State`](crate::State).
    Managed,
}

/// What a spout does after a restart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// It starts over, or goes on with whatever comes.
    #[default]
    Forgetful,
    /// Its outside service delivers again what was not acked.
    Redelivering,
    /// It goes on from its saved [`Positions`](crate::Positions). A repeated transaction may hold
    /// other tuples than before (Storm's opaque spout).
    Rewinding,
    /// As `Rewinding`, and a repeated transaction holds the same tuples.
    Transactional,
}

/// What a bolt promises about its writes to the outside world.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delivery {
    /// A restart may repeat them.
    #[default]
    Repeatable,
    /// They are shown, not kept, so a run over finite input that has made some starts over.
    Printed,
    /// It undoes those made after the checkpoint that it is restored from.
    Undoable,
    /// It makes them only in [`Bolt::commit`](crate::Bolt::commit), once for each transaction.
    Committed,
    /// It makes them in `finish_batch`, and skips a transaction that it has seen. That is exact
    /// only if every spout is [`Source::Transactional`].
    Transactional,
    /// It makes them in `finish_batch`, and redoes a transaction that it has seen.
    Opaque,
}

/// How the host works out a bolt's event time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EventTimeSpec {
    /// The field with each tuple's time: one for all inputs, or one for each.
    pub fields: Vec<String>,
    /// How far time stays behind the newest tuples.
    pub lag: Period,
    /// How long a partition that has caught up must be silent before time stops waiting for it.
    pub idle: Period,
}

/// A function that can be called from outside the topology: Storm's DRPC.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FunctionSpec {
    /// What callers ask for.
    pub name: String,
    /// How long a caller waits for the reply.
    pub timeout: Period,
    /// Whether it can be called over HTTP without the token.
    #[serde(default)]
    pub public: bool,
}

/// The state that a bolt reads.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct QuerySpec {
    /// The bolt that keeps it.
    pub component: String,
    /// The reader's fields that make up a key of that bolt.
    pub key: Vec<String>,
}

fn names(names: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| name.as_ref().to_owned()).collect()
}

impl Spec {
    /// A component with no output streams.
    pub fn sink() -> Self {
        Self::default()
    }

    /// A component whose default stream has these fields.
    pub fn emits(fields: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self::default().stream(DEFAULT_STREAM, fields)
    }

    /// Adds a named stream.
    pub fn stream(mut self, name: &str, fields: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.streams.push(StreamSpec { name: name.into(), fields: names(fields), direct: false });
        self
    }

    /// Adds a stream on which each emit names the task that gets it.
    pub fn direct_stream(
        mut self,
        name: &str,
        fields: impl IntoIterator<Item: AsRef<str>>,
    ) -> Self {
        self.streams.push(StreamSpec { name: name.into(), fields: names(fields), direct: true });
        self
    }

    /// Tuples that agree in these fields must reach the same task; with no fields, all must.
    /// Call it once for all inputs, or once for each.
    pub fn keyed_by(mut self, fields: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.key.push(names(fields));
        self
    }

    /// See [`Memory::Stateless`].
    pub fn stateless(self) -> Self {
        Self { memory: Memory::Stateless, ..self }
    }

    /// See [`Memory::Managed`].
    pub fn managed(self) -> Self {
        Self { memory: Memory::Managed, ..self }
    }

    /// Whatever gives the saved state its meaning, such as the aggregates that it holds. State saved
    /// under another shape is refused. Users see this text, and it is stored, so keep secrets out.
    pub fn state_shape(self, shape: impl Into<String>) -> Self {
        Self { state_shape: shape.into(), ..self }
    }

    /// The bolt's tick period, unless the topology sets one for it.
    pub fn tick(self, period: Duration) -> Self {
        Self { tick: Some(Period(period)), ..self }
    }

    /// The most tasks that can share its work.
    pub fn max_parallelism(self, tasks: usize) -> Self {
        Self { max_parallelism: Some(tasks), ..self }
    }

    /// What the spout does after a restart. One that rewinds has managed state.
    pub fn source(self, source: Source) -> Self {
        let rewinds = matches!(source, Source::Rewinding | Source::Transactional);
        Self { source, memory: if rewinds { Memory::Managed } else { self.memory }, ..self }
    }

    /// The spout's input ends. Runs whose `input` differs keep separate checkpoints.
    pub fn finite(self, input: impl Into<String>) -> Self {
        Self { finite_input: Some(input.into()), ..self }
    }

    /// Other hosts may take over parts of the spout's input, unless it runs under exactly-once or
    /// [feeds state](crate::TaskInfo::feeds_state). A sink's writes alone then do not make
    /// exactly-once the default.
    pub fn shared(self) -> Self {
        Self { shared: true, ..self }
    }

    /// What the bolt promises about its writes.
    pub fn delivery(self, delivery: Delivery) -> Self {
        Self { delivery, ..self }
    }

    /// The committer keeps a copy of its input until it is staged. Under exactly-once, the host then
    /// ends a transaction early rather than let that grow large.
    pub fn buffers_input(self) -> Self {
        Self { buffers_input: true, ..self }
    }

    /// The host follows the times in these fields, and calls [`Bolt::advance`](crate::Bolt::advance).
    pub fn event_time(
        self,
        fields: impl IntoIterator<Item: AsRef<str>>,
        lag: Duration,
        idle: Duration,
    ) -> Self {
        let spec = EventTimeSpec { fields: names(fields), lag: Period(lag), idle: Period(idle) };
        Self { event_time: Some(spec), ..self }
    }

    /// Another bolt of this plugin that the host may run before the shuffle, with the same config,
    /// to send fewer tuples. This bolt is then declared again, with a [combined](super::Input::combined) input.
    pub fn combiner(self, bolt: &str) -> Self {
        Self { combiner: Some(bolt.into()), ..self }
    }

    /// The spout starts a function. It has one task and one stream of one field, on which the host
    /// emits each call's arguments as a batch of their own; `next_tuple` is never called.
    pub fn serves(self, function: FunctionSpec) -> Self {
        Self { serves: Some(function), ..self }.max_parallelism(1)
    }

    /// The bolt ends a function. It has one task, and what it [stages](crate::Bolt::stage) after
    /// each request's batch is the text that the caller gets.
    pub fn replies(self) -> Self {
        Self { replies: true, ..self }.max_parallelism(1)
    }

    /// The bolt, which is part of a function, [reads](crate::Output::query) the state of the bolt of
    /// this name. These fields of its input stand for that bolt's key.
    pub fn queries(self, component: &str, key: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self { queries: Some(QuerySpec { component: component.into(), key: names(key) }), ..self }
    }

    /// The key's fields in this input, if it has a key.
    pub fn key_of(&self, input: usize) -> Option<&[String]> {
        self.key.get(input).or(self.key.first()).map(Vec::as_slice)
    }
}

impl EventTimeSpec {
    /// The time field of this input.
    pub fn field_of(&self, input: usize) -> Option<&str> {
        self.fields.get(input).or(self.fields.first()).map(String::as_str)
    }
}
