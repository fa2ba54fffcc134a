//! `std.parse` on formats whose lines stand alone, and the spellings of each type.

use gale_plugin_api::prelude::*;
use gale_plugin_api::testing::*;
use gale_std::PLUGIN;

fn parser(config: serde_json::Value) -> Result<TestBolt> {
    TestBolt::named(&PLUGIN, "parse").config(config).input(["line"]).open()
}

#[track_caller]
fn assert_rejects(parse: &mut TestBolt, line: &str, reason: &str) {
    let error = parse.send(line).expect_err(line);
    assert_eq!(error.kind(), ErrorKind::Reject);
    assert!(error.to_string().contains(reason), "{line}: {error}");
}

const NULL: Value = Value::Null;

#[test]
fn json_fields_are_found_by_dotted_names() -> Result {
    let fields = json!({ "user.name": "text", "items.1": "int", "user": "any", "id": "any" });
    let mut parse = parser(json!({ "format": "json", "fields": fields }))?;
    parse.send(r#"{"x":[{"id":1}],"user":{"n\u0061me":"A\tB"},"items":[1,2.0],"id":"7"}"#)?;
    parse.send(r#" {"user.name":5, "items":null, "id":18446744073709551615} "#)?;
    parse.send("  ")?;
    let user = Value::Map(vec![("name".into(), "A\tB".into())]);
    let expected = [("A\tB", 2.into(), user, "7"), ("5", NULL, NULL, "18446744073709551615")];
    assert_eq!(parse.emitted(), expected);

    assert_rejects(&mut parse, r#"{"id":1"#, "not JSON");
    assert_rejects(&mut parse, r#"{"id":1} {"id":2}"#, "not JSON");
    assert_rejects(&mut parse, "[1]", "not a JSON object");
    assert_rejects(&mut parse, r#"{"items":[0,1.5]}"#, "`items.1`: \"1.5\" is not a whole number");
    assert_rejects(&mut parse, &format!(r#"{{"x":{}}}"#, "[".repeat(100_000)), "recursion");
    Ok(())
}

#[test]
fn access_logs_parse_in_both_formats_and_with_odd_requests() -> Result {
    let mut parse = parser(json!({ "format": "access_log" }))?;
    let start = "::1 - Jo Ann [31/Dec/2020:23:59:58 -0100]";
    parse.send_all(
        [
            r#""GET /a b HTTP/1.1" 200 12 "http://r/" "an \"agent\"" 0.003"#,
            r#""\x16\x03" 400 -"#,
            r#""GET /" 200 1 "-" "cut sh"#,
        ]
        .map(|rest| format!("{start} {rest}")),
    )?;
    let start = ("::1", "Jo Ann", "2021-01-01T00:59:58Z".parse::<Timestamp>()?);
    let expected = [
        (
            start,
            Some("GET"),
            "/a b",
            Some("HTTP/1.1"),
            200,
            12,
            Some("http://r/"),
            Some(r#"an \"agent\""#),
        ),
        (start, None, r"\x16\x03", None, 400, 0, None, None),
        (start, Some("GET"), "/", None, 200, 1, None, Some("cut sh")),
    ];
    assert_eq!(parse.emitted(), expected);

    assert_rejects(&mut parse, "hello", "no [time]");
    assert_rejects(&mut parse, r#"a - - [31/Feb/2020:23:59:58 +0000] "GET /" 200 1"#, "`time`");
    assert_rejects(&mut parse, r#"a - - [01/Feb/2020:23:59:58 +0000] "GET /" 20"#, "no status");
    assert_rejects(
        &mut parse,
        r#"site:80 a - - [01/Feb/2020:23:59:58 +0000] "-" 200 1"#,
        "no client",
    );
    Ok(())
}

#[test]
fn logfmt_has_quoted_values_and_bare_flags() -> Result {
    let fields = json!({ "msg": "text", "n": "any", "retry": "bool" });
    let mut parse = parser(json!({ "format": "logfmt", "fields": fields }))?;
    parse.send_all([r#"at=x msg="n=1 \"q\"" n=2 retry"#, r#"n=007 msg="C:\dir""#])?;
    let expected = [(r#"n=1 "q""#, Value::Int(2), Some(true)), (r"C:\dir", "007".into(), None)];
    assert_eq!(parse.emitted(), expected);
    assert_rejects(&mut parse, "plain words", "no key=value");
    assert_rejects(&mut parse, r#"msg="open"#, "never closes");
    Ok(())
}

#[test]
fn a_pattern_gives_its_groups_and_the_kept_fields() -> Result {
    let pattern = r"(?<level>[A-Z]+)( (?<code>\d+))?";
    let mut parse = parser(json!({ "format": "regex", "pattern": pattern, "keep": ["line"] }))?;
    parse.send_all(["WARN 7", "INFO"])?;
    assert_eq!(parse.emitted(), [("WARN", Some("7"), "WARN 7"), ("INFO", None, "INFO")]);
    assert_rejects(&mut parse, "quiet", "does not match");

    let config = json!({ "format": "regex", "pattern": pattern, "fields": { "cod": "int" } });
    assert!(parser(config).map(drop).unwrap_err().to_string().contains("did you mean `code`"));
    Ok(())
}

/// Reads the whole line as one field.
fn reader(kind: &str, mut config: serde_json::Value) -> Result<TestBolt> {
    (config["format"], config["pattern"]) = (json!("regex"), json!("(.*)"));
    config["fields"] = json!({ "value": kind });
    parser(config)
}

#[test]
fn a_number_is_read_if_it_can_mean_only_one_thing() -> Result {
    let mut float = reader("float", json!({}))?;
    let spellings = ["1234.5", "1,234.5", "1.234,5", "1 234,5", "1'234.50", "1234,5", "1,2345E+03"];
    float.send_all(spellings)?;
    assert_eq!(float.emitted(), spellings.map(|_| 1234.5));
    assert_rejects(&mut float, "1,234", "set `decimal`");
    for text in ["1,2,3", "12 34", "inf", "$5", ".", "e"] {
        assert_rejects(&mut float, text, "not a number");
    }

    let mut int = reader("int", json!({}))?;
    int.send_all([" -1234 ", "\u{2212}1,234", "-1234.0", "-1.234e3", "N/A"])?;
    assert_eq!(int.emitted(), [Some(-1234), Some(-1234), Some(-1234), Some(-1234), None]);
    assert_rejects(&mut int, "1.000", "set `decimal`");
    assert_rejects(&mut int, "9223372036854775808", "too large");

    let mut european = reader("float", json!({ "decimal": "," }))?;
    european.send_all(["1.234", "1,234"])?;
    assert_eq!(european.emitted(), [1234.0, 1.234]);
    assert_rejects(&mut european, "1.5", "not a number");
    Ok(())
}

#[test]
fn a_time_is_read_if_it_can_mean_only_one_thing() -> Result {
    let mut time = reader("timestamp", json!({}))?;
    let spellings = [
        "2024-03-25T14:30:00Z",
        "2024-03-25 14:30:00,000",
        "2024-03-25T16:30+02:00",
        "2024-03-25 15:30:00 +0100",
        "2024-03-25 14:30:00 UTC",
        "2024/3/25 14:30",
        "25.03.2024 14:30:00",
        "25/03/2024 14:30",
        "3/25/2024 2:30:00 PM",
        "March 25, 2024 2:30 pm",
        "25-Mar-2024 14:30",
        "25/Mar/2024:14:30:00 +0000",
        "Mon, 25 Mar 2024 14:30:00 GMT",
        "1711377000",
        "1711377000.0",
        "1711377000000",
        "1711377000000000000",
    ];
    let expected: Timestamp = spellings[0].parse()?;
    for text in spellings {
        time.send(text)?;
        assert_eq!(time.emitted(), [expected], "{text}");
    }
    assert_rejects(&mut time, "01/02/2024", "day or its month first");
    assert_rejects(&mut time, "45376.6", "spreadsheet");
    for text in ["01/02/24", "2024-03-25 14:30 CST", "2024-02-30", "soon"] {
        assert_rejects(&mut time, text, "set `time_format`");
    }

    let config = json!({ "time_format": "%d/%m/%y %H:%M", "time_zone": "Europe/Paris" });
    let mut stated = reader("timestamp", config)?;
    stated.send("25/03/24 15:30")?;
    assert_eq!(stated.emitted(), [expected]);
    Ok(())
}
