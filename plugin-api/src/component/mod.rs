//! The safe side of the boundary: the traits that authors implement, and what they are handed.

mod bolt;
mod context;
mod emitter;
mod grouping;
mod metrics;
mod output;
mod partition;
mod print;
mod spout;
mod spout_output;
mod tuple;
mod tuples;

pub use bolt::{Bolt, Commit, End, EventTime};
pub use context::{Context, NoConfig};
pub use emitter::{Emitter, Held, Route, Stream, StreamName, Waker};
pub use grouping::{Grouping, Receivers};
pub use metrics::{Counter, Gauge};
pub use output::{Output, Transaction};
pub use partition::{Partition, Progress};
pub use print::print_line;
pub use spout::{Next, Spout};
pub use spout_output::{Flow, SpoutOutput, Tracking};
pub(crate) use tuple::InputView;
pub use tuple::{Field, FieldName, Fields, Selection, Tuple};
pub use tuples::Tuples;
