//! `host replay`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::ValueHint;
use gale_plugin_api::did_you_mean;

use super::foreground::Foreground;
use super::{Exit, Failure, Outcome, TopologyArgs};
use crate::loader::Loader;
use crate::plan::Plan;
use crate::runtime::{Options, Runtime, fit_letter, replay_directory};
use crate::state::{self, DeadLetters, Filed, Letter, Store};
use crate::topology;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    topology: TopologyArgs,
    /// The name that it ran under
    #[arg(long)]
    name: Option<String>,
    /// Where it keeps checkpoints and dead letters [default: $XDG_STATE_HOME/gale]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    state_dir: Option<PathBuf>,
    /// Feeds in only this component's letters. A spout's go to the bolts that read it
    #[arg(long)]
    component: Option<String>,
}

pub fn run(args: Args) -> Outcome {
    let source = topology::Source { name: args.name, ..args.topology.source() };
    let plan = topology::load(&source, &mut Loader::default())?;
    let names = || plan.components.iter().map(|component| &component.name);
    if let Some(name) = args.component.as_ref().filter(|name| names().all(|it| it != *name)) {
        let hint = did_you_mean(name, names());
        return Err(Failure::wrong(anyhow!("there is no component `{name}`{hint}")));
    }
    let directory = state::directory(args.state_dir.as_deref(), &plan)?;
    let file = DeadLetters::new(DeadLetters::path_for(&plan, &directory));
    let path = file.path().display();
    if !file.path().is_file() {
        log::info!("there are no dead letters in {path}");
        return Ok(Exit::Done);
    }

    let withdrawal = file.withdraw().map_err(Failure::wrong)?;
    let mut letters = withdrawal.read().map_err(Failure::wrong)?;
    letters.retain(|it| args.component.as_ref().is_none_or(|name| *name == it.letter.component));
    let wanted = letters.len();
    let mut letters = feedable(&plan, letters, args.component.is_some());
    let offered = letters.len();
    let mut failed_again = false;
    // An interrupted replay may have taken its letters out, and have yet to publish.
    if offered > 0 || Store::exists(&replay_directory(&directory), &plan) {
        let options = Options { directory, replay: Some(letters.clone()), ..Options::default() };
        let runtime = Runtime::new(plan, options);
        let handle = runtime.handle();
        Foreground::new(runtime)?.run(None)?;
        failed_again = handle.totals().dead > 0;
        file.keep_filed(&mut letters)?;
    }
    let fed = offered - letters.len();
    log::info!("fed in {fed} of {wanted} dead letters from {path}");
    Ok(if failed_again || fed < wanted { Exit::DeadLetters } else { Exit::Done })
}

/// The letters that can be fed in. The log says why the others stay.
fn feedable(plan: &Plan, mut letters: Vec<Filed>, named: bool) -> Vec<Filed> {
    let mut reasons = BTreeMap::<String, (usize, usize)>::new();
    letters.retain(|filed| {
        let Err(reason) = check(plan, &filed.letter, named) else { return true };
        reasons.entry(reason.to_string()).or_insert((0, filed.number)).0 += 1;
        false
    });
    for (reason, (count, line)) in reasons {
        log::warn!("leaving {count} in the file, the first on line {line}: {reason}");
    }
    letters
}

fn check(plan: &Plan, letter: &Letter, named: bool) -> Result<()> {
    // Such a letter holds what the spout could not read, and is no tuple until someone mends it.
    ensure!(
        named || letter.component != letter.from,
        "the spout `{0}` could not read it; mend the tuple, then pass --component {0}",
        letter.from
    );
    fit_letter(plan, letter)
}
