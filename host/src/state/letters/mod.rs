//! The file of tuples that were given up on: JSON Lines, shared by every run of a topology.

mod line;
mod replay;
mod value;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Letter, files};
use crate::plan::Plan;

pub(super) use line::render;
pub use replay::{Filed, Mark, Withdrawal};

/// A file of dead letters. It is created when the first one comes.
pub struct DeadLetters {
    path: PathBuf,
}

impl DeadLetters {
    /// The letters in this file.
    pub fn new(path: PathBuf) -> Self {
        Self { path }
    }

    /// Where they go in a topology's [directory](super::directory), unless it says otherwise.
    pub fn default_path(directory: &Path) -> PathBuf {
        directory.join("dead-letters.jsonl")
    }

    /// Where this plan's go.
    pub fn path_for(plan: &Plan, directory: &Path) -> PathBuf {
        plan.settings.dead_letters.clone().unwrap_or_else(|| Self::default_path(directory))
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds letters, and returns once they are on disk.
    pub fn append(&self, letters: &[Letter]) -> Result<()> {
        self.append_lines(&letters.iter().map(render).collect::<Vec<_>>())
    }

    pub(super) fn append_lines(&self, lines: &[String]) -> Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        self.change(|file| self.write(file, lines.iter()))
    }

    /// Adds those of the lines that an interrupted append did not get to.
    pub(super) fn append_missing(&self, lines: &[String]) -> Result<()> {
        self.change(|file| {
            let mut missing: HashSet<_> = lines.iter().map(|it| line::id(it.as_bytes())).collect();
            if file.metadata()?.is_file() {
                file.rewind()?;
                for present in BufReader::new(&*file).split(b'\n') {
                    missing.remove(&line::id(&present?));
                }
            }
            self.write(file, lines.iter().filter(|it| missing.contains(&line::id(it.as_bytes()))))
        })
    }

    /// Runs `change` on the file, locked against other threads and processes.
    fn change<T>(&self, change: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        let changed = files::open_locked(&self.path, File::lock).and_then(|mut file| {
            mend_last_line(&file)?;
            change(&mut file)
        });
        changed.with_context(|| format!("cannot write dead letters to {}", self.path.display()))
    }

    fn write<'a>(
        &self,
        file: &mut File,
        lines: impl Iterator<Item = &'a String>,
    ) -> io::Result<()> {
        let text: String = lines.flat_map(|line| [line, "\n"]).collect();
        // A device or a pipe, such as /dev/stderr, has no end to seek and nothing to sync.
        if !file.metadata()?.is_file() {
            return file.write_all(text.as_bytes());
        }
        let was_empty = file.seek(SeekFrom::End(0))? == 0;
        file.write_all(text.as_bytes())?;
        file.sync_data()?;
        if was_empty { files::sync_name(&self.path) } else { Ok(()) }
    }
}

/// Cuts off a letter that a crash left half written, which its source will bring again. Any other
/// last line that lacks its end, as after an edit, gets one.
fn mend_last_line(file: &File) -> io::Result<()> {
    let len = file.metadata()?.len();
    let mut reach = 1;
    let last = loop {
        let mut tail = vec![0; reach.min(len) as usize];
        file.read_exact_at(&mut tail, len.saturating_sub(reach))?;
        match tail.iter().rposition(|&byte| byte == b'\n') {
            Some(end) => break tail.split_off(end + 1),
            None if reach >= len => break tail,
            None => reach *= 16,
        }
    };
    if last.is_empty() {
        Ok(())
    } else if line::is_torn(&last) {
        file.set_len(len - last.len() as u64)
    } else {
        file.write_all_at(b"\n", len)
    }
}
