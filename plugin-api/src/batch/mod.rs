//! Spouts that emit in batches, and values for outside stores that each batch changes only once.
//!
//! These are Storm's transactional spouts and Trident's state, on Gale's transactions. A topology
//! needs them only to be exact in a store that it writes in
//! [`finish_batch`](crate::Bolt::finish_batch): managed state is exact with any spout that rewinds.
//!
//! | Implement | Export as | A repeated transaction holds | Exact with |
//! |---|---|---|---|
//! | [`TransactionalSpout`] | [`Transactional`] | the same tuples | either kind of value |
//! | [`PartitionedSpout`] | [`Partitioned`] | the same tuples | either kind of value |
//! | [`OpaqueSpout`] | [`Opaque`] | whatever follows the last commit | [`OpaqueValue`] |
//!
//! ```
//! use std::ops::Range;
//!
//! use gale_plugin_api::batch::{Step, Transactional, TransactionalSpout};
//! use gale_plugin_api::prelude::*;
//!
//! /// The numbers below 100, ten in each transaction.
//! struct Tens;
//!
//! impl TransactionalSpout for Tens {
//!     type Config = NoConfig;
//!     type Batch = Range<i64>;
//!
//!     fn declare(_: &NoConfig) -> Result<Spec> {
//!         Ok(Spec::emits(["n"]).finite("100 numbers"))
//!     }
//!
//!     fn open(_: NoConfig, _: &mut Context) -> Result<Self> {
//!         Ok(Tens)
//!     }
//!
//!     fn plan(&mut self, previous: Option<&Range<i64>>) -> Result<Step<Range<i64>>> {
//!         let start = previous.map_or(0, |batch| batch.end);
//!         Ok(if start < 100 { Step::Batch(start..start + 10) } else { Step::Done })
//!     }
//!
//!     fn emit(&mut self, batch: &Range<i64>, out: &mut SpoutOutput) -> Result {
//!         batch.clone().for_each(|n| _ = out.emit(n));
//!         Ok(())
//!     }
//! }
//!
//! export! { spout tens: Transactional<Tens> }
//! # fn main() {}
//! ```

mod opaque;
mod transactional;
mod values;

use std::time::Duration;

pub use opaque::{Opaque, OpaqueSpout};
pub use transactional::{Partitioned, PartitionedSpout, Transactional, TransactionalSpout};
pub use values::{OpaqueValue, TransactionalValue};

/// What a part of a batch spout's input has for a transaction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step<B> {
    /// A batch, such as a range of offsets. It is saved, and handed back to start the next from.
    Batch(B),
    /// Nothing yet: ask again within this long.
    Idle(Duration),
    /// Nothing, ever again.
    Done,
}
