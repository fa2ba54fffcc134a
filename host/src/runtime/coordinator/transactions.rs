//! Cuts markers, gathers what the tasks hand in at them, and commits transactions in order.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use gale_plugin_api::hosting::Sections;
use gale_plugin_api::{End, Source};

use super::setbacks::Lost;
use super::{Interrupt, Session};
use crate::plan::Component;
use crate::runtime::flow::{Marker, MarkerKind, Then};
use crate::runtime::shared::{Order, Passed, Report};
use crate::state::{Checkpoint, Mark, Staged, TaskChanges};

/// The transactions that may be cut and not yet committed and published. One more is being filled.
const MAX_IN_FLIGHT: u64 = 2;
/// How long acks that wait for a commit let others gather.
const ACK_DELAY: Duration = Duration::from_millis(5);
/// How often event time moves while tuples flow, and while none do.
const TIME_PERIOD: (Duration, Duration) = (Duration::from_millis(20), Duration::from_millis(200));

pub struct Transactions {
    /// The transaction being filled.
    pub open: u64,
    /// The first that is not committed.
    pub uncommitted: u64,
    /// Whether markers are cut by the clock.
    pub periodic: bool,
    /// Whether results have been printed.
    pub printed: bool,
    /// Whether the next checkpoint is saved even if no state has changed.
    pub must_save: bool,
    /// The dead letters fed into the transaction being filled.
    pub replayed: Vec<Mark>,
    /// What the tasks said at the last flush marker that all have passed.
    pub last_flush: Summary,
    last_marker: u64,
    /// Markers that some task has yet to pass, oldest first.
    rounds: VecDeque<Round>,
    /// Checkpoints that wait for the store, each with the number of its tuples.
    ready: VecDeque<(Checkpoint, usize)>,
    saving: Option<(JoinHandle<anyhow::Result<Checkpoint>>, usize)>,
    /// The committer tasks that have yet to publish the last committed transaction.
    publishing: HashSet<u32>,
    checkpoint_due: Instant,
    wanted: bool,
    time_due: Instant,
    emitted_at_last_time: u64,
}

struct Round {
    kind: MarkerKind,
    missing: usize,
    summary: Summary,
    checkpoint: Checkpoint,
    tuples: usize,
}

#[derive(Default, Clone, Copy)]
pub struct Summary {
    pub number: u64,
    pub busy: bool,
    pub unfinished: bool,
}

impl Transactions {
    pub fn new(first: u64, interval: Duration) -> Self {
        Self {
            open: first,
            uncommitted: first,
            periodic: false,
            printed: false,
            must_save: first == 0,
            replayed: Vec::new(),
            last_flush: Summary::default(),
            last_marker: 0,
            rounds: VecDeque::new(),
            ready: VecDeque::new(),
            saving: None,
            publishing: HashSet::new(),
            checkpoint_due: Instant::now() + interval,
            wanted: false,
            time_due: Instant::now(),
            emitted_at_last_time: u64::MAX,
        }
    }

    /// Whether every marker is passed, and every transaction that was cut is committed and published.
    pub fn are_done(&self) -> bool {
        self.rounds.is_empty() && self.uncommitted == self.open && self.publishing.is_empty()
    }

    pub fn is_saving(&self) -> bool {
        self.saving.is_some()
    }

    fn has_room(&self) -> bool {
        self.open - self.uncommitted + u64::from(!self.publishing.is_empty()) < MAX_IN_FLIGHT
    }

    pub fn want(&mut self, transaction: u64, at_once: bool) {
        if transaction == self.open {
            let delay = if at_once { Duration::ZERO } else { ACK_DELAY };
            (self.wanted, self.checkpoint_due) =
                (true, self.checkpoint_due.min(Instant::now() + delay));
        }
    }

    fn abandon(&mut self) {
        self.periodic = false;
        self.rounds.clear();
        self.ready.clear();
    }
}

fn changes_anything(snapshot: &[u8]) -> bool {
    Sections::new(snapshot).any(|section| !section.is_ok_and(|section| section.changes.is_empty()))
}

