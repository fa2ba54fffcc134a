//! Counts words in managed state, so that the counts outlive a crash and follow their words when
//! parallelism changes.

use gale_plugin_api::prelude::*;

export! {
    /// Counts each `word`. When the run ends or stops, it emits `word` and `count`, sorted by word.
    bolt count: Count,
}

struct Count {
    counts: Keyed<i64>,
}

impl Bolt for Count {
    type Config = NoConfig;

    fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
        Ok(Spec::emits(["word", "count"]).keyed_by(["word"]).managed())
    }

    fn prepare(_: NoConfig, context: &mut Context) -> Result<Self> {
        Ok(Count { counts: context.keyed_state("counts")? })
    }

    fn execute(&mut self, tuple: Tuple, _: &mut Output) -> Result {
        *self.counts.entry(tuple.key()) += 1;
        Ok(())
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        vec![&mut self.counts]
    }

    fn end(&mut self, _: End, out: &mut Output) -> Result {
        self.counts.sorted().for_each(|count| out.emit(count));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use gale_plugin_api::testing::*;

    use super::*;

    #[test]
    fn a_restart_keeps_what_was_counted_up_to_the_checkpoint() -> Result {
        let mut count = TestBolt::of::<Count>().input(["word"]).open()?;
        count.send_all(["red", "fox", "red"])?;
        count.checkpoint()?;
        count.send("owl")?;
        count.restart()?;
        count.send("fox")?;
        count.end()?;
        assert_eq!(count.emitted(), [("fox", 2), ("red", 2)]);
        Ok(())
    }
}
