use std::collections::BTreeMap;
use std::fs;

use gale_plugin_api::Delivery;
use gale_plugin_api::batch::OpaqueValue;
use gale_plugin_api::prelude::*;

const PATH: &str = "opaque.json";

/// The counts of the transaction so far.
pub struct Counts(BTreeMap<String, i64>);

impl Bolt for Counts {
    type Config = NoConfig;

    fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
        Ok(Spec::sink().stateless().max_parallelism(1).delivery(Delivery::Opaque))
    }

    fn prepare(_: NoConfig, _: &mut Context) -> Result<Self> {
        Ok(Self(BTreeMap::new()))
    }

    fn execute(&mut self, tuple: Tuple, _: &mut Output) -> Result {
        *self.0.entry(tuple.text("word")?.into()).or_default() += 1;
        Ok(())
    }

    fn finish_batch(&mut self, out: &mut Output) -> Result {
        let transaction = out.transaction();
        let mut stored: BTreeMap<String, OpaqueValue<i64>> =
            serde_json::from_str(&fs::read_to_string(PATH).unwrap_or("{}".into()))?;
        if transaction.attempt > 0 {
            stored.values_mut().try_for_each(|value| value.undo(transaction).map(drop))?;
        }
        for (word, count) in std::mem::take(&mut self.0) {
            stored.entry(word).or_default().update(transaction, |total| *total += count)?;
        }
        fs::write("opaque.new", serde_json::to_vec(&stored)?)?;
        Ok(fs::rename("opaque.new", PATH)?)
    }
}
