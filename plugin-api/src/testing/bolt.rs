//! A bolt under test.

use std::time::Duration;

use super::setup::{TESTED, bolt_plugin};
use super::task::extends_task;
use super::tuples::owned;
use super::{Setup, TestTask, Tuples};
use crate::hosting::{Event, Executed, Kind, Plugin};
use crate::{
    Bolt, Emit, End, Error, ErrorKind, EventTime, Exported, Result, RowBuf, Timestamp, Value,
};

/// Feeds one bolt tuples and events, in the host's order.
///
/// ```
/// use gale_plugin_api::{prelude::*, testing::*};
/// # struct Count(Keyed<u64>);
/// # impl Bolt for Count {
/// #     type Config = NoConfig;
/// #     fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
/// #         Ok(Spec::emits(["word", "count"]).keyed_by(["word"]).managed())
/// #     }
/// #     fn prepare(_: NoConfig, context: &mut Context) -> Result<Self> {
/// #         context.keyed_state("counts").map(Self)
/// #     }
/// #     fn execute(&mut self, word: Tuple, _: &mut Output) -> Result {
/// #         Ok(*self.0.entry(word.key()) += 1)
/// #     }
/// #     fn end(&mut self, _: End, out: &mut Output) -> Result {
/// #         Ok(self.0.iter().for_each(|total| out.emit(total)))
/// #     }
/// #     fn state(&mut self) -> Vec<&mut dyn State> { vec![&mut self.0] }
/// # }
///
/// let mut count = TestBolt::of::<Count>().input(["word"]).open()?;
/// count.send_all(["red", "fox", "red"])?;
/// count.finish_batch()?;
/// count.send("lost in the crash")?;
///
/// count.restart()?;
/// assert_eq!(count.state("counts", "red")?, Some(2));
/// count.end()?;
/// assert_eq!(count.emitted().sorted(), [("fox", 1), ("red", 2)]);
/// # Result::<()>::Ok(())
/// ```
pub struct TestBolt {
    task: TestTask,
    /// Executed, and waiting for `before_ack` to succeed.
    unacked: Vec<Vec<Value>>,
    /// The last checkpoint's transaction, and what the bolt staged in it.
    staged: (u64, Vec<u8>),
    last_tick: Timestamp,
    source_task: u32,
}

extends_task!(TestBolt);

impl Setup<TestBolt> {
    /// Declares, prepares and activates the bolt.
    pub fn open(self) -> Result<TestBolt> {
        let task = TestTask::open(self.recipe, Kind::Bolt)?;
        let (last_tick, source_task) = (task.now(), task.recipe.info.task_count as u32 + 1);
        Ok(TestBolt { task, unacked: Vec::new(), staged: (0, Vec::new()), last_tick, source_task })
    }
}

impl TestBolt {
    /// The bolt of this type, which need not be exported.
    pub fn of<B: Bolt>() -> Setup<Self> {
        Setup::new(bolt_plugin::<B>(), TESTED)
    }

    /// The bolt of this name in the `PLUGIN` that [`export!`](crate::export) defined.
    pub fn named(plugin: &'static Exported, name: &str) -> Setup<Self> {
        Setup::new(Plugin::linked(plugin), name)
    }

    /// The bolt of this name in any plugin, such as one from [`load`](super::load).
    pub fn hosted(plugin: Plugin, name: &str) -> Setup<Self> {
        Setup::new(plugin, name)
    }

    /// Sends one tuple by the first input, and returns what `execute` and `before_ack` did.
    pub fn send(&mut self, tuple: impl Emit) -> Result {
        self.send_to(0, [tuple])
    }

    /// Sends tuples by the first input, as [`send_to`](Self::send_to) does.
    pub fn send_all(&mut self, tuples: impl IntoIterator<Item: Emit>) -> Result {
        self.send_to(0, tuples)
    }

    /// Sends tuples as one batch by the input with this number, then calls `before_ack`.
    ///
    /// A tuple that goes wrong loses its emits, and the rest still run. The first error is returned.
    pub fn send_to(&mut self, input: usize, tuples: impl IntoIterator<Item: Emit>) -> Result {
        let Some(source) = self.recipe.info.inputs.get(input) else {
            return Err(Error::fatal(format_args!("the test gave the bolt no input {input}")));
        };
        let mut batch = RowBuf::new(source.fields.len());
        tuples.into_iter().try_for_each(|tuple| batch.push(tuple))?;
        self.recorder.record().batch = batch.rows().iter().map(owned).collect();

        let (mut from, mut outcome, source_task) = (0, Ok(()), self.source_task);
        while from < batch.len() {
            let executed =
                self.call(|bolt| Ok(bolt.execute(input, source_task, batch.rows(), from)))?;
            from = self.settle(from, &executed);
            outcome = outcome.and(executed.outcome);
        }
        let mut record = self.recorder.record();
        record.batch.clear();
        record.holds_by_row.clear();
        record.sent.iter_mut().for_each(|sent| sent.row = None);
        drop(record);
        outcome.and(self.before_ack())
    }

    /// Writes down the fate of the rows that a call ran, and returns the next row.
    fn settle(&mut self, from: usize, executed: &Executed) -> usize {
        let record = &mut *self.task.recorder.record();
        let done = (from..executed.cursor).filter(|row| !record.holds_by_row.contains_key(row));
        self.unacked.extend(done.map(|row| record.batch[row].clone()));
        let (Err(error), row) = (&executed.outcome, executed.cursor) else {
            return executed.cursor;
        };
        record.sent.retain(|sent| sent.row != Some(row));
        // A hold that the bolt has settled, as by dropping it, has decided the row's fate already.
        if record.holds_by_row.get(&row).is_none_or(|hold| record.held.remove(hold).is_some()) {
            record.settled.push((record.batch[row].clone(), Err(error.clone())));
        }
        row + 1
    }

