//! Remembers, across rollbacks, the tuples that caused them.
//!
//! A replayed tuple has no identity but its values, and tuples with the same values are
//! interchangeable. So attempts are counted by a hash of the values, and once they are used up, that
//! many such tuples go to dead letters without being executed.

use std::collections::HashMap;

use gale_plugin_api::{Error, ErrorKind, Row, Rows};
use parking_lot::Mutex;

/// The commits after which a tuple that never came again is forgotten.
const PATIENCE: u32 = 64;

#[derive(Default)]
pub struct Poison(Mutex<HashMap<(String, u64), Suspect>>);

#[derive(Default)]
struct Suspect {
    attempts: u32,
    reason: String,
    /// How many tuples with these values to give up on in each replay.
    condemned: u32,
    skipped: u32,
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

fn hash(row: Row<'_>) -> u64 {
    row.hash(&(0..row.len()).collect::<Vec<_>>())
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
        let suspect = suspects.entry((component.into(), hash(row))).or_default();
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
        let mut wanted: foldhash::HashMap<u64, &mut Suspect> = (suspects.iter_mut())
            .filter(|((name, _), suspect)| name == component && suspect.skipped < suspect.condemned)
            .map(|((_, hash), suspect)| (*hash, suspect))
            .collect();
        if wanted.is_empty() {
            return None;
        }
        let fields: Vec<usize> = (0..rows.width()).collect();
        rows.iter().enumerate().find_map(|(row, values)| {
            let suspect = wanted.get_mut(&values.hash(&fields))?;
            suspect.skipped += u32::from(row == 0);
            Some(Verdict { row, attempts: suspect.attempts, reason: suspect.reason.clone() })
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    pub fn rolled_back(&self) {
        self.0.lock().values_mut().for_each(|suspect| suspect.skipped = 0);
    }

    /// The stream has moved on, so an equal tuple that fails from now on is probably another.
    pub fn committed(&self) {
        self.0.lock().retain(|_, suspect| {
            suspect.commits += 1;
            suspect.condemned > 0 && suspect.skipped == 0 && suspect.commits < PATIENCE
        });
    }
}
