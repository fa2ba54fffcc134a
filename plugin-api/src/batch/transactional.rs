//! Batch spouts that repeat a transaction exactly, by recording each batch before they emit it.

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Opaque, OpaqueSpout, Step};
use crate::{Context, Error, Result, Source, Spec, SpoutOutput, Stored};

/// A source in one piece that can emit any batch again. Export it as [`Transactional`]. It runs
/// as one task; for more, see [`PartitionedSpout`].
#[allow(unused_variables)]
pub trait TransactionalSpout: Sized + Send + 'static {
    /// As [`Spout::Config`](crate::Spout::Config).
    type Config: DeserializeOwned + JsonSchema;
    /// Says which tuples a batch holds.
    type Batch: Stored;

    /// As [`Spout::declare`](crate::Spout::declare). The [`Source`] is filled in.
    fn declare(config: &Self::Config) -> Result<Spec>;

    /// As [`Spout::open`](crate::Spout::open).
    fn open(config: Self::Config, context: &mut Context<'_>) -> Result<Self>;

    /// Chooses the batch after `previous`, and consumes nothing. A repeated transaction gets the
    /// batch that was first chosen for it.
    fn plan(&mut self, previous: Option<&Self::Batch>) -> Result<Step<Self::Batch>>;

    /// Emits the whole batch, the same each time. An error after an emit fails the transaction.
    fn emit(&mut self, batch: &Self::Batch, out: &mut SpoutOutput<'_>) -> Result;

    /// The batches up to this transaction's are never asked for again.
    fn committed(&mut self, transaction: u64) -> Result {
        Ok(())
    }

    /// As [`Spout::close`](crate::Spout::close).
    fn close(&mut self) -> Result {
        Ok(())
    }
}

/// As [`TransactionalSpout`], for a source in partitions, which its tasks share. Export it as
/// [`Partitioned`].
#[allow(unused_variables)]
pub trait PartitionedSpout: Sized + Send + 'static {
    /// As [`Spout::Config`](crate::Spout::Config).
    type Config: DeserializeOwned + JsonSchema;
    /// Says which of a partition's tuples a batch holds.
    type Batch: Stored;

    /// As [`Spout::declare`](crate::Spout::declare). The [`Source`] is filled in.
    fn declare(config: &Self::Config) -> Result<Spec>;

    /// As [`Spout::open`](crate::Spout::open).
    fn open(config: Self::Config, context: &mut Context<'_>) -> Result<Self>;

    /// As [`OpaqueSpout::partitions`].
    fn partitions(&mut self) -> Result<Vec<String>>;

    /// As [`TransactionalSpout::plan`], for one partition.
    fn plan(
        &mut self,
        partition: &str,
        previous: Option<&Self::Batch>,
    ) -> Result<Step<Self::Batch>>;

    /// As [`TransactionalSpout::emit`]. While the partition is down, the transaction must
    /// [wait](Error::wait) for it.
    fn emit(&mut self, partition: &str, batch: &Self::Batch, out: &mut SpoutOutput<'_>) -> Result;

    /// The batches up to this transaction's are never asked for again.
    fn committed(&mut self, transaction: u64) -> Result {
        Ok(())
    }

    /// As [`Spout::close`](crate::Spout::close).
    fn close(&mut self) -> Result {
        Ok(())
    }
}

/// Makes a [`Spout`](crate::Spout) of a [`TransactionalSpout`].
pub type Transactional<S> = Partitioned<Whole<S>>;

/// Makes a [`Spout`](crate::Spout) of a [`PartitionedSpout`].
pub type Partitioned<S> = Opaque<Recorded<S>>;

/// A source as its only partition.
pub struct Whole<S>(S);

impl<S: TransactionalSpout> PartitionedSpout for Whole<S> {
    type Config = S::Config;
    type Batch = S::Batch;

    fn declare(config: &S::Config) -> Result<Spec> {
        Ok(S::declare(config)?.max_parallelism(1))
    }

    fn open(config: S::Config, context: &mut Context<'_>) -> Result<Self> {
        S::open(config, context).map(Self)
    }

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["all".into()])
    }

    fn plan(&mut self, _: &str, previous: Option<&S::Batch>) -> Result<Step<S::Batch>> {
        self.0.plan(previous)
    }

    fn emit(&mut self, _: &str, batch: &S::Batch, out: &mut SpoutOutput<'_>) -> Result {
        self.0.emit(batch, out)
    }

    fn committed(&mut self, transaction: u64) -> Result {
        self.0.committed(transaction)
    }

    fn close(&mut self) -> Result {
        self.0.close()
    }
}

/// A source whose batches are on disk before they are emitted.
pub struct Recorded<S>(S);

impl<S: PartitionedSpout> Recorded<S> {
    fn choose(
        &mut self,
        partition: &str,
        previous: Option<&S::Batch>,
        out: &mut SpoutOutput<'_>,
    ) -> Result<Step<S::Batch>> {
        if let Some(recorded) = out.recall_plan(partition)? {
            let unreadable = |error| Error::fatal(format_args!("a recorded batch: {error}"));
            return rmp_serde::from_slice(&recorded).map(Step::Batch).map_err(unreadable);
        }
        let step = self.0.plan(partition, previous)?;
        if let Step::Batch(batch) = &step {
            // The first attempt had nothing from this partition, so neither may this one.
            if out.transaction().attempt > 0 {
                return Ok(Step::Idle(Duration::ZERO));
            }
            out.record_plan(partition, &rmp_serde::to_vec_named(batch)?)?;
        }
        Ok(step)
    }
}

impl<S: PartitionedSpout> OpaqueSpout for Recorded<S> {
    type Config = S::Config;
    type Batch = S::Batch;

    const SOURCE: Source = Source::Transactional;

    fn declare(config: &S::Config) -> Result<Spec> {
        S::declare(config)
    }

    fn open(config: S::Config, context: &mut Context<'_>) -> Result<Self> {
        S::open(config, context).map(Self)
    }

    fn partitions(&mut self) -> Result<Vec<String>> {
        self.0.partitions()
    }

    fn emit(
        &mut self,
        partition: &str,
        previous: Option<&S::Batch>,
        out: &mut SpoutOutput<'_>,
    ) -> Result<Step<S::Batch>> {
        let step = self.choose(partition, previous, out)?;
        if let Step::Batch(batch) = &step {
            self.0.emit(partition, batch, out)?;
        }
        Ok(step)
    }

    fn committed(&mut self, transaction: u64) -> Result {
        self.0.committed(transaction)
    }

    fn close(&mut self) -> Result {
        self.0.close()
    }
}
