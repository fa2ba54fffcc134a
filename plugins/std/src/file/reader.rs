//! Emits one file's lines or records, and reports what is wrong with them.

use std::fmt::Display;
use std::io;
use std::ops::ControlFlow;
use std::time::Duration;

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Counter, Emitter};

use super::Options;
use super::decode::{self, Raw};
use super::lines::{Cursor, Fault, Line, Lines};

/// What all of a task's readers share.
pub struct Intake {
    pub options: Options,
    dead_letters: Emitter,
    damaged_lines: Counter,
    silent_until: Timestamp,
}

impl Intake {
    pub fn new(options: Options, context: &Context<'_>) -> Self {
        let (dead_letters, damaged_lines) = (context.emitter(), context.counter("damaged_lines"));
        Self { options, dead_letters, damaged_lines, silent_until: Timestamp::MIN }
    }

    /// Leaves a dead letter for a file whose rest cannot be unpacked. Any other error is returned.
    pub fn report_corrupt(&self, name: impl Display, error: io::Error) -> Result {
        if error.raw_os_error().is_some() {
            return Err(Error::fatal(format_args!("cannot read {name}: {error}")));
        }
        let reason =
            format!("{name} is damaged or cut short, so the rest of it is not read: {error}");
        log::warn!("{reason}");
        self.dead_letters.reject(0, "", reason)
    }

    /// Returns whether the line can be emitted all the same.
    #[cold]
    fn report(&mut self, name: &str, line: &Line<'_>, fault: Fault, now: Timestamp) -> bool {
        match fault {
            Fault::BadBytes(offset) => {
                self.damaged_lines.add(1);
                let encoding = self.options.encoding.name();
                self.warn(
                    now,
                    format_args!(
                        "{name}, byte {offset}: what is not {encoding} is replaced with \u{fffd}; if \
                         the file has another encoding, set `encoding`"
                    ),
                );
                true
            }
            Fault::TooLong(length) => {
                let (offset, limit) = (line.offset, self.options.max_line);
                let reason = format!(
                    "{name}, byte {offset}: a line of {length} bytes is longer than `max_line` ({limit})"
                );
                self.warn(now, &reason);
                // It fails only once the task has closed.
                _ = self.dead_letters.reject(0, line.text, reason);
                false
            }
        }
    }

    fn warn(&mut self, now: Timestamp, warning: impl Display) {
        if now >= self.silent_until {
            self.silent_until = now + Duration::from_secs(60);
            log::warn!("{warning} (at most one such warning a minute)");
        }
    }
}

/// How far a [`Reader::step`] got.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    More,
    /// The source has nothing more for now.
    Waiting,
    /// All is emitted, up to the end or to a call of [`Reader::finish`].
    Ended,
}

pub struct Reader {
    pub name: String,
    lines: Lines,
    /// The lines of a record that may go on, and the place before them.
    record: String,
    record_start: Option<Cursor>,
    finishing: bool,
    waiting_since: Option<Timestamp>,
}

impl Reader {
    pub fn new(name: String, lines: Lines) -> Self {
        let record = String::new();
        Self { name, lines, record, record_start: None, finishing: false, waiting_since: None }
    }

    /// Reads a file from a cursor, unless the text before the cursor is not what it was.
    pub fn resume(
        name: String,
        file: Raw,
        cursor: Cursor,
        options: &Options,
    ) -> io::Result<Option<Self>> {
        let text = decode::text_from(file, cursor.context_start(), options.encoding)?;
        let lines = Lines::new(text, cursor.context_start(), options.max_line).resume(cursor)?;
        Ok(lines.map(|lines| Self::new(name, lines)))
    }

    /// The place after all that was emitted.
    pub fn cursor(&self) -> Cursor {
        self.record_start.unwrap_or_else(|| self.lines.cursor())
    }

    pub fn holds_record(&self) -> bool {
        self.record_start.is_some()
    }

    /// Whether it has read anything that it has not emitted.
    pub fn holds_text(&self) -> bool {
        self.holds_record() || self.lines.holds_text()
    }

    /// Makes the next steps emit all that was read, whether or not its line has ended.
    pub fn finish(&mut self) {
        self.lines.finish();
        self.finishing = true;
    }

    /// Emits what it has, until an emit says to return. If that was all, it reads one more block.
    pub fn step(&mut self, intake: &mut Intake, out: &mut SpoutOutput<'_>) -> io::Result<Step> {
        if self.emit(intake, out).is_break() {
            return Ok(Step::More);
        }
        if std::mem::take(&mut self.finishing) {
            self.emit_record(out);
            return Ok(Step::Ended);
        }
        match self.lines.fill() {
            Ok(true) => self.waiting_since = None,
            Ok(false) => self.finish(),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                let since = *self.waiting_since.get_or_insert(out.now());
                if out.now() >= since + intake.options.record_wait {
                    self.emit_record(out);
                }
                return Ok(Step::Waiting);
            }
            Err(error) => return Err(error),
        }
        Ok(Step::More)
    }

    fn emit(&mut self, intake: &mut Intake, out: &mut SpoutOutput<'_>) -> ControlFlow<()> {
        let Self { name, lines, record, record_start, .. } = self;
        let (now, joins_lines) = (out.now(), intake.options.record_start.is_some());
        let mut unusual = |line: Line<'_>, out: &mut SpoutOutput<'_>| {
            if line.fault.is_some_and(|fault| !intake.report(name, &line, fault, now)) {
                // A resume from the start of the record would report this line again.
                if record_start.take().is_some() {
                    out.emit(&*record);
                }
            } else if !joins_lines {
                out.emit(line.text);
            } else if record_start.is_some() && continues(record, &line, name, intake, now) {
                record.extend(["\n", &line.text]);
            } else {
                if record_start.replace(line.cursor()).is_some() {
                    out.emit(&*record);
                }
                (*line.text).clone_into(record);
            }
        };
        lines.drain(
            #[inline(always)]
            |line| {
                if line.fault.is_none() && !joins_lines {
                    out.emit(line.text);
                } else {
                    unusual(line, out);
                }
                if out.flow().should_return() {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            },
        )
    }

    fn emit_record(&mut self, out: &mut SpoutOutput<'_>) {
        if self.record_start.take().is_some() {
            out.emit(&self.record);
        }
    }
}

fn continues(
    record: &str,
    line: &Line<'_>,
    name: &str,
    intake: &mut Intake,
    now: Timestamp,
) -> bool {
    if intake.options.record_start.as_ref().is_none_or(|start| start.is_match(&line.text)) {
        return false;
    }
    let fits = record.len() + line.text.len() < intake.options.max_line;
    if !fits {
        let offset = line.offset;
        intake.warn(now, format_args!("{name}, byte {offset}: a record is split at `max_line`"));
    }
    fits
}
