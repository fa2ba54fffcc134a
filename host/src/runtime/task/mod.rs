//! Spouts and bolts as state machines, and the threads that step them.

mod alignment;
mod bolt;
mod bolt_markers;
mod driver;
mod event_time;
mod execution;
mod executor;
mod pace;
mod panics;
mod query;
mod requests;
mod restart;
mod runner;
mod spout;
mod station;
mod watchdog;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bolt::BoltTask;
pub use event_time::SharedHighs;
pub use executor::Executor;
use runner::Runner;
use spout::SpoutTask;
pub use station::Station;
pub use watchdog::Watchdog;

use super::flow::Link;
use super::outlet::{Router, Seat};
use super::shared::{Halt, Order, Report};

/// How long rows and acks may be gathered while their task stays busy.
const LINGER: Duration = Duration::from_millis(2);

/// What a task wants after a step.
pub enum Step {
    Again,
    /// Nothing until its bell rings, or until this time.
    Rest(Option<Instant>),
}

fn soonest(times: impl IntoIterator<Item = Option<Instant>>) -> Option<Instant> {
    times.into_iter().flatten().min()
}

/// A task's connections in one wiring.
pub struct Connections {
    pub seat: Seat,
    pub router: Router,
    /// Its incoming links, by lane.
    pub links: Vec<Arc<Link>>,
    pub highs: Arc<SharedHighs>,
    /// The transaction that comes next.
    pub transaction: u64,
}

/// One instance of a component, and all that the runtime remembers for it.
pub struct Task {
    runner: Runner,
    role: Role,
}

enum Role {
    Spout(Box<SpoutTask>),
    Bolt(Box<BoltTask>),
}

impl Task {
    /// A task that is neither connected nor open.
    pub fn new(station: Arc<Station>, seat: Seat) -> Self {
        Self { role: Role::Spout(Box::default()), runner: Runner::new(station, seat) }
    }

    /// Takes its place in a wiring, the first or a later one.
    pub fn connect(&mut self, connections: Connections) {
        let Connections { seat, router, links, highs, transaction } = connections;
        self.runner.station.mailbox.connect(&links);
        self.runner.station.outlet.lock().rewire(seat.clone(), router, transaction);
        if !seat.component().is_spout() {
            let earlier = if let Role::Bolt(bolt) = &self.role { Some(&**bolt) } else { None };
            self.role =
                Role::Bolt(Box::new(BoltTask::new(&seat, links, highs, transaction, earlier)));
        }
        (self.runner.seat, self.runner.transaction) = (seat, transaction);
    }

    pub fn is_open(&self) -> bool {
        self.runner.is_open()
    }

    /// Does a little work without waiting for other tasks.
    pub fn step(&mut self) -> Step {
        let calls = self.runner.station.call_number();
        let step = self.try_step().unwrap_or_else(|halt| {
            self.runner.seat.env.halt(halt);
            Step::Again
        });
        // A component may have parked this thread and so used up a ring of the bell.
        if self.runner.station.call_number() == calls { step } else { Step::Again }
    }

    fn try_step(&mut self) -> Result<Step, Halt> {
        if let Some(order) = self.runner.station.mailbox.orders.pop() {
            return self.obey(order).map(|()| Step::Again);
        }
        if !self.runner.is_open() || self.runner.seat.env.is_halted() {
            return Ok(Step::Rest(None));
        }
        let step = match &mut self.role {
            Role::Spout(spout) => spout.step(&mut self.runner)?,
            Role::Bolt(bolt) => bolt.step(&mut self.runner)?,
        };
        let mut outlet = self.runner.station.outlet.lock();
        if matches!(step, Step::Rest(_))
            || outlet.dirty_since.is_some_and(|since| since.elapsed() >= LINGER)
        {
            outlet.flush();
        }
        Ok(step)
    }

    fn obey(&mut self, order: Order) -> Result<(), Halt> {
        let runner = &mut self.runner;
        let answer = match order {
            Order::Open { state } => runner.open(&state).map(|()| Vec::new()),
            Order::Activate => runner.set_active(true).map(|()| Vec::new()),
            Order::Deactivate => runner.set_active(false).map(|()| Vec::new()),
            Order::Pause => {
                runner.running = false;
                Ok(Vec::new())
            }
            Order::Snapshot => runner.once("saving its state", |instance| instance.snapshot(true)),
            Order::Close => self.close().map(|()| Vec::new()),
            _ if !runner.is_open() => return Ok(()),
            Order::Committed { transaction, staged } => {
                return match &mut self.role {
                    Role::Spout(spout) => spout.committed(runner, transaction),
                    Role::Bolt(_) if runner.seat.env.is_halted() => Ok(()),
                    Role::Bolt(bolt) => bolt.committed(runner, transaction, &staged),
                };
            }
            Order::LookUp { keys, values } => {
                let found = runner.call(|instance| instance.look_up(&keys));
                _ = values.send(found.map_err(|error| error.to_string()));
                return Ok(());
            }
            Order::Inject(parcels) => {
                let (now, mut outlet) = (Instant::now(), runner.station.outlet.lock());
                parcels.into_iter().for_each(|parcel| outlet.holds.retry_at(now, parcel));
                return Ok(());
            }
        };
        let seat = &self.runner.seat;
        seat.env.report(Report::Answer { task: seat.id, answer });
        Ok(())
    }

    /// Makes the last calls, each whatever became of the one before.
    pub fn close(&mut self) -> Result<(), String> {
        if !self.runner.is_open() {
            return Ok(());
        }
        let deactivated = self.runner.set_active(false);
        if let Role::Spout(_) = self.role {
            SpoutTask::settle_all(&mut self.runner);
        }
        deactivated.and(self.runner.close())
    }
}
