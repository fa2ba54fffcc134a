//! Which tasks get which tuples.

use std::collections::{BTreeMap, BTreeSet};

use gale_tests::{Journal, Probe};

/// Runs `count` numbers from two tasks into `tasks` tasks of `sink`.
fn run(count: usize, input: &str, tasks: usize) -> Journal {
    let probe = Probe::with("")
        .spout("numbers", &format!("count = {}", count / 2))
        .and("parallelism = 2")
        .bolt("sink", &format!("{{ from = 'numbers', {input} }}"), "")
        .and(&format!("parallelism = {tasks}"));
    probe.run().exited(0);
    let journal = probe.journal();
    assert_eq!(journal.count("numbers", "ack"), count);
    journal
}

/// For each number, the indexes of the tasks that got it.
fn receivers(journal: &Journal, bolt: &str) -> BTreeMap<u64, Vec<usize>> {
    let mut receivers = BTreeMap::<u64, Vec<usize>>::new();
    journal
        .of(bolt, "execute")
        .for_each(|entry| receivers.entry(entry.n()).or_default().push(entry.task));
    receivers.values_mut().for_each(|tasks| tasks.sort_unstable());
    receivers
}

fn loads(journal: &Journal, tasks: usize) -> Vec<usize> {
    (0..tasks)
        .map(|task| journal.of("sink", "execute").filter(|entry| entry.task == task).count())
        .collect()
}

#[test]
fn shuffles_give_each_tuple_to_one_task_and_every_task_some() {
    for grouping in ["shuffle", "local_or_shuffle", "none"] {
        let journal = run(600, &format!("grouping = '{grouping}'"), 6);
        assert!(journal.numbers("sink", "execute").into_iter().eq(0..600));
        assert!(loads(&journal, 6).iter().all(|&load| load > 0));
    }
}

#[test]
fn a_shuffle_is_exactly_even_among_equally_loaded_tasks() {
    let probe = Probe::with("max_pending = 1")
        .spout("numbers", "count = 600")
        .bolt("sink", "'numbers'", "")
        .and("parallelism = 6");
    probe.run().exited(0);
    assert_eq!(loads(&probe.journal(), 6), [100; 6]);
}

#[test]
fn global_feeds_the_first_task_and_all_feeds_every_one() {
    assert_eq!(loads(&run(100, "grouping = 'global'", 3), 3), [100, 0, 0]);
    assert_eq!(loads(&run(100, "grouping = 'all'", 3), 3), [100; 3]);
}

#[test]
fn small_integer_keys_spread_evenly_and_alike_from_any_plugin_and_run() {
    let by_n = |from| format!("{{ from = '{from}', grouping = 'fields', fields = ['n'] }}");
    let probe = Probe::with("")
        .spout("numbers", "count = 10000, quiet = true")
        .and("[spouts.stock]\ncomponent = 'std.sequence'\nconfig = { count = 10000 }")
        .bolt("sink", &format!("{}, {}", by_n("numbers"), by_n("stock")), "emit = 'nothing'")
        .and("parallelism = 8");
    for _ in 0..2 {
        probe.run().exited(0);
    }
    let journal = probe.journal();
    assert!(receivers(&journal, "sink").values().all(|tasks| *tasks == [tasks[0]; 4]));
    assert!(
        loads(&journal, 8).iter().all(|load| (4500..5500).contains(load)),
        "{:?}",
        loads(&journal, 8)
    );
}

#[test]
fn partial_key_splits_a_hot_key_evenly_over_two_tasks() {
    let probe = Probe::with("")
        .spout("numbers", "count = 400")
        .bolt("same", "'numbers'", "emit = 'index'")
        .bolt("sink", "{ from = 'same', grouping = 'partial_key', fields = ['n'] }", "")
        .and("parallelism = 5");
    probe.run().exited(0);
    let mut loads = loads(&probe.journal(), 5);
    loads.sort_unstable();
    assert_eq!(loads, [0, 0, 0, 200, 200]);
}

