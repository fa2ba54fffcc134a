//! The rules that turn components and inputs into tasks, groupings and a guarantee.

use gale_tests::{Finished, Sandbox};

/// A topology of puppets, each on a line: its name, then its keys. Those with inputs are bolts.
fn topology(lines: &str) -> String {
    let table = |line: &str| {
        let (name, keys) = line.split_once(' ').unwrap_or((line, ""));
        match name {
            "settings" | "config" => format!("{name} = {{ {keys} }}\n"),
            _ if keys.contains("inputs") => {
                format!("bolts.{name} = {{ component = 'puppet.step', {keys} }}\n")
            }
            _ => format!("spouts.{name} = {{ component = 'puppet.source', {keys} }}\n"),
        }
    };
    lines.trim().lines().map(str::trim).map(table).collect()
}

fn host(command: &str, lines: &str) -> Finished {
    let sandbox = Sandbox::with_plugins(&["puppet"]);
    sandbox.write("t.toml", topology(lines)).host(&[command, "t.toml"])
}

#[track_caller]
fn prints(command: &str, lines: &str, expected: &[&str]) {
    let output = host(command, lines).exited(0).stdout;
    for text in expected {
        assert!(output.contains(text), "no {text:?} in:\n{output}");
    }
}

#[track_caller]
fn refused(lines: &str, reason: &str) {
    host("check", lines).exited(2).said(reason).said("1 error in");
}

#[test]
fn task_ids_follow_the_order_of_names() {
    let lines = "words parallelism = 2
        count inputs = ['words'], parallelism = 2, tasks = 5
        few inputs = ['words'], parallelism = 9, tasks = 2";
    let expected = [
        "count = puppet.step: tasks 1-5, 2 threads",
        "few = puppet.step: tasks 6-7, 2 threads",
        "words = puppet.source: tasks 8-9, 2 threads",
    ];
    prints("graph", lines, &expected);
}

#[test]
fn wiring_to_what_does_not_exist_is_refused() {
    refused("s\nb inputs = ['nobody']", "there is no component `nobody`");
    refused("s\nb inputs = [{ from = 's', stream = 'errors' }]", "`s` has no stream `errors`");
    refused("s\nb inputs = [{ from = 's', fields = ['size'] }]", "`s` emits no field `size`");
    refused("s\nb inputs = [{ from = 's', grouping = 'fields' }]", "needs `fields = [...]`");
    refused("s config.spec.streams = []\nb inputs = ['s']", "`s` emits nothing");
    refused("s\nb inputs = ['s', 's']", "already reads this stream");
}

#[test]
fn a_cycle_is_refused_with_its_path() {
    refused("s\na inputs = ['s', 'c']\nb inputs = ['a']\nc inputs = ['b']", "a -> b -> c -> a");
    refused("s\na inputs = ['a']", "cycle: a -> a");
}

#[test]
fn the_topology_overrides_what_a_component_declares_and_adds_to_its_config() {
    let lines = "settings max_parallelism = 2, max_pending = 30
        config y = 987
        s parallelism = 25, config = { x = 123, spec.max_parallelism = 20 }";
    prints("graph", lines, &["tasks 1-2, 2 threads, max_pending 30"]);
    let out = "bolts.out = { component = 'std.write', inputs = ['s'], config.format = 'text' }";
    let run = Sandbox::with_plugins(&["puppet"]).run(&(topology(lines) + out));
    assert_eq!(run.exited(0).stdout, "123 987 2\n123 987 2\n");
}

#[test]
fn a_components_key_beats_its_declaration_which_beats_the_settings() {
    let lines = "settings tick = '1s', max_pending = 5, debug = true
        s max_pending = 7, debug = false
        x inputs = ['s']
        y inputs = ['s'], config.spec.tick = '2s'
        z inputs = ['s'], config.spec.tick = '2s', tick = '3s'";
    let expected = [
        "max_pending 7\n",
        "2, 1 thread, tick 1s, debug",
        "3, 1 thread, tick 2s",
        "4, 1 thread, tick 3s",
    ];
    prints("graph", lines, &expected);
}

#[test]
fn limits_on_tasks_and_threads_are_enforced() {
    let too_many = "s tasks = 3, config.spec.max_parallelism = 2";
    host("check", too_many).exited(0).said("among 3 tasks, so it has 2");
    refused("s parallelism = 1025", "1025 threads, and the limit is 1024");
    refused("s tasks = 4001", "4001 tasks, and the limit is 4000");
    refused("s tasks = 1000\nx tasks = 1000, inputs = ['s']", "1000000 pairs of a sending");
    refused("s parallelism = 9223372036854775807", "the limit is 1024");
}

#[test]
fn a_keyed_bolt_is_grouped_by_its_key() {
    let lines = "s
        x inputs = ['s'], config.spec.key = [['b', 'a']]
        y inputs = ['s'], config.spec.key = [[]]";
    prints("graph", lines, &["from s, fields(b, a)", "from s, global"]);
    refused("s\nx inputs = ['s'], config.spec.key = [['size']]", "`s` emits no field `size`");
}

#[test]
fn a_grouping_may_split_a_key_only_over_one_task() {
    let lines = |tasks, input: &str| {
        format!(
            "s\nx tasks = {tasks}, config.spec.key = [['a', 'b']], inputs = [{{ from = 's', {input} }}]"
        )
    };
    for whole in ["grouping = 'global'", "fields = ['b']", "fields = ['b', 'a']"] {
        host("check", &lines(2, whole)).exited(0);
    }
    let splitting = ["shuffle", "all", "none", "partial_key", "puppet.last"];
    let splitting = splitting.map(|name| format!("grouping = '{name}'"));
    for input in splitting.iter().map(String::as_str).chain(["fields = ['a', 'c']"]) {
        refused(&lines(2, input), "would split a key");
        host("check", &lines(1, input)).exited(0);
    }
}

