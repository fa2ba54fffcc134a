//! One task's connection to its table.

use gale_connector::{Destination, Rejected, render, unless_down};
use gale_plugin_api::prelude::*;
use gale_plugin_api::{RowBuf, Rows};
use postgres::{Client, Transaction};

use crate::server::{Server, fault};
use crate::table::Table;
use crate::write::Config;

/// Taken while a table is created, since `IF NOT EXISTS` fails in a race. It spells "gale".
const CREATION_LOCK: i64 = 0x6761_6c65;

/// What a unit of work inside a transaction returns.
pub type Outcome<T> = Result<T, postgres::Error>;

pub struct Session {
    server: Server,
    client: Option<Client>,
    table: Table,
    create: bool,
}

impl Session {
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Does `work` in one transaction. With `create`, the table is first made to fit `sample`.
    pub fn transact<T>(
        &mut self,
        sample: Rows<'_>,
        work: impl FnOnce(&mut Transaction<'_>, &Table) -> Outcome<T>,
    ) -> Result<T> {
        let create = self.create && !sample.is_empty();
        let place = format!("{}, table {}", self.server, self.table.name);
        // After any error the connection is dropped, and the next call starts clean.
        let mut client = match self.client.take() {
            Some(client) => client,
            None => self.server.connect().map_err(|error| error.context(&place))?,
        };
        let outcome = (|| {
            if create {
                let mut transaction = client.transaction()?;
                ensure(&mut transaction, &self.table.name, || self.table.definition(sample))?;
                transaction.commit()?;
            }
            let mut transaction = client.transaction()?;
            // A deferred constraint would fail the commit, where no row can be blamed.
            transaction.batch_execute(
                "SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL client_min_messages = warning",
            )?;
            let value = work(&mut transaction, &self.table)?;
            transaction.commit().map(|()| value)
        })();
        let value = outcome.map_err(|error| fault(error).context(place))?;
        self.client = Some(client);
        self.create &= !create;
        Ok(value)
    }
}

fn exists(transaction: &mut Transaction<'_>, table: &str) -> Outcome<bool> {
    Ok(transaction.query_one("SELECT to_regclass($1) IS NOT NULL", &[&table])?.get(0))
}

/// Creates a table if there is none. Looking first spares the user the right to create.
pub fn ensure(
    transaction: &mut Transaction<'_>,
    table: &str,
    definition: impl FnOnce() -> String,
) -> Outcome<()> {
    if exists(transaction, table)? {
        return Ok(());
    }
    transaction
        .batch_execute(&format!("SELECT pg_advisory_xact_lock({CREATION_LOCK}); {}", definition()))
}

impl Destination for Session {
    type Config = Config;

    fn declare<'c>(config: &'c Config, inputs: &Inputs) -> Result<&'c [String]> {
        Server::parse(&config.url)?;
        if config.table.split('.').any(str::is_empty) {
            return Err(Error::config("table", "expected TABLE or SCHEMA.TABLE"));
        }
        inputs.require("key", &*config.key)?;
        Ok(&config.key)
    }

    fn open(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let key = render::positions(&context.inputs, &config.key)?;
        let mut session = Self {
            server: Server::parse(&config.url)?,
            client: None,
            table: Table::new(&config.table, context.inputs.fields()?, key),
            create: config.create,
        };
        // Writing no rows finds a missing table, column, index or right before any data flows.
        let none = RowBuf::new(0);
        unless_down(session.transact(none.rows(), |transaction, table| {
            if config.create && !exists(transaction, &table.name)? {
                return Ok(());
            }
            table.write(transaction, none.rows(), 0, &mut Rejected::new())
        }))?;
        Ok(session)
    }

    fn write(&mut self, rows: Rows<'_>) -> Result<Rejected> {
        self.transact(rows, |transaction, table| {
            let mut rejected = Rejected::new();
            table.write(transaction, rows, 0, &mut rejected).map(|()| rejected)
        })
    }
}
