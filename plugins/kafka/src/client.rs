//! The settings and the error reports that consumers and producers share.

use std::sync::atomic::{AtomicBool, Ordering};

use gale_plugin_api::{Error, Result};
use parking_lot::Mutex;
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use serde_json::{Map, Value};

/// A table of librdkafka's properties.
pub type Options = Map<String, Value>;

/// A client's settings: `defaults`, overridden by `options`, which may not touch `fixed`.
pub fn settings(
    brokers: &[String],
    defaults: &[(&str, &str)],
    options: &Options,
    fixed: &[&str],
) -> Result<ClientConfig> {
    if brokers.iter().all(String::is_empty) {
        return Err(Error::config("brokers", "expected HOST:PORT"));
    }
    let mut settings = ClientConfig::new();
    settings.set("bootstrap.servers", brokers.join(","));
    let common = [
        ("client.id", "gale"),
        ("socket.keepalive.enable", "true"),
        ("reconnect.backoff.max.ms", "2000"),
        ("topic.metadata.refresh.interval.ms", "30000"),
    ];
    for (name, value) in common.iter().chain(defaults) {
        settings.set(*name, *value);
    }
    for (name, value) in flatten("", options) {
        if fixed.contains(&name.as_str()) {
            return Err(Error::config("options", format_args!("Gale itself sets `{name}`")));
        }
        settings.set(name, value);
    }
    // Displayed whole, this error would show the value, which may be a password.
    match settings.create_native_config() {
        Err(KafkaError::ClientConfig(_, reason, ..)) => Err(Error::config("options", reason)),
        Err(_) => Err(Error::config("options", "a name or a value holds a zero byte")),
        Ok(_) => Ok(settings),
    }
}

/// TOML reads an unquoted `sasl.username` as a table inside a table.
fn flatten(prefix: &str, options: &Options) -> Vec<(String, String)> {
    let entries = options.iter().flat_map(|(name, value)| match value {
        Value::Object(table) => flatten(&format!("{prefix}{name}."), table),
        Value::String(text) => vec![(format!("{prefix}{name}"), text.clone())],
        other => vec![(format!("{prefix}{name}"), other.to_string())],
    });
    entries.collect()
}

pub fn check_topic(topic: &str) -> Result {
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    match (1..250).contains(&topic.len()) && topic.bytes().all(is_legal) {
        true => Ok(()),
        false => Err(Error::config("topic", "expected letters, digits, `.`, `_` and `-`")),
    }
}

/// Whether the broker denies this user the right to something.
pub fn is_forbidden(code: RDKafkaErrorCode) -> bool {
    use RDKafkaErrorCode::*;
    matches!(code, TopicAuthorizationFailed | GroupAuthorizationFailed | ClusterAuthorizationFailed)
}

/// Keeps what a client reports from its own threads, where it retries by itself.
#[derive(Default)]
pub struct Health {
    latest: Mutex<Option<(Option<RDKafkaErrorCode>, String)>>,
    has_connected: AtomicBool,
}

impl Health {
    pub fn note(&self, error: &KafkaError, reason: &str) {
        let code = error.rdkafka_error_code();
        // These follow an error that says more, or are no trouble.
        if !matches!(code, Some(RDKafkaErrorCode::AllBrokersDown | RDKafkaErrorCode::PartitionEOF))
        {
            *self.latest.lock() = Some((code, reason.into()));
        }
    }

    pub fn has_connected(&self) -> bool {
        self.has_connected.load(Ordering::Relaxed)
    }

    /// A request has succeeded.
    pub fn recovered(&self) {
        self.has_connected.store(true, Ordering::Relaxed);
        *self.latest.lock() = None;
    }

    /// Why a request failed. A login that has never worked is a wrong set-up, and the rest an outage.
    pub fn explain(&self, symptom: impl ToString) -> Error {
        let (code, reason) = self.latest.lock().clone().unwrap_or((None, symptom.to_string()));
        let error = if self.has_connected() {
            Error::wait(reason)
        } else if code == Some(RDKafkaErrorCode::Authentication) {
            Error::fatal(reason)
        } else {
            gale_connector::unreachable(Error::fail(reason))
        };
        error.context("Kafka")
    }
}

/// Passes on a client's log record. Failed connections reach the host as errors instead.
pub fn log(level: RDKafkaLogLevel, facility: &str, message: &str) {
    let matters = (level as i32) <= RDKafkaLogLevel::Warning as i32 && facility != "FAIL";
    log::log!(if matters { log::Level::Warn } else { log::Level::Debug }, "{message}");
}
