//! Tests one spout or bolt under plain `cargo test`, through the same ABI that the host uses.
//!
//! ```
//! use gale_plugin_api::{prelude::*, testing::*};
//! # struct Split;
//! # impl Bolt for Split {
//! #     type Config = NoConfig;
//! #     fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> { Ok(Spec::emits(["word"])) }
//! #     fn prepare(_: NoConfig, _: &mut Context) -> Result<Self> { Ok(Split) }
//! #     fn execute(&mut self, line: Tuple, out: &mut Output) -> Result {
//! #         line.text(0)?.split_whitespace().for_each(|word| out.emit(word));
//! #         Ok(())
//! #     }
//! # }
//!
//! let mut split = TestBolt::of::<Split>().input(["line"]).open()?;
//!
//! split.send("red fox")?;
//! assert_eq!(split.emitted(), ["red", "fox"]);
//! assert_eq!(split.acked(), ["red fox"]);
//!
//! assert_eq!(split.send(7).unwrap_err().kind(), ErrorKind::Reject);
//! assert_eq!(split.rejected(), [7]);
//! # Result::<()>::Ok(())
//! ```
//!
//! [`TestBolt`] and [`TestSpout`] make the calls, and share what [`TestTask`] offers: emits, state
//! and a clock that moves only when told to. Nothing is tried again: a call returns the
//! component's error, or its panic as an error, and the test decides what comes next.

mod bolt;
mod load;
mod recorder;
mod setup;
mod spout;
mod task;
mod tuples;

pub use bolt::TestBolt;
pub use load::load;
pub use recorder::Sent;
pub use serde_json::json;
pub use setup::Setup;
pub use spout::TestSpout;
pub use task::TestTask;
pub use tuples::Tuples;
