//! Passes on the tuples that meet a condition.

use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::expression::Expression;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The condition, as in `"status >= 500"`. A tuple for which it is false or null is dropped.
    #[serde(rename = "where")]
    condition: String,
}

pub struct Filter(Expression);

impl Filter {
    fn new(config: &Config, inputs: &Inputs) -> Result<Self> {
        Expression::compile("where", &config.condition, inputs.fields()?).map(Self)
    }
}

impl Bolt for Filter {
    type Config = Config;

    fn declare(config: &Config, inputs: &Inputs) -> Result<Spec> {
        Self::new(config, inputs)?;
        Ok(Spec::emits(inputs.fields()?).stateless())
    }

    fn prepare(config: Config, context: &mut Context<'_>) -> Result<Self> {
        Self::new(&config, &context.inputs)
    }

    #[inline]
    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output<'_>) -> Result {
        if self.0.holds(tuple.row())? {
            out.emit(tuple);
        }
        Ok(())
    }
}
