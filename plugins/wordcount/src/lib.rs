//! Counts words, in plain Rust: a string method and a hash map.

use compact_str::CompactString;
use foldhash::HashMap;
use gale_plugin_api::prelude::*;

export! {
    /// Splits the first field on ASCII white space, and emits each `word`.
    bolt split: Split,
    /// Counts each `word`. When the input ends, it emits `word` and `count`, sorted by word.
    bolt count: Count,
    /// Merges what several `count` tasks emit into one sorted list.
    bolt merge: Merge,
}

struct Split;

impl Bolt for Split {
    type Config = NoConfig;

    fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
        Ok(Spec::emits(["word"]).stateless())
    }

    fn prepare(_: NoConfig, _: &mut Context) -> Result<Self> {
        Ok(Split)
    }

    fn execute(&mut self, line: Tuple, out: &mut Output) -> Result {
        line.text(0)?.split_ascii_whitespace().for_each(|word| out.emit(word));
        Ok(())
    }
}

struct Count {
    word: Field,
    counts: HashMap<CompactString, i64>,
}

impl Bolt for Count {
    type Config = NoConfig;

    fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
        Ok(Spec::emits(["word", "count"]).keyed_by(["word"]))
    }

    fn prepare(_: NoConfig, context: &mut Context) -> Result<Self> {
        Ok(Count { word: context.field("word")?, counts: HashMap::default() })
    }

    fn execute(&mut self, tuple: Tuple, _: &mut Output) -> Result {
        let word = tuple.text(&self.word)?;
        // `entry` would need an owned key even for a word that is already there.
        match self.counts.get_mut(word) {
            Some(count) => *count += 1,
            None => _ = self.counts.insert(word.into(), 1),
        }
        Ok(())
    }

    fn end(&mut self, _: End, out: &mut Output) -> Result {
        let mut counts: Vec<_> =
            self.counts.iter().map(|(word, count)| (word.as_str(), count)).collect();
        counts.sort_unstable();
        counts.into_iter().for_each(|count| out.emit(count));
        Ok(())
    }
}

struct Merge(Vec<(String, i64)>);

impl Bolt for Merge {
    type Config = NoConfig;

    fn declare(_: &NoConfig, inputs: &Inputs) -> Result<Spec> {
        inputs.expect(["word", "count"])?;
        Ok(Spec::emits(["word", "count"]).max_parallelism(1))
    }

    fn prepare(_: NoConfig, _: &mut Context) -> Result<Self> {
        Ok(Merge(Vec::new()))
    }

    fn execute(&mut self, tuple: Tuple, _: &mut Output) -> Result {
        self.0.push((tuple.text("word")?.to_owned(), tuple.int("count")?));
        Ok(())
    }

    fn end(&mut self, _: End, out: &mut Output) -> Result {
        self.0.sort();
        self.0.iter().for_each(|count| out.emit(count));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use gale_plugin_api::testing::*;

    use super::*;

    #[test]
    fn splits_on_runs_of_white_space() -> Result {
        let mut split = TestBolt::of::<Split>().input(["line"]).open()?;
        split.send_all([" red\tfox ", "", "grey  owl"])?;
        assert_eq!(split.emitted(), ["red", "fox", "grey", "owl"]);
        Ok(())
    }

    #[test]
    fn counts_come_sorted_when_the_input_ends() -> Result {
        let mut count = TestBolt::of::<Count>().input(["word"]).open()?;
        count.send_all(["red", "fox", "red"])?;
        assert!(count.emitted().is_empty());
        count.end()?;
        assert_eq!(count.emitted(), [("fox", 1), ("red", 2)]);
        Ok(())
    }

    #[test]
    fn lists_are_merged_in_order() -> Result {
        let mut merge = TestBolt::of::<Merge>().input(["word", "count"]).open()?;
        merge.send_all([("fox", 1), ("red", 2), ("owl", 3)])?;
        merge.end()?;
        assert_eq!(merge.emitted(), [("fox", 1), ("owl", 3), ("red", 2)]);
        Ok(())
    }
}
