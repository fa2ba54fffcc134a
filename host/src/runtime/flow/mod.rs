//! What travels between tasks, and the queues that it travels in.

mod link;
mod mailbox;
mod marker;
mod parcel;

pub use link::Link;
pub use mailbox::{Delivery, Mailbox, Tally};
pub use marker::{Marker, MarkerKind, Partitions, Then};
pub use parcel::{Parcel, Root};
