//! `host run`.

use std::path::PathBuf;

use clap::ValueHint;
use gale_plugin_api::Period;

use super::foreground::Foreground;
use super::{Outcome, TopologyArgs};
use crate::loader::Loader;
use crate::runtime::{Options, Runtime};
use crate::{state, topology};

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
}

pub fn run(args: Args) -> Outcome {
    let source = topology::Source { name: args.name, debug: args.debug, ..args.topology.source() };
    let plan = topology::load(&source, &mut Loader::default())?;
    plan.promises().iter().for_each(|promise| log::info!("{promise}"));
    let directory = state::directory(args.state_dir.as_deref(), &plan)?;
    let options = Options { directory, fresh: args.fresh, inactive: args.inactive, replay: None };
    Foreground::new(Runtime::new(plan, options))?.run(args.limit.map(|limit| limit.0))
}
