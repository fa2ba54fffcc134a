//! What is said after the handshake.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// What a child says.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Message {
    Emit(Emit),
    /// A bolt is done with a tuple.
    Ack {
        id: Value,
    },
    /// A bolt gives a tuple back.
    Fail {
        id: Value,
    },
    /// A record at a level from 0, trace, to 4, error.
    Log {
        msg: Value,
        level: Option<u8>,
    },
    /// Trouble that the child may survive.
    Error {
        msg: Value,
    },
    /// An update to a metric that the parent has declared.
    Metrics {
        name: String,
        #[serde(default)]
        params: Value,
    },
    /// A spout is done with a command, or a bolt has read a heartbeat.
    Sync,
    #[serde(other)]
    Unknown,
}

/// A tuple from a child.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Emit {
    /// Its values.
    pub tuple: Vec<Value>,
    /// Its stream, if not the default one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream: Option<String>,
    /// The task to send it to. Storm reads 0 as none, and uses only the low 32 bits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<u64>,
    /// Whether to answer with the tasks that got it. Only `false` means no.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub need_task_ids: Option<bool>,
    /// A spout's message id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    /// The ids of the tuples that it descends from.
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub anchors: Vec<Value>,
}

impl Emit {
    /// The task that a direct emit names.
    pub fn direct_task(&self) -> Option<u32> {
        self.task.filter(|&task| task != 0).map(|task| task as u32)
    }

    /// Makes it a direct emit, if there is a task. Storm 2.8 crashes on a task id that fits a Java
    /// `int`, since it casts the parsed number to `Long`, so a high bit is set.
    #[must_use]
    pub fn aimed_at(self, task: Option<u32>) -> Self {
        Self { task: task.map(|task| 1 << 32 | u64::from(task)), ..self }
    }

    /// Whether the child waits for a list of task ids. After a direct emit it never does.
    pub fn awaits_task_ids(&self) -> bool {
        self.need_task_ids != Some(false) && self.direct_task().is_none()
    }
}

fn one_or_many<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Value>, D::Error> {
    Ok(match Value::deserialize(input)? {
        Value::Null => Vec::new(),
        Value::Array(many) => many,
        one => vec![one],
    })
}

/// A tuple, tick or heartbeat for a bolt.
#[derive(Debug, Serialize, Deserialize)]
pub struct BoltInput<'a, Values = Vec<Value>> {
    /// What the bolt acks, fails and anchors it by.
    pub id: Cow<'a, str>,
    /// The component that emitted it.
    pub comp: Option<Cow<'a, str>>,
    /// Its stream.
    pub stream: Cow<'a, str>,
    /// The task that emitted it.
    pub task: i64,
    /// Its values.
    pub tuple: Values,
}

impl BoltInput<'_> {
    const HEARTBEAT: &'static str = "__heartbeat";
    const TICK: &'static str = "__tick";

    /// A request for a [`Message::Sync`].
    pub fn heartbeat() -> Self {
        Self {
            id: "-1".into(),
            comp: None,
            stream: Self::HEARTBEAT.into(),
            task: -1,
            tuple: vec![],
        }
    }

    /// A tick, with its period.
    pub fn tick(id: i64, seconds: Value) -> Self {
        let (id, comp) = (id.to_string().into(), Some("__system".into()));
        Self { id, comp, stream: Self::TICK.into(), task: -1, tuple: vec![seconds] }
    }

    /// Whether it is a heartbeat.
    pub fn is_heartbeat(&self) -> bool {
        self.stream == Self::HEARTBEAT
    }

    /// Whether it is a tick.
    pub fn is_tick(&self) -> bool {
        self.stream == Self::TICK
    }
}

/// A command for a spout, which emits what it likes and then says [`Message::Sync`].
#[derive(Debug, Serialize, Deserialize)]
pub struct SpoutInput {
    /// What to do.
    pub command: SpoutCommand,
    /// The message id of an ack or a fail, and otherwise empty text.
    pub id: Value,
}

/// The commands for a spout.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum SpoutCommand {
    Activate,
    Next,
    Ack,
    Fail,
    Deactivate,
}

impl From<SpoutCommand> for SpoutInput {
    fn from(command: SpoutCommand) -> Self {
        Self { command, id: "".into() }
    }
}
