//! Sends the plugin's `log` records to the host.

use std::sync::OnceLock;

use log::{Level, LevelFilter, Log, Metadata, Record};

use super::table::host;
use crate::abi::Bytes;

struct ToHost {
    own_crate: &'static str,
}

fn crate_of(module: &str) -> &str {
    module.split_once("::").map_or(module, |(name, _)| name)
}

impl Log for ToHost {
    /// At the trace level, client libraries dump what they send, credentials included.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= log::max_level()
            && (metadata.level() < Level::Trace || crate_of(metadata.target()) == self.own_crate)
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let message = record.args().to_string();
        // SAFETY: any thread may log, and both texts outlive the call.
        unsafe {
            (host().log)(record.level() as u32, Bytes::new(record.target()), Bytes::new(&message))
        }
    }

    fn flush(&self) {}
}

/// A plugin that is linked into the host shares its logger, which is set first, and keeps that.
pub(super) fn install(module: &'static str) {
    static LOGGER: OnceLock<ToHost> = OnceLock::new();
    _ = log::set_logger(LOGGER.get_or_init(|| ToHost { own_crate: crate_of(module) }));
    follow_level();
}

/// The host's level can change while it runs.
#[inline]
pub(super) fn follow_level() {
    // SAFETY: any thread may ask.
    let level = unsafe { (host().log_level)() } as usize;
    if level != log::max_level() as usize {
        log::set_max_level(LevelFilter::iter().nth(level).unwrap_or(LevelFilter::Trace));
    }
}
