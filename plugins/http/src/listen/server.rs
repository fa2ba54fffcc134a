//! The HTTP server, on a thread of its own.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::thread::JoinHandle;
use std::time::Duration;

use gale_plugin_api::{Result, Waker};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{ALLOW, AUTHORIZATION, HeaderMap, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::timeout;

use super::Config;

/// The largest request line and headers.
const MAX_HEAD: usize = 64 << 10;

/// How long the last answers have to go out.
const FAREWELL: Duration = Duration::from_secs(2);

/// A request, on its way to the spout.
pub struct Delivery {
    pub head: Parts,
    pub body: Bytes,
    pub receipt: Receipt,
}

/// Dropping it unsent answers 503.
pub struct Receipt {
    pub processed: oneshot::Sender<()>,
    /// A request counts until its tuple is settled, even if its sender has hung up.
    _room: OwnedSemaphorePermit,
}

pub struct Server {
    pub paused: AtomicBool,
    pub stop: Notify,
    /// Digests are compared, so that timing tells nothing of the token.
    token: Option<[u8; 32]>,
    max_body: usize,
    timeout: Duration,
    requests: Arc<Semaphore>,
    connections: Arc<Semaphore>,
    deliveries: Sender<Delivery>,
    waker: Waker,
}

impl Server {
    pub fn new(config: &Config, deliveries: Sender<Delivery>, waker: Waker) -> Self {
        Self {
            paused: false.into(),
            stop: Notify::new(),
            token: config.token.as_ref().map(|token| Sha256::digest(token).into()),
            max_body: config.max_body,
            timeout: config.timeout.0,
            requests: Semaphore::new(config.max_requests).into(),
            // The spare ones are for keep-alive, and for saying that the server is full.
            connections: Semaphore::new(config.max_requests + 256).into(),
            deliveries,
            waker,
        }
    }

    pub fn start(self: Arc<Self>, listener: std::net::TcpListener) -> Result<JoinHandle<()>> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        listener.set_nonblocking(true)?;
        let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
        let serve = move || {
            runtime.block_on(async {
                let open = GracefulShutdown::new();
                tokio::select! {
                    () = self.accept(listener, &open) => {}
                    () = self.stop.notified() => {}
                }
                _ = timeout(FAREWELL, open.shutdown()).await;
            });
        };
        Ok(std::thread::Builder::new().name("http.listen".into()).spawn(serve)?)
    }

    async fn accept(self: &Arc<Self>, listener: TcpListener, open: &GracefulShutdown) {
        let mut protocol = http1::Builder::new();
        protocol
            .timer(TokioTimer::new())
            .header_read_timeout(self.timeout)
            .max_header_size(MAX_HEAD);
        // Some senders close their half of the connection and then wait for the answer.
        protocol.half_close(true);
        while let Ok(room) = self.connections.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                // Out of file descriptors, until some connection ends.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            _ = stream.set_nodelay(true);
            let server = self.clone();
            let service = service_fn(move |request| server.clone().answer(request));
            let connection = open.watch(protocol.serve_connection(TokioIo::new(stream), service));
            tokio::spawn(async move { (connection.await, room) });
        }
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<String>, Infallible> {
        let status = self.process(request).await.err().unwrap_or(StatusCode::OK);
        let mut response = Response::new(format!("{status}\n"));
        *response.status_mut() = status;
        let (name, value) = match status {
            StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "1"),
            StatusCode::METHOD_NOT_ALLOWED => (ALLOW, "POST, PUT"),
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            _ => return Ok(response),
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        Ok(response)
    }

    async fn process(&self, request: Request<Incoming>) -> Result<(), StatusCode> {
        const BUSY: StatusCode = StatusCode::SERVICE_UNAVAILABLE;
        let (head, body) = request.into_parts();
        if !self.admits(&head.headers) {
            return Err(StatusCode::UNAUTHORIZED);
        }
        if !matches!(head.method, Method::POST | Method::PUT) {
            return Err(StatusCode::METHOD_NOT_ALLOWED);
        }
        if body.size_hint().lower() > self.max_body as u64 {
            return Err(StatusCode::PAYLOAD_TOO_LARGE);
        }
        let room = self.requests.clone().try_acquire_owned().map_err(|_| BUSY)?;
        let body = match timeout(self.timeout, Limited::new(body, self.max_body).collect()).await {
            Ok(Ok(body)) => body.to_bytes(),
            Ok(Err(error)) if error.is::<LengthLimitError>() => {
                return Err(StatusCode::PAYLOAD_TOO_LARGE);
            }
            Ok(Err(_)) => return Err(StatusCode::BAD_REQUEST),
            Err(_) => return Err(StatusCode::REQUEST_TIMEOUT),
        };
        if self.paused.load(Ordering::Relaxed) {
            return Err(BUSY);
        }
        let (processed, outcome) = oneshot::channel();
        _ = self.deliveries.send(Delivery {
            head,
            body,
            receipt: Receipt { processed, _room: room },
        });
        self.waker.wake();
        timeout(self.timeout, outcome).await.ok().and_then(Result::ok).ok_or(BUSY)
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        let Some(expected) = self.token else { return true };
        let offered = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
        offered.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer") && Sha256::digest(token)[..] == expected
        })
    }
}