#[test]
fn all_inputs_must_send_a_key_to_the_same_task() {
    let lines = |second| {
        let inputs = format!("[{{ from = 's', fields = ['a'] }}, {{ from = 't', {second} }}]");
        format!("s\nt\nx tasks = 2, config.spec.key = [['a', 'b'], ['c', 'a']], inputs = {inputs}")
    };
    host("check", &lines("fields = ['c']")).exited(0);
    refused(&lines("fields = ['a']"), "sends a key to another task");
    refused(&lines("grouping = 'global'"), "sends a key to another task");
}

#[test]
fn direct_streams_and_direct_groupings_only_go_together() {
    let direct = "s config.spec.streams = [{ name = 'default', fields = ['a'], direct = true }]";
    let reader = "x inputs = [{ from = 's', grouping = 'direct' }]";
    prints("graph", &format!("{direct}\n{reader}"), &["from s, direct"]);
    refused(&format!("{direct}\nx inputs = ['s']"), "is direct, so it needs");
    refused(&format!("s\n{reader}"), "is not direct");
}

#[test]
fn what_a_component_declares_is_checked() {
    let time = "event_time = { fields = ['when'], lag = '1s', idle = '1s' }";
    refused(&format!("s\nx inputs = ['s'], config.spec.{time}"), "no field `when`");
    refused("s config.spec.streams = [{ name = 'x', fields = ['a', 'a'] }]", "two fields `a`");
}

#[test]
fn none_shares_threads_with_a_bolt_of_the_same_size() {
    let none = "inputs = [{ from = 'up', grouping = 'none' }]";
    let lines = |up, down| format!("s\nup inputs = ['s'], parallelism = 3, {up}\nx {none}, {down}");
    prints("graph", &lines("", ""), &["x = puppet.step: tasks 5-7, on the threads of up"]);
    prints("graph", &lines("", "parallelism = 2"), &["x = puppet.step: tasks 5-6, 2 threads"]);
    prints("graph", &lines("isolate = true", ""), &["x = puppet.step: task 5, 1 thread"]);
    prints("graph", &lines("", "isolate = true"), &["x = puppet.step: task 5, 1 thread"]);
    prints("graph", &format!("up\nx {none}"), &["x = puppet.step: task 2, 1 thread"]);
}

#[test]
fn a_combiner_goes_before_the_shuffle_whatever_the_parallelism() {
    let lines = |keys: &str| {
        let sum = "config.spec = { key = [['a']], combiner = 'partial' }";
        format!("s\nup inputs = ['s'], parallelism = 2\nsum {sum}, {keys}")
    };
    for tasks in [1, 3] {
        let expected = [
            "sum.combine = puppet.partial: tasks",
            "on the threads of up",
            "from sum.combine, fields(a)",
            "emits combined(a)",
        ];
        prints("graph", &lines(&format!("inputs = ['up'], tasks = {tasks}")), &expected);
    }
    for inputs in ["['s']", "['s', 'up']", "[{ from = 'up', fields = ['b'] }]"] {
        let graph = host("graph", &lines(&format!("inputs = {inputs}"))).exited(0).stdout;
        assert!(!graph.contains("combine"), "{graph}");
    }
}

#[test]
fn the_default_guarantee_is_the_strongest_that_the_components_allow() {
    for (source, step, delivery, promise) in [
        ("rewinding", "managed", "committed", "exactly-once"),
        ("rewinding", "stateless", "opaque", "exactly-once"),
        ("transactional", "stateless", "transactional", "exactly-once"),
        ("rewinding", "managed", "printed", "at-least-once (state is exactly-once"),
        ("rewinding", "stateless", "repeatable", "at-least-once (its writes cannot be taken back"),
        ("rewinding", "unmanaged", "committed", "at-least-once (`x` does not declare itself"),
        ("redelivering", "managed", "committed", "at-least-once (`s` cannot rewind"),
        ("rewinding", "managed", "transactional", "at-least-once (`out` skips a repeated"),
        ("forgetful", "managed", "committed", "at-least-once while the run lasts (`s` cannot"),
    ] {
        let lines = format!(
            "s config.spec.source = '{source}'
            x inputs = ['s'], config.spec.memory = '{step}'
            out inputs = ['x'], config.spec.delivery = '{delivery}'"
        );
        prints("check", &lines, &[&format!("  out: {promise}")]);
    }
}

#[test]
fn a_guarantee_that_is_asked_for_holds_or_is_refused() {
    let lines = |guarantee, source, sink| {
        format!(
            "settings guarantee = '{guarantee}'
            s config.spec.source = '{source}'
            out inputs = ['s'], config.spec.{sink}"
        )
    };
    let (managed, unmanaged) = ("memory = 'managed'", "memory = 'unmanaged'");
    for weaker in ["at-most-once", "at-least-once"] {
        let promise = format!("out: {weaker} (the settings ask for it)");
        prints("check", &lines(weaker, "rewinding", managed), &[&promise]);
    }
    refused(&lines("exactly-once", "forgetful", managed), "cannot hold: `s` cannot rewind");
    refused(&lines("exactly-once", "rewinding", unmanaged), "cannot hold: `out` does not declare");
    let skips = "delivery = 'transactional'";
    refused(&lines("exactly-once", "rewinding", skips), "which `s` may fill differently");
}
