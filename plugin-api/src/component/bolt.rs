//! The trait of a component that consumes tuples.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::state::unanswerable;
use crate::{
    Context, Inputs, KeyRef, Output, Result, Spec, State, Timestamp, Tuple, Tuples, Value,
};

/// A step in a topology. Each task has its own instance, whose methods are called one at a time.
///
/// `prepare` runs before any spout opens, and `cleanup` runs once, after every bolt upstream has
/// had its own. Only `declare`, `prepare` and `execute` are required.
///
/// From any method but `execute`, [`Error::wait`](crate::Error::wait) repeats the call for as long
/// as it takes. Another failure repeats it, or its transaction under exactly-once, and ends the run
/// after `max_attempts`.
///
/// ```
/// # use gale_plugin_api::prelude::*;
/// /// Adds up a field, and emits the total when the input ends.
/// struct Sum(i64);
///
/// impl Bolt for Sum {
///     type Config = NoConfig;
///
///     fn declare(_: &NoConfig, inputs: &Inputs) -> Result<Spec> {
///         inputs.expect(["bytes"])?;
///         Ok(Spec::emits(["total"]))
///     }
///
///     fn prepare(_: NoConfig, _: &mut Context) -> Result<Self> {
///         Ok(Sum(0))
///     }
///
///     fn execute(&mut self, tuple: Tuple, _: &mut Output) -> Result {
///         self.0 += tuple.int("bytes")?;
///         Ok(())
///     }
///
///     fn end(&mut self, _: End, out: &mut Output) -> Result {
///         out.emit(self.0);
///         Ok(())
///     }
/// }
/// ```
#[allow(unused_variables)]
pub trait Bolt: Sized + Send + 'static {
    /// The bolt's `config` table. Unknown keys are refused, and doc comments become its manual.
    type Config: DeserializeOwned + JsonSchema;

    /// Checks the config against the inputs and says what the bolt emits. It must start nothing.
    fn declare(config: &Self::Config, inputs: &Inputs) -> Result<Spec>;

    /// Makes one task's instance.
    fn prepare(config: Self::Config, context: &mut Context<'_>) -> Result<Self>;

    /// Handles one tuple. Emits are anchored to it, `Ok` acks it unless it was
    /// [held](Output::hold), and an error fails it, rejects it or waits.
    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output<'_>) -> Result;

    /// Handles a run of tuples. A bolt needs its own only for speed: to choose among loops, or to
    /// use [`Keyed::each_entry`](crate::Keyed::each_entry).
    #[inline(always)]
    fn execute_all(&mut self, tuples: Tuples<'_>, out: &mut Output<'_>) -> Result {
        tuples.each(out, |tuple, out| self.execute(tuple, out))
    }

    /// Follows each run of `execute` calls, before their tuples count as acked. A sink that buffers
    /// in `execute` and writes here makes one write for many tuples, and adds no delay.
    fn before_ack(&mut self, out: &mut Output<'_>) -> Result {
        Ok(())
    }

    /// The tick period has passed.
    fn tick(&mut self, out: &mut Output<'_>) -> Result {
        Ok(())
    }

    /// The bolt's [`Waker`](crate::Waker) was used.
    fn woken(&mut self, out: &mut Output<'_>) -> Result {
        Ok(())
    }

    /// Asks the bolt to release what it holds, because a drain, a checkpoint or the limit on held
    /// tuples waits for it.
    fn flush(&mut self, out: &mut Output<'_>) -> Result {
        Ok(())
    }

    /// A marker is about to pass. What is emitted here goes ahead of it, and so belongs to the same
    /// transaction and event time as the input so far.
    fn before_marker(&mut self, out: &mut Output<'_>) -> Result {
        Ok(())
    }

    /// Event time has moved, for a bolt that declared [`Spec::event_time`].
    fn advance(&mut self, time: EventTime, out: &mut Output<'_>) -> Result {
        Ok(())
    }

    /// All of [the transaction](Output::transaction) has reached this task, even if that was
    /// nothing. Managed state is saved next. In a [function](crate::TaskInfo::function), each request
    /// is a batch.
    fn finish_batch(&mut self, out: &mut Output<'_>) -> Result {
        Ok(())
    }

    /// Hands over what a committer will publish for the transaction that just finished. It is saved
    /// in the checkpoint. Empty means nothing to publish.
    fn stage(&mut self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// Publishes what was staged, once its checkpoint is on disk, in the order of the transactions.
    /// After a crash the same commit may come again, so record its identity with what it writes.
    fn commit(&mut self, commit: Commit<'_>) -> Result {
        Ok(())
    }

    /// The managed state that `prepare` opened.
    fn state(&mut self) -> Vec<&mut dyn State> {
        Vec::new()
    }

    /// What `std.query` gets for this key, or null. By default, a bolt with just one
    /// [`Keyed`](crate::Keyed) state answers with the key's value, as JSON would spell it.
    fn look_up(&mut self, key: KeyRef<'_>) -> Result<Value> {
        match self.state().as_mut_slice() {
            [only] => only.look_up(key),
            _ => Err(unanswerable()),
        }
    }

    /// The spouts start, or resume.
    fn activate(&mut self) -> Result {
        Ok(())
    }

    /// The spouts pause or stop. Tuples may still arrive.
    fn deactivate(&mut self) -> Result {
        Ok(())
    }

    /// No more input will come. This is the place to emit totals.
    fn end(&mut self, end: End, out: &mut Output<'_>) -> Result {
        Ok(())
    }

    /// The last call. A crash skips it.
    fn cleanup(&mut self) -> Result {
        Ok(())
    }
}

/// Why no more input will come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum End {
    /// The input is over, or the run stops and cannot resume.
    Finished,
    /// The run stops and can resume. State is already saved, and what is emitted now is provisional.
    Suspended,
}

/// How far a bolt's input has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct EventTime {
    /// Tuples from before this time are no longer expected. It never goes back within a process.
    pub time: Timestamp,
    /// Whether every source has caught up and been silent for the declared idle time.
    pub quiet: bool,
}

/// One task's share of a transaction, to publish. The run, transaction and task identify it.
#[derive(Debug, Clone, Copy)]
pub struct Commit<'a> {
    /// The run.
    pub run: u64,
    /// The transaction's id.
    pub transaction: u64,
    /// The index of the task that staged it, which after a change of parallelism may be another.
    pub staged_by: u32,
    /// What [`Bolt::stage`] returned.
    pub staged: &'a [u8],
}
