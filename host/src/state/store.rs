//! One run's checkpoint.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use gale_plugin_api::Memory;
use parking_lot::{Mutex, RwLock};
use redb::{CompactionMode, Database, ReadableDatabase, ReadableTable, WriteTransaction};

use super::database::{
    self, Head, LETTERS, PLANS, REPLAYED, STAGED, WAYS_OUT, unreadable, unwritable,
};
use super::files::{self, Claim};
use super::shards::{self, Shards, Split};
use super::{Checkpoint, DeadLetters, Recovered, Staged, fit, letters};
use crate::plan::{Plan, guarantee};

/// State that never passed this size is not worth shrinking the file for.
const SMALL_STATE_BYTES: u64 = 1 << 20;

/// The last checkpoint of one topology on one input, held by one run at a time.
pub struct Store {
    path: PathBuf,
    /// Locked for writing only to shrink the file.
    database: RwLock<Database>,
    /// Held throughout a commit or a recovery.
    session: Mutex<Session>,
    /// Last, so that it outlasts the database.
    claim: Claim,
}

#[derive(Default)]
struct Session {
    /// The components whose state the next commit drops.
    forgotten: HashSet<String>,
    letters: Option<Arc<DeadLetters>>,
    /// The most bytes of state that the file has had to hold since it last shrank.
    peak_bytes: u64,
}

