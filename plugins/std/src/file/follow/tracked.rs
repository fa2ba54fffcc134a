//! One followed text, through whatever names and files it passes.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Partition, Progress};
use serde::{Deserialize, Serialize};

use super::listing::{self, FileId, HEAD, Sighting, Version};
use crate::file::Options;
use crate::file::decode::{self, MAGIC_BYTES, Raw, TRUNCATED};
use crate::file::lines::{Cursor, Lines};
use crate::file::reader::{Intake, Reader, Step};

/// How long a rotated file must be silent before its writer is taken to have left it.
const LINGER: Duration = Duration::from_secs(5);

/// What is saved of a followed text.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub path: PathBuf,
    pub id: FileId,
    /// Whether that file is gone or holds another text now. A copy may yet turn up.
    pub lost: bool,
    /// The length and checksum of its start.
    head: (usize, u32),
    cursor: Cursor,
    /// The file's version when all of it was emitted. `None` while there is more.
    read_at: Option<Version>,
}

pub struct Tracked {
    place: Place,
    /// Files of one family are read oldest first.
    pub family: PathBuf,
    pub rotated: bool,
    /// Whether it is open but has no name that could be found.
    pub unlinked: bool,
    pub behind: bool,
    /// Whether it has just lost its file, and no copy has been looked for yet.
    pub stranded: bool,
    pub partition: Option<Partition>,
    file: Option<Arc<File>>,
    reader: Option<Reader>,
    /// The file's version when it was last checked, and since when it has been silent.
    checked: Option<Version>,
    silent_since: Option<Timestamp>,
}

impl Tracked {
    pub fn restore(place: Place) -> Self {
        Self {
            family: listing::live_path(&place.path).unwrap_or_else(|| place.path.clone()),
            place,
            rotated: false,
            unlinked: false,
            behind: false,
            stranded: false,
            partition: None,
            file: None,
            reader: None,
            checked: None,
            silent_since: None,
        }
    }

