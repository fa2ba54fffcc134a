//! Arguments that several commands take.

use std::path::PathBuf;

use clap::ValueHint;

use crate::control::Client;
use crate::loader::SearchPath;
use crate::topology::Source;

/// A topology file, its variables and where its plugins are.
#[derive(clap::Args, Debug, Clone)]
pub struct TopologyArgs {
    /// The topology file
    #[arg(value_name = "TOPO", value_hint = ValueHint::FilePath)]
    path: PathBuf,
    /// Gives ${NAME} this value
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    sets: Vec<(String, String)>,
    #[command(flatten)]
    plugins: PluginDirs,
}

impl TopologyArgs {
    /// What [`load`](crate::topology::load) takes.
    pub fn source(self) -> Source {
        let Self { path, sets, plugins: PluginDirs { plugin_dirs } } = self;
        Source { path, sets, plugin_dirs, ..Source::default() }
    }
}

/// The `--plugin-dir` option.
#[derive(clap::Args, Debug, Clone)]
pub struct PluginDirs {
    /// Looks for plugins here first
    #[arg(long = "plugin-dir", value_name = "DIR", value_hint = ValueHint::DirPath)]
    plugin_dirs: Vec<PathBuf>,
}

impl PluginDirs {
    /// Where to look when there is no topology.
    pub fn search_path(&self) -> SearchPath {
        SearchPath::new(&self.plugin_dirs, None)
    }
}

/// A running topology.
#[derive(clap::Args, Debug, Clone)]
pub struct RunName {
    /// The topology's name, or NAME@PID where several runs have it
    pub name: String,
}

impl RunName {
    /// Connects to its control socket.
    pub fn connect(&self) -> anyhow::Result<Client> {
        Client::connect(&self.name)
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(name, _)| !name.is_empty());
    parts.map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}
