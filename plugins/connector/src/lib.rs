//! What Gale's connectors have in common.

mod options;
mod relay;
pub mod render;

use std::time::Duration;

use gale_plugin_api::{Error, ErrorKind, Result, ValueRef};

pub use options::{Names, Start};
pub use relay::{Destination, Rejected, Relay};

/// How long a server has to accept a connection.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A connection that could not be made or kept. That is an outage, unless OpenSSL distrusts the
/// server, which no waiting cures.
pub fn unreachable(reason: impl Into<Error>) -> Error {
    let reason = reason.into().to_string();
    let lasting = reason.contains("certificate verify failed");
    Error::new(if lasting { ErrorKind::Fatal } else { ErrorKind::Wait }, reason)
}

/// Lets a component open while its server is down, but not with a wrong configuration.
pub fn unless_down<T>(first_contact: Result<T>) -> Result {
    match first_contact {
        Err(error) if error.kind() != ErrorKind::Wait => Err(error),
        _ => Ok(()),
    }
}

/// What a server sent: as text if it is UTF-8, and otherwise unchanged, so that a bolt that needs
/// text sends it to dead letters.
#[inline]
pub fn text_or_bytes(bytes: &[u8]) -> ValueRef<'_> {
    std::str::from_utf8(bytes).map_or(ValueRef::Bytes(bytes), ValueRef::Text)
}
