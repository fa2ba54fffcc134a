//! The `export!` macro and the list of components that it builds.

use super::{Instance, bolt, config, grouping, spout};
use crate::declare::{Entry, Kind, Request};
use crate::{Bolt, Context, Grouping, Result, Spec, Spout};

/// Makes this crate a plugin, with these components. Doc comments become their manual.
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// # struct Drop;
/// # impl Bolt for Drop {
/// #     type Config = NoConfig;
/// #     fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> { Ok(Spec::sink()) }
/// #     fn prepare(_: NoConfig, _: &mut Context<'_>) -> Result<Self> { Ok(Self) }
/// #     fn execute(&mut self, _: Tuple<'_>, _: &mut Output<'_>) -> Result { Ok(()) }
/// # }
/// export! {
///     /// Drops every tuple.
///     bolt drop: Drop,
/// }
/// # fn main() {}
/// ```
///
/// Each line is `spout`, `bolt` or `grouping`, the name that topologies use, and the type. The macro
/// also defines `PLUGIN`, the crate's [table](crate::Exported), for tests.
#[macro_export]
macro_rules! export {
    ($($(#[doc = $doc:literal])* $kind:ident $name:ident: $component:ty),+ $(,)?) => {
        /// This plugin's table.
        pub static PLUGIN: $crate::Exported = {
            struct GaleLibrary;

            impl $crate::__private::Library for GaleLibrary {
                const VERSION: &'static str = env!("CARGO_PKG_VERSION");
                const MODULE: &'static str = module_path!();
                const COMPONENTS: &'static [$crate::__private::Component] = &[$(
                    $crate::__private::Component::$kind::<$component>(stringify!($name), &[$($doc),*])
                ),+];
            }

            $crate::__private::table::<GaleLibrary>()
        };

        const _: () = {
            use $crate::__private::library::{self, CheckTypeLayout, LibHeader, RootModuleResult};

            extern "C" fn gale_root() -> RootModuleResult {
                library::__call_root_module_loader(|| $crate::__private::root(&PLUGIN))
            }

            // What abi_stable's `#[export_root_module]` expands to. That attribute would make every
            // plugin depend on abi_stable by name.
            #[unsafe(export_name = "_1as_0lib_1header_0root_bmodule_bloader")]
            // SAFETY: `gale_root` returns a `RootRef`.
            static GALE_HEADER: LibHeader = unsafe {
                LibHeader::from_constructor::<$crate::abi::RootRef>(gale_root, CheckTypeLayout::Yes)
            };
        };
    };
}

/// A crate's components.
pub trait Library {
    const VERSION: &'static str;
    const MODULE: &'static str;
    const COMPONENTS: &'static [Component];
}

/// One component, with its type erased.
pub struct Component {
    pub(super) name: &'static str,
    kind: Kind,
    doc: &'static [&'static str],
    schema: fn() -> serde_json::Value,
    pub(super) declare: fn(&Request) -> Result<Spec>,
    pub(super) open: fn(&mut Context<'_>) -> Result<Box<dyn Instance>>,
}

impl Component {
    pub const fn spout<S: Spout>(name: &'static str, doc: &'static [&'static str]) -> Self {
        let declare = |request: &Request| S::declare(&config::parse(&request.config)?);
        Self {
            name,
            kind: Kind::Spout,
            doc,
            schema: config::schema::<S::Config>,
            declare,
            open: spout::open::<S>,
        }
    }

    pub const fn bolt<B: Bolt>(name: &'static str, doc: &'static [&'static str]) -> Self {
        let declare =
            |request: &Request| B::declare(&config::parse(&request.config)?, &request.inputs);
        Self {
            name,
            kind: Kind::Bolt,
            doc,
            schema: config::schema::<B::Config>,
            declare,
            open: bolt::open::<B>,
        }
    }

    pub const fn grouping<G: Grouping>(name: &'static str, doc: &'static [&'static str]) -> Self {
        let (schema, declare) = (|| serde_json::Value::Null, |_: &Request| Ok(Spec::sink()));
        Self { name, kind: Kind::Grouping, doc, schema, declare, open: grouping::open::<G> }
    }

    pub(super) fn entry(&self) -> Entry {
        let lines: Vec<_> =
            self.doc.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
        Entry {
            name: self.name.into(),
            kind: self.kind,
            doc: lines.join("\n"),
            config: (self.schema)(),
        }
    }
}
