//! Which task gets which entry of a component's state.

use anyhow::{Result, anyhow, ensure};
use gale_plugin_api::hosting::{Scope, Section, Sections, Snapshot};
use gale_plugin_api::{KeyRef, RowBuf};

use crate::plan::{Component, task_for};

/// Makes one snapshot for each of the component's tasks, from the full snapshots of any number.
pub fn share_out(component: &Component, snapshots: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
    let mut shares = Shares::new(component);
    // A task's first section of a shared state holds copies that may be stale. What it wrote
    // itself follows in later ones, and so must follow every other task's copies too.
    let mut written = Vec::new();
    for snapshot in snapshots {
        let mut seen = Vec::new();
        for section in Sections::new(snapshot) {
            let section = section.map_err(|error| malformed(component, error))?;
            if section.scope == Scope::Shared && seen.contains(&section.name) {
                written.push(section);
            } else {
                seen.push(section.name);
                shares.add_section(section)?;
            }
        }
    }
    written.into_iter().try_for_each(|section| shares.add_section(section))?;
    Ok(shares.finish())
}

pub(super) fn malformed(component: &Component, error: gale_plugin_api::Error) -> anyhow::Error {
    anyhow!("`{}` handed over {error}", component.name)
}

/// The snapshots of a component's tasks, being filled.
pub(super) struct Shares<'a> {
    owners: Owners<'a>,
    snapshots: Vec<Snapshot>,
}

impl<'a> Shares<'a> {
    pub fn new(component: &'a Component) -> Self {
        let snapshots = vec![Snapshot::default(); component.tasks.len()];
        Self { owners: Owners::new(component), snapshots }
    }

    /// Adds changes that come after all those added so far.
    pub fn add(&mut self, snapshot: &[u8]) -> Result<()> {
        let component = self.owners.component;
        Sections::new(snapshot).try_for_each(|section| {
            self.add_section(section.map_err(|error| malformed(component, error))?)
        })
    }

    fn add_section(&mut self, section: Section<'_>) -> Result<()> {
        self.snapshots.iter_mut().for_each(|share| share.begin(section.scope, section.name));
        for change in section.changes {
            let change = change.map_err(|error| malformed(self.owners.component, error))?;
            match self.owners.of(&section, change.key)? {
                Some(task) => self.snapshots[task].push(change),
                None => self.snapshots.iter_mut().for_each(|share| share.push(change)),
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Vec<Vec<u8>> {
        self.snapshots.into_iter().map(Snapshot::into_bytes).collect()
    }
}

/// Finds the task that an entry belongs to, just as routing finds the task of a tuple.
pub(super) struct Owners<'a> {
    component: &'a Component,
    placement: Vec<usize>,
    key: RowBuf,
}

impl<'a> Owners<'a> {
    pub fn new(component: &'a Component) -> Self {
        Self { component, placement: component.placement(), key: RowBuf::default() }
    }

    /// The task's index, or none if the entry belongs to all.
    fn of(&mut self, section: &Section<'_>, key: &[u8]) -> Result<Option<usize>> {
        let (key, tasks) = (KeyRef::from_stored(key), self.component.tasks.len());
        let owner = match section.scope {
            Scope::Shared => return Ok(None),
            _ if tasks == 1 => Some(0),
            Scope::Task => (key.values().next().and_then(|index| index.as_int()))
                .map(|index| index.rem_euclid(tasks as i64) as usize),
            Scope::Keyed => {
                self.key.set(key);
                let row = self.key.rows().row(0);
                let is_complete = self.placement.iter().all(|&field| field < row.len());
                is_complete.then(|| task_for(row.hash(&self.placement), tasks))
            }
        };
        ensure!(owner.is_some(), self.misplaced(section));
        Ok(owner)
    }

    /// Refuses a keyed entry that would come back to another task than the one that saves it.
    pub fn check(&mut self, section: &Section<'_>, key: &[u8], task: usize) -> Result<()> {
        let is_in_place = section.scope != Scope::Keyed || self.of(section, key)? == Some(task);
        ensure!(is_in_place, self.misplaced(section));
        Ok(())
    }

    fn misplaced(&self, section: &Section<'_>) -> String {
        format!(
            "`{}` keeps an entry in its state `{}` that would not follow its tuples: each key must \
             begin with the fields that the bolt is keyed by ({}), as `tuple.key()` does",
            self.component.name,
            section.name,
            self.component.spec.key_of(0).unwrap_or_default().join(", "),
        )
    }
}
