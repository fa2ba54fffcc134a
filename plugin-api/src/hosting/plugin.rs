//! A plugin's table, checked and ready to ask.

use serde::de::DeserializeOwned;

use super::{Catalog, Request, callbacks};
use crate::abi::extensions::Extension;
use crate::abi::{self, Bytes};
use crate::glue::gate::ask;
use crate::{Error, Exported, Result, Spec};

/// Whether a plugin's cells are read as they are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// They are built by this crate's safe API.
    Rust,
    /// Each is checked first.
    Foreign,
}

/// An initialised plugin.
#[derive(Clone, Copy)]
pub struct Plugin {
    pub(super) table: &'static abi::Plugin,
    pub(super) trust: Trust,
}

impl Plugin {
    /// Initialises the `PLUGIN` that [`export!`](crate::export) defined in a linked crate.
    pub fn linked(table: &'static Exported) -> Self {
        // SAFETY: only this crate can make such a table.
        unsafe { Self::new(table, Trust::Rust) }
    }

    /// Initialises a plugin.
    ///
    /// # Safety
    /// The table must be of this ABI version, and its functions must keep the ABI's contract.
    pub unsafe fn new(table: &'static abi::Plugin, trust: Trust) -> Self {
        if let Some(init) = table.init {
            // SAFETY: the caller's promise; the host's table is static.
            unsafe { init(&callbacks::HOST) };
        }
        Self { table, trust }
    }

    /// Lists its components.
    pub fn catalog(self) -> Result<Catalog> {
        let catalog = required(self.table.catalog, "catalog")?;
        // SAFETY: `catalog` may be called at any time.
        parse(&ask(|reply| unsafe { catalog(reply) })?, "catalog")
    }

    /// Asks a component what it emits and needs.
    pub fn declare(self, component: &str, request: &Request) -> Result<Spec> {
        let declare = required(self.table.declare, "declare")?;
        if self.trust == Trust::Foreign {
            self.refuse_unknown_options(component, request)?;
        }
        let request = serde_json::to_vec(request)?;
        // SAFETY: `declare` may be called at any time, and both texts outlive the call.
        parse(
            &ask(|reply| unsafe { declare(Bytes::new(component), Bytes::new(&request), reply) })?,
            "spec",
        )
    }

    /// What serde does for a Rust plugin, for one whose schema allows no other options.
    fn refuse_unknown_options(self, component: &str, request: &Request) -> Result {
        let entry = self.catalog()?.components.into_iter().find(|entry| entry.name == component);
        let schema = entry.map(|entry| entry.config).unwrap_or_default();
        match request.config.keys().find(|option| schema["properties"].get(option).is_none()) {
            Some(option) if schema["additionalProperties"] == false => {
                Err(Error::config(option, "there is no such option"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn extension<E: Extension>(self) -> Option<&'static E> {
        // SAFETY: this is the plugin's lookup function.
        unsafe { E::find(self.table.extension?) }
    }
}

pub(super) fn required<F>(function: Option<F>, name: &str) -> Result<F> {
    function.ok_or_else(|| Error::fatal(format_args!("the plugin has no `{name}` function")))
}

fn parse<T: DeserializeOwned>(json: &[u8], what: &str) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|error| Error::fatal(format_args!("the plugin's {what} is malformed: {error}")))
}
