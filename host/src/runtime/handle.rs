//! Watching and steering a run from other threads.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use crossbeam::channel::{self, Sender};
use gale_plugin_api::Delivery;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use super::shared::Services;
use super::task::Station;
use super::{Taps, TaskStats, Totals};
use crate::plan::Plan;

/// A change to a running topology.
#[derive(Clone)]
pub enum Command {
    /// Starts or resumes the spouts.
    Activate,
    /// Pauses the spouts.
    Deactivate,
    /// Goes on with another plan. If that fails, the old one carries on.
    Reload {
        /// The new plan.
        plan: Box<Plan>,
        /// Whether components may be replaced even though their state is lost.
        drop_state: bool,
    },
}

pub(super) enum Request {
    Stop,
    Change(Command, Sender<Result<()>>),
}

/// What a run is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Its components are opening.
    Starting,
    /// Its spouts are emitting.
    Active,
    /// Its spouts are paused.
    Inactive,
    /// It is draining and closing.
    Stopping,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a reload did.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reloaded {
    /// The components that were opened anew.
    pub opened: Vec<String>,
    /// Those that are gone.
    pub removed: Vec<String>,
    /// Those whose state was not carried over.
    pub dropped_state: Vec<String>,
    /// How long the spouts were paused.
    pub pause_ms: f64,
}

impl fmt::Display for Reloaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists = [
            ("opened", &self.opened),
            ("removed", &self.removed),
            ("dropped the state of", &self.dropped_state),
        ];
        for (verb, names) in lists.iter().filter(|(_, names)| !names.is_empty()) {
            write!(f, "{verb} {}; ", names.join(", "))?;
        }
        if self.opened.is_empty() {
            write!(f, "no component was opened anew; ")?;
        }
        write!(f, "the spouts paused for {:.0} ms", self.pause_ms)
    }
}

/// A run as it is wired now. Its figures are live.
#[derive(Clone)]
pub struct View {
    /// The plan in force.
    pub plan: Arc<Plan>,
    /// What the run is doing.
    pub phase: Phase,
    /// The tasks of each of the plan's components.
    pub tasks: Vec<Vec<TaskView>>,
    /// The last transaction committed.
    pub transaction: u64,
    /// Where dead letters go.
    pub dead_letters: PathBuf,
    /// The last reload that went through.
    pub last_reload: Option<Reloaded>,
}

impl View {
    /// Whether a sink has shown any results, as on standard output.
    pub fn has_printed(&self) -> bool {
        let printers = self
            .plan
            .components
            .iter()
            .zip(&self.tasks)
            .filter(|(it, _)| it.spec.delivery == Delivery::Printed);
        printers.flat_map(|(_, tasks)| tasks).any(|task| task.stats.executed.get() > 0)
    }
}

/// One task in a [`View`].
#[derive(Clone)]
pub struct TaskView {
    /// Its figures.
    pub stats: Arc<TaskStats>,
    pub(super) station: Arc<Station>,
}

impl TaskView {
    /// How full its fullest input queue is, from 0 to 1.
    pub fn queue_fill(&self) -> f64 {
        self.station.mailbox.fill()
    }

    /// The number of the call that it is working on, if any.
    pub fn call(&self) -> Option<u64> {
        let is_working = self.station.is_in_call() && !self.station.is_stalled();
        is_working.then(|| self.station.call_number())
    }

    /// Why it is waiting for an outside service, if it is.
    pub fn outage(&self) -> Option<String> {
        self.station.outage.lock().clone()
    }
}

/// A line to a run. Looking never waits for the run, however busy or stuck it is.
#[derive(Clone)]
pub struct Handle {
    pub(super) requests: Sender<Request>,
    pub(super) view: Arc<RwLock<View>>,
    pub(super) services: Arc<Services>,
}

impl Handle {
    /// Asks the run to drain and stop, and returns at once.
    pub fn stop(&self) {
        _ = self.requests.send(Request::Stop);
    }

    /// Makes a change, and returns when it is done.
    pub fn change(&self, command: Command) -> Result<()> {
        let (reply, outcome) = channel::bounded(1);
        _ = self.requests.send(Request::Change(command, reply));
        outcome.recv().ok().context("the topology stopped first")?
    }

    /// Goes on with another plan, and says what that took.
    pub fn reload(&self, plan: Plan, drop_state: bool) -> Result<Reloaded> {
        self.change(Command::Reload { plan: plan.into(), drop_state })?;
        Ok(self.view().last_reload.expect("a reload has gone through"))
    }

    /// The run as it is now.
    pub fn view(&self) -> View {
        self.view.read().clone()
    }

    /// The whole run's figures so far.
    pub fn totals(&self) -> Totals {
        self.services.stats.totals()
    }

    /// The figures of every task that a component has had, by index.
    pub fn history(&self, component: &str) -> Vec<Arc<TaskStats>> {
        self.services.stats.history(component)
    }

    /// A component's taps.
    pub fn taps(&self, component: &str) -> Arc<Taps> {
        self.services.stats.taps(component)
    }
}
