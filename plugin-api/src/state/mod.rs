//! State that the host saves in checkpoints and brings back after a restart, rollback or reload.

mod format;
mod keyed;
mod query;
mod single;

pub use format::{Change, Changes, Scope, Section, Sections, Snapshot};
pub use keyed::Keyed;
pub use query::{pack_key, unpack_keys};
pub use single::{Positions, TaskState};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, KeyRef, Result, Value};

/// A type that state can hold. It is stored as MessagePack with field names, so a later version may
/// add fields that have `#[serde(default)]`.
pub trait Stored: Serialize + DeserializeOwned + Send + 'static {}

impl<T: Serialize + DeserializeOwned + Send + 'static> Stored for T {}

/// [`Keyed`], [`Positions`] or [`TaskState`], as a component's `state` method lists them.
pub trait State {
    #[doc(hidden)]
    fn name(&self) -> &str;

    /// Adds what changed since the last call, or everything.
    #[doc(hidden)]
    fn save(&mut self, full: bool, snapshot: &mut Snapshot) -> Result;

    #[doc(hidden)]
    fn look_up(&mut self, _: KeyRef<'_>) -> Result<Value> {
        Err(unanswerable())
    }
}

pub(crate) fn unanswerable() -> Error {
    Error::reject("its state is not one value for each key, and it does not implement `look_up`")
}
