//! The time up to which windows have fired.

use crate::{Context, Positions, Result, State};

/// It is saved where every task sees it, since after a change of parallelism any task may get the
/// keys of any other, and must not fire their windows again.
pub(super) struct Frontier {
    time: i64,
    by_task: Positions<i64>,
    task: String,
}

impl Frontier {
    pub fn open(context: &mut Context<'_>, name: &str) -> Result<Self> {
        let by_task: Positions<i64> = context.positions(name)?;
        let time = by_task.iter().map(|(_, time)| *time).max().unwrap_or(i64::MIN);
        Ok(Self { time, by_task, task: context.task_index.to_string() })
    }

    #[inline]
    pub fn time(&self) -> i64 {
        self.time
    }

    pub fn raise(&mut self, time: i64) {
        if time > self.time {
            self.time = time;
            self.by_task.set(&self.task, time);
        }
    }

    pub fn state(&mut self) -> &mut dyn State {
        &mut self.by_task
    }
}
