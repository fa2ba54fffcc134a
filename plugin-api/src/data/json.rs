//! Values to and from JSON and plain text.

use std::fmt;

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use serde::{Serialize, Serializer};

use super::{Value, ValueRef};

impl Serialize for ValueRef<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Null => out.serialize_unit(),
            Self::Bool(value) => out.serialize_bool(value),
            Self::Int(value) => out.serialize_i64(value),
            Self::Float(value) => out.serialize_f64(value),
            Self::Text(value) => out.serialize_str(value),
            Self::Bytes(_) | Self::Timestamp(_) => out.collect_str(self),
            Self::List(list) => out.collect_seq(list),
            Self::Map(map) => out.collect_map(map),
        }
    }
}

impl fmt::Display for ValueRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Null => Ok(()),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => fmt::Debug::fmt(&value, f),
            Self::Text(value) => value.fmt(f),
            Self::Bytes(value) => Base64Display::new(value, &STANDARD).fmt(f),
            Self::Timestamp(value) => value.fmt(f),
            Self::List(_) | Self::Map(_) => {
                f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
            }
        }
    }
}

impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(value) => Self::Bool(value),
            Json::Number(number) => match number.as_i64() {
                Some(int) => Self::Int(int),
                None => number.as_f64().map_or(Self::Null, Self::Float),
            },
            Json::String(text) => Self::Text(text),
            Json::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Json::Object(entries) => {
                Self::Map(entries.into_iter().map(|(name, item)| (name, item.into())).collect())
            }
        }
    }
}
