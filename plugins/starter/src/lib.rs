//! A Gale plugin with one spout and one bolt.

use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

export! {
    /// Emits a few lines of text, then ends.
    spout lines: Lines,
    /// Splits each `line` on ASCII white space, and emits each `word`.
    bolt split: Split,
}

const TEXTS: [&str; 3] = ["the wind rose", "the sea rose", "the boats came in"];

#[derive(Deserialize, JsonSchema)]
struct LinesConfig {
    /// How many lines to emit.
    count: usize,
}

struct Lines {
    count: usize,
    sent: usize,
}

impl Spout for Lines {
    type Config = LinesConfig;

    fn declare(_: &LinesConfig) -> Result<Spec> {
        Ok(Spec::emits(["line"]))
    }

    fn open(config: LinesConfig, _: &mut Context) -> Result<Self> {
        Ok(Lines { count: config.count, sent: 0 })
    }

    fn next_tuple(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        if self.sent == self.count {
            return Ok(Next::Done);
        }
        out.emit(TEXTS[self.sent % TEXTS.len()]);
        self.sent += 1;
        Ok(Next::Ready)
    }
}

struct Split {
    line: Field,
}

impl Bolt for Split {
    type Config = NoConfig;

    fn declare(_: &NoConfig, inputs: &Inputs) -> Result<Spec> {
        inputs.expect(["line"])?;
        Ok(Spec::emits(["word"]).stateless())
    }

    fn prepare(_: NoConfig, context: &mut Context) -> Result<Self> {
        Ok(Split { line: context.field("line")? })
    }

    fn execute(&mut self, tuple: Tuple, out: &mut Output) -> Result {
        for word in tuple.text(&self.line)?.split_ascii_whitespace() {
            out.emit(word);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use gale_plugin_api::testing::*;

    use super::*;

    #[test]
    fn lines_ends_after_its_count() -> Result {
        let mut lines = TestSpout::of::<Lines>().config(json!({ "count": 2 })).open()?;
        assert_eq!(lines.take_all()?, ["the wind rose", "the sea rose"]);
        Ok(())
    }

    #[test]
    fn split_emits_words_and_rejects_what_is_not_text() -> Result {
        let mut split = TestBolt::of::<Split>().input(["line"]).open()?;
        split.send("red fox")?;
        assert!(split.send(7).is_err());
        assert_eq!(split.emitted(), ["red", "fox"]);
        assert_eq!(split.acked(), ["red fox"]);
        assert_eq!(split.rejected(), [7]);
        Ok(())
    }
}
