//! Sizes a task's queues from how fast it has been getting through them.

use std::time::Duration;

/// The work that may wait for one task. It bounds latency under load, and the time that a stop takes.
const QUEUE_TIME: Duration = Duration::from_millis(25);
/// How far back the measurement reaches.
const MEMORY: Duration = Duration::from_millis(100);
/// A task always has one row to start on while it finishes another.
const LEAST: usize = 2;

#[derive(Default)]
pub struct Pace {
    rows: f64,
    seconds: f64,
}

impl Pace {
    /// Time spent waiting for room downstream counts too, so that a slow bolt keeps every queue
    /// above it short.
    pub fn record(&mut self, rows: usize, time: Duration) {
        self.rows += rows as f64;
        self.seconds += time.as_secs_f64();
        let excess = self.seconds / MEMORY.as_secs_f64();
        if excess > 1.0 {
            (self.rows, self.seconds) = (self.rows / excess, self.seconds / excess);
        }
    }

    /// The rows that each of this many links may hold.
    pub fn window(&self, lanes: usize) -> usize {
        let measured = self.rows / self.seconds * QUEUE_TIME.as_secs_f64();
        // A few quick rows prove little, so the window grows with the evidence.
        (measured.min(4.0 * self.rows) as usize / lanes).max(LEAST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_starts_small_and_follows_the_service_time() {
        let mut pace = Pace::default();
        assert_eq!(pace.window(1), LEAST);
        pace.record(2, Duration::from_micros(1));
        assert_eq!(pace.window(1), 8);
        (0..1000).for_each(|_| pace.record(10_000, Duration::from_millis(1)));
        assert!((120_000..130_000).contains(&pace.window(2)));
        (0..100).for_each(|_| pace.record(1, Duration::from_millis(50)));
        assert_eq!(pace.window(1), LEAST);
    }
}
