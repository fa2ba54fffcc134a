//! The table that records which transactions are published, in the same commit as their rows.

use gale_connector::Rejected;
use gale_plugin_api::Commit;
use postgres::{Error, Transaction};

/// How many transactions keep their entry. The host repeats only the last few.
const REMEMBERED: i64 = 16;

/// One bolt's entries in `gale_commits`.
pub struct Ledger {
    pub name: String,
    component: String,
}

impl Ledger {
    /// `schema` is quoted and followed by a dot, or empty.
    pub fn new(schema: &str, component: &str) -> Self {
        Self { name: format!("{schema}gale_commits"), component: component.into() }
    }

    pub fn definition(&self) -> String {
        format!(
            "CREATE TABLE IF NOT EXISTS {} (
                run bigint, component text, task bigint, transaction bigint,
                rejected_rows bigint[] NOT NULL, reasons text[] NOT NULL,
                published timestamptz NOT NULL DEFAULT now(),
                PRIMARY KEY (run, component, task, transaction))",
            self.name
        )
    }

    /// If this commit is already published, the rows that were rejected then. A crash that makes
    /// the host repeat a commit may also have lost their dead letters.
    pub fn recall(
        &self,
        transaction: &mut Transaction<'_>,
        commit: Commit<'_>,
    ) -> Result<Option<Rejected>, Error> {
        let (run, task, id) = identity(commit);
        // The server may still be finishing this commit for a host that has died.
        transaction.execute("SELECT pg_advisory_xact_lock($1)", &[&(run ^ task)])?;
        let query = format!(
            "SELECT transaction, rejected_rows, reasons FROM {}
             WHERE run = $1 AND component = $2 AND task = $3 AND transaction >= $4
             ORDER BY transaction LIMIT 1",
            self.name
        );
        let entry = transaction.query_opt(&query, &[&run, &self.component, &task, &id])?;
        Ok(entry.map(|entry| {
            if entry.get::<_, i64>(0) != id {
                return Rejected::new();
            }
            let rows = entry.get::<_, Vec<i64>>(1).into_iter().map(|row| row as usize);
            rows.zip(entry.get::<_, Vec<String>>(2)).collect()
        }))
    }

    pub fn record(
        &self,
        transaction: &mut Transaction<'_>,
        commit: Commit<'_>,
        rejected: &Rejected,
    ) -> Result<(), Error> {
        let (run, task, id) = identity(commit);
        let (rows, reasons): (Vec<_>, Vec<_>) =
            rejected.iter().map(|(row, reason)| (*row as i64, reason)).unzip();
        let statement = format!(
            "WITH forgotten AS (
                DELETE FROM {0} WHERE run = $1 AND component = $2 AND task = $3
                AND transaction < $4::bigint - {REMEMBERED})
             INSERT INTO {0} VALUES ($1, $2, $3, $4, $5, $6)",
            self.name
        );
        transaction
            .execute(&statement, &[&run, &self.component, &task, &id, &rows, &reasons])
            .map(drop)
    }

    pub fn forget_rejected(
        &self,
        transaction: &mut Transaction<'_>,
        (run, task, id): Identity,
    ) -> Result<(), Error> {
        let statement = format!(
            "UPDATE {} SET rejected_rows = '{{}}', reasons = '{{}}'
             WHERE run = $1 AND component = $2 AND task = $3 AND transaction = $4",
            self.name
        );
        transaction.execute(&statement, &[&run, &self.component, &task, &id]).map(drop)
    }
}

/// A commit's run, task and transaction.
pub type Identity = (i64, i64, i64);

pub fn identity(commit: Commit<'_>) -> Identity {
    (commit.run as i64, commit.staged_by.into(), commit.transaction as i64)
}
