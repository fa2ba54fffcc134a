//! A component's own figures, shown in the topology's status.

use std::sync::atomic::{AtomicI64, Ordering};

/// A number that only rises, from [`Context::counter`](crate::Context::counter).
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// # fn prepare(context: &mut Context) {
/// let misses = context.counter("cache_misses");
/// misses.add(1);
/// # }
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Counter(pub(crate) &'static AtomicI64);

impl Counter {
    /// Adds to it, from any thread.
    #[inline]
    pub fn add(self, amount: u64) {
        self.0.fetch_add(amount as i64, Ordering::Relaxed);
    }
}

/// A number that goes up and down, from [`Context::gauge`](crate::Context::gauge).
#[derive(Debug, Clone, Copy)]
pub struct Gauge(pub(crate) &'static AtomicI64);

impl Gauge {
    /// Sets it, from any thread.
    #[inline]
    pub fn set(self, value: i64) {
        self.0.store(value, Ordering::Relaxed);
    }
}
