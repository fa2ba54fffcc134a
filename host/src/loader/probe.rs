//! Tries a library in a child process, so that one that crashes or hangs while it loads is only an
//! error.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::fs::{MemfdFlags, memfd_create};

use super::Loader;
use super::image::Image;

/// The hidden command that calls [`answer`].
pub const COMMAND: &str = "probe-library";

const PATIENCE: Duration = Duration::from_secs(30);

/// Encloses the child's verdict, which is nothing or an error, amid what the library prints.
const VERDICT: &str = "\0verdict\0";

/// The child's side. Its standard input is the private copy of `original`.
pub fn answer(original: &Path) -> std::io::Result<()> {
    let error = Loader::open_copy("", Path::new("/proc/self/fd/0"), original).err();
    let error = error.map(|error| format!("{error:#}")).unwrap_or_default();
    write!(std::io::stderr(), "{VERDICT}{error}{VERDICT}")
}

/// Whether `file` would load if it stood at `place`.
pub fn try_at(file: &Path, place: &Path) -> Result<()> {
    try_in_child(&Image::read(file, place)?)
}

pub(super) fn try_in_child(image: &Image) -> Result<()> {
    let mut output = File::from(memfd_create("probe", MemfdFlags::CLOEXEC)?);
    let mut child = Command::new(own_program())
        .args([Path::new(COMMAND), &image.original])
        .stdin(image.file.try_clone()?)
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?)
        .spawn()
        .context("cannot start a process to try it in")?;
    let start = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if start.elapsed() > PATIENCE {
            child.kill()?;
            child.wait()?;
            bail!("it was still loading after {} seconds", PATIENCE.as_secs());
        }
        std::thread::sleep(start.elapsed() / 16);
    };
    let mut bytes = Vec::new();
    output.rewind()?;
    output.read_to_end(&mut bytes)?;
    let output = String::from_utf8_lossy(&bytes);
    match output.split(VERDICT).nth(1) {
        Some("") => Ok(()),
        Some(error) => bail!("{error}"),
        None => match output.lines().rfind(|line| !line.trim().is_empty()) {
            Some(last_words) => bail!("it crashed while loading ({status}): {last_words}"),
            None => bail!("it crashed while loading ({status})"),
        },
    }
}

/// This program, even if its file has since been replaced.
pub fn own_program() -> PathBuf {
    std::env::current_exe().ok().filter(|it| it.exists()).unwrap_or("/proc/self/exe".into())
}
