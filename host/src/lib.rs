//! Gale's host: loads plugins, checks a topology and runs it.

pub mod cli;
pub mod control;
mod crash;
mod isolate;
pub mod loader;
pub mod logging;
pub mod plan;
pub mod runtime;
mod scheduling;
pub mod state;
pub mod storm;
pub mod topology;
pub mod ui;
