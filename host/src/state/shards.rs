//! Managed state on disk: for each component, a fixed number of logs of changes, split by key.
//!
//! A checkpoint appends what changed. A log that may be half dead is rewritten with only its live
//! entries, a few logs at a time, so the cost of a checkpoint follows its changes and the disk
//! follows the state.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use foldhash::HashMap;
use gale_plugin_api::hosting::{Change, Scope, Sections, Snapshot};
use redb::{ReadTransaction, ReadableTable, Table, TableDefinition, WriteTransaction};

use super::share::{Owners, Shares, malformed};
use crate::plan::Component;

const SHARDS: usize = 64;

/// redb rounds a value's room up to a power of two, and this leaves some for its key and framing.
const PIECE_BYTES: usize = (64 << 10) - 512;

/// A log this short takes one page, whatever it holds.
const SMALL_LOG_BYTES: u64 = 3 << 10;

/// How much a checkpoint may compact, as a multiple of what it appends. Keeping up takes 2.
const COMPACTION_PACE: u64 = 4;

type ShardKey = (&'static str, u8);
type PieceKey = (&'static str, u8, u64);
type Piece = (u32, &'static [u8]);

/// Component and shard, to its [`Tally`].
const TALLIES: TableDefinition<ShardKey, [u64; 5]> = TableDefinition::new("shards");
/// Component, shard and offset, to a CRC-32 and that piece of the log.
const PIECES: TableDefinition<PieceKey, Piece> = TableDefinition::new("logs");

/// A log's size now, and when it was last compacted.
#[derive(Clone, Copy, Default)]
struct Tally {
    bytes: u64,
    changes: u64,
    removals: u64,
    live_bytes: u64,
    live_entries: u64,
}

impl Tally {
    fn from_stored([bytes, changes, removals, live_bytes, live_entries]: [u64; 5]) -> Self {
        Self { bytes, changes, removals, live_bytes, live_entries }
    }

    fn stored(self) -> [u64; 5] {
        [self.bytes, self.changes, self.removals, self.live_bytes, self.live_entries]
    }

    /// Above 2, half of the log may be dead. Only an index of every key could tell for sure.
    /// Entries count as well as bytes, since a short change can kill a long value.
    fn growth(self) -> f64 {
        let by_bytes = self.bytes as f64 / self.live_bytes.max(1) as f64;
        by_bytes.max((self.changes + self.removals) as f64 / self.live_entries.max(1) as f64)
    }
}

/// Changes on their way to the end of one log.
#[derive(Clone, Default)]
struct Tail {
    snapshot: Snapshot,
    changes: u64,
    removals: u64,
}

impl Tail {
    fn push(&mut self, change: Change<'_>) {
        self.snapshot.push(change);
        self.changes += 1;
        self.removals += u64::from(change.value.is_empty());
    }
}

/// One component's changes in a checkpoint, split by shard.
pub struct Split<'a> {
    component: &'a Component,
    tails: Vec<Tail>,
}

impl<'a> Split<'a> {
    pub fn new(component: &'a Component) -> Self {
        Self { component, tails: vec![Tail::default(); SHARDS] }
    }

    pub fn changes(&self) -> u64 {
        self.tails.iter().map(|tail| tail.changes).sum()
    }

    /// Adds the changes of the task with this index.
    pub fn add(&mut self, task: usize, snapshot: &[u8]) -> Result<()> {
        let mut owners = Owners::new(self.component);
        for section in Sections::new(snapshot) {
            let section = section.map_err(|error| malformed(self.component, error))?;
            let mut begun = [false; SHARDS];
            for change in section.changes {
                let change = change.map_err(|error| malformed(self.component, error))?;
                owners.check(&section, change.key, task)?;
                let shard = crc32fast::hash(change.key) as usize % SHARDS;
                if !std::mem::replace(&mut begun[shard], true) {
                    self.tails[shard].snapshot.begin(section.scope, section.name);
                }
                self.tails[shard].push(change);
            }
        }
        Ok(())
    }
}

/// The logs, within one write transaction.
pub struct Shards<'a> {
    tallies: Table<'a, ShardKey, [u64; 5]>,
    pieces: Table<'a, PieceKey, Piece>,
    /// What this transaction has appended.
    appended: Tally,
}

impl<'a> Shards<'a> {
    pub fn open(transaction: &'a WriteTransaction) -> Result<Self> {
        let (tallies, pieces) = (transaction.open_table(TALLIES)?, transaction.open_table(PIECES)?);
        Ok(Self { tallies, pieces, appended: Tally::default() })
    }

    pub fn append(&mut self, split: Split<'_>) -> Result<()> {
        let name = split.component.name.as_str();
        for (shard, tail) in (0..).zip(split.tails).filter(|(_, tail)| tail.changes > 0) {
            let before = self.tallies.get((name, shard))?.map(|it| Tally::from_stored(it.value()));
            let before = before.unwrap_or_default();
            let after = self.extend(name, shard, before, tail)?;
            self.tallies.insert((name, shard), after.stored())?;
            self.appended.bytes += after.bytes - before.bytes;
            self.appended.changes += after.changes - before.changes;
        }
        Ok(())
    }

    fn extend(&mut self, name: &str, shard: u8, mut tally: Tally, tail: Tail) -> Result<Tally> {
        for piece in tail.snapshot.into_bytes().chunks(PIECE_BYTES) {
            self.pieces.insert((name, shard, tally.bytes), (crc32fast::hash(piece), piece))?;
            tally.bytes += piece.len() as u64;
        }
        tally.changes += tail.changes;
        tally.removals += tail.removals;
        Ok(tally)
    }

    /// Drops the state of every component but those to `keep`.
    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) -> Result<()> {
        let dropped = self.list()?.into_iter().filter(|(name, ..)| !keep(name));
        dropped.into_iter().try_for_each(|(name, shard, _)| self.remove(&name, shard))
    }

    fn remove(&mut self, name: &str, shard: u8) -> Result<()> {
        self.tallies.remove((name, shard))?;
        Ok(self.pieces.retain_in((name, shard, 0)..=(name, shard, u64::MAX), |_, _| false)?)
    }

    fn list(&self) -> Result<Vec<(String, u8, Tally)>> {
        let rows = self.tallies.iter()?.map(|row| {
            let (key, tally) = row?;
            Ok((key.value().0.to_owned(), key.value().1, Tally::from_stored(tally.value())))
        });
        rows.collect()
    }

    /// Compacts the logs that need it most, and returns the size of all. Logs fill at the same
    /// rate, so without a budget one checkpoint would rewrite the whole state.
    pub fn compact(&mut self) -> Result<u64> {
        let mut logs = self.list()?;
        logs.sort_by(|a, b| b.2.growth().total_cmp(&a.2.growth()));
        let (mut spent, mut total) = (Tally::default(), 0);
        for (name, shard, mut tally) in logs {
            let can_afford = spent.bytes <= self.appended.bytes * COMPACTION_PACE
                || spent.changes <= self.appended.changes * COMPACTION_PACE;
            if can_afford && tally.bytes > SMALL_LOG_BYTES && tally.growth() > 2.0 {
                spent.bytes += tally.bytes;
                spent.changes += tally.changes;
                tally = self.rewrite(&name, shard, tally)?;
            }
            total += tally.bytes;
        }
        Ok(total)
    }

    fn rewrite(&mut self, name: &str, shard: u8, tally: Tally) -> Result<Tally> {
        let log = read_log(&self.pieces, name, shard, tally)?;
        let live = live_entries(&log).map_err(|error| anyhow!("`{name}` has {error}"))?;
        self.remove(name, shard)?;
        let mut tally = self.extend(name, shard, Tally::default(), live)?;
        (tally.live_bytes, tally.live_entries) = (tally.bytes, tally.changes);
        self.tallies.insert((name, shard), tally.stored())?;
        Ok(tally)
    }
}

