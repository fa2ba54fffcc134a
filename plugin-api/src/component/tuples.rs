//! A run of input tuples, and the loop that gets through it.

use std::ops::Range;
use std::sync::atomic::Ordering;

use super::InputView;
use crate::{Output, Result, Rows, Tuple};

/// The tuples of one call of [`Bolt::execute_all`](crate::Bolt::execute_all).
pub struct Tuples<'a> {
    pub(crate) rows: Rows<'a>,
    /// The number of the first in its batch.
    pub(crate) first: u32,
    pub(crate) view: &'a InputView,
    pub(crate) source_task: u32,
}

impl<'a> Tuples<'a> {
    /// Handles each in turn, with all that [`Bolt::execute`](crate::Bolt::execute) promises. It stops
    /// at an error or when the host asks, and the rest come in a later call.
    #[inline(always)]
    pub fn each(
        self,
        out: &mut Output<'_>,
        execute: impl FnMut(Tuple<'_>, &mut Output<'_>) -> Result,
    ) -> Result {
        self.each_writing(false, out, execute)
    }

    /// `writes_state` says whether each tuple counts as a change of managed state from its start.
    #[inline(always)]
    pub(crate) fn each_writing(
        self,
        writes_state: bool,
        out: &mut Output<'_>,
        mut execute: impl FnMut(Tuple<'_>, &mut Output<'_>) -> Result,
    ) -> Result {
        let (cursor, link) = (out.writer.cursor(), &**out.writer.link);
        let should_return = out.writer.return_flag();
        for (tuple, row) in self.iter().zip(self.first..) {
            link.set_wrote_state(writes_state);
            out.origin = row;
            execute(tuple, out)?;
            cursor.store(row + 1, Ordering::Release);
            if should_return.load(Ordering::Relaxed) != 0 {
                break;
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn iter(&self) -> impl Iterator<Item = Tuple<'a>> + use<'a> {
        let (view, key, source_task) = (self.view, &*self.view.key, self.source_task);
        self.rows.iter().map(move |row| Tuple { row, view, key, source_task })
    }

    #[inline(always)]
    pub(crate) fn slice(&self, range: Range<usize>) -> Self {
        Self { first: self.first + range.start as u32, rows: self.rows.slice(range), ..*self }
    }
}
