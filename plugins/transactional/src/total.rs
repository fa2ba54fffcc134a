//! The committer. A JSON file stands in for a database.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use gale_plugin_api::Delivery;
use gale_plugin_api::batch::TransactionalValue;
use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The file that holds the total, with the run and transaction that last changed it.
    path: PathBuf,
}

pub struct Total {
    path: PathBuf,
    stored: TransactionalValue<i64>,
    /// The sum of this transaction's counts.
    batch: i64,
}

impl Total {
    /// Replaces the file in one step, so that a crash leaves the old value or the new.
    fn store(&self, value: TransactionalValue<i64>) -> Result {
        let draft = self.path.with_added_extension("new");
        let mut file = File::create(&draft)?;
        writeln!(file, "{}", serde_json::to_string(&value)?)?;
        file.sync_all()?;
        fs::rename(draft, &self.path)?;
        Ok(File::open(self.path.parent().unwrap_or(&self.path))?.sync_all()?)
    }
}

impl Bolt for Total {
    type Config = Config;

    fn declare(_: &Config, inputs: &Inputs) -> Result<Spec> {
        inputs.expect(["count"])?;
        Ok(Spec::emits(["total"]).stateless().max_parallelism(1).delivery(Delivery::Transactional))
    }

    fn prepare(config: Config, context: &mut Context) -> Result<Self> {
        let stored: TransactionalValue<i64> = match fs::read(&config.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => TransactionalValue::default(),
            json => serde_json::from_slice(&json?).map_err(|_| {
                Error::config("path", format_args!("{} holds no total", config.path.display()))
            })?,
        };
        // A fresh run counts from 0, so that it gives the same answer as the one before.
        let stored = if stored.run == context.run_id { stored } else { Default::default() };
        Ok(Total { path: std::path::absolute(config.path)?, stored, batch: 0 })
    }

    fn execute(&mut self, tuple: Tuple, _: &mut Output) -> Result {
        self.batch += tuple.int("count")?;
        Ok(())
    }

    fn finish_batch(&mut self, out: &mut Output) -> Result {
        let (mut value, transaction) = (self.stored, out.transaction());
        if self.batch > 0 && value.update(transaction, |total| *total += self.batch)? {
            self.store(value)?;
            log::info!("transaction {} brings the total to {}", transaction.id, value.value);
        }
        (self.stored, self.batch) = (value, 0);
        Ok(())
    }

    fn end(&mut self, end: End, out: &mut Output) -> Result {
        if end == End::Finished {
            out.emit(self.stored.value + self.batch);
        }
        Ok(())
    }
}
