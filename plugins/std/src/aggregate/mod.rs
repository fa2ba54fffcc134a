//! Counts, sums, extremes, means and distinct counts by key.

mod combiner;
mod functions;
mod totals;

use gale_plugin_api::prelude::*;
use gale_plugin_api::window::{Accumulator, Accumulators};
use gale_plugin_api::{Key, KeyMap, KeyRef};
use schemars::JsonSchema;
use serde::Deserialize;

pub use combiner::Combiner;
use functions::Function;
pub use functions::{Aggregates, Aggregator};
pub use totals::Totals;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The fields to group by. With none, all tuples are one group.
    #[serde(default)]
    by: Vec<String>,
    /// The fields to emit after the key's, each as `name = "function(field)"`. The functions are
    /// `count`, `sum`, `min`, `max`, `mean` and `distinct`, and pass over nulls. A bare `"count"`
    /// counts tuples. By default, `{ count = "count" }`.
    #[serde(default)]
    aggregates: Aggregates,
    /// When to emit, and over what. By default, `final`. Each task emits sorted by key. In a
    /// function it is always `batch`, and each request is one.
    #[serde(default)]
    emit: When,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum When {
    /// Over all tuples, at the end of the input or at a stop.
    #[default]
    Final,
    /// Over all tuples so far, after each batch, for the keys that it held.
    Running,
    /// Over each batch by itself.
    Batch,
}

pub struct Aggregate {
    aggregator: Aggregator,
    when: When,
    all: Accumulators<Totals>,
    /// Unless `when` is final, the batch so far.
    batch: KeyMap<Totals>,
    /// Where a combiner puts its totals.
    combined: Option<Field>,
    /// With no key, the first task has the one group, which is worth emitting even if it is empty.
    groups_all: bool,
    /// In a function, each batch is a request, and so a whole input.
    in_function: bool,
    /// The aggregates' names.
    names: Vec<String>,
}

impl Aggregate {
    #[inline(always)]
    fn update(&mut self, tuple: Tuple<'_>, update: impl FnOnce(&Aggregator, &mut Totals)) {
        let totals = match self.when {
            When::Final => self.all.entry(tuple.key()),
            When::Running | When::Batch => self.batch.entry(tuple.key()),
        };
        update(&self.aggregator, totals);
    }
}

impl Bolt for Aggregate {
    type Config = Config;

    fn declare(config: &Config, inputs: &Inputs) -> Result<Spec> {
        inputs.require("by", &config.by)?;
        let key: Vec<_> = config.by.iter().map(String::as_str).collect();
        let spec = config.aggregates.declare(&key, inputs)?.keyed_by(key).managed();
        // Distinct values must all cross the shuffle anyway.
        Ok(if config.aggregates.has_distinct() {
            spec
        } else {
            spec.combiner("aggregate_combiner")
        })
    }

    fn prepare(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let is_combined = context.inputs.iter().any(|input| input.combined);
        let in_function = context.function.is_some();
        Ok(Self {
            aggregator: Aggregator::new(&config.aggregates, context)?,
            when: if in_function { When::Batch } else { config.emit },
            all: Accumulators::open(context, "totals")?,
            batch: KeyMap::new(),
            combined: is_combined.then(|| context.field(combiner::TOTALS)).transpose()?,
            groups_all: config.by.is_empty() && context.task_index == 0,
            in_function,
            names: context.spec.streams[0].fields[config.by.len()..].to_vec(),
        })
    }

    #[inline]
    fn execute(&mut self, tuple: Tuple<'_>, _: &mut Output<'_>) -> Result {
        if let Some(field) = &self.combined
            && let ValueRef::Bytes(combined) = tuple.get(field)?
        {
            let combined = rmp_serde::from_slice(combined)?;
            self.update(tuple, |_, totals| totals.merge(&combined));
        } else {
            self.aggregator.check(tuple)?;
            self.update(tuple, |aggregator, totals| aggregator.add(tuple, totals));
        }
        Ok(())
    }

    fn finish_batch(&mut self, out: &mut Output<'_>) -> Result {
        if self.in_function && self.groups_all && self.batch.is_empty() {
            out.emit(self.aggregator.results(&Totals::default()));
        }
        for (key, mut totals) in self.batch.sorted() {
            if self.when == When::Running {
                self.all.entry(key).merge(totals);
                totals = self.all.get(key).unwrap_or(totals);
            }
            out.emit((key, self.aggregator.results(totals)));
        }
        self.batch.clear();
        Ok(())
    }

    fn end(&mut self, _: End, out: &mut Output<'_>) -> Result {
        if self.in_function {
            return Ok(());
        }
        // What came as the bolts upstream ended must go on before those downstream end.
        if self.when != When::Final {
            return self.finish_batch(out);
        }
        let mut keys: Vec<_> = self.all.keys().map(Key::new).collect();
        keys.sort_unstable_by(|a, b| a.as_ref().compare(b.as_ref()));
        if self.groups_all && keys.is_empty() {
            out.emit(self.aggregator.results(&Totals::default()));
        }
        for key in &keys {
            if let Some(totals) = self.all.get(key) {
                out.emit((key, self.aggregator.results(totals)));
            }
        }
        Ok(())
    }

    /// A map of the key's aggregates.
    fn look_up(&mut self, key: KeyRef<'_>) -> Result<Value> {
        let mut totals = Totals::default();
        self.all.merge_into(key, &mut totals);
        self.batch.get(key).into_iter().for_each(|batch| totals.merge(batch));
        if totals.tuples == 0 {
            return Ok(Value::Null);
        }
        let results = self.aggregator.results(&totals);
        let values = (0..self.names.len()).map(|column| results.get(column).into());
        Ok(Value::Map(self.names.iter().cloned().zip(values).collect()))
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        self.all.state()
    }
}
