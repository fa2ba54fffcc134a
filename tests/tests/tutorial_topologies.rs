//! Storm's five tutorial topologies, as they are in `topologies/`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::read_to_string;

use gale_tests::{Running, Sandbox, Signal, repository};

/// Starts an example on the plugin that is built already, rather than on a release build of its crate.
fn start(example: &str, plugin: &str, arguments: &[&str]) -> (Sandbox, Running) {
    let (sandbox, examples) = (Sandbox::with_plugins(&[plugin]), repository().join("topologies"));
    let topology = read_to_string(examples.join(format!("{example}.toml"))).unwrap();
    let pin = format!("{plugin} = {{ crate = \"../plugins/{plugin}\" }}");
    assert!(topology.contains(&pin));
    sandbox.write("topology.toml", topology.replace(&pin, ""));
    std::os::unix::fs::symlink(examples.join("data"), sandbox.path("data")).unwrap();
    let running = sandbox.start(&[&["run", "topology.toml"], arguments].concat());
    (sandbox, running)
}

fn output_of(example: &str, plugin: &str, arguments: &[&str]) -> String {
    let (_sandbox, running) = start(example, plugin, arguments);
    running.wait().exited(0).stdout
}

fn bundled(file: &str) -> String {
    read_to_string(repository().join("topologies/data").join(file)).unwrap()
}

fn sorted_counts<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let mut counts = BTreeMap::<_, u64>::new();
    words.for_each(|word| *counts.entry(word).or_default() += 1);
    counts.iter().map(|(word, count)| format!("{word}\t{count}\n")).collect()
}

fn with_session(log: &str) -> usize {
    log.lines().filter(|line| !line.contains("\t\t")).count()
}

#[test]
fn wordcount_prints_the_sorted_counts_of_the_bundled_text() {
    let expected = sorted_counts(bundled("gale.txt").split_whitespace());
    assert_eq!(output_of("wordcount", "wordcount", &[]), expected);
}

#[test]
fn wordcount_reads_the_input_that_it_is_given() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = |_| format!("{}{}", "é".repeat(random.usize(..12)), random.u8(..));
    let text: String = (0..20_000).map(|n| format!("{} {}\n", word(n), word(n))).collect();
    let files = Sandbox::with_plugins(&[]);
    let input = format!("INPUT={}", files.write("text", &text).path("text").display());
    let counts = output_of("wordcount", "wordcount", &["--set", &input]);
    assert_eq!(counts, sorted_counts(text.split_whitespace()));
}

#[test]
fn sessions_and_pageviews_count_the_bundled_log() {
    let log = bundled("visits.tsv");
    assert_eq!(output_of("sessions", "weblog", &[]), format!("{}\n", with_session(&log)));
    assert_eq!(output_of("pageviews", "weblog", &[]), format!("{}\n", log.lines().count()));
}

#[test]
fn sessions_and_pageviews_count_a_generated_log() {
    let log = output_of("weblog", "weblog", &["--set", "VISITS=20000"]);
    let files = Sandbox::with_plugins(&[]);
    let input = format!("INPUT={}", files.write("log", &log).path("log").display());
    let count = |example| output_of(example, "weblog", &["--set", &input]);
    assert_eq!(count("sessions"), format!("{}\n", with_session(&log)));
    assert_eq!(count("pageviews"), "20000\n");
}

#[test]
fn numbers_prints_until_it_is_stopped() {
    let (_sandbox, running) = start("numbers", "numbers", &["--set", "INTERVAL=5ms"]);
    running.wait_until("five numbers", || running.stdout().lines().count() >= 5);
    let stdout = running.stop(Signal::INT).exited(0).stdout;
    for (number, date) in stdout.lines().map(|line| line.split_once('\t').unwrap()) {
        assert!(number.parse::<u8>().unwrap() < 100 && date.ends_with('Z'), "{number} {date}");
    }
}

/// Runs `sentences` until each spout has had an ack, and returns the spouts that did.
fn run_sentences(spouts: usize, arguments: &[&str]) -> BTreeSet<String> {
    let acks = |log: &str| -> Vec<(String, String)> {
        let acks = log.lines().filter_map(|line| line.split_once(" ack "));
        let parts = |(head, rest): (&str, &str)| {
            let task = head.split_whitespace().find(|word| word.contains("random"))?;
            Some((task.into(), rest.split_once(": ")?.1.into()))
        };
        acks.filter_map(parts).collect()
    };
    let tasks = |log: &str| acks(log).into_iter().map(|ack| ack.0).collect::<BTreeSet<_>>();
    let (_sandbox, running) = start("sentences", "sentences", arguments);
    running.wait_until("an ack at each spout", || tasks(&running.stderr()).len() >= spouts);
    let finished = running.stop(Signal::INT).exited(0);
    let acked = acks(&finished.stderr);
    assert_eq!(finished.stdout, sorted_counts(acked.iter().flat_map(|ack| ack.1.split(' '))));
    tasks(&finished.stderr)
}

#[test]
fn sentences_prints_the_totals_of_exactly_the_acked_sentences() {
    assert_eq!(run_sentences(5, &["--set", "INTERVAL=5ms"]).len(), 5);
}

#[test]
fn sentences_keeps_to_its_limit_on_parallelism() {
    assert_eq!(run_sentences(2, &["--set", "MAX_PARALLELISM=2"]).len(), 2);
}

#[test]
fn sentences_shows_its_tuples_when_debugging() {
    let (_sandbox, running) = start("sentences", "sentences", &["--debug"]);
    running.wait_for("[\"the\",1]");
}
