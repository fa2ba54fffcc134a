//! What all tasks share, and what they and the coordinator say to each other.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use crossbeam::channel::Sender;
use gale_plugin_api::{Delivery, Guarantee, Memory, Transaction};

use super::calls::Calls;
use super::flow::{Mailbox, Parcel};
use super::poison::{Finding, Poison};
use super::stats::Registry;
use super::task::Watchdog;
use crate::plan::{Plan, guarantee};
use crate::state::{DeadLetters, Letter, Staged, Store};

/// What lasts for the whole run.
pub struct Services {
    pub store: OnceLock<Store>,
    pub letters: Arc<DeadLetters>,
    /// Whether the run feeds dead letters back in.
    pub replaying: bool,
    pub stats: Registry,
    pub calls: Calls,
    pub poison: Poison,
    pub watchdog: Watchdog,
    /// The most tuples that a spout task may emit in one transaction. Rollbacks lower it.
    pub transaction_limit: AtomicUsize,
    partitions: AtomicU32,
    stirred: AtomicBool,
}

impl Services {
    pub fn new(letters: DeadLetters, replaying: bool) -> Self {
        Self {
            store: OnceLock::new(),
            letters: Arc::new(letters),
            replaying,
            stats: Registry::default(),
            calls: Calls::default(),
            poison: Poison::default(),
            watchdog: Watchdog::default(),
            transaction_limit: usize::MAX.into(),
            partitions: 0.into(),
            stirred: false.into(),
        }
    }

    /// A number that no other partition has, and that is not 0.
    pub fn new_partition(&self) -> u32 {
        self.partitions.fetch_add(1, Ordering::Relaxed) % gale_plugin_api::abi::PARTITION_MASK + 1
    }

    /// Notes that there may be something to checkpoint.
    pub fn stir(&self) {
        if !self.stirred.load(Ordering::Relaxed) {
            self.stirred.store(true, Ordering::Relaxed);
        }
    }

    pub fn take_stirred(&self) -> bool {
        self.stirred.swap(false, Ordering::Relaxed)
    }
}

/// What lasts until the next rollback or reload.
#[derive(Clone)]
pub struct Env {
    pub plan: Arc<Plan>,
    pub services: Arc<Services>,
    pub rules: Rules,
    /// By task id.
    pub mailboxes: Vec<Option<Arc<Mailbox>>>,
    pub run_id: u64,
    /// For each rollback, the last transaction that had begun.
    pub undone: Vec<u64>,
    pub reports: Sender<Report>,
    /// The last marker that every task has passed.
    pub completed_marker: Arc<AtomicU64>,
    pub halted: Arc<AtomicBool>,
}

/// What a plan's guarantee and components ask of the runtime.
#[derive(Clone, Copy)]
pub struct Rules {
    pub exactly_once: bool,
    /// Whether spout tuples are tracked one by one.
    pub tracked: bool,
    pub event_time: bool,
    /// Whether a tuple is done only once a checkpoint has its effects.
    pub acks_wait_for_commit: bool,
    pub max_attempts: u32,
    /// Each spout task's share of `batch_size`.
    pub batch_share: usize,
}

impl Rules {
    /// A request is tried once, and its marker accounts for its tuples.
    pub const FOR_FUNCTIONS: Self = Self {
        exactly_once: false,
        tracked: false,
        event_time: false,
        acks_wait_for_commit: false,
        max_attempts: 1,
        batch_share: usize::MAX,
    };

