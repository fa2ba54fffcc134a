//! What the host and a plugin tell each other as JSON, before any tuple moves.
//!
//! Every part has a default and unknown keys are ignored, so either side can learn new keys.

mod catalog;
mod inputs;
mod spec;
mod task_info;

pub use catalog::{Catalog, Entry, Kind, Request};
pub use inputs::{Input, Inputs, did_you_mean};
pub use spec::{
    Delivery, EventTimeSpec, FunctionSpec, Memory, QuerySpec, Source, Spec, StreamSpec,
};
pub use task_info::{ComponentTasks, Guarantee, StreamInfo, Subscriber, TaskInfo};

/// The stream that `emit` writes to and that an input reads unless it names another.
pub const DEFAULT_STREAM: &str = "default";
