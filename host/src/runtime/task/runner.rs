//! Makes the calls on one instance, and decides what a failed call means.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gale_plugin_api::hosting::Event;
use gale_plugin_api::{Error, ErrorKind};

use super::driver::Driver;
use super::{Station, executor};
use crate::isolate::Crash;
use crate::runtime::backoff::backoff;
use crate::runtime::outlet::Seat;
use crate::runtime::shared::{Halt, Setback};

/// What to do when a call fails in passing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    /// Roll back under exactly-once, since it may have left state or emits half done; else repeat it.
    Undo,
    /// Roll back under exactly-once; else end the run, since a second call would repeat its emits.
    UndoOrGiveUp,
    Repeat,
}

/// How often a call has gone wrong in a row.
#[derive(Default)]
pub struct Streak {
    waits: u32,
    failures: u32,
}

pub struct Runner {
    pub station: Arc<Station>,
    pub seat: Seat,
    /// The transaction that calls belong to.
    pub transaction: u64,
    /// Whether the topology is active, and not paused for a reload.
    pub running: bool,
    instance: Option<Driver>,
    /// Whether the last that the instance heard was `activate`.
    activated: bool,
    /// How often its worker has died since it last handled a tuple, and in all.
    pub crashes_in_a_row: u32,
    pub crashes: u64,
}

impl Runner {
    pub fn new(station: Arc<Station>, seat: Seat) -> Self {
        Self {
            station,
            seat,
            transaction: 0,
            running: false,
            instance: None,
            activated: false,
            crashes_in_a_row: 0,
            crashes: 0,
        }
    }

    pub fn is_open(&self) -> bool {
        self.instance.is_some()
    }

    fn supervise<T>(station: &Station, seat: &Seat, call: impl FnOnce() -> T) -> T {
        let (result, busy) = station.watched(|| seat.tagged(|| executor::running(station, call)));
        seat.stats.busy_nanos.add(busy.as_nanos() as usize);
        result
    }

    pub fn open(&mut self, state: &[u8]) -> Result<(), String> {
        let Self { station, seat, .. } = self;
        let opened = Self::supervise(station, seat, || Driver::open(station, seat, state));
        self.instance =
            Some(opened.map_err(|error| format!("{} cannot open: {error}", seat.label))?);
        Ok(())
    }

    /// Lets go of a dead worker, and returns whether it was active.
    pub(super) fn discard(&mut self) -> bool {
        (self.instance, self.crashes) = (None, self.crashes + 1);
        std::mem::take(&mut self.activated)
    }

    pub(super) fn reopen(&mut self, active: bool) -> Result<(), String> {
        self.open(&[])?;
        self.activated = active;
        if !active {
            return Ok(());
        }
        let (activated, _) = self.call_raw(|instance| instance.notify(Event::Activate));
        self.answer("activating", activated)
    }

    pub fn close(&mut self) -> Result<(), String> {
        let Some(instance) = self.instance.take() else { return Ok(()) };
        self.station.begin_closing();
        let closed = Self::supervise(&self.station, &self.seat, || instance.close());
        self.answer("closing", closed)
    }

    pub fn set_active(&mut self, active: bool) -> Result<(), String> {
        self.running = active;
        if !self.is_open() || std::mem::replace(&mut self.activated, active) == active {
            return Ok(());
        }
        let (doing, event) = if active {
            ("activating", Event::Activate)
        } else {
            ("deactivating", Event::Deactivate)
        };
        // A worker that dies meanwhile is opened again in the state that was asked for.
        let crashes = self.crashes;
        self.once(doing, |instance| instance.notify(event))
            .or_else(|reason| if self.crashes > crashes { Ok(()) } else { Err(reason) })
    }

    /// Makes a call, and leaves its emits and any crash to the caller.
    pub fn call_raw<T>(&mut self, call: impl FnOnce(&mut Driver) -> T) -> (T, Option<Crash>) {
        let instance = self.instance.as_mut().expect("only an open task is called");
        instance.set_transaction(self.seat.env.transaction(self.transaction));
        (Self::supervise(&self.station, &self.seat, || call(instance)), instance.take_crash())
    }

