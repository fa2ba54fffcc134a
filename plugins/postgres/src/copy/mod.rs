//! Sends rows by COPY, so that values never become part of a statement.

mod binary;
mod text;

use std::io::Write;

use gale_plugin_api::{Row, Rows};
use postgres::{Error, Transaction};

/// Small enough that the server works on one piece while the next is encoded.
const PIECE_BYTES: usize = 64 << 10;

/// Copies the first fields of each row into these columns. The names are quoted.
pub fn send(
    transaction: &mut Transaction<'_>,
    table: &str,
    columns: &[String],
    rows: Rows<'_>,
    wanted: impl Fn(usize) -> bool,
) -> Result<(), Error> {
    let names = columns.join(", ");
    let rows = || rows.iter().enumerate().filter_map(|(at, row)| wanted(at).then_some(row));
    // It is never run, so it takes no right to read. Its lock keeps the types as they are.
    let select = transaction.prepare(&format!("SELECT {names} FROM {table}"))?;
    let copy = format!("COPY {table} ({names}) FROM STDIN");
    match binary::Layout::of(select.columns()).filter(|it| rows().all(|row| it.fits(row))) {
        Some(layout) => {
            let encode = |row: Row<'_>, out: &mut Vec<u8>| layout.encode(row, out);
            stream(transaction, &format!("{copy} (FORMAT binary)"), binary::FRAME, rows(), encode)
        }
        None => {
            let encode = |row: Row<'_>, out: &mut Vec<u8>| text::encode(row, columns.len(), out);
            stream(transaction, &copy, (b"", b""), rows(), encode)
        }
    }
}

fn stream<'r>(
    transaction: &mut Transaction<'_>,
    statement: &str,
    (header, trailer): (&[u8], &[u8]),
    mut rows: impl Iterator<Item = Row<'r>>,
    encode: impl Fn(Row<'_>, &mut Vec<u8>),
) -> Result<(), Error> {
    let mut stream = transaction.copy_in(statement)?;
    let mut piece = Vec::with_capacity(2 * PIECE_BYTES);
    piece.extend_from_slice(header);
    let sent = rows.try_for_each(|row| {
        encode(row, &mut piece);
        if piece.len() >= PIECE_BYTES {
            stream.write_all(&piece)?;
            piece.clear();
        }
        Ok(())
    });
    piece.extend_from_slice(trailer);
    // A write fails only once the connection has, and then `finish` says why.
    _ = sent.and_then(|()| stream.write_all(&piece));
    stream.finish().map(drop)
}
