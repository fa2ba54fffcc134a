//! Lines from files and pipes.
//!
//! Bytes pass through [`decode`], [`lines`] and [`reader`]. [`once`] and [`follow`] decide which files
//! to read, and from where.

mod decode;
mod follow;
mod lines;
mod once;
mod paths;
mod pipe;
mod reader;

use std::time::Duration;

use bytesize::ByteSize;
use encoding_rs::Encoding;
use gale_plugin_api::prelude::*;
use gale_plugin_api::{MAX_TUPLE_BYTES, Source, Transaction};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use follow::Follow;
use once::Once;
use paths::Paths;
use reader::Intake;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// A path or glob, or a list of them. `-` is standard input. Gzip is recognised and unpacked.
    path: Paths,
    /// Whether to wait for more lines and new files, through rotations, as `tail -F` does.
    #[serde(default)]
    follow: bool,
    /// Where a fresh run with `follow` starts in the files that are already there.
    #[serde(default)]
    start: Start,
    /// The text's encoding, such as `"windows-1252"` or `"shift_jis"`. A byte order mark overrides
    /// it. By default, UTF-8.
    encoding: Option<String>,
    /// The longest line or record, in bytes or as in `"1MiB"`. A longer line goes to dead letters,
    /// cut short. By default 16 MiB, and at most 64 MiB.
    #[serde(default)]
    #[schemars(with = "serde_json::Value", extend("type" = ["integer", "string"]))]
    max_line: Option<ByteSize>,
    /// A regular expression that finds the first line of a record. Other lines are joined to the
    /// record before them: `'^\S'` keeps an indented stack trace with its message.
    record_start: Option<String>,
    /// How long a followed file or a pipe must be silent for its last record to count as whole. By
    /// default, `"1s"`.
    record_wait: Option<Period>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Start {
    /// At their first line. This is the default.
    #[default]
    Beginning,
    /// After their last whole line.
    End,
}

/// How bytes become tuples.
struct Options {
    encoding: &'static Encoding,
    max_line: usize,
    record_start: Option<Regex>,
    record_wait: Duration,
}

impl Config {
    fn options(&self) -> Result<Options> {
        let label = self.encoding.as_deref().unwrap_or("utf-8");
        let known = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
        let encoding =
            known(label).or_else(|| known(&label.replace('-', ""))).ok_or_else(|| {
                let hint = r#"such as "utf-8", "utf-16le", "latin1" or "windows-1252""#;
                Error::config("encoding", format_args!("{label:?} is not an encoding {hint}"))
            })?;
        let max_line = self.max_line.unwrap_or(ByteSize::mib(16)).as_u64() as usize;
        if !(1..=MAX_TUPLE_BYTES).contains(&max_line) {
            return Err(Error::config("max_line", "it must be between 1 byte and 64 MiB"));
        }
        let record_start = self.record_start.as_deref().map(Regex::new).transpose();
        Ok(Options {
            encoding,
            max_line,
            record_start: record_start.map_err(|error| Error::config("record_start", error))?,
            record_wait: self.record_wait.map_or(Duration::from_secs(1), |period| period.0),
        })
    }
}

pub struct File {
    intake: Intake,
    files: Files,
}

enum Files {
    Once(Once),
    Follow(Follow),
    /// Another task does the following: a file's new name or packed copy must find its old place.
    None,
}

impl Spout for File {
    type Config = Config;

    fn declare(config: &Config) -> Result<Spec> {
        let encoding = config.options()?.encoding.name();
        let spec = Spec::emits(["line"]);
        if config.start == Start::End && !config.follow {
            return Err(Error::config("start", "there is nothing past the end without `follow`"));
        }
        if config.follow && !config.path.are_pipes()? {
            let patterns = config.path.patterns()?;
            let patterns: Vec<_> = patterns.iter().map(glob::Pattern::as_str).collect();
            let shape = format!("following {} in {encoding}", patterns.join(", "));
            return Ok(spec.source(Source::Rewinding).state_shape(shape));
        }
        let paths = config.path.resolve()?;
        let spec = spec.finite(serde_json::to_string(&paths)?);
        Ok(if paths.iter().any(|path| pipe::is_pipe(path)) {
            spec.stateless()
        } else {
            let shape = format!("{} in {encoding}", paths::describe(&paths)?);
            spec.source(Source::Rewinding).state_shape(shape)
        })
    }

    fn open(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let intake = Intake::new(config.options()?, context);
        // A glob may match otherwise by now, and all tasks must share out the same list.
        let files = match context.spec.finite_input.as_deref().map(serde_json::from_str) {
            Some(paths) => Files::Once(Once::open(paths?, config.follow, context)?),
            None if context.task_index > 0 => Files::None,
            None => Files::Follow(Follow::open(&config, &intake.options, context)?),
        };
        Ok(Self { intake, files })
    }

    fn next_tuple(&mut self, out: &mut SpoutOutput<'_>) -> Result<Next> {
        match &mut self.files {
            Files::Once(files) => files.read(&mut self.intake, out),
            Files::Follow(files) => files.read(&mut self.intake, out),
            Files::None => Ok(Next::Done),
        }
    }

    fn finish_batch(&mut self, _: Transaction) -> Result {
        match &mut self.files {
            Files::Once(files) => files.save(),
            Files::Follow(files) => files.save(),
            Files::None => {}
        }
        Ok(())
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        match &mut self.files {
            Files::Once(files) => files.state().into_iter().collect(),
            Files::Follow(files) => vec![files.state()],
            Files::None => Vec::new(),
        }
    }
}
