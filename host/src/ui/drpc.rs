//! Storm's HTTP interface to a topology's functions.

use hyper::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::json;

use super::Site;
use super::routes::{JSON, Request, Response, TEXT, failure, respond, unauthorized};
use crate::runtime::CallError;

/// `rest` is the path after the function's name.
pub(super) fn answer(site: &Site, function: &str, rest: &[&str], request: &Request) -> Response {
    let (handle, has_token) = (site.control.handle(), site.guard.has_token(request.headers()));
    let function = percent_decode_str(function).decode_utf8_lossy();
    if !(has_token || handle.function(&function).is_ok_and(|function| function.public)) {
        return unauthorized();
    }
    let args = match (request.method(), rest) {
        (&Method::GET, _) => percent_decode_str(&rest.join("/")).collect(),
        (&Method::POST, [] | [""]) => request.body().to_vec(),
        _ => {
            let usage = "use GET with the arguments in the path, or POST with them in the body";
            return failure(StatusCode::METHOD_NOT_ALLOWED, usage);
        }
    };
    let Ok(args) = String::from_utf8(args) else {
        return failure(StatusCode::BAD_REQUEST, "the arguments are not UTF-8");
    };
    match handle.call(&function, args) {
        Ok(reply) => respond(StatusCode::OK, TEXT, reply),
        Err(error) => refusal(&error, has_token),
    }
}

fn refusal(error: &CallError, has_token: bool) -> Response {
    let (code, name) = match error {
        CallError::Unknown(_) => (StatusCode::NOT_FOUND, "UNKNOWN_FUNCTION"),
        CallError::Failed(_) => (StatusCode::BAD_REQUEST, "FAILED_REQUEST"),
        CallError::TimedOut(..) => (StatusCode::GATEWAY_TIMEOUT, "SERVER_TIMEOUT"),
        CallError::Stopping => (StatusCode::SERVICE_UNAVAILABLE, "SERVER_SHUTDOWN"),
        CallError::Interrupted => (StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL_ERROR"),
    };
    let message = match error {
        // A bolt's reason can quote tuples.
        CallError::Failed(_) if !has_token => "the request failed; the log says why".into(),
        error => error.to_string(),
    };
    respond(code, JSON, json!({ "error": name, "errorMessage": message }).to_string())
}
