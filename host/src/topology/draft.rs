//! A component as the file has it, with all that can be checked without knowing any stream's fields.

use gale_plugin_api::hosting::Kind;
use gale_plugin_api::{Period, did_you_mean};
use indexmap::IndexMap;

use super::document::{Data, Node};
use super::file::{self, Common, WrittenInput};
use super::grouping::Stated;
use super::plugins::{Export, Plugins};
use super::problems::Report;
use super::{Source, conform, near_miss};
use crate::plan::MAX_TASKS;

pub(super) struct Draft<'a> {
    pub name: &'a str,
    pub node: &'a Node,
    pub keys: Common,
    /// `None` if it could not be loaded.
    pub export: Option<Export>,
    pub config: Node,
    /// Whether an error was found in its options or its list of inputs.
    pub is_faulty: bool,
    pub inputs: Vec<DraftInput<'a>>,
}

pub(super) struct DraftInput<'a> {
    pub node: &'a Node,
    /// The emitter's index among the drafts, if there is one.
    pub from: Option<usize>,
    pub stream: Option<String>,
    pub grouping: Stated,
}

impl<'a> Draft<'a> {
    /// The spouts and then the bolts, as written.
    pub fn all(
        source: &Source,
        root: &'a Node,
        plugins: &mut Plugins<'_>,
        report: &mut Report,
    ) -> Vec<Self> {
        let spouts = root.entries_of("spouts").map(|(name, node)| (name, node, Kind::Spout));
        let bolts = root.entries_of("bolts").map(|(name, node)| (name, node, Kind::Bolt));
        let written: Vec<_> = spouts.chain(bolts).collect();
        if written.len() > MAX_TASKS {
            report.general(format!("a topology has at most {MAX_TASKS} components"));
            return Vec::new();
        }
        if root.entries_of("spouts").next().is_none() && !root.at("spouts").is_flawed() {
            report.general("a topology needs a spout, as a table [spouts.NAME]");
        }
        let names: Vec<&str> = written.iter().map(|(name, ..)| name.as_str()).collect();
        check_names(source, written.iter().map(|(name, node, _)| (name.as_str(), *node)), report);
        check_periods(root.at("settings"), report);
        let draft = |&(name, node, kind): &(&'a String, &'a Node, Kind)| {
            check_periods(node, report);
            let export = node.get("component").and_then(|it| plugins.export(it, kind, report));
            let (config, config_is_faulty) = config(node, name, export.as_ref(), report);
            let written = node.get("inputs").map(Node::children).unwrap_or_default();
            let input = |node| DraftInput::new(node, name, &names, plugins, report);
            let inputs: Vec<_> = written.into_iter().map(input).collect();
            let is_faulty = config_is_faulty || kind == Kind::Bolt && inputs.is_empty();
            let keys = node.read().unwrap_or_default();
            Self { name, node, keys, export, config, is_faulty, inputs }
        };
        written.iter().map(draft).collect()
    }
}

impl<'a> DraftInput<'a> {
    fn new(
        node: &'a Node,
        reader: &str,
        names: &[&str],
        plugins: &mut Plugins<'_>,
        report: &mut Report,
    ) -> Self {
        let input = node.read::<WrittenInput>().filter(|_| !node.is_flawed());
        let Some(input) = input.map(file::Input::from) else {
            return Self { node, from: None, stream: None, grouping: Stated::Wrong };
        };
        let position = |name: &str| names.iter().position(|known| *known == name);
        let from = position(&input.from).or_else(|| {
            let others: Vec<_> = names.iter().copied().filter(|name| *name != reader).collect();
            let hint = did_you_mean(&input.from, &others);
            report.at(node.at("from"), format!("there is no component `{}`{hint}", input.from));
            position(near_miss(&input.from, &others)?)
        });
        let grouping = Stated::new(&input, node, plugins, report);
        Self { node, from, stream: input.stream, grouping }
    }
}

/// The component's options, and whether any is wrong.
fn config(node: &Node, name: &str, export: Option<&Export>, report: &mut Report) -> (Node, bool) {
    let mut config = node.get("config").cloned().unwrap_or_else(|| {
        let span = node.at("component").span.clone();
        Node { data: Data::Table(IndexMap::new()), key_span: span.clone(), span }
    });
    let before = report.count();
    if let Some(export) = export {
        conform::check(&mut config, &export.entry.config, name, "option", report);
    }
    let is_faulty = report.count() > before || config.is_flawed();
    (config, is_faulty)
}

fn check_names<'a>(
    source: &Source,
    components: impl Iterator<Item = (&'a str, &'a Node)>,
    report: &mut Report,
) {
    let mut seen = IndexMap::new();
    for (name, node) in components {
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        if name.is_empty() || !is_plain || name.starts_with("__") {
            let rule = "has only letters, digits, `-` and `_`, and does not start with `__`";
            report.at_key(node, format!("a component's name {rule}"));
        }
        if seen.insert(name, node).is_some() {
            report.at_key(node, format!("`{name}` is already the name of a spout"));
        }
    }
    for (name, &threads) in &source.parallelism {
        if !seen.contains_key(name.as_str()) {
            let hint = did_you_mean(name, seen.keys());
            report.general(format!("there is no component `{name}`{hint}"));
        } else if threads == 0 {
            report.general(format!("`{name}` needs at least one thread"));
        }
    }
}

fn check_periods(table: &Node, report: &mut Report) {
    let day = std::time::Duration::from_secs(24 * 60 * 60);
    let allowed = std::time::Duration::from_millis(1)..=3650 * day;
    for key in ["tick", "message_timeout", "drain_timeout", "checkpoint_interval"] {
        if table.read_key(key).is_some_and(|Period(period)| !allowed.contains(&period)) {
            let message = format!("`{key}` must be between a millisecond and ten years");
            report.at_span(table.at(key).span.clone(), message);
        }
    }
}
