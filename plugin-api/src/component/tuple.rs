//! An input tuple, and the ways to name its fields.

use std::fmt;

use crate::abi::Cell;
use crate::{Emit, Error, Input, Result, Row, Sink, Timestamp, Value, ValueRef};

/// An input and the positions of its key, worked out once.
pub(crate) struct InputView {
    pub index: usize,
    pub input: Input,
    pub key: Vec<usize>,
}

/// One input tuple, borrowed for the call. Emitting it gives all its fields.
///
/// Fields are named by position, by name, or by a [`Field`] that was looked up once. A typed getter
/// rejects the tuple if the value has another type.
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// fn execute(status: &Field, request: Tuple, out: &mut Output) -> Result {
///     let (client, path) = (request.text(0)?, request.text("path")?);
///     if request.int(status)? >= 500 && !request.get("user")?.is_null() {
///         out.emit((client, path));
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Tuple<'a> {
    pub(crate) row: Row<'a>,
    pub(crate) view: &'a InputView,
    /// The view's key. As a copy, it need not be read again for each tuple.
    pub(crate) key: &'a [usize],
    pub(crate) source_task: u32,
}

macro_rules! typed_getters {
    ($($(#[$doc:meta])* $name:ident -> $result:ty: $convert:ident, $expected:literal;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(self, field: impl FieldName) -> Result<$result> {
            let position = field.position(self)?;
            self.found(self.row.get(position).and_then(ValueRef::$convert), position, $expected)
        }
    )*};
}

impl<'a> Tuple<'a> {
    /// A field's value.
    #[inline(always)]
    pub fn get(self, field: impl FieldName) -> Result<ValueRef<'a>> {
        let position = field.position(self)?;
        self.found(self.row.get(position), position, "")
    }

    /// A text field.
    #[inline]
    pub fn text(self, field: impl FieldName) -> Result<&'a str> {
        let position = field.position(self)?;
        let text = self.row.cells.get(position).and_then(|cell| cell.text(self.row.arena));
        self.found(text, position, "text")
    }

    typed_getters! {
        /// An integer field.
        int -> i64: as_int, "an int";
        /// A float or integer field.
        float -> f64: as_float, "a number";
        /// A bool field.
        bool -> bool: as_bool, "a bool";
        /// A bytes or text field.
        bytes -> &'a [u8]: as_bytes, "bytes";
        /// A timestamp field, or an integer of milliseconds since 1970.
        timestamp -> Timestamp: as_timestamp, "a timestamp";
    }

    /// The fields that the bolt is [keyed by](crate::Spec::keyed_by).
    #[inline]
    pub fn key(self) -> Selection<'a> {
        Selection { row: self.row, positions: self.key }
    }

    /// Some of its fields.
    #[inline]
    pub fn select<'f>(self, fields: &'f Fields) -> Selection<'f>
    where
        'a: 'f,
    {
        Selection { row: self.row, positions: &fields.0[self.view.index] }
    }

    /// All its values.
    #[inline]
    pub fn row(self) -> Row<'a> {
        self.row
    }

    /// A copy of its values, to keep.
    pub fn to_values(self) -> Vec<Value> {
        self.row.values().map(Value::from).collect()
    }

    /// The component and stream that it came from, and the names of its fields.
    #[inline]
    pub fn source(self) -> &'a Input {
        &self.view.input
    }

    /// Which of the bolt's inputs it came by.
    #[inline]
    pub fn input(self) -> usize {
        self.view.index
    }

    /// The id of the task that emitted it.
    pub fn source_task(self) -> u32 {
        self.source_task
    }

    /// The error gets only parts of the tuple, or every tuple would be put in memory for its sake.
    #[inline(always)]
    fn found<T>(self, value: Option<T>, position: usize, expected: &str) -> Result<T> {
        let Row { cells, arena } = self.row;
        match value {
            Some(value) => Ok(value),
            None => Err(mismatch(self.source(), position, cells.get(position), arena, expected)),
        }
    }
}

#[cold]
fn mismatch(
    source: &Input,
    position: usize,
    cell: Option<&Cell>,
    arena: &[u8],
    expected: &str,
) -> Error {
    let Input { component, fields, .. } = source;
    match fields.get(position).zip(cell) {
        Some((name, cell)) => Error::reject(format_args!(
            "field `{name}` is {}, not {expected}",
            cell.value(arena).type_name()
        )),
        None => {
            Error::fatal(format_args!("`{component}` emits no field {position}, only {fields:?}"))
        }
    }
}

impl Emit for Tuple<'_> {
    #[inline(always)]
    fn emit_into(&self, row: &mut impl Sink) {
        self.row.emit_into(row);
    }
}

impl fmt::Debug for Tuple<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.row.fmt(f)
    }
}

/// Some fields of a tuple, to emit or to use as a key.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub(crate) row: Row<'a>,
    pub(crate) positions: &'a [usize],
}

impl<'a> Selection<'a> {
    /// Their values.
    pub fn values(self) -> impl Iterator<Item = ValueRef<'a>> {
        self.positions.iter().filter_map(move |&position| self.row.get(position))
    }
}

impl Emit for Selection<'_> {
    #[inline(always)]
    fn emit_into(&self, row: &mut impl Sink) {
        // With no loop around it, a one-field key stays in registers all the way to the table.
        if let [position] = *self.positions {
            return self.row.copy_field(position, row);
        }
        self.positions.iter().for_each(|&position| self.row.copy_field(position, row));
    }
}

/// A field's position in each input, from [`Context::field`](crate::Context::field).
#[derive(Debug, Clone)]
pub struct Field(Positions);

/// A branch on the kind is predicted, so the fewer reads that a kind needs, the sooner the bolt has
/// its value. That is a tenth of the time of a bolt that only counts.
#[derive(Debug, Clone)]
enum Positions {
    First,
    Same(usize),
    ByInput(Box<[usize]>),
}

impl Field {
    pub(crate) fn at(positions: Box<[usize]>) -> Self {
        Self(match positions.first().filter(|first| positions.iter().all(|it| it == *first)) {
            Some(0) => Positions::First,
            Some(&position) => Positions::Same(position),
            None => Positions::ByInput(positions),
        })
    }
}

/// Several fields' positions in each input, from [`Context::fields`](crate::Context::fields).
#[derive(Debug, Clone)]
pub struct Fields(pub(crate) Box<[Vec<usize>]>);

/// A position, a name or a `&Field`.
pub trait FieldName {
    #[doc(hidden)]
    fn position(self, tuple: Tuple<'_>) -> Result<usize>;
}

impl FieldName for usize {
    #[inline]
    fn position(self, _: Tuple<'_>) -> Result<usize> {
        Ok(self)
    }
}

impl FieldName for &str {
    #[inline]
    fn position(self, tuple: Tuple<'_>) -> Result<usize> {
        tuple.source().position(self)
    }
}

impl FieldName for &Field {
    #[inline]
    fn position(self, tuple: Tuple<'_>) -> Result<usize> {
        Ok(match &self.0 {
            Positions::First => 0,
            Positions::Same(position) => *position,
            Positions::ByInput(positions) => positions[tuple.view.index],
        })
    }
}
