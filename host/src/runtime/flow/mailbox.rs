//! A task's incoming queues. Data has its own, so acks and orders never wait behind it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::thread::Thread;

use crossbeam::queue::SegQueue;
use parking_lot::{Mutex, RwLock};

use super::{Link, Marker, Parcel};
use crate::runtime::shared::Order;
use crate::state::Letter;

/// What comes down a link. Its queue is bounded by the link's credit.
pub enum Delivery {
    Rows(Parcel),
    Marker(Marker),
}

/// News for the owner of some roots.
pub enum Tally {
    /// For each slot, how many more or fewer rows count in it.
    Changes(Vec<(u32, i32)>),
    /// A row of this slot failed. The letter is written if that was its last attempt.
    Failed(u32, Box<Letter>),
}

/// Wakes the thread that runs a task.
#[derive(Default)]
pub struct Bell(RwLock<Option<Thread>>);

impl Bell {
    pub fn hang_on(&self, thread: Thread) {
        *self.0.write() = Some(thread);
    }

    pub fn ring(&self) {
        if let Some(thread) = &*self.0.read() {
            thread.unpark();
        }
    }
}

/// The rows that a link may hold before its receiver has been timed.
const FIRST_WINDOW: usize = 2;

pub struct Mailbox {
    /// Each with the number of the link that it came by.
    pub data: SegQueue<(usize, Delivery)>,
    pub tallies: SegQueue<Tally>,
    pub orders: SegQueue<Order>,
    pub bell: Bell,
    /// The rows that each incoming link may hold, which the task sets from its own speed.
    pub window: AtomicUsize,
    /// Cleared while tallies can wait until the task wakes for some other reason.
    pub wants_tallies: AtomicBool,
    /// The component asked for a call.
    pub woken: AtomicBool,
    links: Mutex<Vec<Weak<Link>>>,
}

impl Mailbox {
    pub fn new() -> Self {
        Self {
            data: SegQueue::new(),
            tallies: SegQueue::new(),
            orders: SegQueue::new(),
            bell: Bell::default(),
            window: FIRST_WINDOW.into(),
            wants_tallies: true.into(),
            woken: false.into(),
            links: Mutex::default(),
        }
    }

    pub fn connect(&self, links: &[Arc<Link>]) {
        *self.links.lock() = links.iter().map(Arc::downgrade).collect();
        self.window.store(FIRST_WINDOW, Ordering::Relaxed);
    }

    pub fn fill(&self) -> f64 {
        let links = self.links.lock();
        links.iter().filter_map(Weak::upgrade).map(|link| link.fill()).fold(0.0, f64::max).min(1.0)
    }
}
