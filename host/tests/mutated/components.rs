//! What the stock components read: lines, files, expressions and their own state.

use gale_plugin_api::prelude::*;
use gale_plugin_api::testing::*;
use gale_std::PLUGIN;
use gale_tests::mutate;
use serde_json::Value as Json;

fn bolt(name: &str, config: &Json) -> Setup<TestBolt> {
    TestBolt::named(&PLUGIN, name).config(config.clone())
}

/// Whether it went well. The gate makes an error of a panic, which must not pass for a refusal.
#[track_caller]
fn succeeded<T>(outcome: &Result<T>) -> bool {
    outcome.as_ref().inspect_err(|it| assert_ne!(it.kind(), ErrorKind::Panic, "{it}")).is_ok()
}

/// Each line gives a tuple or a dead letter, and leaves no trace in how the next is read.
fn parses_line_by_line(config: &Json, samples: &[&str]) {
    let mut parse = bolt("parse", config).input(["line"]).open().unwrap();
    parse.send_all(samples).unwrap();
    let sound = parse.emitted().column(0)[0].clone();
    mutate(samples, 500, |bytes| {
        let line = String::from_utf8_lossy(bytes);
        let outcome = parse.send(&*line);
        parse.acked();
        let (emitted, rejected) = (parse.emitted().len(), parse.rejected().len());
        assert_eq!(emitted + rejected, usize::from(!line.trim_ascii().is_empty()), "{outcome:?}");
        parse.send(samples[0]).unwrap();
        assert_eq!(parse.emitted().column(0), [&sound]);
        outcome.is_ok()
    });
}

#[test]
fn mutated_access_logs() {
    parses_line_by_line(
        &json!({ "format": "access_log" }),
        &[
            r#"::1 - Jo [31/Dec/2020:23:59:58 -0100] "GET /a HTTP/1.1" 200 12 "http://r/" "an \"x\"""#,
            r#"10.0.0.1 - - [30/Dec/9999:20:00:00 +0000] "\x16\x03" 400 -"#,
        ],
    );
}

#[test]
fn mutated_json() {
    let fields = json!({
        "id": "int", "user.name": "text", "user": "any", "items.1": "float", "at": "timestamp",
        "ok": "bool",
    });
    parses_line_by_line(
        &json!({ "format": "json", "fields": fields }),
        &[
            r#"{"id":7,"user":{"n\u0061me":"A\tB","tags":[[null]]},"items":[1,2.5e3],"ok":true}"#,
            r#"{"at":1700000000.5,"id":"1,234","other":{"x":[NaN]}}"#,
            r#"{"at":"2024-03-25T14:30:00.5+01:00[Europe/Paris]","user.name":5}"#,
        ],
    );
}

#[test]
fn mutated_logfmt_numbers_and_times() {
    let fields = json!({ "n": "int", "x": "float", "at": "timestamp", "msg": "any", "ok": "bool" });
    parses_line_by_line(
        &json!({ "format": "logfmt", "fields": fields, "time_zone": "America/New_York" }),
        &[
            r#"n=1,234,567 x="−1 234,5e2" msg="disk \"full\"\u00e9" ok"#,
            r#"at="March 25, 2024 2:30:01.5 PM" x=1'234.5"#,
            r#"at="Mon, 25 Mar 2024 14:30:00 +0100" msg=0.5"#,
            "at=25/Mar/2024:14:30:00 n=12.0",
            "at=20240325 at=1711377000000 at=25.03.2024",
        ],
    );
}

#[test]
fn mutated_lines_for_a_pattern() {
    let config = json!({
        "format": "regex", "pattern": r"^(?<n>\S+) \[(?<at>.*)\](?: (?<rest>.*))?",
        "fields": { "n": "int", "at": "timestamp", "rest": "any" }, "time_format": "%d/%m/%Y %H:%M",
    });
    parses_line_by_line(&config, &["12 [01/02/2024 10:30] text", "-3 [31/12/1999 23:59]"]);
}

