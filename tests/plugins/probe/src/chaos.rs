//! The bolt of the random topologies.
//!
//! A tuple's `item` lists, with `;` between, the spout tuples that it descends from, each with the
//! path that it took. The bolt adds its own step to each path.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::mpsc::{Sender, channel};

use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::journal::{Journal, times_seen};

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    seed: u64,
    /// The percentage of tuples that meet trouble.
    trouble: u64,
    /// How many tuples it emits for each.
    copies: usize,
    style: Style,
    stateless: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Style {
    Plain,
    /// Holds a few, then emits tuples anchored to them all.
    Gather,
    /// Emits and settles from a thread of its own.
    Threaded,
}

/// A held input: its `n`, and its items with this bolt's step added.
type Job = (Held, i64, String);

pub struct Chaos {
    config: Config,
    journal: Journal,
    name: String,
    index: usize,
    gathered: Vec<Job>,
    worker: Sender<Job>,
}

fn copy(items: &str, number: usize) -> String {
    items.split(';').map(|item| format!("{item}.{number}")).collect::<Vec<_>>().join(";")
}

impl Chaos {
    fn release(&mut self, out: &mut Output) -> Result {
        let Some(&(_, n, _)) = self.gathered.first() else { return Ok(()) };
        let items = self.gathered.iter().map(|job| &*job.2).collect::<Vec<_>>().join(";");
        for number in 0..self.config.copies {
            out.emit_anchored(self.gathered.iter().map(|job| &job.0), (n, copy(&items, number)))?;
        }
        self.journal.note(format_args!("done {items}"))?;
        self.gathered.drain(..).for_each(|job| job.0.ack());
        Ok(())
    }

    /// Trouble that passes: a tuple meets it once, and only early attempts meet any.
    fn misbehave(&self, dice: u64, items: &str, out: &mut Output) -> Result<bool> {
        let is_early = |item: &str| item.contains("#0/") || item.contains("#1/");
        if !items.split(';').all(is_early) || times_seen(items.into()) > 0 {
            return Ok(false);
        }
        match dice % 5 {
            0 => Err(Error::fail("chaos")),
            1 => panic!("chaos"),
            2 => Err(Error::wait("chaos")),
            3 => Ok(true).inspect(|_| drop(out.hold())),
            _ => {
                out.emit((0, "stray#9"));
                Err(Error::fail("chaos, after an emit"))
            }
        }
    }
}

impl Bolt for Chaos {
    type Config = Config;

    fn declare(config: &Config, _: &Inputs) -> Result<Spec> {
        let spec = Spec::emits(["n", "item"]);
        Ok(if config.stateless { spec.stateless() } else { spec })
    }

    fn prepare(config: Config, context: &mut Context) -> Result<Self> {
        let (journal, emitter, copies) =
            (Journal::open(context)?, context.emitter(), config.copies);
        let ((worker, jobs), workers_journal) = (channel::<Job>(), journal.clone());
        std::thread::spawn(move || {
            for (held, n, items) in jobs {
                let emitted = (0..copies).try_for_each(|number| {
                    emitter.emit_anchored([&held], (n, copy(&items, number)))
                });
                held.settle(
                    emitted.and_then(|()| workers_journal.note(format_args!("done {items}"))),
                );
            }
        });
        Ok(Self {
            config,
            journal,
            name: context.component.clone(),
            index: context.task_index,
            gathered: Vec::new(),
            worker,
        })
    }

    fn execute(&mut self, tuple: Tuple, out: &mut Output) -> Result {
        let index = if tuple.source().grouping == "all" { self.index } else { 0 };
        let step = |item| format!("{item}/{}@{index}", self.name);
        let (n, items) = (
            tuple.int("n")?,
            tuple.text("item")?.split(';').map(step).collect::<Vec<_>>().join(";"),
        );
        let mut hasher = DefaultHasher::new();
        (self.config.seed, &items).hash(&mut hasher);
        let dice = hasher.finish();
        if dice % 100 < self.config.trouble {
            if (dice / 100).is_multiple_of(8) {
                self.journal.note(format_args!("rejected {items}"))?;
                return Err(Error::reject("chaos"));
            }
            if self.misbehave(dice / 800, &items, out)? {
                return Ok(());
            }
        }
        match self.config.style {
            Style::Plain => {
                (0..self.config.copies).for_each(|number| out.emit((n, copy(&items, number))));
                self.journal.note(format_args!("done {items}"))
            }
            Style::Gather => {
                self.gathered.push((out.hold(), n, items));
                if dice.is_multiple_of(3) { self.release(out) } else { Ok(()) }
            }
            Style::Threaded => self.worker.send((out.hold(), n, items)).map_err(Error::fatal),
        }
    }

    fn tick(&mut self, out: &mut Output) -> Result {
        self.release(out)
    }

    fn flush(&mut self, out: &mut Output) -> Result {
        self.release(out)
    }
}
