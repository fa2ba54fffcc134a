//! Options that several connectors have.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A field's name, or a list of them.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a field's name, or a list of them")]
#[schemars(description = "")]
pub enum Names {
    /// `"id"`
    One(String),
    /// `["site", "page"]`
    List(Vec<String>),
}

impl Default for Names {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl std::ops::Deref for Names {
    type Target = [String];

    fn deref(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::List(names) => names,
        }
    }
}

/// Where a reader starts when it has no place to resume from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Start {
    /// At the oldest record.
    #[default]
    #[serde(alias = "earliest")]
    Beginning,
    /// After the newest.
    #[serde(alias = "latest")]
    End,
}