impl Store {
    /// Opens the checkpoint for this plan's input, or starts one. One that is in use, damaged or
    /// unfit for the plan is refused. With `fresh`, any that is not in use is discarded.
    pub fn open(directory: &Path, plan: &Plan, fresh: bool) -> Result<Self> {
        let path = files::checkpoint_path(directory, plan);
        let Some(claim) = Claim::take(&path).map_err(|error| unwritable(&path, error.into()))?
        else {
            bail!(
                "another run of `{}` is using the checkpoint {}; stop it, or pass --name to run \
                 beside it",
                plan.name,
                path.display()
            );
        };
        let mut session = Session::default();
        let resumed = match path.metadata() {
            Ok(file) if !fresh => {
                session.peak_bytes = file.len() / 4;
                resume(&path, plan, &mut session.forgotten)?
            }
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                return Err(unreadable(&path, error.into()));
            }
            _ => None,
        };
        let database = match resumed {
            Some(database) => database,
            None => {
                session = Session::default();
                database::create(&path).map_err(|error| unwritable(&path, error))?
            }
        };
        Ok(Self { path, database: database.into(), session: session.into(), claim })
    }

    /// Whether there is a checkpoint for this plan's input.
    pub fn exists(directory: &Path, plan: &Plan) -> bool {
        files::checkpoint_path(directory, plan).exists()
    }

    /// Says where checkpoints' dead letters are published.
    pub fn letters(&self, letters: Arc<DeadLetters>) {
        self.session.lock().letters = Some(letters);
    }

    /// The last checkpoint, shared out among the plan's tasks. Its dead letters are published, if
    /// a crash came between.
    pub fn recover(&self, plan: &Plan) -> Result<Recovered> {
        let session = self.session.lock();
        let recovered = self.load(plan, &session).map_err(|error| unreadable(&self.path, error))?;
        self.publish(&session, DeadLetters::append_missing)?;
        Ok(recovered)
    }

    fn load(&self, plan: &Plan, session: &Session) -> Result<Recovered> {
        let database = self.database.read();
        let Head { run_id, transaction, finished, .. } = Head::read(&database)?;
        let mut recovered = Recovered { run_id, transaction, finished, ..Recovered::default() };
        let Some(transaction) = transaction else { return Ok(recovered) };
        let is_kept = |name: &str| !session.forgotten.contains(name);
        // What unmanaged components made of finite input is gone, so it must be read again.
        let rereads = unmanaged(plan).is_some();
        let reading = database.begin_read()?;
        for component in &plan.components {
            let starts_over = rereads && component.spec.finite_input.is_some();
            if component.is_checkpointed() && is_kept(&component.name) && !starts_over {
                recovered.state.insert(component.name.clone(), shards::load(&reading, component)?);
            }
        }
        // Bolts may have written the next transaction, and spouts may have planned further ahead.
        let planned = reading.open_table(PLANS)?.last()?.map_or(0, |(key, _)| key.value().0);
        recovered.tried_until = planned.max(transaction + 1);
        recovered.staged = staged(&database)?;
        recovered.staged.retain(|staged| is_kept(&staged.component));
        Ok(recovered)
    }

    /// Saves a checkpoint in one durable transaction, then publishes its dead letters.
    pub fn commit(&self, plan: &Plan, checkpoint: &Checkpoint) -> Result<()> {
        let (start, splits) = (Instant::now(), split(plan, checkpoint)?);
        let changes: u64 = splits.iter().map(Split::changes).sum();
        let mut session = self.session.lock();
        let before = Head::read(&self.database.read()).map_err(|it| unwritable(&self.path, it))?;
        let head = Head {
            run_id: before.run_id,
            transaction: Some(checkpoint.transaction),
            finished: checkpoint.finished,
            printed: before.printed || checkpoint.printed,
            components: fit::fingerprints(plan),
        };
        let state_bytes = self.write(|transaction| {
            let is_kept = |name: &str| {
                !session.forgotten.contains(name)
                    && plan.components.iter().any(|it| it.name == name && it.is_checkpointed())
            };
            let mut shards = Shards::open(transaction)?;
            shards.retain(is_kept)?;
            splits.into_iter().try_for_each(|split| shards.append(split))?;
            let is_open = |(id, name, _): (u64, &str, &str), _: &[u8]| {
                id > checkpoint.transaction && !session.forgotten.contains(name)
            };
            transaction.open_table(PLANS)?.retain(is_open)?;
            save_output(transaction, checkpoint)?;
            head.write(transaction)?;
            shards.compact()
        })?;
        head.note_beside(&self.path);
        let (id, millis) = (checkpoint.transaction, start.elapsed().as_secs_f64() * 1e3);
        log::debug!("saved checkpoint {id} with {changes} changes in {millis:.2} ms");
        session.forgotten.clear();
        self.publish(&session, DeadLetters::append_lines)?;
        self.shrink(&mut session, state_bytes)
    }

    /// Brings the dead letters' file in line with the last checkpoint.
    fn publish(
        &self,
        session: &Session,
        append: fn(&DeadLetters, &[String]) -> Result<()>,
    ) -> Result<()> {
        let Some(letters) = &session.letters else { return Ok(()) };
        let reading = self.database.read().begin_read()?;
        let lines = reading.open_table(LETTERS)?;
        let lines = lines.iter()?.map(|row| Ok(row?.1.value().to_owned()));
        let lines: Vec<String> = lines.collect::<Result<_>>()?;
        let marks = reading.open_table(REPLAYED)?;
        let marks: Vec<_> = marks.iter()?.map(|row| Ok(row?.0.value())).collect::<Result<_>>()?;
        if lines.is_empty() && marks.is_empty() {
            return Ok(());
        }
        append(letters, &lines)?;
        letters.remove(&marks)?;
        // From now on the file is the user's to replay or prune, and nothing in it comes back.
        self.write(|transaction| {
            transaction.open_table(LETTERS)?.retain(|_, _| false)?;
            Ok(transaction.open_table(REPLAYED)?.retain(|_, ()| false)?)
        })
    }

    /// Gives room back to the file system once most of the state is gone.
    fn shrink(&self, session: &mut Session, state_bytes: u64) -> Result<()> {
        session.peak_bytes = session.peak_bytes.max(state_bytes);
        if session.peak_bytes > SMALL_STATE_BYTES.max(4 * state_bytes) {
            let compacted = self.database.write().compact(CompactionMode::Balanced);
            compacted.map_err(|error| unwritable(&self.path, error.into()))?;
            session.peak_bytes = state_bytes;
        }
        Ok(())
    }

    /// Drops a component's state with the next commit. No recovery until then brings it back.
    pub fn forget(&self, component: &str) -> Result<()> {
        self.session.lock().forgotten.insert(component.into());
        Ok(())
    }

    /// Removes the checkpoint of a run that has finished, and lets another run start one.
    pub fn clear(&self) -> Result<()> {
        let removed = database::remove(&self.path);
        self.claim.release();
        (removed.and_then(|()| files::sync_name(&self.path)))
            .with_context(|| format!("cannot remove the checkpoint {}", self.path.display()))
    }

    /// Durably keeps what a spout is about to emit, until that transaction commits.
    pub fn record_plan(
        &self,
        component: &str,
        transaction: u64,
        key: &str,
        plan: &[u8],
    ) -> Result<()> {
        self.write(|writing| {
            writing.open_table(PLANS)?.insert((transaction, component, key), plan)?;
            Ok(())
        })
    }

    /// What [`Self::record_plan`] kept, or nothing.
    pub fn recall_plan(&self, component: &str, transaction: u64, key: &str) -> Result<Vec<u8>> {
        let recall = || {
            let database = self.database.read();
            let plans = database.begin_read()?.open_table(PLANS)?;
            let plan = plans.get((transaction, component, key))?;
            Ok(plan.map(|plan| plan.value().to_vec()).unwrap_or_default())
        };
        recall().map_err(|error| unreadable(&self.path, error))
    }

    fn write<T>(&self, change: impl FnOnce(&WriteTransaction) -> Result<T>) -> Result<T> {
        database::write(&self.database.read(), change)
            .map_err(|error| unwritable(&self.path, error))
    }
}

