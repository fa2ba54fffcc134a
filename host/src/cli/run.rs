//! `host run`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;

use clap::ValueHint;
use gale_plugin_api::Period;
use signal_hook::consts::SIGHUP;
use signal_hook::iterator::Signals;

use super::foreground::Foreground;
use super::{Failure, Outcome, TopologyArgs};
use crate::control::{self, Control, Planner, Socket};
use crate::runtime::{Options, Runtime};
use crate::{state, topology, ui};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    topology: TopologyArgs,
    /// Runs it under this name, with state of its own
    #[arg(long)]
    name: Option<String>,
    /// Stops after this long, such as 10s
    #[arg(long = "for", value_name = "TIME")]
    limit: Option<Period>,
    /// Logs every tuple
    #[arg(long)]
    debug: bool,
    /// Opens everything, but leaves the spouts paused until `activate`
    #[arg(long)]
    inactive: bool,
    /// Keeps checkpoints and dead letters here [default: $XDG_STATE_HOME/gale]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    state_dir: Option<PathBuf>,
    /// Discards the last checkpoint and starts over
    #[arg(long)]
    fresh: bool,
    /// Reloads whenever the topology file, a plugin or a plugin's source is saved
    #[arg(long)]
    watch: bool,
    /// Serves a web page, /metrics and a JSON API at HOST:PORT, or at a bare port on loopback
    #[arg(long, value_name = "ADDR")]
    ui: Option<String>,
    /// Lets the web page be reached under this host name too
    #[arg(long, value_name = "NAME", requires = "ui")]
    ui_host: Vec<String>,
}

pub fn run(args: Args) -> Outcome {
    let source = topology::Source { name: args.name, debug: args.debug, ..args.topology.source() };
    let (planner, plan) = Planner::load(source)?;
    plan.promises().iter().for_each(|promise| log::info!("{promise}"));
    let directory = state::directory(args.state_dir.as_deref(), &plan)?;
    let options = Options { directory, fresh: args.fresh, inactive: args.inactive, replay: None };
    let runtime = Runtime::new(plan, options);
    let control = Arc::new(Control::new(runtime.handle(), planner));
    let foreground = Foreground::new(runtime)?;
    reload_on_hangup(control.clone())?;
    if args.watch {
        control::watch(&control)?;
    }
    let serve = |address: String| ui::serve(&address, &args.ui_host, &control);
    let _page = args.ui.map(serve).transpose().map_err(Failure::wrong)?;
    let _socket = Socket::open(&control)
        .inspect_err(|error| log::warn!("commands cannot reach this run: {error:#}"));

    let outcome = foreground.run(args.limit.map(|limit| limit.0));
    control.ended(outcome.as_ref().map(drop).map_err(Failure::to_string));
    outcome
}

/// SIGHUP asks for a reload, unless it really is the terminal hanging up.
fn reload_on_hangup(control: Arc<Control>) -> std::io::Result<()> {
    let (mut signals, had_terminal) = (Signals::new([SIGHUP])?, std::io::stderr().is_terminal());
    let listen = move || {
        for _ in signals.forever() {
            if had_terminal && !std::io::stderr().is_terminal() {
                control.handle().stop();
            } else {
                _ = control.reload(false);
            }
        }
    };
    std::thread::Builder::new().name("hangup".into()).spawn(listen).map(drop)
}
