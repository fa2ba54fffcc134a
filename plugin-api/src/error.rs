//! What can go wrong in a component, and what the host does about each kind.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::abi;

/// The result of a component's method.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// What the host does about an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Tries again with back-off, and gives up after `max_attempts`.
    Fail,
    /// Sends the tuple to dead letters at once.
    Reject,
    /// Tries again with back-off, for as long as it takes.
    Wait,
    /// Ends the run with status 1.
    Fatal,
    /// As `Fail`: the component panicked.
    Panic,
    /// Ends the run quietly.
    Closed,
}

const STATUSES: [(ErrorKind, abi::Status); 6] = [
    (ErrorKind::Fail, abi::FAIL),
    (ErrorKind::Reject, abi::REJECT),
    (ErrorKind::Wait, abi::WAIT),
    (ErrorKind::Fatal, abi::FATAL),
    (ErrorKind::Panic, abi::PANIC),
    (ErrorKind::Closed, abi::CLOSED),
];

/// Trouble in a component. `?` turns any standard error into a passing fault.
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// fn port(text: &str) -> Result<u16> {
///     text.parse().map_err(|_| Error::reject(format!("{text:?} is not a port")))
/// }
/// assert_eq!(port("http").unwrap_err().kind(), ErrorKind::Reject);
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<(ErrorKind, String)>);

impl Error {
    /// An error of any kind.
    #[cold]
    pub fn new(kind: ErrorKind, reason: impl Display) -> Self {
        Self(Box::new((kind, reason.to_string())))
    }

    /// A passing fault: the tuple is tried again, up to `max_attempts` times.
    pub fn fail(reason: impl Display) -> Self {
        Self::new(ErrorKind::Fail, reason)
    }

    /// Bad data: the tuple goes to dead letters, with no retry.
    pub fn reject(reason: impl Display) -> Self {
        Self::new(ErrorKind::Reject, reason)
    }

    /// An outside service is down: the call is repeated until it is back, and no attempt is used.
    pub fn wait(reason: impl Display) -> Self {
        Self::new(ErrorKind::Wait, reason)
    }

    /// The run cannot go on.
    pub fn fatal(reason: impl Display) -> Self {
        Self::new(ErrorKind::Fatal, reason)
    }

    /// Nobody reads the output any more, as after `| head`.
    pub fn closed() -> Self {
        Self::new(ErrorKind::Closed, "the output is closed")
    }

    /// A wrong option. The host points at its line; `option` is a path such as `by` or `set.kb`.
    pub fn config(option: impl Display, reason: impl Display) -> Self {
        Self::fatal(format_args!("config.{option}: {reason}"))
    }

    /// What the host does about it.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// The option and the reason, if this came from [`Error::config`].
    pub fn option(&self) -> Option<(&str, &str)> {
        self.0.1.strip_prefix("config.")?.split_once(": ")
    }

    /// Puts what was being done in front of the reason.
    #[must_use]
    pub fn context(self, doing: impl Display) -> Self {
        Self::new(self.kind(), format_args!("{doing}: {self}"))
    }

    /// Leaves the author's code for the gate, from a function that returns no `Result`.
    #[cold]
    pub(crate) fn raise(self) -> ! {
        std::panic::resume_unwind(Box::new(self))
    }

    pub(crate) fn status(&self) -> abi::Status {
        STATUSES.iter().find(|(kind, _)| *kind == self.kind()).map_or(abi::FATAL, |pair| pair.1)
    }

    pub(crate) fn check(status: abi::Status, reason: &[u8]) -> Result {
        if status == abi::OK {
            return Ok(());
        }
        let reason = String::from_utf8_lossy(reason);
        Err(match STATUSES.iter().find(|(_, known)| *known == status) {
            Some(&(kind, _)) => Self::new(kind, reason),
            None => Self::fatal(format_args!("unknown status {status}: {reason}")),
        })
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        let mut reason = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            reason = format!("{reason}: {cause}");
        }
        Self::fail(reason)
    }
}
