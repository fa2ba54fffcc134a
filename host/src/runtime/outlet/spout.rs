//! A spout's side of the outlet: its new roots, the callbacks that it is owed, and its markers.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use gale_plugin_api::hosting::Emitted;
use gale_plugin_api::{Error, Progress, Source, Tracking, abi};

use super::stopwatch::{Laps, Stopwatch};
use super::{Fate, Outlet};
use crate::runtime::backoff::backoff;
use crate::runtime::flow::{Marker, Partitions, Root};
use crate::runtime::shared::{Passed, Report};
use crate::state::Letter;

/// The failed ids whose attempts are remembered. A spout that never replays would grow them for ever.
const MAX_FAILED_IDS: usize = 1 << 20;
/// A spout pauses here, well before its ledger is full.
const MAX_IN_FLIGHT: usize = Root::MAX_SLOTS / 4;

/// Spout tuples that are done.
#[derive(Default)]
pub struct Acks {
    pub count: usize,
    ids: Vec<u64>,
    pub laps: Laps,
}

pub struct SpoutBook {
    /// The markers that the coordinator has asked for.
    pub cuts: VecDeque<Marker>,
    /// The current transaction, and the tuples emitted in it.
    pub transaction: u64,
    pub emitted: usize,
    /// How far the spout is, by what `next_tuple` last said.
    pub progress: Progress,
    /// Whether `next_tuple` has said anything yet.
    pub has_answered: bool,
    pub partitions: BTreeMap<u32, Progress>,
    own_partition: u32,
    /// Done in the current transaction.
    pub(super) done: Acks,
    pub(super) stopwatch: Stopwatch,
    /// Done in these transactions, which are not committed yet.
    uncommitted: VecDeque<(u64, Acks)>,
    acks_due: Vec<u64>,
    /// By when they are due.
    fails_due: BTreeMap<Instant, Vec<u64>>,
    attempts: foldhash::HashMap<u64, u32>,
    /// Whether it has ever emitted an id, and so cares when its tuples are done.
    pub has_ids: bool,
    asked_for_checkpoint: bool,
}

impl SpoutBook {
    pub(super) fn new(own_partition: u32) -> Self {
        Self {
            cuts: VecDeque::new(),
            transaction: 0,
            emitted: 0,
            progress: Progress::Behind,
            has_answered: false,
            partitions: BTreeMap::new(),
            own_partition,
            done: Acks::default(),
            stopwatch: Stopwatch::default(),
            uncommitted: VecDeque::new(),
            acks_due: Vec::new(),
            fails_due: BTreeMap::new(),
            attempts: foldhash::HashMap::default(),
            has_ids: false,
            asked_for_checkpoint: false,
        }
    }

    #[inline]
    pub(super) fn settle(&mut self, fate: &Fate) {
        self.done.count += match *fate {
            Fate::Silent(tuples) => tuples as usize,
            Fate::Failed => 0,
            _ => 1,
        };
        if let Fate::Receipt(id) | Fate::Replay(id) = *fate {
            self.done.ids.push(id);
            if !self.attempts.is_empty() {
                self.attempts.remove(&id);
            }
        }
    }

    pub fn take_acks(&mut self) -> Vec<u64> {
        std::mem::take(&mut self.acks_due)
    }

    /// The fails that are due, or all of them. Taking any makes a finished spout unfinished.
    pub fn take_fails(&mut self, now: Option<Instant>) -> Vec<u64> {
        let mut ids = Vec::new();
        while let Some(first) =
            self.fails_due.first_entry().filter(|first| now.is_none_or(|now| *first.key() <= now))
        {
            ids.extend(first.remove());
            self.progress = Progress::Behind;
        }
        ids
    }

    pub fn next_fail_due(&self) -> Option<Instant> {
        self.fails_due.keys().next().copied()
    }

    pub fn is_exhausted(&self) -> bool {
        self.progress == Progress::Finished && self.fails_due.is_empty()
    }

    /// Whether it is known to have more input.
    pub fn goes_on(&self) -> bool {
        self.has_answered && !self.is_exhausted()
    }

    fn unfinished_partitions(&self) -> Vec<(u32, Progress)> {
        match self.progress {
            Progress::Finished => Vec::new(),
            progress if self.partitions.is_empty() => vec![(self.own_partition, progress)],
            _ => self.partitions.iter().map(|(&number, &progress)| (number, progress)).collect(),
        }
    }
}

