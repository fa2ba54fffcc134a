//! Values as JSON that keeps their types. What JSON lacks is an object with one `$` key.

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use gale_plugin_api::{MAX_DEPTH, Timestamp, Value, ValueRef};
use serde_json::{Map, Value as Json, json};

/// JSON readers limit nesting, so at each multiple of this depth the rest is wrapped as text.
const WRAP_DEPTH: usize = 32;

pub fn to_json(value: ValueRef<'_>, depth: usize) -> Json {
    let nested = |value| to_json(value, depth + 1);
    let json = match value {
        ValueRef::Bytes(_) => json!({ "$bytes": value }),
        ValueRef::Float(float) if !float.is_finite() => json!({ "$float": float.to_string() }),
        ValueRef::Timestamp(time) => match time.to_string() {
            text if text.parse::<Timestamp>().is_ok() => json!({ "$timestamp": text }),
            _ => json!({ "$timestamp": time.micros() }),
        },
        ValueRef::List(list) => list.map(nested).collect(),
        ValueRef::Map(map) => {
            let mut names = std::collections::HashSet::new();
            if { map }.all(|(name, _)| !name.starts_with('$') && names.insert(name)) {
                map.map(|(name, it)| (name.to_owned(), nested(it))).collect::<Map<_, _>>().into()
            } else {
                let pairs = map.map(|(name, it)| Json::Array(vec![name.into(), nested(it)]));
                Json::from_iter([("$map", pairs.collect::<Json>())])
            }
        }
        plain => return json!(plain),
    };
    if depth.is_multiple_of(WRAP_DEPTH) { json!({ "$json": json.to_string() }) } else { json }
}

pub fn from_json(json: Json, depth: usize) -> Result<Value> {
    // Checked on the way down too, since wrapped text can nest without end.
    ensure!(depth <= MAX_DEPTH + 1, too_deep());
    let nested = |json| from_json(json, depth + 1);
    let entries = |pairs: Vec<(String, Json)>| {
        let pairs = pairs.into_iter().map(|(name, json)| Ok((name, nested(json)?)));
        pairs.collect::<Result<_>>().map(Value::Map)
    };
    let value = match json {
        Json::Array(items) => Value::List(items.into_iter().map(nested).collect::<Result<_>>()?),
        Json::Object(map) if map.len() == 1 && map.keys().all(|key| key.starts_with('$')) => {
            let (tag, json) = map.into_iter().next().context("an empty object")?;
            match (tag.as_str(), json) {
                ("$bytes", Json::String(text)) => Value::Bytes(BASE64_STANDARD.decode(text)?),
                ("$float", Json::String(text)) => Value::Float(text.parse()?),
                ("$timestamp", Json::String(text)) => {
                    Value::Timestamp(text.parse().map_err(|error| anyhow!("{error}"))?)
                }
                ("$timestamp", micros) => Value::Timestamp(serde_json::from_value(micros)?),
                ("$map", pairs) => entries(serde_json::from_value(pairs)?)?,
                ("$json", Json::String(text)) => from_json(serde_json::from_str(&text)?, depth)?,
                _ => bail!("`{tag}` does not mark a type, or its value is not text"),
            }
        }
        Json::Object(map) => entries(map.into_iter().collect())?,
        plain => plain.into(),
    };
    ensure!(depth <= MAX_DEPTH || value.leaf().is_some(), too_deep());
    Ok(value)
}

fn too_deep() -> String {
    format!("lists and maps may nest at most {MAX_DEPTH} deep")
}
