//! Lines up a marker from all of a task's senders.
//!
//! What a sender sends after the marker is set aside, with its credit, until the rest have sent theirs.

use std::collections::VecDeque;

use crate::runtime::flow::{Delivery, Mailbox, Marker, Parcel};

pub struct Alignment {
    /// For each lane, whether the marker has come down it.
    arrived: Vec<bool>,
    missing: usize,
    marker: Option<Marker>,
    set_aside: VecDeque<(usize, Delivery)>,
    /// What was set aside for the last marker, and comes before the mailbox.
    released: VecDeque<(usize, Delivery)>,
}

impl Alignment {
    pub fn new(lanes: usize) -> Self {
        let (set_aside, released) = Default::default();
        Self { arrived: vec![false; lanes], missing: lanes, marker: None, set_aside, released }
    }

    /// The next parcel that comes before the marker, and its lane.
    pub fn next_parcel(&mut self, mailbox: &Mailbox) -> Option<(usize, Parcel)> {
        while self.missing > 0 {
            match self.released.pop_front().or_else(|| mailbox.data.pop())? {
                (lane, delivery) if self.arrived[lane] => {
                    self.set_aside.push_back((lane, delivery))
                }
                (lane, Delivery::Rows(parcel)) => return Some((lane, parcel)),
                (lane, Delivery::Marker(marker)) => {
                    self.arrived[lane] = true;
                    self.missing -= 1;
                    match &mut self.marker {
                        Some(merged) => merged.merge(marker),
                        None => self.marker = Some(marker),
                    }
                }
            }
        }
        None
    }

    /// The marker, once every sender has sent it.
    pub fn aligned(&self) -> Option<&Marker> {
        self.marker.as_ref().filter(|_| self.missing == 0)
    }

    /// The task has passed the marker on.
    pub fn release(&mut self) {
        self.marker = None;
        self.arrived.fill(false);
        self.missing = self.arrived.len();
        self.set_aside.append(&mut self.released);
        std::mem::swap(&mut self.set_aside, &mut self.released);
    }
}
