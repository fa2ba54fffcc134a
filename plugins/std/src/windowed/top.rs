//! The highest-ranking values in each window.

use gale_plugin_api::prelude::*;
use gale_plugin_api::window::{Window, Windowing};
use gale_plugin_api::{Fields, KeyMap, KeyRef};

use super::{Job, key_and_times};
use crate::aggregate::{Aggregates, Aggregator, Totals};

super::options::config_with_windows! {
    /// The fields whose values are ranked, such as `["word"]`.
    of: Vec<String>,
    /// How many to emit for each window. By default, 10.
    n: Option<std::num::NonZeroUsize>,
    /// The fields for whose values there are separate rankings. With none, there is one.
    #[serde(default)]
    by: Vec<String>,
    /// What to work out for each value, as in `window`. The highest in the first of them ranks
    /// first, and ties go by value. By default, `{ count = "count" }`.
    #[serde(default)]
    aggregates: Aggregates,
}

pub struct Top {
    aggregator: Aggregator,
    of: Fields,
    n: usize,
}

impl Job for Top {
    type Config = Config;
    type Memory = KeyMap<Totals>;

    fn declare(config: &Config, inputs: &Inputs) -> Result<(Spec, Windowing)> {
        inputs.require("by", &config.by)?;
        inputs.require("of", &config.of)?;
        if config.of.is_empty() {
            return Err(Error::config("of", "it needs a field to rank"));
        }
        let mut leading = key_and_times(&config.by);
        leading.extend(["rank"].into_iter().chain(config.of.iter().map(String::as_str)));
        let spec = config.aggregates.declare(&leading, inputs)?;
        if spec.streams[0].fields.len() == leading.len() {
            return Err(Error::config("aggregates", "it needs one to rank by"));
        }
        let shape = format!("{} of each {}", spec.state_shape, config.of.join(", "));
        Ok((spec.state_shape(shape).keyed_by(&config.by), config.windowing(inputs)?))
    }

    fn prepare(config: Config, context: &Context<'_>) -> Result<Self> {
        let aggregator = Aggregator::new(&config.aggregates, context)?;
        Ok(Self {
            aggregator,
            of: context.fields(&config.of)?,
            n: config.n.map_or(10, usize::from),
        })
    }

    #[inline]
    fn check(&self, tuple: Tuple<'_>) -> Result {
        self.aggregator.check(tuple)
    }

    #[inline]
    fn add(&self, tuple: Tuple<'_>, totals: &mut KeyMap<Totals>) {
        self.aggregator.add(tuple, totals.entry(tuple.select(&self.of)));
    }

    fn fire(&self, window: Window<'_, KeyMap<Totals>>, out: &mut Output<'_>) {
        let score = |totals| self.aggregator.results(totals).get(0);
        let mut ranking: Vec<_> = window.value.iter().map(|it| (score(it.1), it.0, it.1)).collect();
        type Entry<'a> = (ValueRef<'a>, KeyRef<'a>, &'a Totals);
        let order = |a: &Entry<'_>, b: &Entry<'_>| b.0.compare(a.0).then_with(|| a.1.compare(b.1));
        if ranking.len() > self.n {
            ranking.select_nth_unstable_by(self.n, order);
            ranking.truncate(self.n);
        }
        ranking.sort_unstable_by(order);
        for (rank, (_, value, totals)) in (1_u64..).zip(ranking) {
            let results = self.aggregator.results(totals);
            out.emit((window.key, window.start, window.end, rank, value, results));
        }
    }
}
