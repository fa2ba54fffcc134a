//! What a bolt does when a marker has come from all its senders.

use gale_plugin_api::hosting::Event;
use gale_plugin_api::{Delivery, End, Memory};

use super::driver::Driver;
use super::event_time::EventClock;
use super::runner::{OnFailure, Runner};
use crate::runtime::flow::{Marker, MarkerKind, Parcel, Then};
use crate::runtime::shared::{Halt, Passed, Report};
use crate::state::Staged;

/// How much input a committer may buffer before its transaction is cut short.
const MAX_BUFFERED: usize = 16 << 20;

#[derive(Default)]
pub struct Markers {
    clock: Option<EventClock>,
    /// The first transaction that is not committed.
    uncommitted: u64,
    /// Whether it has been asked to flush, and told of the marker in hand, since it last executed.
    flushed: bool,
    announced: bool,
    has_executed: bool,
    /// The size of this transaction's input, if the bolt keeps it.
    buffered: usize,
    ended: bool,
    /// A committer takes no provisional input.
    ignores_input: bool,
}

impl Markers {
    pub fn new(clock: Option<EventClock>, transaction: u64) -> Self {
        Self { clock, uncommitted: transaction, ..Self::default() }
    }

    pub fn observe(&mut self, runner: &Runner, parcel: &Parcel) {
        if let Some(clock) = &mut self.clock {
            clock.observe(parcel);
        }
        let env = &runner.seat.env;
        if env.rules.exactly_once
            && runner.seat.component().spec.buffers_input
            && self.buffered < MAX_BUFFERED
        {
            self.buffered += parcel.rows.size();
            if self.buffered >= MAX_BUFFERED {
                env.report(Report::WantsCheckpoint {
                    transaction: runner.transaction,
                    at_once: true,
                });
            }
        }
    }

    pub fn executed(&mut self, any: bool) {
        (self.flushed, self.announced) = (false, false);
        self.has_executed |= any;
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    pub fn ignores_input(&self) -> bool {
        self.ignores_input
    }

    pub fn flush_once(&mut self, runner: &mut Runner) -> Result<(), Halt> {
        if std::mem::replace(&mut self.flushed, true) {
            Ok(())
        } else {
            runner.notify("flush", Event::Flush)
        }
    }

    /// A bolt that writes in `finish_batch` can redo or skip only its latest transaction.
    pub fn waits_for_commit(&self, runner: &Runner, marker: &Marker) -> bool {
        let writes = runner.seat.component().writes_transactions_at_once();
        writes && marker.kind.ends_transaction() && self.uncommitted < runner.transaction
    }

    /// Whether the bolt has no tuple left that belongs before the marker.
    fn is_settled(runner: &Runner, counting_held: bool) -> bool {
        let outlet = runner.station.outlet.lock();
        !(outlet.has_failures()
            || outlet.holds.retrying() > 0
            || counting_held && outlet.holds.held() > 0)
    }

    /// Returns whether the marker has been passed on. If not, something must be settled first.
    pub fn try_to_pass(&mut self, runner: &mut Runner, marker: &Marker) -> Result<bool, Halt> {
        let kind = marker.kind;
        let unmanaged = runner.seat.component().spec.memory == Memory::Unmanaged;
        // What an unmanaged bolt holds may cross a marker, as long as a later one will wait for it.
        let releases_all = !unmanaged
            || matches!(kind, MarkerKind::Checkpoint(Then::Freeze) | MarkerKind::Request);
        let drains = matches!(kind, MarkerKind::Flush | MarkerKind::End(_));
        if drains || releases_all && runner.station.outlet.lock().holds.held() > 0 {
            self.flush_once(runner)?;
        }
        if !std::mem::replace(&mut self.announced, true) {
            runner.notify("before_marker", Event::Marker)?;
        }
        // A flush marker never waits, unless event time moves with it.
        let waits = kind != MarkerKind::Flush || runner.seat.env.rules.event_time;
        if waits && !Self::is_settled(runner, releases_all) || self.waits_for_commit(runner, marker)
        {
            return Ok(false);
        }

        let mut marker = marker.clone();
        let time = self.clock.as_mut().and_then(|clock| clock.advance(&mut marker));
        if let Some(time) = time.filter(|_| !matches!(kind, MarkerKind::End(_))) {
            runner.seat.env.services.stir();
            runner.notify("advance", Event::Advance(time))?;
        }
        if let MarkerKind::End(end) = kind {
            if !std::mem::replace(&mut self.ended, true) {
                runner.insist("end", OnFailure::UndoOrGiveUp, |instance| {
                    instance.notify(Event::End(end))
                })?;
            }
            if !Self::is_settled(runner, true) {
                return Ok(false);
            }
        }

        (self.flushed, self.announced) = (false, false);
        if let Some(call) = &marker.call {
            let reply = runner.finish_request(call)?;
            runner.station.outlet.lock().send_marker(&marker);
            call.pass(reply);
            return Ok(true);
        }

        let mut passed =
            Passed { task: runner.seat.id, marker: marker.number, ..Passed::default() };
        if runner.seat.component().function.is_some() {
            // Other markers come between requests, so there is none to blame for a failure.
            runner.station.outlet.lock().take_request_failure();
        } else if kind.ends_transaction() {
            self.finish_transaction(runner, kind, &mut passed)?;
        }
        passed.busy = !Self::is_settled(runner, true);
        runner.station.outlet.lock().send_marker(&marker);
        runner.seat.env.report(Report::Passed(passed));
        Ok(true)
    }

    fn finish_transaction(
        &mut self,
        runner: &mut Runner,
        kind: MarkerKind,
        passed: &mut Passed,
    ) -> Result<(), Halt> {
        runner.notify("finish_batch", Event::FinishBatch)?;
        let spec = &runner.seat.component().spec;
        let (delivery, managed) = (spec.delivery, spec.memory == Memory::Managed);
        if delivery == Delivery::Committed {
            passed.staged = runner.insist("stage", OnFailure::Undo, Driver::stage)?;
        }
        // Once the input is over, only what it takes to finish publishing is worth saving.
        let publishes = !matches!(delivery, Delivery::Repeatable | Delivery::Printed);
        if managed
            && runner.seat.env.plan.durable
            && (publishes || kind != MarkerKind::End(End::Finished))
        {
            passed.snapshots.push(runner.insist(
                "saving its state",
                OnFailure::Undo,
                |instance| instance.snapshot(false),
            )?);
        }
        passed.printed = delivery == Delivery::Printed && self.has_executed;
        passed.letters = runner.station.outlet.lock().take_staged_letters();
        self.ignores_input =
            runner.seat.component().is_committer() && kind == MarkerKind::Checkpoint(Then::Suspend);
        runner.transaction += 1;
        self.buffered = 0;
        Ok(())
    }

    pub fn committed(
        &mut self,
        runner: &mut Runner,
        transaction: u64,
        staged: &[Staged],
    ) -> Result<(), Halt> {
        self.uncommitted = self.uncommitted.max(transaction + 1);
        for Staged { transaction, task, bytes, .. } in staged {
            // No rollback undoes a commit, so what it rejects goes to dead letters at once.
            let earlier = runner.station.outlet.lock().letter_count();
            runner.insist("commit", OnFailure::Repeat, |instance| {
                instance.commit(*transaction, *task as u32, bytes)
            })?;
            runner.station.outlet.lock().write_letters(earlier);
        }
        if !staged.is_empty() {
            runner.seat.env.report(Report::Published { task: runner.seat.id });
        }
        Ok(())
    }
}
