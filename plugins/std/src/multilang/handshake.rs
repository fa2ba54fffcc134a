//! The first message each way.

use std::collections::BTreeMap;
use std::path::PathBuf;

use gale_plugin_api::TaskInfo;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// What a parent says first.
#[derive(Debug, Serialize, Deserialize)]
pub struct Handshake {
    /// The topology's config, under Storm's dotted keys.
    pub conf: Map<String, Value>,
    /// Where the child makes an empty file, named for its process id.
    #[serde(rename = "pidDir")]
    pub pid_dir: PathBuf,
    /// The task's place in the topology.
    pub context: TaskContext,
}

/// What a child answers.
#[derive(Debug, Serialize, Deserialize)]
pub struct Pid {
    /// Its process id.
    pub pid: u32,
}

type ByName<T> = BTreeMap<String, T>;

/// A task's place in its topology. Each key spells out how its maps nest.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs)]
pub struct TaskContext {
    pub taskid: u32,
    pub componentid: String,
    #[serde(rename = "task->component")]
    pub components: BTreeMap<u32, String>,
    pub streams: Vec<String>,
    #[serde(rename = "stream->outputfields")]
    pub output_fields: ByName<Vec<String>>,
    #[serde(rename = "stream->target->grouping")]
    pub targets: ByName<ByName<Value>>,
    #[serde(rename = "source->stream->grouping")]
    pub sources: ByName<ByName<Value>>,
    #[serde(rename = "source->stream->fields")]
    pub input_fields: ByName<ByName<Vec<String>>>,
}

impl From<&TaskInfo> for TaskContext {
    fn from(info: &TaskInfo) -> Self {
        let (taskid, componentid) = (info.task_id, info.component.clone());
        let mut context = Self { taskid, componentid, ..Self::default() };
        for component in &info.components {
            let tasks = component.tasks.clone();
            context.components.extend(tasks.map(|task| (task, component.name.clone())));
        }
        for stream in &info.spec.streams {
            context.streams.push(stream.name.clone());
            context.output_fields.insert(stream.name.clone(), stream.fields.clone());
        }
        for stream in &info.streams {
            for bolt in &stream.subscribers {
                let targets = context.targets.entry(stream.name.clone()).or_default();
                targets.insert(bolt.component.clone(), grouping(&bolt.grouping, &bolt.grouped_by));
            }
        }
        for input in info.inputs.iter() {
            let sources = context.sources.entry(input.component.clone()).or_default();
            sources.insert(input.stream.clone(), grouping(&input.grouping, &input.grouped_by));
            let fields = context.input_fields.entry(input.component.clone()).or_default();
            fields.insert(input.stream.clone(), input.fields.clone());
        }
        context
    }
}

/// To Storm, a global grouping goes by no fields, and a partial key is a custom grouping.
fn grouping(name: &str, fields: &[String]) -> Value {
    match name {
        "fields" | "global" => json!({ "type": "FIELDS", "fields": fields }),
        "shuffle" | "all" | "none" | "direct" | "local_or_shuffle" => {
            json!({ "type": name.to_uppercase() })
        }
        _ => json!({ "type": "CUSTOM_SERIALIZED" }),
    }
}
