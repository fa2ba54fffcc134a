//! The command line: one file for each command.

mod args;
mod call;
mod check;
mod completions;
mod describe;
mod exit;
mod foreground;
mod graph;
mod inspect;
mod install;
mod new;
mod plugins;
mod replay;
mod run;
mod steer;
mod storm;
mod tables;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub use args::{PluginDirs, RunName, TopologyArgs};
pub use exit::{Exit, Failure, Outcome};

use crate::loader::probe;

/// Runs Storm-style topologies of spouts and bolts, which it loads from plugins.
#[derive(Parser)]
#[command(name = "gale", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Runs a topology until its input ends or it is stopped
    Run(run::Args),
    /// Feeds dead letters back in at the bolts that gave up on them
    Replay(replay::Args),
    /// Checks a topology without opening any component
    Check(check::Args),
    /// Prints a topology's graph
    Graph(graph::Args),
    /// Lists the running topologies
    List(inspect::ListArgs),
    /// Shows a running topology's figures, errors and bottleneck
    Status(inspect::StatusArgs),
    /// Shows a running topology's rates, second by second
    Top(inspect::TopArgs),
    /// Prints a sample of a component's live tuples
    Tap(inspect::TapArgs),
    /// Prints the link to a running topology's web page, with its token
    Ui(RunName),
    /// Calls a running topology's function, and prints the reply
    Call(call::Args),
    /// Starts or resumes a running topology's spouts
    Activate(RunName),
    /// Pauses a running topology's spouts
    Deactivate(RunName),
    /// Has a running topology take up its changed file and plugins, keeping its state
    Reload(steer::ReloadArgs),
    /// Changes the parallelism of a running topology's components
    Rebalance(steer::RebalanceArgs),
    /// Changes what a running topology logs
    LogLevel(steer::LogLevelArgs),
    /// Drains and stops a running topology
    Kill(RunName),
    /// Lists the plugins that are installed
    Plugins(plugins::Args),
    /// Shows a component's manual, options and streams
    Describe(describe::Args),
    /// Starts a plugin project, in Rust or C
    New(new::Args),
    /// Puts a plugin in the user's plugin directory
    Install(install::Args),
    /// Prints the JSON Schema of topology files, for editors
    Schema,
    /// Prints a script that completes this program's arguments
    Completions(completions::Args),
    /// Runs a topology on an Apache Storm cluster
    #[command(subcommand)]
    Storm(storm::Command),
    #[command(name = crate::isolate::COMMAND, hide = true)]
    Worker,
    #[command(name = probe::COMMAND, hide = true)]
    Probe { original: PathBuf },
}

impl Command {
    fn run(self) -> Outcome {
        match self {
            Self::Run(args) => run::run(args),
            Self::Replay(args) => replay::run(args),
            Self::Check(args) => check::run(args),
            Self::New(args) => new::run(args),
            Self::Graph(args) => graph::run(args),
            Self::List(args) => inspect::list(args),
            Self::Status(args) => inspect::status(args),
            Self::Top(args) => inspect::top(args),
            Self::Tap(args) => inspect::tap(args),
            Self::Ui(run) => inspect::ui(run),
            Self::Call(args) => call::run(args),
            Self::Activate(run) => steer::activate(run),
            Self::Deactivate(run) => steer::deactivate(run),
            Self::Reload(args) => steer::reload(args),
            Self::Rebalance(args) => steer::rebalance(args),
            Self::LogLevel(args) => steer::log_level(args),
            Self::Kill(run) => steer::kill(run),
            Self::Plugins(args) => plugins::run(args),
            Self::Describe(args) => describe::run(args),
            Self::Install(args) => install::run(args),
            Self::Schema => print(format_args!("{:#}\n", crate::topology::editor_schema())),
            Self::Completions(args) => completions::run(args),
            Self::Storm(command) => storm::run(command),
            Self::Worker => {
                crate::isolate::serve()?;
                Ok(Exit::Done)
            }
            Self::Probe { original } => {
                probe::answer(&original)?;
                Ok(Exit::Done)
            }
        }
    }
}

/// The whole program.
pub fn main() -> ExitCode {
    crate::logging::init();
    let command = Cli::parse().command;
    if matches!(command, Command::Run(_) | Command::Replay(_)) {
        crate::crash::name_the_culprit();
    }
    command.run().unwrap_or_else(Failure::report).into()
}

/// Writes a command's result to standard output. A reader that has left, as `head` does, is no error.
pub fn print(text: impl std::fmt::Display) -> Outcome {
    let mut out = std::io::stdout().lock();
    match write!(out, "{text}").and_then(|()| out.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Exit::Done),
    }
}
