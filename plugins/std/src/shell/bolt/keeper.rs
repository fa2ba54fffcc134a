//! The thread that feeds a shell bolt's child, acts on what it says, and replaces it when it dies.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Emitter, Guarantee, Memory, Waker};
use serde_json::Value as Json;

use super::inbox::{Inbox, Job};
use super::pace::Pace;
use super::suspects::Suspects;
use crate::multilang::{BoltInput, Emit, Message};
use crate::shell::child::Child;
use crate::shell::program::{Program, seconds};

/// A child that has acked nothing is given up once it has died as often as this many tuples may fail.
const HOPELESS_TUPLES: u32 = 4;

pub struct Keeper {
    program: Program,
    child: Child,
    inbox: Arc<Inbox>,
    emitter: Emitter,
    waker: Waker,
    message_timeout: Duration,
    exactly_once: bool,
    stateless: bool,
    /// The tuples that the child has been sent and has not settled.
    in_hand: BTreeMap<u64, Job>,
    /// Tuples that it failed after reporting an error. If it exits next, that was no verdict on each.
    failing: Vec<Job>,
    /// Under exactly-once, tuples whose emits were repeated, which only a rollback can undo.
    repeated: Vec<Job>,
    suspects: Suspects,
    /// Whether the tuples in hand are suspects, which no others may join.
    on_trial: bool,
    pace: Pace,
    /// Whether this child has answered a heartbeat, and so is past its own start.
    ready: bool,
    /// pystorm follows each error with a `sync` that answers no heartbeat.
    expects_stray_sync: bool,
    last_heard: Instant,
    next_beat: Instant,
    /// Ticks are made here, since the task's thread may be waiting for a child that needs one.
    tick: Option<(Period, Instant)>,
    /// Counts down, apart from the ids of tuples.
    last_tick_id: i64,
    /// How often the child may yet die, until it acks its first tuple.
    lives: Option<u32>,
}

/// Why the keeper stopped serving a child.
enum Stop {
    Child(io::Error),
    Run(Error),
}

impl Keeper {
    /// Returns once the child is ready for tuples.
    pub fn start(mut program: Program, inbox: Arc<Inbox>, context: &Context<'_>) -> Result<Self> {
        let child = program.start()?;
        let now = Instant::now();
        let mut keeper = Self {
            program,
            child,
            inbox,
            emitter: context.emitter(),
            waker: context.waker(),
            message_timeout: context.message_timeout.0,
            exactly_once: context.guarantee == Guarantee::ExactlyOnce,
            stateless: context.spec.memory == Memory::Stateless,
            in_hand: BTreeMap::new(),
            failing: Vec::new(),
            repeated: Vec::new(),
            suspects: Suspects::default(),
            on_trial: false,
            pace: Pace::new(),
            ready: false,
            expects_stray_sync: false,
            last_heard: now,
            next_beat: now,
            tick: context.tick.map(|period| (period, now + period.0)),
            last_tick_id: -1,
            lives: Some(HOPELESS_TUPLES.saturating_mul(context.max_attempts.max(5))),
        };
        while !keeper.ready {
            keeper.step().map_err(|stop| match stop {
                Stop::Child(fault) => {
                    Error::fatal(keeper.program.autopsy(&mut keeper.child, &fault))
                }
                Stop::Run(error) => error,
            })?;
        }
        Ok(keeper)
    }

    /// Serves until the inbox is closed, or closes it with the error that ends the run.
    pub fn run(mut self) {
        self.program.leave_task_thread();
        let mut serve = || loop {
            match self.step() {
                Ok(()) => {}
                Err(Stop::Child(fault)) => self.replace_child(&fault)?,
                Err(Stop::Run(error)) => return Err::<(), _>(error),
            }
        };
        let error = catch_unwind(AssertUnwindSafe(&mut serve)).ok().and_then(Result::err);
        self.inbox.close(error.unwrap_or_else(|| Error::fatal("the keeper of the child panicked")));
        self.waker.wake();
        // The child did no wrong with these, so they keep their attempts.
        for job in std::mem::take(&mut self.in_hand).into_values() {
            job.settle(Err(Error::wait("the bolt is closing")));
        }
    }

