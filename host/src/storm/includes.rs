//! Files that travel with a topology, such as its scripts and data.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

/// Files and directories, each with its place in the package.
pub struct Includes(Vec<(PathBuf, PathBuf)>);

impl Includes {
    pub fn new(paths: &[PathBuf]) -> Result<Self> {
        let place = |(index, path): (usize, &PathBuf)| {
            let path = (path.canonicalize())
                .with_context(|| format!("cannot include {}", path.display()))?;
            let place = Path::new("files").join(index.to_string());
            let place = place.join(path.file_name().unwrap_or_default());
            Ok((path, place))
        };
        paths.iter().enumerate().map(place).collect::<Result<_>>().map(Self)
    }

    /// Every file, with its place.
    pub fn files(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let mut files = Vec::new();
        for (root, _) in &self.0 {
            for entry in walkdir::WalkDir::new(root).follow_links(true).sort_by_file_name() {
                let entry = entry.with_context(|| format!("cannot include {}", root.display()))?;
                let place = self.place_of(entry.path()).filter(|_| entry.file_type().is_file());
                files.extend(place.map(|place| (entry.into_path(), place)));
            }
        }
        // A path may have been included twice, or inside another.
        files.sort();
        files.dedup();
        Ok(files)
    }

    fn place_of(&self, path: &Path) -> Option<PathBuf> {
        let inside = |(root, place): &(PathBuf, PathBuf)| {
            Some(place.iter().chain(path.strip_prefix(root).ok()?).collect())
        };
        self.0.iter().find_map(inside)
    }

    /// Points each text in a config that is a path to something included, or a glob inside it, at
    /// its place. A path is told from a word by its slash, or by the dot of a file that exists.
    pub fn redirect(&self, config: &mut Value) {
        match config {
            Value::Array(items) => items.iter_mut().for_each(|item| self.redirect(item)),
            Value::Object(table) => table.values_mut().for_each(|item| self.redirect(item)),
            Value::String(text) if text.contains(['/', '.']) => {
                if let Some(place) = resolve(Path::new(text)).and_then(|it| self.place_of(&it)) {
                    log::info!("{text} is {} in the package", place.display());
                    *text = place.to_string_lossy().into();
                }
            }
            _ => {}
        }
    }
}

fn resolve(path: &Path) -> Option<PathBuf> {
    let is_plain = |part: &&Path| !part.to_string_lossy().contains(['*', '?', '[']);
    let plain = path.ancestors().find(is_plain)?;
    let resolved = plain.canonicalize().ok()?;
    Some(resolved.iter().chain(path.strip_prefix(plain).ok()?).collect())
}
