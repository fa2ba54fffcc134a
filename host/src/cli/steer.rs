//! `host activate`, `deactivate`, `reload`, `rebalance`, `log-level` and `kill`.

use std::num::NonZeroUsize;

use anyhow::anyhow;
use serde::de::IgnoredAny;

use super::{Outcome, RunName, print};
use crate::control::Request;
use crate::runtime::Reloaded;

pub fn activate(run: RunName) -> Outcome {
    run.connect()?.ask::<IgnoredAny>(&Request::Activate {})?;
    print(format_args!("{} is active\n", run.name))
}

pub fn deactivate(run: RunName) -> Outcome {
    run.connect()?.ask::<IgnoredAny>(&Request::Deactivate {})?;
    print(format_args!("{} is inactive\n", run.name))
}

pub fn kill(run: RunName) -> Outcome {
    let mut client = run.connect()?;
    client.ask::<IgnoredAny>(&Request::Kill {})?;
    client.wait_for_exit();
    print(format_args!("{} has stopped\n", run.name))
}

#[derive(clap::Args)]
pub struct ReloadArgs {
    #[command(flatten)]
    run: RunName,
    /// Replaces components even if their state cannot be carried over
    #[arg(long)]
    drop_state: bool,
}

pub fn reload(args: ReloadArgs) -> Outcome {
    replan(&args.run, &Request::Reload { drop_state: args.drop_state }, "reloaded")
}

#[derive(clap::Args)]
pub struct RebalanceArgs {
    #[command(flatten)]
    reload: ReloadArgs,
    /// The number of threads for a component
    #[arg(value_name = "COMPONENT=N", required = true, value_parser = threads)]
    parallelism: Vec<(String, usize)>,
}

pub fn rebalance(args: RebalanceArgs) -> Outcome {
    let ReloadArgs { run, drop_state } = args.reload;
    let parallelism = args.parallelism.into_iter().collect();
    replan(&run, &Request::Rebalance { parallelism, drop_state }, "rebalanced")
}

fn threads(text: &str) -> Result<(String, usize), &'static str> {
    let (component, threads) = text.split_once('=').ok_or("write it as COMPONENT=N")?;
    let threads: NonZeroUsize = threads.parse().map_err(|_| "N is a number from 1 up")?;
    Ok((component.into(), threads.get()))
}

fn replan(run: &RunName, request: &Request, done: &str) -> Outcome {
    let refused = |reason| anyhow!("{} was not {done}:\n{reason:#}", run.name);
    let reloaded: Reloaded = run.connect()?.ask(request).map_err(refused)?;
    print(format_args!("{} is {done}: {reloaded}\n", run.name))
}

#[derive(clap::Args)]
pub struct LogLevelArgs {
    #[command(flatten)]
    run: RunName,
    /// The most detailed level to log
    #[arg(value_parser = ["off", "error", "warn", "info", "debug", "trace"])]
    level: String,
}

pub fn log_level(LogLevelArgs { run, level }: LogLevelArgs) -> Outcome {
    run.connect()?.ask::<IgnoredAny>(&Request::LogLevel { level: level.clone() })?;
    print(format_args!("{} logs at level {level}\n", run.name))
}
