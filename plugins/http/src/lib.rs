//! Gale's connector for HTTP.

mod listen;
mod post;

gale_plugin_api::export! {
    /// Takes webhooks. Emits `body`, `path` and `query` for each POST or PUT, then the chosen
    /// `headers`.
    ///
    /// It answers 200 once the tuple is processed or in dead letters, and 503 with `Retry-After` when
    /// it is full, paused or too slow, so a sender that retries loses nothing.
    spout listen: listen::Listen,
    /// Posts each tuple, with an `Idempotency-Key` that is the same on a replay.
    ///
    /// It waits through a lost connection, a timeout, 408, 425, 429, 502, 503 and 504, and honours
    /// `Retry-After`. Another 5xx is tried `max_attempts` times. Any other status outside 2xx sends
    /// the tuple to dead letters; redirects are not followed.
    bolt post: post::Post,
}
