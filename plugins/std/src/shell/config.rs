//! The options of a shell component.

use std::path::PathBuf;

use gale_plugin_api::prelude::*;
use gale_plugin_api::{DEFAULT_STREAM, StreamSpec, did_you_mean};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The program and its arguments, as in `["python3", "split.py"]`. No shell reads them.
    pub command: Vec<String>,
    /// The fields of its default stream.
    fields: Option<Vec<String>>,
    /// Its other streams, each with its fields.
    #[serde(default)]
    streams: IndexMap<String, Vec<String>>,
    /// The streams on which each emit names the task that gets it.
    #[serde(default)]
    direct: Vec<String>,
    /// The fields in which it emits RFC 3339 text that is to become a timestamp.
    #[serde(default)]
    pub timestamps: Vec<String>,
    /// Whether it remembers nothing about a tuple once that is acked. Only then can the topology
    /// resume from a checkpoint, or be exactly-once.
    #[serde(default)]
    stateless: bool,
    /// The directory to run it in. By default, the working directory.
    pub directory: Option<PathBuf>,
    /// Variables to add to its environment.
    #[serde(default)]
    pub env: IndexMap<String, String>,
    /// Keys for its `conf`, beside those of the topology's `[config]`.
    #[serde(default)]
    pub conf: serde_json::Map<String, serde_json::Value>,
    /// The metrics that it reports, each a `counter` or a `gauge`.
    #[serde(default)]
    pub metrics: IndexMap<String, MetricKind>,
    /// How long it may leave a message unanswered before it is restarted. By default, the
    /// topology's `message_timeout`.
    pub timeout: Option<Period>,
    /// For a spout: its input is over once it has emitted nothing for this long and has no tuple
    /// in flight. By default, only when it exits with status 0.
    pub end_when_idle: Option<Period>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MetricKind {
    Counter,
    Gauge,
}

impl Config {
    pub fn spec(&self) -> Result<Spec> {
        if self.command.first().is_none_or(String::is_empty) {
            return Err(Error::config("command", "it must name a program"));
        }
        if self.timeout.is_some_and(|timeout| timeout.0.is_zero()) {
            return Err(Error::config("timeout", "it must be longer than 0"));
        }
        if self.fields.is_some() && self.streams.contains_key(DEFAULT_STREAM) {
            return Err(Error::config("streams.default", "`fields` declares this stream already"));
        }
        let mut spec = self.fields.as_ref().map_or_else(Spec::sink, Spec::emits);
        for (name, fields) in &self.streams {
            spec = spec.stream(name, fields);
        }
        let names = spec.streams.iter().map(|stream| &stream.name);
        require("direct", "stream", &self.direct, names)?;
        let fields = spec.streams.iter().flat_map(|stream| &stream.fields);
        require("timestamps", "field", &self.timestamps, fields)?;
        for StreamSpec { name, direct, .. } in &mut spec.streams {
            *direct = self.direct.contains(name);
        }
        Ok(if self.stateless { spec.stateless() } else { spec })
    }
}

fn require<'a>(
    option: &str,
    what: &str,
    names: &[String],
    known: impl Iterator<Item = &'a String> + Clone,
) -> Result {
    let Some(name) = names.iter().find(|name| known.clone().all(|known| known != *name)) else {
        return Ok(());
    };
    let hint = did_you_mean(name, known);
    Err(Error::config(option, format_args!("no {what} `{name}` is declared{hint}")))
}
