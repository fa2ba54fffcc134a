//! The expression language, and `std.filter`, `std.map` and `std.route` on top of it.

use gale_plugin_api::prelude::*;
use gale_plugin_api::testing::*;
use gale_std::PLUGIN;

fn bolt(name: &str, config: serde_json::Value) -> Result<TestBolt> {
    TestBolt::named(&PLUGIN, name).config(config).input(["status", "bytes"]).open()
}

fn evaluate(source: &str) -> Result<Value> {
    let config = json!({ "set": { "result": source }, "keep": [] });
    let fields = ["n", "x", "path", "none", "time", "user", "http.code", "unit price"];
    let mut map = TestBolt::named(&PLUGIN, "map").config(config).input(fields).open()?;
    let user = Value::Map(vec![("tags".into(), vec!["a".into(), "b".into()].into())]);
    let time: Timestamp = "2024-03-25T14:30:00Z".parse()?;
    map.send((7, 0.5, "/api/v1", Value::Null, time, user, 200, 3))?;
    Ok(map.emitted()[0][0].clone())
}

#[test]
fn expressions_have_the_values_that_the_manual_gives() -> Result {
    let truths = [
        "n / 2 == 3 && n / 2.0 == 3.5 && n % 2 == 1 && -n < 0",
        "n * x == 3.5 && n == 7.0 && n != '7'",
        "path.startsWith('/api') && path.endsWith('1') && path.contains('i/') && size(path) == 7",
        r"path.matches('v\\d') && !path.matches(r'^\d')",
        "n in [1, 7] && !(path in ['a', 1]) && 'a' in user.tags",
        "path.split('/')[1].upperAscii() + string(n) == 'API7'",
        "math.round(x + 0.1) == 1 && math.greatest(n, 9) == 9 && int('4') == 4 && double(n) == 7",
        "time > timestamp('2024-01-01T00:00:00Z') && time.getHours('Europe/Paris') == 15",
        "(time - timestamp('2024-03-25T14:00:00Z')).getSeconds() == 1800",
        "time + duration('1h') > time",
        "user.tags.exists(tag, tag == 'b' && n > 1 && http.code == 200) && !has(user.name)",
        "http.code == 200 && field('unit price') == 3",
        "none == null && none != 1 && user.name == null && user.name.first == null",
        "none > 1 || true",
        "!(none > 1 && false)",
        "n / 0 == 1 || true",
        "(none > 1 ? 1 : 2) == 2",
    ];
    for source in truths {
        assert_eq!(evaluate(source).map_err(|it| it.context(source))?, true.into(), "{source}");
    }
    for source in ["none + 1", "!(none > 1)", "size(none)", "none.matches('a')", "none < 1 && true"]
    {
        assert_eq!(evaluate(source)?, Value::Null, "{source}");
    }
    let map = Value::Map(vec![("a".into(), 7.into()), ("b".into(), vec![0.5.into()].into())]);
    assert_eq!(evaluate("{'b': [x], 'a': n}")?, map);
    Ok(())
}

#[test]
fn mistakes_are_found_before_the_run() {
    let deep = format!("{}n{}", "(".repeat(5000), ")".repeat(5000));
    let long = vec!["n"; 10_000].join("+");
    let mistakes = [
        ("pth == 'a'", "no field `pth`; did you mean `path`?"),
        ("user.tags.all(tag, tga == 'a')", "no field `tga`"),
        ("bytes / 1024", "no field `bytes`"),
        ("path.startswith('/')", "did you mean `startsWith`?"),
        ("n = 1", "for `=` write `==`"),
        ("n > 1 and n < 3", "for `and` write `&&`"),
        ("path.matches('(')", "unclosed group"),
        ("time > timestamp('yesterday')", "timestamp"),
        ("", "column"),
        (&deep, "at most 96 deep"),
        (&long, "at most 96 deep"),
    ];
    for (source, reason) in mistakes {
        let error = evaluate(source).unwrap_err();
        let (option, message) = error.option().unwrap_or_else(|| panic!("{error}"));
        assert!(option == "set.result" && message.contains(reason), "{error}");
    }
}

#[test]
fn a_tuple_that_an_expression_cannot_take_is_rejected() {
    for source in
        ["n / 0", "n * 9223372036854775807", "path > 1", "int(path)", "n && true", "time - time"]
    {
        assert_eq!(evaluate(source).unwrap_err().kind(), ErrorKind::Reject, "{source}");
    }
}

#[test]
fn filter_drops_what_is_false_or_null() -> Result {
    let mut filter = bolt("filter", json!({ "where": "status >= 500" }))?;
    filter.send_all([(Some(200), 1), (Some(503), 2), (None, 3)])?;
    assert_eq!(filter.emitted(), [(503, 2)]);
    Ok(())
}

#[test]
fn map_sets_in_place_adds_at_the_end_and_keeps_in_order() -> Result {
    let cases = [
        (json!({}), json!({ "status": 200, "bytes": 2048 })),
        (
            json!({ "set": { "kb": "bytes / 1024" } }),
            json!({ "status": 200, "bytes": 2048, "kb": 2 }),
        ),
        (
            json!({ "set": { "a": "status", "status": "1" } }),
            json!({ "status": 1, "bytes": 2048, "a": 200 }),
        ),
        (json!({ "set": { "a": "1" }, "keep": ["a", "bytes"] }), json!({ "a": 1, "bytes": 2048 })),
    ];
    for (config, expected) in cases {
        let (mut map, expected) = (bolt("map", config)?, expected.as_object().unwrap());
        map.send((200, 2048))?;
        assert!(map.spec().streams[0].fields.iter().eq(expected.keys()));
        assert_eq!(map.emitted(), [Vec::from_iter(expected.values().cloned().map(Value::from))]);
    }
    Ok(())
}

#[test]
fn route_sends_to_every_match_and_the_rest_to_default() -> Result {
    let streams = json!({ "errors": "status >= 500", "large": "bytes > 9" });
    let mut route = bolt("route", json!({ "streams": streams }))?;
    route.send_all([(200, 1), (500, 1), (500, 10)])?;
    assert_eq!(route.emitted_on("errors"), [(500, 1), (500, 10)]);
    assert_eq!(route.emitted_on("large"), [(500, 10)]);
    assert_eq!(route.emitted(), [(200, 1)]);
    Ok(())
}
