//! A spout under test.

use std::time::{Duration, Instant};

use super::recorder::PATIENCE;
use super::setup::{TESTED, spout_plugin};
use super::task::extends_task;
use super::{Setup, TestTask, Tuples};
use crate::hosting::{Event, Kind, Plugin};
use crate::{Error, Exported, Next, Progress, Result, Spout};

/// Asks one spout for tuples, and tells it what became of them.
///
/// ```
/// use gale_plugin_api::{prelude::*, testing::*};
/// # use std::time::Duration;
/// # struct Clock;
/// # impl Spout for Clock {
/// #     type Config = NoConfig;
/// #     fn declare(_: &NoConfig) -> Result<Spec> { Ok(Spec::emits(["millis"])) }
/// #     fn open(_: NoConfig, _: &mut Context) -> Result<Self> { Ok(Self) }
/// #     fn next_tuple(&mut self, out: &mut SpoutOutput) -> Result<Next> {
/// #         out.emit(out.now().millis());
/// #         Ok(Next::Idle(Duration::from_secs(60)))
/// #     }
/// # }
///
/// // It emits the time once a minute, and the test takes no time at all.
/// let mut clock = TestSpout::of::<Clock>().open()?;
/// assert_eq!(clock.take(3)?, [0, 60_000, 120_000]);
/// # Result::<()>::Ok(())
/// ```
pub struct TestSpout {
    task: TestTask,
    /// What it said last, until the kit has acted on it.
    next: Next,
}

extends_task!(TestSpout);

impl Setup<TestSpout> {
    /// Declares, opens and activates the spout.
    pub fn open(self) -> Result<TestSpout> {
        Ok(TestSpout { task: TestTask::open(self.recipe, Kind::Spout)?, next: Next::Ready })
    }
}

impl TestSpout {
    /// The spout of this type, which need not be exported.
    pub fn of<S: Spout>() -> Setup<Self> {
        Setup::new(spout_plugin::<S>(), TESTED)
    }

    /// The spout of this name in the `PLUGIN` that [`export!`](crate::export) defined.
    pub fn named(plugin: &'static Exported, name: &str) -> Setup<Self> {
        Setup::new(Plugin::linked(plugin), name)
    }

    /// The spout of this name in any plugin, such as one from [`load`](super::load).
    pub fn hosted(plugin: Plugin, name: &str) -> Setup<Self> {
        Setup::new(plugin, name)
    }

    /// Calls `next_tuple` once. Its first emit tells it to return.
    pub fn next_tuple(&mut self) -> Result<Next> {
        self.take_wake();
        self.next = self.call(|spout| spout.next_tuples())?;
        Ok(self.next)
    }

    /// Runs it until it has emitted `count` tuples or is done, and returns those of the default
    /// stream. When it idles the clock moves on, and when it ends a batch that batch is finished.
    pub fn take(&mut self, count: usize) -> Result<Tuples> {
        self.run(count).map(|()| self.emitted())
    }

    /// As [`take`](Self::take), until its input is over.
    pub fn take_all(&mut self) -> Result<Tuples> {
        self.take(usize::MAX)
    }

    /// As [`take`](Self::take), but leaves the tuples for [`emitted_on`](TestTask::emitted_on) or
    /// [`sent`](TestTask::sent).
    pub fn run(&mut self, count: usize) -> Result {
        let emitted = |spout: &Self| spout.recorder.record().sent.len();
        let (goal, started) = (emitted(self).saturating_add(count), Instant::now());
        while emitted(self) < goal {
            match self.next {
                Next::Idle(wait) => self.elapse(wait),
                Next::Asleep => self.wait("the spout's waker", |record| record.woken)?,
                Next::BatchEnd => self.finish_batch()?,
                Next::Ready | Next::Done => {}
            }
            if self.next_tuple()? == Next::Done {
                break;
            }
            if started.elapsed() > PATIENCE {
                return Err(Error::fatal("gave up waiting for the spout to emit or be done"));
            }
        }
        Ok(())
    }

    /// Moves the clock on.
    pub fn elapse(&mut self, duration: Duration) {
        self.task.set_clock(self.task.now() + duration);
    }

    /// Acks the tuple with this message id.
    pub fn ack(&mut self, id: u64) -> Result {
        self.call(|spout| spout.settled(&[id], true))
    }

    /// Fails the tuple with this message id.
    pub fn fail(&mut self, id: u64) -> Result {
        self.next = Next::Ready;
        self.call(|spout| spout.settled(&[id], false))
    }

    /// Ends the transaction: calls `finish_batch`, saves its state, and calls `committed`.
    pub fn finish_batch(&mut self) -> Result {
        self.next = Next::Ready;
        self.notify(Event::FinishBatch)?;
        let transaction = self.save()?;
        self.notify(Event::Committed(transaction))
    }

    /// Rolls back: opens a new instance with the last checkpoint's state.
    pub fn restart(&mut self) -> Result {
        self.next = Next::Ready;
        self.reopen()
    }

    /// How far it has read each partition, in the order in which it made them.
    pub fn partitions(&self) -> Vec<Progress> {
        self.recorder.record().partitions.clone()
    }
}
