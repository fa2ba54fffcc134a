//! Rows of cells with their arena: borrowed, and owned.

use std::hash::Hasher;
use std::ops::Range;

use super::cache::extend_past_cache;
use super::cell::{Cell, TAG_TEXT};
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
        (0..len).map(move |_| {
            let row;
            (row, cells) = cells.split_at(width);
            Row { cells: row, arena }
        })
    }

    /// Some of them. Panics past the end.
    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        let cells = &self.cells[range.start * self.width..range.end * self.width];
        Self { cells, len: range.len(), ..self }
    }

    /// Appends to `out` what `each` makes of every row's [`Row::hash`] of these fields.
    #[doc(hidden)]
    #[inline]
    pub fn hash_each<T>(self, fields: &[usize], out: &mut Vec<T>, each: impl FnMut(u64) -> T) {
        // The commonest key is one field, and this loop has no other index to check.
        if let [field] = *fields {
            let rows = self.cells.chunks_exact(self.width);
            out.extend(rows.map(|cells| mix(0, cells[field], self.arena)).map(each));
        } else {
            out.extend(self.iter().map(|row| row.hash(fields)).map(each));
        }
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

/// One folded multiplication for a short value. The constants are the fractions of pi and e.
#[inline(always)]
fn mix(hash: u64, cell: Cell, arena: &[u8]) -> u64 {
    let low = if cell.is_long() { hash_contents(&arena[cell.span()]) } else { cell.low };
    let product = u128::from(low ^ hash ^ 0x243f_6a88_85a3_08d3)
        * u128::from(cell.high ^ 0xb7e1_5162_8aed_2a6b);
    ((product >> 64) as u64 ^ product as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn hash_contents(contents: &[u8]) -> u64 {
    let mut hasher = std::hash::BuildHasher::build_hasher(&foldhash::fast::FixedState::default());
    hasher.write(contents);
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
    cells: Vec<Cell>,
    arena: Vec<u8>,
    width: usize,
    len: usize,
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
        let (cells, arena) = (self.trim(), self.arena.len());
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

    /// Adds all these rows. Panics if their width differs.
    pub fn extend(&mut self, from: Rows<'_>) {
        let start = self.trim();
        self.cells.extend_from_slice(from.cells);
        self.adopt(start, from.len, from);
    }

    /// Adds the rows with these numbers. Panics if their width differs.
    #[doc(hidden)]
    pub fn extend_picked(&mut self, from: Rows<'_>, picks: &[u32]) {
        let start = self.trim();
        if from.width == 1 {
            self.cells.extend(picks.iter().map(|&pick| from.cells[pick as usize]));
        } else {
            for &pick in picks {
                self.cells.extend_from_slice(from.row(pick as usize).cells);
            }
        }
        self.adopt(start, picks.len(), from);
    }

    /// Moves all its rows to the end of a buffer that another thread will read. Panics if their
    /// width differs.
    #[doc(hidden)]
    pub fn ship_to(&mut self, to: &mut Self) {
        assert_eq!(to.width, self.width, "rows of different widths cannot share a buffer");
        self.trim();
        to.trim();
        if !self.arena.is_empty() && !to.arena.is_empty() {
            let base = offset(to.arena.len() + self.arena.len()) - self.arena.len() as u32;
            self.cells.iter_mut().for_each(|cell| *cell = cell.moved_by(base));
        }
        extend_past_cache(&mut to.arena, &self.arena);
        extend_past_cache(&mut to.cells, &self.cells);
        to.len += self.len;
        self.clear();
    }

    /// Drops any stray cells, and returns where the next row starts.
    #[inline]
    fn trim(&mut self) -> usize {
        self.cells.truncate(self.len * self.width);
        self.cells.len()
    }

    /// Makes rows of the cells copied from `start` on, once their long values are here too.
    fn adopt(&mut self, start: usize, rows: usize, from: Rows<'_>) {
        assert_eq!(from.width, self.width, "rows of different widths cannot share a buffer");
        if !from.arena.is_empty() {
            self.copy_long_values(start, from.arena);
        }
        self.len += rows;
    }

    fn copy_long_values(&mut self, start: usize, from: &[u8]) {
        // Values that were neighbours are copied in one go.
        let mut run = 0..0;
        for cell in self.cells[start..].iter_mut().filter(|cell| cell.tag() >= TAG_TEXT) {
            let span = cell.span();
            if span.start != run.end {
                self.arena.extend_from_slice(&from[run]);
                run = span.start..span.start;
            }
            *cell = Cell::long(cell.tag(), offset(self.arena.len() + run.len()), span.len() as u32);
            run.end = span.end;
        }
        self.arena.extend_from_slice(&from[run]);
    }
}

/// A wrapped offset would make text of the wrong bytes.
#[inline]
fn offset(position: usize) -> u32 {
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
    use crate::Value;

    #[test]
    fn values_survive_being_copied_between_buffers() {
        let nested =
            Value::Map(vec![("a".into(), vec![Value::Null, true.into(), "x".into()].into())]);
        let values = [Value::from("a string that is not inline"), 1.5.into(), nested, (-1).into()];
        let mut source = RowBuf::new(2);
        for value in &values {
            source.push((value, "another long value, beside it")).unwrap();
        }
        let mut copy = RowBuf::new(2);
        copy.extend_picked(source.rows(), &[2, 0]);
        copy.extend(source.rows());
        copy.rows().check().unwrap();
        let firsts: Vec<Value> = copy.rows().iter().map(|row| row.get(0).unwrap().into()).collect();
        assert_eq!(firsts[..2], [values[2].clone(), values[0].clone()]);
        assert_eq!(firsts[2..], values);
        assert_eq!(copy.rows().row(0).hash(&[0, 1]), source.rows().row(2).hash(&[0, 1]));
    }

    #[test]
    fn a_caught_panic_leaves_no_cell_that_points_into_another_arena() {
        let (mut rows, wide) = (RowBuf::new(1), RowBuf::of(("a string that is not inline", 1)));
        let extend = std::panic::AssertUnwindSafe(|| rows.extend(wide.rows()));
        assert!(std::panic::catch_unwind(extend).is_err());
        rows.extend(RowBuf::of(7).rows());
        assert_eq!(rows.rows().row(0).get(0), Some(ValueRef::Int(7)));
    }

    #[test]
    fn a_row_of_the_wrong_width_leaves_the_buffer_as_it_was() {
        let mut rows = RowBuf::new(1);
        assert!(rows.push((1, "a string that is not inline")).is_err());
        assert_eq!((rows.len(), rows.size()), (0, 0));
    }
}
