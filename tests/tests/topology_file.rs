//! Reading a topology file: its errors, its variables and how it may be saved.

use gale_tests::{Finished, Running, Sandbox};

fn check(topology: &str, arguments: &[&str]) -> Finished {
    let sandbox = Sandbox::with_plugins(&["puppet"]);
    sandbox.write("t.toml", topology).host(&[&["check", "t.toml"], arguments].concat())
}

/// Each error's first line, without the file's name.
#[track_caller]
fn errors(topology: &str) -> Vec<String> {
    let stderr = check(topology, &[]).exited(2).stderr;
    stderr.lines().filter_map(|line| line.strip_prefix("t.toml:")).map(Into::into).collect()
}

const THREE_SLIPS: &str = r#"[spouts.lines]
component = "std.file"
config = { pth = "in.txt" }
[bolts.split]
component = "std.split"
inputs = ["lnes"]
[bolts.out]
component = "std.write"
inputs = [{ from = "split", grouping = "fields", fields = ["wrod"] }]
config = { path = "out.txt" }
"#;

#[test]
fn slips_that_depend_on_each_other_are_all_reported_and_nothing_opens() {
    let sandbox = Sandbox::with_plugins(&[]);
    let run = sandbox.write("in.txt", "a b").run(THREE_SLIPS).exited(2);
    let expected = r#"topology.toml:3:12: there is no option `pth`; did you mean `path`?
    3 | config = { pth = "in.txt" }
      |            ^^^
topology.toml:6:11: there is no component `lnes`; did you mean `lines`?
    6 | inputs = ["lnes"]
      |           ^^^^^^
topology.toml:9:60: `split` emits no field `wrod`; did you mean `word`?
    9 | inputs = [{ from = "split", grouping = "fields", fields = ["wrod"] }]
      |                                                            ^^^^^^
3 errors in topology.toml
"#;
    assert_eq!(run.stderr, expected);
    assert!(!sandbox.path("out.txt").exists() && !sandbox.path("state").exists());
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let saved = format!("\u{feff}{}", THREE_SLIPS.replace('\n', "\r\n"));
    assert_eq!(check(&saved, &[]).stderr, check(THREE_SLIPS, &[]).stderr);
}

#[test]
fn every_wrong_option_is_reported_at_any_depth() {
    let topology = r#"[spouts.s]
component = "puppet.source"
[spouts.s.config]
x = "7"
colour = "red"
nested = { patiense = "soon", sizes = [1, 256, true] }
"#;
    let expected = [
        "4:5: `x` must be a whole number; leave out the quotes",
        "5:1: there is no option `colour`; the choices are `spec`, `x`, `nested`",
        "6:12: there is no option `patiense`; did you mean `patience`?",
        r#"6:23: `patience` must be a duration such as "500ms", "30s" or "5m""#,
        "6:43: `sizes[]` must be at most 255",
        "6:48: `sizes[]` must be a whole number",
    ];
    assert_eq!(errors(topology), expected);
}

#[test]
fn every_wrong_key_is_reported() {
    let topology = r#"settings = { tick = 5, max_attempts = 0, checkpoint_interval = "0s" }
spouts.n = { component = "std.sequense", paralelism = 2 }
spouts.m = { component = "std.discard" }
bolts.n = { component = "discard", inputs = [{ from = "m", grouping = "shufle" }] }
bolts."a.b" = { component = "std.discard" }
"#;
    let expected = [
        r#"1:21: `tick` must be a duration, such as "30s""#,
        "1:39: `max_attempts` must be at least 1",
        "1:64: `checkpoint_interval` must be between a millisecond and ten years",
        "2:26: the plugin `std` has no `sequense`; did you mean `sequence`?",
        "2:42: there is no key `paralelism`; did you mean `parallelism`?",
        "3:26: `std.discard` is a bolt, not a spout",
        "4:7: `n` is already the name of a spout",
        "4:25: write `plugin.component`, as in `std.discard`",
        "4:71: there is no grouping `shufle`; did you mean `shuffle`?",
        "5:7: `a.b` needs the key `inputs`",
        "5:7: a component's name has only letters, digits, `-` and `_`, and does not start with `__`",
    ];
    assert_eq!(errors(topology), expected);
}

