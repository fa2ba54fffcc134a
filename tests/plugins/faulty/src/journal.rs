use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Commit, Delivery};
use schemars::JsonSchema;
use serde::Deserialize;

const PATH: &str = "journal.txt";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// The transaction whose first attempt fails, as `finish_batch` is called.
    fail_in: Option<u64>,
    /// That failure waits until the journal has all these lines.
    after: Vec<String>,
    /// The process dies once, just as it has written a line that starts like this.
    crash_at: Option<String>,
}

pub struct Journal {
    config: Config,
    name: String,
    tuples: Vec<String>,
    ended: bool,
}

impl Journal {
    fn note(&self, line: String) -> Result {
        let mut file = File::options().append(true).create(true).open(PATH)?;
        file.write_all(format!("{} {line}\n", self.name).as_bytes())?;
        let is_due = self.config.crash_at.as_ref().is_some_and(|start| line.starts_with(start));
        if is_due && File::create_new("crashed").is_ok() {
            std::process::exit(99);
        }
        Ok(())
    }
}

impl Bolt for Journal {
    type Config = Config;

    fn declare(_: &Config, _: &Inputs) -> Result<Spec> {
        Ok(Spec::sink().stateless().delivery(Delivery::Committed))
    }

    fn prepare(config: Config, context: &mut Context) -> Result<Self> {
        let name = format!("{}{}", context.component, context.task_index);
        Ok(Self { config, name, tuples: Vec::new(), ended: false })
    }

    fn execute(&mut self, tuple: Tuple, out: &mut Output) -> Result {
        self.tuples.push(tuple.get(0)?.to_string());
        let transaction = out.transaction();
        match self.tuples.len() {
            1 => self.note(format!("begin {} {}", transaction.id, transaction.attempt)),
            _ => Ok(()),
        }
    }

    fn end(&mut self, _: End, _: &mut Output) -> Result {
        self.ended = true;
        Ok(())
    }

    fn finish_batch(&mut self, out: &mut Output) -> Result {
        let transaction = out.transaction();
        if self.config.fail_in == Some(transaction.id) && transaction.attempt == 0 {
            let has = |line: &String| fs::read_to_string(PATH).is_ok_and(|it| it.contains(line));
            while !self.config.after.iter().all(has) {
                std::thread::sleep(Duration::from_millis(1));
            }
            self.note("fail".into())?;
            return Err(Error::fail("a passing fault"));
        }
        self.tuples.sort();
        let (call, tuples) = (if self.ended { "last" } else { "finish" }, self.tuples.join(","));
        self.note(format!("{call} {} {} {tuples}", transaction.id, transaction.attempt))
    }

    fn stage(&mut self) -> Result<Vec<u8>> {
        Ok(std::mem::take(&mut self.tuples).join(",").into())
    }

    fn commit(&mut self, commit: Commit) -> Result {
        self.note(format!("commit {} {}", commit.transaction, str::from_utf8(commit.staged)?))
    }
}
