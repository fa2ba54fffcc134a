//! Follows files as they grow, appear and rotate.
//!
//! What is followed is a text, not a name or an inode. A rename is found by the inode. When the file
//! itself goes, by compression or truncation, the text is looked for in the files beside it by its
//! start, and by the bytes before the place that was reached.

mod listing;
mod tracked;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Partition, Positions, Progress};

use super::reader::Intake;
use super::{Config, Options, Start};
use listing::{FileId, Patterns, Sighting};
use tracked::{Place, Tracked};

/// The time between two looks at the disk. It grows with the number of files, so that looking takes
/// a small, fixed share of a core. Change notifications would miss network file systems.
const POLL: Duration = Duration::from_millis(50);
const POLL_PER_FILE: Duration = Duration::from_millis(1);
/// Past this many, files are closed whenever they have nothing to read.
const MAX_OPEN: usize = 256;
/// How many lost texts are remembered, in case a copy turns up late.
const MAX_LOST: usize = 256;

const PLACES: &str = "places";

pub struct Follow {
    patterns: Patterns,
    /// Oldest first.
    texts: Vec<Tracked>,
    /// The lost texts that were looked for, and not found.
    given_up: Vec<Tracked>,
    turn: usize,
    scanned: Timestamp,
    /// Keeps event time from ending while no file has a partition.
    placeholder: Partition,
    needs_placeholder: bool,
    unreadable: HashSet<PathBuf>,
    positions: Positions<Vec<Place>>,
}

impl Follow {
    pub fn open(config: &Config, options: &Options, context: &mut Context<'_>) -> Result<Self> {
        let mut positions = context.positions::<Vec<Place>>("followed")?;
        let saved = positions.get(PLACES).cloned();
        let first_start = saved.is_none().then_some(config.start);
        let (given_up, texts) =
            saved.into_iter().flatten().map(Tracked::restore).partition(|text| text.place().lost);
        let mut this = Self {
            patterns: Patterns(config.path.patterns()?),
            texts,
            given_up,
            turn: 0,
            scanned: Timestamp::MIN,
            placeholder: context.partition(),
            needs_placeholder: true,
            unreadable: HashSet::new(),
            positions,
        };
        this.scan(first_start, options);
        if this.texts.is_empty() {
            let patterns: Vec<_> = this.patterns.0.iter().map(glob::Pattern::as_str).collect();
            log::warn!("no file matches {} yet", patterns.join(" or "));
        }
        this.save();
        Ok(this)
    }

    pub fn read(&mut self, intake: &mut Intake, out: &mut SpoutOutput<'_>) -> Result<Next> {
        let (now, poll) = (out.now(), POLL.max(POLL_PER_FILE * self.texts.len() as u32));
        if !(self.scanned..self.scanned + poll).contains(&now) {
            self.scanned = now;
            self.scan(None, &intake.options);
            let crowded = self.is_crowded();
            self.texts.iter_mut().for_each(|text| text.tend(now, crowded));
        }
        while let Some(turn) = self.next_turn() {
            let text = &mut self.texts[turn];
            text.step(intake, out)?;
            if text.stranded {
                self.scan(None, &intake.options);
            } else if !text.behind && self.is_crowded() {
                self.texts[turn].tend(now, true);
            }
            if out.flow().should_return() {
                return Ok(Next::Ready);
            }
        }
        let wait = (self.scanned + poll).micros() - now.micros();
        Ok(Next::Idle(Duration::from_micros(wait.unsigned_abs())))
    }

    pub fn save(&mut self) {
        let places = self.given_up.iter().chain(&self.texts).map(Tracked::saved).collect();
        if self.positions.get(PLACES) != Some(&places) {
            self.positions.set(PLACES, places);
        }
    }

    pub fn state(&mut self) -> &mut dyn State {
        &mut self.positions
    }

    fn is_crowded(&self) -> bool {
        self.texts.iter().filter(|text| text.is_open()).count() > MAX_OPEN
    }

    /// Families with more to read take turns, and within one the oldest file goes first.
    fn next_turn(&mut self) -> Option<usize> {
        let (texts, crowded) = (&self.texts, self.is_crowded());
        let behind = |turn: &usize| texts[*turn].behind;
        let mut turns = (self.turn + 1..texts.len()).chain(0..texts.len()).filter(behind);
        let open = crowded.then(|| turns.clone().find(|&turn| texts[turn].is_open())).flatten();
        self.turn = open.or_else(|| turns.next())?;
        (0..=self.turn).filter(behind).find(|&turn| texts[turn].family == texts[self.turn].family)
    }

