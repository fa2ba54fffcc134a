//! Values as JSON that keeps their types. What JSON lacks is an object with one `$` key.

use gale_plugin_api::{Timestamp, ValueRef};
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
