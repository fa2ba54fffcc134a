//! The parts of a function that is called from outside: Storm's DRPC.

mod query;
mod reply;
mod request;

pub use query::Query;
pub use reply::Reply;
pub use request::Request;
