//! Connecting, and telling a bad row from an outage and from a wrong set-up.

use std::time::Duration;

use gale_connector::{CONNECT_TIMEOUT, unreachable};
use gale_plugin_api::{Error, Result};
use postgres::config::{Host, SslMode};
use postgres::{Client, Config};
use postgres_native_tls::MakeTlsConnector;

/// A server's address and credentials. It displays as its address alone.
pub struct Server(Config);

impl Server {
    pub fn parse(url: &str) -> Result<Self> {
        // The client knows only `require`, and here that verifies as much as these do.
        let url = url.replace("sslmode=verify-full", "sslmode=require");
        let url = url.replace("sslmode=verify-ca", "sslmode=require");
        // The parser's reasons quote parts of the text, which may be parts of the password.
        let parsed = url.parse().ok().filter(|config: &Config| !config.get_hosts().is_empty());
        let mut config = parsed.ok_or_else(|| {
            Error::config(
                "url",
                "expected postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters \
                 percent-encoded; `sslmode` is disable, prefer, require or verify-full",
            )
        })?;
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("gale");
        }
        // By default a server that vanished would be noticed after two hours.
        config.keepalives_idle(config.get_keepalives_idle().min(Duration::from_secs(30)));
        if config.get_tcp_user_timeout().is_none() {
            config.tcp_user_timeout(Duration::from_secs(120));
        }
        Ok(Self(config))
    }

    pub fn connect(&self) -> Result<Client> {
        // `prefer` would settle for no TLS at all, so checking a certificate gains it nothing.
        let tls = native_tls::TlsConnector::builder()
            .danger_accept_invalid_certs(self.0.get_ssl_mode() == SslMode::Prefer)
            .build()
            .map_err(Error::fatal)?;
        self.0.connect(MakeTlsConnector::new(tls)).map_err(fault)
    }
}

impl std::fmt::Display for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let port = self.0.get_ports().first().unwrap_or(&5432);
        match &self.0.get_hosts()[0] {
            Host::Tcp(host) => write!(f, "PostgreSQL at {host}:{port}"),
            Host::Unix(directory) => write!(f, "PostgreSQL at {}", directory.display()),
        }
    }
}

/// What to do about an error that no single row can be blamed for.
pub fn fault(error: postgres::Error) -> Error {
    let Some(refusal) = error.as_db_error() else {
        let error = Error::from(error);
        let lasting = ["password missing", "does not support TLS", "authentication error"];
        let is_lasting = lasting.iter().any(|sign| error.to_string().contains(sign));
        return if is_lasting { Error::fatal(error) } else { unreachable(error) };
    };
    // Connection trouble, a deadlock, lack of resources, a shutdown or timeout, a system error, a
    // lock that is taken, and a standby that has yet to be promoted.
    let passing = ["08", "40", "53", "57", "58", "55P03", "25006"];
    match passing.iter().any(|class| refusal.code().code().starts_with(class)) {
        true => Error::wait(refusal.message()),
        false => Error::fatal(refusal.message()),
    }
}

/// The server's reason, if the values in a row caused this error.
pub fn bad_data(error: &postgres::Error) -> Option<String> {
    // A key that comes twice in one statement, a bad value, a constraint, a view's check, a value
    // past a limit, and an exception raised by a trigger.
    let classes = ["21", "22", "23", "44", "54", "P0"];
    let refusal = error.as_db_error()?;
    let is_bad = classes.iter().any(|class| refusal.code().code().starts_with(class));
    // For a value that cannot be read, only the context names the column.
    let place = refusal.where_().and_then(|place| place.split_once(", column "));
    is_bad.then(|| match place.and_then(|(_, rest)| rest.split([':', '\n']).next()) {
        Some(column) => format!("column `{column}`: {}", refusal.message()),
        None => refusal.message().into(),
    })
}

/// An identifier as SQL, whatever it holds.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
