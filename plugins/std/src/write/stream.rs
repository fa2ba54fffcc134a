//! Standard output, a device or a named pipe: what is written there cannot be taken back.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use gale_plugin_api::{Error, Result};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::OFlags;
use rustix::io::Errno;

use super::{STANDARD_OUTPUT, cannot_write};

/// A stream belongs to the process. Tasks take turns at it, so that lines stay whole, and it stays
/// open through a rollback or reload, so that its reader sees one header and one end.
static STREAMS: Mutex<BTreeMap<PathBuf, Arc<Mutex<Shared>>>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct Shared {
    file: Option<File>,
    headers_written: Vec<Vec<u8>>,
}

pub struct Stream {
    path: PathBuf,
    header: Vec<u8>,
    shared: Arc<Mutex<Shared>>,
}

impl Stream {
    pub fn new(path: &Path, header: Vec<u8>) -> Self {
        let mut streams = STREAMS.lock().unwrap_or_else(PoisonError::into_inner);
        Self { path: path.into(), header, shared: streams.entry(path.into()).or_default().clone() }
    }

    pub fn write(&self, lines: &[u8]) -> Result {
        let shared = &mut *self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        let file = match &mut shared.file {
            Some(file) => file,
            closed => closed.insert(self.open()?),
        };
        let write = |bytes| write_all(file, bytes).map_err(|error| cannot_write(&self.path, error));
        if !shared.headers_written.contains(&self.header) {
            write(&self.header)?;
            shared.headers_written.push(self.header.clone());
        }
        write(lines)
    }

    fn open(&self) -> Result<File> {
        let file = if self.path == Path::new(STANDARD_OUTPUT) {
            io::stdout().as_fd().try_clone_to_owned().map(File::from)
        } else {
            // A blocking open of a pipe with no reader would hold up a stop.
            let flags = OFlags::NONBLOCK.bits().cast_signed();
            File::options().append(true).custom_flags(flags).open(&self.path)
        };
        file.map_err(|error| match Errno::from_io_error(&error) {
            Some(Errno::NXIO) => Error::wait(format_args!("{} has no reader", self.path.display())),
            _ => cannot_write(&self.path, error),
        })
    }
}

/// Waits for room, whether or not the descriptor blocks.
fn write_all(mut file: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                _ = poll(&mut [PollFd::new(file, PollFlags::OUT)], None);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
