//! The thread that takes a topology through its life.
//!
//! A run is one or more sessions. Each opens every component from the last checkpoint, and ends by
//! closing them all. A rollback is simply the next session.

mod changes;
mod events;
mod lifecycle;
mod reload;
mod replay;
mod setbacks;
mod transactions;
mod vigil;
mod wiring;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use crossbeam::channel::{self, Receiver, Sender};
use parking_lot::RwLock;

pub use replay::{fit_letter, replay_directory};
use setbacks::Setbacks;
use transactions::Transactions;
use vigil::Vigil;
use wiring::Wiring;

use super::handle::Request;
use super::shared::{Halt, Services};
use super::task::Watchdog;
use super::{Command, Ending, Handle, Options, Phase, View};
use crate::plan::Plan;
use crate::state::{DeadLetters, Recovered, Store};

/// What lasts from one session to the next.
pub struct Coordinator {
    plan: Arc<Plan>,
    options: Options,
    services: Arc<Services>,
    handle: Handle,
    requests: Receiver<Request>,
    /// Changes that wait for the coordinator to be free.
    changes: VecDeque<(Command, Sender<anyhow::Result<()>>)>,
    stop_requested: bool,
    /// Whether the spouts should be emitting.
    active: bool,
    setbacks: Setbacks,
    /// Whether an earlier process left the checkpoint that the run began from.
    resumed: bool,
}

struct Session<'a> {
    run: &'a mut Coordinator,
    wiring: Wiring,
    transactions: Transactions,
    vigil: Vigil,
    /// Whether the spouts have been stopped for a drain.
    paused: bool,
    /// Whether a command is being carried out.
    changing: bool,
    /// The last transaction that a transactional spout has promised to repeat.
    replay_until: u64,
}

/// Why a wait was cut short.
enum Interrupt {
    Halted(Halt),
    /// Nothing moved for `drain_timeout`. The text names what was stuck.
    Stalled(String),
}

impl<T: Into<Halt>> From<T> for Interrupt {
    fn from(halt: T) -> Self {
        Self::Halted(halt.into())
    }
}

impl Coordinator {
    pub fn new(plan: Plan, options: Options) -> Self {
        let dead_letters = DeadLetters::path_for(&plan, &options.directory);
        let services = Arc::new(Services::new(
            DeadLetters::new(dead_letters.clone()),
            options.replay.is_some(),
        ));
        let (plan, (sender, requests)) = (Arc::new(plan), channel::unbounded());
        let view = View {
            plan: plan.clone(),
            phase: Phase::Starting,
            tasks: Vec::new(),
            transaction: 0,
            dead_letters,
            last_reload: None,
        };
        Self {
            handle: Handle {
                requests: sender,
                view: Arc::new(RwLock::new(view)),
                services: services.clone(),
            },
            active: !options.inactive && options.replay.is_none(),
            plan,
            options,
            services,
            requests,
            changes: VecDeque::new(),
            stop_requested: false,
            setbacks: Setbacks::default(),
            resumed: false,
        }
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    pub fn run(mut self) -> Ending {
        let ending = match self.begin() {
            Ok(recovered) => self.sessions(recovered).unwrap_or_else(Ending::Failed),
            Err(error) => Ending::Refused(format!("{error:#}")),
        };
        self.services.calls.close();
        self.services.watchdog.dismiss();
        ending
    }

    fn begin(&mut self) -> anyhow::Result<Recovered> {
        Watchdog::start(&self.services)?;
        if !self.plan.durable {
            return Ok(Recovered { run_id: fastrand::u64(..1 << 63), ..Recovered::default() });
        }
        let open = |directory: &Path| {
            let store = Store::open(directory, &self.plan, self.options.fresh)?;
            store.letters(self.services.letters.clone());
            anyhow::Ok((store.recover(&self.plan)?, store))
        };
        let (mut recovered, mut store) = open(&self.options.directory)?;
        let interrupted = recovered.transaction;
        if self.options.replay.is_some() && self.plan.is_finite() && interrupted.is_none() {
            store.clear()?;
            (recovered, store) = open(&replay_directory(&self.options.directory))?;
        }
        self.services.store.get_or_init(|| store);
        self.setbacks.undone.extend(recovered.transaction.map(|_| recovered.tried_until));
        if let Some(transaction) = interrupted {
            log::info!(
                "resuming `{}` from checkpoint {transaction}; --fresh starts over",
                self.plan.name
            );
            self.resumed = true;
        }
        Ok(recovered)
    }

    fn sessions(&mut self, mut recovered: Recovered) -> Result<Ending, String> {
        let explain = |error: anyhow::Error| format!("{error:#}");
        loop {
            let mut session = Session::new(self, &recovered).map_err(explain)?;
            let outcome = session.drive(recovered);
            let (closed, lost) = session.close(outcome.as_ref().err());
            let ending = match outcome {
                Ok(ending) => closed.map(|()| ending)?,
                Err(Interrupt::Halted(Halt::OutputClosed)) => Ending::OutputClosed,
                Err(Interrupt::Halted(Halt::Fatal(reason)) | Interrupt::Stalled(reason)) => {
                    return Err(reason);
                }
                Err(Interrupt::Halted(Halt::Rollback(setback))) => {
                    closed?;
                    self.setbacks.roll_back(setback, lost, &self.services, &self.plan)?;
                    let store = self.services.store.get().expect("exactly-once is durable");
                    recovered = store.recover(&self.plan).map_err(explain)?;
                    continue;
                }
            };
            let resumable = ending == Ending::Suspended
                || ending == Ending::OutputClosed && !self.plan.is_finite();
            if let Some(store) = self.services.store.get().filter(|_| !resumable) {
                store.clear().map_err(explain)?;
            }
            return Ok(ending);
        }
    }

    fn set_phase(&self, phase: Phase) {
        self.handle.view.write().phase = phase;
    }
}
