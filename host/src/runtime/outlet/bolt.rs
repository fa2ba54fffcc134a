//! A bolt's side of the outlet: what its emits descend from, and what becomes of its input.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use gale_plugin_api::hosting::{Desk, Emitted, Executed};
use gale_plugin_api::{Error, ErrorKind, Memory, abi};

use super::holds::Hold;
use super::{Fate, Outlet};
use crate::runtime::backoff::backoff;
use crate::runtime::flow::{Parcel, Root};
use crate::runtime::poison::Verdict;
use crate::runtime::shared::{Halt, Setback};

/// The parcel being executed.
pub(super) struct InHand {
    parcel: Arc<Parcel>,
    /// The last of its rows from which something has been routed.
    last_parent: Option<usize>,
    /// The rows held in this call, with their handles.
    held: Vec<(usize, u64)>,
}

/// One row that went wrong. It has one count in its root.
pub struct Failure {
    parcel: Parcel,
    error: Error,
    /// Whether it has had effects that trying again would repeat.
    had_effects: bool,
    timed_out: bool,
    /// The handle under which it was held.
    handle: Option<u64>,
}

fn is_replayed(root: Root, error: &Error) -> bool {
    root.replays() && matches!(error.kind(), ErrorKind::Fail | ErrorKind::Panic)
}

fn input_row(origin: u32) -> usize {
    (origin & !abi::UNANCHORED) as usize
}

/// How many of these rows come before those that input row number `row` emitted.
fn emitted_before(emitted: Emitted<'_>, row: usize) -> usize {
    emitted.origins.partition_point(|&origin| input_row(origin) < row)
}

impl Outlet {
    pub fn begin_execute(&mut self, parcel: &Arc<Parcel>) {
        self.in_hand = Some(InHand { parcel: parcel.clone(), last_parent: None, held: Vec::new() });
    }

    pub fn is_executing(&self) -> bool {
        self.in_hand.is_some()
    }

    /// Routes what has been published in a call that is still running. Under exactly-once, the emits
    /// of an unfinished input row stay, so that the row can still fail without a rollback.
    pub fn collect_so_far(&mut self, desk: &Desk) {
        if !(self.is_executing() && self.seat.env.rules.exactly_once) {
            return self.collect(desk);
        }
        let cursor = desk.cursor();
        self.collect_some(desk, |emitted| {
            (emitted_before(emitted, cursor), emitted_before(emitted, cursor))
        });
    }

    /// Routes what the call emitted. If it went wrong at a row, returns whether some of that row's
    /// emits are beyond recall; the rest are dropped, since the row will be executed again.
    pub fn end_execute(&mut self, desk: &Desk, executed: &Executed, crashed: bool) -> bool {
        let failed_row = executed.outcome.is_err().then_some(executed.cursor);
        // As in Storm, the emits of a tuple that its spout is to replay stand.
        let root = self.in_hand.as_ref().map(|hand| hand.parcel.root(executed.cursor));
        let replayed = root
            .zip(executed.outcome.as_ref().err())
            .is_some_and(|(root, error)| is_replayed(root, error));
        match failed_row.filter(|_| crashed || !replayed) {
            None => self.collect(desk),
            Some(row) => self
                .collect_some(desk, |emitted| (emitted_before(emitted, row), emitted.rows.len())),
        }
        let Some(hand) = self.in_hand.take() else { return false };
        let is_undone = |held: &&(usize, u64)| failed_row.is_some_and(|row| held.0 >= row);
        let held = hand.held.iter().filter(is_undone).count();
        self.held_in_call = hand.held.len() - held;
        let mut escaped = failed_row.is_some() && hand.last_parent == failed_row;
        // The error that the call returned speaks for the row, rather than a handle that it dropped.
        for &(row, handle) in hand.held.iter().filter(is_undone) {
            let dropped = self.failures.iter().position(|failure| failure.handle == Some(handle));
            let dropped = dropped.map(|at| self.failures.swap_remove(at).had_effects);
            if let Some(had_effects) =
                dropped.or(self.holds.release(handle).map(|hold| hold.has_children))
            {
                escaped |= had_effects;
                self.tallies.count_each(&[hand.parcel.root(row)], -1);
            }
        }
        escaped
    }

