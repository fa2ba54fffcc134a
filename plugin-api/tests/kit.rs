//! The test kit, and through it the boundary. Nothing here leaves Rust, so Miri can run it.

use std::time::Duration;

use gale_plugin_api::prelude::*;
use gale_plugin_api::testing::*;
use gale_plugin_api::{Commit, Emitter, EventTime, Progress, Tracking};

/// Holds numbers until a tick, then emits their sum.
struct Batcher(Vec<(i64, Held)>);

impl Bolt for Batcher {
    type Config = NoConfig;

    fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
        Ok(Spec::emits(["sum", "at"]).stream("seen", ["n"]).tick(Duration::from_secs(10)))
    }

    fn prepare(_: NoConfig, _: &mut Context) -> Result<Self> {
        Ok(Self(Vec::new()))
    }

    fn execute(&mut self, tuple: Tuple, out: &mut Output) -> Result {
        out.emit_to("seen", tuple);
        match tuple.int("n")? {
            0 => panic!("zero"),
            ..0 => return Err(Error::fail("negative")),
            n => self.0.push((n, out.hold())),
        }
        Ok(())
    }

    fn tick(&mut self, out: &mut Output) -> Result {
        let sum: i64 = self.0.iter().map(|(n, _)| n).sum();
        out.emit_anchored(self.0.iter().map(|(_, held)| held), (sum, out.now().millis()))?;
        self.0.drain(..).for_each(|(_, held)| held.ack());
        Ok(())
    }
}

#[test]
fn three_tuples_and_a_tick() -> Result {
    let mut bolt = TestBolt::of::<Batcher>().input(["n"]).open()?;
    assert_eq!(bolt.send_all([1, -1, 2]), Err(Error::fail("negative")));
    assert_eq!(bolt.failed(), [-1]);
    assert_eq!(bolt.held(), [1, 2]);
    assert!(bolt.acked().is_empty());

    bolt.elapse(Duration::from_secs(25))?;
    assert_eq!(bolt.emitted(), [(3, 10_000), (0, 20_000)]);
    assert_eq!(bolt.acked(), [1, 2]);
    Ok(())
}

#[test]
fn a_tuple_that_goes_wrong_loses_only_its_own_emits() -> Result {
    let mut bolt = TestBolt::of::<Batcher>().input(["n"]).open()?;
    bolt.send(5)?;
    let panic = bolt.send_all([0.into(), Value::from("text"), 6.into()]).unwrap_err();
    assert!(panic.kind() == ErrorKind::Panic && panic.to_string().ends_with("zero"), "{panic}");
    assert_eq!(bolt.emitted_on("seen"), [5, 6]);
    assert_eq!(bolt.rejected(), ["text"]);
    assert_eq!(bolt.errors(), [(vec![0.into()], panic)]);
    bolt.tick()?;
    assert_eq!(bolt.sent()[0].anchors, [[5.into()], [6.into()]]);
    Ok(())
}

#[test]
fn values_of_every_kind_cross_the_boundary_as_its_buffers_grow() -> Result {
    struct Echo;
    impl Bolt for Echo {
        type Config = NoConfig;

        fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
            Ok(Spec::emits(["source", "value"]))
        }

        fn prepare(_: NoConfig, _: &mut Context) -> Result<Self> {
            Ok(Self)
        }

        fn execute(&mut self, tuple: Tuple, out: &mut Output) -> Result {
            out.emit((&tuple.source().component, tuple.get("value")?));
            Ok(())
        }
    }
    let mut values = vec![Value::List(vec![]), Value::Null, 1.5.into(), Timestamp::MIN.into()];
    values.extend([0, 15, 16, 40, 140_000, 3].map(|len| Value::from("x".repeat(len))));
    values.push(Value::Map(vec![("list".into(), vec![true.into()].into())]));

    let setup = TestBolt::of::<Echo>().input(["value"]);
    let mut echo = setup.input_from("other", "side", ["id", "value"]).open()?;
    echo.send_to(1, values.iter().enumerate())?;
    assert_eq!(echo.emitted(), values.iter().map(|value| ("other", value)).collect::<Vec<_>>());
    Ok(())
}

/// Doubles each number on a thread of its own.
struct Threaded(Emitter);

impl Bolt for Threaded {
    type Config = NoConfig;

    fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
        Ok(Spec::emits(["double"]).stateless())
    }

    fn prepare(_: NoConfig, context: &mut Context) -> Result<Self> {
        Ok(Self(context.emitter()))
    }

    fn execute(&mut self, tuple: Tuple, out: &mut Output) -> Result {
        let (n, emitter, held) = (tuple.int(0)?, self.0.clone(), out.hold());
        out.emit(0);
        std::thread::spawn(move || {
            if n > 0 {
                let emitted = emitter.emit_anchored([&held], 2 * n);
                held.settle(emitted);
            }
        });
        Ok(())
    }
}

#[test]
fn a_checkpoint_waits_for_the_threads_of_a_stateless_bolt() -> Result {
    let mut bolt = TestBolt::of::<Threaded>().input(["n"]).open()?;
    bolt.send_all([1, 2, -3])?;
    bolt.finish_batch()?;
    assert_eq!(bolt.emitted().sorted(), [0, 0, 0, 2, 4]);
    assert_eq!(bolt.acked().sorted(), [1, 2]);
    assert_eq!(bolt.failed(), [-3]);
    Ok(())
}