/// The fate of the rows with this origin and these ids. Only silent ones come several at a time.
fn fate(origin: u32, ids: &[u64]) -> Option<Fate> {
    match Tracking::from_abi(origin, ids[0]) {
        Tracking::Host => Some(Fate::Silent(ids.len() as u32)),
        Tracking::Receipt(id) => Some(Fate::Receipt(id)),
        Tracking::Replay(id) => Some(Fate::Replay(id)),
        Tracking::None => None,
    }
}

/// The origin and ids of each run of rows that can have one fate: those that the spout is not to
/// hear of, unless each must be settled `singly`.
fn runs(emitted: Emitted<'_>, singly: bool) -> impl Iterator<Item = (u32, &[u64])> {
    let Emitted { mut origins, mut ids, .. } = emitted;
    std::iter::from_fn(move || {
        let &origin = origins.first()?;
        let shared = !singly && Tracking::from_abi(origin, 0) == Tracking::Host;
        let len = if shared { leading_equals(origins) } else { 1 };
        origins = &origins[len..];
        Some((origin, ids.split_off(..len)?))
    })
}

/// How many from the front equal the first. Usually all do, which is tested with no branch, as SIMD.
fn leading_equals(origins: &[u32]) -> usize {
    let all_equal =
        |block: &&[u32; 32]| block.iter().fold(0, |bits, it| bits | it ^ origins[0]) == 0;
    let equal = 32 * origins.as_chunks().0.iter().take_while(all_equal).count();
    equal + origins[equal..].iter().take_while(|&&it| it == origins[0]).count()
}

impl Outlet {
    /// Makes the rows' roots, and returns whether they are tracked.
    pub(super) fn open_roots(&mut self, emitted: Emitted<'_>, count: i32) -> Result<bool, Error> {
        let Self { seat, spout, ledger, roots, .. } = self;
        let rules = seat.env.rules;
        spout.emitted += emitted.rows.len();
        ledger.reserve(emitted.rows.len())?;
        // Under `max_pending`, one slow tuple must not keep its neighbours pending.
        let singly = rules.tracked && seat.component().max_pending.is_some();
        for (origin, ids) in runs(emitted, singly) {
            let partition = Some(origin & abi::PARTITION_MASK).filter(|&it| it != 0);
            let partition = partition.unwrap_or(spout.own_partition);
            let fate = fate(origin, ids);
            spout.has_ids |= !matches!(fate, Some(Fate::Silent(_)));
            let root = match fate {
                Some(fate) if rules.tracked => {
                    let replays = matches!(fate, Fate::Replay(_));
                    let slot = ledger.open(count * ids.len() as i32, spout.transaction, fate);
                    Root::tracked(partition, seat.id, slot, replays)
                }
                // Either nothing is promised, or the markers account for every tuple.
                fate => {
                    fate.inspect(|fate| spout.settle(fate));
                    Root::untracked(partition)
                }
            };
            if rules.lineage() {
                roots.push(root, ids.len());
            }
        }
        if rules.tracked {
            spout.stopwatch.start(roots);
            return Ok(true);
        }
        if rules.exactly_once {
            spout.done.laps.add(Instant::now(), emitted.rows.len());
        }
        self.release_acks();
        Ok(false)
    }

    /// Makes the tuples that are done due for their acks, or hurries the commit that they wait for.
    pub(super) fn release_acks(&mut self) {
        let spout = &mut self.spout;
        if !self.seat.env.rules.acks_wait_for_commit {
            self.seat.stats.acked.add(std::mem::take(&mut spout.done.count));
            spout.done.laps.finish(&self.seat.stats.latency);
            spout.acks_due.append(&mut spout.done.ids);
        } else if !spout.done.ids.is_empty()
            && !std::mem::replace(&mut spout.asked_for_checkpoint, true)
        {
            self.seat
                .env
                .report(Report::WantsCheckpoint { transaction: spout.transaction, at_once: false });
        } else {
            self.seat.env.services.stir();
        }
    }

    pub fn committed(&mut self, transaction: u64) {
        while let Some((_, mut acks)) =
            self.spout.uncommitted.pop_front_if(|(id, _)| *id <= transaction)
        {
            self.seat.stats.acked.add(acks.count);
            acks.laps.finish(&self.seat.stats.latency);
            self.spout.acks_due.extend(acks.ids);
        }
    }

