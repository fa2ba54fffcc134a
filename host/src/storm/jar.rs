//! Writes a package, and hands it to Storm.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::{NamedTempFile, TempDir};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::flux;
use super::includes::Includes;
use super::manifest::{self, Manifest};
use crate::plan::Plan;

const FLUX_ARTIFACT: &str = "org.apache.storm:flux-core:2.8.3";
const FLUX_CLASS: &str = "org.apache.storm.flux.Flux";
const FLUX_FILE: &str = "topology.yaml";

/// How to package a topology.
pub struct Package {
    /// How many of Storm's worker processes share it.
    pub workers: usize,
    /// Files and directories to take along.
    pub includes: Vec<PathBuf>,
    /// Flux's own jar. Without it, Maven fetches one.
    pub flux: Option<PathBuf>,
}

/// Writes the jar for a plan that has no [refusals](super::refusals). Only its owner can read it,
/// since it holds the configs with their variables filled in.
pub fn package(plan: &Plan, options: &Package, output: &Path) -> Result<()> {
    let includes = Includes::new(&options.includes)?;
    let mut manifest = Manifest::from(plan);
    for component in manifest.components.values_mut() {
        component.info.config.values_mut().for_each(|value| includes.redirect(value));
    }
    // The files to copy, by their places in the directory that Storm runs children in.
    let mut files = BTreeMap::from([(PathBuf::from("host"), std::env::current_exe()?)]);
    files.extend(includes.files()?.into_iter().map(|(path, place)| (place, path)));
    for library in plan.components.iter().map(|component| &component.library) {
        files.extend(manifest::library_path(library).zip(library.copy.clone()));
    }

    let cannot_write = || format!("cannot write {}", output.display());
    let directory = std::path::absolute(output)?.with_file_name("");
    let mut jar = ZipWriter::new(NamedTempFile::new_in(directory).with_context(cannot_write)?);
    add_flux(&mut jar, options.flux.as_deref())?;
    let entry = SimpleFileOptions::default();
    jar.start_file(FLUX_FILE, entry)?;
    jar.write_all(&serde_json::to_vec_pretty(&flux::definition(plan, options.workers))?)?;
    jar.start_file_from_path(Path::new("resources").join(manifest::FILE), entry)?;
    jar.write_all(&serde_json::to_vec_pretty(&manifest)?)?;
    for (place, path) in files {
        jar.start_file_from_path(Path::new("resources").join(place), entry)?;
        File::open(&path)
            .and_then(|mut file| io::copy(&mut file, &mut jar))
            .with_context(|| format!("cannot add {} to the jar", path.display()))?;
    }
    jar.finish()?.persist(output).map(drop).with_context(cannot_write)
}

/// Storm's distribution does not put Flux on the class path, so each jar brings its own.
fn add_flux(jar: &mut ZipWriter<NamedTempFile>, given: Option<&Path>) -> Result<()> {
    let scratch = TempDir::new()?;
    let path = given.map_or_else(|| fetch_flux(scratch.path()), |path| Ok(path.into()))?;
    let open = || anyhow::Ok(ZipArchive::new(File::open(&path)?)?);
    let flux = open().with_context(|| format!("cannot read Flux from {}", path.display()))?;
    let class = format!("{}.class", FLUX_CLASS.replace('.', "/"));
    ensure!(flux.index_for_name(&class).is_some(), "{} is not flux-core's jar", path.display());
    Ok(jar.merge_archive(flux)?)
}

fn fetch_flux(directory: &Path) -> Result<PathBuf> {
    log::info!("asking Maven for {FLUX_ARTIFACT}");
    let mut maven = Command::new("mvn");
    maven.args(["--batch-mode", "--quiet", "dependency:copy", "-Dmdep.stripVersion"]);
    maven.arg(format!("-Dartifact={FLUX_ARTIFACT}")).arg("-DoutputDirectory=.");
    run(maven.current_dir(directory).stdout(io::stderr())).with_context(|| {
        format!("cannot fetch {FLUX_ARTIFACT}; download its jar and name it with --flux")
    })?;
    Ok(directory.join("flux-core.jar"))
}

/// Runs `storm jar` on a package, with more arguments at the end.
pub fn submit(jar: &Path, arguments: &[OsString]) -> Result<()> {
    let mut storm = Command::new("storm");
    storm.arg("jar").arg(jar).args([FLUX_CLASS, "--remote", "--no-splash", "--resource"]);
    run(storm.arg(format!("/{FLUX_FILE}")).args(arguments))
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = (command.status())
        .with_context(|| format!("cannot start `{program}`; is it installed and on the PATH?"))?;
    ensure!(status.success(), "`{program}` failed ({status})");
    Ok(())
}
