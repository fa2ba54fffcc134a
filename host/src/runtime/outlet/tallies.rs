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
    run_ends: Vec<u32>,
}

struct Owner {
    id: u32,
    changes: Vec<(u32, i32)>,
    posted: bool,
}

impl Tallies {
    pub fn new(env: Arc<Env>) -> Self {
        Self { env, owners: Vec::new(), run_ends: Vec::new() }
    }

    fn owner(owners: &mut Vec<Owner>, id: u32) -> &mut Owner {
        let found = owners.iter().position(|owner| owner.id == id).unwrap_or_else(|| {
            owners.push(Owner { id, changes: Vec::new(), posted: false });
            owners.len() - 1
        });
        &mut owners[found]
    }

    /// Adds `change` for each of these rows, with neighbours of one root merged.
    pub fn count(&mut self, roots: &[Root], change: i32) {
        // After a halt emits are dropped, so the rows that they came from must not be settled.
        if !self.env.rules.tracked || roots.is_empty() || change == 0 || self.env.is_halted() {
            return;
        }
        // Runs are short and of no regular length, so their ends are found without a branch.
        if self.run_ends.len() < roots.len() {
            self.run_ends.resize(roots.len(), 0);
        }
        let mut runs = 0;
        for (row, pair) in roots.windows(2).enumerate() {
            self.run_ends[runs] = row as u32 + 1;
            runs += usize::from(pair[0] != pair[1]);
        }
        self.run_ends[runs] = roots.len() as u32;

        let (mut start, mut ends) = (0, &self.run_ends[..=runs]);
        while !ends.is_empty() {
            let id = roots[start as usize].owner();
            let same =
                ends.iter().take_while(|&&end| roots[end as usize - 1].owner() == id).count();
            if id != 0 {
                let mut start = start;
                Self::owner(&mut self.owners, id).changes.extend(ends[..same].iter().map(|&end| {
                    let rows = end - std::mem::replace(&mut start, end);
                    (roots[end as usize - 1].slot(), change * rows as i32)
                }));
            }
            (start, ends) = (ends[same - 1], &ends[same..]);
        }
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