    pub(super) fn inherit_roots(&mut self, emitted: Emitted<'_>) {
        let rules = self.seat.env.rules;
        match &self.in_hand {
            _ if !rules.lineage() => {}
            Some(hand) => self.roots.inherit(&hand.parcel.roots, emitted.origins),
            None => self.roots.push(Root::default(), emitted.rows.len()),
        }
        if let Some(hand) = self.in_hand.as_mut().filter(|_| rules.exactly_once) {
            let last = emitted
                .origins
                .last()
                .map(|&origin| input_row(origin))
                .filter(|&row| row < hand.parcel.rows.len());
            hand.last_parent = hand.last_parent.max(last);
            for &(row, handle) in &hand.held {
                let first = emitted.origins.get(emitted_before(emitted, row));
                if let Some(hold) = self.holds.get(handle) {
                    hold.has_children |= first.is_some_and(|&origin| input_row(origin) == row);
                }
            }
        }
    }

    /// Finds the root for one row with these anchors, and returns whether it is a new one.
    pub(super) fn join_roots(&mut self, anchors: &[u64], count: i32) -> Result<bool, Error> {
        let mut parents = Vec::with_capacity(anchors.len());
        for &handle in anchors {
            if let Some(hold) = self.holds.get(handle) {
                hold.has_children = true;
                parents.push(hold.parcel.root(0));
            }
        }
        if !self.seat.env.rules.lineage() {
            return Ok(false);
        }
        let partition = parents.first().map_or(0, |parent| parent.partition());
        parents.retain(|parent| parent.is_tracked());
        parents.sort_unstable();
        parents.dedup();
        if parents.len() < 2 {
            self.roots.push(parents.pop().unwrap_or(Root::untracked(partition)), 1);
            return Ok(false);
        }
        self.ledger.reserve(1)?;
        self.tallies.count_each(&parents, 1);
        let replays = parents.iter().all(|parent| parent.replays());
        let slot = self.ledger.open(count, 0, Fate::Joint(parents.into()));
        self.roots.push(Root::tracked(partition, self.seat.id, slot, replays), 1);
        Ok(true)
    }

    /// Returns a handle that is never valid if no such row is in hand.
    pub fn hold(&mut self, row: usize) -> u64 {
        let Some(hand) = self.in_hand.as_mut().filter(|hand| row < hand.parcel.rows.len()) else {
            return u64::MAX;
        };
        let parcel = hand.parcel.single(row);
        self.tallies.count(parcel.roots.all(), 1);
        let handle = self.holds.hold(parcel, hand.last_parent == Some(row));
        hand.held.push((row, handle));
        handle
    }

    pub fn settle(&mut self, handle: u64, outcome: Result<(), Error>) {
        let Some(hold) = self.holds.release(handle) else { return };
        self.dirty_since.get_or_insert_with(Instant::now);
        match outcome {
            Ok(()) => {
                self.seat.debug("ack", hold.parcel.rows.rows());
                self.seat.stats.acked.add(1);
                self.tallies.count(hold.parcel.roots.all(), -1);
            }
            Err(error) => {
                let had_effects = self.held_row_had_effects(hold.has_children);
                self.failures.push(Failure {
                    parcel: hold.parcel,
                    error,
                    had_effects,
                    timed_out: false,
                    handle: Some(handle),
                });
            }
        }
    }

    /// There is no telling whether a managed bolt has changed its state for a tuple that it holds.
    fn held_row_had_effects(&self, has_children: bool) -> bool {
        has_children || self.seat.component().spec.memory == Memory::Managed
    }

    /// Settles input rows that the bolt has finished with.
    pub fn finish_rows(&mut self, parcel: &Parcel, rows: Range<usize>) {
        if !rows.is_empty() {
            self.seat
                .stats
                .acked
                .add(rows.len().saturating_sub(std::mem::take(&mut self.held_in_call)));
            self.tallies.count(parcel.roots.of(rows), -1);
            self.dirty_since.get_or_insert_with(Instant::now);
        }
    }

