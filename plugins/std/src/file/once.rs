//! Reads a fixed list of files to their ends.
//!
//! Each file goes to one task, which keeps its lines in order and reads one file after another.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::sync::Arc;

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Memory, Partition, Positions, Progress, Waker};

use super::Options;
use super::decode::Raw;
use super::lines::{Cursor, Lines};
use super::pipe::{Pipe, STANDARD_INPUT, is_pipe};
use super::reader::{Intake, Reader, Step};

pub struct Once {
    unread: VecDeque<Part>,
    /// `None` if there is a pipe among the files, so that the run cannot resume.
    positions: Option<Positions<Cursor>>,
    follow: bool,
    waker: Waker,
}

struct Part {
    path: String,
    is_pipe: bool,
    start: Cursor,
    reader: Option<Reader>,
    partition: Partition,
}

impl Once {
    pub fn open(paths: Vec<String>, follow: bool, context: &mut Context<'_>) -> Result<Self> {
        let resumes = context.spec.memory == Memory::Managed;
        let mut positions = resumes.then(|| context.positions("files")).transpose()?;
        let mut unread = VecDeque::new();
        for path in paths.into_iter().skip(context.task_index).step_by(context.task_count) {
            let saved = positions.as_mut().and_then(|positions| positions.get(&path));
            let start: Cursor = saved.copied().unwrap_or_default();
            if start != Cursor::END {
                let (is_pipe, partition) = (is_pipe(&path), context.partition());
                unread.push_back(Part { path, is_pipe, start, reader: None, partition });
            }
        }
        Ok(Self { unread, positions, follow, waker: context.waker() })
    }

    pub fn read(&mut self, intake: &mut Intake, out: &mut SpoutOutput<'_>) -> Result<Next> {
        let mut waiting = 0;
        while waiting < self.unread.len() {
            let part = &mut self.unread[0];
            let step = part.step(self.follow, &self.waker, intake, out)?;
            waiting = if step == Step::Waiting { waiting + 1 } else { 0 };
            if step == Step::Ended {
                if let Some(positions) = &mut self.positions {
                    positions.set(&part.path, Cursor::END);
                }
                self.unread.pop_front();
            } else if part.is_pipe {
                // Pipes take turns, since one program may be writing to several.
                self.unread.rotate_left(1);
            }
            if out.flow().should_return() {
                return Ok(Next::Ready);
            }
        }
        let mut readers = self.unread.iter().filter_map(|part| part.reader.as_ref());
        Ok(if self.unread.is_empty() {
            Next::Done
        } else if readers.any(Reader::holds_record) {
            Next::Idle(intake.options.record_wait)
        } else {
            Next::Asleep
        })
    }

    pub fn save(&mut self) {
        if let Some(positions) = &mut self.positions
            && let Some(Part { path, reader: Some(reader), .. }) = self.unread.front()
        {
            positions.set(path, reader.cursor());
        }
    }

    pub fn state(&mut self) -> Option<&mut dyn State> {
        self.positions.as_mut().map(|positions| positions as _)
    }
}

impl Part {
    fn step(
        &mut self,
        follow: bool,
        waker: &Waker,
        intake: &mut Intake,
        out: &mut SpoutOutput<'_>,
    ) -> Result<Step> {
        out.read_from(&self.partition);
        let step = match &mut self.reader {
            Some(reader) => reader.step(intake, out),
            None => match self.open(follow, waker, &intake.options) {
                Ok(Some(reader)) => self.reader.insert(reader).step(intake, out),
                Ok(None) => {
                    return Err(Error::fatal(format_args!(
                        "{} has changed since the last checkpoint; start over with --fresh",
                        self.path
                    )));
                }
                Err(error) => Err(error),
            },
        };
        let step = step.or_else(|error| {
            intake.report_corrupt(self.name(), error)?;
            Ok::<_, Error>(
                self.reader.as_mut().map(Reader::finish).map_or(Step::Ended, |()| Step::More),
            )
        })?;
        let caught_up = step == Step::Waiting;
        self.partition.report(if caught_up { Progress::CaughtUp } else { Progress::Behind });
        Ok(step)
    }

    fn name(&self) -> String {
        if self.path == STANDARD_INPUT { "standard input" } else { &self.path }.into()
    }

    fn open(&self, follow: bool, waker: &Waker, options: &Options) -> io::Result<Option<Reader>> {
        if self.is_pipe {
            let pipe = Pipe::open(self.path.clone(), follow, options.encoding, waker.clone())?;
            return Ok(Some(Reader::new(
                self.name(),
                Lines::new(Box::new(pipe), 0, options.max_line),
            )));
        }
        let file = Raw::finished(Arc::new(File::open(&self.path)?));
        Reader::resume(self.name(), file, self.start, options)
    }
}
