//! Finds the tuple that kills a child, without using up the attempts of the others in its hands.

use gale_plugin_api::prelude::*;

use super::inbox::Job;

/// Groups of tuples, each of which the child gets with no other beside it.
#[derive(Default)]
pub struct Suspects {
    /// The last is tried first.
    groups: Vec<Vec<Job>>,
}

impl Suspects {
    /// The child died with these in hand, oldest first.
    ///
    /// Only a tuple that was alone is blamed. Most children work in order, so the oldest is tried
    /// alone next. The rest are halved, for children that work on many at once.
    pub fn accuse(&mut self, mut jobs: Vec<Job>, reason: &str) {
        if jobs.len() < 2 {
            return jobs.into_iter().for_each(|job| job.settle(Err(Error::fail(reason))));
        }
        let mut older = jobs.split_off(1);
        let newer = older.split_off(older.len() / 2);
        [newer, older, jobs].into_iter().for_each(|group| self.retry(group));
    }

    /// Has these tried again, together and before any others.
    pub fn retry(&mut self, mut jobs: Vec<Job>) {
        for job in &mut jobs {
            (job.read_at, job.emits_twice) = (None, job.has_emitted);
        }
        self.groups.extend((!jobs.is_empty()).then_some(jobs));
    }

    pub fn next_group(&mut self) -> Option<Vec<Job>> {
        self.groups.pop()
    }

    pub fn renew(&self) {
        self.groups.iter().flatten().for_each(Job::renew);
    }
}
