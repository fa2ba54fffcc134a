//! A dead letter as one line of JSON.

use anyhow::{Context, Result, anyhow};
use gale_plugin_api::{RowBuf, Timestamp, Value};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::value;
use crate::state::{Letter, random};

#[derive(Serialize, Deserialize)]
struct Line {
    #[serde(default)]
    time: String,
    component: String,
    #[serde(default)]
    reason: String,
    tuple: Map<String, Json>,
    from: String,
    stream: String,
    #[serde(default)]
    task: u32,
    #[serde(default)]
    attempts: u32,
    #[serde(default)]
    id: String,
}

/// The letter's line, with the time and a new id.
pub fn render(letter: &Letter) -> String {
    let values = letter.row.rows().iter().flat_map(|row| row.values());
    let name = |at: usize| letter.fields.get(at).cloned().unwrap_or_else(|| at.to_string());
    let line = Line {
        time: Timestamp::now().to_string(),
        component: letter.component.clone(),
        reason: letter.reason.clone(),
        tuple: values.enumerate().map(|(at, it)| (name(at), value::to_json(it, 1))).collect(),
        from: letter.from.clone(),
        stream: letter.stream.clone(),
        task: letter.source_task,
        attempts: letter.attempts,
        id: format!("{:016x}", random()),
    };
    serde_json::to_string(&line).expect("every key is text")
}

pub fn parse(line: &[u8]) -> Result<Letter> {
    let Line { component, reason, tuple, from, stream, task, attempts, .. } =
        serde_json::from_slice(line)?;
    let fields: Vec<String> = tuple.keys().cloned().collect();
    let values = tuple.into_iter().map(|(name, json)| {
        value::from_json(json, 1).with_context(|| format!("in the field `{name}`"))
    });
    let mut row = RowBuf::new(fields.len());
    row.push(&values.collect::<Result<Vec<Value>>>()?[..]).map_err(|error| anyhow!("{error}"))?;
    Ok(Letter { component, from, stream, source_task: task, fields, row, reason, attempts })
}

pub fn id(line: &[u8]) -> Option<String> {
    serde_json::from_slice::<Line>(line).ok().map(|line| line.id)
}

/// Whether this is the start of a line that was never finished.
pub fn is_torn(line: &[u8]) -> bool {
    line.starts_with(b"{")
        && serde_json::from_slice::<IgnoredAny>(line).is_err_and(|it| it.is_eof())
}
