//! The numbers from 0, shared among tasks and optionally paced.

use std::time::Duration;

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Positions, Source, Transaction};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// How many numbers to emit. By default, there is no end.
    count: Option<u64>,
    /// Numbers per second, from all tasks together. By default, as many as the topology takes.
    rate: Option<f64>,
}

pub struct Sequence {
    /// What this task has yet to emit, in order. The last run is endless.
    runs: Vec<Run>,
    count: u64,
    pace: Option<Pace>,
    positions: Positions<Vec<Run>>,
    task: String,
}

/// The numbers `next`, `next + step` and so on, below `end`.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Run {
    next: u64,
    step: u64,
    end: u64,
}

const ENDLESS: u64 = i64::MAX as u64;

/// One task's share of what is left. Everything from the furthest task's place on is dealt out anew,
/// and the gaps that the others left before that place are filled first.
fn share(saved: &[Run], task: usize, tasks: usize) -> Vec<Run> {
    let front = saved.iter().map(|run| run.next).max().unwrap_or(0);
    let mut gaps: Vec<Run> =
        saved.iter().map(|run| Run { end: run.end.min(front), ..*run }).collect();
    gaps.retain(|run| run.next < run.end);
    gaps.sort_by_key(|run| run.next);
    let rest = Run { next: front + task as u64, step: tasks as u64, end: ENDLESS };
    gaps.into_iter().skip(task).step_by(tasks).chain([rest]).collect()
}

impl Spout for Sequence {
    type Config = Config;

    fn declare(config: &Config) -> Result<Spec> {
        if config.rate.is_some_and(|rate| !(rate > 0.0 && rate.is_finite())) {
            return Err(Error::config("rate", "it must be above 0"));
        }
        let spec = Spec::emits(["n"]).source(Source::Rewinding);
        Ok(match config.count {
            Some(count) => spec.finite(format!("{count} numbers")),
            None => spec,
        })
    }

    fn open(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let (task, tasks) = (context.task_index, context.task_count);
        let mut positions = context.positions::<Vec<Run>>("runs")?;
        let saved: Vec<Run> = positions.iter().flat_map(|(_, runs)| runs).copied().collect();
        let tasks_before = positions.iter().count();
        for gone in (task..tasks_before).step_by(tasks).skip(1) {
            positions.remove(&gone.to_string());
        }
        Ok(Self {
            runs: share(&saved, task, tasks),
            count: config.count.unwrap_or(ENDLESS),
            pace: config.rate.map(|rate| Pace::new(rate, task, tasks)),
            positions,
            task: task.to_string(),
        })
    }

    fn next_tuple(&mut self, out: &mut SpoutOutput<'_>) -> Result<Next> {
        if let Some(pace) = &mut self.pace {
            pace.earn(out.now());
        }
        for run in &mut self.runs {
            while run.next < run.end.min(self.count) {
                if let Some(wait) = self.pace.as_mut().and_then(Pace::spend) {
                    return Ok(Next::Idle(wait));
                }
                let flow = out.emit(run.next);
                run.next += run.step;
                if flow.should_return() {
                    return Ok(Next::Ready);
                }
            }
        }
        Ok(Next::Done)
    }

    fn activate(&mut self) -> Result {
        if let Some(pace) = &mut self.pace {
            pace.earned_until = None;
        }
        Ok(())
    }

    fn finish_batch(&mut self, _: Transaction) -> Result {
        self.runs.retain(|run| run.next < run.end);
        self.positions.set(&self.task, self.runs.clone());
        Ok(())
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        vec![&mut self.positions]
    }
}

/// A token bucket. A late call catches up, by at most a second, so the rate does not drift.
struct Pace {
    per_second: f64,
    tokens: f64,
    earned_until: Option<Timestamp>,
}

impl Pace {
    /// The tasks start staggered, so that together they are evenly spaced.
    fn new(rate: f64, task: usize, tasks: usize) -> Self {
        let tokens = 1.0 - task as f64 / tasks as f64;
        Self { per_second: rate / tasks as f64, tokens, earned_until: None }
    }

    fn earn(&mut self, now: Timestamp) {
        let since = self.earned_until.replace(now).unwrap_or(now);
        let seconds = (now.micros() - since.micros()).max(0) as f64 / 1e6;
        self.tokens = (self.tokens + seconds * self.per_second).min(1.0 + self.per_second);
    }

    /// Takes a token, or says how long to wait for one.
    fn spend(&mut self) -> Option<Duration> {
        if self.tokens >= 1.0 {
            self.tokens -= 1.0;
            return None;
        }
        // Waking more than once a millisecond would only make the batches smaller.
        let seconds = ((1.0 - self.tokens) / self.per_second).clamp(0.001, 3600.0);
        Some(Duration::from_secs_f64(seconds))
    }
}
