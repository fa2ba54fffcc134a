//! A library's list of its components.

use serde::{Deserialize, Serialize};

use super::Inputs;

/// What a library holds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Catalog {
    /// The plugin's own version.
    pub version: String,
    /// Its components.
    pub components: Vec<Entry>,
}

/// One component in a [`Catalog`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Its name within the plugin.
    pub name: String,
    /// What it is.
    pub kind: Kind,
    /// What it does, as Markdown.
    #[serde(default)]
    pub doc: String,
    /// The JSON Schema of its config, or null if it has none.
    #[serde(default)]
    pub config: serde_json::Value,
}

/// The kinds of component.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Kind {
    Spout,
    Bolt,
    Grouping,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Spout => "spout",
            Self::Bolt => "bolt",
            Self::Grouping => "grouping",
        })
    }
}

/// Asks a component for its [`Spec`](super::Spec).
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// Its `config` table.
    pub config: serde_json::Map<String, serde_json::Value>,
    /// What it subscribes to.
    pub inputs: Inputs,
}
