//! `host storm package` and `submit`, and packaged components with Gale standing in for Storm.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use gale_tests::shell::{dead_letters, numbers, through_bolt, with_script};
use gale_tests::{Running, Sandbox};
use serde_json::{Value, json};

const COUNTING: &str = r#"name = "counting"
    [settings]
    message_timeout = "1500ms"
    [spouts.lines]
    component = "std.file"
    max_pending = 7
    config = { path = "data/*.txt" }
    [bolts.split]
    component = "std.split"
    parallelism = 2
    tasks = 4
    tick = "5s"
    inputs = ["lines"]
    [bolts.count]
    component = "std.count"
    parallelism = 2
    inputs = ["split"]
    config = { by = ["word"] }
    [bolts.out]
    component = "std.write"
    inputs = [{ from = "count", grouping = "global" }]
    "#;

const PACKAGE: [&str; 7] = ["storm", "package", "storm.toml", "-o", "it.jar", "--flux", "flux.jar"];
const WITHOUT: [&str; 2] = ["--without", "exactly-once,durable-state"];

fn zipfile(sandbox: &Sandbox, arguments: &[&str]) {
    let mut python = Command::new("python3");
    python.args(["-m", "zipfile"]).args(arguments).current_dir(sandbox.path(""));
    Running::start(python).wait().exited(0);
}

/// A sandbox with `storm.toml`, some data, and a jar that passes for Flux.
fn with_topology(topology: &str, script: &str) -> Sandbox {
    let sandbox = with_script(script);
    for directory in ["org/apache/storm/flux", "data"] {
        std::fs::create_dir_all(sandbox.path(directory)).unwrap();
    }
    sandbox.write("org/apache/storm/flux/Flux.class", "").write("data/in.txt", "a b\nb\n");
    zipfile(sandbox.write("storm.toml", topology), &["-c", "flux.jar", "org"]);
    sandbox
}

/// Packages `storm.toml`, unpacks it into `jar/`, and returns its Flux file.
fn unpacked(sandbox: &Sandbox, options: &[&str]) -> Value {
    sandbox.host(&[&PACKAGE, options].concat()).exited(0);
    zipfile(sandbox, &["-e", "it.jar", "jar"]);
    serde_json::from_str(&sandbox.read("jar/topology.yaml")).unwrap()
}

/// The config with which a shell component starts a packaged one, as Storm would.
fn served(component: &Value, fields: &str) -> String {
    format!(
        "command = {}\ndirectory = 'jar/resources'\nfields = {fields}\nstreams.gale-end = ['task']",
        component["constructorArgs"][0]
    )
}

