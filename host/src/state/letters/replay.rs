//! Taking letters out of the file, while runs may be adding others.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::{DeadLetters, line};
use crate::state::Letter;
use crate::state::files::{self, Claim};

/// Tells one line of the file from all others.
pub type Mark = [u8; 32];

fn mark(line: &[u8]) -> Mark {
    Sha256::digest(line).into()
}

/// A letter as it stands in the file.
#[derive(Clone)]
pub struct Filed {
    /// Its line's number, from 1.
    pub number: usize,
    /// The letter.
    pub letter: Letter,
    /// Which line it is, wherever that has moved.
    pub mark: Mark,
}

/// The sole right to take letters out of a file, so that none is fed in twice at once.
pub struct Withdrawal<'a> {
    letters: &'a DeadLetters,
    _claim: Claim,
}

impl DeadLetters {
    /// Begins to take letters out, unless another process is doing so.
    pub fn withdraw(&self) -> Result<Withdrawal<'_>> {
        let path = self.path.display();
        let claim = Claim::take(&self.path).with_context(|| format!("cannot lock {path}"))?;
        let claim = claim.with_context(|| format!("another replay is working on {path}"))?;
        Ok(Withdrawal { letters: self, _claim: claim })
    }

    /// Drops those of these letters that have left the file.
    pub fn keep_filed(&self, letters: &mut Vec<Filed>) -> Result<()> {
        let present: HashSet<Mark> = lines(&self.change(contents)?).map(mark).collect();
        letters.retain(|filed| present.contains(&filed.mark));
        Ok(())
    }

    /// Replaces the file, in one step, with one that lacks these letters.
    pub fn remove(&self, marks: &[Mark]) -> Result<()> {
        if marks.is_empty() {
            return Ok(());
        }
        let marks: HashSet<&Mark> = marks.iter().collect();
        self.change(|file| {
            let contents = contents(file)?;
            let kept = lines(&contents).filter(|it| !it.is_empty() && !marks.contains(&mark(it)));
            let kept = kept.flat_map(|line| [line, b"\n"]).collect::<Vec<_>>().concat();
            let path = self.path.canonicalize()?;
            let draft = path.with_added_extension("new");
            files::remove_if_present(&draft)?;
            let mut replacement = files::open_private(&draft)?;
            replacement.set_permissions(file.metadata()?.permissions())?;
            replacement.write_all(&kept)?;
            replacement.sync_all()?;
            fs::rename(draft, &path)?;
            files::sync_name(&path)
        })
    }
}

impl Withdrawal<'_> {
    /// Every letter in the file. A line that is not one is an error.
    pub fn read(&self) -> Result<Vec<Filed>> {
        let contents = self.letters.change(contents)?;
        let filled = (1..).zip(lines(&contents)).filter(|(_, line)| !line.is_empty());
        let letters = filled.map(|(number, line)| {
            let path = self.letters.path.display();
            let letter = line::parse(line).with_context(|| {
                format!("{path}:{number} is not a dead letter; mend or remove that line")
            })?;
            Ok(Filed { number, letter, mark: mark(line) })
        });
        letters.collect()
    }
}

fn contents(file: &mut File) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    file.read_to_end(&mut contents)?;
    Ok(contents)
}

/// People edit the file, and their editors add byte order marks and carriage returns.
fn lines(contents: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = contents.strip_prefix("\u{feff}".as_bytes()).unwrap_or(contents);
    text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii)
}
