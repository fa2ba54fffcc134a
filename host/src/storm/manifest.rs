//! What a packaged binary is told about its topology.

use std::collections::BTreeMap;
use std::path::PathBuf;

use gale_plugin_api::{Guarantee, Period, TaskInfo};
use serde::{Deserialize, Serialize};

use crate::loader::Library;
use crate::plan::Plan;

/// Its name, beside the binary.
pub const FILE: &str = "gale.json";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub checkpoint_interval: Period,
    pub dead_letters: Option<PathBuf>,
    pub components: BTreeMap<String, Packaged>,
}

#[derive(Serialize, Deserialize)]
pub struct Packaged {
    pub plugin: String,
    /// The plugin's file, unless it is linked.
    pub library: Option<PathBuf>,
    pub entry: String,
    /// All but the task ids, which are Storm's to give.
    pub info: TaskInfo,
}

/// Where a plugin's file is, from the binary.
pub fn library_path(library: &Library) -> Option<PathBuf> {
    library.path.as_ref().map(|_| format!("plugins/{}.so", library.name).into())
}

/// The tick period for Storm, which counts in whole seconds. A task times any other itself.
pub fn storm_tick(tick: Option<Period>) -> Option<u64> {
    tick.filter(|tick| tick.0.subsec_nanos() == 0).map(|tick| tick.0.as_secs())
}

impl From<&Plan> for Manifest {
    fn from(plan: &Plan) -> Self {
        let components = plan.components.iter().enumerate().map(|(index, component)| {
            let mut info = plan.task_info(index, 0, 0);
            (info.guarantee, info.durable) = (info.guarantee.min(Guarantee::AtLeastOnce), false);
            let packaged = Packaged {
                plugin: component.library.name.clone(),
                library: library_path(&component.library),
                entry: component.entry.clone(),
                info,
            };
            (component.name.clone(), packaged)
        });
        Self {
            checkpoint_interval: Period(plan.settings.checkpoint_interval),
            dead_letters: plan.settings.dead_letters.clone(),
            components: components.collect(),
        }
    }
}
