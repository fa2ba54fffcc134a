//! Remembers, across rollbacks, the tuples that caused them.
//!
//! A replayed tuple has no identity but its values, and tuples with the same values are
//! interchangeable. So attempts are counted by a hash of the values, and once they are used up, that
//! many such tuples go to dead letters without being executed. A failure is the same tuple's only if
//! as many of its equals got through before it as last time.

use std::collections::HashMap;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use gale_plugin_api::{Error, ErrorKind, Row, Rows, pack};
use parking_lot::Mutex;

/// The commits after which a tuple that never came again is forgotten.
const PATIENCE: u32 = 64;

#[derive(Default)]
pub struct Poison(Mutex<Suspects>);

type Suspects = HashMap<(String, u64), Suspect>;

#[derive(Default)]
struct Suspect {
    attempts: u32,
    reason: String,
    /// How many tuples with these values to give up on in each replay.
    condemned: u32,
    skipped: u32,
    /// How many have been executed with success in this replay, and in the one that last failed.
    passed: u64,
    passed_before: u64,
    commits: u32,
}

/// What a failure told us.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    NewSuspect,
    /// The tuple has now failed this often.
    FailedAgain(u32),
    Condemned,
}

pub struct Verdict {
    pub row: usize,
    pub attempts: u32,
    pub reason: String,
}

/// Stronger than the hash that routes, since a collision would condemn an innocent tuple.
fn hash(row: Row<'_>, scratch: &mut Vec<u8>) -> u64 {
    scratch.clear();
    pack(row, scratch);
    FixedState::default().hash_one(scratch)
}

/// A component's suspects that are `wanted`, by hash.
fn of_component<'a>(
    suspects: &'a mut Suspects,
    component: &str,
    wanted: impl Fn(&Suspect) -> bool,
) -> foldhash::HashMap<u64, &'a mut Suspect> {
    let own = suspects.iter_mut().filter(|((name, _), it)| name == component && wanted(it));
    own.map(|((_, hash), suspect)| (*hash, suspect)).collect()
}

impl Poison {
    pub fn record(
        &self,
        component: &str,
        row: Row<'_>,
        error: &Error,
        max_attempts: u32,
    ) -> Finding {
        let mut suspects = self.0.lock();
        let suspect = suspects.entry((component.into(), hash(row, &mut Vec::new()))).or_default();
        if std::mem::replace(&mut suspect.passed_before, suspect.passed) != suspect.passed {
            suspect.attempts = 0;
        }
        suspect.attempts += 1;
        suspect.reason = error.to_string();
        if error.kind() == ErrorKind::Reject || suspect.attempts >= max_attempts {
            // Doubling gets past any number of equal tuples in a few rollbacks.
            suspect.condemned = suspect.condemned.saturating_mul(2).max(1);
            return Finding::Condemned;
        }
        if suspect.attempts == 1 {
            Finding::NewSuspect
        } else {
            Finding::FailedAgain(suspect.attempts)
        }
    }

    /// The first of these rows that is to be given up on. Only if it is the very first does it count
    /// as skipped, since the rows before it are executed first.
    pub fn first_condemned(&self, component: &str, rows: Rows<'_>) -> Option<Verdict> {
        let mut suspects = self.0.lock();
        let mut wanted = of_component(&mut suspects, component, |it| it.skipped < it.condemned);
        if wanted.is_empty() {
            return None;
        }
        let mut scratch = Vec::new();
        rows.iter().enumerate().find_map(|(row, values)| {
            let suspect = wanted.get_mut(&hash(values, &mut scratch))?;
            suspect.skipped += u32::from(row == 0);
            Some(Verdict { row, attempts: suspect.attempts, reason: suspect.reason.clone() })
        })
    }

    /// These rows have been executed with success.
    pub fn passed(&self, component: &str, rows: Rows<'_>) {
        let mut suspects = self.0.lock();
        let mut own = of_component(&mut suspects, component, |_| true);
        let mut scratch = Vec::new();
        for row in rows.iter() {
            if let Some(suspect) = own.get_mut(&hash(row, &mut scratch)) {
                suspect.passed += 1;
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    pub fn rolled_back(&self) {
        self.0.lock().values_mut().for_each(|it| (it.skipped, it.passed) = (0, 0));
    }

    /// The stream has moved on, so an equal tuple that fails from now on is probably another.
    pub fn committed(&self) {
        self.0.lock().retain(|_, suspect| {
            suspect.commits += 1;
            suspect.condemned > 0 && suspect.skipped == 0 && suspect.commits < PATIENCE
        });
    }
}
