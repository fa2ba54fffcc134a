//! Sends one request until it is settled. All the workers share an endpoint.

use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use gale_connector::unreachable;
use gale_plugin_api::{Emitter, Error, ErrorKind, Held, Result, RowBuf};
use parking_lot::Mutex;
use ureq::Agent;
use ureq::http::header::{HeaderMap, RETRY_AFTER};
use ureq::http::{StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};

const FIRST_BACK_OFF: Duration = Duration::from_millis(100);
const MAX_BACK_OFF: Duration = Duration::from_secs(10);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// How often a worker that waits shows that its tuple is not forgotten.
const HEARTBEAT: Duration = Duration::from_millis(100);
/// How much of a response is read so that its connection can be used again.
const MAX_RESPONSE: u64 = 64 << 10;

pub struct Job {
    pub tuple: Held,
    /// The tuple's input and values, for a dead letter.
    pub origin: (usize, RowBuf),
    pub body: Vec<u8>,
    pub key: String,
}

pub struct Endpoint {
    agent: Agent,
    url: Uri,
    headers: HeaderMap,
    max_attempts: u32,
    /// What the last `Retry-After` asked for.
    not_before: Mutex<Instant>,
    /// The outage that requests are waiting through, or what ends the run.
    pub trouble: Mutex<Option<Error>>,
    pub closed: AtomicBool,
}

impl Endpoint {
    pub fn new(
        url: Uri,
        headers: HeaderMap,
        timeout: Duration,
        connections: usize,
        max_attempts: u32,
    ) -> Self {
        let tls = TlsConfig::builder().provider(TlsProvider::NativeTls);
        let config = Agent::config_builder()
            .tls_config(tls.root_certs(RootCerts::PlatformVerifier).build())
            .timeout_global(Some(timeout))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(connections)
            .max_idle_connections_per_host(connections)
            .user_agent(concat!("gale/", env!("CARGO_PKG_VERSION")));
        Self {
            agent: config.build().new_agent(),
            url,
            headers,
            max_attempts,
            not_before: Instant::now().into(),
            trouble: None.into(),
            closed: false.into(),
        }
    }

    /// Retries here rather than through the host, so that every attempt has the same key.
    pub fn deliver(&self, job: Job, emitter: &Emitter) {
        let (mut failures, mut back_off, mut due) = (0, FIRST_BACK_OFF, Instant::now());
        while self.wait_until(due, &job.tuple) {
            let outcome = self.post(&job).map_err(|error| error.context(self.address()));
            let kind = outcome.as_ref().err().map(Error::kind);
            let is_trouble = matches!(kind, Some(ErrorKind::Wait | ErrorKind::Fatal));
            *self.trouble.lock() = outcome.clone().err().filter(|_| is_trouble);
            failures += u32::from(kind == Some(ErrorKind::Fail));
            if !is_trouble && (kind != Some(ErrorKind::Fail) || failures >= self.max_attempts) {
                // Rejecting the handle itself would roll the topology back, as this bolt has state.
                let (input, row) = &job.origin;
                let reject = |reason| emitter.reject(*input, row.rows().row(0), reason);
                return job.tuple.settle(outcome.or_else(reject));
            }
            due = Instant::now() + back_off.mul_f64(0.5 + fastrand::f64() / 2.0);
            back_off = MAX_BACK_OFF.min(back_off * 2);
        }
    }

    /// The rest of a URL often holds a secret.
    fn address(&self) -> String {
        let port = self.url.port().map(|port| format!(":{port}")).unwrap_or_default();
        format!("POST to {}{port}", self.url.host().unwrap_or_default())
    }

    fn wait_until(&self, due: Instant, tuple: &Held) -> bool {
        while !self.closed.load(Ordering::Relaxed) {
            tuple.reset_timeout();
            let left = due.max(*self.not_before.lock()).saturating_duration_since(Instant::now());
            if left.is_zero() {
                return true;
            }
            std::thread::sleep(left.min(HEARTBEAT));
        }
        false
    }

    fn post(&self, job: &Job) -> Result {
        let mut request = self.agent.post(&self.url).header("idempotency-key", &job.key);
        request.headers_mut().into_iter().for_each(|headers| headers.extend(self.headers.clone()));
        let mut response = request.send(&job.body).map_err(unreachable)?;
        let mut body = response.body_mut().as_reader().take(MAX_RESPONSE);
        _ = std::io::copy(&mut body, &mut std::io::sink());
        let Some(kind) = meaning(response.status()) else { return Ok(()) };
        let asked =
            response.headers().get(RETRY_AFTER).and_then(|it| retry_after(it.to_str().ok()?));
        if let Some(pause) = asked.filter(|_| kind != ErrorKind::Reject) {
            let mut not_before = self.not_before.lock();
            *not_before = (*not_before).max(Instant::now() + pause.min(MAX_RETRY_AFTER));
        }
        Err(Error::new(kind, response.status()))
    }
}

fn meaning(status: StatusCode) -> Option<ErrorKind> {
    match status.as_u16() {
        200..300 => None,
        408 | 425 | 429 | 502..=504 => Some(ErrorKind::Wait),
        500.. => Some(ErrorKind::Fail),
        _ => Some(ErrorKind::Reject),
    }
}

/// Seconds, or a date.
fn retry_after(value: &str) -> Option<Duration> {
    let until_date =
        || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.parse().ok().map(Duration::from_secs).or_else(until_date)
}
