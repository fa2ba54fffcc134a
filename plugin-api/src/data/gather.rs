//! Copies rows from one batch to another, in one pass over their cells.

use std::ops::Range;

use super::cache::{extend_past_cache, map_past_cache};
use super::cell::Cell;
use super::rows::offset;
use super::{RowBuf, Rows};

/// The most memory that a [`Staging`] keeps between uses.
const STAGING_BYTES: usize = 1 << 20;

/// Where scattered long values are put side by side, so that they can be written past the cache.
#[derive(Default)]
pub struct Staging(Vec<u8>);

impl RowBuf {
    /// Adds all these rows. Panics if their width differs.
    pub fn extend(&mut self, from: Rows<'_>) {
        self.gather(from, None, None);
    }

    /// Adds the rows with these numbers, or all. With `staging`, they are written for another
    /// thread to read. Panics if their width differs.
    #[doc(hidden)]
    pub fn gather(&mut self, from: Rows<'_>, picks: Option<&[u32]>, staging: Option<&mut Staging>) {
        match picks {
            None => self.append(from, from.len, from.cells.iter(), staging),
            Some(picks) if from.width == 1 => {
                let cells = picks.iter().map(move |&pick| &from.cells[pick as usize]);
                self.append(from, picks.len(), cells, staging)
            }
            Some(picks) => {
                let cells = picks.iter().flat_map(move |&pick| from.row(pick as usize).cells);
                self.append(from, picks.len(), cells, staging)
            }
        }
    }

    #[inline(never)]
    fn append<'a>(
        &mut self,
        from: Rows<'_>,
        rows: usize,
        cells: impl Iterator<Item = &'a Cell>,
        staging: Option<&mut Staging>,
    ) {
        assert_eq!(from.width, self.width, "rows of different widths cannot share a buffer");
        self.cells.truncate(self.len * self.width);
        match staging {
            None => {
                let mut values = LongValues::new(from.arena, &mut self.arena, 0);
                let adopt = |&cell: &Cell| if cell.is_long() { values.adopt(cell) } else { cell };
                self.cells.extend(cells.map(adopt));
                values.copy_run();
            }
            Some(Staging(staged)) => {
                staged.clear();
                let mut values = LongValues::new(from.arena, staged, self.arena.len());
                map_past_cache(&mut self.cells, rows * self.width, cells, |it| values.adopt(it));
                extend_past_cache(&mut self.arena, values.side_by_side());
                staged.clear();
                staged.shrink_to(STAGING_BYTES);
            }
        }
        self.len += rows;
    }
}

/// Moves long values to the end of `to`. Those that were neighbours are copied in one go.
struct LongValues<'a> {
    from: &'a [u8],
    to: &'a mut Vec<u8>,
    /// Where `to` starts in the new arena.
    base: usize,
    /// The latest neighbours, which are not copied yet.
    run: Range<usize>,
}

impl<'a> LongValues<'a> {
    fn new(from: &'a [u8], to: &'a mut Vec<u8>, base: usize) -> Self {
        Self { from, to, base, run: 0..0 }
    }

    /// The cell as it will be in the new arena.
    #[inline]
    fn adopt(&mut self, cell: Cell) -> Cell {
        let span = cell.span();
        if span.start != self.run.end {
            self.copy_run();
            self.run.start = span.start;
        }
        self.run.end = span.end;
        let end = offset(self.base + self.to.len() + self.run.len());
        Cell::long(cell.tag(), end - span.len() as u32, span.len() as u32)
    }

    #[inline(never)]
    fn copy_run(&mut self) {
        self.to.extend_from_slice(&self.from[self.run.clone()]);
    }

    /// All the values. If they were all neighbours, nothing is copied.
    fn side_by_side(mut self) -> &'a [u8] {
        if self.to.is_empty() {
            return &self.from[self.run];
        }
        self.copy_run();
        self.to
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Value, ValueRef};

    #[test]
    fn rows_arrive_whole_however_they_are_gathered() {
        let mut staging = Staging::default();
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (width, len) = (random.usize(..4), random.u32(1..600));
            let (mut from, mut to) = (RowBuf::new(width), RowBuf::new(width));
            for _ in 0..len {
                let value = |_| match random.usize(..50) {
                    0 => Value::List(Vec::new()),
                    1 => Value::Map(vec![("a".into(), Value::Null)]),
                    len => random.alphabetic().to_string().repeat(len).into(),
                };
                from.push((0..width).map(value).collect::<Vec<_>>()).unwrap();
            }
            let mut expected = Vec::new();
            for _ in 0..3 {
                let some: Vec<u32> = (0..len).map(|_| random.u32(..len)).collect();
                let picks = random.bool().then_some(&*some);
                expected.extend(picks.map_or((0..len).collect(), <[u32]>::to_vec));
                to.gather(from.rows(), picks, random.bool().then_some(&mut staging));
            }
            to.rows().check().unwrap();
            assert_eq!(to.len(), expected.len());
            for (copy, pick) in to.rows().iter().zip(expected) {
                let (original, fields) = (from.rows().row(pick as usize), Vec::from_iter(0..width));
                assert!(copy.values().eq(original.values()), "seed {seed}");
                assert_eq!(copy.hash(&fields), original.hash(&fields));
            }
        }
    }

    #[test]
    fn a_caught_panic_leaves_no_stray_cell() {
        let (mut rows, long) = (RowBuf::new(1), RowBuf::of("a string that is not inline"));
        let gather = std::panic::AssertUnwindSafe(|| rows.gather(long.rows(), Some(&[0, 1]), None));
        assert!(std::panic::catch_unwind(gather).is_err());
        rows.extend(RowBuf::of(7).rows());
        assert_eq!(rows.rows().row(0).get(0), Some(ValueRef::Int(7)));
    }
}
