//! Reloads when the topology file, a library or a plugin's source is saved.
//!
//! The files' directories are watched, since editors and linkers replace a file rather than write
//! to it. An event is only a reason to look: what counts is whether a file is no longer the same.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use super::Control;
use crate::topology::{self, Source};

/// How long the files must stay as they are before they are loaded.
const SETTLING: Duration = Duration::from_millis(100);

/// Each file's inode, size and time of last change, if it exists.
type Stamps = BTreeMap<PathBuf, Option<(u64, u64, i64, i64)>>;

/// Watches from a thread of its own, which sleeps until a file is saved.
pub fn watch(control: &Arc<Control>) -> Result<()> {
    let source = Source { text: None, ..control.planner.lock().source().clone() };
    let events = inotify::init(CreateFlags::CLOEXEC).context("cannot watch files")?;
    let (mut loaded, control) = (subscribe(&events, &source), control.clone());
    thread::Builder::new().name("watch".into()).spawn(move || {
        while matches!(rustix::io::read(&events, &mut [0; 16 << 10]), Ok(_) | Err(INTERRUPTED)) {
            thread::sleep(SETTLING);
            let mut now = subscribe(&events, &source);
            if now == loaded {
                continue;
            }
            while {
                thread::sleep(SETTLING);
                std::mem::replace(&mut now, subscribe(&events, &source)) != now
            } {}
            _ = control.reload(false);
            // A build may have found new sources. What was saved during it still counts as changed.
            loaded = subscribe(&events, &source);
            loaded.iter_mut().for_each(|(file, stamp)| *stamp = *now.get(file).unwrap_or(stamp));
        }
    })?;
    Ok(())
}

const INTERRUPTED: rustix::io::Errno = rustix::io::Errno::INTR;

/// Watches the files that matter now, and returns how they are.
fn subscribe(events: &OwnedFd, source: &Source) -> Stamps {
    let saved = WatchFlags::CLOSE_WRITE | WatchFlags::MOVED_TO | WatchFlags::CREATE;
    let stamp = |file: PathBuf| {
        // A link can be replaced, and so can the file that it leads to.
        for path in [std::path::absolute(&file), file.canonicalize()].into_iter().flatten() {
            let nearest = path.ancestors().skip(1).find(|directory| directory.is_dir());
            if let Some(Err(error)) = nearest.map(|it| inotify::add_watch(events, it, saved)) {
                log::warn!("cannot watch {}: {error}", path.display());
            }
        }
        let found = file.metadata().ok();
        (file, found.map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec())))
    };
    topology::watched_files(source).into_iter().map(stamp).collect()
}