#[test]
fn the_jar_has_flux_the_wiring_and_the_included_files() {
    let sandbox = with_topology(COUNTING, "");
    let flux =
        unpacked(&sandbox, &[&WITHOUT[..], &["--workers", "3", "--include", "data"]].concat());
    let config = json!({ "topology.workers": 3, "topology.message.timeout.secs": 2 });
    assert_eq!((&flux["name"], &flux["config"]), (&json!("counting"), &config));
    let split = &flux["bolts"][0];
    assert_eq!(
        json!([split["id"], split["parallelism"], split["numTasks"]]),
        json!(["split", 2, 4])
    );
    let last_call =
        |it: &Value| it["configMethods"].as_array().unwrap().last().unwrap()["args"].clone();
    assert_eq!(last_call(split), json!(["topology.tick.tuple.freq.secs", 5]));
    assert_eq!(last_call(&flux["spouts"][0]), json!(["topology.max.spout.pending", 7]));
    let by_word = json!({ "type": "FIELDS", "args": ["word"], "streamId": "default" });
    let by_word = json!({ "from": "split", "to": "count", "grouping": by_word });
    assert!(flux["streams"].as_array().unwrap().contains(&by_word), "{flux:#}");

    assert!(sandbox.path("jar/org/apache/storm/flux/Flux.class").exists());
    assert_eq!(sandbox.read("jar/resources/files/0/data/in.txt"), "a b\nb\n");
    assert!(sandbox.read("jar/resources/gale.json").contains("\"files/0/data/*.txt\""));
    assert_eq!(sandbox.path("it.jar").metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn what_storm_lacks_is_refused_by_name() {
    let sandbox = with_topology(COUNTING, "");
    let refused = |options: &[&str]| sandbox.host(&[&PACKAGE, options].concat()).exited(2);
    refused(&[]).said("--without exactly-once").said("durable-state: `lines`, `count`");
    sandbox.write("storm.toml", COUNTING.replace("*.txt\"", "*.txt\", follow = true"));
    refused(&WITHOUT).said("end-of-input: `storm kill` would not let `count`");
    sandbox.write("storm.toml", COUNTING.replace("[settings]", "[settings]\nbatch_size = 9"));
    refused(&WITHOUT).said("`batch_size`");
    let window = "\"std.window\"\nconfig = { length = '1m', time = 'word', aggregates = { n = 'count' } }\n#";
    let topology = COUNTING.replace("config = { by = [\"word\"] }", "");
    sandbox.write("storm.toml", topology.replace("\"std.count\"\n", window));
    refused(&WITHOUT).said("event time (`count`)");
    assert!(!sandbox.path("it.jar").exists());
}

#[test]
fn submit_hands_the_jar_to_the_storm_command() {
    let sandbox = with_topology(COUNTING, "");
    let submit = || {
        let call = ["storm", "submit", "storm.toml", "--flux", "flux.jar"];
        let mut host = sandbox.command(&[&call[..], &WITHOUT, &["--", "-c", "a=b"]].concat());
        host.env("PATH", sandbox.path(""));
        Running::start(host).wait()
    };
    submit().exited(1).said("cannot start `storm`");
    sandbox.write("storm", "#!/bin/sh\n[ -s \"$2\" ] && shift 2 && echo \"$@\"");
    std::fs::set_permissions(sandbox.path("storm"), PermissionsExt::from_mode(0o700)).unwrap();
    let arguments =
        "org.apache.storm.flux.Flux --remote --no-splash --resource /topology.yaml -c a=b\n";
    assert_eq!(submit().exited(0).said("goes to the worker's log").stdout, arguments);
}

#[test]
fn a_served_spout_sends_a_failed_tuple_again() {
    let bolt = "from child import *\ndef process(t, n):
    if n == 7 and first_time('failed'): return send(command='fail', id=t['id']) or 'failed'
    emit(n, anchors=[t['id']])\nbolt(process)";
    let topology = through_bolt(300, "", "", "");
    let sandbox = with_topology(&topology, bolt);
    let flux = unpacked(&sandbox, &[]);
    let spout = served(&flux["spouts"][0], "['n']");
    let spout =
        format!("'std.shell_spout'\n[spouts.numbers.config]\nend_when_idle = '2s'\n{spout}\n#");
    let run = sandbox.run(&topology.replace("'std.sequence'\n", &spout)).exited(0);
    assert_eq!(numbers(&run), (0..300).collect::<Vec<_>>());
}

#[test]
fn a_served_bolt_retries_in_place_and_files_its_own_dead_letters() {
    let bolt = "from child import *\ndef process(t, n):
    if n == 299 or n == 7 and first_time('failed'): return send(command='fail', id=t['id']) or 1
    emit(n, anchors=[t['id']])\nbolt(process)";
    let topology = through_bolt(300, "max_attempts = 2", "", "directory = '../..'");
    let sandbox = with_topology(&topology.replace("dead.jsonl", "../../dead.jsonl"), bolt);
    let flux = unpacked(&sandbox, &[]);
    let (head, _) = topology.split_once("command =").unwrap();
    let run = sandbox.run(&format!("{head}{}", served(&flux["bolts"][0], "['n']"))).exited(0);
    assert_eq!(numbers(&run.said("a tuple went to")), (0..299).collect::<Vec<_>>());
    assert_eq!(dead_letters(&sandbox)[0]["tuple"], json!({ "n": 299 }));
}
