//! What a topology would say about the component under test.

use std::marker::PhantomData;
use std::time::Duration;

use crate::glue::{Component, Library, table};
use crate::hosting::{ComponentTasks, Plugin, Request, StreamInfo, Subscriber};
use crate::{Bolt, DEFAULT_STREAM, Input, Period, Result, Spec, Spout, TaskInfo, Timestamp};

/// A component that has not opened yet, from [`TestBolt::of`](super::TestBolt::of) and its like.
///
/// Unless told otherwise it is the only task, has an empty config, and is in a durable run whose
/// clock stands at the start of 1970.
#[must_use]
pub struct Setup<T> {
    pub(super) recipe: Recipe,
    kind: PhantomData<fn() -> T>,
}

impl<T> Clone for Setup<T> {
    fn clone(&self) -> Self {
        Self { recipe: self.recipe.clone(), kind: PhantomData }
    }
}

#[derive(Clone)]
pub(super) struct Recipe {
    pub plugin: Plugin,
    pub name: String,
    pub info: TaskInfo,
    pub clock: Timestamp,
    pub saved: Vec<u8>,
}

impl<T> Setup<T> {
    pub(super) fn new(plugin: Plugin, name: &str) -> Self {
        let info = TaskInfo {
            topology: "test".into(),
            component: name.into(),
            task_id: 1,
            task_count: 1,
            message_timeout: Period(Duration::from_secs(30)),
            max_attempts: 5,
            run_id: 1,
            durable: true,
            ..TaskInfo::default()
        };
        let (name, clock, saved) = (name.into(), Timestamp::default(), Vec::new());
        Self { recipe: Recipe { plugin, name, info, clock, saved }, kind: PhantomData }
    }

    /// Its `config` table, as a [`json!`](super::json) object.
    ///
    /// # Panics
    /// If `config` is not an object.
    #[track_caller]
    pub fn config(self, config: serde_json::Value) -> Self {
        let serde_json::Value::Object(table) = config else { panic!("a config is a JSON object") };
        self.with(|info| info.config = table)
    }

    /// A key of the topology's `[config]` table.
    pub fn setting(self, key: &str, value: impl Into<serde_json::Value>) -> Self {
        self.with(|info| _ = info.topology_config.insert(key.into(), value.into()))
    }

    /// Makes it the task with this index among `count`. Its id is one more than its index.
    pub fn task(self, index: usize, count: usize) -> Self {
        self.with(|info| {
            (info.task_index, info.task_count, info.task_id) = (index, count, index as u32 + 1);
        })
    }

    /// Changes anything else that the task is told, such as the guarantee.
    pub fn with(mut self, change: impl FnOnce(&mut TaskInfo)) -> Self {
        change(&mut self.recipe.info);
        self
    }

    /// Sets the clock.
    pub fn at(mut self, now: Timestamp) -> Self {
        self.recipe.clock = now;
        self
    }

    /// Adds what another instance [saved](super::TestTask::saved) to the state that it opens with.
    pub fn restore(mut self, saved: &[u8]) -> Self {
        self.recipe.saved.extend(saved);
        self
    }

    /// What it declares, or the error that `host check` would report.
    pub fn declare(&self) -> Result<Spec> {
        self.recipe.declare()
    }
}

impl Setup<super::TestBolt> {
    /// Adds an input with these fields, from a component called `source`.
    pub fn input(self, fields: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.input_from("source", DEFAULT_STREAM, fields)
    }

    /// Adds an input from this component and stream. Inputs are numbered from 0 as they are added.
    pub fn input_from(
        self,
        component: &str,
        stream: &str,
        fields: impl IntoIterator<Item: AsRef<str>>,
    ) -> Self {
        let (component, stream) = (component.into(), stream.into());
        let fields = fields.into_iter().map(|field| field.as_ref().to_owned()).collect();
        self.with(|info| {
            info.inputs.0.push(Input { component, stream, fields, ..Input::default() })
        })
    }
}

impl Recipe {
    fn declare(&self) -> Result<Spec> {
        let (config, inputs) = (self.info.config.clone(), self.info.inputs.clone());
        self.plugin.declare(&self.name, &Request { config, inputs })
    }

    /// Adds what the host works out from the spec, unless the test has said otherwise.
    pub fn complete(&mut self) -> Result {
        let spec = self.declare()?;
        let info = &mut self.info;
        for (index, input) in info.inputs.0.iter_mut().enumerate() {
            if input.grouping.is_empty() {
                input.grouped_by = spec.key_of(index).unwrap_or_default().to_vec();
                input.grouping = match spec.key_of(index) {
                    None => "shuffle".into(),
                    Some([]) => "global".into(),
                    Some(_) => "fields".into(),
                };
            }
        }
        if info.streams.is_empty() {
            info.streams.extend(spec.streams.iter().map(|stream| {
                let grouping = if stream.direct { "direct" } else { "shuffle" }.into();
                let reader = Subscriber { component: "test".into(), grouping, grouped_by: vec![] };
                StreamInfo { name: stream.name.clone(), subscribers: vec![reader] }
            }));
        }
        if info.components.is_empty() {
            let tasks = 1..info.task_count as u32 + 1;
            info.components.push(ComponentTasks { name: info.component.clone(), tasks });
        }
        info.tick = info.tick.or(spec.tick);
        info.spec = spec;
        Ok(())
    }
}

/// The name of the component in a library made for one type.
pub(super) const TESTED: &str = "tested";

pub(super) fn bolt_plugin<B: Bolt>() -> Plugin {
    struct Only<B>(PhantomData<B>);
    impl<B: Bolt> Library for Only<B> {
        const VERSION: &'static str = "";
        const MODULE: &'static str = module_path!();
        const COMPONENTS: &'static [Component] = &[Component::bolt::<B>(TESTED, &[])];
    }
    Plugin::linked(const { &table::<Only<B>>() })
}

pub(super) fn spout_plugin<S: Spout>() -> Plugin {
    struct Only<S>(PhantomData<S>);
    impl<S: Spout> Library for Only<S> {
        const VERSION: &'static str = "";
        const MODULE: &'static str = module_path!();
        const COMPONENTS: &'static [Component] = &[Component::spout::<S>(TESTED, &[])];
    }
    Plugin::linked(const { &table::<Only<S>>() })
}
