//! Sends rows in COPY's text format. Values never become part of a statement, and the server
//! converts each to its column's type.

use std::io::Write;

use gale_connector::render;
use gale_plugin_api::{Row, ValueRef};
use postgres::Transaction;

/// Small enough that the server works on one piece while the next is encoded.
const PIECE_BYTES: usize = 64 << 10;

/// Runs a `COPY ... FROM STDIN` with the first `columns` fields of each row.
pub fn send<'r>(
    transaction: &mut Transaction<'_>,
    statement: &str,
    rows: impl Iterator<Item = Row<'r>>,
    columns: usize,
) -> Result<(), postgres::Error> {
    let mut stream = transaction.copy_in(statement)?;
    let mut piece = Vec::with_capacity(2 * PIECE_BYTES);
    let mut rows = rows.peekable();
    while let Some(row) = rows.next() {
        for value in row.values().take(columns) {
            encode(value, &mut piece);
            piece.push(b'\t');
        }
        piece.pop();
        piece.push(b'\n');
        if piece.len() >= PIECE_BYTES || rows.peek().is_none() {
            // A write fails only once the connection has, and then `finish` says why.
            if stream.write_all(&piece).is_err() {
                break;
            }
            piece.clear();
        }
    }
    stream.finish().map(drop)
}

fn encode(value: ValueRef<'_>, out: &mut Vec<u8>) {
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
