//! Tells a bolt that panics on some tuples from one that panics whatever its input.

use std::time::{Duration, Instant};

/// The panics in a row that condemn a task that has never succeeded.
const FROM_THE_START: u32 = 100;
/// The panics in a row, and the time that they must span, for one that has.
const LATER: (u32, Duration) = (1000, Duration::from_secs(5));

#[derive(Default, Clone, Copy)]
pub struct Panics {
    in_a_row: u32,
    since: Option<Instant>,
    has_succeeded: bool,
}

impl Panics {
    pub fn succeeded(&mut self) {
        *self = Self { has_succeeded: true, ..Self::default() };
    }

    /// Counts a panic, and returns how many there have been in a row if that is too many.
    pub fn panicked(&mut self) -> Option<u32> {
        self.in_a_row += 1;
        let span = self.since.get_or_insert_with(Instant::now).elapsed();
        let hopeless = match self.has_succeeded {
            false => self.in_a_row >= FROM_THE_START,
            true => self.in_a_row >= LATER.0 && span >= LATER.1,
        };
        hopeless.then_some(self.in_a_row)
    }
}
