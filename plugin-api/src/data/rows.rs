//! Rows of cells with their arena: borrowed, and owned.

use std::hash::Hasher;
use std::ops::Range;

use super::cell::Cell;
use super::{Emit, Long, MAX_TUPLE_BYTES, Sink, ValueRef};
use crate::{Error, Result};

/// Borrowed rows whose cells are known to be well formed.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub(crate) cells: &'a [Cell],
    pub(crate) arena: &'a [u8],
    pub(crate) width: usize,
    pub(crate) len: usize,
}

/// One borrowed row.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub(crate) cells: &'a [Cell],
    pub(crate) arena: &'a [u8],
}

impl<'a> Rows<'a> {
    /// The number of rows.
    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The number of fields.
    pub fn width(self) -> usize {
        self.width
    }

    /// One of them. Panics past the end.
    #[inline]
    pub fn row(self, index: usize) -> Row<'a> {
        Row { cells: &self.cells[index * self.width..][..self.width], arena: self.arena }
    }

    /// Each of them.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Row<'a>> {
        let Self { mut cells, arena, width, len } = self;
        assert!(len.checked_mul(width) == Some(cells.len()));
        (0..len).map(move |_| {
            let row;
            #[allow(unsafe_code)]
            // SAFETY: the cells are `len` rows, as was just checked once for all.
            unsafe {
                (row, cells) = cells.split_at_unchecked(width)
            };
            Row { cells: row, arena }
        })
    }

    /// Some of them. Panics past the end.
    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        let cells = &self.cells[range.start * self.width..range.end * self.width];
        Self { cells, len: range.len(), ..self }
    }

    /// Calls `each` with every row's number, and its [`Row::hash`] of these fields.
    #[doc(hidden)]
    #[inline(always)]
    pub fn hash_each(self, fields: &[usize], mut each: impl FnMut(usize, u64)) {
        // The commonest key is one field, and this loop has no other index to check.
        if let [field] = *fields {
            for (row, &cell) in self.column(field).enumerate() {
                each(row, mix(0, cell, self.arena));
            }
        } else {
            self.iter().enumerate().for_each(|(number, row)| each(number, row.hash(fields)));
        }
    }

    /// One field of every row. Panics if there is no such field.
    #[inline(always)]
    pub(crate) fn column(self, field: usize) -> impl Iterator<Item = &'a Cell> {
        assert!(field < self.width, "no such field");
        self.iter().map(move |row| &row.cells[field])
    }

    pub(crate) fn check(self) -> Result {
        let mut doubtful =
            self.cells.iter().enumerate().filter(|it| !it.1.is_plainly_well_formed());
        match doubtful.find_map(|(at, cell)| Some((at, cell.check(self.arena).err()?))) {
            None => Ok(()),
            Some((at, fault)) => Err(Error::fatal(format_args!(
                "malformed batch: field {}: {fault}",
                at % self.width
            ))),
        }
    }
}

impl<'a> Row<'a> {
    /// The number of fields.
    #[inline]
    pub fn len(self) -> usize {
        self.cells.len()
    }

    /// Whether it has no fields.
    pub fn is_empty(self) -> bool {
        self.cells.is_empty()
    }

    /// The field at this position.
    #[inline(always)]
    pub fn get(self, position: usize) -> Option<ValueRef<'a>> {
        Some(self.cells.get(position)?.value(self.arena))
    }

    /// Every field.
    #[inline]
    pub fn values(self) -> impl ExactSizeIterator<Item = ValueRef<'a>> + Clone {
        self.cells.iter().map(move |cell| cell.value(self.arena))
    }

    /// The memory that it takes.
    pub fn size(self) -> usize {
        let long = self.cells.iter().filter(|cell| cell.is_long()).map(|cell| cell.span().len());
        size_of_val(self.cells) + long.sum::<usize>()
    }

    /// The hash that groups rows by these fields. It depends only on their values, and is 0 for none.
    #[inline]
    pub fn hash(self, fields: &[usize]) -> u64 {
        fields.iter().fold(0, |hash, &field| mix(hash, self.cells[field], self.arena))
    }

    /// Copies one field without decoding it.
    #[inline(always)]
    pub(crate) fn copy_field(self, position: usize, row: &mut impl Sink) {
        let cell = self.cells[position];
        if cell.is_long() {
            row.long(Long(cell.tag(), &self.arena[cell.span()]))
        } else {
            row.cell(cell)
        }
    }
}

