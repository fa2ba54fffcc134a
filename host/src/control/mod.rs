//! Looking at a running topology and changing it.
//!
//! A [`Control`] answers each [`Request`], whether it came by the run's socket or from its web page.
//! It does so on the caller's thread, and does nothing at all between requests.
#![forbid(unsafe_code)]

mod client;
mod directory;
mod letters;
mod meter;
mod planner;
mod request;
mod socket;
pub mod status;
mod watch;

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use gale_plugin_api::did_you_mean;
use parking_lot::Mutex;
use serde_json::{Value, json, to_value};

pub use client::Client;
use meter::Meter;
pub use planner::Planner;
pub use request::{Request, Summary, Tapped};
pub use socket::Socket;
use status::Status;
pub use watch::watch;

use crate::runtime::{Command, Handle, Reloaded};

/// How long a request for samples waits for the first.
const TAP_PATIENCE: Duration = Duration::from_millis(500);

/// The controls of one run.
pub struct Control {
    handle: Handle,
    /// Held throughout a reload or a rebalance, so that they take turns.
    planner: Mutex<Planner>,
    meter: Meter,
    started: Instant,
    /// How the run ended, once it has.
    outcome: OnceLock<Result<(), String>>,
    /// The address of its web page, with the token.
    pub link: OnceLock<String>,
}

impl Control {
    /// The controls of the run whose plan came from `planner`.
    pub fn new(handle: Handle, planner: Planner) -> Self {
        Self {
            handle,
            planner: planner.into(),
            meter: Meter::default(),
            started: Instant::now(),
            outcome: OnceLock::new(),
            link: OnceLock::new(),
        }
    }

    /// The run.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Carries out a request, and returns when it is done.
    pub fn answer(&self, request: Request) -> Result<Value> {
        let done = |()| json!({});
        Ok(match request {
            Request::Summary {} => to_value(self.summary())?,
            Request::Status {} => to_value(self.status())?,
            Request::Tap { component, input, after } => {
                to_value(self.tap(&component, input, after)?)?
            }
            Request::DeadLetters {} => letters::latest(&self.handle.view().dead_letters)?.into(),
            Request::Link {} => self.link.get().context("it runs without --ui")?.clone().into(),
            Request::Call { function, args } => self.handle.call(&function, args)?.into(),
            Request::Activate {} => self.handle.change(Command::Activate).map(done)?,
            Request::Deactivate {} => self.handle.change(Command::Deactivate).map(done)?,
            Request::Reload { drop_state } => to_value(self.reload(drop_state)?)?,
            Request::Rebalance { parallelism, drop_state } => {
                let rebalanced =
                    self.planner.lock().rebalance(&self.handle, parallelism, drop_state);
                to_value(logged("rebalance", rebalanced)?)?
            }
            Request::LogLevel { level } => {
                let levels = "the levels are off, error, warn, info, debug and trace";
                level.parse().ok().context(levels).map(crate::logging::set_level).map(done)?
            }
            Request::Kill {} => {
                log::info!("stopping, as asked");
                self.handle.stop();
                self.outcome.wait().clone().map(done).map_err(|reason| anyhow!(reason))?
            }
        })
    }

    /// Goes on with the topology file and the plugins as they now are, and logs how that went.
    pub fn reload(&self, drop_state: bool) -> Result<Reloaded> {
        logged("reload", self.planner.lock().reload(&self.handle, drop_state))
    }

    /// Tells those who wait for the end of the run how it went.
    pub fn ended(&self, outcome: Result<(), String>) {
        _ = self.outcome.set(outcome);
    }

    /// The run in a line.
    pub fn summary(&self) -> Summary {
        let view = self.handle.view();
        Summary {
            name: view.plan.name.clone(),
            pid: std::process::id(),
            phase: view.phase,
            uptime_seconds: self.started.elapsed().as_secs_f64(),
            totals: self.handle.totals(),
        }
    }

    /// All its figures. Rates take two readings, so a first look lasts a moment.
    pub fn status(&self) -> Status {
        let window = self.meter.window(&self.handle);
        Status::new(self.summary(), &window, &self.handle)
    }

    fn tap(&self, name: &str, input: bool, after: Option<u64>) -> Result<Tapped> {
        let plan = self.handle.view().plan;
        let component = plan.components.iter().find(|it| it.name == name).with_context(|| {
            let hint = did_you_mean(name, plan.components.iter().map(|it| &it.name));
            format!("there is no component `{name}`{hint}")
        })?;
        anyhow::ensure!(
            !(input && component.is_spout()),
            "`{name}` is a spout, so it has no input"
        );
        let taps = self.handle.taps(name);
        let input = input || component.spec.streams.is_empty();
        let (samples, after) =
            if input { &taps.input } else { &taps.output }.read(after, TAP_PATIENCE);
        Ok(Tapped { samples, after, input })
    }
}

fn logged(change: &str, outcome: Result<Reloaded>) -> Result<Reloaded> {
    match &outcome {
        Ok(reloaded) => log::info!("{change} done: {reloaded}"),
        Err(error) => log::warn!("{change} refused: {error:#}"),
    }
    outcome
}