/// Has a thread wake it for each tuple, and says so.
struct Sleeper(gale_plugin_api::Waker);

impl Bolt for Sleeper {
    type Config = NoConfig;

    fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
        Ok(Spec::emits(["call"]))
    }

    fn prepare(_: NoConfig, context: &mut Context) -> Result<Self> {
        Ok(Self(context.waker()))
    }

    fn execute(&mut self, _: Tuple, _: &mut Output) -> Result {
        let waker = self.0.clone();
        std::thread::spawn(move || waker.wake());
        Ok(())
    }

    fn woken(&mut self, out: &mut Output) -> Result {
        out.emit("woken");
        Ok(())
    }
}

#[test]
fn a_test_can_wait_for_a_bolts_waker() -> Result {
    let mut bolt = TestBolt::of::<Sleeper>().input(["n"]).open()?;
    bolt.send(1)?;
    bolt.wait_for_wake()?;
    assert_eq!(bolt.emitted(), ["woken"]);
    Ok(())
}

/// Counts keys, and reports each call that it gets on its default stream or in its commits.
struct Committer {
    counts: Keyed<u64>,
    emitter: Emitter,
}

impl Bolt for Committer {
    type Config = NoConfig;

    fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
        Ok(Spec::emits(["call", "number"]).keyed_by(["key"]).managed())
    }

    fn prepare(_: NoConfig, context: &mut Context) -> Result<Self> {
        context.gauge("tasks").set(context.task_count as i64);
        Ok(Self { counts: context.keyed_state("counts")?, emitter: context.emitter() })
    }

    fn execute(&mut self, tuple: Tuple, _: &mut Output) -> Result {
        *self.counts.entry(tuple.key()) += 1;
        Ok(())
    }

    fn advance(&mut self, time: EventTime, out: &mut Output) -> Result {
        out.emit((if time.quiet { "quiet" } else { "advance" }, time.time.millis()));
        Ok(())
    }

    fn stage(&mut self) -> Result<Vec<u8>> {
        Ok(vec![1])
    }

    fn commit(&mut self, commit: Commit) -> Result {
        self.emitter.emit_anchored([], ("commit", commit.transaction))
    }

    fn end(&mut self, end: End, out: &mut Output) -> Result {
        out.emit((format!("{end:?}"), out.transaction().id));
        Ok(())
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        vec![&mut self.counts]
    }
}

#[test]
fn a_restart_goes_back_to_the_checkpoint_and_repeats_its_commit() -> Result {
    let mut bolt = TestBolt::of::<Committer>().input(["key"]).task(1, 3).open()?;
    bolt.send_all(["a", "a key too long for a cell"])?;
    bolt.finish_batch()?;
    bolt.send("a")?;
    bolt.checkpoint()?;
    bolt.send_all(["a", "lost"])?;
    assert_eq!(bolt.emitted(), [("commit", 1)]);

    bolt.restart()?;
    assert_eq!(bolt.state("counts", "a")?, Some(2));
    assert_eq!(bolt.state_keys("counts")?, ["a", "a key too long for a cell"]);
    assert_eq!((bolt.transaction().attempt, bolt.metric("tasks")), (1, Some(3)));
    bolt.advance(Timestamp::from_millis(5))?;
    bolt.advance_quietly(Timestamp::from_millis(6))?;
    bolt.suspend()?;
    let calls = [("commit", 2), ("advance", 5), ("quiet", 6), ("commit", 3), ("Suspended", 4)];
    assert_eq!(bolt.emitted(), calls);
    Ok(())
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Limit {
    count: u64,
}

struct Numbers {
    count: u64,
    places: Positions<u64>,
    partition: gale_plugin_api::Partition,
}

impl Spout for Numbers {
    type Config = Limit;

    fn declare(_: &Limit) -> Result<Spec> {
        Ok(Spec::emits(["n"]).source(Source::Rewinding))
    }

    fn open(Limit { count }: Limit, context: &mut Context) -> Result<Self> {
        Ok(Self { count, places: context.positions("places")?, partition: context.partition() })
    }

    fn next_tuple(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let n = self.places.get("n").copied().unwrap_or(0);
        if n == self.count {
            self.partition.report(Progress::Finished);
            return Ok(Next::Done);
        }
        out.read_from(&self.partition);
        out.emit_with(Tracking::Receipt(n), n);
        self.places.set("n", n + 1);
        Ok(Next::Ready)
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        vec![&mut self.places]
    }
}

#[test]
fn a_spout_is_stepped_through_and_resumes_from_its_position() -> Result {
    let mut spout = TestSpout::of::<Numbers>().config(json!({ "count": 5 })).open()?;
    assert_eq!(spout.take(2)?, [0, 1]);
    spout.finish_batch()?;
    assert_eq!(spout.next_tuple()?, Next::Ready);
    let sent = spout.sent().remove(0);
    assert_eq!((sent.tracking, sent.partition), (Tracking::Receipt(2), 1));

    spout.restart()?;
    assert_eq!(spout.take_all()?, [2, 3, 4]);
    assert_eq!(spout.partitions(), [Progress::Finished]);
    Ok(())
}

#[test]
fn a_misspelled_option_is_refused() {
    let setup = TestSpout::of::<Numbers>().config(json!({ "count": 1, "cuont": 1 }));
    assert_eq!(setup.open().unwrap_err().option(), Some(("cuont", "there is no such option")));
}
