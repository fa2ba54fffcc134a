//! Puts rows in a table, and finds the bad ones by halving.

use gale_connector::{Rejected, render};
use gale_plugin_api::{KeyMap, Rows, ValueRef};
use postgres::error::SqlState;
use postgres::{Error, Transaction};

use crate::copy;
use crate::server::{bad_data, quoted};

/// Where rows wait for an `INSERT`, since COPY cannot deal with a conflict.
const INCOMING: &str = "pg_temp.gale_incoming";

/// A table, and the columns that are written.
pub struct Table {
    /// Quoted, with its schema if it was given one.
    pub name: String,
    /// Quoted and followed by a dot, or empty.
    pub schema: String,
    /// Quoted.
    columns: Vec<String>,
    /// The positions of the columns to upsert on.
    key: Vec<usize>,
    /// The statement that takes rows from [`INCOMING`], if they cannot be copied straight in.
    insert: Option<String>,
}

impl Table {
    pub fn new(name: &str, fields: &[String], key: Vec<usize>) -> Self {
        let (schema, name) = match name.split_once('.') {
            Some((schema, name)) => (quoted(schema) + ".", name),
            None => (String::new(), name),
        };
        let columns = fields.iter().map(|field| quoted(field)).collect();
        let mut table =
            Self { name: format!("{schema}{}", quoted(name)), schema, columns, key, insert: None };
        if !table.key.is_empty() {
            let updates = table.list(|column| format!("{column} = excluded.{column}"));
            let clause = format!("ON CONFLICT ({}) DO UPDATE SET {updates}", table.key_list());
            table.insert = Some(table.insert_with(&clause));
        }
        table
    }

    fn list(&self, each: impl Fn(&str) -> String) -> String {
        self.columns.iter().map(|column| each(column)).collect::<Vec<_>>().join(", ")
    }

    fn key_list(&self) -> String {
        self.key.iter().map(|&at| self.columns[at].as_str()).collect::<Vec<_>>().join(", ")
    }

    fn insert_with(&self, clause: &str) -> String {
        format!(
            "WITH incoming AS (DELETE FROM {INCOMING} RETURNING *)
             INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE SELECT * FROM incoming {clause}",
            self.name,
            self.columns.join(", ")
        )
    }

    /// A `CREATE TABLE` whose types fit these rows.
    pub fn definition(&self, rows: Rows<'_>) -> String {
        let column = |(at, name): (usize, &String)| {
            let types = rows.iter().filter_map(|row| column_type(row.get(at)?));
            let common = types.reduce(|a, b| match (a, b) {
                _ if a == b => a,
                ("bigint" | "float8", "bigint" | "float8") => "float8",
                _ => "text",
            });
            format!("{name} {}", common.unwrap_or("text"))
        };
        let mut parts: Vec<_> = self.columns.iter().enumerate().map(column).collect();
        if !self.key.is_empty() {
            parts.push(format!("PRIMARY KEY ({})", self.key_list()));
        }
        format!("CREATE TABLE IF NOT EXISTS {} ({})", self.name, parts.join(", "))
    }

    /// Writes every row that the server accepts, and adds the others to `rejected`, numbered from
    /// `first`.
    pub fn write(
        &self,
        transaction: &mut Transaction<'_>,
        rows: Rows<'_>,
        first: usize,
        rejected: &mut Rejected,
    ) -> Result<(), Error> {
        let mut insert = self.insert.clone();
        let mut parts = Vec::from_iter(std::iter::once(0..rows.len()));
        while let Some(part) = parts.pop() {
            transaction.batch_execute("SAVEPOINT part")?;
            let Err(error) = self.attempt(transaction, rows.slice(part.clone()), insert.as_deref())
            else {
                transaction.batch_execute("RELEASE part")?;
                continue;
            };
            let Some(reason) = bad_data(&error) else { return Err(error) };
            transaction.batch_execute("ROLLBACK TO part; RELEASE part")?;
            if insert.is_none()
                && let Some(skipping) = self.skip_replays(transaction, &error)?
            {
                insert = Some(skipping);
                parts.push(part);
            } else if part.len() > 1 {
                let middle = part.start + part.len() / 2;
                parts.extend([middle..part.end, part.start..middle]);
            } else {
                rejected.extend(part.map(|row| (first + row, reason.clone())));
            }
        }
        Ok(())
    }

