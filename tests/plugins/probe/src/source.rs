//! The spout.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, sync_channel};

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Positions, Source, Tracking};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::journal::{Journal, times_seen};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// How many each task emits. With none, there is no end.
    count: Option<u64>,
    /// What it does after the last.
    then: Then,
    tracking: Mode,
    /// Whether it lets failed tuples go.
    forgives: bool,
    /// Whether it keeps a position, and so allows exactly-once.
    rewinds: bool,
    /// Whether it emits all in one call, whatever the emits say.
    loops: bool,
    /// Whether its numbers come from a thread of its own.
    threaded: bool,
    /// Whether it leaves single tuples out of the journal.
    quiet: bool,
    /// Bytes to add to each item.
    padding: usize,
    stream: Option<String>,
    fails_to_open: bool,
    panics: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Then {
    #[default]
    Done,
    Idle,
    Hang,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    #[default]
    Replay,
    Receipt,
    Host,
    None,
}

pub struct Numbers {
    config: Config,
    journal: Journal,
    name: String,
    index: u64,
    tasks: u64,
    emitted: u64,
    replays: VecDeque<u64>,
    position: Option<Positions<u64>>,
    permits: Option<Receiver<()>>,
}

impl Numbers {
    fn emit(&mut self, n: u64, out: &mut SpoutOutput) -> Result {
        let mut item = format!("{}:{n}", self.name);
        if !self.config.quiet {
            item = format!("{item}#{}", times_seen(item.clone()));
            self.journal.note(format_args!("emit {n} {item}"))?;
        }
        let tracking = match self.config.tracking {
            Mode::Replay => Tracking::Replay(n),
            Mode::Receipt => Tracking::Receipt(n),
            Mode::Host => Tracking::Host,
            Mode::None => Tracking::None,
        };
        item += &"x".repeat(self.config.padding);
        out.emit_to(self.config.stream.as_deref().unwrap_or("default"), tracking, (n, item));
        Ok(())
    }
}

impl Spout for Numbers {
    type Config = Config;

    fn declare(config: &Config) -> Result<Spec> {
        let spec = Spec::emits(["n", "item"]).stream("other", ["n", "item"]);
        Ok(if config.rewinds { spec.source(Source::Rewinding) } else { spec })
    }

    fn open(config: Config, context: &mut Context) -> Result<Self> {
        if config.fails_to_open {
            return Err(Error::fail("told not to open"));
        }
        let journal = Journal::open(context)?;
        journal.note("open")?;
        let mut position = config.rewinds.then(|| context.positions("emitted")).transpose()?;
        let permits = config.threaded.then(|| {
            let ((sender, permits), waker) = (sync_channel(1), context.waker());
            std::thread::spawn(move || {
                while sender.send(()).is_ok() {
                    waker.wake();
                }
            });
            permits
        });
        let index = context.task_index as u64;
        let emitted =
            position.as_mut().and_then(|saved| saved.get(&index.to_string()).copied()).unwrap_or(0);
        let (name, tasks) = (context.component.clone(), context.task_count as u64);
        Ok(Self {
            config,
            journal,
            name,
            index,
            tasks,
            emitted,
            replays: VecDeque::new(),
            position,
            permits,
        })
    }

    fn next_tuple(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        assert!(!self.config.panics, "told to panic");
        if let Some(n) = self.replays.pop_front() {
            return self.emit(n, out).map(|()| Next::Ready);
        }
        while self.config.count.is_none_or(|count| self.emitted < count) {
            if self.permits.as_ref().is_some_and(|permits| permits.try_recv().is_err()) {
                return Ok(Next::Asleep);
            }
            self.emitted += 1;
            self.emit((self.emitted - 1) * self.tasks + self.index, out)?;
            if !self.config.loops {
                return Ok(Next::Ready);
            }
        }
        match self.config.then {
            Then::Done => Ok(Next::Done),
            Then::Idle => Ok(Next::Asleep),
            Then::Hang => crate::hang(),
        }
    }

    fn ack(&mut self, id: u64) -> Result {
        if self.config.quiet { Ok(()) } else { self.journal.note(format_args!("ack {id}")) }
    }

    fn fail(&mut self, id: u64) -> Result {
        self.replays.extend((!self.config.forgives).then_some(id));
        self.journal.note(format_args!("fail {id}"))
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        let Some(position) = &mut self.position else { return Vec::new() };
        position.set(&self.index.to_string(), self.emitted);
        vec![position]
    }

    fn activate(&mut self) -> Result {
        self.journal.note("activate")
    }

    fn deactivate(&mut self) -> Result {
        self.journal.note("deactivate")
    }

    fn close(&mut self) -> Result {
        self.journal.note("close")
    }
}
