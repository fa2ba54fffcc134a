//! Values as the bytes that servers store. Every function appends to `out`.

use std::io::Write;

use gale_plugin_api::{Result, Row, ValueRef};

/// Text and bytes as they are, null as nothing, and the rest as they display.
#[inline]
pub fn plain(value: ValueRef<'_>, out: &mut Vec<u8>) {
    match value {
        ValueRef::Text(text) => out.extend_from_slice(text.as_bytes()),
        ValueRef::Bytes(bytes) => out.extend_from_slice(bytes),
        ValueRef::Int(int) => out.extend_from_slice(itoa::Buffer::new().format(int).as_bytes()),
        _ => write!(out, "{value}").expect("a vector takes every write"),
    }
}

/// A value as JSON.
#[inline]
pub fn json(value: ValueRef<'_>, out: &mut Vec<u8>) {
    serde_json::to_writer(out, &value).expect("every value has a JSON form");
}

/// One value as [`plain`] has it. Several make a JSON array, which no other values can spell.
pub fn key<'a>(values: impl Iterator<Item = ValueRef<'a>>, out: &mut Vec<u8>) {
    let mut values = values.peekable();
    let Some(first) = values.next() else { return };
    if values.peek().is_none() {
        return plain(first, out);
    }
    out.push(b'[');
    json(first, out);
    for value in values {
        out.push(b',');
        json(value, out);
    }
    out.push(b']');
}

/// The values at these positions.
pub fn picked<'a>(row: Row<'a>, positions: &[usize]) -> impl Iterator<Item = ValueRef<'a>> {
    positions.iter().filter_map(move |&position| row.get(position))
}

/// Where these fields are in a sink's inputs, which all have the same fields.
pub fn positions(inputs: &gale_plugin_api::Inputs, fields: &[String]) -> Result<Vec<usize>> {
    fields.iter().map(|field| inputs[0].position(field)).collect()
}

/// Writes rows as JSON objects.
pub struct Object {
    /// For each field, its quoted name and a colon.
    labels: Vec<String>,
}

impl Object {
    /// For rows with these fields.
    pub fn new(fields: &[String]) -> Self {
        let label = |field: &String| format!("{}:", serde_json::Value::from(field.as_str()));
        Self { labels: fields.iter().map(label).collect() }
    }

    /// One row.
    pub fn write(&self, row: Row<'_>, out: &mut Vec<u8>) {
        out.push(b'{');
        for (index, (label, value)) in self.labels.iter().zip(row.values()).enumerate() {
            if index > 0 {
                out.push(b',');
            }
            out.extend_from_slice(label.as_bytes());
            json(value, out);
        }
        out.push(b'}');
    }
}
