//! Counts tuples by key.

use gale_plugin_api::Tuples;
use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The fields to count by. With none, there is one count of all tuples.
    #[serde(default)]
    by: Vec<String>,
    /// When to emit: `"final"` (the default) gives the totals at the end of the input or at a stop,
    /// `"running"` the new count for each tuple, and a period such as `"10s"` the totals so far that
    /// often and at the end. Each task emits its totals sorted by key. In a function, each request
    /// is counted by itself.
    #[serde(default)]
    #[schemars(with = "String")]
    emit: When,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
enum When {
    #[default]
    Final,
    Running,
    Every(Period),
}

impl TryFrom<String> for When {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match (text.as_str(), text.parse::<Period>()) {
            ("final", _) => Ok(Self::Final),
            ("running", _) => Ok(Self::Running),
            (_, Ok(period)) if !period.0.is_zero() => Ok(Self::Every(period)),
            _ => Err(format!(r#"{text:?} is not "final", "running" or a period such as "10s""#)),
        }
    }
}

pub struct Count {
    counts: Keyed<u64>,
    when: When,
    /// With no key, the first task has the one count, which is worth emitting even if it is 0.
    counts_all: bool,
    /// In a function, each batch is a request, and so a whole input.
    in_function: bool,
}

impl Count {
    fn emit_totals(&self, out: &mut Output<'_>) {
        if self.counts_all && self.counts.is_empty() {
            return out.emit(0);
        }
        self.counts.sorted().for_each(|total| out.emit(total));
    }

    fn finish_input(&self, out: &mut Output<'_>) {
        if self.when != When::Running {
            self.emit_totals(out);
        }
    }
}

#[inline(always)]
fn count_one(count: &mut u64, tuple: Tuple<'_>, emits: bool, out: &mut Output<'_>) -> Result {
    *count += 1;
    if emits {
        out.emit((tuple.key(), *count));
    }
    Ok(())
}

impl Bolt for Count {
    type Config = Config;

    fn declare(Config { by, emit }: &Config, inputs: &Inputs) -> Result<Spec> {
        inputs.require("by", by)?;
        if by.iter().any(|field| field == "count") {
            return Err(Error::config("by", "`count` is the name of the result; rename the field"));
        }
        let spec = Spec::emits(by.iter().map(String::as_str).chain(["count"]))
            .keyed_by(by)
            .managed()
            .state_shape(format!("counts by {by:?}"));
        Ok(if let When::Every(period) = emit { spec.tick(period.0) } else { spec })
    }

    fn prepare(config: Config, context: &mut Context<'_>) -> Result<Self> {
        Ok(Self {
            counts: context.keyed_state("counts")?,
            when: config.emit,
            counts_all: config.by.is_empty() && context.task_index == 0,
            in_function: context.function.is_some(),
        })
    }

    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output<'_>) -> Result {
        count_one(self.counts.entry(tuple.key()), tuple, self.when == When::Running, out)
    }

    fn execute_all(&mut self, tuples: Tuples<'_>, out: &mut Output<'_>) -> Result {
        let counts = &mut self.counts;
        // Each gets a loop of its own, and the one that never emits is tiny.
        if self.when == When::Running {
            counts.each_entry(tuples, out, |count, tuple, out| count_one(count, tuple, true, out))
        } else {
            counts.each_entry(tuples, out, |count, tuple, out| count_one(count, tuple, false, out))
        }
    }

    fn tick(&mut self, out: &mut Output<'_>) -> Result {
        if matches!(self.when, When::Every(_)) {
            self.emit_totals(out);
        }
        Ok(())
    }

    fn finish_batch(&mut self, out: &mut Output<'_>) -> Result {
        if self.in_function {
            self.finish_input(out);
            self.counts.retain(|_, _| false);
        }
        Ok(())
    }

    fn end(&mut self, _: End, out: &mut Output<'_>) -> Result {
        if !self.in_function {
            self.finish_input(out);
        }
        Ok(())
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        vec![&mut self.counts]
    }
}
