//! `http.post`: hands each tuple to one of a fixed number of workers.

mod body;
mod endpoint;
mod key;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crossbeam::channel::{self, Receiver, Sender};
use gale_connector::Names;
use gale_plugin_api::prelude::*;
use gale_plugin_api::{Fields, RowBuf};
use schemars::JsonSchema;
use serde::Deserialize;
use ureq::http::Uri;
use ureq::http::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};

use body::Body;
use endpoint::{Endpoint, Job};
use key::Keys;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CONCURRENCY: usize = 512;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// An `http://` or `https://` URL. Messages show only its host and port.
    url: String,
    /// Headers for every request, such as `Authorization`.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// By default the tuple as JSON. Or a field's name; or text, or a table to send as JSON, in which
    /// `{name}` stands for a field. Values are escaped to suit the content type: JSON, form or XML.
    body: Option<serde_json::Value>,
    /// Fields that identify a tuple, to make the idempotency key from. By default it is made from
    /// all, and equal tuples get different keys only under exactly-once.
    #[serde(default)]
    key: Names,
    /// The most requests at a time. With 1, they keep their order.
    #[serde(default = "eight")]
    concurrency: usize,
    /// How long one request may take: 10 s, or half of `message_timeout` if that is less.
    timeout: Option<Period>,
}

fn eight() -> usize {
    8
}

impl Config {
    /// No error shows the URL or a header's value.
    fn request(&self, inputs: &Inputs) -> Result<(Uri, HeaderMap, Body)> {
        let url = self.url.parse::<Uri>().ok().filter(|url| {
            matches!(url.scheme_str(), Some("http" | "https"))
                && url.host().is_some_and(|host| !host.is_empty())
        });
        let url = url.ok_or_else(|| Error::config("url", "expected an http:// or https:// URL"))?;
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let header = name.parse::<HeaderName>().ok().zip(value.parse::<HeaderValue>().ok());
            let (name, mut value) = header.ok_or_else(|| {
                Error::config(format!("headers.{name}"), "it holds a character that no header may")
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        inputs.fields()?;
        let stated = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let (body, kind) = Body::new(self.body.as_ref(), stated, &inputs[0])?;
        headers.entry(CONTENT_TYPE).or_insert(kind.parse()?);
        Ok((url, headers, body))
    }
}

pub struct Post {
    endpoint: Arc<Endpoint>,
    body: Body,
    identity: Fields,
    keys: Keys,
    jobs: Sender<Job>,
    /// Has one entry for each worker that is free.
    free: Receiver<()>,
    workers: usize,
}

impl Bolt for Post {
    type Config = Config;

    fn declare(config: &Config, inputs: &Inputs) -> Result<Spec> {
        config.request(inputs)?;
        inputs.require("key", &*config.key)?;
        if !(1..=MAX_CONCURRENCY).contains(&config.concurrency) {
            return Err(Error::config("concurrency", format!("expected 1 to {MAX_CONCURRENCY}")));
        }
        // Equal tuples are counted in one place.
        let counting = Spec::sink().managed().keyed_by([""; 0]);
        Ok(if config.key.is_empty() { counting } else { Spec::sink().stateless() })
    }

    fn prepare(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let (url, headers, body) = config.request(&context.inputs)?;
        let limit = context.message_timeout.0;
        let timeout = config.timeout.map_or(DEFAULT_TIMEOUT.min(limit / 2), |timeout| timeout.0);
        if timeout >= limit || timeout.is_zero() {
            let reason =
                format!("it must be above 0 and below `message_timeout`, {}", Period(limit));
            return Err(Error::config("timeout", reason));
        }
        let workers = config.concurrency;
        let endpoint =
            Arc::new(Endpoint::new(url, headers, timeout, workers, context.max_attempts));
        let ((jobs, queue), (freed, free)) = (channel::unbounded(), channel::unbounded());
        for _ in 0..workers {
            let (endpoint, queue, freed) = (endpoint.clone(), queue.clone(), freed.clone());
            let emitter = context.emitter();
            freed.send(())?;
            std::thread::Builder::new().name(context.component.clone()).spawn(move || {
                for job in queue {
                    endpoint.deliver(job, &emitter);
                    _ = freed.send(());
                }
            })?;
        }
        let named = !config.key.is_empty();
        let identity =
            context.fields(if named { &config.key } else { context.inputs.fields()? })?;
        Ok(Self {
            endpoint,
            body,
            identity,
            keys: Keys::open(context, named)?,
            jobs,
            free,
            workers,
        })
    }

    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output<'_>) -> Result {
        while self.free.recv_timeout(Duration::from_millis(100)).is_err() {
            self.check()?;
        }
        let (body, key) =
            (self.body.render(tuple.row()), self.keys.next(tuple.select(&self.identity)));
        let origin = (tuple.input(), RowBuf::of(tuple));
        self.jobs.send(Job { tuple: out.hold(), origin, body, key }).map_err(Error::fatal)
    }

    /// The workers settle all by themselves, so this only tells the host why it has to wait.
    fn flush(&mut self, _: &mut Output<'_>) -> Result {
        while self.free.len() < self.workers {
            self.check()?;
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        self.keys.state()
    }
}

impl Post {
    fn check(&self) -> Result {
        self.endpoint.trouble.lock().clone().map_or(Ok(()), Err)
    }
}

impl Drop for Post {
    fn drop(&mut self) {
        self.endpoint.closed.store(true, Ordering::Relaxed);
    }
}