    fn step(&mut self) -> Result<(), Stop> {
        self.inbox.check().map_err(Stop::Run)?;
        let deadline = self.keep_time();
        self.feed();
        match self.child.receive(deadline, Some(self.inbox.bell())).map_err(Stop::Child)? {
            Some(message) => {
                self.hear(message).map_err(Stop::Run)?;
                self.last_heard = Instant::now();
            }
            None if !self.pace.all_read() && self.last_heard.elapsed() > self.program.timeout => {
                return Err(Stop::Child(ErrorKind::TimedOut.into()));
            }
            None => self.inbox.silence_bell(),
        }
        Ok(())
    }

    /// Sends the heartbeat or tick that is due, and returns when the next one is.
    fn keep_time(&mut self) -> Instant {
        let now = Instant::now();
        if now >= self.next_beat {
            let shortest = self.message_timeout.min(self.program.timeout);
            self.next_beat = now + Duration::from_secs(1).min(shortest / 4);
            self.review_timeouts(now);
            if self.pace.all_read() {
                self.write_round(Vec::new());
            }
        }
        match self.tick.filter(|_| self.pace.has_room()) {
            None => self.next_beat,
            Some((_, due)) if now < due => self.next_beat.min(due),
            Some((period, _)) => {
                self.tick = Some((period, now + period.0));
                self.last_tick_id -= 1;
                self.child.send(&BoltInput::tick(self.last_tick_id, seconds(period)));
                self.write_round(Vec::new());
                self.next_beat
            }
        }
    }

    fn review_timeouts(&mut self, now: Instant) {
        self.inbox.renew();
        self.suspects.renew();
        let unread = self.in_hand.values().filter(|job| job.read_at.is_none());
        unread.chain(&self.failing).chain(&self.repeated).for_each(Job::renew);
        // The host has timed these out, and the child may never mention them again.
        let is_lost = |read_at| now - read_at > 2 * self.message_timeout;
        self.in_hand.retain(|_, job| !job.read_at.is_some_and(is_lost));
    }

    fn feed(&mut self) {
        if !self.ready || !self.pace.has_room() {
            return;
        }
        if self.on_trial {
            if !(self.in_hand.is_empty() && self.pace.all_read()) {
                return;
            }
            if let Some(group) = self.suspects.next_group() {
                return self.write_round(group);
            }
            self.on_trial = false;
            let lost = Error::wait("the child died between an emit and its ack");
            self.repeated.drain(..).for_each(|job| job.settle(Err(lost.clone())));
        }
        let jobs = self.inbox.take(self.pace.size);
        if !jobs.is_empty() {
            self.write_round(jobs);
        } else if self.pace.all_read() && (self.in_hand.is_empty() || !self.stateless) {
            self.inbox.catch_up();
        }
    }

    fn write_round(&mut self, jobs: Vec<Job>) {
        if self.pace.all_read() {
            self.last_heard = Instant::now();
        }
        self.pace.written(jobs.iter().map(|job| job.id).collect());
        for job in jobs {
            self.child.send_framed(&job.message);
            if job.held.is_some() {
                self.in_hand.insert(job.id, job);
            }
        }
        self.child.send(&BoltInput::heartbeat());
    }

