//! The tuples on their way from a task's thread to its keeper.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use gale_plugin_api::prelude::*;
use rustix::event::{EventfdFlags, eventfd};

const MAX_BYTES: usize = 1 << 20;

/// One input tuple.
pub struct Job {
    pub id: u64,
    /// As it is written to the child.
    pub message: Vec<u8>,
    pub held: Option<Held>,
    /// When the child was known to have read it.
    pub read_at: Option<Instant>,
    /// Whether a tuple has been anchored to it.
    pub has_emitted: bool,
    /// Whether that was so before the child was restarted.
    pub emits_twice: bool,
}

impl Job {
    pub fn new(id: u64, message: Vec<u8>, held: Option<Held>) -> Self {
        Self { id, message, held, read_at: None, has_emitted: false, emits_twice: false }
    }

    pub fn settle(self, outcome: Result) {
        if let Some(held) = self.held {
            held.settle(outcome);
        }
    }

    /// Time spent waiting for the child does not count toward the message timeout.
    pub fn renew(&self) {
        self.held.iter().for_each(Held::reset_timeout);
    }
}

pub struct Inbox {
    state: Mutex<Contents>,
    changed: Condvar,
    /// Wakes the keeper, who waits on pipes rather than on the condition.
    bell: OwnedFd,
}

struct Contents {
    jobs: Vec<Job>,
    bytes: usize,
    capacity: usize,
    /// Whether the child is through with all that was ever posted.
    caught_up: bool,
    /// Why the keeper has stopped, or is to stop.
    closed: Option<Error>,
}

impl Contents {
    fn is_full(&self) -> bool {
        self.jobs.len() >= self.capacity || self.bytes >= MAX_BYTES
    }
}

impl Inbox {
    pub fn new() -> std::io::Result<Self> {
        let state = Contents { jobs: vec![], bytes: 0, capacity: 1, caught_up: true, closed: None };
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Self { state: state.into(), changed: Condvar::new(), bell })
    }

    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_until(&self, ready: impl Fn(&Contents) -> bool) -> Result {
        let waiting = |state: &mut Contents| state.closed.is_none() && !ready(state);
        let state = self.changed.wait_while(self.lock(), waiting);
        state.unwrap_or_else(PoisonError::into_inner).closed.clone().map_or(Ok(()), Err)
    }

    pub fn wait_for_room(&self) -> Result {
        self.wait_until(|state| !state.is_full())
    }

    pub fn wait_until_caught_up(&self) -> Result {
        self.ring();
        self.wait_until(|state| state.caught_up)
    }

    /// Returns the error that closed it, if any.
    pub fn check(&self) -> Result {
        self.wait_until(|_| true)
    }

    pub fn post(&self, job: Job) {
        let mut state = self.lock();
        (state.bytes, state.caught_up) = (state.bytes + job.message.len(), false);
        state.jobs.push(job);
        if state.is_full() {
            self.ring();
        }
    }

    pub fn close(&self, reason: Error) {
        self.lock().closed.get_or_insert(reason);
        self.changed.notify_all();
        self.ring();
    }

    pub fn ring(&self) {
        _ = rustix::io::write(&self.bell, &1_u64.to_ne_bytes());
    }

    pub fn bell(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    pub fn silence_bell(&self) {
        _ = rustix::io::read(&self.bell, &mut [0; 8]);
    }

    /// Takes all that is posted, and makes room for `capacity` more.
    pub fn take(&self, capacity: usize) -> Vec<Job> {
        let mut state = self.lock();
        if state.is_full() {
            self.changed.notify_all();
        }
        (state.bytes, state.capacity) = (0, capacity);
        std::mem::take(&mut state.jobs)
    }

    /// The child is through with all that has been taken.
    pub fn catch_up(&self) {
        let mut state = self.lock();
        if state.jobs.is_empty() && !state.caught_up {
            state.caught_up = true;
            self.changed.notify_all();
        }
    }

    pub fn renew(&self) {
        self.lock().jobs.iter().for_each(Job::renew);
    }
}
