//! Batches, their order, and stores outside Gale that each batch changes once.

mod word_count;

use std::time::Duration;

use gale_tests::{Sandbox, Signal, repository};
use serde_json::Value;
use word_count::WordCount;

/// Sixteen words in three batches, with these bolts.
fn batches(bolts: &str) -> Sandbox {
    let sandbox = Sandbox::with_plugins(&["faulty", "transactional"]);
    let topology = format!("spouts.words.component = 'transactional.words'\n{bolts}");
    sandbox.write("topology.toml", topology);
    sandbox
}

const RUN: &[&str] = &["run", "topology.toml"];
const BATCHES: [&str; 3] = [
    "air,breeze,calm,gale,gale,gale,hurricane,squall,storm",
    "air,breeze,cyclone,gust,storm,typhoon",
    "storm",
];

/// The rest of each of the journal's lines that start like this.
fn noted(journal: &str, start: &str) -> Vec<String> {
    journal.lines().filter_map(|line| Some(line.strip_prefix(start)?.trim().into())).collect()
}

fn stored_total(sandbox: &Sandbox, file: &str) -> Value {
    serde_json::from_str::<Value>(&sandbox.read(file)).unwrap()["value"].clone()
}

#[test]
fn a_failed_batch_is_repeated_with_the_later_ones_and_all_commit_in_order() {
    let sandbox = batches(
        r#"
        bolts.fast = { component = "faulty.journal", inputs = ["words"] }
        [bolts.failing]
        component = "faulty.journal"
        inputs = ["words"]
        config = { fail_in = 1, after = ["fast0 finish 2 0", "fast0 begin 3 0"] }
        "#,
    );
    sandbox.host(RUN).exited(0);
    let journal = sandbox.read("journal.txt");
    let (before, after) = journal.split_once("failing0 fail\n").unwrap();
    assert_eq!(noted(before, "fast0 begin"), ["1 0", "2 0", "3 0"]);
    assert!(!before.contains("commit"), "{journal}");
    assert_eq!(noted(after, "fast0 begin"), ["1 1", "2 1", "3 1"]);
    let commits: Vec<_> = (1..).zip(BATCHES).map(|(id, words)| format!("{id} {words}")).collect();
    assert_eq!(noted(after, "fast0 commit"), commits);
    assert_eq!(noted(after, "failing0 commit"), commits);
}

#[test]
fn every_task_finishes_every_batch_even_if_it_got_none_of_it() {
    let sandbox = batches(
        r#"
        [bolts.journal]
        component = "faulty.journal"
        parallelism = 2
        inputs = [{ from = "words", grouping = "global" }]
        "#,
    );
    sandbox.host(RUN).exited(0);
    let journal = sandbox.read("journal.txt");
    assert_eq!(noted(&journal, "journal1 finish")[..4], ["0 0", "1 0", "2 0", "3 0"]);
    assert_eq!(noted(&journal, "journal0 finish 3"), ["0 storm"]);
}

#[test]
fn a_commit_that_a_crash_cut_short_comes_again_before_the_next() {
    let sandbox = batches(
        r#"bolts.j = { component = "faulty.journal", inputs = ["words"], config.crash_at = "commit 2" }"#,
    );
    sandbox.host(RUN).exited(99);
    sandbox.host(RUN).exited(0).said("resuming");
    let commits = [1, 2, 2, 3].map(|id| format!("{id} {}", BATCHES[id - 1]));
    assert_eq!(noted(&sandbox.read("journal.txt"), "j0 commit"), commits);
}

/// `count` sends partial counts to the store, and a journal after it crashes once it is written.
fn crash_after_write(count: &str, crash_at: &str) -> Sandbox {
    let sandbox = batches(&format!(
        r#"
        bolts.count = {{ inputs = ["words"], {count} }}
        bolts.total = {{ component = "transactional.total", inputs = ["count"], config.path = "total.json" }}
        bolts.j = {{ component = "faulty.journal", inputs = ["total"], config.crash_at = "{crash_at}" }}
        "#
    ));
    sandbox.host(RUN).exited(99);
    sandbox
}

