//! Standard input, named pipes and devices. A thread does the reading, since it may block for ever.

use std::fs::{self, File};
use std::io::{self, Read};
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};

use encoding_rs::Encoding;
use gale_plugin_api::Waker;

use super::decode;

pub const STANDARD_INPUT: &str = "-";

pub fn is_pipe(path: &str) -> bool {
    path == STANDARD_INPUT || fs::metadata(path).is_ok_and(|it| !it.is_file() && !it.is_dir())
}

/// A pipe's text. It says `WouldBlock` when it has none, and then uses the waker once it has.
pub struct Pipe {
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: io::Cursor<Vec<u8>>,
}

impl Pipe {
    /// With `follow`, a named pipe outlasts its writers.
    pub fn open(
        path: String,
        follow: bool,
        encoding: &'static Encoding,
        waker: Waker,
    ) -> io::Result<Self> {
        let (sender, chunks) = sync_channel(2);
        std::thread::Builder::new().name("pipe".into()).spawn(move || {
            if let Err(error) = pump(&path, follow, encoding, &sender, &waker) {
                _ = sender.send(Err(error));
            }
            drop(sender);
            waker.wake();
        })?;
        Ok(Self { chunks, chunk: io::Cursor::default() })
    }
}

fn pump(
    path: &str,
    follow: bool,
    encoding: &'static Encoding,
    chunks: &SyncSender<io::Result<Vec<u8>>>,
    waker: &Waker,
) -> io::Result<()> {
    let (mut text, _) = if path == STANDARD_INPUT {
        decode::text(io::stdin(), encoding)?
    } else {
        // A pipe that its reader also holds open for writing never ends.
        let outlasts = follow && !path.starts_with("/dev/");
        decode::text(File::options().read(true).write(outlasts).open(path)?, encoding)?
    };
    let mut block = vec![0; 128 << 10];
    loop {
        match text.read(&mut block) {
            Ok(0) => return Ok(()),
            Ok(read) if chunks.send(Ok(block[..read].into())).is_err() => return Ok(()),
            Ok(_) => waker.wake(),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

impl Read for Pipe {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 {
            match self.chunks.try_recv() {
                Ok(chunk) => self.chunk = io::Cursor::new(chunk?),
                Err(TryRecvError::Empty) => return Err(io::ErrorKind::WouldBlock.into()),
                Err(TryRecvError::Disconnected) => return Ok(0),
            }
        }
        self.chunk.read(out)
    }
}
