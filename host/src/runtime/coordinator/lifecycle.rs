//! One session, from opening every component to closing them.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::anyhow;
use gale_plugin_api::{Delivery, End, Memory, Source};

use super::events::Patience;
use super::setbacks::Lost;
use super::wiring::{Carried, Member, Wiring};
use super::{Coordinator, Interrupt, Session, Transactions, Vigil};
use crate::plan::Component;
use crate::runtime::flow::{MarkerKind, Then};
use crate::runtime::shared::{Halt, Order};
use crate::runtime::{Command, Ending, Phase};
use crate::state::Recovered;

/// How long a stop waits for a spout to return before it drains without it.
const SPOUT_GRACE: Duration = Duration::from_millis(500);
/// How long a command waits for a bolt to hear of it.
const BOLT_GRACE: Duration = Duration::from_millis(500);
/// How long closing waits for a task that is still in an earlier call.
const CLOSE_GRACE: Duration = Duration::from_secs(3);
/// The longest pause between two flush markers.
const FLUSH_PERIOD: Duration = Duration::from_millis(50);

/// For each component's name, a snapshot for each of its tasks.
pub(super) type States = HashMap<String, Vec<Vec<u8>>>;

impl<'a> Session<'a> {
    pub(super) fn new(run: &'a mut Coordinator, recovered: &Recovered) -> anyhow::Result<Self> {
        // Writes can be undone or skipped, and batches repeated, only if the run is on disk first.
        let writes_early = |it: &Component| {
            it.spec.delivery == Delivery::Undoable
                || it.writes_transactions_at_once()
                || it.spec.source == Source::Transactional
        };
        let starts_empty = run.plan.durable && run.plan.components.iter().any(writes_early);
        let first = recovered.transaction.map_or(u64::from(!starts_empty), |last| last + 1);
        let repeats = run.plan.components.iter().any(|it| it.spec.source == Source::Transactional);
        let replay_until = if repeats { recovered.tried_until } else { 0 };
        let wiring =
            Wiring::build(run, run.plan.clone(), recovered.run_id, first, &Carried::new())?;
        let transactions = Transactions::new(first, run.plan.settings.checkpoint_interval);
        Ok(Self {
            run,
            wiring,
            transactions,
            vigil: Vigil::new(),
            paused: false,
            changing: false,
            replay_until,
        })
    }

    pub(super) fn drive(&mut self, recovered: Recovered) -> Result<Ending, Interrupt> {
        self.open(|_| true, recovered.state)?.map_err(Halt::Fatal)?;
        if let Some(transaction) = recovered.transaction {
            self.announce(transaction, recovered.staged);
        }
        if recovered.finished {
            self.wait(Patience::Endless, |session| session.transactions.are_done())?;
            return Ok(Ending::Finished);
        }
        if self.transactions.open == 0 || !self.run.setbacks.any && self.needs_baseline(|_| true) {
            self.checkpoint(Then::More, Patience::Endless)?;
        }
        if self.run.options.replay.is_some() {
            return self.replay();
        }
        self.set_active(self.run.active)?;
        loop {
            self.transactions.periodic = self.run.active || !self.owes_replay();
            self.vigil.relax();
            self.wait(Patience::Endless, |session| {
                session.is_exhausted() || session.has_business()
            })?;
            if self.is_exhausted() && self.run.changes.is_empty() {
                if self.drain()? {
                    self.deactivate_for_good()?;
                    return self.end(false, Ending::Finished);
                }
                if !self.run.stop_requested {
                    continue;
                }
            }
            if self.run.stop_requested {
                self.deactivate_for_good()?;
                self.drain()?;
                return self.end(self.can_resume(), Ending::Stopped);
            } else if let Some((command, reply)) = self.run.changes.pop_front() {
                match self.change(command.clone()) {
                    Ok(outcome) => _ = reply.send(outcome),
                    Err(interrupt) => {
                        // After a rollback, the next session makes the change.
                        self.run.changes.push_front((command, reply));
                        return Err(interrupt);
                    }
                }
            }
        }
    }