#[test]
fn a_plugins_own_grouping_can_choose_any_number_of_tasks() {
    let receivers = receivers(&run(100, "grouping = 'probe.some'", 3), "sink");
    assert!(
        (0..100).all(|n| receivers.get(&n).into_iter().flatten().copied().eq(0..n as usize % 4))
    );
}

#[test]
fn a_direct_stream_goes_to_the_task_that_the_emit_names() {
    let probe = Probe::with("")
        .spout("numbers", "count = 90")
        .bolt("middle", "'numbers'", "emit = 'direct', target = 'sink'")
        .bolt("sink", "{ from = 'middle', stream = 'direct', grouping = 'direct' }", "")
        .and("parallelism = 3");
    probe.run().exited(0).said("90 acked");
    assert_eq!(
        receivers(&probe.journal(), "sink"),
        (0..90).map(|n| (n, vec![n as usize % 3])).collect()
    );
}

#[test]
fn a_named_stream_reaches_only_its_subscribers_and_tuples_know_their_source() {
    let probe = Probe::with("")
        .spout("numbers", "count = 5, stream = 'other'")
        .bolt("plain", "'numbers'", "")
        .bolt("named", "{ from = 'numbers', stream = 'other' }", "");
    probe.run().exited(0);
    let journal = probe.journal();
    assert_eq!((journal.count("plain", "execute"), journal.count("named", "execute")), (0, 5));
    assert!(journal.of("named", "execute").all(|entry| entry.details[1..] == ["numbers", "2"]));
}

/// The threads on which a component's tasks were prepared.
fn threads<'a>(log: &'a str, component: &str) -> BTreeSet<&'a str> {
    let lines = log.lines().filter(|line| line.contains(&format!(" {component}[")));
    lines.filter_map(|line| Some(line.split_once(" on ")?.1)).collect()
}

#[test]
fn several_tasks_share_a_thread_and_each_is_an_instance() {
    let probe = Probe::with("")
        .spout("numbers", "count = 1")
        .bolt("many", "{ from = 'numbers', grouping = 'all' }", "emit = 'index'")
        .and("parallelism = 3\ntasks = 6")
        .bolt("sink", "'many'", "");
    let finished = probe.run().exited(0);
    assert_eq!(probe.journal().numbers("sink", "execute"), [0, 1, 2, 3, 4, 5]);
    assert_eq!(threads(&finished.stderr, "many").len(), 3);
}

#[test]
fn none_runs_a_bolt_on_the_threads_of_the_bolt_before_it() {
    let probe = Probe::with("")
        .spout("numbers", "count = 200")
        .bolt("first", "'numbers'", "")
        .and("parallelism = 2")
        .bolt("second", "{ from = 'first', grouping = 'none' }", "");
    let finished = probe.run().exited(0);
    assert_eq!(threads(&finished.stderr, "first").len(), 2);
    assert_eq!(threads(&finished.stderr, "first"), threads(&finished.stderr, "second"));
    assert_eq!(receivers(&probe.journal(), "first"), receivers(&probe.journal(), "second"));
}

#[test]
fn running_counts_by_key_and_in_total() {
    let counter = |name: &str, input: &str, by: &str| {
        format!(
            "[bolts.{name}]\ncomponent = 'std.count'\nparallelism = 4\ninputs = [{input}]\nconfig = {{ by = [{by}], emit = 'running' }}
            [bolts.{name}_out]\ncomponent = 'std.write'\ninputs = ['{name}']\nconfig = {{ path = '{name}', format = 'tsv' }}"
        )
    };
    let probe = Probe::with("")
        .and("[spouts.names]\ncomponent = 'std.file'\nconfig = { path = 'names' }")
        .and(&counter(
            "each",
            "{ from = 'names', grouping = 'fields', fields = ['line'] }",
            "'line'",
        ))
        .and(&counter("total", "{ from = 'names', grouping = 'global' }", ""));
    probe.write("names", "ann\nbo\ncy\nann\n");
    probe.run().exited(0);
    assert_eq!(
        probe.read("each").lines().collect::<BTreeSet<_>>(),
        ["ann\t1", "ann\t2", "bo\t1", "cy\t1"].into()
    );
    assert_eq!(probe.read("total"), "1\n2\n3\n4\n");
}
