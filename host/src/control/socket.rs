//! A run's end of its control socket.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use parking_lot::RwLock;

use super::Control;
use super::directory::Directory;
use super::request::Reply;

const MAX_REQUEST_BYTES: u64 = 16 << 20;
/// How long the last replies have to go out.
const FAREWELL: Duration = Duration::from_secs(1);

/// A socket that is being served. Dropping it takes its name away.
pub struct Socket {
    directory: Directory,
    entry: String,
    /// Read-locked for each request in hand.
    answering: Arc<RwLock<()>>,
}

impl Socket {
    /// Starts to answer requests, each connection on a thread of its own.
    pub fn open(control: &Arc<Control>) -> Result<Self> {
        let directory = Directory::open()?;
        let entry = format!("{}@{}", control.handle.view().plan.name, std::process::id());
        ensure!(directory.connect(&entry).is_none(), "{entry} is taken");
        // Between `bind` and `listen` it would pass for a dead host's, so it gets its name after.
        let unnamed = directory.path(&format!(".{:x}", fastrand::u64(..)));
        let listener = UnixListener::bind(&unnamed)?;
        fs::set_permissions(&unnamed, Permissions::from_mode(0o600))?;
        fs::rename(unnamed, directory.path(&entry))?;
        let socket = Self { directory, entry, answering: Arc::default() };

        let (control, answering) = (control.clone(), socket.answering.clone());
        thread::Builder::new().name("control".into()).spawn(move || {
            for stream in listener.incoming() {
                let (control, answering) = (control.clone(), answering.clone());
                let serve = |stream| move || serve(&stream, &control, &answering);
                if stream.and_then(|stream| thread::Builder::new().spawn(serve(stream))).is_err() {
                    // Out of file descriptors or threads, until some connection ends.
                    thread::sleep(Duration::from_millis(100));
                }
            }
        })?;
        Ok(socket)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        _ = fs::remove_file(self.directory.path(&self.entry));
        drop(self.answering.try_write_for(FAREWELL));
    }
}

fn serve(mut stream: &UnixStream, control: &Control, answering: &RwLock<()>) -> Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let mut line = Vec::new();
        reader.by_ref().take(MAX_REQUEST_BYTES).read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            return Ok(());
        }
        let _answering = answering.read();
        let request = serde_json::from_slice(&line).map_err(anyhow::Error::from);
        let reply = match request.and_then(|request| control.answer(request)) {
            Ok(answer) => Reply::Ok(answer),
            Err(error) => Reply::Error(format!("{error:#}")),
        };
        stream.write_all((serde_json::to_string(&reply)? + "\n").as_bytes())?;
    }
}
