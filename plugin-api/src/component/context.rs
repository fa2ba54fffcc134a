//! What a component is handed when it opens.

use std::ops::{Deref, Range};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::glue::Link;
use crate::state::{Scope, Sections};
use crate::{
    Counter, Emitter, Error, Field, Fields, Gauge, Keyed, Memory, Partition, Positions, Result,
    Stored, Stream, TaskInfo, TaskState, Waker,
};

/// The config of a component that has no options.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct NoConfig {}

/// A task's view of its topology. It dereferences to the plain facts in [`TaskInfo`].
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// fn prepare(context: &mut Context) -> Result<(Field, Option<String>)> {
///     log::info!("task {} of {}", context.task_index + 1, context.task_count);
///     Ok((context.field("path")?, context.setting("site")?))
/// }
/// ```
pub struct Context<'a> {
    pub(crate) link: &'a Arc<Link>,
    pub(crate) saved: &'a [u8],
    /// The names of the state opened so far.
    pub(crate) opened: Vec<String>,
}

impl Deref for Context<'_> {
    type Target = TaskInfo;

    fn deref(&self) -> &TaskInfo {
        &self.link.info
    }
}

impl<'a> Context<'a> {
    /// Finds a field in every input, once.
    pub fn field(&self, name: &str) -> Result<Field> {
        self.inputs.iter().map(|input| input.position(name)).collect::<Result<_>>().map(Field::at)
    }

    /// Finds several fields in every input, once.
    pub fn fields(&self, names: &[impl AsRef<str>]) -> Result<Fields> {
        let positions =
            |input: &crate::Input| names.iter().map(|name| input.position(name.as_ref())).collect();
        self.inputs.iter().map(positions).collect::<Result<_>>().map(Fields)
    }

    /// Finds one of the component's streams, once.
    pub fn stream(&self, name: &str) -> Result<Stream> {
        self.link.stream(name).map(Stream)
    }

    /// Whether any bolt reads this stream.
    pub fn has_subscribers(&self, stream: &str) -> bool {
        self.streams.iter().any(|known| known.name == stream && !known.subscribers.is_empty())
    }

    /// The ids of a component's tasks, or none if there is no such component.
    pub fn tasks_of(&self, component: &str) -> Range<u32> {
        let found = self.components.iter().find(|known| known.name == component);
        found.map_or(0..0, |known| known.tasks.clone())
    }

    /// A key of the topology's `[config]` table.
    pub fn setting<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let value = self.topology_config.get(key).map(T::deserialize).transpose();
        value.map_err(|error| Error::fatal(format_args!("`{key}` under [config]: {error}")))
    }

    /// A handle for emitting from other threads.
    pub fn emitter(&self) -> Emitter {
        Emitter(self.link.clone())
    }

    /// A handle with which another thread can ask for a call.
    pub fn waker(&self) -> Waker {
        Waker(self.link.clone())
    }

    /// Announces a partition of a spout's input.
    pub fn partition(&self) -> Partition {
        Partition::new(self.link.clone())
    }

    /// Declares a counter.
    pub fn counter(&self, name: &str) -> Counter {
        Counter(self.link.metric(name, false))
    }

    /// Declares a gauge.
    pub fn gauge(&self, name: &str) -> Gauge {
        Gauge(self.link.metric(name, true))
    }

    /// Opens a map that follows its keys from task to task. The bolt must declare a
    /// [key](crate::Spec::keyed_by).
    pub fn keyed_state<V: Stored>(&mut self, name: &str) -> Result<Keyed<V>> {
        if self.spec.key.is_empty() {
            return Err(Error::fatal(format_args!("keyed state `{name}` needs `Spec::keyed_by`")));
        }
        self.open(name, Scope::Keyed)
    }

    /// Opens a spout's places in its input. Every task sees what every task saved.
    pub fn positions<V: Stored>(&mut self, name: &str) -> Result<Positions<V>> {
        self.open(name, Scope::Shared).map(Positions::new)
    }

    /// Opens one value for this task. With fewer tasks than before, `merge` takes in the values of
    /// those that are gone.
    pub fn task_state<V: Stored + Default>(
        &mut self,
        name: &str,
        merge: impl FnMut(&mut V, V),
    ) -> Result<TaskState<V>> {
        Ok(TaskState::new(self.open(name, Scope::Task)?, self.task_index, merge))
    }

    fn open<V: Stored>(&mut self, name: &str, scope: Scope) -> Result<Keyed<V>> {
        if self.spec.memory != Memory::Managed {
            return Err(Error::fatal(format_args!("state `{name}` needs `Spec::managed`")));
        }
        if self.opened.iter().any(|known| known == name) {
            return Err(Error::fatal(format_args!("state `{name}` is opened twice")));
        }
        self.opened.push(name.into());
        let mut state = Keyed::new(name, scope, self.link.clone());
        for section in Sections::new(self.saved) {
            let section = section?;
            if section.name == name {
                state.restore(section).map_err(|error| {
                    Error::fatal(format_args!("cannot read the saved state `{name}`: {error}"))
                })?;
            }
        }
        Ok(state)
    }
}