#[test]
fn one_slip_gives_one_error() {
    let sound = r#"
        spouts.n = { component = "std.sequence" }
        bolts.count = { component = "std.count", inputs = ["n"], config = { by = ["n"] } }
        bolts.again = { component = "std.count", inputs = ["count"], config.by = ["n"] }
        bolts.out = { component = "std.discard", inputs = [{ from = "again", fields = ["n"] }] }
    "#;
    check(sound, &[]).exited(0);
    for (right, wrong) in [
        ("std.sequence", "nowhere.sequence"),
        ("spouts.n", "spout.n"),
        (r#"{ by = ["n"] }"#, r#"{ by = "n" }"#),
        (r#"{ by = ["n"] }"#, r#"{ bye = ["n"] }"#),
        (r#"{ by = ["n"] }"#, r#"{ by = ["${UNSET_FIELD}"] }"#),
        (r#"{ by = ["n"] }"#, r#"{ by = ["m"] }"#),
        (r#"inputs = ["n"]"#, r#"inputs = ["elsewhere"]"#),
        (r#"inputs = ["n"]"#, r#"inputs = []"#),
        (r#"inputs = ["n"]"#, r#"inputs = ["n""#),
        ("from =", "form ="),
    ] {
        let errors = errors(&sound.replace(right, wrong));
        assert_eq!(errors.len(), 1, "{wrong}: {errors:#?}");
    }
}

#[test]
fn each_slip_in_syntax_is_reported_once() {
    let topology = "[spouts.n]\ncomponent = std.sequence\n[bolts.out]\ncomponent = \"std.write\n\
                    inputs = [\n'n',\n]\ndebug = True\n";
    let errors = errors(topology);
    let lines: Vec<_> = errors.iter().map(|error| &error[..2]).collect();
    assert_eq!(lines, ["2:", "4:", "8:"], "{errors:#?}");
}

#[test]
fn an_error_from_a_component_points_at_its_option() {
    let topology = r#"spouts.n.component = "std.sequence"
[bolts.count]
component = "std.count"
inputs = ["n"]
[bolts.count.config]
by = ["m"]
"#;
    assert_eq!(errors(topology), ["6:6: `by`: `n` emits no field `m`; did you mean `n`?"]);
}

#[test]
fn files_that_are_no_topology_are_refused() {
    let sandbox = Sandbox::with_plugins(&[]);
    sandbox.host(&["check", "t.toml"]).exited(2).said("t.toml: No such file");
    let deep = format!("a = {}", "[".repeat(100_000));
    for (contents, reason) in [
        (&b""[..], "needs a spout"),
        (b"name = \"caf\xe9\"", "UTF-8"),
        ("name =\u{a0}\"a\"".as_bytes(), "non-breaking space"),
        ("name = “a”".as_bytes(), "curly quote"),
        (deep.as_bytes(), "t.toml:1:"),
        (&[b'#'; 5 << 20], "larger than 4 MiB"),
    ] {
        sandbox.write("t.toml", contents).host(&["check", "t.toml"]).exited(2).said(reason);
    }
}

#[test]
fn variables_come_from_the_command_line_then_the_environment_then_defaults() {
    let sandbox = Sandbox::with_plugins(&[]);
    sandbox.write(
        "t.toml",
        r#"
        spouts.n = { component = "std.sequence", config.count = "${COUNT:-${OTHER:-1}}" }
        bolts.out = { component = "std.write", inputs = ["n"], debug = "${DEBUG:-false}" }
        "#,
    );
    let count = |environment: &[(&str, &str)], sets: &[&str]| {
        let mut command = sandbox.command(&[&["run", "t.toml"], sets].concat());
        command.env_remove("DEBUG").envs(environment.iter().copied());
        Running::start(command).wait().exited(0).stdout.lines().count()
    };
    assert_eq!(count(&[], &[]), 1);
    assert_eq!(count(&[("OTHER", "2"), ("COUNT", "")], &[]), 2);
    assert_eq!(count(&[("OTHER", "2"), ("COUNT", "3")], &[]), 3);
    assert_eq!(count(&[("COUNT", "3")], &["--set", "COUNT=9", "--set", "COUNT=4"]), 4);
}

#[test]
fn a_variables_value_stays_text_where_text_is_wanted() {
    let sandbox = Sandbox::with_plugins(&[]);
    for (template, value, file) in [
        ("${OUT}", "007", "007"),
        ("${OUT}", "12", "12"),
        ("${OUT}", "a\" = [${B}]", "a\" = [${B}]"),
        ("${TOPOLOGY_DIR}/$${OUT}-${OUT}", "x", "${OUT}-x"),
    ] {
        let topology = format!(
            r#"
            spouts.n = {{ component = "std.sequence", config.count = 1 }}
            bolts.out = {{ component = "std.write", inputs = ["n"], config.path = "{template}" }}
            "#
        );
        let set = format!("OUT={value}");
        sandbox.write("t.toml", topology).host(&["run", "t.toml", "--set", &set]).exited(0);
        assert_eq!(sandbox.read(file), "{\"n\":0}\n");
    }
}

#[test]
fn a_misspelled_variable_is_noticed() {
    let topology =
        |count| format!("spouts.n = {{ component = 'std.sequence', config.count = '{count}' }}");
    let unset = check(&topology("${COUNT}"), &["--set", "CUONT=1"]).exited(2);
    unset.said("the variable `COUNT` is not set; did you mean `CUONT`?");
    check(&topology("${COUNT:-1}"), &["--set", "CUONT=1"]).exited(0).said("CUONT has no effect");
}

#[test]
fn errors_do_not_show_the_values_of_variables() {
    let topology = r#"
        spouts.n = { component = "std.sequence", parallelism = "${KEY}" }
        spouts.m = { component = "std.sequence", config.count = "${KEY}" }
        bolts.a = { component = "std.count", inputs = ["n"], config.emit = "x${KEY}" }
        bolts.b = { component = "std.count", inputs = ["n"], config.by = ["${KEY}"] }
        bolts.d = { component = "std.count", inputs = ["n"], config.by = ["${WHO} ${URL}"] }
        bolts.c = { component = "std.discard", inputs = ["${KEY}"] }
    "#;
    let sets = ["--set", "KEY=hunter\"2", "--set", "WHO=me", "--set", "URL=db://me:hunter3@host"];
    let check = check(topology, &sets).exited(2).said("no field `${WHO} ${URL}`").said("6 errors");
    assert!(!check.stderr.contains("hunter"), "{}", check.stderr);
}
