//! A field's value, borrowed from a batch or owned.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::{List, Map, Timestamp};

/// A value borrowed from a tuple.
///
/// It serialises as plain JSON would have it, with timestamps as RFC 3339 and bytes as Base64, and
/// displays the same way, but with text unquoted and null as nothing.
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// assert_eq!(ValueRef::Int(2).as_float(), Some(2.0));
/// assert!(ValueRef::Int(2).compare(ValueRef::Float(2.5)).is_lt());
/// assert_eq!(ValueRef::Bytes(b"hi").to_string(), "aGk=");
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum ValueRef<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
    Timestamp(Timestamp),
    List(List<'a>),
    Map(Map<'a>),
}

/// A value that outlives its tuple. It serialises with its type, so it can be kept in state.
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// fn execute(tuple: Tuple, out: &mut Output) -> Result {
///     let tags: Vec<Value> = tuple.text("tags")?.split(',').map(Value::from).collect();
///     out.emit(Value::List(tags));
///     Ok(())
/// }
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    Timestamp(Timestamp),
    List(Vec<Value>),
    Map(Vec<(String, Value)>),
}

impl<'a> ValueRef<'a> {
    /// The name of its type, as in error messages.
    pub fn type_name(self) -> &'static str {
        self.rank().1
    }

    fn rank(self) -> (u8, &'static str) {
        match self {
            Self::Null => (0, "null"),
            Self::Bool(_) => (1, "bool"),
            Self::Int(_) => (2, "int"),
            Self::Float(_) => (2, "float"),
            Self::Timestamp(_) => (3, "timestamp"),
            Self::Text(_) => (4, "text"),
            Self::Bytes(_) => (5, "bytes"),
            Self::List(_) => (6, "list"),
            Self::Map(_) => (7, "map"),
        }
    }

    /// Whether it is null.
    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self, Self::Null)
    }

    /// The bool, if it is one.
    #[inline]
    pub fn as_bool(self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(value) } else { None }
    }

    /// The integer, if it is one.
    #[inline]
    pub fn as_int(self) -> Option<i64> {
        if let Self::Int(value) = self { Some(value) } else { None }
    }

    /// The number, if it is a float or an integer.
    #[inline]
    pub fn as_float(self) -> Option<f64> {
        match self {
            Self::Float(value) => Some(value),
            Self::Int(value) => Some(value as f64),
            _ => None,
        }
    }

    /// The text, if it is text.
    #[inline]
    pub fn as_text(self) -> Option<&'a str> {
        if let Self::Text(value) = self { Some(value) } else { None }
    }

    /// The bytes, if it is bytes or text.
    #[inline]
    pub fn as_bytes(self) -> Option<&'a [u8]> {
        match self {
            Self::Bytes(value) => Some(value),
            Self::Text(value) => Some(value.as_bytes()),
            _ => None,
        }
    }

    /// The time, if it is a timestamp or an integer of milliseconds since 1970.
    #[inline]
    pub fn as_timestamp(self) -> Option<Timestamp> {
        match self {
            Self::Timestamp(value) => Some(value),
            Self::Int(millis) => millis.checked_mul(1000).map(Timestamp::from_micros),
            _ => None,
        }
    }

    /// A total order: by type, with integers and floats together, then by value.
    pub fn compare(self, other: ValueRef<'_>) -> Ordering {
        match (self, other) {
            (Self::Bool(a), ValueRef::Bool(b)) => a.cmp(&b),
            (Self::Int(a), ValueRef::Int(b)) => a.cmp(&b),
            (Self::Float(a), ValueRef::Float(b)) => a.total_cmp(&b),
            // The second step tells apart integers that round to the same float.
            (Self::Int(a), ValueRef::Float(b)) => {
                (a as f64).total_cmp(&b).then_with(|| i128::from(a).cmp(&(b as i128)))
            }
            (Self::Float(_), ValueRef::Int(_)) => other.compare(self).reverse(),
            (Self::Timestamp(a), ValueRef::Timestamp(b)) => a.cmp(&b),
            (Self::Text(a), ValueRef::Text(b)) => a.cmp(b),
            (Self::Bytes(a), ValueRef::Bytes(b)) => a.cmp(b),
            (Self::List(a), ValueRef::List(b)) => compare_all(a, b),
            (Self::Map(a), ValueRef::Map(b)) => compare_all(List(a.0), List(b.0)),
            _ => self.rank().0.cmp(&other.rank().0),
        }
    }

    /// A number that never falls as the value rises by [`Self::compare`].
    pub(crate) fn abbreviation(self) -> u64 {
        let unsigned = |number: i64| number as u64 ^ 1 << 63;
        let leading = if let Some(bytes) = self.as_bytes() {
            u64::from_be_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)))
        } else if let Some(bits) = self.as_float().map(f64::to_bits) {
            if (bits as i64) < 0 { !bits } else { unsigned(bits as i64) }
        } else {
            self.as_timestamp().map_or(0, |time| unsigned(time.micros()))
        };
        u64::from(self.rank().0) << 60 | leading >> 4
    }
}

pub(crate) fn compare_all<'a, 'b>(
    left: impl Iterator<Item = ValueRef<'a>>,
    mut right: impl Iterator<Item = ValueRef<'b>>,
) -> Ordering {
    for a in left {
        match right.next().map_or(Ordering::Greater, |b| a.compare(b)) {
            Ordering::Equal => {}
            decided => return decided,
        }
    }
    if right.next().is_some() { Ordering::Less } else { Ordering::Equal }
}

impl Value {
    /// Borrows it, unless it is a list or a map.
    #[inline]
    pub fn leaf(&self) -> Option<ValueRef<'_>> {
        Some(match self {
            Self::Null => ValueRef::Null,
            Self::Bool(value) => ValueRef::Bool(*value),
            Self::Int(value) => ValueRef::Int(*value),
            Self::Float(value) => ValueRef::Float(*value),
            Self::Text(value) => ValueRef::Text(value),
            Self::Bytes(value) => ValueRef::Bytes(value),
            Self::Timestamp(value) => ValueRef::Timestamp(*value),
            Self::List(_) | Self::Map(_) => return None,
        })
    }
}

impl From<ValueRef<'_>> for Value {
    fn from(value: ValueRef<'_>) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Bool(value) => Self::Bool(value),
            ValueRef::Int(value) => Self::Int(value),
            ValueRef::Float(value) => Self::Float(value),
            ValueRef::Text(value) => Self::Text(value.into()),
            ValueRef::Bytes(value) => Self::Bytes(value.into()),
            ValueRef::Timestamp(value) => Self::Timestamp(value),
            ValueRef::List(list) => Self::List(list.map(Self::from).collect()),
            ValueRef::Map(map) => {
                Self::Map(map.map(|(name, value)| (name.into(), value.into())).collect())
            }
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(bool => Bool, i32 => Int, i64 => Int, f64 => Float, &str => Text, String => Text);
value_from!(&[u8] => Bytes, Timestamp => Timestamp, Vec<Value> => List);
