//! Slows tuples down to a rate. It waits in `execute`, so back-pressure slows the spouts too.

use std::time::{Duration, Instant};

use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

/// A longer wait is left to the host, which can stop meanwhile and asks again within this time.
const MAX_SLEEP: Duration = Duration::from_secs(2);
/// How much lost time is made up for, since no sleep is exact.
const SLACK: Duration = Duration::from_millis(10);

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The most tuples to pass on in each `per`, evenly spaced. One task does the work.
    rate: f64,
    /// By default, `"1s"`.
    per: Option<Period>,
}

impl Config {
    fn interval(&self) -> Result<Duration> {
        let seconds = self.per.map_or(1.0, |per| per.0.as_secs_f64()) / self.rate;
        let interval = Duration::try_from_secs_f64(seconds).ok();
        interval
            .filter(|it| *it <= Duration::from_hours(24 * 366))
            .ok_or_else(|| Error::config("rate", "it must come to at least one tuple a year"))
    }
}

pub struct Throttle {
    interval: Duration,
    next_turn: Option<Instant>,
    /// While the spouts are stopped, what is already under way passes at once.
    is_active: bool,
}

impl Bolt for Throttle {
    type Config = Config;

    fn declare(config: &Config, inputs: &Inputs) -> Result<Spec> {
        config.interval()?;
        Ok(Spec::emits(inputs.fields()?).stateless().max_parallelism(1))
    }

    fn prepare(config: Config, _: &mut Context<'_>) -> Result<Self> {
        Ok(Self { interval: config.interval()?, next_turn: None, is_active: true })
    }

    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output<'_>) -> Result {
        if self.is_active {
            let now = Instant::now();
            let turn = self.next_turn.filter(|&turn| turn + SLACK >= now).unwrap_or(now);
            if turn - now > MAX_SLEEP {
                return Err(Error::wait("the next tuple's turn has not come"));
            }
            std::thread::sleep(turn - now);
            self.next_turn = Some(turn + self.interval);
        }
        out.emit(tuple);
        Ok(())
    }

    fn activate(&mut self) -> Result {
        self.is_active = true;
        Ok(())
    }

    fn deactivate(&mut self) -> Result {
        self.is_active = false;
        Ok(())
    }
}
