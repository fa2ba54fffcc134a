//! From the `path` option to files.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use gale_plugin_api::{Error, Result};
use glob::{MatchOptions, Pattern};
use schemars::JsonSchema;
use serde::Deserialize;

use super::pipe::is_pipe;

/// As in a shell, a wildcard matches neither a slash nor the dot of a hidden file.
pub const LIKE_A_SHELL: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "it must be a path or a list of paths")]
pub enum Paths {
    One(String),
    Many(Vec<String>),
}

fn wrong(path: impl Display, reason: impl Display) -> Error {
    Error::config("path", format_args!("{path}: {reason}"))
}

impl Paths {
    fn list(&self) -> Result<&[String]> {
        let list = match self {
            Self::One(path) => std::slice::from_ref(path),
            Self::Many(paths) => paths,
        };
        if list.is_empty() || list.iter().any(String::is_empty) {
            return Err(Error::config("path", "it is empty"));
        }
        match list.iter().find(|path| Path::new(path).is_dir()) {
            Some(path) => {
                let inside = Path::new(path).join("*");
                Err(wrong(path, format_args!("it is a directory; its files are {inside:?}")))
            }
            None => Ok(list),
        }
    }

    /// For `follow`, which takes either files or pipes.
    pub fn are_pipes(&self) -> Result<bool> {
        let list = self.list()?;
        match list.iter().filter(|path| is_pipe(path)).count() {
            0 => Ok(false),
            pipes if pipes == list.len() => Ok(true),
            _ => Err(Error::config("path", "to follow both files and pipes, use two spouts")),
        }
    }

    /// Each path as an absolute glob.
    pub fn patterns(&self) -> Result<Vec<Pattern>> {
        self.list()?.iter().map(|path| pattern(path)).collect()
    }

    /// What there is to read now: in the written order, a glob's matches by name, and each file once.
    pub fn resolve(&self) -> Result<Vec<String>> {
        let mut resolved = Vec::new();
        for path in self.list()? {
            if is_pipe(path) {
                resolved.push(path.clone());
                continue;
            }
            let before = resolved.len();
            for found in glob::glob_with(pattern(path)?.as_str(), LIKE_A_SHELL)? {
                let found = found.map_err(|error| wrong(error.path().display(), error.error()))?;
                if !found.is_dir() {
                    resolved.push(readable(&found)?);
                }
            }
            if resolved.len() == before {
                let is_glob = Pattern::escape(path) != *path;
                return Err(wrong(path, if is_glob { "no file matches" } else { "no such file" }));
            }
        }
        let mut seen = HashSet::new();
        resolved.retain(|path| seen.insert(path.clone()));
        Ok(resolved)
    }
}

/// A file that exists is meant as it is, even if its name has brackets, as in `report[1].csv`.
fn pattern(path: &str) -> Result<Pattern> {
    let own = if Path::new(path).exists() { Pattern::escape(path) } else { path.to_owned() };
    let base = if Path::new(path).is_absolute() { "/".into() } else { std::env::current_dir()? };
    let whole = Path::new(&Pattern::escape(&base.to_string_lossy())).join(own);
    let whole: std::path::PathBuf = whole.components().collect();
    Pattern::new(&whole.to_string_lossy()).map_err(|error| wrong(path, error.msg))
}

fn readable(path: &Path) -> Result<String> {
    let real = fs::canonicalize(path).map_err(|error| wrong(path.display(), error))?;
    if real.is_file() {
        fs::File::open(&real).map_err(|error| wrong(path.display(), error))?;
    }
    real.into_os_string().into_string().map_err(|_| wrong(path.display(), "its name is not UTF-8"))
}

/// Words that change whenever one of the files does.
pub fn describe(paths: &[String]) -> Result<String> {
    let (mut bytes, mut version) = (0, crc32fast::Hasher::new());
    for path in paths {
        let file = fs::metadata(path).map_err(|error| wrong(path, error))?;
        bytes += file.len();
        version
            .update(format!("{} {}.{};", file.len(), file.mtime(), file.mtime_nsec()).as_bytes());
    }
    Ok(format!("files of {bytes} bytes, version {:08x},", version.finalize()))
}
