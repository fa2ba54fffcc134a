//! The binary boundary between the host and a plugin. Rust authors never need it.
//!
//! A plugin hands the host one [`Plugin`] table and gets one [`Host`] table back. Neither ever
//! grows: new abilities are [`extensions`], looked up by name and revision, and new kinds of
//! [`Event`], which a plugin that does not know them ignores.
//!
//! Calls on one instance never overlap, but may come from different threads in turn. Unless a
//! function says otherwise, a pointer is valid only until the call that received it returns, and
//! each side frees its own memory.
#![allow(unsafe_code, non_local_definitions)]

pub mod extensions;
mod root;
mod tables;
mod types;

pub use crate::data::cell::{self, Cell};
pub use root::{Root, RootRef};
pub use tables::{Host, Plugin};
pub use types::*;

/// The version of this boundary. It is independent of the product's version.
pub const ABI_VERSION: u32 = 1;

/// The function, `const GalePlugin *gale_plugin(void)`, that a C plugin exports.
pub const C_ENTRY_SYMBOL: &std::ffi::CStr = c"gale_plugin";
