//! One task of a packaged topology, as a multilang child of a Storm worker.

mod bolt;
mod relay;
mod spout;
mod values;
mod wire;

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use gale_plugin_api::hosting::{ComponentTasks, Desk, Instance};
use gale_plugin_api::{ErrorKind, TaskInfo, Timestamp};
use gale_std::multilang::{Handshake, Message, Pid, TaskContext};

use super::manifest::{self, Manifest, Packaged};
use crate::loader::{Loader, Origin};
use crate::runtime::backoff::backoff;
use crate::state::{self, DeadLetters};
use relay::Relay;
use wire::{FromStorm, ToStorm};

/// An open component, and its line to Storm.
struct Task {
    instance: Instance,
    relay: Arc<Relay>,
    checkpoint_interval: Duration,
}

/// Serves a component of the package in the working directory, until Storm closes the pipe.
pub fn serve(component: &str) -> Result<()> {
    let (mut from_storm, to_storm) = wire::take_over_standard_streams()?;
    // Storm closes the pipe as it sends this signal, and that ends the task in good order.
    signal_hook::flag::register(signal_hook::consts::SIGTERM, Arc::default())?;
    let handshake: Handshake = from_storm.read()?.context("Storm sent no handshake")?;
    let pid = std::process::id();
    File::create(handshake.pid_dir.join(pid.to_string())).context("cannot make a pid file")?;
    to_storm.say(&Pid { pid });
    run(component, &handshake.context, from_storm, to_storm.clone())
        .inspect_err(|error| to_storm.say(&Message::Error { msg: format!("{error:#}").into() }))
}

fn run(name: &str, context: &TaskContext, input: FromStorm, output: Arc<ToStorm>) -> Result<()> {
    let text = std::fs::read(manifest::FILE).context("this is not the directory of a package")?;
    let Manifest { checkpoint_interval, dead_letters, mut components } =
        serde_json::from_slice(&text)?;
    let Packaged { plugin, library, entry, mut info } =
        components.remove(name).with_context(|| format!("the package has no `{name}`"))?;
    take_seat(&mut info, context);
    crate::logging::set_task(Some(format!("{name}[{}]", info.task_index).into()));

    // A bolt answers heartbeats from now on, however long it takes to open.
    let (events, inbox) = bolt::channel();
    let spout_input = match info.inputs.is_empty() {
        true => Some(input),
        false => bolt::listen(input, output.clone(), events.clone()).map(|()| None)?,
    };
    let dead_letters = match dead_letters {
        Some(path) => path,
        None => DeadLetters::default_path(&state::directory_of(None, &info.topology)?),
    };
    let library = Loader::default().load(&plugin, &library.map_or(Origin::Linked, Origin::File))?;
    let desk = Arc::new(Desk::new(library.plugin, &info.spec));
    let relay = Relay::new(info.clone(), desk.clone(), output, events, dead_letters);
    let relay = Arc::new(relay);
    let now = Timestamp::now();
    let instance = Instance::open(library.plugin, &entry, &info, &[], now, desk, relay.clone());
    let mut instance = instance.map_err(|error| anyhow!("{name} cannot open: {error}"))?;
    (instance.transaction.run, instance.transaction.id) = (info.run_id, 1);
    let mut task = Task { instance, relay, checkpoint_interval: checkpoint_interval.0 };
    let outcome = match spout_input {
        Some(input) => spout::serve(&mut task, input),
        None => bolt::serve(&mut task, &inbox),
    };
    outcome.and_then(|()| task.instance.close()).map_err(|error| anyhow!("{name}: {error}"))
}

/// Takes on the task ids that Storm gave out.
fn take_seat(info: &mut TaskInfo, context: &TaskContext) {
    for ComponentTasks { name, tasks } in &mut info.components {
        let mut ids = context.components.iter().filter(|(_, owner)| *owner == name).map(|it| *it.0);
        let first = ids.next().unwrap_or(0);
        *tasks = first..ids.next_back().unwrap_or(first) + 1;
        if *name == info.component {
            info.task_index = context.taskid.saturating_sub(first) as usize;
            info.task_count = tasks.len();
        }
    }
    (info.task_id, info.run_id) = (context.taskid, fastrand::u64(..));
}

impl Task {
    /// Makes a call, again if its error allows that.
    fn insist<T>(
        &mut self,
        mut call: impl FnMut(&mut Instance) -> gale_plugin_api::Result<T>,
    ) -> gale_plugin_api::Result<T> {
        let (mut tries, mut failures) = (0, 0);
        loop {
            let error = match call(&mut self.instance) {
                Err(error) => error,
                done => return done,
            };
            tries += 1;
            failures += u32::from(error.kind() != ErrorKind::Wait);
            if is_final(&error) || failures >= self.relay.info.max_attempts {
                return Err(error);
            }
            log::warn!("trying again: {error}");
            std::thread::sleep(backoff(tries));
        }
    }
}

fn is_final(error: &gale_plugin_api::Error) -> bool {
    matches!(error.kind(), ErrorKind::Fatal | ErrorKind::Closed)
}
