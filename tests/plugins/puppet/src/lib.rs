//! Components that declare whatever their config says, for tests of how a topology is checked.

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Grouping, Receivers};
use schemars::JsonSchema;
use serde::Deserialize;

export! {
    /// Emits one tuple: its own `x`, the topology's `y`, and its number of tasks.
    spout source: Puppet,
    /// Drops every tuple.
    bolt step: Puppet,
    /// Stands in for a combiner, and emits `a` and `partial`.
    bolt partial: Partial,
    /// Sends every tuple to the last task.
    grouping last: Last,
}

#[derive(Deserialize, JsonSchema)]
struct Config {
    /// What it declares. Unless this says otherwise, it is stateless and emits `a`, `b` and `c`.
    #[serde(default)]
    spec: serde_json::Map<String, serde_json::Value>,
    /// A number to emit.
    x: Option<i64>,
    /// Options within options.
    #[expect(dead_code)]
    nested: Option<Nested>,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Nested {
    /// A length of time.
    patience: Option<Period>,
    /// Some numbers.
    sizes: Option<Vec<u8>>,
}

impl Config {
    fn spec(&self) -> Result<Spec> {
        let mut spec = serde_json::to_value(Spec::emits(["a", "b", "c"]).stateless())?;
        self.spec.iter().for_each(|(key, value)| spec[key] = value.clone());
        Ok(serde_json::from_value(spec)?)
    }
}

#[derive(Default)]
struct Puppet {
    tuple: (Option<i64>, Option<i64>, i64),
}

impl Spout for Puppet {
    type Config = Config;

    fn declare(config: &Config) -> Result<Spec> {
        config.spec()
    }

    fn open(config: Config, context: &mut Context) -> Result<Self> {
        Ok(Self { tuple: (config.x, context.setting("y")?, context.task_count as i64) })
    }

    fn next_tuple(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        out.emit(self.tuple);
        Ok(Next::Done)
    }
}

impl Bolt for Puppet {
    type Config = Config;

    fn declare(config: &Config, inputs: &Inputs) -> Result<Spec> {
        let is_combined = inputs.iter().any(|input| input.combined);
        Ok(if is_combined { config.spec()?.stream("combined", ["a"]) } else { config.spec()? })
    }

    fn prepare(_: Config, _: &mut Context) -> Result<Self> {
        Ok(Self::default())
    }

    fn execute(&mut self, _: Tuple, _: &mut Output) -> Result {
        Ok(())
    }
}

struct Partial;

impl Bolt for Partial {
    type Config = Config;

    fn declare(_: &Config, _: &Inputs) -> Result<Spec> {
        Ok(Spec::emits(["a", "partial"]).stateless())
    }

    fn prepare(_: Config, _: &mut Context) -> Result<Self> {
        Ok(Self)
    }

    fn execute(&mut self, _: Tuple, _: &mut Output) -> Result {
        Ok(())
    }
}

struct Last;

impl Grouping for Last {
    fn prepare(_: &mut Context) -> Result<Self> {
        Ok(Self)
    }

    fn choose(&mut self, _: Tuple, to: &mut Receivers) -> Result {
        to.send(to.count() - 1);
        Ok(())
    }
}
