//! A regular file, whose length is in each checkpoint so that a resume can undo what came after.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Guarantee, TaskState};
use serde::{Deserialize, Serialize};

use super::claim::{Claim, Found};
use super::{Mode, cannot_write};

pub struct RegularFile {
    path: PathBuf,
    header: Vec<u8>,
    file: File,
    inode: u64,
    /// It reaches to the end of the file, as of this task's last write.
    claim: Claim,
    durable: bool,
    changed: bool,
    warned_of_others: bool,
    saved: TaskState<Option<Saved>>,
}

/// The file at a checkpoint.
#[derive(Clone, Serialize, Deserialize)]
struct Saved {
    path: PathBuf,
    length: u64,
    /// A checksum of the bytes just before that length.
    tail: u32,
}

impl RegularFile {
    pub fn open(
        path: &Path,
        mode: Mode,
        header: Vec<u8>,
        context: &mut Context<'_>,
    ) -> Result<Self> {
        if context.task_count > 1 {
            return Err(Error::fatal("only one task can write to a file; set `parallelism = 1`"));
        }
        let cannot_write = |error| cannot_write(path, error);
        let (file, inode) = open(path).map_err(cannot_write)?;
        let writer = context.run_id ^ u64::from(crc32fast::hash(context.component.as_bytes()));
        let mut this = Self {
            path: std::path::absolute(path).map_err(cannot_write)?,
            header,
            file,
            inode,
            claim: Claim { writer, from: 0, to: 0, suspended: false },
            durable: context.durable,
            changed: true,
            warned_of_others: false,
            saved: context.task_state("file", |_, _| {})?,
        };
        let mode = if context.replaying { Mode::Append } else { mode };
        this.restore(mode, context.guarantee).map_err(cannot_write)?;
        Ok(this)
    }

    pub fn append(&mut self, lines: &[u8]) -> Result {
        let outcome = self.notice_changes().and_then(|()| self.write(lines));
        outcome.map_err(|error| cannot_write(&self.path, error))
    }

    pub fn checkpoint(&mut self) -> Result {
        if self.changed {
            self.save().map_err(|error| cannot_write(&self.path, error))?;
        }
        Ok(())
    }

    pub fn suspend(&mut self) -> Result {
        if self.changed {
            Claim { suspended: true, ..self.claim }.write(&self.file);
        }
        Ok(())
    }

    pub fn state(&mut self) -> &mut dyn State {
        &mut self.saved
    }

    fn restore(&mut self, mode: Mode, guarantee: Guarantee) -> io::Result<()> {
        let saved = self.saved.get().clone();
        if let Some(other) = saved.as_ref().filter(|saved| saved.path != self.path) {
            log::warn!("what this run wrote so far is in {}", other.path.display());
        }
        let saved = saved.filter(|saved| saved.path == self.path);
        let mut own_from = None;
        match &saved {
            Some(saved) => own_from = self.undo(saved, guarantee)?,
            None if mode == Mode::Replace => {
                self.file.set_len(0)?;
                Claim::remove(&self.file);
            }
            None => {}
        }
        self.claim.to = self.file.metadata()?.len();
        self.claim.from = own_from.unwrap_or(self.claim.to);
        self.claim.write(&self.file);
        self.begin()?;
        self.save()
    }

    /// Cuts off what will be written again. Returns where this writer's own bytes start, if the
    /// file still ends in them.
    fn undo(&self, saved: &Saved, guarantee: Guarantee) -> io::Result<Option<u64>> {
        let (path, length) = (self.path.display(), self.file.metadata()?.len());
        if length < saved.length || self.tail(saved.length)? != saved.tail {
            log::warn!(
                "{path} was replaced or changed since the last checkpoint; the run adds to it, and \
                 does not write its earlier lines again"
            );
            return Ok(None);
        }
        let extra = length - saved.length;
        let (repeats, known) = match Claim::read(&self.file) {
            _ if extra == 0 => return Ok(None),
            Found::Claim(claim)
                if claim.writer == self.claim.writer
                    && claim.from <= saved.length
                    && length <= claim.to =>
            {
                (guarantee == Guarantee::ExactlyOnce || claim.suspended, true)
            }
            Found::Claim(claim)
                if claim.writer == self.claim.writer && claim.to <= saved.length =>
            {
                return Ok(None);
            }
            Found::Unknowable if guarantee == Guarantee::ExactlyOnce => (true, false),
            Found::Unknowable => return Ok(None),
            Found::Claim(_) | Found::Unclaimed => {
                log::warn!(
                    "something else has written to {path}, so the {extra} bytes from byte {} on \
                     are left alone; lines among them may be written again",
                    saved.length
                );
                return Ok(None);
            }
        };
        if !known {
            let aside = self.path.with_added_extension(format!("undone-{}", saved.length));
            let mut source = File::open(&self.path)?;
            io::Seek::seek(&mut source, io::SeekFrom::Start(saved.length))?;
            io::copy(&mut source, &mut open(&aside)?.0)?;
            log::warn!(
                "{path} is cut back to its last checkpoint; its file system cannot say who wrote \
                 the rest, which is kept in {}",
                aside.display()
            );
        }
        let keep = if repeats { saved.length } else { self.last_line_end(saved.length, length)? };
        self.file.set_len(keep)?;
        Ok(Some(saved.length))
    }

