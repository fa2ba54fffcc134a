//! Lets through one tuple of each key in a while.

use std::time::Duration;

use gale_plugin_api::EventTime;
use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

/// How long a silent source holds up the forgetting of keys.
const IDLE: Duration = Duration::from_secs(10);

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The fields that make tuples alike. With none, all are.
    #[serde(default)]
    by: Vec<String>,
    /// How long after a tuple has passed those like it are dropped. They do not prolong that time.
    within: Period,
    /// The field with each tuple's time, as a timestamp or milliseconds since 1970. By default, it
    /// goes by arrival time.
    time: Option<String>,
}

pub struct Dedupe {
    within: Duration,
    time: Option<Field>,
    /// The times of each key's tuples that passed, in order. By event time, one may be out of order.
    passed: Keyed<Vec<Timestamp>>,
    /// Times before this no longer matter.
    horizon: Timestamp,
    next_sweep: Timestamp,
}

impl Bolt for Dedupe {
    type Config = Config;

    fn declare(config: &Config, inputs: &Inputs) -> Result<Spec> {
        inputs.require("by", &config.by)?;
        inputs.require("time", &config.time)?;
        if config.within.0.is_zero() {
            return Err(Error::config("within", "it must be more than 0"));
        }
        let spec = Spec::emits(inputs.fields()?).keyed_by(&config.by).managed();
        Ok(match &config.time {
            None => spec,
            Some(time) => spec.event_time([time], Duration::ZERO, IDLE).state_shape(time),
        })
    }

    fn prepare(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let (within, passed) = (config.within.0, context.keyed_state("passed")?);
        let time = config.time.map(|time| context.field(&time)).transpose()?;
        let passed = if time.is_none() { passed.expire_after(within) } else { passed };
        Ok(Self { within, time, passed, horizon: Timestamp::MIN, next_sweep: Timestamp::MIN })
    }

    #[inline]
    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output<'_>) -> Result {
        let time = self.time.as_ref().map_or(Ok(out.now()), |field| tuple.timestamp(field))?;
        let passed = self.passed.get(tuple.key()).map_or(&[][..], Vec::as_slice);
        let position = passed.partition_point(|&other| other <= time - self.within);
        if passed.get(position).is_none_or(|&other| other >= time + self.within) {
            out.emit(tuple);
            let passed = self.passed.entry(tuple.key());
            passed.insert(position, time);
            let horizon = if self.time.is_some() { self.horizon.min(time) } else { time };
            passed.drain(..passed.partition_point(|&other| other < horizon));
        }
        Ok(())
    }

    /// Remembers twice as long as it must, for tuples that are out of order.
    fn advance(&mut self, EventTime { time, .. }: EventTime, _: &mut Output<'_>) -> Result {
        self.horizon = time - self.within.saturating_mul(2);
        if time >= self.next_sweep {
            self.next_sweep = time + self.within;
            self.passed.retain(|_, passed| passed.last().is_some_and(|last| *last >= self.horizon));
        }
        Ok(())
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        vec![&mut self.passed]
    }
}
