//! Adds tuples up before the shuffle, so that fewer cross it.
//!
//! It emits the key, the fields that the aggregates read, and [`TOTALS`]. Either those fields are
//! null and the last holds the totals of many tuples, or the last is null and the row is one tuple.

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Fields, KeyMap};
use indexmap::IndexSet;

use super::{Aggregator, Config, Totals};

pub const TOTALS: &str = "combined totals";

/// It empties itself at this many keys.
const MAX_KEYS: usize = 1 << 16;
/// Totals cost about as much to send as this many tuples.
const WORTHWHILE: usize = 4;
/// After combining was not worthwhile, it passes on this many times as many tuples as they are.
const RESPITE: usize = 64;

pub struct Combiner {
    aggregator: Aggregator,
    key: Fields,
    passed_on: Fields,
    /// One for each field that is passed on, but for the key's.
    nulls: Vec<ValueRef<'static>>,
    totals: KeyMap<Totals>,
    /// The tuples in `totals`.
    tuples: usize,
    /// The tuples still to pass on uncombined.
    respite: usize,
}

fn passed_on(config: &Config) -> Vec<&str> {
    let fields = config.by.iter().chain(config.aggregates.fields());
    fields.map(String::as_str).collect::<IndexSet<_>>().into_iter().collect()
}

impl Combiner {
    fn empty(&mut self, out: &mut Output<'_>) -> Result {
        let mut encoded = Vec::new();
        for (key, totals) in self.totals.iter() {
            encoded.clear();
            rmp_serde::encode::write(&mut encoded, totals)?;
            out.emit((key, &self.nulls, &encoded));
        }
        if self.tuples < WORTHWHILE * self.totals.len() {
            self.respite = RESPITE * self.tuples;
        }
        self.totals.clear();
        self.tuples = 0;
        Ok(())
    }
}

impl Bolt for Combiner {
    type Config = Config;

    fn declare(config: &Config, inputs: &Inputs) -> Result<Spec> {
        inputs.require("by", &config.by)?;
        inputs.require("aggregates", config.aggregates.fields())?;
        Ok(Spec::emits(passed_on(config).into_iter().chain([TOTALS])).stateless())
    }

    fn prepare(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let fields = passed_on(&config);
        Ok(Self {
            aggregator: Aggregator::new(&config.aggregates, context)?,
            key: context.fields(&config.by)?,
            passed_on: context.fields(&fields)?,
            nulls: vec![ValueRef::Null; fields.len().saturating_sub(config.by.len())],
            totals: KeyMap::new(),
            tuples: 0,
            respite: 0,
        })
    }

    #[inline]
    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output<'_>) -> Result {
        self.aggregator.check(tuple)?;
        if self.respite > 0 {
            self.respite -= 1;
            out.emit((tuple.select(&self.passed_on), ValueRef::Null));
        } else {
            self.aggregator.add(tuple, self.totals.entry(tuple.select(&self.key)));
            self.tuples += 1;
        }
        Ok(())
    }

    fn before_ack(&mut self, out: &mut Output<'_>) -> Result {
        if self.totals.len() < MAX_KEYS { Ok(()) } else { self.empty(out) }
    }

    fn before_marker(&mut self, out: &mut Output<'_>) -> Result {
        self.empty(out)
    }

    fn end(&mut self, _: End, out: &mut Output<'_>) -> Result {
        self.empty(out)
    }
}
