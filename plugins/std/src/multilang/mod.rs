//! Storm's multilang protocol, for both of its sides.
//!
//! A parent and its child exchange JSON values over the child's standard input and output, each
//! followed by a line `end`. Gale is the parent in `std.shell_spout` and `std.shell_bolt`, and the
//! child in a topology that is packaged for a Storm cluster.

mod frame;
mod handshake;
mod message;

pub use frame::{Frames, MAX_MESSAGE_BYTES, frame};
pub use handshake::{Handshake, Pid, TaskContext};
pub use message::{BoltInput, Emit, Message, SpoutCommand, SpoutInput};
