//! The batch spouts, on a source that has more to give each time that it is asked.

use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use gale_plugin_api::Source;
use gale_plugin_api::batch::*;
use gale_plugin_api::prelude::*;
use gale_plugin_api::testing::*;

/// Two partitions. Each opening plans batches one longer than the one before.
struct Growing {
    size: i64,
    breaks: bool,
    late: bool,
}

impl Growing {
    fn new(context: &Context) -> Result<Self> {
        thread_local!(static OPENINGS: AtomicI64 = const { AtomicI64::new(0) });
        let size = OPENINGS.with(|openings| openings.fetch_add(1, Ordering::Relaxed)) + 1;
        let first_time = |key| Ok::<_, Error>(context.setting(key)? == Some(true) && size == 1);
        Ok(Self { size, breaks: first_time("breaks")?, late: first_time("late")? })
    }
}

impl PartitionedSpout for Growing {
    type Config = NoConfig;
    type Batch = Range<i64>;

    fn declare(_: &NoConfig) -> Result<Spec> {
        Ok(Spec::emits(["partition", "offset"]))
    }

    fn open(_: NoConfig, context: &mut Context) -> Result<Self> {
        Self::new(context)
    }

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["b".into(), "a".into()])
    }

    fn plan(&mut self, partition: &str, previous: Option<&Range<i64>>) -> Result<Step<Range<i64>>> {
        Ok(match previous.map_or(0, |batch| batch.end) {
            _ if self.late && partition == "b" => Step::Idle(Duration::from_secs(1)),
            3.. => Step::Done,
            start => Step::Batch(start..(start + self.size).min(3)),
        })
    }

    fn emit(&mut self, partition: &str, batch: &Range<i64>, out: &mut SpoutOutput) -> Result {
        batch.clone().for_each(|offset| _ = out.emit((partition, offset)));
        if self.breaks { Err(Error::wait("the connection dropped")) } else { Ok(()) }
    }
}

impl OpaqueSpout for Growing {
    type Config = NoConfig;
    type Batch = Range<i64>;

    fn declare(config: &NoConfig) -> Result<Spec> {
        <Self as PartitionedSpout>::declare(config)
    }

    fn open(_: NoConfig, context: &mut Context) -> Result<Self> {
        Self::new(context)
    }

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["a".into()])
    }

    fn emit(
        &mut self,
        partition: &str,
        previous: Option<&Range<i64>>,
        out: &mut SpoutOutput,
    ) -> Result<Step<Range<i64>>> {
        let step = self.plan(partition, previous)?;
        if let Step::Batch(batch) = &step {
            PartitionedSpout::emit(self, partition, batch, out)?;
        }
        Ok(step)
    }
}

fn batch(spout: &mut TestSpout) -> Result<Tuples> {
    assert_eq!(spout.next_tuple()?, Next::BatchEnd);
    Ok(spout.emitted())
}

#[test]
fn a_partitioned_spout_repeats_a_transaction_exactly_and_then_goes_on() -> Result {
    let mut spout = TestSpout::of::<Partitioned<Growing>>().open()?;
    assert_eq!(spout.spec().source, Source::Transactional);
    assert_eq!(batch(&mut spout)?, [("a", 0), ("b", 0)]);
    spout.restart()?;
    assert_eq!(batch(&mut spout)?, [("a", 0), ("b", 0)]);
    spout.finish_batch()?;
    assert_eq!(spout.take_all()?, [("a", 1), ("a", 2), ("b", 1), ("b", 2)]);
    Ok(())
}

#[test]
fn a_partition_that_had_nothing_the_first_time_sits_the_repeat_out() -> Result {
    let mut spout = TestSpout::of::<Partitioned<Growing>>().setting("late", true).open()?;
    assert_eq!(batch(&mut spout)?, [("a", 0)]);
    spout.restart()?;
    assert_eq!(batch(&mut spout)?, [("a", 0)]);
    spout.finish_batch()?;
    assert_eq!(batch(&mut spout)?, [("a", 1), ("a", 2), ("b", 0), ("b", 1)]);
    Ok(())
}

#[test]
fn tasks_share_the_partitions() -> Result {
    let mut second = TestSpout::of::<Partitioned<Growing>>().task(1, 2).open()?;
    assert_eq!(second.take_all()?, [("b", 0), ("b", 1), ("b", 2)]);
    Ok(())
}

#[test]
fn an_opaque_spout_goes_on_from_the_last_commit_with_whatever_is_there() -> Result {
    let mut spout = TestSpout::of::<Opaque<Growing>>().open()?;
    assert_eq!(spout.spec().source, Source::Rewinding);
    assert_eq!(batch(&mut spout)?, [("a", 0)]);
    spout.finish_batch()?;
    assert_eq!(batch(&mut spout)?, [("a", 1)]);
    spout.restart()?;
    assert_eq!(batch(&mut spout)?, [("a", 1), ("a", 2)]);
    Ok(())
}

#[test]
fn a_batch_that_breaks_off_or_is_left_out_fails_its_transaction() -> Result {
    let mut spout = TestSpout::of::<Partitioned<Growing>>().setting("breaks", true).open()?;
    assert_eq!(batch(&mut spout)?, [("a", 0)]);
    assert!(spout.finish_batch().unwrap_err().to_string().contains("the connection dropped"));
    spout.restart()?;
    assert!(spout.finish_batch().unwrap_err().to_string().contains("before its batches"));
    Ok(())
}
