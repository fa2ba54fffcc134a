//! The streams that a bolt subscribes to.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// One subscription.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Input {
    /// The component that emits it.
    pub component: String,
    /// The stream's name.
    pub stream: String,
    /// The stream's fields.
    pub fields: Vec<String>,
    /// The grouping's name. Empty while the bolt is being declared.
    pub grouping: String,
    /// The fields that the grouping goes by.
    pub grouped_by: Vec<String>,
    /// Whether it comes from the bolt's own [combiner](super::Spec::combiner).
    pub combined: bool,
}

impl Input {
    /// Where this field is, or an error that suggests a near miss.
    pub fn position(&self, field: &str) -> Result<usize> {
        self.fields.iter().position(|name| name == field).ok_or_else(|| {
            let hint = did_you_mean(field, &self.fields);
            Error::fatal(format_args!("`{}` emits no field `{field}`{hint}", self.component))
        })
    }
}

/// A bolt's subscriptions, in the order in which the topology lists them.
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// /// The bolt passes on its input's fields, and adds one.
/// fn declare(inputs: &Inputs) -> Result<Spec> {
///     inputs.expect(["address"])?;
///     Ok(Spec::emits(inputs.fields()?.iter().map(String::as_str).chain(["country"])))
/// }
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Inputs(pub Vec<Input>);

impl Inputs {
    /// Checks that every input has these fields, so that `host check` finds one that is missing.
    pub fn expect(&self, fields: impl IntoIterator<Item: AsRef<str>>) -> Result {
        fields.into_iter().try_for_each(|field| {
            self.0.iter().try_for_each(|input| input.position(field.as_ref()).map(drop))
        })
    }

    /// As [`Self::expect`], for the fields that this option names.
    pub fn require(&self, option: &str, fields: impl IntoIterator<Item: AsRef<str>>) -> Result {
        self.expect(fields).map_err(|error| Error::config(option, error))
    }

    /// The fields of the inputs, for a bolt that needs them all to have the same.
    pub fn fields(&self) -> Result<&[String]> {
        let Some(first) = self.0.first() else { return Ok(&[]) };
        match self.0.iter().find(|input| input.fields != first.fields) {
            None => Ok(&first.fields),
            Some(other) => Err(Error::fatal(format_args!(
                "its inputs must have the same fields, but `{}` emits {:?} and `{}` emits {:?}",
                first.component, first.fields, other.component, other.fields
            ))),
        }
    }
}

impl std::ops::Deref for Inputs {
    type Target = [Input];

    fn deref(&self) -> &[Input] {
        &self.0
    }
}

/// The end of a message about an unknown name: its nearest neighbour, or else the choices.
///
/// ```
/// # use gale_plugin_api::did_you_mean;
/// assert_eq!(did_you_mean("wrod", ["line", "word"]), "; did you mean `word`?");
/// assert_eq!(did_you_mean("count", ["line", "word"]), "; the choices are `line`, `word`");
/// ```
pub fn did_you_mean(unknown: &str, known: impl IntoIterator<Item: AsRef<str>>) -> String {
    let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    // Comparing takes the product of the two lengths, and nobody misspells a text that long.
    let distance = |name: &String| match name.len().max(unknown.len()) {
        ..=256 => strsim::damerau_levenshtein(&name.to_lowercase(), &unknown.to_lowercase()),
        _ => usize::MAX,
    };
    match known.iter().min_by_key(|name| distance(name)) {
        None => String::new(),
        Some(near) if distance(near) <= unknown.len().div_ceil(3) => {
            format!("; did you mean `{near}`?")
        }
        Some(_) => format!("; the choices are `{}`", known.join("`, `")),
    }
}
