//! `host plugins`.

use super::{Outcome, PluginDirs, print};
use crate::loader::{Library, Loader, Origin, STD};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plugins: PluginDirs,
}

pub fn run(args: Args) -> Outcome {
    let files = args.plugins.search_path().files().into_iter().filter(|(name, _)| name != STD);
    let files = files.map(|(name, file)| (name, Origin::File(file)));
    let (mut loader, mut listing) = (Loader::default(), String::new());
    for (name, origin) in [(STD.into(), Origin::Linked)].into_iter().chain(files) {
        match loader.load(&name, &origin) {
            Ok(library) => listing += &list(&library),
            Err(error) => log::warn!("{error:#}"),
        }
    }
    print(listing)
}

fn list(Library { name, path, catalog, .. }: &Library) -> String {
    let place = path.as_ref().map_or("built in".into(), |path| path.to_string_lossy());
    let width = catalog.components.iter().map(|entry| entry.name.len()).max().unwrap_or(0);
    let mut listing = format!("{name} {} ({place})\n", catalog.version);
    for entry in &catalog.components {
        let paragraph = entry.doc.split("\n\n").next().unwrap_or_default().replace('\n', " ");
        let sentence = paragraph.split_inclusive(". ").next().unwrap_or_default();
        let line = format!("  {name}.{:width$}  {:8}  {sentence}", entry.name, entry.kind);
        listing.extend([line.trim_end(), "\n"]);
    }
    listing
}
