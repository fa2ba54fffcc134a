//! The pipes to the Storm worker.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::sync::Arc;

use gale_std::multilang::{Frames, Message, frame};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

const BUFFER_BYTES: usize = 32 << 10;

pub struct FromStorm(File, Frames);

impl FromStorm {
    /// The next message, or `None` once the worker has gone.
    pub fn read<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        self.1.read(&mut self.0)
    }
}

/// Errors are dropped: that the worker has gone shows at the other pipe.
pub struct ToStorm(Mutex<(File, Vec<u8>)>);

impl ToStorm {
    pub fn queue(&self, message: &impl Serialize) {
        let mut pipe = self.0.lock();
        frame(&mut pipe.1, message);
        if pipe.1.len() >= BUFFER_BYTES {
            drop(pipe);
            self.flush();
        }
    }

    pub fn flush(&self) {
        let (file, buffer) = &mut *self.0.lock();
        _ = file.write_all(buffer);
        buffer.clear();
    }

    pub fn say(&self, message: &impl Serialize) {
        self.queue(message);
        self.flush();
    }
}

/// Moves the protocol out of components' reach. Their standard input is then empty, and each line
/// that they print goes to the worker's log.
pub fn take_over_standard_streams() -> io::Result<(FromStorm, Arc<ToStorm>)> {
    let input = io::stdin().as_fd().try_clone_to_owned()?.into();
    let output = io::stdout().as_fd().try_clone_to_owned()?.into();
    let to_storm = Arc::new(ToStorm(Mutex::new((output, Vec::new()))));
    let (printed, printer) = io::pipe()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::stdio::dup2_stdout(printer)?;
    let log = to_storm.clone();
    std::thread::Builder::new().name("printed".into()).spawn(move || {
        for line in BufReader::new(printed).split(b'\n').map_while(Result::ok) {
            log.say(&Message::Log { msg: String::from_utf8_lossy(&line).into(), level: None });
        }
    })?;
    Ok((FromStorm(input, Frames::default()), to_storm))
}
