//! What a plan holds that no command prints.

use gale_plugin_api::Guarantee;
use tempfile::TempDir;

use super::*;

fn source(topology: &str) -> (TempDir, Source) {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("t.toml");
    std::fs::write(&path, topology).unwrap();
    (directory, Source { path, ..Source::default() })
}

#[test]
fn a_rebalance_keeps_the_stated_tasks_until_it_needs_more() {
    let (_directory, mut source) = source("spouts.n = { component = 'std.sequence', tasks = 4 }");
    let mut rebalance = |name: &str, threads| {
        source.parallelism = [(name.into(), threads)].into();
        let plan = load(&source, &mut Loader::default()).map_err(|it| it.to_string())?;
        Ok::<_, String>((plan.components[0].threads, plan.components[0].tasks.len()))
    };
    assert_eq!(rebalance("n", 2), Ok((2, 4)));
    assert_eq!(rebalance("n", 6), Ok((6, 6)));
    assert!(rebalance("n", 0).unwrap_err().contains("at least one thread"));
    assert!(rebalance("m", 2).unwrap_err().contains("no component `m`"));
}

#[test]
fn a_run_is_durable_if_a_restart_would_gain_from_it() {
    for (guarantee, count, bolt, durable) in [
        (Guarantee::AtMostOnce, "", "count", false),
        (Guarantee::AtLeastOnce, "", "discard", true),
        (Guarantee::AtLeastOnce, "count = 9", "discard", false),
        (Guarantee::AtLeastOnce, "count = 9", "count", true),
        (Guarantee::ExactlyOnce, "count = 9", "discard", true),
    ] {
        let topology = format!(
            "settings.guarantee = {}
            spouts.n = {{ component = 'std.sequence', config = {{ {count} }} }}
            bolts.b = {{ component = 'std.{bolt}', inputs = ['n'] }}",
            serde_json::json!(guarantee)
        );
        let (_directory, source) = source(&topology);
        let plan = load(&source, &mut Loader::default()).unwrap();
        assert_eq!(plan.durable, durable, "{topology}");
    }
}

#[test]
fn the_files_of_plugins_in_use_are_watched_even_if_the_topology_is_wrong() {
    let (directory, source) = source(
        "plugins = { a.path = 'a.so', b.crate = 'b', unused.path = 'c.so' }
        spouts.s = { component = 'a.s', colour = 'red' }
        bolts.x = { component = 'std.discard', inputs = [{ from = 's', grouping = 'b.g' }] }",
    );
    let expected = ["t.toml", "a.so", "b/Cargo.toml", "b/src/lib.rs"];
    assert_eq!(watched_files(&source), expected.map(|file| directory.path().join(file)).into());
}
