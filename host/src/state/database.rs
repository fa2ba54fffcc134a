//! The checkpoint's file: its tables, its head, and what can go wrong with it.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use redb::backends::FileBackend;
use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition, WriteTransaction};
use serde::{Deserialize, Serialize};

use super::fit::Fingerprints;
use super::{Mark, files};

/// The version of the stored format that this release reads and writes.
const FORMAT: u32 = 1;

/// State is read once and then only written, so a large cache would hold nothing of use.
const CACHE_BYTES: usize = 8 << 20;

/// One row: the format's version, and the [`Head`] as JSON.
const HEAD: TableDefinition<u32, &str> = TableDefinition::new("head");
/// Transaction, component and task, to what that committer staged.
pub const STAGED: TableDefinition<(u64, &str, u64), &[u8]> = TableDefinition::new("staged");
/// Transaction, component and key, to what that spout is emitting.
pub const PLANS: TableDefinition<(u64, &str, &str), &[u8]> = TableDefinition::new("plans");
/// Transaction and rank, to a dead letter's line that may not be in its file yet.
pub const LETTERS: TableDefinition<(u64, u64), &str> = TableDefinition::new("letters");

/// The dead letters that have been fed back in, and may still be in their file.
pub const REPLAYED: TableDefinition<Mark, ()> = TableDefinition::new("replayed");

/// What a checkpoint says about itself.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Head {
    pub run_id: u64,
    pub transaction: Option<u64>,
    pub finished: bool,
    pub printed: bool,
    pub components: Fingerprints,
}

impl Head {
    pub fn read(database: &Database) -> Result<Self> {
        let table = database.begin_read()?.open_table(HEAD)?;
        let (format, json) = table.last()?.context("it has no head")?;
        ensure!(format.value() <= FORMAT, Newer(format.value()));
        Ok(serde_json::from_str(json.value())?)
    }

    pub fn write(&self, transaction: &WriteTransaction) -> Result<()> {
        transaction.open_table(HEAD)?.insert(FORMAT, serde_json::to_string(self)?.as_str())?;
        Ok(())
    }
}

/// One bit of redb's header, which no checksum covers, chooses between its last two commits. A note
/// beside the file shows when that bit has flipped. It may lag, so it need not be synced.
impl Head {
    pub fn note_beside(&self, path: &Path) {
        let note = format!("{:019} {:020}\n", self.run_id, self.transaction.unwrap_or(0));
        // The commit stands even if the note cannot be written.
        _ = files::open_private(&note_path(path)).and_then(|mut it| it.write_all(note.as_bytes()));
    }

    pub fn check_against_note(&self, path: &Path) -> Result<()> {
        let note = fs::read_to_string(note_path(path)).unwrap_or_default();
        let noted = note.strip_prefix(&format!("{:019} ", self.run_id));
        let noted = noted.and_then(|id| id.trim().parse().ok()).unwrap_or(0);
        ensure!(self.transaction.unwrap_or(0) >= noted, "it has lost transaction {noted}");
        Ok(())
    }
}

fn note_path(path: &Path) -> PathBuf {
    path.with_extension("last")
}

/// Removes the checkpoint, if there is one.
pub fn remove(path: &Path) -> io::Result<()> {
    files::remove_if_present(&note_path(path))?;
    files::remove_if_present(path)
}

#[derive(Debug)]
struct Newer(u32);

impl std::fmt::Display for Newer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "it has format {}, and this release reads up to {FORMAT}", self.0)
    }
}

/// Replaces the file. It is made under another name first, so that whatever is at `path` was once whole.
pub fn create(path: &Path) -> Result<Database> {
    // First, since the old one may be what fills the disk.
    remove(path)?;
    let draft = path.with_added_extension("new");
    files::remove_if_present(&draft)?;
    let backend = FileBackend::new(files::open_private(&draft)?);
    let database = Database::builder().set_cache_size(CACHE_BYTES).create_with_backend(backend)?;
    write(&database, |transaction| {
        transaction.open_table(STAGED)?;
        transaction.open_table(PLANS)?;
        transaction.open_table(LETTERS)?;
        transaction.open_table(REPLAYED)?;
        super::shards::Shards::open(transaction)?;
        Head { run_id: super::random() >> 1, ..Head::default() }.write(transaction)
    })?;
    fs::rename(&draft, path)?;
    files::sync_name(path)?;
    Ok(database)
}

/// Opens the file, and verifies the checksum of every page in use.
pub fn open(path: &Path) -> Result<Database> {
    let mut builder = Database::builder();
    Ok(builder.set_cache_size(CACHE_BYTES).set_check_integrity_on_open(true).open(path)?)
}

/// One durable transaction.
pub fn write<T>(
    database: &Database,
    change: impl FnOnce(&WriteTransaction) -> Result<T>,
) -> Result<T> {
    let mut transaction = database.begin_write()?;
    // With one phase, damage to the newest commit would pass for a crash during it, and the one
    // before would be resumed although committers have moved on.
    transaction.set_two_phase_commit(true);
    let outcome = change(&transaction)?;
    transaction.commit()?;
    Ok(outcome)
}

/// The ways out of a checkpoint that cannot be used.
pub const WAYS_OUT: &str = "pass --fresh to discard it and start over, or --name to run beside it";

/// The failure of the system that lies behind an error, if one does.
fn system_error(error: &anyhow::Error) -> Option<&io::Error> {
    use redb::{CommitError, CompactionError, DatabaseError, StorageError, TableError};
    macro_rules! storage {
        ($($wrapper:ident),*) => {
            error.downcast_ref::<StorageError>()$(.or_else(|| match error.downcast_ref() {
                Some($wrapper::Storage(storage)) => Some(storage),
                _ => None,
            }))*
        };
    }
    use redb::TransactionError;
    let found =
        match storage!(CommitError, CompactionError, DatabaseError, TableError, TransactionError) {
            Some(StorageError::Io(error)) => Some(error),
            _ => error.downcast_ref(),
        };
    found.filter(|error: &&io::Error| error.raw_os_error().is_some())
}

/// Says why the file could not be read, and what to do.
pub fn unreadable(path: &Path, error: anyhow::Error) -> anyhow::Error {
    let path = path.display();
    if let Some(newer) = error.downcast_ref::<Newer>() {
        anyhow!("the checkpoint {path} is from a newer Gale: {newer}; upgrade, or {WAYS_OUT}")
    } else if let Some(cause) = system_error(&error) {
        anyhow!("cannot open the checkpoint {path}: {cause}")
    } else {
        anyhow!("the checkpoint {path} is damaged ({error}); {WAYS_OUT}")
    }
}

/// Says why the file could not be written, and what to do.
pub fn unwritable(path: &Path, error: anyhow::Error) -> anyhow::Error {
    let path = path.display();
    match system_error(&error) {
        Some(cause) if is_full(cause) => anyhow!(
            "no room on the disk for the checkpoint {path}: {cause}; what was saved before is \
             whole, so make room and run again to resume"
        ),
        Some(cause) => anyhow!(
            "cannot write the checkpoint {path}: {cause}; --state-dir chooses another place"
        ),
        None => anyhow!("cannot write the checkpoint {path}: {error:#}"),
    }
}

fn is_full(error: &io::Error) -> bool {
    use ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge)
}
