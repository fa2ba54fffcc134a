//! Plugins built from C with the header's helpers.

mod support;

use std::sync::LazyLock;

use gale_plugin_api::hosting::Plugin;
use gale_plugin_api::testing::*;
use gale_plugin_api::{ErrorKind, Result, Timestamp, Tracking, Value};
use support::c_plugin;

static STARTER: LazyLock<Plugin> = LazyLock::new(|| c_plugin("../plugins/starter-c/plugin.c"));
static PROBES: LazyLock<Plugin> = LazyLock::new(|| c_plugin("tests/c/probes.c"));

#[test]
fn the_example_spout_feeds_the_example_bolt() -> Result {
    let mut lines = TestSpout::hosted(*STARTER, "lines").config(json!({ "count": 2 })).open()?;
    let mut split = TestBolt::hosted(*STARTER, "split").input(["line"]).open()?;
    split.send_all(lines.take_all()?)?;
    assert_eq!(split.emitted(), ["the", "wind", "rose", "the", "sea", "rose"]);
    assert_eq!(split.send(7).unwrap_err().to_string(), "`line` is not text");
    assert_eq!(split.rejected(), [7]);
    Ok(())
}

#[test]
fn words_of_every_length_come_out_whole_across_spills() -> Result {
    let mut random = fastrand::Rng::with_seed(1);
    let mut line = || -> String {
        let len = random.usize(..120);
        (0..len)
            .map(|_| random.choice("abcdefgé€ \t".chars().collect::<Vec<_>>()).unwrap())
            .collect()
    };
    let lines: Vec<String> = (0..1200).map(|_| line()).collect();
    let mut split = TestBolt::hosted(*STARTER, "split").input(["id", "line"]).open()?;
    split.send_all(lines.iter().enumerate())?;
    let words: Vec<_> = lines.iter().flat_map(|line| line.split_whitespace()).collect();
    assert_eq!(split.emitted(), words);
    Ok(())
}

#[test]
fn every_kind_of_value_passes_through_unchanged() -> Result {
    let mut values = vec![Value::Null, true.into(), (-5).into(), 1.5.into(), Timestamp::MAX.into()];
    values.extend([Value::List(vec![]), Value::Map(vec![("a".into(), vec![1.into()].into())])]);
    for len in (0..20).chain([300_000]) {
        let text: String = ('a'..='z').cycle().take(len).collect();
        values.extend([text.as_bytes().into(), text.into()]);
    }
    let tuples: Vec<_> = values.iter().zip(values.iter().rev()).collect();
    let mut echo = TestBolt::hosted(*PROBES, "echo").input(["a", "b"]).open()?;
    echo.send_all(&tuples)?;
    assert_eq!(echo.emitted(), tuples);
    Ok(())
}

#[test]
fn a_spout_reads_its_options_and_hears_of_its_tuples() -> Result {
    let config = json!({ "integer": -3, "real": 0.25, "flag": true, "text": "\"é\"" });
    let mut spout = TestSpout::hosted(*PROBES, "options").config(config).open()?;
    assert_eq!(spout.take(1)?, [(-3, 0.25, true, "\"é\"", Timestamp::default())]);
    assert_eq!(spout.sent()[0].tracking, Tracking::Replay(7));
    spout.ack(7)?;
    spout.fail(8)?;
    spout.next_tuple()?;
    assert_eq!(spout.emitted_on("settled"), [(7, 8)]);
    Ok(())
}

#[test]
fn a_bolt_keeps_state_and_gets_its_end_and_close() -> Result {
    let mut tally = TestBolt::hosted(*PROBES, "tally").input(["n"]).open()?;
    tally.send_all(0..5)?;
    tally.end()?;
    assert_eq!(tally.emitted(), [5]);
    assert_eq!(tally.close().unwrap_err().to_string(), "closed 1");
    Ok(())
}

#[test]
fn the_catalog_quotes_its_texts() -> Result {
    let catalog = PROBES.catalog()?;
    assert_eq!((&*catalog.version, &*catalog.components[0].doc), ("1.2.3", "Say \"echo\"\n\\"));
    Ok(())
}

#[test]
fn wrong_options_and_fields_are_found_before_anything_opens() {
    for (config, expected) in [
        (json!({ "intger": 1 }), "config.intger: there is no such option"),
        (json!({ "integer": "1" }), "config.integer: expected an integer"),
        (json!({ "integer": 1.5 }), "config.integer: expected an integer"),
        (json!({ "integer": u64::MAX }), "config.integer: expected an integer"),
        (json!({ "real": [] }), "config.real: expected a number"),
        (json!({ "flag": "true" }), "config.flag: expected true or false"),
        (json!({ "text": 1 }), "config.text: expected text of under 8 bytes"),
        (json!({ "text": "12345678" }), "config.text: expected text of under 8 bytes"),
        (json!({ "text": "x".repeat(5000) }), "config.text: expected text of under 8 bytes"),
    ] {
        let error = TestSpout::hosted(*PROBES, "options").config(config).declare().unwrap_err();
        assert_eq!(error.to_string(), expected);
    }
    let fault = |setup: Setup<TestBolt>| setup.declare().unwrap_err().to_string();
    let split = || TestBolt::hosted(*STARTER, "split");
    assert_eq!(fault(split().input(["text"])), "`source` emits no field `line`");
    assert!(fault(split().input(["line"]).input(["id", "line"])).contains("one position"));
    assert!(fault(TestBolt::hosted(*PROBES, "bad_spec")).contains("spec is malformed"));
}

#[test]
fn each_malformed_batch_is_an_error_that_names_its_fault() -> Result {
    for (fault, expected) in [
        ("short text", "malformed batch: field 0: text is not UTF-8"),
        ("long text", "malformed batch: field 0: text is not UTF-8"),
        ("list", "a list or map is malformed"),
        ("tag", "unknown tag"),
        ("padding", "not padded with zeros"),
        ("offset", "outside the arena"),
        ("row count", "does not fit its buffer"),
        ("arena length", "does not fit its buffer"),
        ("arity", "emitted 2 fields"),
        ("stream", "stream number 1 is not declared"),
        ("routed tag", "unknown tag"),
        ("routed null", "its cells or its arena are null"),
        ("routed stream", "stream number 9 is not declared"),
        ("origin", "malformed batch: no input row 7"),
        ("cursor", "left its cursor at 99"),
        ("status", "unknown status 42"),
    ] {
        let mut broken = TestBolt::hosted(*PROBES, "broken").input(["fault"]).open()?;
        let error = broken.send(fault).unwrap_err();
        assert!(error.to_string().contains(expected), "{fault}: {error}");
        assert_eq!(error.kind(), ErrorKind::Fatal, "{fault}");
        assert!(broken.emitted().is_empty(), "{fault}");
    }
    Ok(())
}

#[test]
fn a_tuple_past_the_size_limit_rejects_its_input() -> Result {
    let mut broken = TestBolt::hosted(*PROBES, "broken").input(["fault"]).open()?;
    assert_eq!(
        broken.send("too large").unwrap_err().to_string(),
        "a tuple may take at most 64 MiB"
    );
    assert_eq!(broken.rejected(), ["too large"]);
    Ok(())
}
