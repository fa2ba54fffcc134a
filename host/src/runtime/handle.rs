//! Watching and steering a run from other threads.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use crossbeam::channel::{self, Sender};
use gale_plugin_api::Delivery;
use parking_lot::RwLock;

use super::flow::Mailbox;
use super::shared::Services;
use super::{TaskStats, Totals};
use crate::plan::Plan;

/// A change to a running topology.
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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
    pub(super) mailbox: Arc<Mailbox>,
}

impl TaskView {
    /// How full its fullest input queue is, from 0 to 1.
    pub fn queue_fill(&self) -> f64 {
        self.mailbox.fill()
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

    /// The run as it is now.
    pub fn view(&self) -> View {
        self.view.read().clone()
    }

    /// The whole run's figures so far.
    pub fn totals(&self) -> Totals {
        self.services.stats.totals()
    }
}
