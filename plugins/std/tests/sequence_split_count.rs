//! The components of a word count that touch no file.

use std::time::Duration;

use gale_plugin_api::prelude::*;
use gale_plugin_api::testing::*;
use gale_std::PLUGIN;

#[test]
fn sequence_emits_each_number_once_through_changes_of_parallelism() -> Result {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let (mut saved, mut numbers) = (Vec::new(), Vec::new());
        for round in 0..6 {
            let (tasks, before) = (random.usize(1..6), saved.clone());
            for task in 0..tasks {
                let setup = TestSpout::named(&PLUGIN, "sequence").config(json!({ "count": 500 }));
                let mut sequence = setup.task(task, tasks).restore(&before).open()?;
                numbers.extend(sequence.take(if round < 5 { random.usize(..40) } else { 501 })?);
                sequence.finish_batch()?;
                saved.extend(&sequence.saved()[before.len()..]);
            }
        }
        assert_eq!(numbers.into_iter().collect::<Tuples>().sorted(), Vec::from_iter(0..500));
    }
    Ok(())
}

#[test]
fn sequence_keeps_its_rate_and_makes_up_at_most_a_second() -> Result {
    let config = json!({ "rate": 400 });
    let mut sequence = TestSpout::named(&PLUGIN, "sequence").config(config).task(0, 2).open()?;
    let start = sequence.now();
    sequence.take(1001)?;
    assert_eq!((sequence.now().micros() - start.micros() + 2500) / 5000, 1000);

    sequence.elapse(Duration::from_secs(60));
    while sequence.next_tuple()? == Next::Ready {}
    assert_eq!(sequence.emitted().len(), 201);
    Ok(())
}

#[test]
fn split_cuts_at_white_space_or_at_a_separator() -> Result {
    let mut split = TestBolt::named(&PLUGIN, "split").input(["line"]).open()?;
    split.send_all([Some(" red\u{a0}fox "), None, Some("")])?;
    assert_eq!(split.emitted(), ["red", "fox"]);

    let config = json!({ "field": "tags", "separator": "," });
    let mut split =
        TestBolt::named(&PLUGIN, "split").config(config).input(["id", "tags"]).open()?;
    split.send((1, "a b,,c"))?;
    assert_eq!(split.emitted(), ["a b", "", "c"]);
    Ok(())
}

fn count(config: serde_json::Value) -> Result<TestBolt> {
    TestBolt::named(&PLUGIN, "count").config(config).input(["word"]).open()
}

#[test]
fn count_emits_sorted_totals_from_its_saved_state() -> Result {
    let mut count = count(json!({ "by": ["word"] }))?;
    count.send_all(["red", "fox", "red"])?;
    count.finish_batch()?;
    count.send("lost in the crash")?;
    count.restart()?;
    count.tick()?;
    count.end()?;
    assert_eq!(count.emitted(), [("fox", 1), ("red", 2)]);
    Ok(())
}

#[test]
fn count_emits_for_each_tuple_or_each_period() -> Result {
    let mut running = count(json!({ "by": ["word"], "emit": "running" }))?;
    running.send_all(["red", "fox", "red"])?;
    running.end()?;
    assert_eq!(running.emitted(), [("red", 1), ("fox", 1), ("red", 2)]);

    let mut periodic = count(json!({ "emit": "10s" }))?;
    periodic.elapse(Duration::from_secs(10))?;
    periodic.send_all(["red", "fox"])?;
    periodic.elapse(Duration::from_secs(10))?;
    assert_eq!(periodic.emitted(), [0, 2]);
    Ok(())
}
