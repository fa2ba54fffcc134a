//! A spout's loop: deliver its callbacks, cut the markers asked for, and ask it for tuples.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use gale_plugin_api::hosting::Event;
use gale_plugin_api::{End, ErrorKind, Next, Progress, Source};

use super::driver::Driver;
use super::runner::{OnFailure, Runner, Streak};
use super::{Step, soonest};
use crate::runtime::flow::{Marker, MarkerKind};
use crate::runtime::shared::{Halt, Report, Setback};

/// The pause after a call that emitted nothing and did not say how long to wait, as in Storm.
const DEFAULT_IDLE: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct SpoutTask {
    asleep: Option<Sleep>,
    streak: Streak,
    /// The last transaction in which it was asked for tuples.
    asked_in: Option<u64>,
    /// The last transaction whose end it asked for.
    hurried: Option<u64>,
    /// Each transaction's position, kept back until all before it is settled.
    positions: VecDeque<(u64, Vec<u8>)>,
    /// For each checkpoint under way, the transaction whose position it has.
    handed_in: VecDeque<(u64, u64)>,
}

#[derive(Clone, Copy)]
enum Sleep {
    /// Until this time, or until it is woken or a tuple fails.
    Idle(Option<Instant>),
    /// Until this time, after a failure.
    Backoff(Instant),
    /// Until this transaction is over.
    Batch(u64),
    /// Until a tuple fails.
    Done,
}

impl SpoutTask {
    pub fn step(&mut self, runner: &mut Runner) -> Result<Step, Halt> {
        let (now, station) = (Instant::now(), runner.station.clone());
        station.mailbox.wants_tallies.store(true, Ordering::SeqCst);
        let mut outlet = station.outlet.lock();
        outlet.receive_tallies();
        runner.transaction = outlet.spout.transaction;
        let (acks, fails) = (outlet.spout.take_acks(), outlet.spout.take_fails(Some(now)));
        if !(acks.is_empty() && fails.is_empty()) {
            drop(outlet);
            // A spout with no timer may be waiting for just these, to say that it is done.
            self.asleep.take_if(|sleep| match sleep {
                Sleep::Idle(None) => true,
                Sleep::Idle(_) | Sleep::Done => !fails.is_empty(),
                _ => false,
            });
            Self::call_back(runner, &acks, &fails)?;
            outlet = station.outlet.lock();
        }
        if let Some(marker) =
            outlet.spout.cuts.front().filter(|marker| self.may_cut(runner, marker)).cloned()
        {
            drop(outlet);
            return self.cut(runner, &marker).map(|()| Step::Again);
        }

        runner.transaction = outlet.spout.transaction;
        let fail_due = outlet.spout.next_fail_due();
        match self.asleep {
            _ if !runner.running => return Ok(Step::Rest(fail_due)),
            Some(Sleep::Idle(_)) if station.mailbox.woken.load(Ordering::SeqCst) => {}
            Some(Sleep::Idle(Some(until)) | Sleep::Backoff(until)) if now < until => {
                return Ok(Step::Rest(soonest([Some(until), fail_due])));
            }
            Some(Sleep::Batch(transaction)) if transaction != runner.transaction => {}
            Some(Sleep::Idle(None) | Sleep::Batch(_) | Sleep::Done) => {
                return Ok(Step::Rest(fail_due));
            }
            _ => {}
        }
        if let Some(function) = &runner.seat.component().function {
            drop(outlet);
            return runner.serve(function);
        }
        if outlet.transaction_room() == 0 {
            self.hurry(runner);
        }
        let (own_room, room) = (outlet.spout_room(), outlet.router.room(true));
        if own_room == 0 || room == 0 {
            station
                .mailbox
                .wants_tallies
                .store(own_room == 0 || outlet.spout.has_ids, Ordering::SeqCst);
            return Ok(Step::Rest(fail_due));
        }
        drop(outlet);
        station.desk.allow(room.min(own_room / runner.seat.component().spec.streams.len().max(1)));
        self.ask(runner).map(|()| Step::Again)
    }

    fn ask(&mut self, runner: &mut Runner) -> Result<(), Halt> {
        runner.station.mailbox.woken.store(false, Ordering::SeqCst);
        let before = runner.seat.stats.emitted.get();
        let outcome = runner.call(Driver::next_tuples);
        let emitted = runner.seat.stats.emitted.get() > before;
        if emitted || outcome.is_ok() {
            runner.recover(&mut self.streak);
            runner.crashes_in_a_row = 0;
        }
        let next = match outcome {
            Ok(next) => next,
            Err(error)
                if error.kind() == ErrorKind::Wait && emitted && Self::repeats_batches(runner) =>
            {
                return Err(Halt::Rollback(Setback::Outage));
            }
            Err(error) => {
                let pause = runner.judge("next_tuple", error, OnFailure::Undo, &mut self.streak)?;
                self.asleep = Some(Sleep::Backoff(Instant::now() + pause));
                return Ok(());
            }
        };
        let idle = |time| Some(Sleep::Idle(Instant::now().checked_add(time)));
        let progress;
        (self.asleep, progress) = match next {
            Next::Ready if emitted => (None, Progress::Behind),
            Next::Idle(Duration::ZERO) => (None, Progress::Behind),
            Next::Ready => (idle(DEFAULT_IDLE), Progress::CaughtUp),
            Next::Idle(time) => (idle(time), Progress::CaughtUp),
            Next::Asleep => (Some(Sleep::Idle(None)), Progress::CaughtUp),
            Next::BatchEnd => (Some(Sleep::Batch(runner.transaction)), Progress::Behind),
            Next::Done => (Some(Sleep::Done), Progress::Finished),
        };
        self.asked_in = Some(runner.transaction);
        let mut outlet = runner.station.outlet.lock();
        (outlet.spout.progress, outlet.spout.has_answered) = (progress, true);
        drop(outlet);
        match next {
            Next::BatchEnd => self.hurry(runner),
            Next::Done => runner.seat.env.report(Report::Exhausted),
            _ => {}
        }
        Ok(())
    }

