//! Works out what a new plan means for the running components, and whether it can be had.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use gale_plugin_api::{Memory, Source};

use crate::plan::{Component, Plan};
use crate::runtime::Reloaded;
use crate::runtime::flow::Root;

/// What a reload does to the running components, by name.
#[derive(Default)]
pub struct Changes {
    /// Those whose instances stay open.
    pub kept: HashSet<String>,
    /// Those whose state is not carried over.
    pub dropped: HashSet<String>,
}

impl Changes {
    /// Also renumbers the new plan's tasks, so that those that stay open keep their ids.
    pub fn between(old: &Plan, new: &mut Plan, drop_state: bool) -> Result<Self> {
        check_whole(old, new)?;
        keep_task_ids(old, new)?;
        let mut changes = Self::default();
        for (index, was) in old.components.iter().enumerate() {
            let successor = named(new, &was.name);
            if successor.is_some_and(|(at, _)| told(old, index) == told(new, at)) {
                changes.kept.insert(was.name.clone());
            } else if let Some(reason) = loss(was, successor.map(|(_, now)| now)) {
                ensure!(
                    drop_state,
                    "`{}` would lose its state, because {reason}; --drop-state allows that",
                    was.name
                );
                changes.dropped.insert(was.name.clone());
            }
        }
        Ok(changes)
    }

    pub fn report(&self, old: &Plan, new: &Plan, pause: Duration) -> Reloaded {
        let names = |plan: &Plan, wanted: &dyn Fn(&String) -> bool| {
            plan.components.iter().map(|it| it.name.clone()).filter(wanted).collect()
        };
        Reloaded {
            opened: names(new, &|name| !self.kept.contains(name)),
            removed: names(old, &|name| named(new, name).is_none()),
            dropped_state: names(old, &|name| self.dropped.contains(name)),
            pause_ms: pause.as_secs_f64() * 1e3,
        }
    }
}

fn named<'a>(plan: &'a Plan, name: &str) -> Option<(usize, &'a Component)> {
    plan.components.iter().enumerate().find(|(_, it)| it.name == name)
}

fn check_whole(old: &Plan, new: &Plan) -> Result<()> {
    let inputs = |plan: &Plan| {
        plan.components.iter().filter_map(|it| it.spec.finite_input.clone()).collect::<HashSet<_>>()
    };
    ensure!(old.name == new.name, "the topology's name cannot change while it runs");
    ensure!(
        old.settings.dead_letters == new.settings.dead_letters,
        "`dead_letters` cannot change while it runs"
    );
    ensure!(
        old.guarantee == new.guarantee,
        "the guarantee would go from {} to {}, which takes a restart",
        old.guarantee,
        new.guarantee
    );
    ensure!(
        old.durable == new.durable,
        "whether the run can resume would change, which takes a restart"
    );
    ensure!(
        !old.durable || inputs(old) == inputs(new),
        "its finite input would change, which takes a restart"
    );
    Ok(())
}

fn keep_task_ids(old: &Plan, new: &mut Plan) -> Result<()> {
    let same = |it: &Component| {
        named(old, &it.name)
            .map(|(_, was)| was.tasks.clone())
            .filter(|ids| ids.len() == it.tasks.len())
    };
    let mut taken: Vec<_> = new.components.iter().filter_map(same).collect();
    for component in &mut new.components {
        let count = component.tasks.len() as u32;
        let gaps = taken.iter().map(|ids| ids.end).chain([1]).map(|start| start..start + count);
        let free =
            gaps.filter(|gap| taken.iter().all(|ids| ids.end <= gap.start || gap.end <= ids.start));
        let first =
            free.filter(|gap| gap.end as usize <= Root::MAX_OWNERS).min_by_key(|gap| gap.start);
        component.tasks = same(component)
            .or(first)
            .context("there are no task ids left; restart the topology")?;
        taken.push(component.tasks.clone());
    }
    Ok(())
}

/// What an instance was opened with, as far as it is likely to matter to it.
fn told(plan: &Plan, index: usize) -> impl PartialEq {
    let (component, mut info) = (&plan.components[index], plan.task_info(index, 0, 0));
    // Only the ids of the tasks that it names in its emits matter to it.
    let is_direct = |stream: usize| component.spec.streams[stream].direct;
    let named = || plan.readers_of(index).filter(|(_, edge)| is_direct(edge.stream));
    info.components.retain(|it| named().any(|(reader, _)| reader.name == it.name));
    if info.components.is_empty() && cannot_be_reopened(component) {
        info.streams.clear();
    }
    (
        component.library.hash.clone(),
        component.entry.clone(),
        component.isolate,
        serde_json::to_value(info).ok(),
    )
}

fn cannot_be_reopened(component: &Component) -> bool {
    let starts_over =
        component.spec.source == Source::Forgetful && component.spec.finite_input.is_some();
    component.spec.memory == Memory::Unmanaged || starts_over
}

/// Why a component's state cannot go to its successor, if it has any that matters.
fn loss(was: &Component, successor: Option<&Component>) -> Option<&'static str> {
    let (old, managed) = (&was.spec, was.spec.memory == Memory::Managed);
    match successor.map(|now| &now.spec) {
        _ if was.function.is_some() => None,
        None if old.streams.is_empty() || old.memory == Memory::Stateless => None,
        None => Some("it is no longer in the topology"),
        Some(_) if cannot_be_reopened(was) => Some("it keeps its state in its own memory"),
        Some(new) if managed && new.memory != Memory::Managed => {
            Some("its successor has no managed state")
        }
        Some(new) if managed && (&old.state_shape, &old.key) != (&new.state_shape, &new.key) => {
            Some("its successor's state has another shape")
        }
        Some(_) => None,
    }
}
