//! Builds a plugin's crate. Even with nothing to do cargo takes longer than a whole start, so it
//! is called only if a file that the last build read has changed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::file_name_for;

const MANIFEST: &str = "Cargo.toml";

/// The up-to-date release build of the crate in this directory.
pub fn build(directory: &Path) -> Result<PathBuf> {
    ensure!(directory.join(MANIFEST).is_file(), "{} has no {MANIFEST}", directory.display());
    let directory = directory.canonicalize()?;
    match LastBuild::of(&directory) {
        Some(build) if build.is_current() => Ok(build.library),
        _ => run_cargo(&directory),
    }
}

/// The name of the library that the crate in this directory builds, if it is a crate.
pub fn library_name(directory: &Path) -> Option<String> {
    let manifest: toml::Table = fs::read_to_string(directory.join(MANIFEST)).ok()?.parse().ok()?;
    let name = ["lib", "package"].iter().find_map(|table| manifest.get(*table)?.get("name"))?;
    Some(name.as_str()?.replace('-', "_"))
}

/// The files that the crate in this directory is built from, as far as is known.
pub fn sources(directory: &Path) -> BTreeSet<PathBuf> {
    match directory.canonicalize().ok().as_deref().and_then(LastBuild::of) {
        Some(build) => build.sources,
        None => [MANIFEST, "src/lib.rs"].map(|file| directory.join(file)).into(),
    }
}

struct LastBuild {
    library: PathBuf,
    sources: BTreeSet<PathBuf>,
}

impl LastBuild {
    fn of(directory: &Path) -> Option<Self> {
        let file = Path::new("release").join(file_name_for(&library_name(directory)?));
        let library = match std::env::var_os("CARGO_TARGET_DIR") {
            Some(target) => directory.join(target).join(file),
            None => (directory.ancestors().map(|it| it.join("target").join(&file)))
                .find(|library| library.exists())?,
        };
        let mut sources = prerequisites(&fs::read_to_string(library.with_extension("d")).ok()?);
        // Another crate of the same name may share the target directory.
        sources.iter().find(|source| source.starts_with(directory))?;
        let above: BTreeSet<_> = sources.iter().flat_map(|it| it.ancestors().skip(1)).collect();
        let settings = [MANIFEST, "Cargo.lock", ".cargo/config.toml", "rust-toolchain.toml"];
        let settings = above.iter().flat_map(|it| settings.map(|file| it.join(file)));
        let settings: Vec<_> = settings.filter(|file| file.exists()).collect();
        sources.extend(settings);
        Some(Self { library, sources })
    }

    fn is_current(&self) -> bool {
        let modified = |file: &Path| fs::metadata(file).and_then(|it| it.modified()).ok();
        let built = modified(&self.library).and(modified(&self.library.with_extension("d")));
        self.sources.iter().all(|source| modified(source).is_some_and(|time| Some(time) < built))
    }
}

/// The files in cargo's dep-info, which is one Makefile rule.
fn prerequisites(rule: &str) -> BTreeSet<PathBuf> {
    let files = rule.split_once(": ").map_or("", |(_, files)| files).replace("\\ ", "\0");
    files.split_whitespace().map(|file| file.replace('\0', " ").into()).collect()
}

fn run_cargo(directory: &Path) -> Result<PathBuf> {
    let start = SystemTime::now();
    let output = Command::new("cargo")
        .args(["build", "--release", "--lib", "--message-format=json-render-diagnostics"])
        .current_dir(directory)
        .stdin(Stdio::null())
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run cargo to build {}", directory.display()))?;
    ensure!(output.status.success(), "cargo could not build {}", directory.display());
    let messages = output.stdout.rsplit(|byte| *byte == b'\n');
    let mut messages = messages.filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    // What was asked for is built after all that it depends on.
    let artifact = messages.find(|message| message["reason"] == "compiler-artifact");
    let files = artifact.iter().filter_map(|it| it["filenames"].as_array()).flatten();
    let library = files.filter_map(Value::as_str).find(|file| file.ends_with(".so"));
    let library = PathBuf::from(library.with_context(|| {
        let manifest = directory.join(MANIFEST);
        format!("{} needs `crate-type = [\"cdylib\"]` under [lib]", manifest.display())
    })?);
    // The dep-info's time stands for the build's start, so that an edit made meanwhile counts and
    // one that cargo found harmless does not. If it cannot be set, cargo is merely called again.
    _ = File::open(library.with_extension("d")).and_then(|file| file.set_modified(start));
    Ok(library)
}
