//! What cannot keep its meaning on Storm.

use clap::ValueEnum;
use gale_plugin_api::{Delivery, Guarantee, Memory};

use crate::plan::{Component, Grouping, Plan};

/// Something that Storm lacks, and that a user may choose to do without.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Feature {
    /// Run at-least-once instead
    ExactlyOnce,
    /// Keep state and positions in memory only
    DurableState,
    /// Let bolts on an endless stream be killed with no last call
    EndOfInput,
}

/// The names of the components that pass a test, if any does.
fn names(plan: &Plan, test: impl Fn(&Component) -> bool) -> Option<String> {
    let found = plan.components.iter().filter(|it| test(it));
    found.map(|it| format!("`{}`", it.name)).reduce(|list, name| format!("{list}, {name}"))
}

fn remembers(bolt: &Component) -> bool {
    !bolt.is_spout() && bolt.spec.memory != Memory::Stateless
}

/// Why the plan cannot be packaged, given what the user does without. Empty if it can.
pub fn refusals(plan: &Plan, without: &[Feature]) -> Vec<String> {
    let grouped = |test: fn(&Grouping) -> bool| {
        names(plan, |bolt| bolt.edges.iter().any(|edge| test(&edge.grouping)))
    };
    let impossible = [
        names(plan, |it| it.spec.event_time.is_some())
            .map(|bolts| format!("event time ({bolts}): Storm has no markers to move it")),
        grouped(|grouping| matches!(grouping, Grouping::Custom(..)))
            .map(|bolts| format!("a plugin's grouping ({bolts}): Storm does the routing")),
        names(plan, |it| it.spec.serves.is_some())
            .map(|spouts| format!("a function ({spouts}): only `host run` takes its calls")),
        plan.settings.batch_size.map(|_| "`batch_size`: Storm has no transactions".into()),
    ];
    let is_managed = |it: &Component| it.spec.memory == Memory::Managed;
    let optional = [
        (plan.guarantee == Guarantee::ExactlyOnce)
            .then(|| (Feature::ExactlyOnce, "Storm's replays may repeat a tuple".into())),
        names(plan, is_managed).filter(|_| plan.durable).map(|components| {
            (Feature::DurableState, format!("{components} would start afresh in a new worker"))
        }),
        names(plan, remembers).filter(|_| !plan.is_finite()).map(|bolts| {
            let loss = format!("`storm kill` would not let {bolts} emit or print any totals");
            (Feature::EndOfInput, loss)
        }),
    ];
    let lacking = optional.into_iter().flatten().filter(|(feature, _)| !without.contains(feature));
    let lacking = lacking.filter_map(|(feature, loss): (_, String)| {
        let name = feature.to_possible_value()?.get_name().to_owned();
        Some(format!("{name}: {loss}; to accept that, pass `--without {name}`"))
    });
    impossible.into_iter().flatten().chain(lacking).collect()
}

/// What works on Storm, but not quite as it does under `host run`.
pub fn differences(plan: &Plan) -> Vec<String> {
    let notes = [
        names(plan, remembers).map(|bolts| {
            format!("if a worker dies, its tasks of {bolts} lose their memory, and the rest go on")
        }),
        names(plan, |it| it.spec.delivery == Delivery::Printed)
            .map(|bolts| format!("the output of {bolts} goes to the worker's log")),
        Some("paths, and so dead letters, are on the machine of each worker".into()),
    ];
    notes.into_iter().flatten().collect()
}
