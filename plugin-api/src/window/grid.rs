//! The arithmetic of evenly spaced windows, along time or along a count of tuples.

use std::ops::Range;

/// Windows of one length that start every `slide`.
///
/// Their starts and ends cut the axis into slices, at most two for each slide. A tuple is added to
/// its one slice, however many windows overlap there.
#[derive(Debug, Clone, Copy)]
pub(super) struct Grid {
    pub length: i64,
    pub slide: i64,
    /// Where one of the windows starts.
    pub origin: i64,
}

impl Grid {
    fn last_start(self, at: i64) -> i64 {
        at - (at - self.origin).rem_euclid(self.slide)
    }

    /// The end of the last window that starts at or before `at`.
    pub fn last_end(self, at: i64) -> i64 {
        self.last_start(at) + self.length
    }

    /// The end of the first window that ends after `at`.
    pub fn next_end(self, at: i64) -> i64 {
        self.last_end(at - self.length) + self.slide
    }

    /// The slice that holds `at`, unless that lies between two windows.
    pub fn slice(self, at: i64) -> Option<Range<i64>> {
        let (start, end) = (self.last_start(at), self.next_end(at));
        (at < start + self.length).then(|| start.max(end - self.slide)..end.min(start + self.slide))
    }
}
