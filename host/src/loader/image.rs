//! A private copy of a library. Writing to a file that is mapped crashes the process that runs it.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{MemfdFlags, memfd_create};
use sha2::{Digest, Sha256};

use super::elf::{self, Linking};

const MAX_BYTES: u64 = 2 << 30;

/// A checked library in an anonymous file, which needs no writable or executable directory.
pub(super) struct Image {
    /// The file that it stands for.
    pub original: PathBuf,
    /// Its path, for as long as this value lives.
    pub copy: PathBuf,
    /// The SHA-256 of its contents, in hex.
    pub hash: String,
    pub file: File,
    linking: Linking,
}

impl Image {
    /// Copies `file`, which is `original` or a copy of it.
    pub fn read(file: &Path, original: &Path) -> Result<Self> {
        let metadata = fs::metadata(file)?;
        ensure!(metadata.is_file(), "it is not a file");
        ensure!(metadata.len() <= MAX_BYTES, "it is larger than {} GiB", MAX_BYTES >> 30);
        let bytes = fs::read(file)?;
        let linking = elf::check(&bytes)?;
        let name = original.file_name().unwrap_or_default();
        let mut file = File::from(memfd_create(name, MemfdFlags::CLOEXEC)?);
        file.write_all(&bytes)?;
        Ok(Self {
            original: std::path::absolute(original)?,
            copy: fs::canonicalize("/proc/self/fd")?.join(file.as_raw_fd().to_string()),
            hash: Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect(),
            file,
            linking,
        })
    }

    /// Calls `open` with a path to the copy from which `$ORIGIN` leads where the original's does.
    pub fn with_loadable_path<T>(&self, open: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        if !self.linking.uses_origin {
            return open(&self.copy);
        }
        let scratch = tempfile::tempdir()?;
        let original = fs::canonicalize(&self.original).unwrap_or_else(|_| self.original.clone());
        let stand_in = mirror(&original, scratch.path()).context("cannot link its neighbours")?;
        symlink(&self.copy, &stand_in)?;
        open(&stand_in)
    }
}

/// Repeats the directories above `file` under `root`, with a link to all else that they hold, and
/// returns the place that is left for the file.
fn mirror(file: &Path, root: &Path) -> Result<PathBuf> {
    let (mut real, mut mirrored) = (PathBuf::from("/"), root.to_owned());
    for step in file.strip_prefix("/")? {
        fs::create_dir_all(&mirrored)?;
        for entry in real.read_dir().into_iter().flatten().flatten() {
            if entry.file_name() != step {
                symlink(entry.path(), mirrored.join(entry.file_name()))?;
            }
        }
        real.push(step);
        mirrored.push(step);
    }
    Ok(mirrored)
}
