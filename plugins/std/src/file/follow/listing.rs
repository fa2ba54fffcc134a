//! The files that are on disk now, and what their names say about rotation.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use glob::Pattern;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::file::decode::{self, Raw};
use crate::file::paths::LIKE_A_SHELL;

/// How much of a file's start serves to recognise it.
pub const HEAD: usize = 4096;

/// A file, whatever its name. The system may give a removed file's id to a new one.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileId {
    device: u64,
    pub inode: u64,
}

/// Changes whenever a file is written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    modified: (i64, i64),
    pub size: u64,
}

impl FileId {
    pub fn of(file: &Metadata) -> Self {
        Self { device: file.dev(), inode: file.ino() }
    }
}

impl Version {
    pub fn of(file: &Metadata) -> Self {
        Self { modified: (file.mtime(), file.mtime_nsec()), size: file.len() }
    }
}

/// A regular file at a path.
pub struct Sighting {
    pub path: PathBuf,
    pub metadata: Metadata,
}

impl Sighting {
    pub fn at(path: PathBuf) -> Option<Self> {
        let metadata = fs::metadata(&path).ok().filter(Metadata::is_file)?;
        Some(Self { path, metadata })
    }

    pub fn id(&self) -> FileId {
        FileId::of(&self.metadata)
    }

    /// Sorts the oldest first. If the clock cannot tell, `log.2` is older than `log.1` and `log`.
    pub fn age(&self) -> impl Ord + use<> {
        (Version::of(&self.metadata).modified, std::cmp::Reverse(self.path.clone()))
    }

    /// Whether it is, so far, what `gzip` or `copytruncate` makes of a file that is still there.
    pub fn is_copy(&self) -> bool {
        let unpacked = self.path.to_str().and_then(|path| path.strip_suffix(".gz"));
        let originals = [unpacked.map(PathBuf::from), live_path(&self.path)];
        originals.into_iter().flatten().filter_map(Self::at).any(|original| {
            let is_older = original.metadata.created().ok() <= self.metadata.created().ok();
            let heads = || Some((original.head()?, self.head()?));
            is_older && heads().is_some_and(|(original, copy)| original.starts_with(&copy))
        })
    }

    fn head(&self) -> Option<Vec<u8>> {
        head(&open(&self.path, self.id()).ok()?).ok()
    }
}

/// Opens a path, unless another file has taken it.
pub fn open(path: &Path, id: FileId) -> io::Result<Arc<File>> {
    let file = File::open(path)?;
    let is_same = FileId::of(&file.metadata()?) == id;
    if is_same { Ok(Arc::new(file)) } else { Err(io::ErrorKind::NotFound.into()) }
}

/// As much of a file's unpacked start as there is yet.
pub fn head(file: &Arc<File>) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    let (bytes, _) = decode::unpack(Raw::finished(file.clone()))?;
    match bytes.take(HEAD as u64).read_to_end(&mut head) {
        Err(error) if error.raw_os_error().is_some() => Err(error),
        _ => Ok(head),
    }
}

/// For `app.log.1`, `app.log.2.gz` or `app.log-20240131`, this is `app.log`.
pub fn live_path(path: &Path) -> Option<PathBuf> {
    static SUFFIX: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(\.[0-9]+|[._-][0-9]{4}-?[0-9]{2}-?[0-9]{2}[0-9T_-]*|\.old)?(\.gz)?$")
            .expect("it is a valid expression")
    });
    let path = path.to_str()?;
    let suffix = SUFFIX.find(path).filter(|suffix| !suffix.is_empty())?;
    Some(path[..suffix.start()].into())
}

pub fn is_packed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "gz")
}

/// The regular files beside this path, of those whose names pass.
pub fn neighbours(path: &Path, passes: impl Fn(&str) -> bool) -> impl Iterator<Item = Sighting> {
    let entries = path.parent().and_then(|directory| fs::read_dir(directory).ok());
    let entries = entries.into_iter().flatten().flatten();
    entries
        .filter(move |entry| passes(&entry.file_name().to_string_lossy()))
        .filter_map(|entry| Sighting::at(entry.path()))
}

pub struct Patterns(pub Vec<Pattern>);

impl Patterns {
    pub fn matches(&self, path: &Path) -> bool {
        self.0.iter().any(|pattern| pattern.matches_path_with(path, LIKE_A_SHELL))
    }

    /// Whether its writer has moved on to another file, or soon will.
    pub fn is_rotated(&self, path: &Path) -> bool {
        !self.matches(path) || is_packed(path) || live_path(path).is_some_and(|live| live.exists())
    }

    /// The paths that match, and those that rotation has made of them.
    pub fn list(&self) -> impl Iterator<Item = PathBuf> {
        let longer = self.0.iter().map(|pattern| match pattern.as_str() {
            open if open.ends_with("**") => format!("{open}/*"),
            open if open.ends_with('*') => open.to_owned(),
            closed => format!("{closed}*"),
        });
        let found = longer.filter_map(|pattern| glob::glob_with(&pattern, LIKE_A_SHELL).ok());
        found.flatten().flatten().filter(|path| {
            self.matches(path) || live_path(path).is_some_and(|live| self.matches(&live))
        })
    }
}