    /// Makes a call and routes its emits.
    pub fn call<T>(
        &mut self,
        call: impl FnOnce(&mut Driver) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if !self.is_open() {
            return Err(Error::closed());
        }
        let (result, crash) = self.call_raw(call);
        self.station.outlet.lock().collect(&self.station.desk);
        if let Some(Err(halt)) = crash.map(|crash| self.survive(&crash, None)) {
            self.seat.env.halt(halt);
        }
        result
    }

    /// Makes a call for an order, whose answer carries any failure.
    pub fn once<T: Default>(
        &mut self,
        doing: &str,
        call: impl FnOnce(&mut Driver) -> Result<T, Error>,
    ) -> Result<T, String> {
        let outcome = self.call(call);
        self.answer(doing, outcome)
    }

    fn answer<T: Default>(&self, doing: &str, outcome: Result<T, Error>) -> Result<T, String> {
        match outcome {
            Err(error) if error.kind() == ErrorKind::Closed => Ok(T::default()),
            outcome => outcome.map_err(|error| format!("{}: {doing}: {error}", self.seat.label)),
        }
    }

    /// Tells the instance of an event that the run cannot go on without.
    pub fn notify(&mut self, doing: &str, event: Event) -> Result<(), Halt> {
        // What a function's bolt does by the clock belongs to no request.
        if self.seat.component().function.is_some() && event != Event::Tick {
            return self.attempt(doing, |instance| instance.notify(event)).map(drop);
        }
        self.insist(doing, OnFailure::Undo, |instance| instance.notify(event))
    }

    /// Repeats a call until it succeeds, the attempts run out or the run halts.
    pub fn insist<T>(
        &mut self,
        doing: &str,
        on_failure: OnFailure,
        mut call: impl FnMut(&mut Driver) -> Result<T, Error>,
    ) -> Result<T, Halt> {
        let mut streak = Streak::default();
        loop {
            match self.call(&mut call) {
                Ok(result) => {
                    self.recover(&mut streak);
                    return Ok(result);
                }
                Err(error) => self.sleep(self.judge(doing, error, on_failure, &mut streak)?)?,
            }
        }
    }

    /// How long to wait after a failed call, unless it stops the data.
    pub fn judge(
        &self,
        doing: &str,
        error: Error,
        on_failure: OnFailure,
        streak: &mut Streak,
    ) -> Result<Duration, Halt> {
        let seat = &self.seat;
        match error.kind() {
            ErrorKind::Wait => {
                seat.warn(format_args!("waiting: {error}"));
                seat.stats.waits.add(1);
                *self.station.outage.lock() = Some(error.to_string());
                streak.waits += 1;
                Ok(backoff(streak.waits))
            }
            ErrorKind::Fail | ErrorKind::Panic => {
                let error = error.context(doing);
                seat.warn(&error);
                streak.failures += 1;
                if seat.env.rules.exactly_once && on_failure != OnFailure::Repeat {
                    Err(Halt::Rollback(Setback::Batch(format!("{}: {error}", seat.label))))
                } else if on_failure == OnFailure::UndoOrGiveUp
                    || streak.failures >= seat.env.plan.settings.max_attempts
                {
                    Err(seat.fatal(&error))
                } else {
                    Ok(backoff(streak.failures))
                }
            }
            _ => Err(seat.fatal(&error)),
        }
    }

    /// A call has succeeded.
    pub fn recover(&self, streak: &mut Streak) {
        if std::mem::take(streak).waits > 0 {
            *self.station.outage.lock() = None;
        }
    }

    pub(super) fn sleep(&self, pause: Duration) -> Result<(), Halt> {
        let mut outlet = self.station.outlet.lock();
        outlet.flush();
        outlet.holds.pause(pause);
        drop(outlet);
        let until = Instant::now() + pause;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            if self.seat.env.is_halted() {
                return Err(Halt::Fatal("halted".into()));
            }
            std::thread::park_timeout(left);
        }
        Ok(())
    }
}