/// Two multiplications for a short value, with a rotation between them so that evenly spaced
/// numbers scatter. The top bits are the best. The constants are the fractions of pi and phi.
#[inline(always)]
fn mix(hash: u64, cell: Cell, arena: &[u8]) -> u64 {
    let low = if cell.is_long() { hash_contents(cell, arena) } else { cell.low };
    let stirred = (low ^ hash).wrapping_mul(0x243f_6a88_85a3_08d3).rotate_left(32);
    (stirred ^ cell.high).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[cold]
fn hash_contents(cell: Cell, arena: &[u8]) -> u64 {
    let mut hasher = std::hash::BuildHasher::build_hasher(&foldhash::fast::FixedState::default());
    hasher.write(&arena[cell.span()]);
    hasher.finish()
}

impl Emit for Row<'_> {
    #[inline(always)]
    fn emit_into(&self, row: &mut impl Sink) {
        for position in 0..self.len() {
            self.copy_field(position, row);
        }
    }
}

impl std::fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&serde_json::to_string(&self.values().collect::<Vec<_>>()).unwrap_or_default())
    }
}

/// Owned rows of one width, in two allocations that can be reused.
///
/// ```
/// # use gale_plugin_api::{RowBuf, ValueRef};
/// let mut rows = RowBuf::new(2);
/// rows.push(("fox", 3)).unwrap();
/// assert_eq!(rows.rows().row(0).get(1), Some(ValueRef::Int(3)));
/// ```
#[derive(Debug, Clone, Default)]
pub struct RowBuf {
    /// After a caught panic, there may be stray cells past the last row.
    pub(super) cells: Vec<Cell>,
    pub(super) arena: Vec<u8>,
    pub(super) width: usize,
    pub(super) len: usize,
}

impl RowBuf {
    /// No rows yet.
    pub fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    /// Just this row, whatever its width.
    pub fn of(values: impl Emit) -> Self {
        let mut buffer = Self::default();
        buffer.set(values);
        buffer
    }

    /// Replaces everything with this row, whatever its width.
    pub fn set(&mut self, values: impl Emit) {
        self.clear();
        values.emit_into(&mut Appender(self));
        (self.width, self.len) = (self.cells.len(), 1);
    }

    /// Borrows the rows.
    #[inline]
    pub fn rows(&self) -> Rows<'_> {
        let cells = &self.cells[..self.len * self.width];
        Rows { cells, arena: &self.arena, width: self.width, len: self.len }
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The memory that the rows take.
    #[inline]
    pub fn size(&self) -> usize {
        size_of_val(&*self.cells) + self.arena.len()
    }

    /// Drops the rows and keeps the memory.
    pub fn clear(&mut self) {
        self.cells.clear();
        self.arena.clear();
        self.len = 0;
    }

    /// Adds a row, unless it has the wrong number of fields or is too large.
    pub fn push(&mut self, values: impl Emit) -> Result {
        let (cells, arena) = (self.len * self.width, self.arena.len());
        self.cells.truncate(cells);
        values.emit_into(&mut Appender(self));
        let fields = self.cells.len() - cells;
        let fault = if fields != self.width {
            Error::fatal(format_args!("a row has {fields} fields, not {}", self.width))
        } else if self.arena.len() - arena > MAX_TUPLE_BYTES {
            super::too_large()
        } else {
            self.len += 1;
            return Ok(());
        };
        self.cells.truncate(cells);
        self.arena.truncate(arena);
        Err(fault)
    }
}

/// A wrapped offset would make text of the wrong bytes.
#[inline]
pub(super) fn offset(position: usize) -> u32 {
    position.try_into().unwrap_or_else(|_| super::too_large().raise())
}

struct Appender<'a>(&'a mut RowBuf);

impl Sink for Appender<'_> {
    #[inline]
    fn cell(&mut self, cell: Cell) {
        self.0.cells.push(cell);
    }

    #[inline]
    fn long(&mut self, Long(tag, contents): Long<'_>) {
        self.cell(Cell::long(tag, offset(self.0.arena.len()), offset(contents.len())));
        self.0.arena.extend_from_slice(contents);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_of_the_wrong_width_leaves_the_buffer_as_it_was() {
        let mut rows = RowBuf::new(1);
        assert!(rows.push((1, "a string that is not inline")).is_err());
        assert_eq!((rows.len(), rows.size()), (0, 0));
    }
}