    /// Brings the texts up to date with the disk.
    fn scan(&mut self, first_start: Option<Start>, options: &Options) {
        let mut found = loop {
            // Copies are judged before the texts are checked. If an original goes in between, its
            // text is then known to be lost by the time that its copy is looked at.
            let known = self.known_files();
            let found = self.patterns.list().filter_map(Sighting::at);
            let found: Vec<_> =
                found.filter(|it| known.contains(&it.id()) || !it.is_copy()).collect();
            (0..self.texts.len()).for_each(|index| self.check(index));
            // Otherwise a file that passed as known holds another text now, and must be judged.
            if self.known_files() == known {
                break found;
            }
        };
        while let Some(index) = self.texts.iter().position(|text| text.stranded) {
            self.recover(index, options);
        }
        let mut known = self.known_files();
        found.retain(|found| known.insert(found.id()));
        found.sort_by_cached_key(Sighting::age);
        for found in found {
            let outcome = self.adopt(&found, first_start, options);
            self.report(&found.path, outcome);
        }
        self.assign_partitions();
        self.given_up.extend(self.texts.extract_if(.., |text| text.place().lost && !text.behind));
        self.given_up.drain(..self.given_up.len().saturating_sub(MAX_LOST));
    }

    fn known_files(&self) -> HashSet<FileId> {
        self.texts.iter().map(Tracked::place).filter(|it| !it.lost).map(|it| it.id).collect()
    }

    fn check(&mut self, index: usize) {
        let text = &mut self.texts[index];
        if text.place().lost {
            return;
        }
        let (path, outcome) = (text.place().path.clone(), text.check());
        if self.scanned == Timestamp::MIN || text.is_open() || text.place().path != path {
            text.rotated =
                text.unlinked && text.is_open() || self.patterns.is_rotated(&text.place().path);
        }
        self.report(&path, outcome);
    }

    /// Looks for a lost text among the files beside it that are named like it.
    fn recover(&mut self, index: usize, options: &Options) {
        let family = self.texts[index].family.clone();
        let stem = family.file_prefix().unwrap_or_default().to_string_lossy();
        let path = self.texts[index].place().path.clone();
        let known = self.known_files();
        let is_free = |found: &Sighting| !known.contains(&found.id()) && !found.is_copy();
        let mut candidates: Vec<_> =
            listing::neighbours(&path, |name| name.starts_with(&*stem)).filter(is_free).collect();
        candidates.sort_by_cached_key(Sighting::age);
        let text = &mut self.texts[index];
        let recovered = candidates.iter().any(|found| {
            let rotated = self.patterns.is_rotated(&found.path);
            let Ok(file) = listing::open(&found.path, found.id()) else { return false };
            listing::head(&file).is_ok_and(|head| text.resembles(found, &head, rotated))
                && text.continue_in(found, &file, rotated, options)
        });
        if !recovered {
            text.give_up();
        }
    }

    /// Takes in a file that no text is in.
    fn adopt(
        &mut self,
        found: &Sighting,
        first_start: Option<Start>,
        options: &Options,
    ) -> io::Result<()> {
        let file = listing::open(&found.path, found.id())?;
        let (head, rotated) = (listing::head(&file)?, self.patterns.is_rotated(&found.path));
        let resembles = |text: &Tracked| text.resembles(found, &head, rotated);
        // It may turn out to be a copy, or is a copy of a file that is on its way out.
        let packed = found.path.with_added_extension("gz");
        let is_leaving = |text: &&Tracked| {
            if text.place().lost {
                text.behind
            } else {
                text.unlinked || text.place().path == packed
            }
        };
        if rotated && head.is_empty() || self.texts.iter().filter(is_leaving).any(resembles) {
            return Ok(());
        }
        let continued = self
            .given_up
            .iter_mut()
            .rposition(|text| resembles(text) && text.continue_in(found, &file, rotated, options));
        if let Some(index) = continued {
            self.texts.push(self.given_up.remove(index));
            return Ok(());
        }
        let mut text = Tracked::new(found, file, &head);
        text.rotated = rotated;
        // What was rotated away before the first start was not asked for.
        if first_start
            .is_some_and(|start| start == Start::End || !self.patterns.matches(&found.path))
        {
            text.skip_to_end(found, options)?;
        }
        if self.is_crowded() {
            text.put_aside();
        }
        self.texts.push(text);
        Ok(())
    }

    /// Event time waits for a file until it is both rotated and closed.
    fn assign_partitions(&mut self) {
        let counts =
            |text: &Tracked| text.behind || !text.place().lost && (text.is_open() || !text.rotated);
        for text in self.texts.iter_mut().filter(|text| counts(text)) {
            text.partition.get_or_insert_with(|| self.placeholder.sibling());
            text.report_progress();
        }
        let needed = !self.texts.iter().any(counts);
        if needed && !self.needs_placeholder {
            self.placeholder = self.placeholder.sibling();
        }
        self.needs_placeholder = needed;
        self.placeholder.report(if needed { Progress::CaughtUp } else { Progress::Finished });
        self.texts.iter_mut().filter(|text| !counts(text)).for_each(|text| text.partition = None);
    }

    /// Warns once of a file that cannot be read. It is tried again at each scan.
    fn report(&mut self, path: &Path, outcome: io::Result<()>) {
        match outcome {
            Ok(()) => _ = self.unreadable.remove(path),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => {
                if self.unreadable.insert(path.into()) {
                    log::warn!("cannot read {}: {error}", path.display());
                }
            }
        }
    }
}
