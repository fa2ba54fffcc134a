//! `host call`.

use super::{Outcome, RunName, print};
use crate::control::Request;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunName,
    /// The `function` of one of its `std.request` spouts
    function: String,
    /// The text that the spout emits
    #[arg(default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    args: String,
}

pub fn run(Args { run, function, args }: Args) -> Outcome {
    let reply: String = run.connect()?.ask(&Request::Call { function, args })?;
    print(format_args!("{reply}\n"))
}
