//! Aggregates over windows.

use gale_plugin_api::prelude::*;
use gale_plugin_api::window::{Window, Windowing};

use super::{Job, key_and_times};
use crate::aggregate::{Aggregates, Aggregator, Totals};

super::options::config_with_windows! {
    /// The fields to group by. With none, one window holds all tuples.
    #[serde(default)]
    by: Vec<String>,
    /// The fields to emit after `end`, each as `name = "function(field)"`. The functions are `count`,
    /// `sum`, `min`, `max`, `mean` and `distinct`, and pass over nulls. A bare `"count"` counts
    /// tuples. By default, `{ count = "count" }`.
    #[serde(default)]
    aggregates: Aggregates,
}

pub struct Summary(Aggregator);

impl Job for Summary {
    type Config = Config;
    type Memory = Totals;

    fn declare(config: &Config, inputs: &Inputs) -> Result<(Spec, Windowing)> {
        inputs.require("by", &config.by)?;
        let spec = config.aggregates.declare(&key_and_times(&config.by), inputs)?;
        Ok((spec.keyed_by(&config.by), config.windowing(inputs)?))
    }

    fn prepare(config: Config, context: &Context<'_>) -> Result<Self> {
        Aggregator::new(&config.aggregates, context).map(Self)
    }

    #[inline]
    fn check(&self, tuple: Tuple<'_>) -> Result {
        self.0.check(tuple)
    }

    #[inline]
    fn add(&self, tuple: Tuple<'_>, totals: &mut Totals) {
        self.0.add(tuple, totals);
    }

    fn fire(&self, window: Window<'_, Totals>, out: &mut Output<'_>) {
        out.emit((window.key, window.start, window.end, self.0.results(&window.value)));
    }
}
