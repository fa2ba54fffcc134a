//! Spouts and bolts that are other programs, and speak [multilang](crate::multilang).

mod bolt;
mod child;
mod config;
mod program;
mod spout;

pub use bolt::ShellBolt;
pub use spout::ShellSpout;
