//! Windows over a bolt's input, for each key, in managed state.
//!
//! A [`Windowing`] says how the input is cut, an [`Accumulator`] what a window remembers of its
//! tuples, and [`Windows`] holds those that are open. The bolt passes on its `execute`, `advance`,
//! `tick`, `end` and `state` calls, and is called back with each window that fires.
//!
//! ```
//! use std::time::Duration;
//!
//! use gale_plugin_api::EventTime;
//! use gale_plugin_api::prelude::*;
//! use gale_plugin_api::window::{Window, Windowing, Windows};
//!
//! struct HitsPerMinute(Windows<u64>);
//!
//! fn minutes() -> Result<Windowing> {
//!     let (lag, idle) = (Duration::from_secs(5), Duration::from_secs(10));
//!     Ok(Windowing::tumbling(Duration::from_secs(60))?.by_event_time(["time"], lag, idle))
//! }
//!
//! fn report(window: Window<u64>, out: &mut Output) {
//!     out.emit((window.key, window.start, window.value));
//! }
//!
//! impl Bolt for HitsPerMinute {
//!     type Config = NoConfig;
//!
//!     fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
//!         Ok(minutes()?.declare(Spec::emits(["path", "minute", "hits"]).keyed_by(["path"])))
//!     }
//!
//!     fn prepare(_: NoConfig, context: &mut Context) -> Result<Self> {
//!         Windows::open(context, "hits", &minutes()?).map(Self)
//!     }
//!
//!     fn execute(&mut self, tuple: Tuple, out: &mut Output) -> Result {
//!         self.0.add(tuple, |hits| *hits += 1, out, report)?.or_reject()
//!     }
//!
//!     fn advance(&mut self, time: EventTime, out: &mut Output) -> Result {
//!         self.0.advance(time, out, report)
//!     }
//!
//!     fn end(&mut self, end: End, out: &mut Output) -> Result {
//!         self.0.end(end, out, report)
//!     }
//!
//!     fn state(&mut self) -> Vec<&mut dyn State> {
//!         self.0.state()
//!     }
//! }
//! ```

mod accumulator;
mod counted;
mod frontier;
mod grid;
mod sessions;
mod store;
mod timed;
mod windowing;
mod windows;

pub use accumulator::{Accumulator, Accumulators};
pub use windowing::{Span, Windowing};
pub use windows::{Arrival, Window, Windows};
