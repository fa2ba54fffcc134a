//! Write spouts and bolts for Gale.
//!
//! A plugin is a `cdylib` with one trait impl for each component, and one [`export!`]:
//!
//! ```
//! use gale_plugin_api::prelude::*;
//!
//! struct Split;
//!
//! impl Bolt for Split {
//!     type Config = NoConfig;
//!
//!     fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
//!         Ok(Spec::emits(["word"]).stateless())
//!     }
//!
//!     fn prepare(_: NoConfig, _: &mut Context) -> Result<Self> {
//!         Ok(Split)
//!     }
//!
//!     fn execute(&mut self, line: Tuple, out: &mut Output) -> Result {
//!         line.text(0)?.split_whitespace().for_each(|word| out.emit(word));
//!         Ok(())
//!     }
//! }
//!
//! export! { bolt split: Split }
//! # fn main() {}
//! ```
//!
//! Start at [`Spout`] and [`Bolt`], and test them with [`testing`]. Log with the `log` crate: records
//! reach the host, tagged with the component and task.

pub mod abi;
pub mod batch;
mod component;
mod data;
mod declare;
mod error;
mod glue;
pub mod hosting;
mod state;
pub mod testing;
pub mod window;

pub use component::*;
pub use data::{
    Emit, Key, KeyMap, KeyRef, List, MAX_DEPTH, MAX_TUPLE_BYTES, Map, Period, Prefix, Row, RowBuf,
    Rows, Sink, Timestamp, Value, ValueRef, Words, pack, unpack, words,
};
pub use declare::{
    DEFAULT_STREAM, Delivery, EventTimeSpec, FunctionSpec, Guarantee, Input, Inputs, Memory,
    QuerySpec, Source, Spec, StreamSpec, TaskInfo, did_you_mean,
};
pub use error::{Error, ErrorKind, Result};
pub use glue::Exported;
pub use state::{Keyed, Positions, State, Stored, TaskState};

/// What most components need.
pub mod prelude {
    pub use crate::{
        Bolt, Context, End, Error, ErrorKind, Field, Held, Inputs, Keyed, Next, NoConfig, Output,
        Period, Positions, Result, Source, Spec, Spout, SpoutOutput, State, Timestamp, Tuple,
        Value, ValueRef, export,
    };
}

/// What `export!` expands to.
#[doc(hidden)]
pub mod __private {
    pub use abi_stable::library;

    pub use crate::glue::{Component, Library, table};

    pub fn root(plugin: &'static crate::abi::Plugin) -> crate::abi::RootRef {
        abi_stable::prefix_type::PrefixTypeTrait::leak_into_prefix(crate::abi::Root { plugin })
    }
}
