//! Gale's host: loads plugins, checks a topology and runs it.

pub mod loader;
pub mod plan;
pub mod state;