    /// Sets the id of the task that the following tuples come from.
    pub fn sent_by(&mut self, task: u32) -> &mut Self {
        self.source_task = task;
        self
    }

    /// Calls `before_ack`, as the host does again after an error from it.
    pub fn before_ack(&mut self) -> Result {
        self.notify(Event::BeforeAck)?;
        let acked = self.unacked.drain(..).map(|tuple| (tuple, Ok(())));
        self.task.recorder.record().settled.extend(acked);
        Ok(())
    }

    /// The inputs that it has acked.
    pub fn acked(&mut self) -> Tuples {
        self.take_settled(|error| error.is_none())
    }

    /// The inputs that went wrong in any way but by being rejected.
    pub fn failed(&mut self) -> Tuples {
        self.take_settled(|error| error.is_some_and(|kind| kind != ErrorKind::Reject))
    }

    /// The inputs that it holds now.
    pub fn held(&self) -> Tuples {
        self.recorder.record().held.values().collect()
    }

    /// Calls `tick` at the present time.
    pub fn tick(&mut self) -> Result {
        self.last_tick = self.now();
        self.notify(Event::Tick)
    }

    /// Moves the clock on, with a `tick` each time that its tick period passes.
    pub fn elapse(&mut self, duration: Duration) -> Result {
        let until = self.now() + duration;
        if let Some(period) = self.recipe.info.tick.filter(|period| !period.0.is_zero()) {
            while self.last_tick + period.0 <= until {
                self.task.set_clock(self.now().max(self.last_tick + period.0));
                self.tick()?;
            }
        }
        self.set_clock(until);
        Ok(())
    }

    /// Asks it to release what it holds.
    pub fn flush(&mut self) -> Result {
        self.notify(Event::Flush)
    }

    /// Passes a marker that moves event time to `time`.
    pub fn advance(&mut self, time: Timestamp) -> Result {
        self.pass_marker(EventTime { time, quiet: false })
    }

    /// As [`advance`](Self::advance), with every source caught up and silent.
    pub fn advance_quietly(&mut self, time: Timestamp) -> Result {
        self.pass_marker(EventTime { time, quiet: true })
    }

    fn pass_marker(&mut self, time: EventTime) -> Result {
        self.notify(Event::Marker)?;
        self.notify(Event::Advance(time))
    }

    /// Waits until the bolt's own threads use its waker, then calls `woken`.
    pub fn wait_for_wake(&mut self) -> Result {
        self.wait("the bolt's waker", |record| record.woken)?;
        self.take_wake();
        self.notify(Event::Woken)
    }

    /// Waits until it holds no input, and calls `woken` whenever it asks meanwhile.
    pub fn wait_until_settled(&mut self) -> Result {
        while !self.held().is_empty() {
            self.wait("the held tuples", |record| record.woken || record.held.is_empty())?;
            if self.take_wake() {
                self.notify(Event::Woken)?;
            }
        }
        Ok(())
    }

    /// Ends the transaction: [`checkpoint`](Self::checkpoint), then [`commit`](Self::commit).
    pub fn finish_batch(&mut self) -> Result {
        self.checkpoint()?;
        self.commit()
    }

    /// Calls `flush` if it holds tuples, then `before_marker`, `finish_batch` and `stage`, and saves
    /// its state. Nothing is published yet.
    pub fn checkpoint(&mut self) -> Result {
        self.release()?;
        self.notify(Event::Marker)?;
        self.stage()
    }

    fn release(&mut self) -> Result {
        if self.held().is_empty() {
            return Ok(());
        }
        self.flush()?;
        if self.spec().memory == crate::Memory::Unmanaged {
            Ok(())
        } else {
            self.wait_until_settled()
        }
    }

    fn stage(&mut self) -> Result {
        self.notify(Event::FinishBatch)?;
        let staged = self.call(|bolt| bolt.stage())?;
        self.staged = (self.save()?, staged);
        Ok(())
    }

    /// Has it publish what it staged at the last checkpoint, if anything. A second call repeats the
    /// commit, as a recovery can.
    pub fn commit(&mut self) -> Result {
        let ((transaction, staged), index) =
            (&self.staged, self.task.recipe.info.task_index as u32);
        if staged.is_empty() {
            return Ok(());
        }
        self.task.call(|bolt| bolt.commit(*transaction, index, staged))
    }

    /// Rolls back: opens a new instance with the last checkpoint's state, and repeats its commit.
    pub fn restart(&mut self) -> Result {
        self.unacked.clear();
        self.reopen()?;
        self.commit()
    }

    /// Ends the input: `flush`, `before_marker`, `end` with [`End::Finished`], and a last transaction.
    pub fn end(&mut self) -> Result {
        self.release()?;
        self.notify(Event::Marker)?;
        self.notify(Event::End(End::Finished))?;
        self.stage()?;
        self.commit()
    }

    /// Stops so that [`restart`](Self::restart) resumes: a last transaction, then `end` with
    /// [`End::Suspended`].
    pub fn suspend(&mut self) -> Result {
        self.finish_batch()?;
        self.notify(Event::End(End::Suspended))
    }
}
