//! The commands that show plugins, topologies and the program itself.

use gale_tests::{Running, Sandbox, repository};

#[track_caller]
fn prints(sandbox: &Sandbox, arguments: &str, expected: &[&str]) -> String {
    let output = sandbox.host(&arguments.split(' ').collect::<Vec<_>>()).exited(0).stdout;
    for text in expected {
        assert!(output.contains(text), "no {text:?} in:\n{output}");
    }
    output
}

#[test]
fn plugins_lists_each_component_with_its_kind() {
    let sandbox = Sandbox::with_plugins(&["puppet"]);
    let expected = ["(built in)", "std.count", "libpuppet.so)", "puppet.last     grouping  Sends"];
    prints(&sandbox, "plugins --plugin-dir plugins", &expected);
    assert!(!prints(&sandbox, "plugins", &[]).contains("/plugins/libpuppet.so"));
}

#[test]
fn describe_shows_a_components_doc_options_and_streams() {
    let sandbox = Sandbox::with_plugins(&["puppet"]);
    let expected = [
        "puppet.step (bolt)\n\n  Drops every tuple.",
        "`default` (a, b, c)",
        "  x: a whole number\n      A number to emit.",
        "  nested.patience: a duration",
    ];
    let one = prints(&sandbox, "describe puppet.step --plugin-dir plugins", &expected);
    assert!(!one.contains("puppet.source"));
    prints(&sandbox, "describe plugins/libpuppet.so", &[&one, "puppet.source (spout)"]);
    prints(&sandbox, "describe std.file", &["path: text or a list of text; required"]);
    let row = "| `x` | a whole number | A number to emit. |";
    prints(&sandbox, "describe plugins/libpuppet.so --markdown", &["## `puppet.step`", row]);
    sandbox.host(&["describe", "std.cuont"]).exited(2).said("did you mean `count`?");
}

#[test]
fn a_graph_keeps_odd_names_as_text() {
    let sandbox = Sandbox::with_plugins(&["puppet"]);
    sandbox.write(
        "t.toml",
        r#"
        spouts.s.component = "puppet.source"
        spouts.s.config.spec.streams = [{ name = "odd", fields = ['"|<b>'] }]
        [bolts.end]
        component = "std.discard"
        parallelism = 2
        inputs = [{ from = "s", stream = "odd", fields = ['"|<b>'] }]
        "#,
    );
    let dot = r#"digraph "t" {
  rankdir=LR
  "s" [shape=ellipse, label="s\npuppet.source"]
  "end" [shape=box, label="end ×2\nstd.discard"]
  "s" -> "end" [label="odd: fields(\"|<b>)"]
}
"#;
    assert_eq!(prints(&sandbox, "graph t.toml --format dot", &[]), dot);
    let mermaid = r#"flowchart LR
  n0(["s<br>puppet.source"])
  n1["end ×2<br>std.discard"]
  n0 -->|"odd: fields(#34;#124;#60;b#62;)"| n1
"#;
    assert_eq!(prints(&sandbox, "graph t.toml --format mermaid", &[]), mermaid);
}

#[test]
fn the_schema_in_the_repository_is_current() {
    let kept = std::fs::read_to_string(repository().join("docs/topology.schema.json")).unwrap();
    assert!(prints(&Sandbox::with_plugins(&[]), "schema", &[]) == kept, "run scripts/reference");
}

#[test]
fn completions_complete_a_command_in_bash() {
    let script = prints(&Sandbox::with_plugins(&[]), "completions bash", &[]);
    let ask = "COMP_WORDS=(host des); COMP_CWORD=1; _host host des host; echo \"${COMPREPLY[@]}\"";
    let bash = std::process::Command::new("bash").args(["-c", &(script + ask)]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&bash.stdout), "describe\n");
}

#[test]
fn a_wrong_call_exits_with_2() {
    let sandbox = Sandbox::with_plugins(&[]);
    sandbox.host(&["chekc"]).exited(2).said("check");
    sandbox.host(&["check", "t.toml", "--set", "X"]).exited(2).said("NAME=VALUE");
}

#[test]
fn the_program_is_also_called_gale() {
    let mut command = std::process::Command::new(gale_tests::program("gale"));
    command.args(["describe", "--help"]);
    assert!(Running::start(command).wait().exited(0).stdout.contains("Usage: gale describe"));
}
