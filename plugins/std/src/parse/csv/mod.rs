//! Tables. A row depends on the header before it, and a quoted cell may span lines, so one task reads
//! them all, keeps the rows of each sending task apart, and saves where it stands.

mod cells;
mod layout;
mod table;
mod whole;

use std::collections::VecDeque;

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Emitter, TaskState};
use serde::{Deserialize, Serialize};

use super::Config;
use super::record::Record;
use crate::source_field::SourceField;
use table::{Dialect, Outcome, Table};
pub use whole::read_table;

/// The most lines in one row, and the most bytes in a row of several.
const MAX_LINES: usize = 1000;
const MAX_BYTES: usize = 16 << 20;

/// Whether a quote that is still open after this much counts as never closed.
fn is_overdue(lines: usize, bytes: usize) -> bool {
    lines > MAX_LINES || bytes > MAX_BYTES
}

pub fn declare(config: &Config, spec: Spec) -> Result<Spec> {
    if config.separator.is_some_and(|it| !it.is_ascii() || matches!(it, '"' | '\n' | '\r')) {
        return Err(Error::config("separator", "it must be ASCII, and no quote or line end"));
    }
    Ok(spec.keyed_by([""; 0]).managed().state_shape("CSV headers"))
}

fn dialect(config: &Config, files_mingle: bool) -> Dialect {
    let separators = config.separator.map_or(b",;\t|".into(), |it| vec![it as u8]);
    Dialect { separators, header: config.header, files_mingle }
}

pub struct Csv {
    dialect: Dialect,
    /// One for each task that sends to this bolt.
    senders: Vec<Sender>,
    field: SourceField,
    /// For each input, the positions of the fields to keep.
    keep: Vec<Vec<usize>>,
    dead_letters: Emitter,
    saved: TaskState<Vec<Sender>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Sender {
    input: usize,
    task: u32,
    table: Table,
    /// The tuples of a row whose quote is still open, each with its text.
    unfinished: VecDeque<(String, Vec<Value>)>,
}

impl Csv {
    pub fn open(config: &Config, record: &Record, context: &mut Context<'_>) -> Result<Self> {
        let saved = context.task_state("tables", Vec::extend)?;
        let positions = |input: &gale_plugin_api::Input| {
            config.keep.iter().map(|name| input.position(name)).collect::<Result<Vec<_>>>()
        };
        Ok(Self {
            dialect: dialect(config, !context.finite),
            senders: restore(saved.get(), record, context)?,
            field: SourceField::find(config.field.as_deref(), &context.inputs)?,
            keep: context.inputs.iter().map(positions).collect::<Result<_>>()?,
            dead_letters: context.emitter(),
            saved,
        })
    }

    /// Returns whether the record now holds this tuple's row. A row of several lines is emitted here.
    #[inline]
    pub fn read(
        &mut self,
        tuple: Tuple<'_>,
        text: &str,
        record: &mut Record,
        out: &mut Output<'_>,
    ) -> Result<bool> {
        let (input, task) = (tuple.input(), tuple.source_task());
        let found = self.senders.iter().position(|it| (it.input, it.task) == (input, task));
        let index = found.unwrap_or_else(|| {
            self.senders.push(Sender::new(input, task, Table::default()));
            self.senders.len() - 1
        });
        let sender = &mut self.senders[index];
        if sender.unfinished.is_empty() {
            match sender.table.read(text, &self.dialect, record)? {
                Outcome::Data => return Ok(true),
                Outcome::Skipped => return Ok(false),
                Outcome::Unfinished => {}
            }
        }
        sender.unfinished.push_back((text.into(), tuple.to_values()));
        let lines = sender.unfinished.len();
        let bytes = sender.unfinished.iter().map(|(line, _)| line.len() + 1).sum();
        if lines > 1 && sender.table.may_end_with(text, &self.dialect) || is_overdue(lines, bytes) {
            self.read_unfinished(index, false, record, out)?;
        }
        Ok(false)
    }

