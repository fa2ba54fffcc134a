//! The bolt that follows a script.

use std::ops::Range;

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Counter, MAX_DEPTH, MAX_TUPLE_BYTES};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::journal::{Journal, times_seen};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// The first that fits a tuple applies, after the tuple has been passed on.
    rules: Vec<Rule>,
    emit: How,
    /// The time that each tuple takes.
    takes: Period,
    /// Holds this many, then emits one tuple anchored to them all and acks them.
    gather: usize,
    /// Whether `flush` and ticks release a gathering that is not complete.
    releases: bool,
    /// Whether it leaves single tuples out of the journal.
    quiet: bool,
    stateless: bool,
    /// The bolt that direct emits are for.
    target: String,
    fails_to_open: bool,
    cleanup_takes: Period,
}

#[derive(Deserialize, JsonSchema)]
struct Rule {
    /// The values of `n` that it is for. With none, all.
    #[serde(default)]
    n: Vec<i64>,
    /// It applies only to this many attempts.
    attempts: Option<u32>,
    does: Action,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Fail,
    Panic,
    Reject,
    /// Waits for as long as the file `outage` exists.
    Wait,
    /// Holds it for ever.
    Ignore,
    /// Holds it, resets its timeout at each tick, and acks it once the file `release` exists.
    Nurse,
    DropHandle,
    Hang,
    Segfault,
    Abort,
    WrongArity,
    WrongStream,
    TooLarge,
    TooDeep,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum How {
    #[default]
    Anchored,
    Unanchored,
    /// On the stream `direct`, to the task of `target` whose index is `n` modulo their number.
    Direct,
    /// With `n` replaced by the task's index.
    Index,
    /// From another thread, which then acks.
    Threaded,
    Nothing,
}

pub struct Step {
    config: Config,
    journal: Journal,
    context: (String, usize),
    targets: Range<u32>,
    emitter: gale_plugin_api::Emitter,
    gathered: Vec<Held>,
    ignored: Vec<Held>,
    nursed: Vec<Held>,
    seen: Counter,
}

impl Step {
    fn pass_on(&mut self, n: i64, tuple: Tuple, out: &mut Output) -> Result {
        if self.config.gather > 0 {
            self.gathered.push(out.hold());
            return if self.gathered.len() == self.config.gather {
                self.release(out)
            } else {
                Ok(())
            };
        }
        match self.config.emit {
            How::Anchored => out.emit(tuple),
            How::Unanchored => out.emit_unanchored(tuple),
            How::Direct => out.emit_direct(
                "direct",
                self.targets.start + n as u32 % self.targets.len() as u32,
                tuple,
            )?,
            How::Index => out.emit((self.context.1, tuple.get(1)?)),
            How::Threaded => {
                let (held, values, emitter) = (out.hold(), tuple.to_values(), self.emitter.clone());
                std::thread::spawn(move || {
                    let outcome = emitter.emit_anchored([&held], values);
                    held.settle(outcome);
                });
            }
            How::Nothing => {}
        }
        Ok(())
    }

    fn release(&mut self, out: &mut Output) -> Result {
        if !self.gathered.is_empty() {
            self.journal.note(format_args!("release {}", self.gathered.len()))?;
            out.emit_anchored(&self.gathered, (self.gathered.len(), "gathered"))?;
            self.gathered.drain(..).for_each(Held::ack);
        }
        Ok(())
    }

    fn act(&mut self, action: Action, out: &mut Output) -> Result {
        match action {
            Action::Fail => return Err(Error::fail("told to fail")),
            Action::Panic => panic!("told to panic"),
            Action::Reject => return Err(Error::reject("told to reject")),
            Action::Wait if std::fs::exists("outage")? => {
                return Err(Error::wait("the service is down"));
            }
            Action::Wait => {}
            Action::Ignore => self.ignored.push(out.hold()),
            Action::Nurse => self.nursed.push(out.hold()),
            Action::DropHandle => drop(out.hold()),
            Action::Hang => crate::hang(),
            #[allow(unsafe_code)]
            // SAFETY: none; nothing is mapped at this address, and the fault is what is wanted.
            Action::Segfault => unsafe { std::ptr::dangling_mut::<u8>().write_volatile(0) },
            Action::Abort => std::process::abort(),
            Action::WrongArity => out.emit((1, 2, 3)),
            Action::WrongStream => out.emit_to("defualt", (1, 2)),
            Action::TooLarge => out.emit((1, "x".repeat(MAX_TUPLE_BYTES + 1))),
            Action::TooDeep => {
                out.emit((1, (0..=MAX_DEPTH).fold(Value::Null, |inner, _| vec![inner].into())))
            }
        }
        Ok(())
    }
}

impl Bolt for Step {
    type Config = Config;

    fn declare(config: &Config, _: &Inputs) -> Result<Spec> {
        let spec = Spec::emits(["n", "item"]).direct_stream("direct", ["n", "item"]);
        Ok(if config.stateless { spec.stateless() } else { spec })
    }

    fn prepare(config: Config, context: &mut Context) -> Result<Self> {
        if config.fails_to_open {
            return Err(Error::fail("told not to open"));
        }
        let journal = Journal::open(context)?;
        journal.note("prepare")?;
        log::info!(
            "prepared as task {} on {:?}",
            context.task_id,
            std::fs::read_link("/proc/thread-self")?
        );
        Ok(Self {
            journal,
            context: (context.component.clone(), context.task_index),
            targets: context.tasks_of(&config.target),
            emitter: context.emitter(),
            gathered: Vec::new(),
            ignored: Vec::new(),
            nursed: Vec::new(),
            seen: context.counter("seen"),
            config,
        })
    }

    fn execute(&mut self, tuple: Tuple, out: &mut Output) -> Result {
        let n = tuple.int("n")?;
        self.seen.add(1);
        if !self.config.quiet {
            self.journal.note(format_args!(
                "execute {n} {} {}",
                tuple.source().component,
                tuple.source_task()
            ))?;
        }
        if !self.config.takes.0.is_zero() {
            std::thread::sleep(self.config.takes.0);
        }
        self.pass_on(n, tuple, out)?;
        let Some(rule) =
            self.config.rules.iter().find(|rule| rule.n.is_empty() || rule.n.contains(&n))
        else {
            return Ok(());
        };
        let applies = rule
            .attempts
            .is_none_or(|attempts| times_seen(format!("{} {n}", self.context.0)) < attempts);
        if applies { self.act(rule.does, out) } else { Ok(()) }
    }

    fn tick(&mut self, out: &mut Output) -> Result {
        self.journal.note("tick")?;
        self.nursed.iter().for_each(Held::reset_timeout);
        if std::fs::exists("release")? {
            self.nursed.drain(..).for_each(Held::ack);
        }
        if self.config.releases { self.release(out) } else { Ok(()) }
    }

    fn flush(&mut self, out: &mut Output) -> Result {
        if self.config.releases { self.release(out) } else { Ok(()) }
    }

    fn activate(&mut self) -> Result {
        self.journal.note("activate")
    }

    fn deactivate(&mut self) -> Result {
        self.journal.note("deactivate")
    }

    fn end(&mut self, end: End, _: &mut Output) -> Result {
        self.journal.note(format_args!("end {end:?}"))
    }

    fn cleanup(&mut self) -> Result {
        std::thread::sleep(self.config.cleanup_takes.0);
        self.journal.note("cleanup")
    }
}
