//! The command line: one file for each command.

mod args;
mod check;
mod exit;
mod foreground;
mod new;
mod run;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub use args::{PluginDirs, TopologyArgs};
pub use exit::{Exit, Failure, Outcome};

use crate::loader::probe;

/// Runs Storm-style topologies of spouts and bolts, which it loads from plugins.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Runs a topology until its input ends or it is stopped
    Run(run::Args),
    /// Checks a topology without opening any component
    Check(check::Args),
    /// Starts a plugin project, in Rust or C
    New(new::Args),
    #[command(name = probe::COMMAND, hide = true)]
    Probe { copy: PathBuf, original: PathBuf },
}

impl Command {
    fn run(self) -> Outcome {
        match self {
            Self::Run(args) => run::run(args),
            Self::Check(args) => check::run(args),
            Self::New(args) => new::run(args),
            Self::Probe { copy, original } => {
                probe::answer(&copy, &original)?;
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
