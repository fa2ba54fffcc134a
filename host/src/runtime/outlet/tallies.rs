//! Changes to root counts, gathered for their owners.
//!
//! A row adds one to its root when it is routed or held, and takes one off when it is settled. A
//! root is done at zero. That is never early, because additions are posted before the rows that they
//! stand for, and before the subtraction for the row that those came from.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::runtime::flow::{Root, Tally};
use crate::runtime::shared::Env;
use crate::state::Letter;

pub struct Tallies {
    env: Arc<Env>,
    /// A list for each owner. There are few, so they are searched.
    owners: Vec<Owner>,
}

struct Owner {
    id: u32,
    changes: Vec<(u32, i32)>,
    posted: bool,
}

impl Tallies {
    pub fn new(env: Arc<Env>) -> Self {
        Self { env, owners: Vec::new() }
    }

    fn owner(owners: &mut Vec<Owner>, id: u32) -> &mut Owner {
        let found = owners.iter().position(|owner| owner.id == id).unwrap_or_else(|| {
            owners.push(Owner { id, changes: Vec::new(), posted: false });
            owners.len() - 1
        });
        &mut owners[found]
    }

    /// Adds `change` for each row of these runs.
    pub fn count(&mut self, runs: impl Iterator<Item = (Root, usize)>, change: i32) {
        // After a halt emits are dropped, so the rows that they came from must not be settled.
        if !self.env.rules.tracked || change == 0 || self.env.is_halted() {
            return;
        }
        for (root, rows) in runs.filter(|(root, _)| root.is_tracked()) {
            let owner = Self::owner(&mut self.owners, root.owner());
            owner.changes.push((root.slot(), change * rows as i32));
        }
    }

    /// Adds `change` for one row of each of these roots.
    pub fn count_each(&mut self, roots: &[Root], change: i32) {
        self.count(roots.iter().map(|&root| (root, 1)), change);
    }

    /// Tells a root's owner that one of its rows failed.
    pub fn fail(&mut self, root: Root, letter: Letter) {
        self.post();
        if let Some(mailbox) = &self.env.mailboxes[root.owner() as usize] {
            mailbox.tallies.push(Tally::Failed(root.slot(), Box::new(letter)));
            mailbox.bell.ring();
        }
    }

    /// Queues the changes for their owners, without waking them.
    pub fn post(&mut self) {
        for owner in self.owners.iter_mut().filter(|owner| !owner.changes.is_empty()) {
            if let Some(mailbox) = &self.env.mailboxes[owner.id as usize] {
                mailbox.tallies.push(Tally::Changes(owner.changes.clone()));
            }
            owner.changes.clear();
            owner.posted = true;
        }
    }

    /// Queues the changes and wakes their owners.
    pub fn announce(&mut self) {
        self.post();
        for owner in &mut self.owners {
            if std::mem::take(&mut owner.posted)
                && let Some(mailbox) = &self.env.mailboxes[owner.id as usize]
                && mailbox.wants_tallies.load(Ordering::SeqCst)
            {
                mailbox.bell.ring();
            }
        }
    }
}
