//! `host install`.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueHint;
use gale_plugin_api::did_you_mean;

use super::{Failure, Outcome, print};
use crate::loader::{self, STD, cargo, probe};

#[derive(clap::Args)]
pub struct Args {
    /// FILE.so or CRATE_DIR; with --git, the plugin's name
    #[arg(value_name = "WHAT", value_hint = ValueHint::AnyPath)]
    what: PathBuf,
    /// Builds the plugin from its crate in this repository
    #[arg(long, value_name = "URL")]
    git: Option<String>,
}

pub fn run(Args { what, git }: Args) -> Outcome {
    let Some(url) = git else {
        return install(&if what.is_dir() { cargo::build(&what)? } else { what });
    };
    let checkout = tempfile::tempdir()?;
    let clone = ["clone", "--quiet", "--depth=1", "--recurse-submodules", "--", &url];
    output_of(Command::new("git").args(clone).arg(checkout.path()))?;
    let directory = find_crate(checkout.path(), &what.to_string_lossy()).map_err(Failure::wrong)?;
    install(&cargo::build(&directory)?)
}

fn install(file: &Path) -> Outcome {
    let refuse = |error: anyhow::Error| {
        Failure::wrong(error.context(format!("cannot install {}", file.display())))
    };
    let name = loader::plugin_name_of(file).ok_or_else(|| {
        refuse(anyhow!("it is neither a file named *.so nor a crate's directory"))
    })?;
    if name == STD {
        return Err(refuse(anyhow!("`{STD}` is the name of the built-in plugin")));
    }
    let directory = loader::user_directory().context("set HOME or XDG_DATA_HOME")?;
    let place = directory.join(loader::file_name_for(&name));
    probe::try_at(file, &place).map_err(refuse)?;
    replace(file, &directory, &place)
        .with_context(|| format!("cannot write {}", place.display()))?;
    print(format_args!("installed `{name}` as {}\n", place.display()))
}

/// A host that starts or reloads meanwhile sees the old file or the new one, never a part.
fn replace(file: &Path, directory: &Path, place: &Path) -> Result<()> {
    fs::create_dir_all(directory)?;
    let mut staged = tempfile::NamedTempFile::new_in(directory)?;
    std::io::copy(&mut File::open(file)?, &mut staged)?;
    staged.as_file().set_permissions(Permissions::from_mode(0o755))?;
    staged.as_file().sync_all()?;
    staged.persist(place)?;
    Ok(())
}

/// The directory of the crate that builds the library of this name.
fn find_crate(checkout: &Path, plugin: &str) -> Result<PathBuf> {
    let list = ["ls-files", "-z", ":(glob)**/Cargo.toml"];
    let manifests = output_of(Command::new("git").args(list).current_dir(checkout))?;
    let directories = manifests.split_terminator('\0').filter_map(|it| Path::new(it).parent());
    let crates: Vec<_> = (directories.map(|directory| checkout.join(directory)))
        .filter_map(|directory| Some((cargo::library_name(&directory)?, directory)))
        .collect();
    let found = crates.iter().find(|(name, _)| *name == plugin.replace('-', "_"));
    found.map(|(_, directory)| directory.clone()).with_context(|| {
        let hint = did_you_mean(plugin, crates.iter().map(|(name, _)| name));
        format!("no crate in the repository builds `{plugin}`{hint}")
    })
}

fn output_of(git: &mut Command) -> Result<String> {
    let output = git.output().context("cannot run git")?;
    ensure!(output.status.success(), "git: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
