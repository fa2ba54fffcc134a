//! How a command ends.

use std::io::Write;
use std::process::ExitCode;

use crate::topology::Problems;

/// What a command returns.
pub type Outcome = Result<Exit, Failure>;

/// The exit statuses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// Done, or stopped cleanly.
    Done = 0,
    /// The run or the command failed.
    Failed = 1,
    /// A wrong call, topology or plugin, found before anything ran.
    Wrong = 2,
    /// The input ended, but some tuples went to dead letters.
    DeadLetters = 3,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        (exit as u8).into()
    }
}

/// An error and its exit status. With `?`, [`Problems`] are [`Exit::Wrong`] and all else is
/// [`Exit::Failed`].
#[derive(Debug)]
pub struct Failure {
    exit: Exit,
    error: anyhow::Error,
}

impl Failure {
    /// A wrong call, topology or plugin.
    pub fn wrong(error: impl Into<anyhow::Error>) -> Self {
        Self { exit: Exit::Wrong, error: error.into() }
    }

    pub(super) fn report(self) -> Exit {
        let label = if self.error.is::<Problems>() { "" } else { "error: " };
        _ = writeln!(std::io::stderr(), "{label}{self}");
        self.exit
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#}", self.error)
    }
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        Self { exit: if error.is::<Problems>() { Exit::Wrong } else { Exit::Failed }, error }
    }
}
