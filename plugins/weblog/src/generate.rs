//! A spout that makes up a log.

use std::time::Duration;

use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

const SITES: [&str; 3] = ["www.example.com", "shop.example.com", "docs.example.org"];

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// How many lines each task makes.
    lines: u64,
    /// The same seed gives the same log.
    #[serde(default)]
    seed: u64,
}

pub struct Generate {
    left: u64,
    time: Timestamp,
    random: fastrand::Rng,
}

impl Spout for Generate {
    type Config = Config;

    fn declare(_: &Config) -> Result<Spec> {
        Ok(Spec::emits(["line"]))
    }

    fn open(config: Config, context: &mut Context) -> Result<Self> {
        let random = fastrand::Rng::with_seed(config.seed.wrapping_add(context.task_index as u64));
        Ok(Generate { left: config.lines, time: "2026-01-05T08:00:00Z".parse()?, random })
    }

    fn next_tuple(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        if self.left == 0 {
            return Ok(Next::Done);
        }
        self.left -= 1;
        self.time = self.time + Duration::from_secs(self.random.u64(..30));
        let site = SITES[self.random.usize(..SITES.len())];
        let visitor = self.random.u64(1..=40);
        let session = match self.random.u8(..5) {
            0 => String::new(),
            _ => format!("{:016x}", fastrand::Rng::with_seed(visitor).u64(..)),
        };
        out.emit(format!("{site}\t{session}\t{}\t192.0.2.{visitor}", self.time));
        Ok(Next::Ready)
    }
}

#[cfg(test)]
mod tests {
    use gale_plugin_api::testing::*;

    use super::*;
    use crate::pageviews::Views;

    #[test]
    fn a_seed_fixes_a_log_that_the_bolts_can_read() -> Result {
        let log = |seed: u64| {
            let config = json!({ "lines": 50, "seed": seed });
            TestSpout::of::<Generate>().config(config).open()?.take_all()
        };
        assert_eq!(log(1)?, log(1)?);
        assert_ne!(log(1)?, log(2)?);

        let mut views = TestBolt::of::<Views>().input(["line"]).open()?;
        views.send_all(log(1)?)?;
        assert_eq!(views.emitted().len(), 50);
        Ok(())
    }
}
