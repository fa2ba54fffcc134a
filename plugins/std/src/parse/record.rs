//! One parsed tuple, in buffers that serve for every line.

use std::fmt::Display;
use std::ops::Range;

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Emit, Sink};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Config;
use super::number::Numbers;
use super::time::Times;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    Text,
    Int,
    Float,
    Bool,
    Timestamp,
    Any,
}

pub struct Record {
    names: Vec<String>,
    types: Vec<Type>,
    slots: Vec<Slot>,
    /// Text that is not in the line as it stands, because it had escapes.
    unescaped: String,
    /// The lists and maps.
    nested: Vec<Value>,
    pub numbers: Numbers,
    pub times: Times,
}

#[derive(Clone)]
enum Slot {
    Scalar(ValueRef<'static>),
    InLine(Range<usize>),
    Unescaped(Range<usize>),
    Nested(usize),
}

impl Record {
    pub fn new(config: &Config) -> Result<Self> {
        let (names, types): (Vec<_>, Vec<_>) = config.fields()?.into_iter().unzip();
        Ok(Self {
            slots: vec![Slot::Scalar(ValueRef::Null); names.len()],
            names,
            types,
            unescaped: String::new(),
            nested: Vec::new(),
            numbers: Numbers::new(config.decimal),
            times: Times::new(config.time_format.as_deref(), config.time_zone.as_deref())?,
        })
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    #[inline]
    pub fn kind(&self, field: usize) -> Type {
        self.types[field]
    }

    #[inline]
    pub fn clear(&mut self) {
        self.slots.fill_with(|| Slot::Scalar(ValueRef::Null));
        self.unescaped.clear();
        self.nested.clear();
    }

    /// Whether any field holds a number, a bool or a time.
    pub fn has_scalar(&self) -> bool {
        self.slots.iter().any(|slot| matches!(slot, Slot::Scalar(value) if !value.is_null()))
    }

    #[inline(always)]
    pub fn set(&mut self, field: usize, value: ValueRef<'static>) {
        self.slots[field] = Slot::Scalar(value);
    }

    pub fn set_nested(&mut self, field: usize, value: Value) {
        self.slots[field] = Slot::Nested(self.nested.len());
        self.nested.push(value);
    }

    /// Sets a field to this text, which is copied only if it is not a part of `line`.
    #[inline(always)]
    pub fn set_text(&mut self, field: usize, text: &str, line: &str) {
        let start = text.as_ptr().addr().wrapping_sub(line.as_ptr().addr());
        if start < line.len() {
            self.slots[field] = Slot::InLine(start..start + text.len());
        } else {
            let start = self.unescaped.len();
            self.unescaped.push_str(text);
            self.slots[field] = Slot::Unescaped(start..self.unescaped.len());
        }
    }

    /// Sets a field to what this text means in the field's type.
    #[inline(always)]
    pub fn convert(&mut self, field: usize, text: &str, line: &str) -> Result {
        match self.types[field] {
            Type::Text => self.set_text(field, text, line),
            Type::Int if let Ok(int) = text.parse() => self.set(field, ValueRef::Int(int)),
            _ => return self.interpret(field, text, line),
        }
        Ok(())
    }

    fn interpret(&mut self, field: usize, text: &str, line: &str) -> Result {
        let value = match self.types[field] {
            Type::Text => None,
            Type::Any => infer(text),
            kind => {
                Some(self.scalar(kind, text.trim()).map_err(|why| self.unfit(field, text, why))?)
            }
        };
        match value {
            Some(value) => self.set(field, value),
            None => self.set_text(field, text, line),
        }
        Ok(())
    }

    #[inline]
    fn scalar(&mut self, kind: Type, text: &str) -> Result<ValueRef<'static>, &'static str> {
        let value = match kind {
            Type::Int => self.numbers.int(text).map(ValueRef::Int),
            Type::Float => self.numbers.float(text).map(ValueRef::Float),
            Type::Timestamp => self.times.read(text).map(ValueRef::Timestamp),
            _ if is_one_of(text, &["true", "yes", "on", "t", "y", "1"]) => Ok(ValueRef::Bool(true)),
            _ if is_one_of(text, &["false", "no", "off", "f", "n", "0"]) => {
                Ok(ValueRef::Bool(false))
            }
            _ => Err("is not true or false"),
        };
        const NOTHING: &[&str] =
            &["", "-", "null", "nil", "none", "na", "n/a", "#n/a", "nan", r"\N"];
        value.or_else(|why| if is_one_of(text, NOTHING) { Ok(ValueRef::Null) } else { Err(why) })
    }

    #[cold]
    pub fn unfit(&self, field: usize, text: &str, why: impl Display) -> Error {
        let excerpt = &text[..text.floor_char_boundary(80)];
        Error::reject(format_args!("field `{}`: {excerpt:?} {why}", self.names[field]))
    }

    /// Its fields, given the line that they were read from.
    #[inline]
    pub fn values<'a>(&'a self, line: &'a str) -> impl Emit + 'a {
        Values { record: self, line }
    }
}

fn is_one_of(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// Only a spelling that JSON would allow counts as a number, so `007` and `+44` stay text.
fn infer(text: &str) -> Option<ValueRef<'static>> {
    let mut json = jiter::Jiter::new(text.as_bytes());
    match text {
        "" => Some(ValueRef::Null),
        "true" | "false" => Some(ValueRef::Bool(text == "true")),
        _ if json.next_number_bytes().is_ok_and(|number| number.len() == text.len()) => {
            number(text)
        }
        _ => None,
    }
}

/// A JSON number, unless it is too large to keep its value.
pub fn number(text: &str) -> Option<ValueRef<'static>> {
    if text.contains(['.', 'e', 'E']) {
        text.parse().ok().filter(|float: &f64| float.is_finite()).map(ValueRef::Float)
    } else {
        text.parse().ok().map(ValueRef::Int)
    }
}

struct Values<'a> {
    record: &'a Record,
    line: &'a str,
}

impl Emit for Values<'_> {
    #[inline]
    fn emit_into(&self, row: &mut impl Sink) {
        for slot in &self.record.slots {
            match slot {
                Slot::Scalar(value) => value.emit_into(row),
                Slot::InLine(span) => self.line[span.clone()].emit_into(row),
                Slot::Unescaped(span) => self.record.unescaped[span.clone()].emit_into(row),
                Slot::Nested(index) => self.record.nested[*index].emit_into(row),
            }
        }
    }
}
