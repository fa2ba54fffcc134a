//! Waiting. While the coordinator waits for one thing, it keeps up with all the others.

use std::time::{Duration, Instant};

use crossbeam::channel::select;

use super::vigil::Outages;
use super::wiring::Member;
use super::{Interrupt, Session};
use crate::runtime::handle::Request;
use crate::runtime::shared::{Halt, Order, Report};

/// How long a wait may last.
#[derive(Clone, Copy)]
pub(super) enum Patience {
    /// For ever, unless someone waits for a stop or a change: then as `Progress`.
    Endless,
    /// As long as nothing is stuck for `drain_timeout`.
    Progress,
    /// Until this time, and then it simply ends.
    Until(Instant),
}

impl Patience {
    pub fn of(time: Duration) -> Self {
        Self::Until(Instant::now() + time)
    }
}

impl Session<'_> {
    pub(super) fn wait(
        &mut self,
        patience: Patience,
        done: impl Fn(&Self) -> bool,
    ) -> Result<(), Interrupt> {
        while !done(self) {
            let now = Instant::now();
            let mut end = None;
            match patience {
                Patience::Until(until) if until <= now => break,
                Patience::Until(until) => end = Some(until),
                Patience::Endless if !(self.run.stop_requested || self.changing) => {}
                Patience::Endless | Patience::Progress => self.vigil.expect_progress(now),
            }
            // At the end of its input a run can wait out an outage. Someone who stops it cannot.
            let outages = if self.run.stop_requested || self.changing {
                Outages::Stall
            } else {
                Outages::AreProgress
            };
            let look_again =
                self.vigil.look(&self.wiring, now, outages, self.transactions.is_saving());
            let until = [end, self.cut_periodic(now)]
                .into_iter()
                .flatten()
                .fold(look_again.map_err(Interrupt::Stalled)?, Instant::min);
            select! {
                recv(self.wiring.reports) -> report => report.map_or(Ok(()), |report| self.hear(report))?,
                recv(self.run.requests) -> request => match request {
                    Ok(Request::Change(command, reply)) => self.run.changes.push_back((command, reply)),
                    Ok(Request::Stop) | Err(_) => self.run.stop_requested = true,
                },
                default(until.saturating_duration_since(now)) => {}
            }
        }
        Ok(())
    }

    fn hear(&mut self, report: Report) -> Result<(), Interrupt> {
        match report {
            Report::Answer { task, answer } => self.wiring.hear(task, answer),
            Report::Passed(passed) => self.passed(passed)?,
            Report::Published { task } => self.published(task)?,
            Report::Saved => self.saved()?,
            Report::WantsCheckpoint { transaction, at_once } => {
                self.transactions.want(transaction, at_once)
            }
            // The first halt is the cause, and the rest follow from it.
            Report::Halted(halt) if !std::mem::replace(&mut self.wiring.halt_heard, true) => {
                return Err(halt.into());
            }
            Report::Halted(_) | Report::Exhausted => {}
        }
        Ok(())
    }

    /// Waits until these tasks have answered their orders.
    pub(super) fn await_answers(
        &mut self,
        members: &[Member],
        patience: Patience,
    ) -> Result<(), Interrupt> {
        self.wait(patience, |session| {
            members.iter().all(|member| session.wiring.has_answered(member))
        })
    }

    /// Gives each of these tasks an order, and returns their answers or the first failure.
    pub(super) fn ask(
        &mut self,
        members: &[Member],
        patience: Patience,
        mut order: impl FnMut(&Member) -> Order,
    ) -> Result<Result<Vec<Vec<u8>>, String>, Interrupt> {
        members.iter().for_each(|member| self.wiring.ask(member, order(member)));
        self.await_answers(members, patience)?;
        Ok(members.iter().map(|member| self.wiring.take_answer(member)).collect())
    }

    /// As [`Self::ask`], where a failure or a lack of progress ends the run.
    pub(super) fn demand(
        &mut self,
        members: &[Member],
        order: fn() -> Order,
    ) -> Result<Vec<Vec<u8>>, Interrupt> {
        Ok(self.ask(members, Patience::Progress, |_| order())?.map_err(Halt::Fatal)?)
    }
}
