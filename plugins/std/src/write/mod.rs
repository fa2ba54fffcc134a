//! Writes tuples as lines, to a file or to a stream such as standard output.

mod claim;
mod format;
mod regular;
mod stream;

use std::io;
use std::path::{Path, PathBuf};

use gale_plugin_api::Delivery;
use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use format::{Format, Formatter};
use regular::RegularFile;
use stream::Stream;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The file, device or named pipe. By default, or with `-`, standard output.
    path: Option<PathBuf>,
    /// What a fresh run does with a file that exists. A resumed run always carries on.
    #[serde(default)]
    mode: Mode,
    /// How a tuple becomes a line. Timestamps are RFC 3339 in UTC, and bytes are Base64.
    #[serde(default)]
    format: Format,
    /// In `csv`, whether text that a spreadsheet would run as a formula gets a `'` in front. By
    /// default it does.
    escape_formulas: Option<bool>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    /// Adds to it. This is the default.
    #[default]
    Append,
    /// Empties it first.
    Replace,
}

const STANDARD_OUTPUT: &str = "-";

impl Config {
    fn path(&self) -> &Path {
        let path = self.path.as_deref().filter(|path| *path != Path::new("/dev/stdout"));
        path.unwrap_or(Path::new(STANDARD_OUTPUT))
    }

    /// What can be promised about the path, going by what is there now.
    fn delivery(&self) -> Result<Delivery> {
        let path = self.path();
        let wrong = |reason| Error::config("path", format_args!("{}: {reason}", path.display()));
        // These name a descriptor that the caller opened, even if a file is behind it.
        let inherited = [STANDARD_OUTPUT, "/dev/stderr", "/dev/fd", "/proc/self/fd"];
        if path == Path::new("/dev/null") {
            Ok(Delivery::Repeatable)
        } else if inherited.iter().any(|name| path.starts_with(name)) {
            Ok(Delivery::Printed)
        } else if path.is_dir() {
            Err(wrong("it is a directory"))
        } else if path.exists() && !path.is_file() {
            Ok(Delivery::Printed)
        } else if std::path::absolute(path)
            .is_ok_and(|path| path.parent().is_some_and(Path::is_dir))
        {
            Ok(Delivery::Undoable)
        } else {
            Err(wrong("its directory does not exist"))
        }
    }
}

pub struct Write {
    formatter: Formatter,
    /// The lines of the tuples that are about to be acked.
    lines: Vec<u8>,
    target: Target,
}

enum Target {
    File(Box<RegularFile>),
    Stream(Stream),
}

impl Write {
    fn write(&mut self) -> Result {
        match &mut self.target {
            Target::File(file) => file.append(&self.lines)?,
            Target::Stream(stream) => stream.write(&self.lines)?,
        }
        self.lines.clear();
        Ok(())
    }
}

impl Bolt for Write {
    type Config = Config;

    fn declare(config: &Config, inputs: &Inputs) -> Result<Spec> {
        Formatter::new(config, inputs)?;
        Ok(match config.delivery()? {
            // A checkpoint is one length, so the lines of two transactions must never mingle.
            Delivery::Undoable => {
                Spec::sink().managed().delivery(Delivery::Undoable).max_parallelism(1)
            }
            delivery => Spec::sink().stateless().delivery(delivery),
        })
    }

    fn prepare(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let formatter = Formatter::new(&config, &context.inputs)?;
        let (path, header) = (config.path(), formatter.header(&context.inputs)?);
        let target = if context.spec.delivery == Delivery::Undoable {
            Target::File(Box::new(RegularFile::open(path, config.mode, header, context)?))
        } else {
            Target::Stream(Stream::new(path, header))
        };
        Ok(Self { formatter, lines: Vec::new(), target })
    }

    #[inline]
    fn execute(&mut self, tuple: Tuple<'_>, _: &mut Output<'_>) -> Result {
        self.formatter.line(tuple.input(), tuple.row().values(), &mut self.lines);
        Ok(())
    }

    fn before_ack(&mut self, _: &mut Output<'_>) -> Result {
        if self.lines.is_empty() { Ok(()) } else { self.write() }
    }

    fn finish_batch(&mut self, _: &mut Output<'_>) -> Result {
        match &mut self.target {
            Target::File(file) => file.checkpoint(),
            Target::Stream(_) => Ok(()),
        }
    }

    fn end(&mut self, end: End, _: &mut Output<'_>) -> Result {
        match (&mut self.target, end) {
            (Target::File(file), End::Suspended) => file.suspend(),
            // An empty result still has its header, and a pipe's reader still sees it end.
            (Target::Stream(_), End::Finished) => self.write(),
            _ => Ok(()),
        }
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        match &mut self.target {
            Target::File(file) => vec![file.state()],
            Target::Stream(_) => Vec::new(),
        }
    }
}

fn cannot_write(path: &Path, error: io::Error) -> Error {
    match (error.kind(), path.to_str()) {
        (io::ErrorKind::BrokenPipe, _) => Error::closed(),
        (_, Some(STANDARD_OUTPUT)) => {
            Error::fatal(format_args!("cannot write to standard output: {error}"))
        }
        _ => Error::fatal(format_args!("cannot write to {}: {error}", path.display())),
    }
}
