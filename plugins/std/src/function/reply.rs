//! Gathers a request's tuples into the text that its caller gets.

use gale_plugin_api::MAX_TUPLE_BYTES;
use gale_plugin_api::prelude::*;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// How the tuples are spelled. By default, `rows`.
    #[serde(default)]
    format: Format,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    /// A JSON array with an array for each tuple, as in Trident.
    #[default]
    Rows,
    /// A JSON array with an object for each tuple.
    Objects,
    /// Bare values, with tabs between fields and line ends between tuples.
    Text,
}

pub struct Reply {
    format: Format,
    /// Each input's fields.
    fields: Vec<Vec<String>>,
    /// The request's tuples so far, each spelled out, and their size.
    tuples: Vec<String>,
    bytes: usize,
}

impl Bolt for Reply {
    type Config = Config;

    fn declare(_: &Config, _: &Inputs) -> Result<Spec> {
        Ok(Spec::sink().stateless().replies())
    }

    fn prepare(Config { format }: Config, context: &mut Context<'_>) -> Result<Self> {
        let fields = context.inputs.iter().map(|input| input.fields.clone()).collect();
        Ok(Self { format, fields, tuples: Vec::new(), bytes: 0 })
    }

    fn execute(&mut self, tuple: Tuple<'_>, _: &mut Output<'_>) -> Result {
        let (names, values) = (&self.fields[tuple.input()], tuple.row().values());
        let text = match self.format {
            Format::Rows => serde_json::to_string(&values.collect::<Vec<_>>())?,
            Format::Objects => {
                serde_json::to_string(&names.iter().zip(values).collect::<IndexMap<_, _>>())?
            }
            Format::Text => values.map(|it| it.to_string()).collect::<Vec<_>>().join("\t"),
        };
        self.bytes += text.len() + 1;
        if self.bytes > MAX_TUPLE_BYTES {
            return Err(Error::reject("the reply is larger than 64 MiB"));
        }
        self.tuples.push(text);
        Ok(())
    }

    fn stage(&mut self) -> Result<Vec<u8>> {
        let tuples = std::mem::take(&mut self.tuples);
        self.bytes = 0;
        Ok(Vec::from(match self.format {
            Format::Rows | Format::Objects => format!("[{}]", tuples.join(",")),
            Format::Text => tuples.join("\n"),
        }))
    }
}