    /// Opens some components, the bolts first.
    pub(super) fn open(
        &mut self,
        wanted: impl Fn(&Component) -> bool,
        mut states: States,
    ) -> Result<Result<(), String>, Interrupt> {
        let mut order = |Member { seat, .. }: &Member| {
            let state =
                states.get_mut(&seat.component().name).and_then(|tasks| tasks.get_mut(seat.index));
            Order::Open { state: state.map(std::mem::take).unwrap_or_default() }
        };
        for spouts in [false, true] {
            let members = self.wiring.pick(|it| it.is_spout() == spouts && wanted(it));
            if let Err(reason) = self.ask(&members, Patience::Endless, &mut order)? {
                return Ok(Err(reason));
            }
        }
        Ok(Ok(()))
    }

    /// Whether one of these components has just opened an output whose starting point must be saved.
    /// Where ids matter, an extra transaction would shift those that a replay must repeat.
    pub(super) fn needs_baseline(&self, opened: impl Fn(&Component) -> bool) -> bool {
        let undoable = |it: &Component| it.spec.delivery == Delivery::Undoable && opened(it);
        self.run.plan.durable && !self.ids_matter() && self.run.plan.components.iter().any(undoable)
    }

    fn is_exhausted(&self) -> bool {
        self.wiring.spouts().all(|spout| spout.station.outlet.lock().spout.is_exhausted())
    }

    /// Transactions that an earlier attempt began must be repeated before the spouts may pause.
    pub(super) fn owes_replay(&self) -> bool {
        self.transactions.uncommitted <= self.replay_until && !self.is_exhausted()
    }

    fn has_business(&self) -> bool {
        (self.run.stop_requested || !self.run.changes.is_empty())
            && !(self.run.active && self.owes_replay())
    }

    /// Bolts hear of an activation before the spouts, and of a deactivation after them.
    pub(super) fn set_active(&mut self, active: bool) -> Result<(), Interrupt> {
        self.run.active = active;
        for spouts in [!active, active] {
            let members = self.wiring.pick(|it| it.is_spout() == spouts);
            // A command does not wait for a bolt that is blocked. It hears before its next tuple.
            let is_hurried = self.changing && !spouts;
            let patience = if is_hurried { Patience::of(BOLT_GRACE) } else { Patience::Progress };
            let order = |_: &Member| if active { Order::Activate } else { Order::Deactivate };
            self.ask(&members, patience, order)?.map_err(Halt::Fatal)?;
        }
        self.run.set_phase(if active { Phase::Active } else { Phase::Inactive });
        Ok(())
    }

    /// The inner error is for whoever asked; the run goes on.
    fn change(&mut self, command: Command) -> Result<anyhow::Result<()>, Interrupt> {
        self.changing = true;
        let outcome = match command {
            Command::Activate | Command::Deactivate => {
                match self.set_active(matches!(command, Command::Activate)) {
                    Err(Interrupt::Stalled(reason)) => Ok(Err(anyhow!(reason))),
                    outcome => outcome.map(Ok),
                }
            }
            Command::Reload { plan, drop_state } => self.reload(*plan, drop_state),
        };
        self.changing = false;
        outcome
    }

    /// Asks bolts to release what they hold until nothing is in flight. Returns whether the spouts
    /// then had no more to emit.
    pub(super) fn drain(&mut self) -> Result<bool, Interrupt> {
        let mut pause = Duration::ZERO;
        loop {
            let number = self.cut(MarkerKind::Flush);
            self.wait(Patience::Progress, |session| {
                session.transactions.last_flush.number == number
            })?;
            let round = self.transactions.last_flush;
            // While the spouts run, a replay or a command comes before the drain.
            let flowing = self.run.active && !self.paused;
            if !round.busy || flowing && (round.unfinished || self.has_business()) {
                return Ok(!round.busy && !round.unfinished);
            }
            self.wait(Patience::of(pause), |_| false)?;
            pause = (pause * 2).clamp(Duration::from_millis(1), FLUSH_PERIOD);
        }
    }