    fn hear(&mut self, message: Message) -> Result {
        match message {
            Message::Emit(emit) => return self.emit(emit),
            Message::Ack { id } => match self.settled(&id).inspect(|_| self.lives = None) {
                Some(job) if job.emits_twice && self.exactly_once => self.repeated.push(job),
                job => job.into_iter().for_each(|job| job.settle(Ok(()))),
            },
            Message::Fail { id } => match self.settled(&id) {
                job if self.program.last_error.is_some() => self.failing.extend(job),
                Some(job) => job.settle(Err(Error::fail("the child failed it"))),
                None => {}
            },
            Message::Sync if std::mem::take(&mut self.expects_stray_sync) => {}
            Message::Sync => self.round_read(),
            Message::Error { ref msg } => {
                self.confirm_failures();
                self.expects_stray_sync = msg.as_str().is_some_and(is_from_pystorm);
                self.program.report(message);
                if self.pace.all_read() {
                    self.write_round(Vec::new());
                }
            }
            other => self.program.report(other),
        }
        Ok(())
    }

    /// Ticks, and tuples that have timed out, are not in hand.
    fn settled(&mut self, id: &Json) -> Option<Job> {
        self.in_hand.remove(&number(id)?)
    }

    fn round_read(&mut self) {
        self.ready = true;
        self.program.got_going();
        self.confirm_failures();
        let now = Instant::now();
        for id in self.pace.read() {
            self.in_hand.entry(id).and_modify(|job| job.read_at = Some(now));
        }
    }

    /// The child has outlived its last error, so its fails since then were meant.
    fn confirm_failures(&mut self) {
        if let Some(reason) = self.program.last_error.take() {
            self.failing.drain(..).for_each(|job| job.settle(Err(Error::fail(&reason))));
        }
    }

    fn emit(&mut self, mut emit: Emit) -> Result {
        let ids = || emit.anchors.iter().filter_map(number);
        ids().for_each(|id| _ = self.in_hand.entry(id).and_modify(|job| job.has_emitted = true));
        let ids: Vec<u64> = ids().collect();
        let anchors = ids.iter().filter_map(|id| self.in_hand.get(id)?.held.as_ref());
        let sent = (self.program.unpack(&mut emit))
            .and_then(|(route, values)| self.emitter.emit_routed(route.anchors(anchors), values));
        let tasks = match sent {
            Err(error) if error.kind() == gale_plugin_api::ErrorKind::Reject => {
                log::warn!("{}dropped an emit: {error}", self.program.tag);
                let anchors = ids.iter().filter_map(|id| self.in_hand.remove(id));
                anchors.for_each(|job| job.settle(Err(error.clone())));
                Vec::new()
            }
            sent => sent?,
        };
        if emit.awaits_task_ids() {
            self.child.send(&tasks);
        }
        Ok(())
    }

    fn replace_child(&mut self, fault: &io::Error) -> Result {
        let reason = self.program.autopsy(&mut self.child, fault);
        match &mut self.lives {
            Some(0) => return Err(Error::fatal(reason).context("the child dies at every tuple")),
            Some(lives) if self.ready && !(self.in_hand.is_empty() && self.failing.is_empty()) => {
                *lives -= 1;
            }
            _ => {}
        }
        let mut jobs = std::mem::take(&mut self.failing);
        if jobs.len() == 1 {
            self.suspects.accuse(std::mem::take(&mut jobs), &reason);
            // The child has named the culprit, so even a lone tuple beside it is innocent.
            self.suspects.retry(std::mem::take(&mut self.in_hand).into_values().collect());
        }
        jobs.extend(std::mem::take(&mut self.in_hand).into_values());
        self.suspects.accuse(jobs, &reason);
        self.review_timeouts(Instant::now());
        self.child = self.program.restart(reason)?;
        (self.pace, self.ready, self.expects_stray_sync) = (Pace::new(), false, false);
        (self.on_trial, self.next_beat) = (true, Instant::now());
        Ok(())
    }
}

fn number(id: &Json) -> Option<u64> {
    id.as_str().map_or(id.as_u64(), |digits| digits.parse().ok())
}

fn is_from_pystorm(error: &str) -> bool {
    error.strip_prefix("Python ").is_some_and(|rest| rest.contains(" raised"))
}
