//! A counter for each root that a task owns.

use gale_plugin_api::Error;
use slab::Slab;

use crate::runtime::flow::Root;

/// What happens when a root's count reaches zero.
pub enum Fate {
    /// This many spout tuples are counted as done.
    Silent(u32),
    /// The spout gets an ack.
    Receipt(u64),
    /// The spout gets an ack, or a fail as soon as a row fails.
    Replay(u64),
    /// Nothing: the spout has had its fail.
    Failed,
    /// A bolt's emit with several anchors lets go of their roots.
    Joint(Box<[Root]>),
}

struct Slot {
    count: i32,
    /// The low bits of the transaction in which it was opened.
    transaction: u32,
    fate: Fate,
}

#[derive(Default)]
pub struct Ledger {
    slots: Slab<Slot>,
    failed: usize,
}

impl Ledger {
    /// Checks that this many more slots can be opened.
    pub fn reserve(&self, slots: usize) -> Result<(), Error> {
        if self.slots.len() + slots > Root::MAX_SLOTS {
            return Err(Error::fatal(format_args!(
                "more than {} tuples are in flight",
                Root::MAX_SLOTS
            )));
        }
        Ok(())
    }

    #[inline]
    pub fn open(&mut self, count: i32, transaction: u64, fate: Fate) -> u32 {
        self.slots.insert(Slot { count, transaction: transaction as u32, fate }) as u32
    }

    #[inline]
    pub fn apply(&mut self, changes: &[(u32, i32)], mut done: impl FnMut(Fate)) {
        for &(number, change) in changes {
            // A closing spout has written off its slots.
            let Some(slot) = self.slots.get_mut(number as usize) else { continue };
            slot.count += change;
            if slot.count == 0 {
                let fate = self.slots.remove(number as usize).fate;
                self.failed -= usize::from(matches!(fate, Fate::Failed));
                done(fate);
            }
        }
    }

    pub fn fate(&self, slot: u32) -> Option<&Fate> {
        self.slots.get(slot as usize).map(|slot| &slot.fate)
    }

    pub fn set_fate(&mut self, slot: u32, fate: Fate) {
        self.failed += usize::from(matches!(fate, Fate::Failed));
        self.slots[slot as usize].fate = fate;
    }

    /// Adds one to a slot that this task is about to count in.
    pub fn pin(&mut self, slot: u32) {
        self.slots[slot as usize].count += 1;
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// The roots that have no outcome yet.
    pub fn pending(&self) -> usize {
        self.slots.len() - self.failed
    }

    /// The first transaction that has a root in flight, given the current one.
    pub fn oldest_transaction(&self, current: u64) -> Option<u64> {
        let ages =
            self.slots.iter().map(|(_, slot)| (current as u32).wrapping_sub(slot.transaction));
        ages.max().map(|age| current - u64::from(age))
    }

    /// The roots stay in flight, but nobody is told what becomes of them.
    pub fn forget_ids(&mut self) {
        let told = self
            .slots
            .iter_mut()
            .filter(|(_, slot)| matches!(slot.fate, Fate::Receipt(_) | Fate::Replay(_)));
        told.for_each(|(_, slot)| slot.fate = Fate::Silent(1));
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Fate> {
        self.failed = 0;
        self.slots.drain().map(|slot| slot.fate)
    }
}
