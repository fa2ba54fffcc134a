//! The smallest topology: one spout, and one bolt that prints.

use std::time::Duration;

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Delivery, print_line};
use schemars::JsonSchema;
use serde::Deserialize;

export! {
    /// Emits a random `number` below 100 and the `date`, at an interval, without end.
    spout random: Random,
    /// Prints each `number` and `date` on standard output.
    bolt print: Print,
}

#[derive(Deserialize, JsonSchema)]
struct RandomConfig {
    /// The time between two numbers.
    #[serde(default = "one_second")]
    interval: Period,
}

fn one_second() -> Period {
    Period(Duration::from_secs(1))
}

struct Random {
    interval: Duration,
}

impl Spout for Random {
    type Config = RandomConfig;

    fn declare(_: &RandomConfig) -> Result<Spec> {
        Ok(Spec::emits(["number", "date"]).stateless())
    }

    fn open(config: RandomConfig, _: &mut Context) -> Result<Self> {
        Ok(Random { interval: config.interval.0 })
    }

    fn next_tuple(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        out.emit((fastrand::i64(0..100), out.now()));
        Ok(Next::Idle(self.interval))
    }
}

struct Print;

impl Bolt for Print {
    type Config = NoConfig;

    fn declare(_: &NoConfig, inputs: &Inputs) -> Result<Spec> {
        inputs.expect(["number", "date"])?;
        Ok(Spec::sink().stateless().delivery(Delivery::Printed))
    }

    fn prepare(_: NoConfig, _: &mut Context) -> Result<Self> {
        Ok(Print)
    }

    fn execute(&mut self, tuple: Tuple, _: &mut Output) -> Result {
        print_line(format_args!("{}\t{}", tuple.int("number")?, tuple.timestamp("date")?))
    }
}

#[cfg(test)]
mod tests {
    use gale_plugin_api::testing::*;

    use super::*;

    #[test]
    fn emits_a_number_below_100_at_each_interval() -> Result {
        let mut random = TestSpout::of::<Random>().config(json!({ "interval": "2s" })).open()?;
        let tuples = random.take(500)?;
        assert!(tuples.iter().all(|tuple| matches!(tuple[0], Value::Int(0..100))));
        let dates: Vec<_> = (0..500).map(|step| Timestamp::from_millis(step * 2000)).collect();
        assert_eq!(tuples.column(1), dates);
        Ok(())
    }

    #[test]
    fn an_input_with_no_date_is_refused_before_anything_runs() {
        let error = TestBolt::of::<Print>().input(["number"]).declare().unwrap_err();
        assert!(error.to_string().contains("no field `date`"), "{error}");
    }
}
