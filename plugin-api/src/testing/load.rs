//! Opens a built library for a test.
#![allow(unsafe_code)]

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use abi_stable::library::{RawLibrary, lib_header_from_raw_library};

use crate::abi::{self, RootRef};
use crate::hosting::{Plugin, Trust};
use crate::{Error, Result};

/// Loads a plugin's library, built from Rust or C, for the life of the process. This runs its code,
/// so load only what you trust.
///
/// ```no_run
/// # use gale_plugin_api::testing::*;
/// let plugin = load("target/release/libmine.so")?;
/// let mut split = TestBolt::hosted(plugin, "split").input(["line"]).open()?;
/// # gale_plugin_api::Result::<()>::Ok(())
/// ```
pub fn load(path: impl AsRef<Path>) -> Result<Plugin> {
    let path = path.as_ref();
    open(path).map_err(|error| error.context(format_args!("loading {}", path.display())))
}

fn open(path: &Path) -> Result<Plugin> {
    static LOADED: Mutex<Vec<RawLibrary>> = Mutex::new(Vec::new());
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    let library = &*loaded.push_mut(RawLibrary::load_at(&path.canonicalize()?)?);
    // SAFETY: the symbols have the types that the ABI gives them, the library is never unloaded, and
    // the table's version and size are checked before any of its functions is called.
    unsafe {
        type Entry = unsafe extern "C" fn() -> Option<&'static abi::Plugin>;
        let (table, trust) = match library.get::<Entry>(abi::C_ENTRY_SYMBOL.to_bytes_with_nul()) {
            Ok(entry) => (entry(), Trust::Foreign),
            Err(_) => {
                let root: RootRef = lib_header_from_raw_library(library)?.init_root_module()?;
                (Some(root.plugin()), Trust::Rust)
            }
        };
        let ours = (abi::ABI_VERSION, size_of::<abi::Plugin>());
        match table.filter(|table| (table.abi_version, table.size as usize) == ours) {
            Some(table) => Ok(Plugin::new(table, trust)),
            None => Err(Error::fatal(format_args!("it is not of ABI version {}", ours.0))),
        }
    }
}
