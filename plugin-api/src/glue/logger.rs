//! Sends the plugin's `log` records to the host.

use log::{LevelFilter, Log, Metadata, Record};

use super::table::host;
use crate::abi::Bytes;

struct ToHost;

impl Log for ToHost {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &Record<'_>) {
        let message = record.args().to_string();
        // SAFETY: any thread may log, and both texts outlive the call.
        unsafe {
            (host().log)(record.level() as u32, Bytes::new(record.target()), Bytes::new(&message))
        }
    }

    fn flush(&self) {}
}

/// A plugin that is linked into the host shares its logger, which is set first, and keeps that.
pub(super) fn install() {
    _ = log::set_logger(&ToHost);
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
