//! Finds the components of each function, and checks that every request will come to an end.

use gale_plugin_api::{FunctionSpec, QuerySpec, did_you_mean};

use super::document::Node;
use super::problems::Report;
use crate::plan::Component;

/// Tells each component, given in graph order, which function it is part of.
pub(super) fn mark_out(components: &mut [Component], places: &[&Node], report: &mut Report) {
    for index in 0..components.len() {
        let own = &components[index];
        let inherited = own.edges.iter().find_map(|edge| components[edge.from].function.clone());
        components[index].function =
            if own.is_spout() { own.spec.serves.clone() } else { inherited };
    }
    for (component, place) in components.iter().zip(places) {
        let checked = match &component.function {
            None => check_outsider(component),
            Some(function) if component.is_spout() => check_start(component, function, components),
            Some(function) => check_bolt(component, function, components),
        };
        if let Err(fault) = checked {
            report.at(place.at("component"), format!("`{}` {fault}", component.name));
        }
    }
}

fn check_outsider(Component { spec, .. }: &Component) -> Result<(), String> {
    if spec.replies || spec.queries.is_some() {
        return Err("works only in a function, so it must be downstream of a `std.request`".into());
    }
    Ok(())
}

fn check_start(
    spout: &Component,
    function: &FunctionSpec,
    all: &[Component],
) -> Result<(), String> {
    let name = &function.name;
    let parts = || all.iter().filter(|it| it.function.as_ref().is_some_and(|it| it.name == *name));
    let starts: Vec<_> = parts().filter(|it| it.is_spout()).collect();
    if starts[0].name != spout.name {
        return Err(format!("serves the function `{name}`, which `{}` does too", starts[0].name));
    }
    let is_plain = matches!(&spout.spec.streams[..], [it] if it.fields.len() == 1 && !it.direct);
    if !is_plain || spout.tasks.len() != 1 {
        return Err(
            "serves a function, so it must have one task and one stream of one field".into()
        );
    }
    match parts().filter(|it| it.spec.replies).map(|it| it.tasks.len()).sum() {
        0 => Err(format!("starts the function `{name}`, but no `std.reply` is downstream of it")),
        repliers if repliers > starts.len() => {
            Err(format!("starts the function `{name}`, which has {repliers} replies; merge them"))
        }
        _ => Ok(()),
    }
}

fn check_bolt(bolt: &Component, function: &FunctionSpec, all: &[Component]) -> Result<(), String> {
    let mut sources = bolt.edges.iter().map(|edge| &all[edge.from]);
    let fault = if let Some(outsider) = sources.find(|it| it.function != bolt.function) {
        format!("it cannot read `{}`, which is not; `std.query` reads state", outsider.name)
    } else if bolt.spec.event_time.is_some() {
        "it cannot follow event time".into()
    } else if bolt.is_committer() {
        "it cannot write in transactions".into()
    } else {
        return bolt.spec.queries.as_ref().map_or(Ok(()), |query| check_query(bolt, query, all));
    };
    Err(format!("is part of the function `{}`, so {fault}", function.name))
}

fn check_query(bolt: &Component, query: &QuerySpec, all: &[Component]) -> Result<(), String> {
    let name = &query.component;
    let keeps_keys = |it: &&Component| it.is_checkpointed() && !it.spec.key.is_empty();
    let Some(target) = all.iter().find(|it| it.name == *name) else {
        let hint = did_you_mean(name, all.iter().filter(keeps_keys).map(|it| &it.name));
        return Err(format!("queries `{name}`, but there is no such component{hint}"));
    };
    let key = target.spec.key_of(0).unwrap_or_default();
    if !keeps_keys(&target) {
        Err(format!("queries `{name}`, which keeps no managed state by key outside a function"))
    } else if key.len() != query.key.len() {
        Err(format!("queries `{name}` by {:?}, but its key is {key:?}", query.key))
    } else if bolt.isolate {
        Err("queries another bolt, so it cannot be isolated".into())
    } else {
        Ok(())
    }
}
