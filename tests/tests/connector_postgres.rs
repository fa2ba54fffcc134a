//! `postgres.write`, on a real server.

use gale_tests::servers::{sql, unique, variable};
use gale_tests::{Finished, Sandbox};

const GUARANTEES: [&str; 2] = ["at-least-once", "exactly-once"];

/// Writes these fields of JSON lines to a table, and also gives the dead letters.
fn load(guarantee: &str, lines: &str, fields: &[&str], options: &str) -> (Finished, String) {
    load_into(&variable("POSTGRES_URL"), guarantee, lines, fields, options)
}

fn load_into(
    url: &str,
    guarantee: &str,
    lines: &str,
    fields: &[&str],
    options: &str,
) -> (Finished, String) {
    let fields = fields.join(", ");
    let sandbox = Sandbox::with_plugins(&["gale-postgres"]);
    let topology = format!(
        r#"name = "load"
        settings = {{ guarantee = "{guarantee}", dead_letters = "dead.jsonl" }}
        spouts.lines = {{ component = "std.file", config = {{ path = "input.jsonl" }} }}
        bolts.rows = {{ component = "std.parse", inputs = ["lines"], config = {{ format = "json", fields = {{ {fields} }} }} }}
        bolts.table = {{ component = "postgres.write", inputs = ["rows"], config = {{ url = "${{URL}}", {options} }} }}"#
    );
    sandbox.write("input.jsonl", lines).write("topology.toml", topology);
    let run = sandbox.host(&["run", "topology.toml", "--set", &format!("URL={url}")]);
    (run, sandbox.read("dead.jsonl"))
}

const ID_AND_N: &[&str] = &["id = 'int'", "n = 'any'"];

#[test]
#[ignore = "needs scripts/servers"]
fn a_replayed_row_and_a_mistyped_one_leave_the_rest_of_their_batch_alone() {
    let n = |id| if id == 50 { "\"fifty\"".into() } else { format!("{id}") };
    let lines: String = (0..100).map(|id| format!("{{\"id\":{id},\"n\":{}}}\n", n(id))).collect();
    for (guarantee, key) in GUARANTEES.into_iter().flat_map(|it| [(it, "['id']"), (it, "[]")]) {
        let table = unique("batch");
        sql(&format!(
            "CREATE TABLE {table} (id int, n int); CREATE UNIQUE INDEX ON {table} (id);
             INSERT INTO {table} VALUES (7, 7)"
        ));
        let (run, letters) =
            load(guarantee, &lines, ID_AND_N, &format!("table = '{table}', key = {key}"));
        run.exited(3);
        assert_eq!(sql(&format!("SELECT count(*), sum(n) FROM {table}")), ["99|4900"]);
        assert_eq!(letters.lines().count(), 1, "{letters}");
        assert!(letters.contains("fifty") && letters.contains("column `n`"), "{letters}");
    }
}

#[test]
#[ignore = "needs scripts/servers"]
fn an_insert_that_clashes_with_a_different_row_is_a_dead_letter() {
    let table = unique("clash");
    sql(&format!(
        "CREATE TABLE {table} (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, n varchar(2))"
    ));
    let lines = r#"{"id":1,"n":"a"}
        {"id":1,"n":"b"}
        {"id":2,"n":"too long"}
        {"id":3,"n":"\u0000"}
        {"id":4}"#;
    let (run, letters) = load("exactly-once", lines, ID_AND_N, &format!("table = '{table}'"));
    run.exited(3);
    assert_eq!(sql(&format!("SELECT * FROM {table} ORDER BY id")), ["1|a", "4|"]);
    assert_eq!(letters.lines().count(), 3, "{letters}");
}

#[test]
#[ignore = "needs scripts/servers"]
fn an_upsert_keeps_the_last_good_row_of_each_key() {
    let mut lines: String =
        (0..20_000).map(|n| format!("{{\"id\":{},\"n\":{n}}}\n", n % 2)).collect();
    lines += "{\"id\":1,\"n\":-1}\n";
    for guarantee in GUARANTEES {
        let table = unique("upsert");
        sql(&format!("CREATE TABLE {table} (id int PRIMARY KEY, n int CHECK (n >= 0))"));
        load(guarantee, &lines, ID_AND_N, &format!("table = '{table}', key = 'id'")).0.exited(3);
        assert_eq!(sql(&format!("SELECT * FROM {table} ORDER BY id")), ["0|19998", "1|19999"]);
    }
}