    /// Readies a file that others may have written for this writer's lines.
    fn begin(&mut self) -> io::Result<()> {
        let length = self.claim.to;
        if length == 0 {
            return self.write(&self.header.clone());
        }
        if let Some(header) = self.header.strip_suffix(b"\n") {
            let start = self.read(0, length.min(header.len() as u64 + 4))?;
            let rest = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start);
            if !matches!(rest.strip_prefix(header), Some([] | [b'\r' | b'\n', ..])) {
                return Err(io::Error::other(format!(
                    "its header is not `{}`; choose another path, or `mode = \"replace\"`",
                    String::from_utf8_lossy(header)
                )));
            }
        }
        if self.read(length - 1, length)? == b"\n" { Ok(()) } else { self.write(b"\n") }
    }

    /// Moves on to the file that is at the path now, if the old one was rotated or removed.
    fn notice_changes(&mut self) -> io::Result<()> {
        let length = match fs::metadata(&self.path) {
            Ok(now) if now.ino() == self.inode && now.len() == self.claim.to => return Ok(()),
            Ok(now) if now.ino() == self.inode => now.len(),
            _ => {
                self.sync()?;
                (self.file, self.inode) = open(&self.path)?;
                self.claim.to = u64::MAX;
                self.file.metadata()?.len()
            }
        };
        let grew = length > self.claim.to;
        (self.claim.from, self.claim.to) = (length, length);
        if !grew {
            return self.begin();
        }
        if self.durable && !std::mem::replace(&mut self.warned_of_others, true) {
            let path = self.path.display();
            log::warn!("something else also writes to {path}, so a crash may double lines in it");
        }
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let claim = Claim { to: self.claim.to + bytes.len() as u64, ..self.claim };
        claim.write(&self.file);
        self.changed = true;
        self.file.write_all(bytes)?;
        self.claim = claim;
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        if self.durable { self.file.sync_data() } else { Ok(()) }
    }

    fn save(&mut self) -> io::Result<()> {
        self.sync()?;
        // It is shorter if it was truncated since the last write.
        let length = self.claim.to.min(self.file.metadata()?.len());
        let saved = Saved { path: self.path.clone(), length, tail: self.tail(length)? };
        *self.saved.get_mut() = Some(saved);
        self.changed = false;
        Ok(())
    }

    fn read(&self, from: u64, to: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (to - from) as usize];
        let read = self.file.read_at(&mut bytes, from)?;
        bytes.truncate(read);
        Ok(bytes)
    }

    fn tail(&self, length: u64) -> io::Result<u32> {
        Ok(crc32fast::hash(&self.read(length.saturating_sub(BLOCK), length)?))
    }

    /// The end of the last whole line between two offsets, or else the first offset.
    fn last_line_end(&self, from: u64, mut to: u64) -> io::Result<u64> {
        while to > from {
            let start = to.saturating_sub(BLOCK).max(from);
            if let Some(at) = memchr::memrchr(b'\n', &self.read(start, to)?) {
                return Ok(start + at as u64 + 1);
            }
            to = start;
        }
        Ok(from)
    }
}

const BLOCK: u64 = 4096;

/// Returns the file and its inode. A new file's name is on disk before a checkpoint can rely on it.
fn open(path: &Path) -> io::Result<(File, u64)> {
    let is_new = !path.exists();
    let file = File::options().read(true).append(true).create(true).open(path)?;
    if is_new && let Ok(directory) = File::open(path.with_file_name(".")) {
        _ = directory.sync_all();
    }
    let inode = file.metadata()?.ino();
    Ok((file, inode))
}
