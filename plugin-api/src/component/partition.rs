//! The separately ordered parts of a spout's input.

use std::sync::Arc;

use crate::abi::extensions::{PARTITION_BEHIND, PARTITION_CAUGHT_UP, PARTITION_FINISHED};
use crate::glue::Link;

/// A part of the input with its own order of time, such as one file or one Kafka partition, from
/// [`Context::partition`](crate::Context::partition).
///
/// Event time waits for every partition that exists, so make one before reading from it, and drop
/// it when it is finished. A spout that makes none is one partition.
///
/// ```
/// # use gale_plugin_api::{Partition, Progress, prelude::*};
/// fn read(file: &mut Partition, line: Option<&str>, out: &mut SpoutOutput) {
///     file.report(if line.is_some() { Progress::Behind } else { Progress::CaughtUp });
///     if let Some(line) = line {
///         out.read_from(file);
///         out.emit(line);
///     }
/// }
/// ```
pub struct Partition {
    link: Arc<Link>,
    pub(crate) number: u32,
    progress: Progress,
}

/// How far a [`Partition`] has been read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Progress {
    /// More may come at once.
    Behind,
    /// All that it holds for now has been emitted. If it stays silent, event time moves on.
    CaughtUp,
    /// Nothing more will come.
    Finished,
}

impl Progress {
    pub(crate) fn to_abi(self) -> u32 {
        match self {
            Self::Behind => PARTITION_BEHIND,
            Self::CaughtUp => PARTITION_CAUGHT_UP,
            Self::Finished => PARTITION_FINISHED,
        }
    }

    pub(crate) fn from_abi(progress: u32) -> Self {
        match progress {
            PARTITION_CAUGHT_UP => Self::CaughtUp,
            PARTITION_FINISHED => Self::Finished,
            _ => Self::Behind,
        }
    }
}

impl Partition {
    pub(crate) fn new(link: Arc<Link>) -> Self {
        Self { number: link.add_partition(), link, progress: Progress::Behind }
    }

    /// Another partition of the same task, for one that turns up after `open`.
    #[must_use]
    pub fn sibling(&self) -> Self {
        Self::new(self.link.clone())
    }

    /// Says how far it has been read.
    pub fn report(&mut self, progress: Progress) {
        if std::mem::replace(&mut self.progress, progress) != progress {
            self.link.report_partition(self.number, progress);
        }
    }
}

impl Drop for Partition {
    fn drop(&mut self) {
        self.report(Progress::Finished);
    }
}
