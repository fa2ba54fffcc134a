//! What each path answers.

use std::fmt::Display;

use hyper::body::Bytes;
use hyper::header::{HeaderValue, WWW_AUTHENTICATE};
use hyper::{Method, StatusCode};
use serde_json::{Map, Value, json};

use super::{Site, drpc, prometheus};
use crate::runtime::Phase;

pub(super) type Request = hyper::Request<Bytes>;
pub(super) type Response = hyper::Response<String>;

pub(super) const TEXT: &str = "text/plain; charset=utf-8";
pub(super) const JSON: &str = "application/json";
const SCRIPT: &str = "text/javascript; charset=utf-8";

/// The page's files: path, type and contents.
const FILES: &[(&str, &str, &str)] = &[
    ("", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("app.js", SCRIPT, include_str!("page/app.js")),
    ("chart.js", SCRIPT, include_str!("page/chart.js")),
    ("dom.js", SCRIPT, include_str!("page/dom.js")),
    ("graph.js", SCRIPT, include_str!("page/graph.js")),
    ("panels.js", SCRIPT, include_str!("page/panels.js")),
];

/// The page runs only its own scripts, talks only to this server, and cannot be framed. Browsers
/// that know trusted types also refuse to turn any text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

pub(super) fn answer(site: &Site, request: &Request) -> Response {
    let path: Vec<&str> = request.uri().path().split('/').skip(1).collect();
    if let Err(reason) = site.guard.admit(request.headers(), path == [""]) {
        return failure(StatusCode::FORBIDDEN, reason);
    }
    match (request.method(), &path[..]) {
        (&Method::GET | &Method::HEAD, ["healthz"]) => health(site),
        (&Method::GET, ["metrics"]) => {
            let text = prometheus::render(site.control.handle());
            respond(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", text)
        }
        (&Method::GET, ["api", "status"]) => status(site, request),
        (&Method::POST, ["api", name]) => command(site, name, request),
        (_, ["api", _]) => failure(StatusCode::METHOD_NOT_ALLOWED, "use POST"),
        (_, ["drpc", function, rest @ ..]) => drpc::answer(site, function, rest, request),
        (&Method::GET | &Method::HEAD, [name])
            if let Some((_, kind, contents)) = FILES.iter().find(|file| file.0 == *name) =>
        {
            respond(StatusCode::OK, kind, *contents)
        }
        _ => failure(StatusCode::NOT_FOUND, "there is nothing here"),
    }
}

fn health(site: &Site) -> Response {
    let phase = site.control.handle().view().phase;
    let code = match phase {
        Phase::Active | Phase::Inactive => StatusCode::OK,
        Phase::Starting | Phase::Stopping => StatusCode::SERVICE_UNAVAILABLE,
    };
    respond(code, TEXT, format!("{phase}\n"))
}

/// Figures are open to all. Errors can quote tuples, so they take the token.
fn status(site: &Site, request: &Request) -> Response {
    let (mut status, authorized) = (site.control.status(), site.guard.has_token(request.headers()));
    if !authorized {
        status.redact();
    }
    let mut status = json!(status);
    status["authorized"] = authorized.into();
    respond(StatusCode::OK, JSON, status.to_string())
}

/// Any [request](crate::control::Request) of the control socket, with its arguments in the body.
fn command(site: &Site, name: &str, request: &Request) -> Response {
    if !site.guard.has_token(request.headers()) {
        return unauthorized();
    }
    let body: &[u8] = if request.body().is_empty() { b"{}" } else { request.body() };
    let parsed = serde_json::from_slice(body).and_then(|mut arguments: Map<_, _>| {
        arguments.insert("command".into(), name.replace('-', "_").into());
        serde_json::from_value(Value::Object(arguments))
    });
    match parsed.map(|request| site.control.answer(request)) {
        Ok(Ok(answer)) => respond(StatusCode::OK, JSON, answer.to_string()),
        Ok(Err(refusal)) => failure(StatusCode::CONFLICT, format_args!("{refusal:#}")),
        Err(error) => failure(StatusCode::BAD_REQUEST, error),
    }
}

pub(super) fn unauthorized() -> Response {
    let mut response = failure(StatusCode::UNAUTHORIZED, "this needs the token");
    response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    response
}

pub(super) fn failure(code: StatusCode, reason: impl Display) -> Response {
    respond(code, JSON, json!({ "error": reason.to_string() }).to_string())
}

pub(super) fn respond(code: StatusCode, kind: &'static str, body: impl Into<String>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = code;
    for (name, value) in [
        ("content-type", kind),
        ("content-security-policy", POLICY),
        ("cross-origin-resource-policy", "same-origin"),
        ("cross-origin-opener-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
