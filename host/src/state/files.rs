//! Where state lives, and how its files are made and locked.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::plan::Plan;

/// The topology's directory, under `state_dir` or else `$XDG_STATE_HOME/gale`. Nothing is created.
pub fn directory(state_dir: Option<&Path>, plan: &Plan) -> Result<PathBuf> {
    directory_of(state_dir, &plan.name)
}

/// As [`directory`], for the topology of this name.
pub fn directory_of(state_dir: Option<&Path>, topology: &str) -> Result<PathBuf> {
    let root = match state_dir {
        Some(given) => given.to_owned(),
        None => (std::env::var_os("XDG_STATE_HOME").map(PathBuf::from))
            .filter(|home| home.is_absolute())
            .or_else(|| Some(std::env::home_dir()?.join(".local/state")))
            .context("there is no home directory to keep state in; pass --state-dir")?
            .join("gale"),
    };
    Ok(root.join(safe_name(topology)))
}

/// A plain name stays as it is. Any other gets a digest, so that no two share a directory.
fn safe_name(name: &str) -> String {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || "-_.".contains(*c);
    let plain: String = name.trim_start_matches('.').chars().filter(is_plain).take(100).collect();
    if plain == name && !name.is_empty() { plain } else { format!("{plain}+{}", digest(name)) }
}

fn digest(text: &str) -> String {
    Sha256::digest(text)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Each finite input has a checkpoint of its own.
pub(super) fn checkpoint_path(directory: &Path, plan: &Plan) -> PathBuf {
    if !plan.is_finite() {
        return directory.join("checkpoint.redb");
    }
    let specs = plan.components.iter().map(|component| &component.spec);
    let mut inputs: Vec<&str> = specs.filter_map(|spec| spec.finite_input.as_deref()).collect();
    inputs.sort_unstable();
    directory.join(format!("checkpoint-{}.redb", digest(&inputs.join("\0"))))
}

/// Opens a file to read and write. It, and directories that it needs, are created for the user alone.
pub(super) fn open_private(path: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(parent(path))?;
    OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

pub(super) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

/// Makes a file's creation, renaming or removal durable.
pub(super) fn sync_name(path: &Path) -> io::Result<()> {
    File::open(parent(path))?.sync_all()
}

pub(super) fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// Opens and locks the file that is at `path` once the lock is held: its last holder may have
/// removed or replaced it.
pub(super) fn open_locked<E: From<io::Error>>(
    path: &Path,
    lock: impl Fn(&File) -> Result<(), E>,
) -> Result<File, E> {
    loop {
        let file = open_private(path)?;
        lock(&file)?;
        let held = file.metadata()?;
        if fs::metadata(path).is_ok_and(|now| (now.dev(), now.ino()) == (held.dev(), held.ino())) {
            return Ok(file);
        }
    }
}

/// One process's claim on a file. It ends with the process, however that ends.
pub(super) struct Claim {
    path: PathBuf,
    lock: Mutex<Option<File>>,
}

impl Claim {
    /// Claims `file`, unless another process has.
    pub fn take(file: &Path) -> io::Result<Option<Self>> {
        let path = file.with_added_extension("lock");
        let attempt =
            |file: &File| file.try_lock().map_err(<io::Error as From<TryLockError>>::from);
        match open_locked(&path, attempt) {
            Ok(lock) => Ok(Some(Self { path, lock: Some(lock).into() })),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn release(&self) {
        if let Some(_held) = self.lock.lock().take() {
            // One that stays behind does no harm.
            _ = fs::remove_file(&self.path);
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_gets_its_own_directory_inside_the_root() {
        assert_eq!(safe_name("word-count_2.1"), "word-count_2.1");
        let long = "x".repeat(500);
        let names = ["", ".", "..", "../up", "a/b", "a b", "ab", "größe", &long, &long[1..]];
        let safe: std::collections::HashSet<_> = names.map(safe_name).into();
        assert_eq!(safe.len(), names.len());
        assert!(safe.iter().all(|name| !name.starts_with('.') && !name.contains('/')));
        assert!(safe.iter().all(|name| (1..200).contains(&name.len())));
    }
}
