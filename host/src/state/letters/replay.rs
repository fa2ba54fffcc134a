//! Taking letters out of the file, while runs may be adding others.

use std::fs::{self, File};
use std::io::{self, Read, Write};

use anyhow::{Context, Result};

use super::{DeadLetters, line};
use crate::state::Letter;
use crate::state::files::{self, Claim};

/// A letter as it stands in the file.
pub struct Filed {
    /// Its line's number, from 1.
    pub number: usize,
    /// The letter.
    pub letter: Letter,
    line: Vec<u8>,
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
            Ok(Filed { number, letter, line: line.into() })
        });
        letters.collect()
    }

    /// Replaces the file, in one step, with one that lacks these letters.
    pub fn remove(self, done: &[Filed]) -> Result<()> {
        let mut counts = foldhash::HashMap::<&[u8], usize>::default();
        done.iter().for_each(|filed| *counts.entry(&filed.line).or_default() += 1);
        self.letters.change(|file| {
            let (contents, mut kept) = (contents(file)?, Vec::new());
            for line in lines(&contents).filter(|line| !line.is_empty()) {
                match counts.get_mut(line) {
                    Some(count @ 1..) => *count -= 1,
                    _ => kept.extend([line, b"\n"]),
                }
            }
            let path = self.letters.path.canonicalize()?;
            let draft = path.with_added_extension("new");
            files::remove_if_present(&draft)?;
            let mut replacement = files::open_private(&draft)?;
            replacement.set_permissions(file.metadata()?.permissions())?;
            replacement.write_all(&kept.concat())?;
            replacement.sync_all()?;
            fs::rename(draft, &path)?;
            files::sync_name(&path)
        })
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
