//! Opens a library and takes its table. A plugin is native code that the user has chosen to trust,
//! which is what every `unsafe` block here rests on.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::error::Error;
use std::ffi::CStr;
use std::path::Path;
use std::process::Command;

use abi_stable::library::{AbiHeaderRef, LibraryError, RootModule};
use anyhow::{Context, Result, anyhow, bail, ensure};
use gale_plugin_api::abi::{self, ABI_VERSION, RootRef};
use gale_plugin_api::hosting::{Plugin, Trust};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

/// abi_stable's header, which `export!` defines.
pub(super) const RUST_ENTRY_SYMBOL: &CStr = c"_1as_0lib_1header_0root_bmodule_bloader";

type CEntry = unsafe extern "C" fn() -> *const abi::Plugin;

/// Opens and initialises the plugin at this path, for good.
pub(super) fn open(path: &Path) -> Result<Plugin> {
    // SAFETY: the library's constructors are trusted. Binding at once refuses a missing symbol now
    // rather than at its first call.
    let library = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) };
    let library = Box::leak(Box::new(library.map_err(|error| explain(&error, path))?));
    // SAFETY: these are the types that the ABI gives the two symbols.
    let (rust, c) = unsafe {
        (library.get::<AbiHeaderRef>(RUST_ENTRY_SYMBOL), library.get::<CEntry>(abi::C_ENTRY_SYMBOL))
    };
    let (table, trust) = match rust {
        Ok(header) => (rust_table(*header)?, Trust::Rust),
        Err(_) => (c_table(*c?)?, Trust::Foreign),
    };
    // SAFETY: the table is of this ABI version.
    Ok(unsafe { Plugin::new(table, trust) })
}

/// abi_stable's own `load_from_file` returns the first library that it loaded for every path.
fn rust_table(header: AbiHeaderRef) -> Result<&'static abi::Plugin> {
    let header = header.upgrade().ok().context("it is built with an incompatible abi_stable")?;
    let owner = header.root_mod_consts().name();
    ensure!(owner == RootRef::NAME, "it is not a Gale plugin, but one for `{owner}`");
    check_version(header.version_strings().parsed()?.major)?;
    ensure!(header.layout().is_some(), "it does not describe its layout");
    let table = header.init_root_module::<RootRef>().map_err(layout_mismatch)?.plugin();
    check_version(table.abi_version)?;
    Ok(table)
}

fn c_table(entry: CEntry) -> Result<&'static abi::Plugin> {
    // SAFETY: the function takes nothing, and returns null or a static table.
    let table = unsafe { entry() };
    ensure!(!table.is_null(), "its `gale_plugin` function returned null");
    // SAFETY: the table of every version starts with these two numbers.
    let (version, size) = unsafe { ((*table).abi_version, (*table).size as usize) };
    check_version(version)?;
    let expected = size_of::<abi::Plugin>();
    ensure!(
        size == expected,
        "its table has {size} bytes, not {expected}; check it against gale.h"
    );
    // SAFETY: the table is whole, and the library is never unloaded.
    Ok(unsafe { &*table })
}

fn check_version(version: u32) -> Result<()> {
    let remedy = match version.cmp(&ABI_VERSION) {
        std::cmp::Ordering::Equal => return Ok(()),
        std::cmp::Ordering::Greater => "upgrade the host",
        std::cmp::Ordering::Less => "upgrade the plugin",
    };
    bail!(
        "it is built for ABI version {version}, and this host for version {ABI_VERSION}; {remedy}"
    )
}

/// abi_stable's report runs to hundreds of lines, and has its causes after `Error:`.
fn layout_mismatch(error: LibraryError) -> anyhow::Error {
    let report = error.to_string();
    let cause = report.rsplit_once("Error:").and_then(|(_, rest)| rest.trim().lines().next());
    anyhow!(
        "its table's layout is not that of ABI version {ABI_VERSION} ({}); build it again with \
         this host's plugin API",
        cause.unwrap_or("no cause given")
    )
}

/// Turns the dynamic linker's message, which names the private copy, into one about the plugin.
fn explain(error: &libloading::Error, copy: &Path) -> anyhow::Error {
    let message = error.source().map_or_else(|| error.to_string(), ToString::to_string);
    let message = message.replace(&format!(" (required by {})", copy.display()), "");
    let message = message.trim_start_matches(&format!("{}: ", copy.display()));
    if let Some((first, _)) = message.split_once(": cannot open shared object file") {
        let mut missing = missing_libraries(copy);
        missing.insert(first.into());
        anyhow!(
            "it needs native libraries that are not installed: {}; install them, or add their \
             directory to LD_LIBRARY_PATH",
            Vec::from_iter(missing).join(", ")
        )
    } else if message.contains(": version `") {
        anyhow!("it needs a newer system library ({message}); build it on a system like this one")
    } else {
        anyhow!("the dynamic linker refused it: {message}")
    }
}

/// The dynamic linker stops at the first one, while `ldd` lists them all.
fn missing_libraries(library: &Path) -> BTreeSet<String> {
    let listing = Command::new("ldd").arg(library).output().map(|it| it.stdout).unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    listing
        .lines()
        .filter_map(|line| line.trim().strip_suffix(" => not found"))
        .map(Into::into)
        .collect()
}
