//! Where a user's control sockets are. Each is called `NAME@PID`.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

/// The directory, open, and known to be closed to everyone else.
pub(super) struct Directory(File);

impl Directory {
    pub fn open() -> Result<Self> {
        let user = rustix::process::geteuid().as_raw();
        let runtime = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
        let path = (runtime.filter(|runtime| runtime.is_absolute()))
            .map_or_else(|| format!("/tmp/gale-{user}").into(), |runtime| runtime.join("gale"));
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
            let directory = File::open(&path)?;
            let found = directory.metadata()?;
            let is_private = found.uid() == user && found.mode() & 0o077 == 0;
            ensure!(is_private && !path.is_symlink(), "it must be yours alone, with mode 700");
            Ok(Self(directory))
        };
        open().with_context(|| format!("cannot use {} for control sockets", path.display()))
    }

    /// A path to an entry that fits a socket's 108 bytes, however deep the directory lies.
    pub fn path(&self, entry: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{entry}", self.0.as_raw_fd()).into()
    }

    /// Connects to a socket, or removes it if its host has died.
    pub fn connect(&self, entry: &str) -> Option<UnixStream> {
        let connected = UnixStream::connect(self.path(entry));
        if connected.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::ConnectionRefused) {
            _ = std::fs::remove_file(self.path(entry));
        }
        connected.ok()
    }

    /// The sockets that hosts listen on, in the order of their names.
    pub fn live(&self) -> Result<Vec<String>> {
        let entries = std::fs::read_dir(self.path(""))?.flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let mut live: Vec<_> =
            names.filter(|name| name.contains('@') && self.connect(name).is_some()).collect();
        live.sort();
        Ok(live)
    }
}
