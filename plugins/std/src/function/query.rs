//! Adds to each tuple what another bolt's state holds for its key.

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Row, RowBuf};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The bolt whose state to read.
    from: String,
    /// The input's fields that make up that bolt's key, in its order. By default, the first field.
    by: Option<Vec<String>>,
    /// The name of the field to add. By default, the same as `from`.
    into: Option<String>,
    /// The value for a key that has none. By default, null.
    #[serde(default)]
    default: serde_json::Value,
}

impl Config {
    fn by<'a>(&'a self, fields: &'a [String]) -> &'a [String] {
        self.by.as_deref().or(fields.get(..1)).unwrap_or_default()
    }
}

pub struct Query {
    /// The positions of the key's fields.
    key: Vec<usize>,
    default: Value,
    /// The run of tuples being executed. One query serves them all.
    waiting: RowBuf,
}

impl Bolt for Query {
    type Config = Config;

    fn declare(config: &Config, inputs: &Inputs) -> Result<Spec> {
        let (fields, added) = (inputs.fields()?, config.into.as_ref().unwrap_or(&config.from));
        inputs.require("by", config.by(fields))?;
        if fields.contains(added) {
            return Err(Error::config("into", format_args!("`{added}` is already a field")));
        }
        let spec = Spec::emits(fields.iter().chain([added])).stateless();
        Ok(spec.queries(&config.from, config.by(fields)))
    }

    fn prepare(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let input = &context.inputs[0];
        let key = config.by(&input.fields).iter().map(|field| input.position(field));
        Ok(Self {
            key: key.collect::<Result<_>>()?,
            default: config.default.into(),
            waiting: RowBuf::new(input.fields.len()),
        })
    }

    fn execute(&mut self, tuple: Tuple<'_>, _: &mut Output<'_>) -> Result {
        self.waiting.push(tuple)
    }

    fn before_ack(&mut self, out: &mut Output<'_>) -> Result {
        let rows = self.waiting.rows();
        let outcome = out.query(rows.iter().map(|row| self.key_of(row))).map(|values| {
            for (row, value) in rows.iter().zip(&values) {
                out.emit((row, if *value == Value::Null { &self.default } else { value }));
            }
        });
        self.waiting.clear();
        outcome
    }
}

impl Query {
    fn key_of<'a>(&self, row: Row<'a>) -> Vec<Option<ValueRef<'a>>> {
        self.key.iter().map(|&position| row.get(position)).collect()
    }
}