    pub fn of(plan: &Plan) -> Self {
        let covered = || guarantee::covered(&plan.components);
        let bolts = || covered().filter(|it| !it.is_spout()).map(|bolt| &bolt.spec);
        let exactly_once = plan.guarantee == Guarantee::ExactlyOnce;
        let spout_tasks: usize =
            covered().filter(|it| it.is_spout()).map(|it| it.tasks.len()).sum();
        let tracked = plan.guarantee == Guarantee::AtLeastOnce;
        let saves_state = plan.durable && bolts().any(|spec| spec.memory == Memory::Managed);
        let commits = bolts().any(|spec| spec.delivery == Delivery::Committed);
        Self {
            exactly_once,
            tracked,
            event_time: bolts().any(|spec| spec.event_time.is_some()),
            acks_wait_for_commit: exactly_once || tracked && (saves_state || commits),
            batch_share: plan
                .settings
                .batch_size
                .map_or(usize::MAX, |size| (size / spout_tasks.max(1)).max(1)),
            max_attempts: if exactly_once || tracked { plan.settings.max_attempts } else { 1 },
        }
    }

    /// Whether rows carry the root and partition that they descend from.
    pub fn lineage(self) -> bool {
        self.tracked || self.event_time
    }
}

impl Env {
    pub fn report(&self, report: Report) {
        _ = self.reports.send(report);
    }

    /// Stops all data, and tells the coordinator why.
    pub fn halt(&self, halt: Halt) {
        // In this order, so that the cause is heard before anything that follows from it.
        self.report(Report::Halted(halt));
        self.halted.store(true, Ordering::SeqCst);
    }

    /// The mailbox of a task in this wiring.
    pub fn mailbox(&self, task: u32) -> &Arc<Mailbox> {
        self.mailboxes[task as usize].as_ref().expect("every task has a mailbox")
    }

    pub fn is_halted(&self) -> bool {
        self.halted.load(Ordering::Relaxed)
    }

    pub fn transaction(&self, id: u64) -> Transaction {
        let attempt = self.undone.iter().filter(|&&last| last >= id).count() as u32;
        Transaction { run: self.run_id, id, attempt }
    }
}

/// Why the data stops.
#[derive(Debug)]
pub enum Halt {
    Fatal(String),
    OutputClosed,
    Rollback(Setback),
}

/// What went wrong under exactly-once, that only a rollback can undo.
#[derive(Debug)]
pub enum Setback {
    Tuple(Finding),
    /// A call about the whole transaction failed, for this reason.
    Batch(String),
    /// A bolt had to wait for its service halfway through a tuple.
    Outage,
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(format!("{error:#}"))
    }
}

/// To a task, mostly from the coordinator. Orders never wait behind data.
pub enum Order {
    /// Answered, as are the five that follow.
    Open {
        state: Vec<u8>,
    },
    Activate,
    Deactivate,
    /// Stops asking a spout for tuples until the next `Activate`, without telling it.
    Pause,
    /// Answered with all of the task's managed state.
    Snapshot,
    Close,
    /// This transaction is safe. A committer publishes what is listed, and reports that.
    Committed {
        transaction: u64,
        staged: Vec<Staged>,
    },
    /// Executes these single rows.
    Inject(Vec<Parcel>),
    /// From a bolt that queries this task's state.
    LookUp {
        keys: Vec<u8>,
        values: Sender<Result<Vec<u8>, String>>,
    },
}

/// To the coordinator.
pub enum Report {
    Answer {
        task: u32,
        answer: Result<Vec<u8>, String>,
    },
    Passed(Passed),
    /// A committer has published the last committed transaction.
    Published {
        task: u32,
    },
    /// The store has finished with the checkpoint in hand.
    Saved,
    /// A spout's input is over.
    Exhausted,
    /// A spout waits for the next transaction, or has acks that wait for a commit.
    WantsCheckpoint {
        transaction: u64,
        at_once: bool,
    },
    Halted(Halt),
}

/// A task has passed a marker.
#[derive(Default)]
pub struct Passed {
    pub task: u32,
    pub marker: u64,
    /// It still has tuples in flight or in hand.
    pub busy: bool,
    /// A spout that may have more to emit.
    pub unfinished: bool,
    /// The tuples that a spout emitted in the transaction.
    pub emitted: usize,
    pub printed: bool,
    pub snapshots: Vec<Vec<u8>>,
    pub staged: Vec<u8>,
    pub letters: Vec<Letter>,
}
