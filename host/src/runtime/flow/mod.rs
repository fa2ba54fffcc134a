//! What travels between tasks, and the queues that it travels in.

mod link;
mod mailbox;
mod marker;
mod parcel;
mod roots;

pub use link::Link;
pub use mailbox::{Delivery, Mailbox, Tally};
pub use marker::{Marker, MarkerKind, Partitions, Then};
pub use parcel::Parcel;
pub use roots::{Root, Roots};
