//! `host graph`.

use gale_plugin_api::{DEFAULT_STREAM, Period};

use super::{Outcome, TopologyArgs, print};
use crate::loader::Loader;
use crate::plan::{Component, Edge, Plan};
use crate::topology;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    topology: TopologyArgs,
    /// How to draw it
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Each component with its tasks, inputs and streams
    Text,
    /// For Graphviz
    Dot,
    /// For Markdown pages
    Mermaid,
}

pub fn run(args: Args) -> Outcome {
    let plan = topology::load(&args.topology.source(), &mut Loader::default())?;
    let lines = match args.format {
        Format::Text => text(&plan),
        Format::Dot => dot(&plan),
        Format::Mermaid => mermaid(&plan),
    };
    print(lines.join("\n") + "\n")
}

fn text(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    for component in &plan.components {
        let (name, tasks) = (&component.name, &component.tasks);
        let mut facts = vec![match tasks.len() {
            1 => format!("task {}", tasks.start),
            _ => format!("tasks {}-{}", tasks.start, tasks.end - 1),
        }];
        facts.push(
            match (component.edges.first().filter(|_| component.fused), component.threads) {
                (Some(edge), _) => format!("on the threads of {}", edge.input.component),
                (None, 1) => "1 thread".into(),
                (None, threads) => format!("{threads} threads"),
            },
        );
        facts.extend(component.tick.map(|tick| format!("tick {}", Period(tick))));
        facts.extend(component.max_pending.map(|most| format!("max_pending {most}")));
        facts.extend(component.isolate.then(|| "isolated".into()));
        facts.extend(component.debug.then(|| "debug".into()));
        lines.push(format!("{name} = {}: {}", export(component), facts.join(", ")));
        for edge in &component.edges {
            lines.push(format!("  from {}, {}", edge.input.component, label(edge)));
        }
        for stream in &component.spec.streams {
            lines.push(format!("  emits {}({})", stream.name, stream.fields.join(", ")));
        }
    }
    lines
}

fn dot(plan: &Plan) -> Vec<String> {
    let quote = |text: &str| {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
    };
    let mut lines = vec![format!("digraph {} {{", quote(&plan.name)), "  rankdir=LR".into()];
    for component in &plan.components {
        let name = quote(&component.name);
        let shape = if component.is_spout() { "ellipse" } else { "box" };
        lines.push(format!("  {name} [shape={shape}, label={}]", quote(&caption(component))));
        for edge in &component.edges {
            let from = quote(&edge.input.component);
            lines.push(format!("  {from} -> {name} [label={}]", quote(&label(edge))));
        }
    }
    lines.push("}".into());
    lines
}

fn mermaid(plan: &Plan) -> Vec<String> {
    let quote = |text: &str| {
        let escape = |c: char| match c {
            '\n' => "<br>".into(),
            c if c.is_alphanumeric() || " .,:()_-×".contains(c) => c.to_string(),
            c => format!("#{};", u32::from(c)),
        };
        format!("\"{}\"", text.chars().map(escape).collect::<String>())
    };
    let mut lines = vec!["flowchart LR".into()];
    // Nodes go by number, since a name such as `end` is a keyword.
    for (index, component) in plan.components.iter().enumerate() {
        let (open, close) = if component.is_spout() { ("([", "])") } else { ("[", "]") };
        lines.push(format!("  n{index}{open}{}{close}", quote(&caption(component))));
        for edge in &component.edges {
            lines.push(format!("  n{} -->|{}| n{index}", edge.from, quote(&label(edge))));
        }
    }
    lines
}

fn export(component: &Component) -> String {
    format!("{}.{}", component.library.name, component.entry)
}

fn caption(component: &Component) -> String {
    match component.tasks.len() {
        1 => format!("{}\n{}", component.name, export(component)),
        tasks => format!("{} ×{tasks}\n{}", component.name, export(component)),
    }
}

fn label(Edge { input, .. }: &Edge) -> String {
    let grouping = match input.grouped_by.as_slice() {
        [] => input.grouping.clone(),
        fields => format!("{}({})", input.grouping, fields.join(", ")),
    };
    if input.stream == DEFAULT_STREAM { grouping } else { format!("{}: {grouping}", input.stream) }
}
