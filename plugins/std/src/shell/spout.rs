//! A spout that is another program. It gets one command at a time, and answers each with `sync`.

use std::collections::{HashMap, VecDeque};
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Route, Tracking, Waker};
use serde_json::Value as Json;

use super::child::Child;
use super::config::Config;
use super::program::Program;
use crate::multilang::{Emit, Message, SpoutCommand, SpoutInput};

/// How long to wait for the child before giving the host a turn, and between calls to an idle one.
const PAUSE: Duration = Duration::from_millis(10);
/// The most emits to keep for a topology that takes none at the moment.
const MAX_SET_ASIDE: usize = 10_000;
/// The most failed ids to remember, in case the child emits them again.
const MAX_FAILED: usize = 100_000;

pub struct ShellSpout {
    program: Program,
    /// `None` once it has exited at the end of its input.
    child: Option<Child>,
    waker: Waker,
    active: bool,
    /// Commands wait for `next_tuple`, because the child may emit in answer to any of them.
    commands: VecDeque<SpoutInput>,
    /// The command that the child is busy with.
    unanswered: Option<SpoutCommand>,
    /// Whether it has reported an error in this command.
    stumbled: bool,
    last_heard: Instant,
    last_busy: Instant,
    end_when_idle: Option<Period>,
    /// Tuples in flight, by the number that the host knows them by.
    pending: HashMap<u64, Outgoing>,
    /// Tuples that the child is to replay. A replay keeps its number, so its attempts are counted.
    failed: HashMap<Json, Outgoing>,
    last_number: u64,
    /// Tuples for the next call of `next_tuple`.
    set_aside: VecDeque<Outgoing>,
}

struct Outgoing {
    route: Route,
    values: Vec<Value>,
    number: Option<u64>,
    /// The child's id for it, for as long as that child lives.
    id: Option<Json>,
}

impl Spout for ShellSpout {
    type Config = Config;

    fn declare(config: &Config) -> Result<Spec> {
        let spec = config.spec()?;
        if spec.streams.is_empty() {
            return Err(Error::config("fields", "a spout needs `fields` or `streams`"));
        }
        Ok(if config.end_when_idle.is_some() { spec.finite("") } else { spec })
    }

    fn open(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let end_when_idle = config.end_when_idle;
        let mut program = Program::new(config, context)?;
        Ok(Self {
            child: Some(program.start()?),
            program,
            waker: context.waker(),
            active: false,
            commands: VecDeque::new(),
            unanswered: None,
            stumbled: false,
            last_heard: Instant::now(),
            last_busy: Instant::now(),
            end_when_idle,
            pending: HashMap::new(),
            failed: HashMap::new(),
            last_number: 0,
            set_aside: VecDeque::new(),
        })
    }

    fn next_tuple(&mut self, out: &mut SpoutOutput<'_>) -> Result<Next> {
        if let Some(tuple) = self.set_aside.pop_front() {
            return self.route(tuple, out).map(|_| Next::Ready);
        }
        if self.child.is_none() {
            return Ok(Next::Done);
        }
        if self.unanswered.is_none() && self.commands.back().is_none_or(|it| !is_next(it)) {
            self.commands.push_back(SpoutCommand::Next.into());
        }
        while self.has_commands() {
            if !self.converse(Some(out))? || out.flow().should_return() {
                return Ok(Next::Ready);
            }
        }
        let idle = self.last_busy.elapsed();
        Ok(match self.end_when_idle {
            Some(Period(limit)) if idle >= limit && self.pending.is_empty() => {
                self.take_over_replays();
                if self.set_aside.is_empty() { Next::Done } else { Next::Ready }
            }
            _ if idle > 10 * PAUSE => Next::Idle(PAUSE),
            _ => Next::Ready,
        })
    }

    fn ack(&mut self, number: u64) -> Result {
        let id = self.pending.remove(&number).and_then(|tuple| tuple.id);
        id.map_or(Ok(()), |id| self.command(SpoutInput { command: SpoutCommand::Ack, id }))
    }

    fn fail(&mut self, number: u64) -> Result {
        let Some(mut tuple) = self.pending.remove(&number) else { return Ok(()) };
        let Some(id) = tuple.id.take() else {
            // The child that could have replayed it is gone.
            self.set_aside.push_back(tuple);
            return Ok(());
        };
        if self.failed.len() == MAX_FAILED {
            self.failed.clear();
        }
        self.failed.insert(id.clone(), tuple);
        self.command(SpoutInput { command: SpoutCommand::Fail, id })
    }

