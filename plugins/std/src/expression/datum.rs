//! A value during an evaluation, and its way to and from the CEL library.

use std::borrow::Cow;
use std::collections::HashMap;

use cel::Value as Cel;
use chrono::DateTime;
use gale_plugin_api::prelude::*;

pub enum Datum<'a> {
    Plain(ValueRef<'a>),
    Computed(Cow<'a, Cel>),
}

impl Datum<'_> {
    /// It as a tuple's value, unless it is a list, map or duration that the library made.
    #[inline(always)]
    pub fn leaf(&self) -> Option<ValueRef<'_>> {
        match self {
            Self::Plain(value) => Some(*value),
            Self::Computed(value) => leaf(value),
        }
    }

    pub fn into_cel(self) -> Result<Cel> {
        match self {
            Self::Plain(value) => to_cel(value),
            Self::Computed(value) => Ok(value.into_owned()),
        }
    }
}

#[inline(always)]
pub fn leaf(value: &Cel) -> Option<ValueRef<'_>> {
    Some(match value {
        Cel::Null => ValueRef::Null,
        Cel::Bool(value) => ValueRef::Bool(*value),
        Cel::Int(value) => ValueRef::Int(*value),
        Cel::UInt(value) => ValueRef::Int((*value).try_into().ok()?),
        Cel::Float(value) => ValueRef::Float(*value),
        Cel::String(value) => ValueRef::Text(value),
        Cel::Bytes(value) => ValueRef::Bytes(value),
        Cel::Timestamp(time) => {
            ValueRef::Timestamp(Timestamp::from_micros(time.timestamp_micros()))
        }
        _ => return None,
    })
}

fn to_cel(value: ValueRef<'_>) -> Result<Cel> {
    Ok(match value {
        ValueRef::Null => Cel::Null,
        ValueRef::Bool(value) => Cel::Bool(value),
        ValueRef::Int(value) => Cel::Int(value),
        ValueRef::Float(value) => Cel::Float(value),
        ValueRef::Text(value) => value.into(),
        ValueRef::Bytes(value) => Cel::Bytes(value.to_vec().into()),
        ValueRef::Timestamp(time) => match DateTime::from_timestamp_micros(time.micros()) {
            Some(time) => Cel::Timestamp(time.fixed_offset()),
            None => return Err(Error::reject(format_args!("{time} is too far from 1970"))),
        },
        ValueRef::List(list) => Cel::List(list.map(to_cel).collect::<Result<Vec<_>>>()?.into()),
        ValueRef::Map(map) => {
            let entries = map.map(|(name, value)| Ok((name.to_owned(), to_cel(value)?)));
            Cel::Map(entries.collect::<Result<HashMap<_, _>>>()?.into())
        }
    })
}

/// A map's entries come sorted, since CEL keeps them in no order.
pub fn from_cel(value: &Cel) -> Result<Value> {
    match value {
        Cel::List(items) => items.iter().map(from_cel).collect::<Result<_>>().map(Value::List),
        Cel::Map(map) => {
            let entries =
                map.map.iter().map(|(key, value)| Ok((key.to_string(), from_cel(value)?)));
            let mut entries = entries.collect::<Result<Vec<_>>>()?;
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            Ok(Value::Map(entries))
        }
        Cel::Duration(_) => {
            Err(Error::reject("a field cannot hold a duration; add `.getSeconds()`"))
        }
        other => leaf(other).map(Value::from).ok_or_else(|| {
            Error::reject(format_args!("a field cannot hold this {}", other.type_of()))
        }),
    }
}