/// Opens a checkpoint that the plan can go on from, or none if it has to start over.
fn resume(path: &Path, plan: &Plan, forgotten: &mut HashSet<String>) -> Result<Option<Database>> {
    let read = || {
        let database = database::open(path)?;
        let head = Head::read(&database)?;
        head.check_against_note(path)?;
        Ok((head, staged(&database)?, database))
    };
    let (head, staged, database) = read().map_err(|error| unreadable(path, error))?;
    if plan.is_finite() && head.printed {
        log::info!("starting over: the interrupted run had already printed results");
        return Ok(None);
    }
    if let Some(name) = unmanaged(plan).filter(|_| plan.is_finite()) {
        log::info!("starting over: no checkpoint holds what `{name}` keeps in its own memory");
        return Ok(None);
    }
    let has_staged = |name: &str| staged.iter().any(|staged| staged.component == name);
    let misfits = fit::misfits(&head.components, plan, has_staged);
    let reasons: Vec<_> = misfits.iter().map(|(name, how)| format!("`{name}` {how}")).collect();
    // Transaction 0 comes before any data, so an edit after a false start loses nothing.
    ensure!(
        misfits.is_empty() || head.transaction.unwrap_or(0) == 0,
        "the checkpoint {} no longer fits the topology: {}; undo the edit, or {WAYS_OUT}",
        path.display(),
        reasons.join(", and "),
    );
    forgotten.extend(misfits.into_iter().map(|(name, _)| name));
    Ok(Some(database))
}

fn unmanaged(plan: &Plan) -> Option<&str> {
    let found = guarantee::covered(&plan.components).find(|it| it.spec.memory == Memory::Unmanaged);
    found.map(|component| component.name.as_str())
}

fn split<'a>(plan: &'a Plan, checkpoint: &Checkpoint) -> Result<Vec<Split<'a>>> {
    let mut splits = BTreeMap::new();
    for changes in &checkpoint.changes {
        if let Some(component) = plan.components.iter().find(|it| it.name == changes.component) {
            let split = splits.entry(&component.name).or_insert_with(|| Split::new(component));
            split.add(changes.task, &changes.snapshot)?;
        }
    }
    Ok(splits.into_values().collect())
}

/// Saves what is to be published once the checkpoint is durable.
fn save_output(transaction: &WriteTransaction, checkpoint: &Checkpoint) -> Result<()> {
    let mut staged = transaction.open_table(STAGED)?;
    staged.retain(|_, _| false)?;
    for it in &checkpoint.staged {
        staged
            .insert((it.transaction, it.component.as_str(), it.task as u64), it.bytes.as_slice())?;
    }
    let mut marks = transaction.open_table(REPLAYED)?;
    checkpoint.replayed.iter().try_for_each(|mark| marks.insert(mark, ()).map(drop))?;
    let mut lines = transaction.open_table(LETTERS)?;
    for (rank, letter) in (0..).zip(&checkpoint.letters) {
        lines.insert((checkpoint.transaction, rank), letters::render(letter).as_str())?;
    }
    Ok(())
}

fn staged(database: &Database) -> Result<Vec<Staged>> {
    let table = database.begin_read()?.open_table(STAGED)?;
    let rows = table.iter()?.map(|row| {
        let (key, bytes) = row?;
        let (transaction, component, task) = key.value();
        let bytes = bytes.value().to_vec();
        Ok(Staged { component: component.into(), task: task as usize, transaction, bytes })
    });
    rows.collect()
}