    fn activate(&mut self) -> Result {
        self.active = true;
        self.command(SpoutCommand::Activate.into())
    }

    fn deactivate(&mut self) -> Result {
        self.active = false;
        self.commands.retain(|command| !is_next(command));
        self.command(SpoutCommand::Deactivate.into())
    }
}

fn is_next(input: &SpoutInput) -> bool {
    input.command == SpoutCommand::Next
}

impl ShellSpout {
    fn has_commands(&self) -> bool {
        self.child.is_some() && (self.unanswered.is_some() || !self.commands.is_empty())
    }

    fn command(&mut self, command: SpoutInput) -> Result {
        self.last_busy = Instant::now();
        if self.active && self.commands.is_empty() {
            self.waker.wake();
        }
        self.commands.push_back(command);
        while !self.active && self.has_commands() && self.set_aside.len() < MAX_SET_ASIDE {
            self.converse(None)?;
        }
        Ok(())
    }

    /// Deals with one message from the child, and returns whether one came.
    fn converse(&mut self, out: Option<&mut SpoutOutput<'_>>) -> Result<bool> {
        let Some(child) = &mut self.child else { return Ok(false) };
        if self.unanswered.is_none()
            && let Some(input) = self.commands.pop_front()
        {
            child.send(&input);
            (self.unanswered, self.last_heard) = (Some(input.command), Instant::now());
        }
        let message = match child.receive(Instant::now() + PAUSE, None) {
            Ok(Some(message)) => message,
            Ok(None) if self.last_heard.elapsed() < self.program.timeout => return Ok(false),
            Ok(None) => return self.replace_child(&ErrorKind::TimedOut.into()).map(|()| false),
            Err(fault) => return self.replace_child(&fault).map(|()| false),
        };
        match message {
            Message::Emit(emit) => self.emit(emit, out)?,
            Message::Sync => {
                let was_next = self.unanswered.take() == Some(SpoutCommand::Next);
                // pystorm says `sync` after an error too, and then exits.
                if !std::mem::take(&mut self.stumbled) && was_next {
                    self.program.last_error = None;
                    self.program.got_going();
                }
            }
            other => {
                self.stumbled |= matches!(other, Message::Error { .. });
                self.program.report(other);
            }
        }
        self.last_heard = Instant::now();
        Ok(true)
    }

    fn emit(&mut self, mut emit: Emit, out: Option<&mut SpoutOutput<'_>>) -> Result {
        let (route, values) = self.program.unpack(&mut emit).map_err(Error::fatal)?;
        let id = emit.id.take();
        let number = id.as_ref().map(|id| {
            self.last_number += 1;
            self.failed.remove(id).and_then(|tuple| tuple.number).unwrap_or(self.last_number)
        });
        let tuple = Outgoing { route, values, number, id };
        let tasks = match out {
            Some(out) => self.route(tuple, out)?,
            None => {
                self.set_aside.push_back(tuple);
                Vec::new()
            }
        };
        if let Some(child) = self.child.as_mut().filter(|_| emit.awaits_task_ids()) {
            child.send(&tasks);
        }
        Ok(())
    }

    fn route(&mut self, tuple: Outgoing, out: &mut SpoutOutput<'_>) -> Result<Vec<u32>> {
        self.last_busy = Instant::now();
        let tracking = tuple.number.map_or(Tracking::Host, Tracking::Replay);
        let tasks = out.emit_routed(tuple.route.clone(), tracking, &tuple.values)?;
        self.pending.extend(tuple.number.map(|number| (number, tuple)));
        Ok(tasks)
    }

    /// The child will replay nothing more, and what it has left must not be lost.
    fn take_over_replays(&mut self) {
        self.set_aside.extend(self.failed.drain().map(|(_, tuple)| tuple));
    }

    fn replace_child(&mut self, fault: &io::Error) -> Result {
        let Some(mut child) = self.child.take() else { return Ok(()) };
        self.pending.values_mut().chain(&mut self.set_aside).for_each(|tuple| tuple.id = None);
        self.take_over_replays();
        self.commands.clear();
        (self.unanswered, self.stumbled) = (None, false);
        // Storm's Python adapter reports an exception and then exits with status 0.
        if fault.kind() == ErrorKind::UnexpectedEof
            && self.program.last_error.is_none()
            && child.finish().is_some_and(|status| status.success())
        {
            return Ok(());
        }
        let reason = self.program.autopsy(&mut child, fault);
        self.child = Some(self.program.restart(reason)?);
        self.last_busy = Instant::now();
        self.commands.extend(self.active.then(|| SpoutCommand::Activate.into()));
        Ok(())
    }
}
