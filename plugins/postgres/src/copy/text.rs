//! COPY's text format, in which the server converts each value to its column's type.

use gale_connector::render;
use gale_plugin_api::{Row, ValueRef};

/// Appends a row's first `columns` fields.
pub fn encode(row: Row<'_>, columns: usize, out: &mut Vec<u8>) {
    for value in row.values().take(columns) {
        encode_value(value, out);
        out.push(b'\t');
    }
    out.pop();
    out.push(b'\n');
}

fn encode_value(value: ValueRef<'_>, out: &mut Vec<u8>) {
    match value {
        ValueRef::Null => out.extend_from_slice(b"\\N"),
        ValueRef::Text(text) => escape(text.as_bytes(), out),
        ValueRef::List(_) | ValueRef::Map(_) => escape(value.to_string().as_bytes(), out),
        ValueRef::Bytes(bytes) => {
            out.extend_from_slice(b"\\\\x");
            let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
            out.extend(digits.map(|digit| b"0123456789abcdef"[usize::from(digit)]));
        }
        _ => render::plain(value, out),
    }
}

fn escape(text: &[u8], out: &mut Vec<u8>) {
    // With no early exit, this test is vectorised.
    if !text.iter().fold(false, |found, &byte| found | (byte < b' ') | (byte == b'\\')) {
        return out.extend_from_slice(text);
    }
    for &byte in text {
        match byte {
            b'\\' => out.extend_from_slice(b"\\\\"),
            b'\t' => out.extend_from_slice(b"\\t"),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            // Sent raw, a zero would cut the line short rather than be refused.
            0 => out.extend_from_slice(b"\\000"),
            _ => out.push(byte),
        }
    }
}
