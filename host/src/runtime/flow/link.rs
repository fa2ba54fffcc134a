//! The connection from one task to one input of another, and its credit.
//!
//! Sending never blocks. A sender that has overdrawn a link waits afterwards, holding no lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, Thread};

use crossbeam::queue::ArrayQueue;
use gale_plugin_api::RowBuf;
use parking_lot::Mutex;

use super::{Delivery, Mailbox, Marker, Parcel};

/// A full link holds this many full parcels, so that sender and receiver can both keep working.
const PARCELS_PER_WINDOW: usize = 4;
/// Enough for an overdrawn link, so that a busy one allocates nothing and its memory does not creep.
const SPARE_PARCELS: usize = PARCELS_PER_WINDOW + 2;
/// The bytes that all the links of one subscription share.
const EDGE_BYTES: usize = 12 << 20;
const LINK_BYTES: std::ops::RangeInclusive<usize> = 4 << 10..=1 << 20;

pub struct Link {
    receiver: Arc<Mailbox>,
    /// Its number among the receiver's links.
    lane: usize,
    input: usize,
    source_task: u32,
    width: usize,
    /// Whether both ends are on one thread.
    pub local: bool,
    byte_window: usize,
    rows: AtomicUsize,
    bytes: AtomicUsize,
    has_waiters: AtomicBool,
    waiters: Mutex<Vec<Thread>>,
    spare: ArrayQueue<Parcel>,
}

impl Link {
    /// One of `siblings` links that carry rows of this width to this input.
    pub fn new(
        (source_task, width): (u32, usize),
        (receiver, lane, input): (Arc<Mailbox>, usize, usize),
        siblings: usize,
        local: bool,
    ) -> Self {
        Self {
            receiver,
            lane,
            input,
            source_task,
            width,
            local,
            byte_window: (EDGE_BYTES / siblings).clamp(*LINK_BYTES.start(), *LINK_BYTES.end()),
            rows: 0.into(),
            bytes: 0.into(),
            has_waiters: false.into(),
            waiters: Mutex::default(),
            spare: ArrayQueue::new(SPARE_PARCELS),
        }
    }

    fn window(&self) -> usize {
        self.receiver.window.load(Ordering::Relaxed)
    }

    pub fn empty_parcel(&self) -> Parcel {
        let Self { input, source_task, width, .. } = *self;
        let new = || Parcel { rows: RowBuf::new(width), input, source_task, ..Parcel::default() };
        self.spare.pop().unwrap_or_else(new)
    }

    pub fn is_worth_sending(&self, parcel: &Parcel) -> bool {
        parcel.rows.len() * PARCELS_PER_WINDOW >= self.window()
            || parcel.size() * PARCELS_PER_WINDOW >= self.byte_window
    }

    /// 1 when it is full.
    pub fn fill(&self) -> f64 {
        self.fill_with(0, 0)
    }

    /// Its fill if this much more were sent.
    pub fn fill_with(&self, rows: usize, bytes: usize) -> f64 {
        let rows = (self.rows.load(Ordering::SeqCst) + rows) as f64 / self.window() as f64;
        rows.max((self.bytes.load(Ordering::SeqCst) + bytes) as f64 / self.byte_window as f64)
    }

    /// About how many more rows it has credit for.
    pub fn room(&self) -> usize {
        let bytes = self.byte_window.saturating_sub(self.bytes.load(Ordering::SeqCst));
        let rows = self.window().saturating_sub(self.rows.load(Ordering::SeqCst));
        // Half its bytes, at least, while any are left: tiny allowances would make tiny batches.
        let bytes = if bytes == 0 { 0 } else { bytes.max(self.byte_window / 2) };
        rows.min(bytes.div_ceil(16 * self.width + 8))
    }

    /// Whether it is so far past its credit that even a tick should wait.
    pub fn is_flooded(&self) -> bool {
        self.bytes.load(Ordering::Relaxed) > 2 * self.byte_window
    }

    pub fn send(&self, parcel: Parcel) {
        self.rows.fetch_add(parcel.rows.len(), Ordering::SeqCst);
        self.bytes.fetch_add(parcel.size(), Ordering::SeqCst);
        self.receiver.data.push((self.lane, Delivery::Rows(parcel)));
        self.receiver.bell.ring();
    }

    /// Markers need no credit.
    pub fn send_marker(&self, marker: Marker) {
        self.receiver.data.push((self.lane, Delivery::Marker(marker)));
        self.receiver.bell.ring();
    }

    /// Has this thread woken once the link is half empty. Check for room again before parking.
    pub fn wake_me(&self) {
        let (me, mut waiters) = (thread::current(), self.waiters.lock());
        if waiters.iter().all(|waiter| waiter.id() != me.id()) {
            waiters.push(me);
        }
        self.has_waiters.store(true, Ordering::SeqCst);
    }

    /// Gives back a finished parcel's credit and memory.
    pub fn release(&self, mut parcel: Parcel) {
        let size = parcel.size();
        self.rows.fetch_sub(parcel.rows.len(), Ordering::SeqCst);
        self.bytes.fetch_sub(size, Ordering::SeqCst);
        if size <= self.byte_window {
            parcel.rows.clear();
            parcel.roots.clear();
            _ = self.spare.push(parcel);
        }
        if self.has_waiters.load(Ordering::SeqCst) && self.fill() <= 0.5 {
            let mut waiters = self.waiters.lock();
            self.has_waiters.store(false, Ordering::SeqCst);
            waiters.drain(..).for_each(|waiter| waiter.unpark());
        }
    }
}
