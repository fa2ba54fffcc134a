//! Finds and loads the plugins that a topology names, each once.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use gale_plugin_api::hosting::{Entry, Kind};

use super::Source;
use super::document::Node;
use super::file::Pin;
use super::problems::Report;
use crate::loader::{Library, Loader, Origin, SearchPath, cargo};

/// A component or a grouping, in its loaded plugin.
#[derive(Clone)]
pub(super) struct Export {
    pub library: Arc<Library>,
    pub entry: Entry,
}

pub(super) struct Plugins<'a> {
    source: &'a Source,
    root: &'a Node,
    loader: &'a mut Loader,
    /// `None` for a plugin whose failure has been reported.
    loaded: HashMap<String, Option<Arc<Library>>>,
}

impl<'a> Plugins<'a> {
    pub fn new(source: &'a Source, root: &'a Node, loader: &'a mut Loader) -> Self {
        let given = source.libraries.iter().map(|it| (it.name.clone(), Some(it.clone())));
        Self { source, root, loader, loaded: given.collect() }
    }

    /// What the `plugin.name` in this value stands for.
    pub fn export(&mut self, node: &Node, kind: Kind, report: &mut Report) -> Option<Export> {
        let written: String = node.read()?;
        let Some((plugin, name)) = written.rsplit_once('.') else {
            let stock = self.library(crate::loader::STD, node, report)?;
            let example = stock.entry(&written).map_or("file", |entry| &entry.name);
            report.at(node, format!("write `plugin.component`, as in `std.{example}`"));
            return None;
        };
        let library = self.library(plugin, node, report)?;
        let entry = library.entry(name).map_err(|error| report.at(node, error)).ok()?.clone();
        if entry.kind != kind {
            report.at(node, format!("`{written}` is a {}, not a {kind}", entry.kind));
            return None;
        }
        Some(Export { library, entry })
    }

    fn library(&mut self, name: &str, user: &Node, report: &mut Report) -> Option<Arc<Library>> {
        let pin = pin(self.root, name);
        let load = || {
            if pin.is_some_and(Node::is_flawed) {
                return None;
            }
            let library = origin(self.source, pin, name).and_then(|it| self.loader.load(name, &it));
            library.map_err(|error| report.at(pin.unwrap_or(user), format!("{error:#}"))).ok()
        };
        self.loaded.entry(name.into()).or_insert_with(load).clone()
    }
}

fn pin<'a>(root: &'a Node, plugin: &str) -> Option<&'a Node> {
    let is_named = |name: &str| name.replace('-', "_") == plugin.replace('-', "_");
    root.entries_of("plugins").find(|(name, _)| is_named(name)).map(|(_, pin)| pin)
}

fn origin(source: &Source, pin: Option<&Node>, plugin: &str) -> Result<Origin> {
    let directory = source.directory();
    match pin.and_then(Node::read) {
        None => SearchPath::new(&source.plugin_dirs, Some(&directory)).find(plugin),
        Some(Pin { path: Some(file), crate_dir: None }) => Ok(Origin::File(directory.join(file))),
        Some(Pin { path: None, crate_dir: Some(it) }) => Ok(Origin::Crate(directory.join(it))),
        Some(_) => bail!("a plugin is pinned with one of `path` and `crate`"),
    }
}

/// The libraries and sources of the plugins that a topology uses.
pub(super) fn files(source: &Source, root: &Node) -> Vec<PathBuf> {
    let components = root.entries_of("spouts").chain(root.entries_of("bolts"));
    let exports = components.flat_map(|(_, node)| {
        let inputs = node.get("inputs").map(Node::children).unwrap_or_default();
        let groupings = inputs.into_iter().filter_map(|it| it.read_key::<String>("grouping"));
        groupings.chain(node.read_key("component"))
    });
    let mut plugins: Vec<_> =
        exports.filter_map(|it| Some(it.rsplit_once('.')?.0.to_owned())).collect();
    plugins.sort();
    plugins.dedup();
    let files_of = |plugin: &String| match origin(source, pin(root, plugin), plugin) {
        Ok(Origin::File(file)) => vec![file],
        Ok(Origin::Crate(directory)) => cargo::sources(&directory).into_iter().collect(),
        Ok(Origin::Linked) | Err(_) => Vec::new(),
    };
    plugins.iter().flat_map(files_of).collect()
}
