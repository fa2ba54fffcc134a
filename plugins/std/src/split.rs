//! Cuts text into words.

use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::source_field::SourceField;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The field to split. By default, the first. Null has no words.
    field: Option<String>,
    /// The exact text between words; two in a row enclose an empty word. By default, any run of
    /// Unicode white space.
    separator: Option<String>,
}

pub struct Split {
    field: SourceField,
    separator: Option<String>,
}

impl Bolt for Split {
    type Config = Config;

    fn declare(config: &Config, inputs: &Inputs) -> Result<Spec> {
        SourceField::find(config.field.as_deref(), inputs)?;
        if config.separator.as_deref() == Some("") {
            return Err(Error::config("separator", "it must not be empty"));
        }
        Ok(Spec::emits(["word"]).stateless())
    }

    fn prepare(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let field = SourceField::find(config.field.as_deref(), &context.inputs)?;
        Ok(Self { field, separator: config.separator })
    }

    #[inline(always)]
    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output<'_>) -> Result {
        let Some(text) = self.field.text(tuple)?.filter(|text| !text.is_empty()) else {
            return Ok(());
        };
        match &self.separator {
            None => out.emit_words(text),
            Some(separator) => text.split(separator.as_str()).for_each(|word| out.emit(word)),
        }
        Ok(())
    }
}
