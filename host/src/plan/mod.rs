//! A checked topology: all that the runtime needs, with every name resolved.

mod component;
pub mod guarantee;
mod settings;

use std::time::Duration;

use gale_plugin_api::hosting::{ComponentTasks, StreamInfo, Subscriber};
use gale_plugin_api::{Guarantee, Memory, Period, Spec, TaskInfo};

pub use component::{Component, Edge, Grouping};
pub use settings::Settings;

/// The most tasks in a topology.
pub const MAX_TASKS: usize = 4000;
/// The most pairs of a sending and a receiving task. Each takes about 2 KiB.
pub const MAX_LINKS: usize = 300_000;
/// The most threads in a topology.
pub const MAX_THREADS: usize = 1024;

/// A topology that is ready to run.
#[derive(Clone)]
pub struct Plan {
    /// The topology's name.
    pub name: String,
    /// Its `[settings]`.
    pub settings: Settings,
    /// Its `[config]`.
    pub config: serde_json::Map<String, serde_json::Value>,
    /// Its components, each after all that it reads from.
    pub components: Vec<Component>,
    /// The guarantee in force.
    pub guarantee: Guarantee,
    /// Whether checkpoints are kept on disk. Always so under exactly-once.
    pub durable: bool,
}

impl Plan {
    /// Whether the input of every spout ends.
    pub fn is_finite(&self) -> bool {
        self.components.iter().filter(|it| it.is_spout()).all(|it| it.spec.finite_input.is_some())
    }

    /// The inputs that read the component at this index, each with its bolt.
    pub fn readers_of(&self, component: usize) -> impl Iterator<Item = (&Component, &Edge)> {
        let edges =
            self.components.iter().flat_map(|bolt| bolt.edges.iter().map(move |edge| (bolt, edge)));
        edges.filter(move |(_, edge)| edge.from == component)
    }

    /// Whether no spout tells the outside world of an ack before its checkpoint, and this is a sink
    /// that dies only with the host, and that a reload can open anew once that no longer holds.
    fn may_write_behind(&self, sink: &Component) -> bool {
        let mut spouts = guarantee::covered(&self.components).filter(|it| it.is_spout());
        let is_safe = self.guarantee != Guarantee::AtLeastOnce
            || spouts.all(|it| it.rewinds() && !it.spec.shared);
        let Spec { streams, memory, .. } = &sink.spec;
        is_safe && streams.is_empty() && *memory == Memory::Stateless && !sink.isolate
    }

    /// The first bolt downstream of the component at this index that gathers results in its memory.
    fn state_fed_by(&self, component: usize) -> Option<&Component> {
        let mut fed = vec![false; self.components.len()];
        fed[component] = true;
        self.components.iter().enumerate().skip(component + 1).find_map(|(at, bolt)| {
            fed[at] = bolt.edges.iter().any(|edge| fed[edge.from]);
            (fed[at] && bolt.gathers_results()).then_some(bolt)
        })
    }

    /// The most that the lags add up to along a path to this component.
    fn upstream_lag(&self, component: usize) -> Duration {
        // Each bolt reads the clock for itself, and a later one must not get ahead by that.
        const MARGIN: Duration = Duration::from_secs(1);
        let mut behind = Vec::<Duration>::new();
        let upstream = |it: &Component, behind: &[Duration]| {
            it.edges.iter().map(|edge| behind[edge.from]).max().unwrap_or_default()
        };
        for it in &self.components[..component] {
            let own = it.spec.event_time.as_ref().map(|time| time.lag.0.saturating_add(MARGIN));
            behind.push(upstream(it, &behind).saturating_add(own.unwrap_or_default()));
        }
        upstream(&self.components[component], &behind)
    }

    /// What the task with this index, of the component at this index, is told when it opens.
    pub fn task_info(&self, component: usize, index: usize, run_id: u64) -> TaskInfo {
        let own = &self.components[component];
        let subscribers = |stream| {
            let readers = self.readers_of(component).filter(|(_, edge)| edge.stream == stream);
            let subscriber = |(bolt, edge): (&Component, &Edge)| Subscriber {
                component: bolt.name.clone(),
                grouping: edge.input.grouping.clone(),
                grouped_by: edge.input.grouped_by.clone(),
            };
            readers.map(subscriber).collect()
        };
        let mut info = TaskInfo::default();
        info.topology = self.name.clone();
        info.topology_config = self.config.clone();
        info.component = own.name.clone();
        info.config = own.config.clone();
        info.spec = own.spec.clone();
        info.task_id = own.tasks.start + index as u32;
        info.task_index = index;
        info.task_count = own.tasks.len();
        info.inputs.0 = own.edges.iter().map(|edge| edge.input.clone()).collect();
        info.streams = (own.spec.streams.iter().enumerate())
            .map(|(at, stream)| StreamInfo {
                name: stream.name.clone(),
                subscribers: subscribers(at),
            })
            .collect();
        info.components = (self.components.iter())
            .map(|it| ComponentTasks { name: it.name.clone(), tasks: it.tasks.clone() })
            .collect();
        info.function = own.function.as_ref().map(|function| function.name.clone());
        let is_covered = own.function.is_none();
        info.guarantee = if is_covered { self.guarantee } else { Guarantee::AtMostOnce };
        info.message_timeout = Period(self.settings.message_timeout);
        info.tick = own.tick.map(Period);
        info.max_attempts = if is_covered { self.settings.max_attempts } else { 1 };
        info.feeds_state = self.state_fed_by(component).map(|bolt| bolt.name.clone());
        info.may_write_behind = is_covered && self.may_write_behind(own);
        info.upstream_lag = Period(self.upstream_lag(component));
        info.run_id = run_id;
        info.durable = self.durable && is_covered;
        info.finite = self.is_finite();
        info
    }
}

/// Which of `tasks` tasks gets a key with this [hash](gale_plugin_api::Row::hash).
#[inline]
pub fn task_for(hash: u64, tasks: usize) -> usize {
    (((hash >> 32) * tasks as u64) >> 32) as usize
}

#[cfg(test)]
mod tests {
    use gale_plugin_api::{RowBuf, Value};

    use super::*;

    #[test]
    fn keys_that_follow_a_pattern_spread_evenly() {
        const KEYS: i64 = 3000;
        let strides = [1, 2, 10, 256, 1000, 1 << 20, 60_000_000, 1 << 40];
        let mut patterns: Vec<Box<dyn Fn(i64) -> Vec<Value>>> = vec![
            Box::new(|n| vec![(n as f64).into()]),
            Box::new(|n| vec![format!("{n}").into()]),
            Box::new(|n| vec![format!("customer{n:07}").into()]),
            Box::new(|n| vec![format!("a name too long for a cell {n}").into()]),
            Box::new(|n| vec![(n / 50).into(), (n % 50).into()]),
            Box::new(|n| vec![n.into(), n.into()]),
        ];
        for stride in strides {
            patterns.push(Box::new(move |n| vec![(n * stride).into()]));
        }
        for (number, pattern) in patterns.iter().enumerate() {
            for tasks in [2, 3, 8, 12] {
                let mut shares = vec![0; tasks];
                for key in (0..KEYS).map(pattern) {
                    let fields = Vec::from_iter(0..key.len());
                    shares[task_for(RowBuf::of(key).rows().row(0).hash(&fields), tasks)] += 1;
                }
                let most = shares.iter().max().unwrap() * tasks as i64;
                assert!(most < KEYS * 5 / 4, "pattern {number}: {shares:?}");
            }
        }
    }
}
