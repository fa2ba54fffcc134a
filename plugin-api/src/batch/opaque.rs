//! The most general batch spout, which the other two kinds are built on.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::Step;
use crate::{
    Context, Error, Next, Partition, Positions, Progress, Result, Source, Spec, Spout, SpoutOutput,
    State, Stored, Transaction,
};

/// A source whose batches follow on from each other, but need not be the same when repeated.
/// Export it as [`Opaque`].
#[allow(unused_variables)]
pub trait OpaqueSpout: Sized + Send + 'static {
    /// As [`Spout::Config`].
    type Config: DeserializeOwned + JsonSchema;
    /// Says where a batch ended.
    type Batch: Stored;

    #[doc(hidden)]
    const SOURCE: Source = Source::Rewinding;

    /// As [`Spout::declare`]. The [`Source`] is filled in.
    fn declare(config: &Self::Config) -> Result<Spec>;

    /// As [`Spout::open`].
    fn open(config: Self::Config, context: &mut Context<'_>) -> Result<Self>;

    /// Names every partition of the input, once after `open`. Each task must name the same ones,
    /// and gets its share of them.
    fn partitions(&mut self) -> Result<Vec<String>>;

    /// Emits the partition's whole batch after `previous`. A partition that is down can be idle
    /// while the others go on. An error after an emit fails the transaction.
    fn emit(
        &mut self,
        partition: &str,
        previous: Option<&Self::Batch>,
        out: &mut SpoutOutput<'_>,
    ) -> Result<Step<Self::Batch>>;

    /// As [`Spout::committed`]: the batches up to this transaction's are never asked for again.
    fn committed(&mut self, transaction: u64) -> Result {
        Ok(())
    }

    /// As [`Spout::close`].
    fn close(&mut self) -> Result {
        Ok(())
    }
}

/// Makes a [`Spout`] of an [`OpaqueSpout`]. A transaction takes at most one batch of each partition.
pub struct Opaque<S: OpaqueSpout> {
    spout: S,
    parts: Vec<Part>,
    last_batches: Positions<S::Batch>,
    /// Whether every partition has been asked in this transaction, and has answered.
    settled: Option<bool>,
    /// Why this transaction holds only a part of some batch.
    torn: Option<Error>,
}

struct Part {
    name: String,
    time: Partition,
    /// Whether this transaction has its batch.
    emitted: bool,
    done: bool,
}

impl<S: OpaqueSpout> Opaque<S> {
    /// Asks each partition that has no batch in this transaction yet.
    fn ask_all(&mut self, out: &mut SpoutOutput<'_>) -> Result<Next> {
        let mut soonest = None;
        for part in self.parts.iter_mut().filter(|part| !part.emitted && !part.done) {
            out.read_from(&part.time);
            out.emitted = false;
            match self.spout.emit(&part.name, self.last_batches.get(&part.name), out) {
                Ok(Step::Batch(batch)) => {
                    self.last_batches.set(&part.name, batch);
                    part.emitted = true;
                    part.time.report(Progress::Behind);
                }
                Ok(_) if out.emitted => {
                    return Err(Error::fatal("`emit` emitted tuples, but returned no batch"));
                }
                Ok(Step::Idle(wait)) => {
                    soonest = Some(wait.min(soonest.unwrap_or(wait)));
                    if !Self::is_repeat(out.transaction()) {
                        part.time.report(Progress::CaughtUp);
                    }
                }
                Ok(Step::Done) => {
                    part.done = true;
                    part.time.report(Progress::Finished);
                }
                Err(error) if out.emitted => {
                    self.torn = Some(error.context("a batch broke off"));
                    return Ok(Next::BatchEnd);
                }
                Err(error) => return Err(error),
            }
        }
        let sat_out = soonest.is_some() && Self::is_repeat(out.transaction());
        let is_over = sat_out || self.parts.iter().any(|it| it.emitted);
        Ok(if is_over { Next::BatchEnd } else { soonest.map_or(Next::Done, Next::Idle) })
    }

    /// Whether the transaction must hold just what it held before.
    fn is_repeat(transaction: Transaction) -> bool {
        S::SOURCE == Source::Transactional && transaction.attempt > 0
    }
}

impl<S: OpaqueSpout> Spout for Opaque<S> {
    type Config = S::Config;

    fn declare(config: &S::Config) -> Result<Spec> {
        Ok(S::declare(config)?.source(S::SOURCE))
    }

    fn open(config: S::Config, context: &mut Context<'_>) -> Result<Self> {
        let last_batches = context.positions("batches")?;
        let mut spout = S::open(config, context)?;
        let names = std::collections::BTreeSet::from_iter(spout.partitions()?);
        let own = names.into_iter().skip(context.task_index).step_by(context.task_count);
        let part = |name| Part { name, time: context.partition(), emitted: false, done: false };
        Ok(Self { spout, parts: own.map(part).collect(), last_batches, settled: None, torn: None })
    }

    fn next_tuple(&mut self, out: &mut SpoutOutput<'_>) -> Result<Next> {
        if self.torn.is_some() {
            return Ok(Next::BatchEnd);
        }
        self.settled = Some(false);
        let next = self.ask_all(out)?;
        self.settled = Some(true);
        Ok(next)
    }

    fn finish_batch(&mut self, transaction: Transaction) -> Result {
        if let Some(error) = &self.torn {
            return Err(Error::fail(error));
        }
        // A plan may be on disk that this attempt has not emitted, and the next attempt would.
        let may_owe = self.settled.map_or(
            Self::is_repeat(transaction) && self.parts.iter().any(|it| !it.done),
            |settled| !settled,
        );
        if may_owe && S::SOURCE == Source::Transactional {
            return Err(Error::fail("the transaction ended before its batches were emitted"));
        }
        self.settled = None;
        self.parts.iter_mut().for_each(|part| part.emitted = false);
        Ok(())
    }

    fn committed(&mut self, transaction: u64) -> Result {
        self.spout.committed(transaction)
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        vec![&mut self.last_batches]
    }

    fn close(&mut self) -> Result {
        self.spout.close()
    }
}
