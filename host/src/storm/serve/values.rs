//! Values on their way through Storm.
//!
//! Null, bools, integers and most text travel as they are. The rest would lose their types in JSON,
//! or become Java objects that Storm cannot send to another worker, so they are packed into text.

use base64::prelude::{BASE64_STANDARD, Engine};
use gale_plugin_api::{Error, Result, Row, RowBuf, Value, ValueRef, pack, unpack};
use serde_json::Value as Json;

const PACKED: &str = "~gale:";

pub fn to_storm(row: Row<'_>) -> Vec<Json> {
    let convert = |value| match value {
        ValueRef::Null => Json::Null,
        ValueRef::Bool(value) => value.into(),
        ValueRef::Int(value) => value.into(),
        // Storm's parser drops this control character, which JSON does not escape.
        ValueRef::Text(text) if !text.starts_with(PACKED) && !text.contains('\x7f') => text.into(),
        _ => {
            let mut bytes = Vec::new();
            pack(value, &mut bytes);
            format!("{PACKED}{}", BASE64_STANDARD.encode(bytes)).into()
        }
    };
    row.values().map(convert).collect()
}

pub fn from_storm(tuple: Vec<Json>, width: usize) -> Result<RowBuf> {
    let convert = |json: Json| match json.as_str().and_then(|text| text.strip_prefix(PACKED)) {
        None => Ok(Value::from(json)),
        Some(text) => (unpack(&BASE64_STANDARD.decode(text)?).next().map(Value::from))
            .ok_or_else(|| Error::fatal("a packed value is empty")),
    };
    let mut row = RowBuf::new(width);
    row.push(tuple.into_iter().map(convert).collect::<Result<Vec<_>>>()?)?;
    Ok(row)
}
