//! COPY's binary format, for values that already have their columns' types. It spares Gale the
//! printing of numbers and times, and the server their parsing.

use gale_plugin_api::{Row, ValueRef};
use postgres::Column;
use postgres::types::Type;

/// What comes before the rows, with no flags and no extension, and what comes after.
pub const FRAME: (&[u8], &[u8]) = (b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0", b"\xff\xff");

/// The server counts microseconds from the year 2000.
const EPOCH: i64 = 946_684_800_000_000;

#[derive(Clone, Copy)]
enum Kind {
    Bool,
    Int4,
    Int8,
    Float8,
    Text,
    Bytes,
    Instant,
}

/// The types of a table's columns.
pub struct Layout(Vec<Kind>);

impl Layout {
    /// `None` if some column has a type that only the server can convert to.
    pub fn of(columns: &[Column]) -> Option<Self> {
        let kind = |column: &Column| match *column.type_() {
            Type::BOOL => Some(Kind::Bool),
            Type::INT4 => Some(Kind::Int4),
            Type::INT8 => Some(Kind::Int8),
            Type::FLOAT8 => Some(Kind::Float8),
            Type::TEXT | Type::VARCHAR => Some(Kind::Text),
            Type::BYTEA => Some(Kind::Bytes),
            Type::TIMESTAMPTZ => Some(Kind::Instant),
            _ => None,
        };
        columns.iter().map(kind).collect::<Option<_>>().map(Self)
    }

    pub fn fits(&self, row: Row<'_>) -> bool {
        self.0.iter().zip(row.values()).all(|(&kind, value)| with_bytes(kind, value, |_| ()))
    }

    /// Appends a row that fits.
    pub fn encode(&self, row: Row<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(&(self.0.len() as i16).to_be_bytes());
        for (&kind, value) in self.0.iter().zip(row.values()) {
            with_bytes(kind, value, |bytes| {
                out.extend_from_slice(&bytes.map_or(-1, |it| it.len() as i32).to_be_bytes());
                out.extend_from_slice(bytes.unwrap_or_default());
            });
        }
    }
}

/// Hands `take` the value's bytes, or none for a null. Returns whether it is of this kind.
#[inline]
fn with_bytes(kind: Kind, value: ValueRef<'_>, take: impl FnOnce(Option<&[u8]>)) -> bool {
    match (kind, value) {
        (_, ValueRef::Null) => take(None),
        (Kind::Bool, ValueRef::Bool(bool)) => take(Some(&[bool.into()])),
        (Kind::Int4, ValueRef::Int(int)) if let Ok(int) = i32::try_from(int) => {
            take(Some(&int.to_be_bytes()));
        }
        (Kind::Int8, ValueRef::Int(int)) => take(Some(&int.to_be_bytes())),
        (Kind::Float8, ValueRef::Float(float)) => take(Some(&float.to_be_bytes())),
        (Kind::Text, ValueRef::Text(text)) => take(Some(text.as_bytes())),
        (Kind::Bytes, ValueRef::Bytes(bytes)) => take(Some(bytes)),
        (Kind::Instant, ValueRef::Timestamp(time))
            if let Some(micros) = time.micros().checked_sub(EPOCH) =>
        {
            take(Some(&micros.to_be_bytes()));
        }
        _ => return false,
    }
    true
}