    pub fn new(found: &Sighting, file: Arc<File>, head: &[u8]) -> Self {
        let (path, id, head) =
            (found.path.clone(), found.id(), (head.len(), crc32fast::hash(head)));
        let place = Place { path, id, lost: false, head, cursor: Cursor::default(), read_at: None };
        Self { file: Some(file), behind: true, ..Self::restore(place) }
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    pub fn saved(&self) -> Place {
        let cursor = self.reader.as_ref().map_or(self.place.cursor, Reader::cursor);
        Place { cursor, ..self.place.clone() }
    }

    pub fn is_open(&self) -> bool {
        self.file.is_some()
    }

    /// Closes a file that has no reader yet, until its turn comes.
    pub fn put_aside(&mut self) {
        if self.reader.is_none() {
            self.file = None;
        }
    }

    /// Passes over the whole lines that are there now.
    pub fn skip_to_end(&mut self, found: &Sighting, options: &Options) -> io::Result<()> {
        let (version, file) = (Version::of(&found.metadata), Raw::finished(self.file()?));
        if listing::is_packed(&found.path) {
            (self.place.cursor, self.place.read_at) = (Cursor::END, Some(version));
            return Ok(());
        }
        let (_, is_raw) = decode::text(file.clone(), options.encoding)?;
        let from =
            if is_raw { version.size.saturating_sub(options.max_line as u64 + 4096) } else { 0 };
        let mut lines =
            Lines::new(decode::text_from(file, from, options.encoding)?, from, usize::MAX >> 1);
        while lines.fill()? {
            _ = lines.drain(|_| std::ops::ControlFlow::Continue(()));
        }
        self.place.cursor = lines.cursor();
        if self.rotated {
            self.place.read_at = Some(version);
        }
        Ok(())
    }

    /// Finds its file under whatever name it has now, and sees whether there is more in it.
    pub fn check(&mut self) -> io::Result<()> {
        let Place { path, id, .. } = &self.place;
        let is_own = |found: &Sighting| found.id() == *id;
        let mut found = Sighting::at(path.clone()).filter(is_own);
        if found.is_none() && !self.unlinked {
            found = listing::neighbours(path, |_| true).find(is_own);
        }
        self.unlinked = found.is_none();
        let version = match (found, &self.file) {
            (Some(found), _) => {
                self.move_to(found.path);
                Version::of(&found.metadata)
            }
            (None, Some(file)) => Version::of(&file.metadata()?),
            (None, None) => {
                self.lose();
                return Ok(());
            }
        };
        if self.checked == Some(version) {
            return Ok(());
        }
        if self.place.read_at != Some(version) {
            let shrank = self.checked.is_some_and(|checked| version.size < checked.size);
            if shrank || !self.extend_head()? {
                self.lose();
                return Ok(());
            }
            (self.place.read_at, self.behind, self.silent_since) = (None, true, None);
        }
        self.checked = Some(version);
        Ok(())
    }

    /// Whether a file with this start may hold the same text.
    pub fn resembles(&self, found: &Sighting, head: &[u8], rotated: bool) -> bool {
        // A short start, such as a header alone, says too little about a file with a live name.
        let (length, same_inode) = (self.place.head.0, found.id().inode == self.place.id.inode);
        let telling = length == HEAD || rotated || same_inode && found.id() != self.place.id;
        length > 0 && telling && self.starts_as(head)
    }

    /// Goes on in another file, if that holds the text up to here or is an earlier copy of it.
    pub fn continue_in(
        &mut self,
        found: &Sighting,
        file: &Arc<File>,
        rotated: bool,
        options: &Options,
    ) -> bool {
        let (name, cursor) = (found.path.display().to_string(), self.saved().cursor);
        let reader = match Reader::resume(name, Raw::followed(file.clone()), cursor, options) {
            Ok(Some(reader)) => Some(reader),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && rotated => None,
            _ => return false,
        };
        let read_at = reader.is_none().then(|| Version::of(&found.metadata));
        let (path, id) = (found.path.clone(), found.id());
        let place = Place { path, id, lost: false, cursor, read_at, ..self.place.clone() };
        let (file, behind) = (reader.is_some().then(|| file.clone()), reader.is_some());
        let partition = self.partition.take();
        *self = Self { file, reader, rotated, behind, partition, ..Self::restore(place) };
        true
    }

    /// Follows the loss of its file, once no copy was found.
    pub fn give_up(&mut self) {
        let was_unwatched = self.checked.is_none() && !self.rotated;
        let was_behind = self.place.read_at.is_none() && self.silent_since.is_none();
        if self.place.head.0 > 0 && (was_unwatched || was_behind) {
            log::warn!(
                "{} was removed or truncated, and no copy was found: anything past byte {} is lost",
                self.place.path.display(),
                self.saved().cursor.offset
            );
        }
        self.stranded = false;
        self.behind = self.reader.as_mut().map(Reader::finish).is_some();
    }

    /// Emits a block of lines, or notes that there are none.
    pub fn step(&mut self, intake: &mut Intake, out: &mut SpoutOutput<'_>) -> Result {
        self.report_progress();
        if let Some(partition) = &self.partition {
            out.read_from(partition);
        }
        match self.try_step(intake, out) {
            Ok(Step::More) => return Ok(()),
            Ok(Step::Waiting) => {
                self.silent_since.get_or_insert(out.now());
                if !self.reader.as_ref().is_some_and(Reader::holds_text) {
                    self.place.read_at = self.checked;
                }
            }
            Ok(Step::Ended) => self.close(),
            Err(error) if error.kind() == TRUNCATED => self.lose(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => self.checked = None,
            Err(error) => {
                intake.report_corrupt(self.place.path.display(), error)?;
                self.close();
                self.place.cursor = Cursor::END;
            }
        }
        self.behind = false;
        if !self.stranded {
            self.report_progress();
        }
        Ok(())
    }

    pub fn report_progress(&mut self) {
        if let Some(partition) = &mut self.partition {
            partition.report(if self.behind { Progress::Behind } else { Progress::CaughtUp });
        }
    }

    /// Does what waits for silence: ends the last record, and closes a file that is rotated or one
    /// too many.
    pub fn tend(&mut self, now: Timestamp, crowded: bool) {
        let Some(since) = self.silent_since.filter(|_| !self.behind && !self.place.lost) else {
            return;
        };
        let is_over = self.rotated && now >= since + LINGER;
        match &mut self.reader {
            Some(reader) if is_over && reader.holds_text() => {
                reader.finish();
                self.behind = true;
            }
            Some(reader) if reader.holds_record() => self.behind = true,
            Some(reader) if reader.holds_text() => {}
            _ if is_over || crowded => self.close(),
            _ => {}
        }
    }

    fn try_step(&mut self, intake: &mut Intake, out: &mut SpoutOutput<'_>) -> io::Result<Step> {
        if self.reader.is_none() {
            let file = self.file()?;
            let cursor = self.place.cursor;
            let size = file.metadata()?.len();
            if cursor == Cursor::END || size < MAGIC_BYTES && cursor.offset == 0 {
                return Ok(Step::Waiting);
            }
            if !self.extend_head()? {
                return Err(TRUNCATED.into());
            }
            let name = self.place.path.display().to_string();
            self.reader = match Reader::resume(name, Raw::followed(file), cursor, &intake.options) {
                Ok(Some(reader)) => Some(reader),
                // It is shorter than the cursor: a copy that is still being made, or a new text.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock && self.rotated => None,
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                _ => return Err(TRUNCATED.into()),
            };
        }
        self.reader.as_mut().map_or(Ok(Step::Waiting), |reader| reader.step(intake, out))
    }

    fn file(&mut self) -> io::Result<Arc<File>> {
        match &self.file {
            Some(file) => Ok(file.clone()),
            None => Ok(self.file.insert(listing::open(&self.place.path, self.place.id)?).clone()),
        }
    }

    /// Takes in more of the file's start, and says whether that is still this text's.
    fn extend_head(&mut self) -> io::Result<bool> {
        let head = listing::head(&self.file()?)?;
        let is_same = self.starts_as(&head);
        if is_same {
            self.place.head = (head.len(), crc32fast::hash(&head));
        }
        Ok(is_same)
    }

    fn starts_as(&self, head: &[u8]) -> bool {
        let (length, checksum) = self.place.head;
        head.get(..length).is_some_and(|head| crc32fast::hash(head) == checksum)
    }

    fn move_to(&mut self, path: PathBuf) {
        if path != self.place.path {
            if let Some(reader) = &mut self.reader {
                reader.name = path.display().to_string();
            }
            self.place.path = path;
        }
    }

    fn close(&mut self) {
        self.place = Place { read_at: self.checked, ..self.saved() };
        (self.file, self.reader, self.silent_since) = (None, None, None);
    }

    /// What it has read stays, to be emitted if no copy turns up.
    fn lose(&mut self) {
        (self.place.lost, self.stranded, self.file, self.behind) = (true, true, None, false);
    }
}
