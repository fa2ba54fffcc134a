//! A plan as a Flux file. It is written as JSON, which is YAML that needs no care over quoting.

use std::collections::BTreeSet;

use gale_plugin_api::{Guarantee, Period};
use serde_json::{Value, json};

use super::END_STREAM;
use super::manifest::storm_tick;
use crate::plan::{Component, Edge, Grouping, Plan};

/// Storm counts time in its queues toward the message timeout, so it needs a limit.
const DEFAULT_MAX_PENDING: usize = 1000;

/// A jar keeps no permissions. The component's name is an argument, so the shell never reads it.
const LAUNCH: &str = r#"[ -x host ] || chmod +x host; exec ./host storm serve -- "$1""#;

pub fn definition(plan: &Plan, workers: usize) -> Value {
    let mut config = json!({
        "topology.workers": workers,
        "topology.message.timeout.secs": plan.settings.message_timeout.as_secs_f64().ceil() as u64,
    });
    if plan.guarantee == Guarantee::AtMostOnce {
        config["topology.acker.executors"] = 0.into();
    }
    let (mut objects, mut streams) = (Vec::new(), Vec::new());
    for bolt in &plan.components {
        let mut connect = |from: &str, stream: &str, mut grouping: Value| {
            grouping["streamId"] = stream.into();
            streams.push(json!({ "from": from, "to": bolt.name, "grouping": grouping }));
        };
        for edge in &bolt.edges {
            connect(&edge.input.component, &edge.input.stream, grouping(edge, &mut objects));
        }
        for source in bolt.edges.iter().map(|edge| &edge.input.component).collect::<BTreeSet<_>>() {
            connect(source, END_STREAM, json!({ "type": "ALL" }));
        }
    }
    let components = |spouts: bool| -> Vec<Value> {
        plan.components.iter().filter(|it| it.is_spout() == spouts).map(component).collect()
    };
    json!({
        "name": plan.name,
        "config": config,
        "components": objects,
        "spouts": components(true),
        "bolts": components(false),
        "streams": streams,
    })
}

fn component(component: &Component) -> Value {
    let stream = |name: &str, fields| json!({ "name": "setNamedStream", "args": [name, fields] });
    let declared = component.spec.streams.iter().map(|it| stream(&it.name, json!(it.fields)));
    let mut methods: Vec<Value> = declared.chain([stream(END_STREAM, json!(["task"]))]).collect();
    let mut set = |key: &str, value: Value| {
        methods.push(json!({ "name": "addComponentConfig", "args": [key, value] }));
    };
    if component.debug {
        set("topology.debug", true.into());
    }
    if let Some(seconds) = storm_tick(component.tick.map(Period)) {
        set("topology.tick.tuple.freq.secs", seconds.into());
    }
    let class = if component.is_spout() {
        let pending = component.max_pending.unwrap_or(DEFAULT_MAX_PENDING);
        set("topology.max.spout.pending", pending.into());
        "spouts.FluxShellSpout"
    } else {
        "bolts.FluxShellBolt"
    };
    json!({
        "id": component.name,
        "className": format!("org.apache.storm.flux.wrappers.{class}"),
        "constructorArgs": [["sh", "-c", LAUNCH, "sh", component.name]],
        "configMethods": methods,
        "parallelism": component.threads,
        "numTasks": component.tasks.len(),
    })
}

/// Adds to `objects` the Java objects that the grouping refers to.
fn grouping(edge: &Edge, objects: &mut Vec<Value>) -> Value {
    let fields = &edge.input.grouped_by;
    match &edge.grouping {
        Grouping::Shuffle => match &*edge.input.grouping {
            name @ ("none" | "local_or_shuffle") => json!({ "type": name.to_uppercase() }),
            _ => json!({ "type": "SHUFFLE" }),
        },
        Grouping::Fields(_) => json!({ "type": "FIELDS", "args": fields }),
        Grouping::Global => json!({ "type": "GLOBAL" }),
        Grouping::All => json!({ "type": "ALL" }),
        Grouping::Direct => json!({ "type": "DIRECT" }),
        Grouping::PartialKey(_) => {
            let (id, class) = (format!("key-{}", objects.len()), "org.apache.storm.tuple.Fields");
            objects.push(json!({ "id": id, "className": class, "constructorArgs": [fields] }));
            json!({ "type": "CUSTOM", "customClass": {
                "className": "org.apache.storm.grouping.PartialKeyGrouping",
                "constructorArgs": [{ "ref": id }],
            }})
        }
        Grouping::Custom(..) => unreachable!("a plan with a plugin's grouping is refused"),
    }
}
