//! `host check`.

use super::{Outcome, TopologyArgs, print};
use crate::loader::Loader;
use crate::topology;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    topology: TopologyArgs,
}

pub fn run(args: Args) -> Outcome {
    let plan = topology::load(&args.topology.source(), &mut Loader::default())?;
    let promises: String = plan.promises().iter().map(|line| format!("  {line}\n")).collect();
    print(format_args!("{} is valid\n{promises}", plan.name))
}
