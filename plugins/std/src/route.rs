//! Sends tuples to the streams whose conditions they meet.

use gale_plugin_api::prelude::*;
use gale_plugin_api::{DEFAULT_STREAM, Stream};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::expression::Expression;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// Each stream and its condition, as in `{ errors = "status >= 500" }`. A tuple goes to every
    /// stream whose condition it meets, and to `default` if it meets none.
    streams: IndexMap<String, String>,
}

impl Config {
    fn conditions(&self, inputs: &Inputs) -> Result<Vec<Expression>> {
        let compile = |(name, source): (&String, &String)| {
            let option = format_args!("streams.{name}");
            if name == DEFAULT_STREAM {
                return Err(Error::config(
                    option,
                    "it gets what no other stream does; rename this one",
                ));
            }
            Expression::compile(option, source, inputs.fields()?)
        };
        self.streams.iter().map(compile).collect()
    }
}

pub struct Route(Vec<(Stream, Expression)>);

impl Bolt for Route {
    type Config = Config;

    fn declare(config: &Config, inputs: &Inputs) -> Result<Spec> {
        config.conditions(inputs)?;
        let fields = inputs.fields()?;
        let spec = Spec::emits(fields).stateless();
        Ok(config.streams.keys().fold(spec, |spec, name| spec.stream(name, fields)))
    }

    fn prepare(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let streams = config.streams.keys().map(|name| context.stream(name));
        let streams = streams.collect::<Result<Vec<_>>>()?;
        Ok(Self(streams.into_iter().zip(config.conditions(&context.inputs)?).collect()))
    }

    #[inline]
    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output<'_>) -> Result {
        let mut is_routed = false;
        for (stream, condition) in &self.0 {
            if condition.holds(tuple.row())? {
                out.emit_to(*stream, tuple);
                is_routed = true;
            }
        }
        if !is_routed {
            out.emit(tuple);
        }
        Ok(())
    }
}
