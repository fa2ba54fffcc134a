//! From a `config` table to a component's config type.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Error, Result};

/// Refuses unknown keys, whether or not the type does.
pub(super) fn parse<C: DeserializeOwned>(table: &Map<String, Value>) -> Result<C> {
    let mut unknown = None;
    // serde_ignored writes `?` for each `Option` or newtype on the way to a key.
    let mut note =
        |path: serde_ignored::Path<'_>| unknown = Some(path.to_string().replace("?.", ""));
    let table = Value::Object(table.clone());
    let config =
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(&table, &mut note));
    match (unknown, config) {
        (Some(option), _) => Err(Error::config(option, "there is no such option")),
        (None, Ok(config)) => Ok(config),
        (None, Err(error)) if error.path().iter().len() == 0 => Err(Error::fatal(error.inner())),
        (None, Err(error)) => Err(Error::config(error.path(), error.inner())),
    }
}

/// With its parts inline, so that a reader need not follow references.
pub(super) fn schema<C: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<C>().to_value()
}
