//! `host describe`.

mod options;
mod page;

use std::path::Path;

use anyhow::Result;

use super::{Failure, Outcome, PluginDirs, print};
use crate::loader::{Loader, Origin, plugin_name_of};

#[derive(clap::Args)]
pub struct Args {
    /// PLUGIN.COMPONENT, a whole PLUGIN, or FILE.so
    #[arg(value_name = "WHAT")]
    what: String,
    /// Prints a reference page in Markdown
    #[arg(long)]
    markdown: bool,
    #[command(flatten)]
    plugins: PluginDirs,
}

pub fn run(args: Args) -> Outcome {
    print(describe(&args).map_err(Failure::wrong)?)
}

fn describe(Args { what, markdown, plugins }: &Args) -> Result<String> {
    let (plugin, component) =
        what.rsplit_once('.').map_or((&**what, None), |it| (it.0, Some(it.1)));
    let (plugin, origin, component) = match plugin_name_of(Path::new(what)) {
        Some(name) => (name, Origin::File(what.into()), None),
        None => (plugin.into(), plugins.search_path().find(plugin)?, component),
    };
    let library = Loader::default().load(&plugin, &origin)?;
    let entries = match component {
        Some(name) => std::slice::from_ref(library.entry(name)?),
        None => &library.catalog.components,
    };
    Ok(if *markdown { page::markdown(&library, entries) } else { page::text(&library, entries) })
}
