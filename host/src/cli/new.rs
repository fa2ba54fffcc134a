//! `host new`: a plugin project that needs nothing from Gale but this program.
//!
//! The projects are `plugins/starter` and `plugins/starter-c`, under another name.

mod vendor;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Failure, Outcome, print};

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty directory. The plugin is named after it
    dir: PathBuf,
    /// The plugin's language
    #[arg(long, value_enum, default_value_t)]
    lang: Language,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Language {
    #[default]
    Rust,
    C,
}

/// A file's path in the project, and its contents.
type File = (PathBuf, Vec<u8>);

macro_rules! embed {
    ($directory:literal: $($file:literal),+) => {
        [$(($file, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../", $directory, "/", $file)))),+]
    };
}

pub fn run(Args { dir, lang }: Args) -> Outcome {
    let name = name_for(&dir).map_err(Failure::wrong)?;
    let (files, build) = match lang {
        Language::Rust => (rust_project(&name)?, "cargo test"),
        Language::C => (c_project(&name), "make"),
    };
    for (path, contents) in files {
        let path = dir.join(path);
        let parent = path.parent().unwrap_or(&dir);
        (fs::create_dir_all(parent).and_then(|()| fs::write(&path, contents)))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let dir = dir.display();
    print(format_args!(
        "Created the plugin `{name}` in {dir}. There, try:\n  {build}\n  host run topology.toml\n"
    ))
}

/// A name that suits a crate, a library and a key of a topology file.
fn name_for(dir: &Path) -> Result<String> {
    let is_free = !dir.exists() || dir.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    ensure!(is_free, "{} already exists, and is not an empty directory", dir.display());
    let dir = std::path::absolute(dir)?;
    let name = dir.file_name().unwrap_or_default().to_string_lossy();
    let name = name.to_ascii_lowercase().replace([' ', '.'], "-");
    ensure!(
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')),
        "`{name}` cannot name a plugin: use ASCII letters, digits, `-` and `_`, with a letter first"
    );
    let is_taken = ["std", "gale_plugin_api"].contains(&&*name.replace('-', "_"));
    ensure!(!is_taken, "`{name}` cannot name a plugin: it is the name of a part of Gale");
    Ok(name)
}

fn renamed((path, text): (&str, &str), name: &str) -> File {
    let library = crate::loader::file_name_for(name);
    let parts: Vec<_> = text.split("libstarter.so").map(|it| it.replace("starter", name)).collect();
    (path.into(), parts.join(&library).into())
}

fn rust_project(name: &str) -> Result<Vec<File>> {
    let own = embed!("plugins/starter": "src/lib.rs", "topology.toml", "README.md");
    let manifest = [("Cargo.toml", include_str!("new/manifest.toml")), (".gitignore", "/target\n")];
    let mut files: Vec<_> = own.into_iter().chain(manifest).map(|it| renamed(it, name)).collect();
    // The dependencies then start at the versions that Gale is tested with. Cargo drops the rest.
    files.extend(embed!(".": "Cargo.lock").map(|(path, text)| (path.into(), text.into())));
    files.extend(vendor::api_crate(Path::new("vendor/gale-plugin-api"))?);
    Ok(files)
}

fn c_project(name: &str) -> Vec<File> {
    let own = embed!("plugins/starter-c": "plugin.c", "Makefile", "topology.toml", "README.md");
    let own = own.into_iter().chain([(".gitignore", "*.so\n")]).map(|(path, text)| {
        renamed((path, &text.replace("../../plugin-api/include", "include")), name)
    });
    let headers = embed!("plugin-api/include":
        "gale.h", "gale_abi.h", "gale_call.h", "gale_table.h", "gale_tuple.h");
    own.chain(headers.map(|(file, text)| (Path::new("include").join(file), text.into()))).collect()
}