#[test]
fn a_store_skips_the_batch_that_it_took_just_before_a_crash() {
    let sandbox = crash_after_write("component = 'transactional.count'", "finish 2");
    assert!(stored_total(&sandbox, "total.json").as_i64() >= Some(15));
    // The batch that the store has seen must come again as it was, whatever is planned now.
    let edit = "spouts.words.config.batch = 1\nspouts.words.parallelism = 2\n";
    sandbox.write("topology.toml", edit.to_owned() + &sandbox.read("topology.toml"));
    sandbox.host(RUN).exited(0).said("from checkpoint 1;");
    assert_eq!(stored_total(&sandbox, "total.json"), 16);
}

#[test]
fn a_store_skips_the_final_totals_that_it_took_just_before_a_crash() {
    let sandbox = crash_after_write("component = 'std.count', config.by = ['word']", "last");
    assert_eq!(stored_total(&sandbox, "total.json"), 16);
    sandbox.host(RUN).exited(0).said("resuming");
    assert_eq!(stored_total(&sandbox, "total.json"), 16);
}

#[test]
fn a_store_that_skips_batches_is_refused_a_spout_that_cannot_repeat_them() {
    let topology = r#"
        settings.guarantee = "exactly-once"
        spouts.numbers.component = "std.sequence"
        bolts.count = { component = "transactional.count", inputs = ["numbers"] }
        bolts.total = { component = "transactional.total", inputs = ["count"], config.path = "t" }
    "#;
    let sandbox = Sandbox::with_plugins(&["transactional"]);
    let check = sandbox.write("topology.toml", topology).host(&["check", "topology.toml"]);
    check.exited(2).said("`total` skips a repeated transaction, which `numbers` may fill");
}

#[test]
fn an_opaque_store_is_exact_across_kills_with_any_spout_that_rewinds() {
    let job = WordCount::of_lines(1500);
    job.edit(
        "[bolts.out]",
        "[bolts.store]\ncomponent = 'faulty.opaque'\ninputs = ['split']\n[bolts.out]",
    );
    job.kill_repeatedly(15);
    job.finish(&[]).exited(0);
    let stored: Value = serde_json::from_str(&job.sandbox.read("opaque.json")).unwrap();
    for (word, count) in &job.counts {
        assert_eq!(stored[word]["value"], *count, "{word}");
    }
}

/// An example topology, with its plugin as built for the tests.
fn example(name: &str, plugin: &str) -> Sandbox {
    let sandbox = Sandbox::with_plugins(&[plugin]);
    let topology = std::fs::read_to_string(repository().join("topologies").join(name)).unwrap();
    let lines: Vec<_> = topology.lines().filter(|line| !line.contains("crate =")).collect();
    let directory = repository().join("topologies");
    let topology = lines.join("\n").replace("${TOPOLOGY_DIR}", directory.to_str().unwrap());
    sandbox.write("topology.toml", topology);
    sandbox
}

#[test]
fn the_global_count_example_is_exact_when_rerun_and_when_killed() {
    let sandbox = example("global-count.toml", "transactional");
    for _ in 0..2 {
        assert_eq!(sandbox.host(RUN).exited(0).stdout, "{\"total\":16}\n");
    }
    let long = &["run", "topology.toml", "--set", "ROUNDS=60"];
    for round in 0..10 {
        let run = sandbox.start(long);
        run.wait_until("a commit", || run.stderr().contains("brings") || !run.stdout().is_empty());
        std::thread::sleep(Duration::from_micros(round * 700));
        run.stop(Signal::KILL);
    }
    assert_eq!(sandbox.host(long).exited(0).stdout, "{\"total\":960}\n");
    assert_eq!(stored_total(&sandbox, "global-count.json"), 960);
}

#[test]
fn the_persistent_word_count_example_counts_its_sample() {
    let run = example("persistent-wordcount.toml", "persistent").host(RUN).exited(0);
    let text = std::fs::read_to_string(repository().join("topologies/data/gale.txt")).unwrap();
    let count = text.split_whitespace().filter(|word| *word == "the").count();
    assert!(run.sorted_lines().contains(&format!("the\t{count}").as_str()), "{}", run.stdout);
    run.said("state is exactly-once");
}
