//! The tuples that a bolt holds, and those that wait for another attempt.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use slab::Slab;

use crate::runtime::flow::Parcel;

/// The memory past which a task takes no more input until it has settled some.
const MAX_BYTES: usize = 32 << 20;

pub struct Hold {
    /// A copy of the row, which has one count in its root.
    pub parcel: Parcel,
    /// Whether something that descends from it has been routed.
    pub has_children: bool,
    /// When it was taken, less the pauses before that.
    since: Instant,
    generation: u32,
}

#[derive(Default)]
pub struct Holds {
    held: Slab<Hold>,
    generation: u32,
    /// By when they are due, then in order of arrival.
    retries: BTreeMap<(Instant, u32), Parcel>,
    bytes: usize,
    /// The time that does not count toward a timeout.
    paused: Duration,
    next_scan: Option<Instant>,
    /// Whether tuples that were held when a worker died are being tried again.
    under_suspicion: bool,
}

impl Holds {
    fn clock(&self, now: Instant) -> Instant {
        now.checked_sub(self.paused).unwrap_or(now)
    }

    fn next_generation(&mut self) -> u32 {
        self.generation = self.generation.wrapping_add(1);
        self.generation
    }

    pub fn hold(&mut self, parcel: Parcel, has_children: bool) -> u64 {
        self.bytes += parcel.size();
        let (since, generation) = (self.clock(Instant::now()), self.next_generation());
        let key = self.held.insert(Hold { parcel, has_children, since, generation });
        (key as u64) << 32 | u64::from(generation)
    }

    pub fn get(&mut self, handle: u64) -> Option<&mut Hold> {
        self.held.get_mut((handle >> 32) as usize).filter(|hold| hold.generation == handle as u32)
    }

    pub fn release(&mut self, handle: u64) -> Option<Hold> {
        self.bytes -= self.get(handle)?.parcel.size();
        Some(self.held.remove((handle >> 32) as usize))
    }

    /// Takes out every held tuple. Until their retries are over, only one is held at a time.
    pub fn release_all(&mut self) -> Vec<Hold> {
        let all: Vec<Hold> = self.held.drain().collect();
        self.bytes -= all.iter().map(|hold| hold.parcel.size()).sum::<usize>();
        self.under_suspicion |= !all.is_empty();
        all
    }

    /// Whether nothing more is to be executed until the held tuple is settled.
    pub fn waits_for_suspect(&mut self) -> bool {
        self.under_suspicion &= !(self.held.is_empty() && self.retries.is_empty());
        self.under_suspicion && !self.held.is_empty()
    }

    pub fn reset_timeout(&mut self, handle: u64) {
        let since = self.clock(Instant::now());
        if let Some(hold) = self.get(handle) {
            hold.since = since;
        }
    }

    /// The task spent this long waiting for room or for a service.
    pub fn pause(&mut self, time: Duration) {
        if !self.held.is_empty() {
            self.paused += time;
        }
    }

    /// Takes out the tuples that have been held too long.
    pub fn expire(&mut self, now: Instant, timeout: Duration) -> Vec<Hold> {
        if self.held.is_empty() {
            (self.paused, self.next_scan) = (Duration::ZERO, None);
        }
        if self.held.is_empty() || self.next_scan.is_some_and(|scan| now < scan) {
            return Vec::new();
        }
        let clock = self.clock(now);
        let left =
            |hold: &Hold| timeout.saturating_sub(clock.saturating_duration_since(hold.since));
        let overdue = self.held.iter().filter(|(_, hold)| left(hold).is_zero());
        let overdue: Vec<u64> =
            overdue.map(|(key, hold)| (key as u64) << 32 | u64::from(hold.generation)).collect();
        let expired = overdue.into_iter().filter_map(|handle| self.release(handle)).collect();
        // A scan visits every hold, so it is not repeated for each one.
        let soonest = self.held.iter().map(|(_, hold)| left(hold)).min();
        self.next_scan = soonest.and_then(|soonest| now.checked_add(soonest.max(timeout / 50)));
        expired
    }

    pub fn retry_at(&mut self, due: Instant, parcel: Parcel) {
        self.bytes += parcel.size();
        let order = self.next_generation();
        self.retries.insert((due, order), parcel);
    }

    pub fn due_retry(&mut self, now: Instant) -> Option<Parcel> {
        let parcel = self.retries.first_entry().filter(|first| first.key().0 <= now)?.remove();
        self.bytes -= parcel.size();
        Some(parcel)
    }

    /// When a retry or a timeout may be due.
    pub fn next_due(&self) -> Option<Instant> {
        let retries_wait = self.under_suspicion && !self.held.is_empty();
        let retry = self.retries.first_key_value().filter(|_| !retries_wait).map(|(key, _)| key.0);
        retry.into_iter().chain(self.next_scan).min()
    }

    pub fn held(&self) -> usize {
        self.held.len()
    }

    pub fn retrying(&self) -> usize {
        self.retries.len()
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= MAX_BYTES
    }
}