    pub fn finish(&mut self, record: &mut Record, out: &mut Output<'_>) -> Result {
        for index in 0..self.senders.len() {
            self.read_unfinished(index, true, record, out)?;
            self.senders[index].table.finish(&self.dialect, record)?;
        }
        Ok(())
    }

    pub fn save(&mut self) {
        self.saved.get_mut().clone_from(&self.senders);
    }

    pub fn state(&mut self) -> &mut dyn State {
        &mut self.saved
    }

    /// Emits the rows that have become whole. If lines make no good row together, only the first is
    /// rejected, and the others are read again.
    #[cold]
    fn read_unfinished(
        &mut self,
        index: usize,
        is_over: bool,
        record: &mut Record,
        out: &mut Output<'_>,
    ) -> Result {
        let Sender { input, table, unfinished, .. } = &mut self.senders[index];
        while let Some((_, first)) = unfinished.front() {
            let (mut row, mut lines, mut outcome) = (String::new(), 0, Ok(Outcome::Unfinished));
            for (line, _) in unfinished.iter() {
                row.extend([if lines == 0 { "" } else { "\n" }, line]);
                lines += 1;
                if lines == 1 || table.may_end_with(line, &self.dialect) {
                    record.clear();
                    outcome = table.read(&row, &self.dialect, record);
                }
                if !matches!(outcome, Ok(Outcome::Unfinished)) {
                    break;
                }
            }
            let fault = match outcome {
                Ok(Outcome::Unfinished) if !is_over && !is_overdue(lines, row.len()) => {
                    return Ok(());
                }
                Ok(Outcome::Unfinished) => Some((1, Error::reject("a quote never closes"))),
                Ok(Outcome::Skipped) => None,
                Ok(Outcome::Data) => {
                    let kept: Vec<_> = self.keep[*input].iter().map(|&at| &first[at]).collect();
                    out.emit((record.values(&row), kept));
                    None
                }
                Err(error) if error.kind() != ErrorKind::Reject => return Err(error),
                Err(error) if table.is_one_row(&row) => Some((lines, error)),
                Err(error) => Some((1, error)),
            };
            if let Some((count, reason)) = fault {
                let mut letter = first.clone();
                if count > 1 {
                    letter[self.field.position(*input)] = row.into();
                }
                self.dead_letters.reject(*input, letter, reason)?;
                lines = count;
            }
            unfinished.drain(..lines);
        }
        Ok(())
    }
}

impl Sender {
    fn new(input: usize, task: u32, table: Table) -> Self {
        Self { input, task, table, unfinished: VecDeque::new() }
    }
}

/// Carries on from a checkpoint, after which the fields or the sending tasks may have changed.
fn restore(saved: &[Sender], record: &Record, context: &Context<'_>) -> Result<Vec<Sender>> {
    let mut senders = Vec::new();
    for (input, source) in context.inputs.iter().enumerate() {
        let mut before: Vec<_> = saved.iter().filter(|it| it.input == input).cloned().collect();
        for sender in &mut before {
            sender.table.layout = sender.table.layout.take().map(|it| it.for_fields(record));
            sender.table.layout.iter().try_for_each(|layout| layout.check(record))?;
        }
        let tasks = context.tasks_of(&source.component);
        if before.len() == tasks.len() {
            senders.extend(before.into_iter().zip(tasks).map(|(it, task)| Sender { task, ..it }));
            continue;
        }
        // A file that was begun may now go on from any task.
        let mut layouts = before.iter().filter_map(|sender| sender.table.layout.as_ref());
        let layout = layouts.next();
        let is_mid_row = before.iter().any(|sender| !sender.unfinished.is_empty());
        if is_mid_row || layouts.any(|other| layout.is_some_and(|it| !it.agrees_with(other))) {
            return Err(Error::fatal(format_args!(
                "these CSV files can be resumed only with `{}` at its earlier parallelism, {}",
                source.component,
                before.len()
            )));
        }
        senders.extend(tasks.map(|task| Sender::new(input, task, Table::with(layout.cloned()))));
    }
    Ok(senders)
}
