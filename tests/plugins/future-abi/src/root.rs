//! A root module with Gale's name, whose table is only a number.
#![allow(unsafe_code, dead_code, missing_docs, non_local_definitions)]

use abi_stable::library::RootModule;
use abi_stable::prefix_type::PrefixTypeTrait;
use abi_stable::sabi_types::VersionStrings;
use abi_stable::{StableAbi, declare_root_module_statics, export_root_module};

#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix(prefix_ref = RootRef)))]
pub struct Root {
    #[sabi(last_prefix_field)]
    pub plugin: u64,
}

impl RootModule for RootRef {
    declare_root_module_statics! {RootRef}
    const BASE_NAME: &'static str = "gale_plugin";
    const NAME: &'static str = "gale_plugin";
    const VERSION_STRINGS: VersionStrings = VersionStrings::new(crate::VERSION);
}

#[export_root_module]
fn root() -> RootRef {
    Root { plugin: 0 }.leak_into_prefix()
}
