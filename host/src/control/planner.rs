//! Makes a run's plans: the first, and one for each reload and rebalance.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::loader::Loader;
use crate::plan::{Grouping, Plan};
use crate::runtime::{Handle, Reloaded};
use crate::topology::{self, Problems, Source};

/// Remembers what the plan in force was made from.
pub struct Planner {
    /// With the text of the file as it then was, and the rebalances since.
    source: Source,
    loader: Loader,
}

impl Planner {
    /// Loads the first plan.
    pub fn load(source: Source) -> Result<(Self, Plan), Problems> {
        let (source, mut loader) = (source.with_current_text(), Loader::default());
        let plan = topology::load(&source, &mut loader)?;
        Ok((Self { source, loader }, plan))
    }

    pub(super) fn source(&self) -> &Source {
        &self.source
    }

    /// A rebalance stays in force until the file says something new about that component's threads.
    pub(super) fn reload(&mut self, run: &Handle, drop_state: bool) -> Result<Reloaded> {
        let mut source = self.source.clone().with_current_text();
        if !source.parallelism.is_empty() {
            let [before, now] = [&self.source, &source].map(topology::written_parallelism);
            source.parallelism.retain(|name, _| before.get(name) == now.get(name));
        }
        let plan = topology::load(&source, &mut self.loader)?;
        let reloaded = run.reload(plan, drop_state)?;
        self.source = source;
        Ok(reloaded)
    }

    /// Nothing is taken from the disk, where edits may be half done.
    pub(super) fn rebalance(
        &mut self,
        run: &Handle,
        threads: BTreeMap<String, usize>,
        drop_state: bool,
    ) -> Result<Reloaded> {
        let (running, mut source) = (run.view().plan, self.source.clone());
        source.parallelism.extend(threads.clone());
        for component in &running.components {
            source.libraries.push(component.library.clone());
            for edge in &component.edges {
                if let Grouping::Custom(library, _) = &edge.grouping {
                    source.libraries.push(library.clone());
                }
            }
        }
        let mut plan = topology::load(&source, &mut self.loader)?;
        for component in &mut plan.components {
            let Some(was) = running.components.iter().find(|it| it.name == component.name) else {
                continue;
            };
            // A declaration can depend on the outside world, such as the files that match a glob.
            component.spec = was.spec.clone();
            let (name, got) = (&component.name, component.threads);
            ensure!(
                threads.get(name).is_none_or(|&wanted| wanted <= component.tasks.len()),
                "`{name}` can have no more than {got}, by its own limit or `max_parallelism`"
            );
        }
        let reloaded = run.reload(plan, drop_state)?;
        self.source.parallelism = source.parallelism;
        Ok(reloaded)
    }
}
