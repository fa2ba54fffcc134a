//! Finds, checks and opens plugin libraries.

use std::path::PathBuf;

use gale_plugin_api::hosting::{Catalog, Plugin};

/// A loaded plugin. It is never unloaded.
pub struct Library {
    /// The name that the topology knows it by.
    pub name: String,
    /// The file that it was copied from, or `None` if it is linked into the host.
    pub path: Option<PathBuf>,
    /// A hash of the file's contents, in hex.
    pub hash: String,
    /// Its table.
    pub plugin: Plugin,
    /// Its version and components.
    pub catalog: Catalog,
}
