//! Finds, checks and opens plugin libraries.
//!
//! A file is copied into memory, its headers are checked, a child process tries it, and only then
//! does this process open the copy. So neither a bad file nor a later write to it can do harm.

pub mod cargo;
mod elf;
mod image;
mod open;
pub mod probe;
mod search;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use gale_plugin_api::did_you_mean;
use gale_plugin_api::hosting::{Catalog, Entry, Plugin};

use image::Image;
pub use search::{SearchPath, file_name_for, plugin_name_of, user_directory};

/// The name of the plugin that is linked into the host.
pub const STD: &str = "std";

/// The most libraries that one process opens. None is ever unloaded, and each may take some of the
/// process's 1,024 thread-local keys and file descriptors.
pub const MAX_LOADS: usize = 250;

/// A loaded plugin. It is never unloaded.
#[derive(Clone)]
pub struct Library {
    /// The name that the topology knows it by.
    pub name: String,
    /// The file that it was copied from, or `None` if it is linked into the host.
    pub path: Option<PathBuf>,
    /// The private copy, which a child process can pass to [`Loader::open_copy`].
    pub copy: Option<PathBuf>,
    /// The SHA-256 of the file's contents, in hex. For a linked plugin, the host's version.
    pub hash: String,
    /// Its table.
    pub plugin: Plugin,
    /// Its version and components.
    pub catalog: Catalog,
}

impl Library {
    /// The component of this name.
    pub fn entry(&self, name: &str) -> Result<&Entry> {
        let entries = &self.catalog.components;
        entries.iter().find(|entry| entry.name == name).with_context(|| {
            let hint = did_you_mean(name, entries.iter().map(|entry| &entry.name));
            format!("the plugin `{}` has no `{name}`{hint}", self.name)
        })
    }
}

/// Where a plugin comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    /// The host itself: this is `std`.
    Linked,
    /// A shared library.
    File(PathBuf),
    /// The directory of a crate, which is built when it is out of date.
    Crate(PathBuf),
}

/// Opens libraries, each content once. Keep one for the life of the process.
#[derive(Default)]
pub struct Loader {
    by_hash: HashMap<String, Library>,
}

impl Loader {
    /// Loads a plugin as it now is on disk, and gives it this name.
    pub fn load(&mut self, name: &str, origin: &Origin) -> Result<Arc<Library>> {
        let library = match origin {
            Origin::Linked => linked()?,
            Origin::File(path) => self.load_file(path)?,
            Origin::Crate(directory) => self.load_file(&cargo::build(directory)?)?,
        };
        Ok(Arc::new(Library { name: name.into(), ..library }))
    }

    /// In a child process, opens the [copy](Library::copy) that its parent made of `original`.
    pub fn open_copy(name: &str, copy: &Path, original: &Path) -> Result<Library> {
        let library = open_image(Image::read(copy, original)?)?;
        Ok(Library { name: name.into(), ..library })
    }

    fn load_file(&mut self, path: &Path) -> Result<Library> {
        self.load_image(path).with_context(|| format!("cannot load {}", path.display()))
    }

    fn load_image(&mut self, path: &Path) -> Result<Library> {
        let image = Image::read(path, path)?;
        if let Some(known) = self.by_hash.get(&image.hash) {
            return Ok(Library { path: Some(image.original), ..known.clone() });
        }
        ensure!(
            self.by_hash.len() < MAX_LOADS,
            "this process has loaded {MAX_LOADS} libraries and can unload none; start it again"
        );
        probe::try_in_child(&image)?;
        let library = open_image(image)?;
        self.by_hash.insert(library.hash.clone(), library.clone());
        Ok(library)
    }
}

fn linked() -> Result<Library> {
    let plugin = Plugin::linked(&gale_std::PLUGIN);
    let (hash, catalog) = (env!("CARGO_PKG_VERSION").into(), catalog_of(plugin)?);
    Ok(Library { name: STD.into(), path: None, copy: None, hash, plugin, catalog })
}

fn open_image(image: Image) -> Result<Library> {
    // The dynamic linker knows a library by its path, so this one's must never be used again.
    let image = Box::leak(Box::new(image));
    let plugin = image.with_loadable_path(open::open)?;
    Ok(Library {
        name: String::new(),
        path: Some(image.original.clone()),
        copy: Some(image.copy.clone()),
        hash: image.hash.clone(),
        plugin,
        catalog: catalog_of(plugin)?,
    })
}

fn catalog_of(plugin: Plugin) -> Result<Catalog> {
    plugin.catalog().map_err(|error| anyhow!("it cannot list its components: {error}"))
}
