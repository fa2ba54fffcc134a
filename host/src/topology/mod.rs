//! From a topology file to a [`Plan`], or to all that is wrong with it.
//!
//! The file becomes a tree that remembers where each value was written. The tree is checked against
//! the file's schema, and each `config` against its component's. Then the components are declared in
//! graph order, each with the fields of its inputs. Whatever is wrong is reported once, and then
//! repaired or set aside, so that the rest can still be checked.

mod conform;
mod declare;
mod document;
mod draft;
mod file;
mod functions;
mod grouping;
mod order;
mod plugins;
mod problems;
pub mod schema;
mod variables;
mod wiring;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gale_plugin_api::Guarantee;

use crate::loader::{Library, Loader};
use crate::plan::{self, Plan};
use document::Node;
use draft::Draft;
pub use file::editor_schema;
use plugins::Plugins;
use problems::Report;
pub use problems::{Problem, Problems};

const MAX_NAME_BYTES: usize = 64;

/// A topology file and what the command line adds to it. It can be loaded again and again.
#[derive(Clone, Default)]
pub struct Source {
    /// The file.
    pub path: PathBuf,
    /// Variables, which come before the environment's. The last of a name counts.
    pub sets: Vec<(String, String)>,
    /// Where to look for plugins first.
    pub plugin_dirs: Vec<PathBuf>,
    /// A name in place of the file's.
    pub name: Option<String>,
    /// Whether every component logs every tuple.
    pub debug: bool,
    /// Threads for these components, in place of the file's. Tasks are added where they are too few.
    pub parallelism: BTreeMap<String, usize>,
    /// The file's text, in place of what it holds now.
    pub text: Option<String>,
    /// Plugins to use as they are, in place of what their files hold now.
    pub libraries: Vec<Arc<Library>>,
}

impl Source {
    /// Keeps to what the file holds now. If it cannot be read, [`load`] says why.
    pub fn with_current_text(self) -> Self {
        Self { text: document::read_text(&self.path).ok(), ..self }
    }

    fn directory(&self) -> PathBuf {
        let file = std::path::absolute(&self.path).unwrap_or_default();
        file.parent().map(Path::to_owned).unwrap_or_default()
    }
}

/// Reads and checks a topology, and loads its plugins. No component is opened.
pub fn load(source: &Source, loader: &mut Loader) -> Result<Plan, Problems> {
    let mut report = Report::default();
    let plan = plan(source, loader, &mut report);
    report.finish(&source.path, plan)
}

/// The files whose change may change the plan: the topology, its libraries and its crates' sources.
/// It loads nothing, and works on a topology with errors too.
pub fn watched_files(source: &Source) -> BTreeSet<PathBuf> {
    let mut files = BTreeSet::from([source.path.clone()]);
    if let Some(root) = read(source, &mut Report::default()) {
        files.extend(plugins::files(source, &root));
    }
    files
}

/// Each component's `parallelism`, as the file has it.
pub fn written_parallelism(source: &Source) -> BTreeMap<String, Option<usize>> {
    let root = read(source, &mut Report::default());
    let components =
        root.iter().flat_map(|it| it.entries_of("spouts").chain(it.entries_of("bolts")));
    components.map(|(name, node)| (name.clone(), node.read_key("parallelism"))).collect()
}

fn read(source: &Source, report: &mut Report) -> Option<Node> {
    let mut root = document::read(source, report)?;
    conform::check(&mut root, &file::json_schema(), "topology", "key", report);
    Some(root)
}

fn plan(source: &Source, loader: &mut Loader, report: &mut Report) -> Option<Plan> {
    let root = read(source, report)?;
    let name = name(source, &root, report);
    let settings: file::Settings = root.read_key("settings").unwrap_or_default();
    let mut plugins = Plugins::new(source, &root, loader);
    let drafts = Draft::all(source, &root, &mut plugins, report);
    let (mut components, places) = wiring::wire(source, &settings, drafts, report)?;
    functions::mark_out(&mut components, &places, report);

    let guarantee = settings.guarantee;
    if guarantee == Some(Guarantee::ExactlyOnce) {
        for obstacle in plan::guarantee::obstacles(&components) {
            let reason = format!("exactly-once cannot hold: {}", obstacle.reason);
            report.at(places[obstacle.component].at("component"), reason);
        }
    }
    let guarantee = guarantee.unwrap_or_else(|| plan::guarantee::default_guarantee(&components));
    Some(Plan {
        name,
        settings: settings.for_plan(),
        config: root.read_key("config").unwrap_or_default(),
        durable: plan::guarantee::is_durable(&components, guarantee),
        components,
        guarantee,
    })
}

/// The name also names the run's files, so it must be fit for that.
fn name(source: &Source, root: &Node, report: &mut Report) -> String {
    let is_allowed = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    let Some(name) = source.name.clone().or_else(|| root.read_key("name")) else {
        let stem = source.path.file_stem().unwrap_or_default().to_string_lossy();
        let stem = stem.trim_start_matches('.').replace(|c| !is_allowed(c), "-");
        return stem[..stem.floor_char_boundary(MAX_NAME_BYTES)].into();
    };
    let fits = (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.starts_with('.');
    if !fits || !name.chars().all(is_allowed) {
        let rule = format!(
            "a topology's name has 1 to {MAX_NAME_BYTES} letters, digits, `-`, `_` and `.`, with no \
             spaces, and does not start with `.`"
        );
        match source.name {
            Some(_) => report.general(format!("--name: {rule}")),
            None => report.at(root.at("name"), rule),
        }
    }
    name
}

/// The name that an unknown one is most likely a slip for.
fn near_miss<'a>(unknown: &str, known: &[&'a str]) -> Option<&'a str> {
    let hint = gale_plugin_api::did_you_mean(unknown, known);
    known.iter().copied().find(|name| hint.ends_with(&format!("`{name}`?")))
}

#[cfg(test)]
mod tests;
