//! `aggregate` with its combiner, `dedupe` and `lookup`, one task at a time.

use std::time::Duration;

use gale_plugin_api::prelude::*;
use gale_plugin_api::testing::*;

fn bolt(name: &str, config: serde_json::Value) -> Setup<TestBolt> {
    TestBolt::named(&gale_std::PLUGIN, name).config(config)
}

#[test]
fn aggregates_pass_over_nulls_and_sums_do_not_wrap() -> Result {
    let aggregates = json!({
        "all": "count", "some": "count(n)", "sum": "sum(n)", "mean": "mean(n)", "min": "min(n)",
        "kinds": "distinct(n)",
    });
    let config = json!({ "by": ["key"], "aggregates": aggregates });
    let mut totals = bolt("aggregate", config).input(["key", "n"]).open()?;
    totals.send_all([("a", Some(1)), ("a", None), ("a", Some(2)), ("b", None)])?;
    totals.send_all([i64::MAX, i64::MAX].map(|n| ("c", n)))?;
    totals.send_all([("d", 0.1); 10])?;
    assert_eq!(totals.send(("e", "7")).unwrap_err().to_string(), "field `n` is text, not a number");
    totals.finish_batch()?;
    totals.restart()?;
    totals.end()?;
    let (rows, null, big) = (totals.emitted(), ValueRef::Null, i64::MAX as f64);
    assert_eq!(Tuples::from_iter(&rows[..1]), [("a", 3, 2, 3, 1.5, 1, 2)]);
    assert_eq!(Tuples::from_iter(&rows[1..2]), [("b", 1, 0, null, null, null, 0)]);
    assert_eq!(Tuples::from_iter(&rows[2..3]), [("c", 2, 2, 2.0 * big, big, i64::MAX, 1)]);
    assert_eq!(Tuples::from_iter(&rows[3..]), [("d", 10, 10, 1.0, 0.1, 0.1, 1)]);
    Ok(())
}

#[test]
fn a_batch_gives_its_own_totals_or_those_so_far() -> Result {
    for (emit, second) in [("batch", 1), ("running", 3)] {
        let mut count =
            bolt("aggregate", json!({ "by": ["w"], "emit": emit })).input(["w"]).open()?;
        for batch in [&["red", "fox", "red"][..], &["red"]] {
            count.send_all(batch)?;
            count.finish_batch()?;
        }
        count.end()?;
        assert_eq!(count.emitted(), [("fox", 1), ("red", 2), ("red", second)]);
    }
    Ok(())
}

#[test]
fn the_combiner_steps_aside_when_keys_do_not_repeat() -> Result {
    let config = json!({ "by": ["key"], "aggregates": { "sum": "sum(n)" } });
    let mut combiner = bolt("aggregate_combiner", config.clone()).input(["key", "n"]).open()?;
    for batch in [&[("a", 1); 9][..], &[("a", 1), ("b", 1)], &[("b", 2); 3]] {
        combiner.send_all(batch)?;
        combiner.finish_batch()?;
    }
    let combined = combiner.emitted();
    assert_eq!(combined.len(), 1 + 2 + 3);
    let totals = bolt("aggregate", config).input(&combiner.spec().streams[0].fields);
    let mut totals = totals.with(|info| info.inputs.0[0].combined = true).open()?;
    totals.send_all(combined)?;
    totals.end()?;
    assert_eq!(totals.emitted(), [("a", 10), ("b", 7)]);
    Ok(())
}

#[test]
fn dedupe_lets_a_key_through_again_after_its_time() -> Result {
    let mut first = bolt("dedupe", json!({ "by": ["k"], "within": "10s" })).input(["k"]).open()?;
    for _ in 0..3 {
        first.send_all(["a", "a", "b"])?;
        first.elapse(Duration::from_secs(6))?;
    }
    assert_eq!(first.emitted(), ["a", "b", "a", "b"]);

    let mut timed = bolt("dedupe", json!({ "within": "10ms", "time": "t" })).input(["t"]).open()?;
    timed.send_all([0, 9, 30, 10, 21, 39, 40])?;
    assert_eq!(timed.emitted(), [0, 30, 10, 40]);
    timed.advance(Timestamp::from_millis(100))?;
    assert!(timed.state_keys("passed")?.is_empty());
    Ok(())
}

fn lookup(table: &str) -> Result<TestBolt> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, table)?;
    let config = json!({ "path": file.path(), "by": "id", "fields": { "price": "float" } });
    bolt("lookup", config).input(["id"]).open()
}

#[test]
fn lookup_reads_a_table_as_a_spreadsheet_saves_it() -> Result {
    let mut prices =
        lookup("\u{feff}Prices\r\n\r\nNote;ID;Price\r\n\"two\r\nlines\";7;1,5\r\n;;\r\n")?;
    prices.send_all([Some(7), Some(8), None])?;
    assert_eq!(prices.emitted(), [(Some(7), Some(1.5)), (Some(8), None), (None, None)]);
    Ok(())
}

#[test]
fn lookup_matches_a_whole_number_with_or_without_its_point() -> Result {
    let mut prices = lookup("id,price\n7.0,1\n8,2\n")?;
    prices.send_all([Value::from(7), 8.0.into(), "7".into()])?;
    assert_eq!(prices.emitted().column(1), [Some(1.0), Some(2.0), None]);
    Ok(())
}

#[test]
fn lookup_names_the_line_of_a_key_that_comes_twice() {
    let error = lookup("id,price\n7,1\n7,1\n7,2\n").unwrap_err().to_string();
    assert!(error.contains("line 4: an earlier row has other values"), "{error}");
}
