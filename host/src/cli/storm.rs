//! `host storm`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use clap::{Subcommand, ValueHint};

use super::{Exit, Failure, Outcome, TopologyArgs};
use crate::loader::Loader;
use crate::storm::{self, Feature, Package};
use crate::topology;

#[derive(Subcommand)]
pub enum Command {
    /// Makes a jar that runs a topology on a Storm cluster
    Package {
        #[command(flatten)]
        contents: Contents,
        /// The jar to write
        #[arg(short, long, value_name = "FILE.jar", value_hint = ValueHint::FilePath)]
        output: PathBuf,
    },
    /// Packages a topology and hands it to the `storm` command
    Submit {
        #[command(flatten)]
        contents: Contents,
        /// More arguments for `storm jar`, such as `-c nimbus.seeds=...`
        #[arg(last = true)]
        arguments: Vec<OsString>,
    },
    #[command(hide = true)]
    Serve { component: String },
}

#[derive(clap::Args)]
pub struct Contents {
    #[command(flatten)]
    topology: TopologyArgs,
    /// How many worker processes share the topology
    #[arg(long, value_name = "N", default_value = "1")]
    workers: NonZeroUsize,
    /// Takes a file or directory along, and points the configs that name it at the copy
    #[arg(long = "include", value_name = "PATH", value_hint = ValueHint::AnyPath)]
    includes: Vec<PathBuf>,
    /// Accepts the loss of something that Storm lacks
    #[arg(long, value_name = "FEATURE", value_delimiter = ',')]
    without: Vec<Feature>,
    /// Storm's flux-core jar [default: $GALE_FLUX_JAR, or else Maven fetches it]
    #[arg(long, value_name = "FILE.jar", value_hint = ValueHint::FilePath)]
    flux: Option<PathBuf>,
}

pub fn run(command: Command) -> Outcome {
    match command {
        Command::Package { contents, output } => contents.write(&output)?,
        Command::Submit { contents, arguments } => {
            let scratch = tempfile::tempdir()?;
            let jar = scratch.path().join("topology.jar");
            contents.write(&jar)?;
            storm::submit(&jar, &arguments)?;
        }
        Command::Serve { component } => storm::serve(&component)?,
    }
    Ok(Exit::Done)
}

impl Contents {
    fn write(self, output: &Path) -> Result<(), Failure> {
        let plan = topology::load(&self.topology.source(), &mut Loader::default())?;
        let refusals = storm::refusals(&plan, &self.without);
        if !refusals.is_empty() {
            let list = refusals.join("\n  ");
            return Err(Failure::wrong(anyhow!("{} needs what Storm lacks:\n  {list}", plan.name)));
        }
        let flux = self.flux.or_else(|| std::env::var_os("GALE_FLUX_JAR").map(PathBuf::from));
        let options = Package { workers: self.workers.get(), includes: self.includes, flux };
        storm::package(&plan, &options, output)?;
        storm::differences(&plan).iter().for_each(|note| log::warn!("on Storm, {note}"));
        Ok(())
    }
}
