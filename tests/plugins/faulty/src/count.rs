use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Mutex;

use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// The share of tuples, in percent, whose first attempt fails.
    flaky: u64,
    /// Words that start with `fail`, `reject` or `panic` always do that.
    poisoned: bool,
    /// Whether trouble comes after the tuple has been counted.
    late: bool,
}

pub struct Count {
    config: Config,
    counts: Keyed<i64>,
}

/// The tuples that have had their first attempt. A rollback does not undo this.
static TRIED: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

impl Count {
    /// A tuple is told from its equals by how many came before it.
    fn trouble(&self, word: &str, before: i64) -> Result {
        let tuple = BuildHasherDefault::<DefaultHasher>::new().hash_one((word, before));
        if tuple % 100 < self.config.flaky && TRIED.lock().unwrap().insert(tuple) {
            return Err(Error::fail("a passing fault"));
        }
        match word.split('-').next().filter(|_| self.config.poisoned) {
            Some("fail") => Err(Error::fail("it always fails")),
            Some("reject") => Err(Error::reject("it is bad data")),
            Some("panic") => panic!("it always panics"),
            _ => Ok(()),
        }
    }
}

impl Bolt for Count {
    type Config = Config;

    fn declare(_: &Config, _: &Inputs) -> Result<Spec> {
        Ok(Spec::emits(["word", "count"]).keyed_by(["word"]).managed())
    }

    fn prepare(config: Config, context: &mut Context) -> Result<Self> {
        Ok(Self { config, counts: context.keyed_state("counts")? })
    }

    fn execute(&mut self, tuple: Tuple, _: &mut Output) -> Result {
        let word = tuple.text("word")?;
        let before = self.counts.get(word).copied().unwrap_or(0);
        if !self.config.late {
            self.trouble(word, before)?;
        }
        self.counts.insert(word, before + 1);
        self.trouble(word, before)
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        vec![&mut self.counts]
    }

    fn end(&mut self, _: End, out: &mut Output) -> Result {
        self.counts.iter().for_each(|count| out.emit(count));
        Ok(())
    }
}
