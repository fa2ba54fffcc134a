//! From sentences to totals, in three steps.

use std::collections::BTreeMap;

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Delivery, KeyMap, print_line, words};

pub struct Split(Field);

impl Bolt for Split {
    type Config = NoConfig;

    fn declare(_: &NoConfig, inputs: &Inputs) -> Result<Spec> {
        inputs.expect(["sentence"])?;
        Ok(Spec::emits(["word"]).stateless())
    }

    fn prepare(_: NoConfig, context: &mut Context) -> Result<Self> {
        context.field("sentence").map(Split)
    }

    fn execute(&mut self, tuple: Tuple, out: &mut Output) -> Result {
        words(tuple.text(&self.0)?).for_each(|word| out.emit(word));
        Ok(())
    }
}

pub struct Count(KeyMap<u64>);

impl Bolt for Count {
    type Config = NoConfig;

    fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
        Ok(Spec::emits(["word", "count"]).keyed_by(["word"]))
    }

    fn prepare(_: NoConfig, _: &mut Context) -> Result<Self> {
        Ok(Count(KeyMap::new()))
    }

    fn execute(&mut self, tuple: Tuple, out: &mut Output) -> Result {
        let count = self.0.entry(tuple.key());
        *count += 1;
        out.emit((tuple.key(), *count));
        Ok(())
    }
}

pub struct Sum(BTreeMap<String, i64>);

impl Bolt for Sum {
    type Config = NoConfig;

    fn declare(_: &NoConfig, inputs: &Inputs) -> Result<Spec> {
        inputs.expect(["word", "count"])?;
        Ok(Spec::sink().delivery(Delivery::Printed))
    }

    fn prepare(_: NoConfig, _: &mut Context) -> Result<Self> {
        Ok(Sum(BTreeMap::new()))
    }

    fn execute(&mut self, tuple: Tuple, _: &mut Output) -> Result {
        self.0.insert(tuple.text("word")?.to_owned(), tuple.int("count")?);
        Ok(())
    }

    fn cleanup(&mut self) -> Result {
        self.0.iter().try_for_each(|(word, count)| print_line(format_args!("{word}\t{count}")))
    }
}

#[cfg(test)]
mod tests {
    use gale_plugin_api::testing::*;

    use super::*;

    #[test]
    fn each_word_comes_with_its_running_count() -> Result {
        let mut split = TestBolt::of::<Split>().input(["sentence"]).open()?;
        let mut count = TestBolt::of::<Count>().input(["word"]).open()?;
        split.send("the sea the sky")?;
        count.send_all(split.emitted())?;
        assert_eq!(count.emitted(), [("the", 1), ("sea", 1), ("the", 2), ("sky", 1)]);
        Ok(())
    }
}