    fn attempt(
        &self,
        transaction: &mut Transaction<'_>,
        rows: Rows<'_>,
        insert: Option<&str>,
    ) -> Result<(), Error> {
        let Some(insert) = insert else {
            return copy::send(transaction, &self.name, &self.columns, rows, |_| true);
        };
        transaction.batch_execute(&format!(
            "CREATE TEMP TABLE IF NOT EXISTS {INCOMING} ON COMMIT DELETE ROWS
             AS SELECT {} FROM {} WITH NO DATA",
            self.columns.join(", "),
            self.name
        ))?;
        let superseded = self.superseded(rows);
        copy::send(transaction, INCOMING, &self.columns, rows, |row| !superseded[row])?;
        transaction.batch_execute(insert)
    }

    /// For each row, whether a later one has its key. One statement may upsert a key only once.
    fn superseded(&self, rows: Rows<'_>) -> Vec<bool> {
        let mut superseded = vec![false; rows.len()];
        let (mut latest, mut key) = (KeyMap::new(), Vec::new());
        for (index, row) in rows.iter().enumerate() {
            key.clear();
            key.extend(render::picked(row, &self.key));
            // Nulls never conflict.
            if !key.is_empty()
                && !key.iter().any(|value| value.is_null())
                && let Some(earlier) = latest.insert(&key, index)
            {
                superseded[earlier] = true;
            }
        }
        superseded
    }

    /// After a clash in a unique index, an `INSERT` that passes over rows that are already there
    /// with all the same values, as replayed ones are.
    fn skip_replays(
        &self,
        transaction: &mut Transaction<'_>,
        error: &Error,
    ) -> Result<Option<String>, Error> {
        let Some(clash) = error.as_db_error().filter(|it| *it.code() == SqlState::UNIQUE_VIOLATION)
        else {
            return Ok(None);
        };
        let indexed = transaction.query(
            "SELECT attname::text FROM pg_index
             JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
             WHERE indexrelid = to_regclass(quote_ident($1) || '.' || quote_ident($2))
               AND has_table_privilege($3::text, 'SELECT')
               AND has_database_privilege(current_database(), 'TEMP')",
            &[&clash.schema(), &clash.constraint(), &self.name],
        )?;
        let lookup: String = (indexed.iter().map(|row| quoted(row.get(0))))
            .filter(|column| self.columns.contains(column))
            .map(|column| format!("old.{column} = incoming.{column} AND "))
            .collect();
        let clause = format!(
            // `OFFSET 0` keeps the planner, which knows nothing of these rows, to index lookups.
            "WHERE NOT EXISTS (SELECT FROM {} old WHERE {lookup} ROW({})::text = ROW({})::text OFFSET 0)",
            self.name,
            self.list(|column| format!("old.{column}")),
            self.list(|column| format!("incoming.{column}")),
        );
        Ok((!lookup.is_empty()).then(|| self.insert_with(&clause)))
    }
}

fn column_type(value: ValueRef<'_>) -> Option<&'static str> {
    Some(match value {
        ValueRef::Null => return None,
        ValueRef::Bool(_) => "boolean",
        ValueRef::Int(_) => "bigint",
        ValueRef::Float(_) => "float8",
        ValueRef::Text(_) => "text",
        ValueRef::Bytes(_) => "bytea",
        ValueRef::Timestamp(_) => "timestamptz",
        ValueRef::List(_) | ValueRef::Map(_) => "jsonb",
    })
}