    /// Cuts a checkpoint, and waits until it and all before it are committed and published.
    pub(super) fn checkpoint(&mut self, then: Then, patience: Patience) -> Result<(), Interrupt> {
        self.transactions.periodic = false;
        self.cut(MarkerKind::Checkpoint(then));
        self.wait(patience, |session| session.transactions.are_done())
    }

    fn deactivate_for_good(&mut self) -> Result<(), Interrupt> {
        self.run.set_phase(Phase::Stopping);
        self.run.services.calls.close();
        self.paused = true;
        let spouts = self.wiring.pick(Component::is_spout);
        spouts.iter().for_each(|spout| self.wiring.ask(spout, Order::Deactivate));
        self.await_answers(&spouts, Patience::of(SPOUT_GRACE))?;
        // Without its position no checkpoint can be taken, so a spout that keeps one is waited for.
        let (absent, present): (Vec<_>, Vec<_>) = (spouts.into_iter()).partition(|spout| {
            !self.wiring.has_answered(spout)
                && spout.seat.component().spec.memory != Memory::Managed
        });
        absent.iter().for_each(|spout| spout.station.abandon());
        self.await_answers(&present, Patience::Progress)?;
        present
            .iter()
            .try_for_each(|spout| self.wiring.take_answer(spout).map(drop))
            .map_err(Halt::Fatal)?;
        self.demand(&self.wiring.pick(|it| !it.is_spout()), || Order::Deactivate).map(drop)
    }

    fn can_resume(&self) -> bool {
        self.run.plan.durable
            && !(self.run.plan.is_finite() && self.run.handle.view().has_printed())
    }

    /// Tells every bolt, in graph order, that no more input will come.
    pub(super) fn end(&mut self, suspend: bool, otherwise: Ending) -> Result<Ending, Interrupt> {
        self.transactions.periodic = false;
        if suspend && !self.owes_replay() {
            self.checkpoint(Then::Suspend, Patience::Progress)?;
        }
        self.cut(MarkerKind::End(if suspend { End::Suspended } else { End::Finished }));
        self.wait(Patience::Progress, |session| session.transactions.are_done())?;
        Ok(if suspend { Ending::Suspended } else { otherwise })
    }

    /// Closes every task that answers: the bolts in graph order, then the spouts.
    pub(super) fn close(mut self, interrupt: Option<&Interrupt>) -> (Result<(), String>, Lost) {
        self.wiring.halt_heard = true;
        if interrupt.is_some() {
            self.wiring.halt();
        }
        let (mut outcome, lost) = self.salvage();
        self.wiring
            .pick(|_| true)
            .iter()
            .for_each(|member| self.wiring.ask(member, Order::Deactivate));
        let mut groups = self.wiring.members.clone();
        groups.retain(|tasks| !tasks[0].seat.component().is_spout());
        groups.push(self.wiring.pick(Component::is_spout));
        // A rollback must not open a second instance beside one that is still at work.
        let rolls_back = matches!(interrupt, Some(Interrupt::Halted(Halt::Rollback(_))));
        let grace = if rolls_back { Patience::Progress } else { Patience::of(CLOSE_GRACE) };
        for tasks in groups {
            outcome = outcome.and(self.close_tasks(tasks, grace));
        }
        self.wiring.retire();
        self.run.services.calls.interrupt();
        let explain = |interrupt| match interrupt {
            Interrupt::Halted(Halt::Fatal(reason)) | Interrupt::Stalled(reason) => reason,
            Interrupt::Halted(other) => format!("{other:?}"),
        };
        (outcome.map_err(explain), lost)
    }

    fn close_tasks(&mut self, tasks: Vec<Member>, grace: Patience) -> Result<(), Interrupt> {
        self.vigil.relax();
        self.await_answers(&tasks, grace)?;
        let (present, absent): (Vec<_>, Vec<_>) =
            tasks.into_iter().partition(|task| self.wiring.has_answered(task));
        for task in absent {
            task.station.abandon();
            log::warn!("{} is still in a call, so it is not closed", task.seat.label);
        }
        self.demand(&present, || Order::Close).map(drop)
    }
}
