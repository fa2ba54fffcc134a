//! A connection that is made when it is needed, and what its errors mean.

use std::time::Duration;

use gale_connector::{CONNECT_TIMEOUT, unless_down, unreachable};
use gale_plugin_api::{Error, Result};
use redis::{Client, Connection, ErrorKind, RedisError, RedisResult};

/// How long a server may be silent before the connection is given up.
const SILENCE: Duration = Duration::from_secs(20);

pub struct Server {
    client: Client,
    connection: Option<Connection>,
}

impl Server {
    pub fn parse(url: &str) -> Result<Self> {
        let client = Client::open(url).map_err(|_| {
            Error::config(
                "url",
                "expected redis://USER:PASSWORD@HOST:PORT/DATABASE, or rediss:// for TLS, \
                 with special characters percent-encoded",
            )
        })?;
        Ok(Self { client, connection: None })
    }

    /// As `parse`, and if the server is up, checks that this key is free or of this type.
    pub fn open(url: &str, key: &str, kind: &str) -> Result<Self> {
        let mut server = Self::parse(url)?;
        let found = server.call(|connection| redis::cmd("TYPE").arg(key).query(connection));
        unless_down(found.and_then(|found: String| match found == kind || found == "none" {
            true => Ok(()),
            false => Err(Error::config(kind, format_args!("`{key}` is a {found}"))),
        }))?;
        Ok(server)
    }

    /// After an error the connection is dropped, so that no late reply is taken for another's.
    pub fn call<T>(&mut self, work: impl FnOnce(&mut Connection) -> RedisResult<T>) -> Result<T> {
        let outcome = (|| {
            let mut connection = self.connection.take().map_or_else(|| self.connect(), Ok)?;
            let value = work(&mut connection)?;
            self.connection = Some(connection);
            Ok(value)
        })();
        outcome.map_err(|error| {
            let address = self.client.get_connection_info().addr();
            fault(&error).context(format_args!("Redis at {address}"))
        })
    }

    fn connect(&self) -> RedisResult<Connection> {
        let connection = self.client.get_connection_with_timeout(CONNECT_TIMEOUT)?;
        connection.set_read_timeout(Some(SILENCE))?;
        connection.set_write_timeout(Some(SILENCE))?;
        Ok(connection)
    }
}

fn fault(error: &RedisError) -> Error {
    // Starting up, busy with a script, out of memory or disk, a failover, and a stream that was
    // lost in a restart or deleted.
    const PASSING: [&str; 10] = [
        "LOADING",
        "BUSY",
        "OOM",
        "MISCONF",
        "READONLY",
        "MASTERDOWN",
        "NOREPLICAS",
        "TRYAGAIN",
        "NOGROUP",
        "UNBLOCKED",
    ];
    let reason = error.to_string();
    match error.code() {
        Some("MOVED" | "ASK") => Error::fatal("Redis Cluster is not supported"),
        Some(code) if PASSING.contains(&code) => Error::wait(reason),
        _ if reason.contains("max number of clients") => Error::wait(reason),
        // A connection that is cut in the middle of a reply shows as a parse error.
        None if matches!(error.kind(), ErrorKind::Io | ErrorKind::Parse) => {
            unreachable(Error::fail(reason))
        }
        _ => Error::fatal(reason),
    }
}
