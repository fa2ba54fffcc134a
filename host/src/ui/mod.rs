//! A run's web page, JSON API and Prometheus figures.
//!
//! - `server`: connections, on one thread that sleeps while there are none.
//! - `guard`: who may ask, and for what.
//! - `routes`: what each path answers. Handlers are plain functions, and may block.
#![forbid(unsafe_code)]

mod drpc;
mod guard;
mod prometheus;
mod routes;
mod server;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::control::Control;
use guard::Guard;
pub use server::Server;

/// What the handlers share.
struct Site {
    control: Arc<Control>,
    guard: Guard,
}

/// Serves a run at `HOST:PORT`, or at a bare port on loopback, and also under the host `names`.
pub fn serve(address: &str, names: &[String], control: &Arc<Control>) -> Result<Server> {
    let listener = match address.trim_start_matches(':').parse::<u16>() {
        Ok(port) => TcpListener::bind((Ipv4Addr::LOCALHOST, port)),
        Err(_) => TcpListener::bind(address),
    };
    let listener = listener.with_context(|| format!("--ui: cannot listen on {address}"))?;
    let (token, mut bound) = (guard::token()?, listener.local_addr()?);
    if bound.ip().is_unspecified() {
        bound.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    // A browser sends no fragment, so the token reaches no proxy's log.
    _ = control.link.set(format!("http://{bound}/#token={token}"));
    let own_name = address.rsplit_once(':').map(|(name, _)| name.to_owned());
    let guard = Guard::new(&token, names.iter().cloned().chain(own_name));
    let server = Server::start(listener, Site { control: control.clone(), guard })?;
    let name = control.summary().name;
    log::info!("the web page is at http://{bound}/; `host ui {name}` prints a link with its token");
    Ok(server)
}