    /// A tuple that the spout replays has failed.
    pub(super) fn fail_message(&mut self, slot: u32, id: u64, letter: Letter) {
        let spout = &mut self.spout;
        if spout.attempts.len() >= MAX_FAILED_IDS {
            spout.attempts.clear();
        }
        let attempts = spout.attempts.entry(id).and_modify(|attempts| *attempts += 1).or_insert(1);
        if *attempts >= self.seat.env.rules.max_attempts {
            // The spout must not replay it again, so it is acked, once the letter is on disk.
            let letter = Letter { attempts: *attempts, ..letter };
            self.ledger.set_fate(slot, Fate::Receipt(id));
            self.ledger.pin(slot);
            return self.bury(letter, Root::tracked(0, self.seat.id, slot, false));
        }
        let pause = if *attempts == 1 { Default::default() } else { backoff(*attempts - 1) };
        spout.fails_due.entry(Instant::now() + pause).or_default().push(id);
        self.ledger.set_fate(slot, Fate::Failed);
    }

    /// Fails the ids of rows that come too late to be routed.
    pub(super) fn refuse(&mut self, emitted: Emitted<'_>) {
        if self.seat.component().is_spout() {
            self.fail_all(runs(emitted, false).filter_map(|run| fate(run.0, run.1)).collect());
        }
    }

    /// Fails every id that has no outcome yet, since the spout is about to close.
    pub fn write_off(&mut self) {
        self.receive_tallies();
        let spout = &mut self.spout;
        let waiting = spout
            .uncommitted
            .drain(..)
            .flat_map(|(_, acks)| acks.ids)
            .chain(spout.done.ids.drain(..));
        let fates = waiting.map(Fate::Receipt).chain(self.ledger.drain()).collect();
        self.fail_all(fates);
    }

    /// Ids and partitions mean nothing to the instance that takes a dead one's place.
    pub(super) fn forget_ids(&mut self) {
        let spout = &mut self.spout;
        spout.uncommitted.iter_mut().for_each(|(_, acks)| acks.ids.clear());
        (spout.done.ids, spout.acks_due, spout.fails_due, spout.attempts, spout.partitions) =
            Default::default();
        self.ledger.forget_ids();
    }

    fn fail_all(&mut self, fates: Vec<Fate>) {
        let id =
            |fate| if let Fate::Receipt(id) | Fate::Replay(id) = fate { Some(id) } else { None };
        let ids: Vec<u64> = fates.into_iter().filter_map(id).collect();
        if !ids.is_empty() {
            self.spout.fails_due.entry(Instant::now()).or_default().extend(ids);
        }
    }

    /// How many more tuples the spout's own limits allow.
    pub fn spout_room(&self) -> usize {
        self.pending_room().min(self.transaction_room())
    }

    /// A transactional spout sizes its own batches.
    pub fn transaction_room(&self) -> usize {
        if self.seat.component().spec.source == Source::Transactional {
            return usize::MAX;
        }
        let env = &self.seat.env;
        let limit =
            env.rules.batch_share.min(env.services.transaction_limit.load(Ordering::Relaxed));
        limit.saturating_sub(self.spout.emitted)
    }

    fn pending_room(&self) -> usize {
        let spout = &self.spout;
        let untold = spout.acks_due.len() + spout.fails_due.values().map(Vec::len).sum::<usize>();
        let waiting = spout.done.ids.len()
            + spout.uncommitted.iter().map(|(_, acks)| acks.ids.len()).sum::<usize>();
        let pending = self.ledger.pending() + untold + waiting;
        let limit = self.seat.component().max_pending.unwrap_or(usize::MAX);
        limit.saturating_sub(pending).min(MAX_IN_FLIGHT.saturating_sub(self.ledger.len() + waiting))
    }

    /// The first transaction that still has a tuple in flight.
    pub fn oldest_unsettled(&self) -> Option<u64> {
        self.ledger.oldest_transaction(self.spout.transaction)
    }

    /// Puts a marker after all that the spout has emitted so far.
    pub fn cut(&mut self, mut marker: Marker) -> Passed {
        if self.seat.env.rules.event_time {
            let unfinished = self.spout.unfinished_partitions();
            marker.sources.push(Arc::new(Partitions { task: self.seat.id, unfinished }));
        }
        self.send_marker(&marker);
        let mut passed = Passed {
            task: self.seat.id,
            marker: marker.number,
            busy: self.ledger.len() > 0,
            unfinished: !self.spout.is_exhausted(),
            ..Passed::default()
        };
        if marker.kind.ends_transaction() {
            passed.letters = self.take_staged_letters();
            let spout = &mut self.spout;
            passed.emitted = std::mem::take(&mut spout.emitted);
            spout.uncommitted.push_back((spout.transaction, std::mem::take(&mut spout.done)));
            (spout.transaction, spout.asked_for_checkpoint) = (spout.transaction + 1, false);
        }
        passed
    }
}