#[test]
#[ignore = "needs scripts/servers"]
fn any_name_and_any_value_arrive_as_they_are_in_a_created_table() {
    let line = r#"{"user":"'); DROP TABLE x; --\t\\N\r\n\\.","end":"2026-03-01T12:00:07.25Z","a\"b":1.5,"ok":true,"tags":{"k":["\\",1]},"none":null}"#;
    let fields = [
        "user = 'text'",
        "end = 'timestamp'",
        "'a\"b' = 'float'",
        "ok = 'bool'",
        "tags = 'any'",
        "none = 'any'",
    ];
    for guarantee in GUARANTEES {
        let table = unique("Odd name");
        let options = format!("table = 'public.{table}', create = true");
        load(guarantee, line, &fields, &options).0.exited(0);
        let stored = sql(&format!("SELECT to_json(t) FROM \"{table}\" t")).concat();
        let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(json(&stored), json(&line.replace("25Z", "25+00:00")));
    }
}

#[test]
#[ignore = "needs scripts/servers"]
fn a_wrong_set_up_is_named_at_once_and_no_password_is_shown() {
    let (table, url) = (unique("wrong"), variable("POSTGRES_URL"));
    let password = variable("GALE_SERVERS_PASSWORD");
    sql(&format!("CREATE TABLE {table} (id int, n int); CREATE TABLE {table}_narrow (id int)"));
    for (url, options, reason) in [
        (url.clone(), "table = 'absent'".to_owned(), "\"absent\" does not exist"),
        (url.clone(), format!("table = '{table}_narrow'"), "column \"n\""),
        (url.clone(), format!("table = '{table}', key = 'id'"), "no unique or exclusion"),
        (url.replace('@', "x@"), format!("table = '{table}'"), "password authentication failed"),
        (url.replace("://", " "), format!("table = '{table}'"), "expected postgres://"),
        (format!("{url}?sslmode=require"), format!("table = '{table}'"), "certificate verify"),
    ] {
        let (run, _) = load_into(&url, "at-least-once", "", ID_AND_N, &options);
        let run = run.said(reason);
        assert!(run.status != Some(0) && !run.stderr.contains(&password), "{}", run.stderr);
    }
}

#[test]
#[ignore = "needs scripts/servers"]
fn values_that_need_no_conversion_arrive_the_same_for_a_user_who_may_only_insert() {
    let fields =
        ["b = 'bool'", "i = 'int'", "l = 'int'", "f = 'float'", "t = 'text'", "at = 'timestamp'"];
    let lines = r#"{"b":true,"i":-2147483648,"l":9223372036854775807,"f":0.1,"t":"é\t\\N","at":"1969-12-31T23:59:59.999999Z"}
        {"t":""}
        {"t":"too long"}"#;
    let expected =
        ["t|-2147483648|9223372036854775807|0.1|'é\t\\N'|1969-12-31 23:59:59.999999+00", "||||''|"];
    // A column of another type, or a value outside its column's, sends the rows as text.
    for (float, more, bad) in
        [("float8", "", 1), ("numeric", "", 1), ("float8", "\n{\"i\":2147483648}", 2)]
    {
        let (table, password) = (unique("typed"), variable("GALE_SERVERS_PASSWORD"));
        sql(&format!(
            "CREATE TABLE {table} (b bool, i int, l bigint, f {float}, t varchar(4), at timestamptz);
             CREATE USER {table} PASSWORD '{password}'; GRANT INSERT ON {table} TO {table}"
        ));
        let url = variable("POSTGRES_URL").replacen("gale", &table, 1);
        let (lines, options) = (format!("{lines}{more}"), format!("table = '{table}'"));
        let (run, letters) = load_into(&url, "at-least-once", &lines, &fields, &options);
        run.exited(3);
        let rows = format!("SELECT b, i, l, f, '''' || t || '''', at FROM {table} ORDER BY b");
        assert_eq!(sql(&rows), expected);
        assert!(letters.lines().count() == bad && letters.contains("column `t`"), "{letters}");
    }
}
