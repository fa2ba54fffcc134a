//! The `field` option: the text that a bolt works on, by default each input's first field.

use gale_plugin_api::prelude::*;

/// The field's position in each input.
pub struct SourceField(Vec<usize>);

impl SourceField {
    pub fn find(name: Option<&str>, inputs: &Inputs) -> Result<Self> {
        let positions = inputs.iter().map(|input| match name {
            Some(name) => input.position(name).map_err(|error| Error::config("field", error)),
            None if input.fields.is_empty() => {
                Err(Error::fatal(format_args!("`{}` emits no fields", input.component)))
            }
            None => Ok(0),
        });
        positions.collect::<Result<_>>().map(Self)
    }

    pub fn position(&self, input: usize) -> usize {
        self.0[input]
    }

    /// The field's text, or `None` if it is null. Bytes count as text if they are UTF-8.
    #[inline(always)]
    pub fn text<'a>(&self, tuple: Tuple<'a>) -> Result<Option<&'a str>> {
        let position = self.position(tuple.input());
        match tuple.get(position)? {
            ValueRef::Text(text) => Ok(Some(text)),
            ValueRef::Null => Ok(None),
            ValueRef::Bytes(bytes) => str::from_utf8(bytes).map(Some).map_err(Error::reject),
            _ => tuple.text(position).map(Some),
        }
    }
}
