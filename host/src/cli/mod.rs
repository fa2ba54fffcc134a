//! The command line: one file for each command.

mod args;
mod check;
mod completions;
mod describe;
mod exit;
mod foreground;
mod graph;
mod install;
mod new;
mod plugins;
mod replay;
mod run;
mod storm;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub use args::{PluginDirs, TopologyArgs};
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
            Self::Plugins(args) => plugins::run(args),
            Self::Describe(args) => describe::run(args),
            Self::Install(args) => install::run(args),
            Self::Schema => print(format_args!("{:#}\n", crate::topology::editor_schema())),
            Self::Completions(args) => completions::run(args),
            Self::Storm(command) => storm::run(command),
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
    Cli::parse().command.run().unwrap_or_else(Failure::report).into()
}

/// Writes a command's result to standard output. A reader that has left, as `head` does, is no error.
pub fn print(text: impl std::fmt::Display) -> Outcome {
    let mut out = std::io::stdout().lock();
    match write!(out, "{text}").and_then(|()| out.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Exit::Done),
    }
}