    /// Takes over an input row for which `execute` returned an error.
    pub fn fail_row(&mut self, parcel: Parcel, error: Error, had_effects: bool) {
        self.failures.push(Failure { parcel, error, had_effects, timed_out: false, handle: None });
    }

    /// Gives up on an input row that used up its attempts before a rollback.
    pub fn condemn(&mut self, parcel: Parcel, verdict: &Verdict) {
        let root = parcel.root(0);
        self.bury(
            self.letter(Parcel { attempts: verdict.attempts, ..parcel }, &verdict.reason),
            root,
        );
    }

    /// Fails the tuples that have been held too long.
    pub fn expire_holds(&mut self, now: Instant) {
        let timeout = self.seat.env.plan.settings.message_timeout;
        for hold in self.holds.expire(now, timeout) {
            let error = Error::fail(format_args!(
                "timed out: not settled within {}",
                humantime::format_duration(timeout)
            ));
            let had_effects = self.held_row_had_effects(hold.has_children);
            self.failures.push(Failure {
                parcel: hold.parcel,
                error,
                had_effects,
                timed_out: true,
                handle: None,
            });
        }
    }

    /// The instance has died with its worker, and another takes its place.
    pub fn lose_instance(&mut self, reason: &str) {
        self.forget_ids();
        let lost = self.holds.release_all();
        // Which of several was to blame shows when they are tried one at a time.
        let error = if lost.len() == 1 { Error::fail(reason) } else { Error::wait(reason) };
        for Hold { parcel, has_children, .. } in lost {
            self.failures.push(Failure {
                parcel,
                error: error.clone(),
                had_effects: has_children,
                timed_out: false,
                handle: None,
            });
        }
    }

    pub fn has_failures(&self) -> bool {
        !self.failures.is_empty()
    }

    /// Retries, replays, rolls back or gives up on each row that went wrong.
    pub fn deal_with_failures(&mut self) -> Result<(), Halt> {
        std::mem::take(&mut self.failures)
            .into_iter()
            .try_for_each(|failure| self.deal_with(failure))
    }

    fn deal_with(&mut self, failure: Failure) -> Result<(), Halt> {
        let Failure { mut parcel, error, had_effects, timed_out, .. } = failure;
        let (seat, kind, root) = (&self.seat, error.kind(), parcel.root(0));
        let rules = seat.env.rules;
        seat.debug("fail", parcel.rows.rows());
        match kind {
            ErrorKind::Wait => seat.stats.waits.add(1),
            ErrorKind::Reject => {}
            ErrorKind::Fail | ErrorKind::Panic => {
                if timed_out { &seat.stats.timed_out } else { &seat.stats.failed }.add(1);
                seat.warn(format_args!("a tuple failed: {error}"));
            }
            _ => return Err(seat.fatal(&error)),
        }
        if rules.exactly_once && had_effects {
            let (poison, row) = (&seat.env.services.poison, parcel.rows.rows().row(0));
            return Err(Halt::Rollback(match kind {
                ErrorKind::Wait => Setback::Outage,
                _ => Setback::Tuple(poison.record(
                    &seat.component().name,
                    row,
                    &error,
                    rules.max_attempts,
                )),
            }));
        }
        if kind == ErrorKind::Wait {
            parcel.waits += 1;
            self.holds.retry_at(Instant::now() + backoff(parcel.waits), parcel);
            return Ok(());
        }
        parcel.attempts += 1;
        if is_replayed(root, &error) {
            self.tallies.fail(root, self.letter(parcel, &error.to_string()));
            self.tallies.count_each(&[root], -1);
            self.dirty_since.get_or_insert_with(Instant::now);
        } else if kind == ErrorKind::Reject || parcel.attempts >= rules.max_attempts {
            self.bury(self.letter(parcel, &error.to_string()), root);
        } else {
            self.holds.retry_at(Instant::now() + backoff(parcel.attempts), parcel);
        }
        Ok(())
    }
}