impl Session<'_> {
    /// Has every spout put a marker in line, and returns its number.
    pub(super) fn cut(&mut self, kind: MarkerKind) -> u64 {
        let transactions = &mut self.transactions;
        transactions.last_marker += 1;
        let (number, finished) = (transactions.last_marker, kind == MarkerKind::End(End::Finished));
        let replayed = if kind.ends_transaction() {
            std::mem::take(&mut transactions.replayed)
        } else {
            Vec::new()
        };
        transactions.rounds.push_back(Round {
            kind,
            missing: self.wiring.all().count(),
            summary: Summary { number, ..Summary::default() },
            checkpoint: Checkpoint {
                transaction: transactions.open,
                finished,
                replayed,
                ..Checkpoint::default()
            },
            tuples: 0,
        });
        if kind.ends_transaction() {
            self.run.services.take_stirred();
            transactions.open += 1;
            transactions.wanted = false;
            transactions.checkpoint_due =
                Instant::now() + self.run.plan.settings.checkpoint_interval;
        }
        self.wiring.spouts().for_each(|spout| spout.station.request_cut(Marker::new(number, kind)));
        number
    }

    /// Cuts the markers that the clock calls for, and returns when to look again.
    pub(super) fn cut_periodic(&mut self, now: Instant) -> Option<Instant> {
        if !self.transactions.periodic {
            return None;
        }
        if self.transactions.open <= self.replay_until {
            // It may have been the last, with totals that a sink would take again under another id.
            if !self.wiring.spouts().any(|spout| spout.station.outlet.lock().spout.goes_on()) {
                return Some(now + ACK_DELAY);
            }
            self.transactions.want(self.transactions.open, true);
        }
        if self.transactions.has_room() && self.transactions.checkpoint_due <= now {
            if self.transactions.wanted || self.run.services.take_stirred() {
                self.cut(MarkerKind::Checkpoint(Then::More));
            } else {
                self.transactions.checkpoint_due = now + self.run.plan.settings.checkpoint_interval;
            }
        }
        let moves_time = |session: &Self| {
            session.wiring.env.rules.event_time && session.transactions.rounds.len() < 2
        };
        if moves_time(self) && self.transactions.time_due <= now {
            let emitted = self.run.services.stats.totals().emitted;
            let flowing =
                std::mem::replace(&mut self.transactions.emitted_at_last_time, emitted) != emitted;
            self.transactions.time_due = now + if flowing { TIME_PERIOD.0 } else { TIME_PERIOD.1 };
            self.cut(MarkerKind::Time);
        }
        let checkpoint_due =
            self.transactions.has_room().then_some(self.transactions.checkpoint_due);
        checkpoint_due
            .into_iter()
            .chain(moves_time(self).then_some(self.transactions.time_due))
            .min()
    }

    pub(super) fn passed(&mut self, passed: Passed) -> Result<(), Interrupt> {
        let transactions = &mut self.transactions;
        let round =
            transactions.rounds.iter_mut().find(|round| round.summary.number == passed.marker);
        let component = self.run.plan.components.iter().find(|it| it.tasks.contains(&passed.task));
        let (Some(round), Some(Component { name, tasks, .. })) = (round, component) else {
            return Ok(());
        };
        let (task, checkpoint) = ((passed.task - tasks.start) as usize, &mut round.checkpoint);
        round.missing -= 1;
        round.tuples += passed.emitted;
        round.summary.busy |= passed.busy;
        round.summary.unfinished |= passed.unfinished;
        checkpoint.printed |= passed.printed;
        checkpoint.letters.extend(passed.letters);
        let snapshots = passed.snapshots.into_iter().filter(|snapshot| changes_anything(snapshot));
        checkpoint.changes.extend(snapshots.map(|snapshot| TaskChanges {
            component: name.clone(),
            task,
            snapshot,
        }));
        if !passed.staged.is_empty() {
            let transaction = checkpoint.transaction;
            checkpoint.staged.push(Staged {
                component: name.clone(),
                task,
                transaction,
                bytes: passed.staged,
            });
        }
        while let Some(round) = transactions.rounds.pop_front_if(|round| round.missing == 0) {
            self.wiring.env.completed_marker.store(round.summary.number, Ordering::Relaxed);
            if round.kind == MarkerKind::Flush {
                transactions.last_flush = round.summary;
            } else if round.kind.ends_transaction() {
                transactions.ready.push_back((round.checkpoint, round.tuples));
            }
        }
        self.save_next()
    }

    /// Whether someone outside remembers transaction ids, so that none may be skipped or used twice.
    pub(super) fn ids_matter(&self) -> bool {
        let remembers = |it: &Component| {
            it.writes_transactions_at_once() || it.spec.source == Source::Transactional
        };
        self.run.plan.components.iter().any(remembers)
    }

    pub(super) fn published(&mut self, task: u32) -> Result<(), Interrupt> {
        self.transactions.publishing.remove(&task);
        self.save_next()
    }

    /// Hands the next checkpoint to the store, on a thread of its own so that the run stays responsive.
    /// It waits until the one before is published, so that a crash can repeat only the last commit.
    fn save_next(&mut self) -> Result<(), Interrupt> {
        while !self.transactions.is_saving()
            && self.transactions.publishing.is_empty()
            && let Some((mut checkpoint, tuples)) = self.transactions.ready.pop_front()
        {
            let newly_printed = checkpoint.printed && !self.transactions.printed;
            self.transactions.printed |= checkpoint.printed;
            let must_save = std::mem::take(&mut self.transactions.must_save)
                || newly_printed
                || self.ids_matter();
            let changes = must_save || !checkpoint.changes.is_empty();
            let publishes = !(checkpoint.staged.is_empty()
                && checkpoint.letters.is_empty()
                && checkpoint.replayed.is_empty());
            // With nothing to publish, the last checkpoint would only be cleared again.
            if !(self.run.plan.durable && (publishes || changes && !checkpoint.finished)) {
                self.committed(checkpoint, tuples);
                continue;
            }
            checkpoint.printed = self.transactions.printed;
            let env = self.wiring.env.clone();
            let save = move || {
                let saved = env
                    .services
                    .store
                    .get()
                    .expect("the run is durable")
                    .commit(&env.plan, &checkpoint);
                env.report(Report::Saved);
                saved.map(|()| checkpoint)
            };
            let thread = std::thread::Builder::new().name("checkpoint".into()).spawn(save);
            self.transactions.saving = Some((thread.context("cannot start a thread")?, tuples));
        }
        Ok(())
    }

    /// Waits for the checkpoint that the store has in hand, and starts on the next.
    pub(super) fn saved(&mut self) -> Result<(), Interrupt> {
        let Some((thread, tuples)) = self.transactions.saving.take() else { return Ok(()) };
        let saved = thread.join().unwrap_or_else(|_| Err(anyhow!("the checkpoint store panicked")));
        // Each checkpoint holds only changes, so none may follow one that is missing.
        let checkpoint = saved.inspect_err(|_| self.transactions.abandon())?;
        self.committed(checkpoint, tuples);
        self.save_next()
    }

    fn committed(&mut self, checkpoint: Checkpoint, tuples: usize) {
        let transaction = checkpoint.transaction;
        self.transactions.uncommitted = transaction + 1;
        self.run.services.stats.letters_written.add(checkpoint.letters.len());
        self.run.setbacks.committed(transaction, tuples, &self.run.services);
        self.run.handle.view.write().transaction = transaction;
        self.announce(transaction, checkpoint.staged);
    }

    /// Tells those who care that a transaction is safe, and hands committers what to publish.
    pub(super) fn announce(&mut self, transaction: u64, staged: Vec<Staged>) {
        let mut shares = HashMap::<u32, Vec<Staged>>::new();
        for staged in staged {
            if let Some(committer) =
                self.run.plan.components.iter().find(|it| it.name == staged.component)
            {
                let task = committer.tasks.start + (staged.task % committer.tasks.len()) as u32;
                self.transactions.publishing.insert(task);
                shares.entry(task).or_default().push(staged);
            }
        }
        for member in self.wiring.pick(|it| it.is_spout() || it.is_committer()) {
            let staged = shares.remove(&member.seat.id).unwrap_or_default();
            member.station.order(Order::Committed { transaction, staged });
        }
    }

    /// Saves what checkpoints it can of those that were complete, and says what is lost.
    pub(super) fn salvage(&mut self) -> (Result<(), Interrupt>, Lost) {
        let mut outcome = Ok(());
        while self.transactions.is_saving() {
            outcome = outcome.and(self.saved());
        }
        let Transactions { rounds, ready, .. } = &self.transactions;
        let unsaved = ready.iter().map(|(_, tuples)| *tuples);
        let cut: usize = rounds.iter().map(|round| round.tuples).chain(unsaved).sum();
        let open: usize =
            self.wiring.spouts().map(|spout| spout.station.outlet.lock().spout.emitted).sum();
        self.transactions.abandon();
        (outcome, Lost { transaction: self.transactions.open, tuples: cut + open })
    }
}