fn live_entries(log: &[u8]) -> gale_plugin_api::Result<Tail> {
    let mut states = BTreeMap::<(Scope, &str), HashMap<&[u8], &[u8]>>::new();
    for section in Sections::new(log) {
        let section = section?;
        let entries = states.entry((section.scope, section.name)).or_default();
        for change in section.changes {
            let Change { key, value } = change?;
            if value.is_empty() {
                entries.remove(key)
            } else {
                entries.insert(key, value)
            };
        }
    }
    let mut live = Tail::default();
    for ((scope, name), entries) in states.into_iter().filter(|(_, entries)| !entries.is_empty()) {
        live.snapshot.begin(scope, name);
        entries.into_iter().for_each(|(key, value)| live.push(Change { key, value }));
    }
    Ok(live)
}

fn read_log(
    pieces: &impl ReadableTable<PieceKey, Piece>,
    name: &str,
    shard: u8,
    tally: Tally,
) -> Result<Vec<u8>> {
    let mut log = Vec::new();
    for row in pieces.range((name, shard, 0)..=(name, shard, u64::MAX))? {
        let stored = row?.1;
        let (checksum, piece) = stored.value();
        ensure!(crc32fast::hash(piece) == checksum, "the state of `{name}` fails its checksum");
        log.extend_from_slice(piece);
    }
    ensure!(log.len() as u64 == tally.bytes, "a part of the state of `{name}` is missing");
    Ok(log)
}

/// A component's state, as a snapshot for each of its tasks.
pub fn load(transaction: &ReadTransaction, component: &Component) -> Result<Vec<Vec<u8>>> {
    let (tallies, pieces) = (transaction.open_table(TALLIES)?, transaction.open_table(PIECES)?);
    let name = component.name.as_str();
    let mut shares = Shares::new(component);
    for row in tallies.range((name, 0)..=(name, u8::MAX))? {
        let (key, tally) = row?;
        let log = read_log(&pieces, name, key.value().1, Tally::from_stored(tally.value()))?;
        shares.add(&log)?;
    }
    Ok(shares.finish())
}