    fn hurry(&mut self, runner: &Runner) {
        if self.hurried.replace(runner.transaction) != Some(runner.transaction) {
            runner
                .seat
                .env
                .report(Report::WantsCheckpoint { transaction: runner.transaction, at_once: true });
        }
    }

    fn call_back(runner: &mut Runner, acks: &[u64], fails: &[u64]) -> Result<(), Halt> {
        runner.seat.stats.failed.add(fails.len());
        let mut outcome = Ok(());
        for (ids, acked, name) in [(acks, true, "ack"), (fails, false, "fail")] {
            if runner.seat.component().debug {
                runner.seat.tagged(|| ids.iter().for_each(|id| log::info!("{name} {id}")));
            }
            // Each id gets one callback, so one that goes wrong is not repeated.
            match if ids.is_empty() {
                Ok(())
            } else {
                runner.call(|instance| instance.settled(ids, acked))
            } {
                Err(error) if matches!(error.kind(), ErrorKind::Fatal | ErrorKind::Closed) => {
                    outcome = Err(runner.seat.fatal(&error.context(name)));
                }
                Err(error) => runner.seat.warn(error.context(name)),
                Ok(()) => {}
            }
        }
        outcome
    }

    /// Gives every id its callback before the spout closes.
    pub fn settle_all(runner: &mut Runner) {
        let mut outlet = runner.station.outlet.lock();
        outlet.write_off();
        let (acks, fails) = (outlet.spout.take_acks(), outlet.spout.take_fails(None));
        drop(outlet);
        if let Err(Halt::Fatal(reason)) = Self::call_back(runner, &acks, &fails) {
            log::warn!("{reason}");
        }
    }

    fn repeats_batches(runner: &Runner) -> bool {
        runner.seat.component().spec.source == Source::Transactional
            && runner.seat.env.rules.exactly_once
    }

    /// A transactional spout may owe this transaction the tuples of an earlier attempt.
    fn may_cut(&self, runner: &Runner, marker: &Marker) -> bool {
        let unasked = runner.running && self.asked_in != Some(runner.transaction);
        let resting = matches!(self.asleep, Some(Sleep::Done | Sleep::Idle(_)));
        !(marker.kind.ends_transaction() && Self::repeats_batches(runner) && unasked && !resting)
    }

    fn cut(&mut self, runner: &mut Runner, marker: &Marker) -> Result<(), Halt> {
        let (transaction, ends) = (runner.transaction, marker.kind.ends_transaction());
        if ends {
            runner.notify("finish_batch", Event::FinishBatch)?;
            let saves = runner.seat.env.plan.durable && runner.seat.component().is_checkpointed();
            let position = match saves && marker.kind != MarkerKind::End(End::Finished) {
                true => runner.insist("saving its position", OnFailure::Undo, |instance| {
                    instance.snapshot(false)
                })?,
                false => Vec::new(),
            };
            self.positions.push_back((transaction, position));
        }
        let mut outlet = runner.station.outlet.lock();
        // The watchdog has cut it, if those calls ran long.
        let Some(marker) = outlet.spout.cuts.pop_front_if(|first| first.number == marker.number)
        else {
            return Ok(());
        };
        outlet.receive_tallies();
        let unsettled = if ends { outlet.oldest_unsettled().unwrap_or(u64::MAX) } else { 0 };
        let mut passed = outlet.cut(marker);
        while let Some((settled, position)) = self.positions.pop_front_if(|(id, _)| *id < unsettled)
        {
            passed.snapshots.push(position);
            self.handed_in.push_back((transaction, settled));
        }
        if ends && !self.positions.is_empty() {
            runner.seat.env.services.stir();
        }
        runner.seat.env.report(Report::Passed(passed));
        Ok(())
    }

    pub fn committed(&mut self, runner: &mut Runner, transaction: u64) -> Result<(), Halt> {
        runner.station.outlet.lock().committed(transaction);
        let handed_in =
            std::iter::from_fn(|| self.handed_in.pop_front_if(|(id, _)| *id <= transaction));
        let Some((_, safe)) = handed_in.last() else { return Ok(()) };
        runner.insist("committed", OnFailure::Repeat, |instance| {
            instance.notify(Event::Committed(safe))
        })
    }
}
