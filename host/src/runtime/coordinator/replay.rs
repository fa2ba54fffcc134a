//! Feeds dead letters back in.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::Session;
use crate::plan::{Grouping, Plan, task_for};
use crate::runtime::flow::Parcel;
use crate::runtime::shared::Order;
use crate::state::Letter;

/// The bolts and inputs that a letter is for: its own bolt's, or all that read its spout.
fn inputs_for(plan: &Plan, letter: &Letter) -> Vec<(usize, usize)> {
    let bolts = plan
        .components
        .iter()
        .enumerate()
        .filter(|(_, it)| it.name == letter.component || letter.component == letter.from);
    let fits = |edge: &crate::plan::Edge| {
        (&edge.input.component, &edge.input.stream, &edge.input.fields)
            == (&letter.from, &letter.stream, &letter.fields)
    };
    bolts.filter_map(|(index, bolt)| Some((index, bolt.edges.iter().position(fits)?))).collect()
}

impl Session<'_> {
    /// Hands each letter to the task that its input's grouping would pick.
    pub(super) fn inject(&self, letters: Vec<Letter>) -> Result<()> {
        let mut shares = HashMap::<(usize, usize), Vec<Parcel>>::new();
        for (number, letter) in letters.into_iter().enumerate() {
            let inputs = inputs_for(&self.run.plan, &letter);
            ensure!(
                !inputs.is_empty(),
                "no input of `{}` fits a dead letter from `{}`",
                letter.component,
                letter.from
            );
            for (component, input) in inputs {
                let bolt = &self.run.plan.components[component];
                let index = match &bolt.edges[input].grouping {
                    Grouping::Fields(fields) => {
                        task_for(letter.row.rows().row(0).hash(fields), bolt.tasks.len())
                    }
                    Grouping::Global => 0,
                    _ => number % bolt.tasks.len(),
                };
                let parcel = Parcel {
                    rows: letter.row.clone(),
                    input,
                    source_task: letter.source_task,
                    ..Parcel::default()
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
