//! Goes on with another plan: new code, config, wiring or parallelism.
//!
//! The topology drains and freezes at a checkpoint. Components that are unchanged stay open; the
//! others are opened anew with the state of their predecessors. Nothing thaws until all of those
//! are open, so up to then the old plan can be put back with nothing lost.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::changes::Changes;
use super::events::Patience;
use super::lifecycle::States;
use super::wiring::{Carried, Member, Wiring};
use super::{Interrupt, Session, Transactions, Vigil};
use crate::plan::{Component, Plan};
use crate::runtime::flow::Then;
use crate::runtime::shared::{Halt, Order};
use crate::state::share_out;

/// How long the components of a plan that failed have to close.
const CLOSE_GRACE: Duration = Duration::from_secs(3);

impl Session<'_> {
    /// The inner error says why the old plan carries on.
    pub(super) fn reload(
        &mut self,
        mut new: Plan,
        drop_state: bool,
    ) -> Result<Result<()>, Interrupt> {
        let old = self.run.plan.clone();
        let mut changes = match Changes::between(&old, &mut new, drop_state) {
            Ok(_) if self.owes_replay() => {
                return Ok(Err(anyhow!(
                    "batches wait to be replayed; activate the topology first"
                )));
            }
            Ok(changes) => changes,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let start = Instant::now();
        self.paused = true;
        let spouts = self.wiring.pick(Component::is_spout);
        let drained = self.demand(&spouts, || Order::Pause).and_then(|_| self.drain());
        self.paused = false;
        if let Err(Interrupt::Stalled(reason)) = drained {
            // What is stuck cannot be waited for, so the spouts are only told to go on.
            spouts
                .iter()
                .filter(|_| self.run.active)
                .for_each(|spout| self.wiring.ask(spout, Order::Activate));
            return Ok(Err(anyhow!(reason)));
        }
        drained?;
        let new = Arc::new(new);
        let outcome = self.swap(&old, &new, &mut changes, drop_state)?;
        self.set_active(self.run.active)?;
        Ok(outcome.map(|()| {
            let report = changes.report(&old, &new, start.elapsed());
            self.run.handle.view.write().last_reload = Some(report);
        }))
    }

    fn swap(
        &mut self,
        old: &Arc<Plan>,
        new: &Arc<Plan>,
        changes: &mut Changes,
        drop_state: bool,
    ) -> Result<Result<()>, Interrupt> {
        self.checkpoint(Then::Freeze, Patience::Progress)?;
        let unchanged = changes.kept.clone();
        let replaced = |it: &Component| !unchanged.contains(&it.name);
        let mut saved = States::new();
        for component in old.components.iter().filter(|it| replaced(it) && it.is_checkpointed()) {
            let tasks = self.wiring.pick(|it| it.name == component.name);
            saved.insert(component.name.clone(), self.demand(&tasks, || Order::Snapshot)?);
        }
        // A spout may hold something that its successor needs, such as a port. Bolts stay open until
        // their successors are, so that they can carry on if those fail.
        self.demand(&self.wiring.pick(|it| replaced(it) && it.is_spout()), || Order::Close)?;
        let outgoing = self.wiring.pick(|it| replaced(it) && !it.is_spout());
        let (kept, fallback) =
            (self.carry(|it| !replaced(it)), self.carry(|it| !(replaced(it) && it.is_spout())));

        let inherited = |changes: &Changes, name: &str| {
            saved.get(name).filter(|_| !changes.dropped.contains(name))
        };
        while let Err(refusal) = self.rewire(new, &kept, |name| inherited(changes, name))? {
            // Only the new code can tell whether it can read the old state.
            let unreadable =
                self.failed_to_open().filter(|name| inherited(changes, name).is_some());
            self.abandon(&kept);
            match unreadable.filter(|_| drop_state) {
                Some(name) => _ = changes.dropped.insert(name),
                None => {
                    self.rewire(old, &fallback, |name| saved.get(name))??;
                    self.thaw();
                    return Ok(Err(refusal));
                }
            }
        }
        for member in outgoing {
            _ = member.task.lock().close().inspect_err(|reason| log::warn!("{reason}"));
        }
        self.thaw();
        if let Some(store) = self.run.services.store.get() {
            changes.dropped.iter().try_for_each(|name| store.forget(name))?;
            // From here on, a restart must find the new plan's fingerprints.
            self.transactions.must_save = true;
            self.run.services.stir();
            if self.needs_baseline(replaced) || !changes.dropped.is_empty() {
                self.checkpoint(Then::More, Patience::Progress)?;
            }
        }
        Ok(Ok(()))
    }

    /// The first component that is not open, in the order of opening, unless one is stuck.
    fn failed_to_open(&self) -> Option<String> {
        if !self.wiring.all().all(|member| self.wiring.has_answered(member)) {
            return None;
        }
        let closed = self.wiring.all().filter(|member| !member.task.lock().is_open());
        let components = closed.map(|member| member.seat.component());
        components.min_by_key(|it| it.is_spout()).map(|it| it.name.clone())
    }

    /// Closes the new components of a plan that cannot start, as far as they answer.
    fn abandon(&mut self, kept: &Carried) {
        let newcomers = self.wiring.pick(|it| !kept.contains_key(&it.name));
        self.vigil.relax();
        _ = self.ask(&newcomers, Patience::of(CLOSE_GRACE), |_| Order::Close);
        self.wiring.halt();
    }

    fn thaw(&self) {
        for Member { station, .. } in self.wiring.all() {
            station.outlet.lock().frozen = false;
            station.mailbox.bell.ring();
        }
    }

    fn carry(&self, wanted: impl Fn(&Component) -> bool) -> Carried {
        let components = self.wiring.members.iter().map(|tasks| (tasks[0].seat.component(), tasks));
        components
            .filter(|(it, _)| wanted(it))
            .map(|(it, tasks)| (it.name.clone(), tasks.clone()))
            .collect()
    }

    /// Wires a plan and opens the components that are not carried over.
    fn rewire<'s>(
        &mut self,
        plan: &Arc<Plan>,
        carried: &Carried,
        saved: impl Fn(&str) -> Option<&'s Vec<Vec<u8>>>,
    ) -> Result<Result<()>, Interrupt> {
        self.wiring.retire();
        // With its threads gone, none of its tasks could answer an order.
        self.wiring.members.clear();
        // All that can be queued is what the components of a failed plan emitted as they opened.
        for Member { station, .. } in carried.values().flatten() {
            while station.mailbox.data.pop().is_some() {}
        }
        let (transaction, printed) = (self.transactions.open, self.transactions.printed);
        let is_new = |it: &Component| !carried.contains_key(&it.name);
        let share = |component: &Component| {
            let snapshots: Vec<&[u8]> =
                saved(&component.name).into_iter().flatten().map(Vec::as_slice).collect();
            Ok((component.name.clone(), share_out(component, &snapshots)?))
        };
        let built = plan
            .components
            .iter()
            .filter(|it| is_new(it))
            .map(share)
            .collect::<Result<States>>()
            .and_then(|states| {
                Ok((
                    Wiring::build(
                        self.run,
                        plan.clone(),
                        self.wiring.env.run_id,
                        transaction,
                        carried,
                    )?,
                    states,
                ))
            });
        let states;
        (self.wiring, states) = match built {
            Ok(built) => built,
            Err(error) => return Ok(Err(error)),
        };
        self.run.plan = plan.clone();
        self.transactions = Transactions::new(transaction, plan.settings.checkpoint_interval);
        self.transactions.printed = printed;
        self.vigil = Vigil::new();
        self.wiring.all().for_each(|member| member.station.outlet.lock().frozen = true);
        match self.start(is_new, states) {
            Ok(Ok(())) => Ok(Ok(())),
            Ok(Err(reason))
            | Err(Interrupt::Stalled(reason) | Interrupt::Halted(Halt::Fatal(reason))) => {
                Ok(Err(anyhow!(reason)))
            }
            Err(interrupt) => Err(interrupt),
        }
    }

    /// Takes new components as far as they can go without a tuple.
    fn start(
        &mut self,
        is_new: impl Fn(&Component) -> bool,
        states: States,
    ) -> Result<Result<(), String>, Interrupt> {
        let opened = self.open(&is_new, states)?;
        if opened.is_err() || !self.run.active {
            return Ok(opened);
        }
        let bolts = self.wiring.pick(|it| is_new(it) && !it.is_spout());
        Ok(self.ask(&bolts, Patience::Progress, |_| Order::Activate)?.map(drop))
    }
}
