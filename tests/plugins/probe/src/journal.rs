//! One file for all tasks, so that its order is the order in which things happened.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex};

use gale_plugin_api::prelude::*;

#[derive(Clone)]
pub struct Journal {
    file: Arc<File>,
    task: String,
}

impl Journal {
    pub fn open(context: &Context) -> Result<Self> {
        let file = File::options().create(true).append(true).open("journal")?;
        Ok(Self {
            file: file.into(),
            task: format!("{} {}", context.component, context.task_index),
        })
    }

    pub fn note(&self, event: impl Display) -> Result {
        Ok((&*self.file).write_all(format!("{} {event}\n", self.task).as_bytes())?)
    }
}

/// How often this was asked before. It outlives instances, so a rollback does not reset it.
pub fn times_seen(what: String) -> u32 {
    static SEEN: Mutex<BTreeMap<String, u32>> = Mutex::new(BTreeMap::new());
    *SEEN.lock().unwrap().entry(what).and_modify(|times| *times += 1).or_default()
}
