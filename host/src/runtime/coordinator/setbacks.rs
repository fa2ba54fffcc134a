//! Keeps rollbacks from going on for ever, and shortens transactions so that the run gets past them.

use std::sync::atomic::Ordering;

use crate::plan::Plan;
use crate::runtime::backoff::backoff;
use crate::runtime::poison::Finding;
use crate::runtime::shared::{Services, Setback};

/// How many rollbacks in a row may teach us nothing.
const MAX_FRUITLESS: u32 = 200;
/// A limit this high is no limit.
const UNLIMITED: usize = 1 << 24;

/// The work that a session had not committed.
pub struct Lost {
    /// The last transaction that had begun.
    pub transaction: u64,
    pub tuples: usize,
}

#[derive(Default)]
pub struct Setbacks {
    /// For each recent rollback, the last transaction that had begun.
    pub undone: Vec<u64>,
    pub any: bool,
    // These count from the last commit.
    failed_batches: u32,
    outages: u32,
    fruitless: u32,
}

impl Setbacks {
    /// Waits as long as the setback calls for, or says why the run must end.
    pub fn roll_back(
        &mut self,
        setback: Setback,
        lost: Lost,
        services: &Services,
        plan: &Plan,
    ) -> Result<(), String> {
        log::debug!("rolling back {} tuples: {setback:?}", lost.tuples);
        self.any = true;
        self.undone.push(lost.transaction);
        services.poison.rolled_back();
        let failures = match setback {
            Setback::Tuple(Finding::Condemned) => {
                self.fruitless = 0;
                0
            }
            Setback::Tuple(Finding::FailedAgain(attempts)) => attempts - 1,
            Setback::Tuple(Finding::NewSuspect) => {
                // If failures are common, only a short transaction gets through between two of them.
                services.transaction_limit.fetch_min((lost.tuples / 2).max(1), Ordering::Relaxed);
                self.fruitless += 1;
                0
            }
            Setback::Outage => {
                self.outages += 1;
                self.outages
            }
            Setback::Batch(reason) => {
                self.failed_batches += 1;
                if self.failed_batches >= plan.settings.max_attempts {
                    return Err(format!(
                        "{reason} (in {} attempts at the same batch)",
                        self.failed_batches
                    ));
                }
                self.failed_batches
            }
        };
        if self.fruitless >= MAX_FRUITLESS {
            return Err(format!(
                "{MAX_FRUITLESS} rollbacks in a row, each for another tuple, and no commit between them"
            ));
        }
        if failures > 0 {
            std::thread::sleep(backoff(failures));
        }
        Ok(())
    }

    pub fn committed(&mut self, transaction: u64, tuples: usize, services: &Services) {
        self.undone.retain(|&last| last > transaction);
        if tuples > 0 {
            (self.failed_batches, self.outages, self.fruitless) = (0, 0, 0);
            services.poison.committed();
            let doubled = services.transaction_limit.load(Ordering::Relaxed).saturating_mul(2);
            services
                .transaction_limit
                .store(if doubled < UNLIMITED { doubled } else { usize::MAX }, Ordering::Relaxed);
        }
    }
}
