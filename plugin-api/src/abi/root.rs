//! How a Rust plugin hands over its table, so that the layout is checked at load.
#![allow(missing_docs)] // abi_stable generates undocumented accessors.

use abi_stable::library::RootModule;
use abi_stable::sabi_types::VersionStrings;
use abi_stable::{StableAbi, declare_root_module_statics};

use super::Plugin;

/// The root module. abi_stable refuses older plugins once a field is added, so it keeps this one.
#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix(prefix_ref = RootRef)))]
pub struct Root {
    #[sabi(last_prefix_field)]
    pub plugin: &'static Plugin,
}

impl RootModule for RootRef {
    declare_root_module_statics! {RootRef}
    const BASE_NAME: &'static str = "gale_plugin";
    const NAME: &'static str = "gale_plugin";
    /// The major number is [`super::ABI_VERSION`].
    const VERSION_STRINGS: VersionStrings = VersionStrings::new("1.0.0");
}
