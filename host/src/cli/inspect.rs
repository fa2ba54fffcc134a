//! `host list`, `status`, `top`, `tap` and `ui`.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use super::{Exit, Outcome, RunName, print, tables};
use crate::control::status::Status;
use crate::control::{Client, Request, Summary, Tapped};

const REFRESH: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct ListArgs {
    /// Prints JSON
    #[arg(long)]
    json: bool,
}

pub fn list(args: ListArgs) -> Outcome {
    let ask = |mut client: Client| {
        let summary = client.ask_unless_stopped(&Request::Summary {});
        summary.inspect_err(|error| log::warn!("{error}")).ok()?
    };
    let runs: Vec<Summary> = Client::all()?.into_iter().filter_map(ask).collect();
    if args.json {
        return print(serde_json::to_string_pretty(&runs)? + "\n");
    }
    if runs.is_empty() {
        _ = writeln!(std::io::stderr(), "no topology is running");
        return Ok(Exit::Done);
    }
    print(tables::runs(&runs))
}

#[derive(clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    run: RunName,
    /// Prints JSON, with every figure
    #[arg(long)]
    json: bool,
}

pub fn status(args: StatusArgs) -> Outcome {
    let status: Status = args.run.connect()?.ask(&Request::Status {})?;
    match args.json {
        true => print(serde_json::to_string_pretty(&status)? + "\n"),
        false => print(tables::status(&status)),
    }
}

#[derive(clap::Args)]
pub struct TopArgs {
    #[command(flatten)]
    run: RunName,
    /// Ends after this many updates
    #[arg(short = 'n', long)]
    count: Option<usize>,
}

pub fn top(args: TopArgs) -> Outcome {
    let mut client = args.run.connect()?;
    let clear = if std::io::stdout().is_terminal() { "\x1b[H\x1b[J" } else { "" };
    for update in 0..args.count.unwrap_or(usize::MAX) {
        if update > 0 {
            std::thread::sleep(REFRESH);
        }
        let Some(status) = client.ask_unless_stopped(&Request::Status {})? else { break };
        if writeln!(std::io::stdout(), "{clear}{}", tables::top(&status)).is_err() {
            break;
        }
    }
    Ok(Exit::Done)
}

#[derive(clap::Args)]
pub struct TapArgs {
    #[command(flatten)]
    run: RunName,
    /// The spout or bolt
    component: String,
    /// Shows what it receives, as is always done for a sink, rather than what it emits
    #[arg(long)]
    input: bool,
    /// Ends after this many tuples
    #[arg(short = 'n', long)]
    count: Option<usize>,
}

pub fn tap(args: TapArgs) -> Outcome {
    let TapArgs { run, component, input, count } = args;
    let (mut client, mut left, mut after) = (run.connect()?, count.unwrap_or(usize::MAX), None);
    while left > 0 {
        let request = Request::Tap { component: component.clone(), input, after };
        let Some(tapped) = client.ask_unless_stopped::<Tapped>(&request)? else { break };
        if after.replace(tapped.after).is_none() {
            log::info!(
                "sampling what `{component}` {}",
                if tapped.input { "receives" } else { "emits" }
            );
        }
        for sample in tapped.samples.iter().take(left) {
            if writeln!(std::io::stdout(), "{}", serde_json::to_string(sample)?).is_err() {
                return Ok(Exit::Done);
            }
            left -= 1;
        }
    }
    Ok(Exit::Done)
}

pub fn ui(run: RunName) -> Outcome {
    print(run.connect()?.ask::<String>(&Request::Link {})? + "\n")
}