const TABLES: [&str; 2] = [
    "Prices\n\nid,Unit Price,note\n1,2.5,\"two\nlines, \"\"quoted\"\"\"\n2,\"1,234.5\",\nid,unit_price,note\n",
    "\"note\";id;unit_price\r\né; 3 ;1,5\r\n;4;1.234\r\n;;\r\n",
];

#[test]
fn mutated_tables() {
    let fields = json!({ "id": "int", "unit_price": "float", "note": "text" });
    let setup = bolt("parse", &json!({ "format": "csv", "fields": fields })).input(["line"]);
    mutate(&TABLES, 50, |bytes| {
        let (text, mut parse) = (String::from_utf8_lossy(bytes), setup.clone().open().unwrap());
        let faults = text.lines().filter(|line| !succeeded(&parse.send(line))).count();
        succeeded(&parse.end()) && faults == 0
    });
}

#[test]
fn mutated_lookup_tables() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let config = json!({ "path": file.path(), "by": "id", "fields": { "unit_price": "float" } });
    mutate(&TABLES, 50, |bytes| {
        std::fs::write(file.path(), bytes).unwrap();
        succeeded(&bolt("lookup", &config).input(["id"]).open())
    });
}

#[test]
fn mutated_files() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = "first\r\n  indented é\nsecond\n\nlast";
    std::fs::write(file.path(), text).unwrap();
    let gzip = std::process::Command::new("gzip").arg("-nc").arg(file.path()).output().unwrap();
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let config = json!({ "path": file.path(), "max_line": 100, "record_start": r"^\S" });
    mutate(&[text.into(), gzip.stdout.repeat(2), utf16], 50, |bytes| {
        std::fs::write(file.path(), bytes).unwrap();
        let mut spout = TestSpout::named(&PLUGIN, "file").config(config.clone()).open().unwrap();
        spout.take_all().expect("bad bytes never stop a file");
        spout.rejected().is_empty()
    });
}

#[test]
fn mutated_expressions() {
    let samples = [
        "n >= 500 && (text.startsWith('/a') || !(n in [1, 2])) ? n % 7 - 1 : n / 2 * -n",
        "[1, 2].exists(x, x == n) || text.matches('^a+$') || size(text.substring(1, 2)) > 0",
        "{'a': n}.a + int(double(n) / 3.0) + math.abs(n) + text.indexOf('b', 1)",
        "(timestamp('2024-01-01T00:00:00Z') + duration('1h')).getHours('+01:00')",
    ];
    mutate(&samples, 10, |bytes| {
        let config = json!({ "set": { "out": String::from_utf8_lossy(bytes) } });
        let map = bolt("map", &config).input(["n", "text"]).open();
        succeeded(&map) && {
            let mut map = map.unwrap();
            let tuples = [(0, ""), (i64::MIN, "é🌬b"), (i64::MAX, "/abc")];
            tuples.iter().filter(|tuple| succeeded(&map.send(tuple))).count() > 0
        }
    });
}

/// Checksums keep damage from state, so this is what a change in a component's own types would do.
#[test]
fn mutated_state() {
    let aggregates = json!({ "a": "distinct(n)", "b": "sum(n)", "c": "max(n)" });
    for (name, config) in [
        ("count", json!({ "by": ["key"] })),
        ("aggregate", json!({ "by": ["key"], "aggregates": aggregates })),
        ("dedupe", json!({ "by": ["key"], "within": "1s" })),
        ("window", json!({ "by": ["key"], "length": "1s", "aggregates": aggregates })),
        ("window", json!({ "by": ["key"], "length": 5, "slide": "1s", "time": "n" })),
        ("window", json!({ "by": ["key"], "gap": "1s", "time": "n" })),
    ] {
        let setup = bolt(name, &config).input(["key", "n"]);
        let mut first = setup.clone().open().unwrap();
        first.send_all([("a", 1), ("a", 2), ("a key that is not inline", 3)]).unwrap();
        first.finish_batch().unwrap();
        mutate(&[first.saved()], 50, |bytes| succeeded(&setup.clone().restore(bytes).open()));
    }
}
