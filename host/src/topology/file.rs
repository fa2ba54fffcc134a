//! The keys of a topology file. These types give its schema, and their comments its help in editors.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use gale_plugin_api::{Guarantee, Period};
use indexmap::IndexMap;
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::schema;
use crate::plan;

/// The JSON Schema of a topology file whose variables are replaced.
pub(super) fn json_schema() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<Topology>().to_value()
}

/// The JSON Schema of a topology file as it is written, for editors.
pub fn editor_schema() -> Value {
    let mut schema = json_schema();
    let root = <&mut Schema>::try_from(&mut schema).expect("a schema is an object");
    RecursiveTransform(allow_variable).transform(root);
    schema
}

/// Lets a variable stand where the schema wants a number, a bool or one of a few words.
fn allow_variable(schema: &mut Schema) {
    let view = schema::Schema::new(schema.as_value());
    let is_scalar = view.types().iter().any(|kind| ["integer", "boolean"].contains(kind));
    let has_choices = view.branches().iter().any(|branch| !branch.constants().is_empty());
    let pattern = Value::from(r"^\$\{.+\}$");
    if is_scalar {
        let types: Value = view.types().into_iter().chain(["string"]).collect();
        schema.insert("type".into(), types);
        schema.insert("pattern".into(), pattern);
    } else if has_choices && let Some(Value::Array(choices)) = schema.get_mut("oneOf") {
        choices.push(json!({ "type": "string", "pattern": pattern }));
    }
}

/// A Gale topology: spouts and bolts, and the streams between them.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code, reason = "its parts are read one by one, so that a wrong one hides no other")]
struct Topology {
    /// The name of a run and of its state. By default, the file's.
    name: Option<String>,
    /// What holds for the whole topology.
    settings: Option<Settings>,
    /// Free keys that every component can read.
    config: Option<Map<String, Value>>,
    /// Pins where plugins come from, by name.
    plugins: Option<IndexMap<String, Pin>>,
    /// The sources of tuples, by name.
    spouts: Option<IndexMap<String, Spout>>,
    /// The steps that read tuples, by name.
    bolts: Option<IndexMap<String, Bolt>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct Settings {
    /// By default, the strongest that the components allow and gain from.
    pub guarantee: Option<Guarantee>,
    /// How long a bolt may hold a tuple before it fails. By default "30s".
    pub message_timeout: Option<Period>,
    /// The most tuples that each spout task may have in flight. By default, what the queues hold.
    pub max_pending: Option<NonZeroUsize>,
    /// How often a tuple is tried before it goes to dead letters. By default 5.
    #[schemars(range(max = u32::MAX))]
    pub max_attempts: Option<NonZeroU32>,
    /// Caps every component's threads and tasks.
    pub max_parallelism: Option<NonZeroUsize>,
    /// How long a stop may go without progress. By default "30s".
    pub drain_timeout: Option<Period>,
    /// The JSON Lines file for tuples that were given up on. By default, in the state directory.
    pub dead_letters: Option<PathBuf>,
    /// The time between checkpoints. By default "1s".
    pub checkpoint_interval: Option<Period>,
    /// The most spout tuples in one transaction.
    pub batch_size: Option<NonZeroUsize>,
    /// The tick period of bolts that have none of their own.
    pub tick: Option<Period>,
    /// Whether every tuple is logged.
    pub debug: Option<bool>,
}

impl Settings {
    pub fn for_plan(&self) -> plan::Settings {
        let default = plan::Settings::default();
        let or = |period: Option<Period>, default| period.map_or(default, |period| period.0);
        plan::Settings {
            message_timeout: or(self.message_timeout, default.message_timeout),
            max_attempts: self.max_attempts.map_or(default.max_attempts, NonZeroU32::get),
            drain_timeout: or(self.drain_timeout, default.drain_timeout),
            dead_letters: self.dead_letters.clone(),
            checkpoint_interval: or(self.checkpoint_interval, default.checkpoint_interval),
            batch_size: self.batch_size.map(NonZeroUsize::get),
        }
    }
}

/// One of `path` and `crate`, relative to the topology file.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct Pin {
    /// A shared library.
    pub path: Option<PathBuf>,
    /// A crate's directory. It is built with cargo, in release mode, when it is out of date.
    #[serde(rename = "crate")]
    pub crate_dir: Option<PathBuf>,
}

/// The keys that spouts and bolts share.
#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct Common {
    /// What it is, as `plugin.component`.
    #[expect(dead_code, reason = "it is read with its place in the file")]
    component: String,
    /// Its options, which `host describe` lists.
    #[expect(dead_code, reason = "it is read after a check against the component's own schema")]
    config: Option<Map<String, Value>>,
    /// Its threads. By default 1.
    pub parallelism: Option<NonZeroUsize>,
    /// Its instances. By default, one for each thread.
    pub tasks: Option<NonZeroUsize>,
    /// Whether it runs in processes of its own, so that a crash is contained.
    pub isolate: Option<bool>,
    /// Whether its tuples are logged.
    pub debug: Option<bool>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code, reason = "its parts are read one by one")]
struct Spout {
    #[schemars(flatten)]
    common: Common,
    /// The most tuples that each task may have in flight.
    max_pending: Option<NonZeroUsize>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code, reason = "its parts are read one by one")]
struct Bolt {
    #[schemars(flatten)]
    common: Common,
    /// The streams that it reads.
    #[schemars(length(min = 1))]
    inputs: Vec<WrittenInput>,
    /// The time between its ticks.
    tick: Option<Period>,
}

/// A component's name, or a table.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum WrittenInput {
    Name(String),
    Table(Input),
}

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct Input {
    /// The component that emits it.
    pub from: String,
    /// The stream. By default "default".
    pub stream: Option<String>,
    /// How tuples are shared among the tasks: `shuffle`, `fields`, `global`, `all`, `none`, `direct`,
    /// `local_or_shuffle`, `partial_key` or `plugin.name`. By default, by the bolt's key if it has
    /// one, and else `shuffle`.
    pub grouping: Option<String>,
    /// The fields that the grouping goes by.
    pub fields: Option<Vec<String>>,
}

impl From<WrittenInput> for Input {
    fn from(written: WrittenInput) -> Self {
        match written {
            WrittenInput::Name(from) => Self { from, ..Self::default() },
            WrittenInput::Table(input) => input,
        }
    }
}
