//! Feeds dead letters back in.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use gale_plugin_api::RowBuf;

use super::events::Patience;
use super::{Interrupt, Session};
use crate::plan::{Grouping, Plan, task_for};
use crate::runtime::Ending;
use crate::runtime::flow::{Parcel, Then};
use crate::runtime::shared::Order;
use crate::state::Letter;

/// Where a replay that follows a finished run keeps its checkpoint, which no run may resume.
pub fn replay_directory(directory: &Path) -> PathBuf {
    directory.join("replay")
}

/// For each bolt that a letter is for, the bolt's index and the tuple as its input has it. That is
/// the letter's own bolt, or all that read its spout.
fn parcels(plan: &Plan, letter: &Letter) -> Result<Vec<(usize, Parcel)>> {
    let Letter { component, from, stream, fields, .. } = letter;
    let mut parcels = Vec::new();
    for (index, bolt) in plan.components.iter().enumerate() {
        let mut inputs = bolt.edges.iter().map(|edge| &edge.input).enumerate();
        let found = inputs.find(|(_, it)| it.component == *from && it.stream == *stream);
        let Some((input, wanted)) = found.filter(|_| bolt.name == *component || component == from)
        else {
            continue;
        };
        let value = |name: &String| {
            let position = fields.iter().position(|field| field == name);
            let value = position.and_then(|at| letter.row.rows().row(0).get(at));
            value.ok_or_else(|| anyhow!("it lacks the field `{name}`, which `{from}` emits"))
        };
        let rows = RowBuf::of(&wanted.fields.iter().map(value).collect::<Result<Vec<_>>>()?[..]);
        parcels.push((
            index,
            Parcel { rows, input, source_task: letter.source_task, ..Parcel::default() },
        ));
    }
    ensure!(!parcels.is_empty(), "no bolt `{component}` reads the stream `{stream}` of `{from}`");
    Ok(parcels)
}

/// Says why a letter cannot be fed into this plan, if it cannot.
pub fn fit_letter(plan: &Plan, letter: &Letter) -> Result<()> {
    parcels(plan, letter).map(drop)
}

impl Session<'_> {
    /// Feeds the letters in as one transaction, and ends the session.
    pub(super) fn replay(&mut self) -> Result<Ending, Interrupt> {
        self.repeat_transactions()?;
        // Recovery may just have taken out letters that an interrupted replay had committed.
        let mut letters = self.run.options.replay.clone().unwrap_or_default();
        self.run.services.letters.keep_filed(&mut letters)?;
        let marks: Vec<_> = letters.iter().map(|filed| filed.mark).collect();
        self.transactions.replayed.clone_from(&marks);
        self.inject(letters.iter().map(|filed| &filed.letter))?;
        self.drain()?;
        let plan = self.run.plan.clone();
        let ending =
            self.end(self.run.resumed || plan.durable && !plan.is_finite(), Ending::Finished)?;
        if !plan.durable {
            self.run.services.letters.remove(&marks)?;
        }
        Ok(ending)
    }

    /// Letters must not join a transaction that a sink may have seen, and would skip.
    fn repeat_transactions(&mut self) -> Result<(), Interrupt> {
        if self.replay_until == 0 || !self.run.resumed {
            return Ok(());
        }
        self.set_active(true)?;
        self.transactions.periodic = true;
        self.wait(Patience::Progress, |session| !session.owes_replay())?;
        self.set_active(false)?;
        self.checkpoint(Then::More, Patience::Progress)
    }

    /// Hands each letter to the task that its input's grouping would pick.
    fn inject<'a>(&self, letters: impl Iterator<Item = &'a Letter>) -> Result<()> {
        let mut shares = HashMap::<(usize, usize), Vec<Parcel>>::new();
        for (number, letter) in letters.enumerate() {
            for (component, parcel) in parcels(&self.run.plan, letter)? {
                let bolt = &self.run.plan.components[component];
                let index = match &bolt.edges[parcel.input].grouping {
                    Grouping::Fields(fields) => {
                        task_for(parcel.rows.rows().row(0).hash(fields), bolt.tasks.len())
                    }
                    Grouping::Global => 0,
                    _ => number % bolt.tasks.len(),
                };
                shares.entry((component, index)).or_default().push(parcel);
            }
        }
        for ((component, index), parcels) in shares {
            self.wiring.members[component][index].station.order(Order::Inject(parcels));
        }
        Ok(())
    }
}
