//! The trait of a custom stream grouping.

use crate::{Context, Result, Tuple};

/// Chooses the tasks that get each tuple. A topology names it as `grouping = "plugin.name"`, and
/// each sending task has its own instance.
///
/// ```
/// # use gale_plugin_api::{Grouping, Receivers, prelude::*};
/// struct ByLength;
///
/// impl Grouping for ByLength {
///     fn prepare(_: &mut Context<'_>) -> Result<Self> {
///         Ok(Self)
///     }
///
///     fn choose(&mut self, tuple: Tuple<'_>, to: &mut Receivers<'_>) -> Result {
///         to.send(tuple.text(0)?.len() % to.count());
///         Ok(())
///     }
/// }
/// ```
pub trait Grouping: Sized + Send + 'static {
    /// Makes an instance. The context is the receiving bolt's, with only this one input; the input's
    /// `fields` are the tuple's [key](Tuple::key).
    fn prepare(context: &mut Context<'_>) -> Result<Self>;

    /// Sends the tuple to any number of tasks. An error ends the run.
    fn choose(&mut self, tuple: Tuple<'_>, to: &mut Receivers<'_>) -> Result;
}

/// The receiving bolt's tasks.
pub struct Receivers<'a> {
    pub(crate) count: usize,
    pub(crate) row: u32,
    pub(crate) deliveries: &'a mut Vec<u8>,
}

impl Receivers<'_> {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Sends the tuple to the task with this index.
    pub fn send(&mut self, index: usize) {
        self.deliveries.extend(self.row.to_le_bytes());
        self.deliveries.extend(u32::try_from(index).unwrap_or(u32::MAX).to_le_bytes());
    }
}
