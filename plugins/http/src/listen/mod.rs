//! `http.listen`: emits what the server's thread receives, and tells it when to answer.

mod server;

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver};
use std::thread::JoinHandle;
use std::time::Duration;

use gale_connector::text_or_bytes;
use gale_plugin_api::prelude::*;
use gale_plugin_api::{MAX_TUPLE_BYTES, Source, Tracking};
use hyper::header::HeaderName;
use schemars::JsonSchema;
use serde::Deserialize;
use slab::Slab;

use server::{Delivery, Receipt, Server};

/// Leaves room in a tuple for the request's head.
const MAX_BODY: usize = MAX_TUPLE_BYTES - (1 << 20);

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// `HOST:PORT`. It speaks plain HTTP/1.1, so put a proxy in front for TLS.
    address: String,
    /// If set, a request needs the header `Authorization: Bearer TOKEN`.
    token: Option<String>,
    /// Request headers to emit, each as a field of that name.
    headers: Vec<String>,
    /// The largest body, in bytes. A larger one gets 413.
    max_body: usize,
    /// The most requests that are being received or processed. More get 503.
    max_requests: usize,
    /// How long a request may take to arrive, and again to be processed.
    timeout: Period,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            address: "127.0.0.1:8080".into(),
            token: None,
            headers: Vec::new(),
            max_body: 1 << 20,
            max_requests: 512,
            timeout: Period(Duration::from_secs(30)),
        }
    }
}

impl Config {
    fn header_names(&self) -> Result<Vec<HeaderName>> {
        let parse = |name: &String| {
            name.parse().map_err(|_| Error::config("headers", format!("{name:?} is not a header")))
        };
        self.headers.iter().map(parse).collect()
    }
}

pub struct Listen {
    server: Arc<Server>,
    thread: Option<JoinHandle<()>>,
    deliveries: Receiver<Delivery>,
    headers: Vec<HeaderName>,
    unanswered: Slab<Receipt>,
}

impl Spout for Listen {
    type Config = Config;

    fn declare(config: &Config) -> Result<Spec> {
        config.header_names()?;
        if config.address.rsplit_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_err()) {
            return Err(Error::config("address", "expected HOST:PORT"));
        }
        if config.token.as_deref() == Some("") {
            return Err(Error::config("token", "it is empty"));
        }
        if config.max_body > MAX_BODY {
            return Err(Error::config("max_body", format_args!("it may be at most {MAX_BODY}")));
        }
        if !(1..=65_536).contains(&config.max_requests) {
            return Err(Error::config("max_requests", "expected 1 to 65536"));
        }
        let headers = config.headers.iter().map(String::as_str);
        let spec = Spec::emits(["body", "path", "query"].into_iter().chain(headers));
        Ok(spec.stateless().source(Source::Redelivering).max_parallelism(1))
    }

    fn open(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let listener = TcpListener::bind(&config.address).map_err(|error| {
            Error::config("address", format_args!("cannot listen on {}: {error}", config.address))
        })?;
        log::info!("listening on http://{}", listener.local_addr()?);
        let (sender, deliveries) = mpsc::channel();
        let server = Arc::new(Server::new(&config, sender, context.waker()));
        Ok(Self {
            thread: Some(server.clone().start(listener)?),
            server,
            deliveries,
            headers: config.header_names()?,
            unanswered: Slab::new(),
        })
    }

    fn next_tuple(&mut self, out: &mut SpoutOutput<'_>) -> Result<Next> {
        let Some(Delivery { head, body, receipt }) = self.deliveries.try_iter().next() else {
            return Ok(Next::Asleep);
        };
        // A sender that has had its 503, or hung up, sends it again.
        if !receipt.processed.is_closed() {
            let header = |name| head.headers.get(name).map(|value| text_or_bytes(value.as_bytes()));
            let headers: Vec<_> = self.headers.iter().map(header).collect();
            let values = (text_or_bytes(&body), head.uri.path(), head.uri.query(), headers);
            out.emit_with(Tracking::Receipt(self.unanswered.insert(receipt) as u64), values);
        }
        Ok(Next::Ready)
    }

    fn ack(&mut self, id: u64) -> Result {
        _ = self.unanswered.try_remove(id as usize).map(|receipt| receipt.processed.send(()));
        Ok(())
    }

    fn fail(&mut self, id: u64) -> Result {
        self.unanswered.try_remove(id as usize);
        Ok(())
    }

    fn activate(&mut self) -> Result {
        self.server.paused.store(false, Ordering::Relaxed);
        Ok(())
    }

    fn deactivate(&mut self) -> Result {
        self.server.paused.store(true, Ordering::Relaxed);
        self.deliveries.try_iter().for_each(drop);
        Ok(())
    }

    fn close(&mut self) -> Result {
        self.deactivate()?;
        self.unanswered.clear();
        self.server.stop.notify_one();
        _ = self.thread.take().map(JoinHandle::join);
        Ok(())
    }
}
