//! Where plugins that a topology does not pin are looked for.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use gale_plugin_api::did_you_mean;

use super::{Origin, STD};

/// The directories to look in, in order. The working directory is never one unless it is asked for.
#[derive(Debug, Clone)]
pub struct SearchPath(Vec<PathBuf>);

impl SearchPath {
    /// These directories, then the standard ones, with those of a topology in this directory.
    pub fn new(plugin_dirs: &[PathBuf], topology_dir: Option<&Path>) -> Self {
        let mut directories = plugin_dirs.to_vec();
        let listed = env::var_os("GALE_PLUGIN_PATH").unwrap_or_default();
        directories.extend(env::split_paths(&listed).filter(|it| !it.as_os_str().is_empty()));
        directories.extend(topology_dir.map(|directory| directory.join("plugins")));
        directories.extend(user_directory());
        if let Some(beside) = env::current_exe().ok().as_deref().and_then(Path::parent) {
            directories.push(beside.into());
            directories.extend(beside.parent().map(|prefix| prefix.join("lib/gale")));
        }
        Self(directories)
    }

    /// The first plugin of this name.
    pub fn find(&self, name: &str) -> Result<Origin> {
        if name == STD {
            return Ok(Origin::Linked);
        }
        let names = [file_name_for(name), format!("{}.so", name.replace('-', "_"))];
        let is_named = |file: &PathBuf| {
            let own = file.file_name().unwrap_or_default().to_string_lossy();
            names.contains(&own.replace('-', "_"))
        };
        if let Some(file) = self.entries().find(is_named) {
            return Ok(Origin::File(file));
        }
        let files = self.files();
        let hint = did_you_mean(name, files.keys().map(String::as_str).chain([STD]));
        let hint = if hint.ends_with('?') { &hint } else { "" };
        let mut places = String::new();
        for directory in &self.0 {
            writeln!(places, "  {}", directory.display())?;
        }
        bail!(
            "there is no plugin `{name}`{hint}\nlooked for lib{name}.so and {name}.so in:\n{places}\
             install it with `host install FILE.so`, `host install CRATE_DIR` or \
             `host install --git URL {name}`, or pin it under [plugins]"
        )
    }

    /// The first library of each name.
    pub fn files(&self) -> BTreeMap<String, PathBuf> {
        let mut first = BTreeMap::new();
        for file in self.entries() {
            if let Some(name) = plugin_name_of(&file) {
                first.entry(name).or_insert(file);
            }
        }
        first
    }

    fn entries(&self) -> impl Iterator<Item = PathBuf> {
        self.0.iter().filter_map(|directory| directory.read_dir().ok()).flat_map(|entries| {
            entries.flatten().map(|entry| entry.path()).collect::<BTreeSet<_>>()
        })
    }
}

/// The name that a library answers to: `word_count` for `libword-count.so`.
pub fn plugin_name_of(file: &Path) -> Option<String> {
    let stem = file.file_name()?.to_str()?.strip_suffix(".so")?;
    Some(stem.strip_prefix("lib").unwrap_or(stem).replace('-', "_"))
}

/// The file name under which this plugin is found.
pub fn file_name_for(plugin: &str) -> String {
    format!("lib{}.so", plugin.replace('-', "_"))
}

/// Where `host install` puts plugins.
pub fn user_directory() -> Option<PathBuf> {
    let data = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    Some(data.or_else(|| Some(env::home_dir()?.join(".local/share")))?.join("gale/plugins"))
}
