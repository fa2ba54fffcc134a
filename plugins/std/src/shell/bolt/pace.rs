//! How far to write ahead of a child.
//!
//! Acks say little about that, since a child may gather tuples before it acks any. So each round of
//! tuples ends in a heartbeat, whose answer shows that the round has been read.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// One round to work on, and one waiting for when that is done.
const ROUNDS_AHEAD: usize = 2;
/// How long a round should take, so that a slow child takes no work that another could do.
const ROUND_TIME: Duration = Duration::from_millis(10);
const MAX_ROUND: usize = 512;

pub struct Pace {
    /// The ids in each round that is not read yet.
    rounds: VecDeque<Vec<u64>>,
    /// When the child could start on the oldest round.
    started: Instant,
    /// How many tuples a round should have.
    pub size: usize,
}

impl Pace {
    pub fn new() -> Self {
        Self { rounds: VecDeque::new(), started: Instant::now(), size: 1 }
    }

    pub fn has_room(&self) -> bool {
        self.rounds.len() < ROUNDS_AHEAD
    }

    pub fn all_read(&self) -> bool {
        self.rounds.is_empty()
    }

    pub fn written(&mut self, ids: Vec<u64>) {
        if self.rounds.is_empty() {
            self.started = Instant::now();
        }
        self.rounds.push_back(ids);
    }

    /// A heartbeat was answered. Returns the ids of the tuples before it.
    pub fn read(&mut self) -> Vec<u64> {
        let ids = self.rounds.pop_front().unwrap_or_default();
        let time = std::mem::replace(&mut self.started, Instant::now()).elapsed();
        if !ids.is_empty() {
            let fitting = ids.len() as f64 * ROUND_TIME.div_duration_f64(time);
            self.size = (fitting as usize).clamp(1, MAX_ROUND.min(2 * self.size));
        }
        ids
    }
}
