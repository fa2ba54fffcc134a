//! A copy of the plugin API's crate that builds outside Gale's workspace.

use std::path::Path;

use anyhow::Result;
use include_dir::{Dir, DirEntry, include_dir};
use toml::{Table, Value};

use super::File;

static SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../plugin-api/src");
const MANIFEST: &str = include_str!("../../../../plugin-api/Cargo.toml");
const WORKSPACE: &str = include_str!("../../../../Cargo.toml");
const LICENSE: &str = include_str!("../../../../LICENSE");

/// The crate's files, under `root`.
pub fn api_crate(root: &Path) -> Result<Vec<File>> {
    let mut files = vec![
        (root.join("Cargo.toml"), standalone_manifest()?.to_string().into()),
        (root.join("LICENSE"), LICENSE.into()),
    ];
    let mut entries: Vec<_> = SOURCES.entries().iter().collect();
    while let Some(entry) = entries.pop() {
        entries.extend(entry.children());
        if let DirEntry::File(file) = entry {
            files.push((root.join("src").join(file.path()), file.contents().into()));
        }
    }
    Ok(files)
}

/// The crate's manifest, with what it inherits from the workspace written out.
fn standalone_manifest() -> Result<Table> {
    let (own, root): (Table, Table) = (MANIFEST.parse()?, WORKSPACE.parse()?);
    let resolve = |section: &str| {
        let entries = own[section].as_table().into_iter().flatten().map(|(key, value)| {
            let inherits = value.get("workspace").is_some();
            (key.clone(), if inherits { &root["workspace"][section][key] } else { value }.clone())
        });
        (section.to_owned(), Value::Table(entries.collect()))
    };
    Ok(["package", "dependencies"].into_iter().map(resolve).collect())
}
