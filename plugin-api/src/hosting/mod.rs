//! The host's side of the boundary, as safe handles. Plugin authors never need it.
//!
//! Whatever runs components is built on this: Gale's runtime, and the test kit. A host implements
//! [`Port`] to take what an [`Instance`] of a [`Plugin`] emits into its [`Desk`].
#![allow(unsafe_code)]

mod callbacks;
mod desk;
mod instance;
mod plugin;
mod port;
mod wire;

pub use desk::{Desk, Emitted};
pub use instance::{Event, Executed, Instance};
pub use plugin::{Plugin, Trust};
pub use port::{Emission, Port};
pub use wire::{Received, write_rows};

pub use crate::data::Staging;
pub use crate::declare::{Catalog, ComponentTasks, Entry, Kind, Request, StreamInfo, Subscriber};
pub use crate::state::{
    Change, Changes, Scope, Section, Sections, Snapshot, pack_key, unpack_keys,
};
