//! The two ends of the latency benchmark. Both must run in one process, since they share a clock.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

export! {
    /// Emits the time at which it emits, as `sent`, at a steady rate.
    spout clock: Clock,
    /// Prints the percentiles of the time since `sent` when the input ends, and emits the `count`.
    bolt stopwatch: Stopwatch,
}

/// The time since the first call.
fn now() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

#[derive(Deserialize, JsonSchema)]
struct Load {
    /// How many tuples to emit.
    count: u32,
    /// Tuples a second.
    rate: std::num::NonZeroU32,
}

struct Clock {
    load: Load,
    sent: u32,
}

impl Spout for Clock {
    type Config = Load;

    fn declare(_: &Load) -> Result<Spec> {
        Ok(Spec::emits(["sent"]))
    }

    fn open(load: Load, _: &mut Context) -> Result<Self> {
        Ok(Clock { load, sent: 0 })
    }

    fn next_tuple(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        if self.sent == self.load.count {
            return Ok(Next::Done);
        }
        let due = Duration::from_secs(u64::from(self.sent) + 1) / self.load.rate.get();
        let now = now();
        if now < due {
            return Ok(Next::Idle(due - now));
        }
        out.emit(now.as_nanos() as u64);
        self.sent += 1;
        Ok(Next::Ready)
    }
}

struct Stopwatch {
    nanos: Vec<i64>,
    last_arrival: Duration,
}

impl Bolt for Stopwatch {
    type Config = NoConfig;

    fn declare(_: &NoConfig, inputs: &Inputs) -> Result<Spec> {
        inputs.expect(["sent"])?;
        Ok(Spec::emits(["count"]).max_parallelism(1))
    }

    fn prepare(_: NoConfig, _: &mut Context) -> Result<Self> {
        Ok(Stopwatch { nanos: Vec::new(), last_arrival: Duration::ZERO })
    }

    fn execute(&mut self, tuple: Tuple, _: &mut Output) -> Result {
        self.last_arrival = now();
        self.nanos.push(self.last_arrival.as_nanos() as i64 - tuple.int(0)?);
        Ok(())
    }

    fn end(&mut self, _: End, out: &mut Output) -> Result {
        self.nanos.sort_unstable();
        let micros = |percent: usize| self.nanos[self.nanos.len() * percent / 100] as f64 / 1e3;
        let seconds = self.last_arrival.as_secs_f64();
        eprintln!("sample seconds={seconds} p50_us={} p99_us={}", micros(50), micros(99));
        out.emit(self.nanos.len());
        Ok(())
    }
}
