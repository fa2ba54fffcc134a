//! Storm's transactional global count: a spout that can repeat any batch, partial counts of each
//! batch, and a committer that adds them to a total in a store of its own.

mod total;
mod words;

use gale_plugin_api::batch::Partitioned;
use gale_plugin_api::prelude::*;

export! {
    /// Emits each `word` of three short lists, in batches that are the same when repeated.
    spout words: Partitioned<words::Words>,
    /// Emits the `count` of the tuples that the task got, at the end of each transaction.
    bolt count: BatchCount,
    /// Adds each transaction's `count` values to the run's total in a file, exactly once. When the
    /// input ends, it emits the `total`.
    bolt total: total::Total,
}

struct BatchCount(i64);

impl Bolt for BatchCount {
    type Config = NoConfig;

    fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
        Ok(Spec::emits(["count"]).stateless())
    }

    fn prepare(_: NoConfig, _: &mut Context) -> Result<Self> {
        Ok(BatchCount(0))
    }

    fn execute(&mut self, _: Tuple, _: &mut Output) -> Result {
        self.0 += 1;
        Ok(())
    }

    fn finish_batch(&mut self, out: &mut Output) -> Result {
        out.emit(std::mem::take(&mut self.0));
        Ok(())
    }
}
