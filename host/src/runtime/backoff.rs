//! How long to wait before trying again.

use std::time::Duration;

/// The pause after this many failures in a row: 25 ms, tripling up to 2 s.
pub fn backoff(failures: u32) -> Duration {
    let tripled = 3_u32.saturating_pow(failures.saturating_sub(1));
    Duration::from_millis(25).saturating_mul(tripled).min(Duration::from_secs(2))
}
