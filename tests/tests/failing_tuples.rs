//! Tuples that fail under exactly-once, before and after they have written state, and their replay.

mod word_count;

use gale_tests::Signal;
use serde_json::Value;
use word_count::WordCount;

const LETTERS: &str = "state/gale/words/dead-letters.jsonl";
const POISON: [&str; 5] =
    ["fail-once", "panic-once", "reject-thrice", "reject-thrice", "reject-thrice"];

/// Good lines with poison among them, which the expected counts leave out.
fn poisoned(lines: usize, options: &str) -> WordCount {
    let job = WordCount::of_lines(lines)
        .faulty(&format!("poisoned = \"${{POISONED:-true}}\", {options}"));
    let text = job.sandbox.read("input.txt");
    let mut lines: Vec<_> = text.lines().collect();
    POISON.iter().enumerate().for_each(|(rank, word)| lines.insert(rank * 37, word));
    job.sandbox.write("input.txt", lines.join("\n") + "\n");
    job
}

fn letters(job: &WordCount) -> Vec<Value> {
    let text = job.sandbox.read(LETTERS);
    let mut letters: Vec<Value> =
        text.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    letters.sort_by_key(|letter| letter["tuple"].to_string());
    letters
}

#[track_caller]
fn assert_poison_is_dead_once(job: &WordCount) {
    let words: Vec<_> = letters(job).iter().map(|it| it["tuple"]["word"].clone()).collect();
    assert_eq!(words, POISON);
}

fn expect_poison_counted(job: &mut WordCount) {
    POISON.iter().for_each(|word| *job.counts.entry(word.to_string()).or_default() += 1);
}

#[test]
fn a_percent_of_first_attempts_fail_before_writing_state() {
    let job = WordCount::of_lines(3000).faulty("flaky = 1");
    job.finish(&["INTERVAL=1s"]).exited(0).said("a passing fault");
    job.check("counts.tsv");
}

#[test]
fn a_percent_of_first_attempts_fail_after_writing_state() {
    let job = WordCount::of_lines(1000).faulty("flaky = 1, late = true");
    job.finish(&["INTERVAL=1s"]).exited(0).said("a passing fault");
    job.check("counts.tsv");
}

#[test]
fn passing_faults_of_equal_tuples_do_not_add_up_to_a_dead_letter() {
    let job = WordCount::of_text(&"the ".repeat(2000)).faulty("flaky = 1, late = true");
    job.finish(&["INTERVAL=1s"]).exited(0).said("a passing fault");
    job.check("counts.tsv");
}

#[test]
fn poison_goes_to_dead_letters_once_and_the_rest_is_counted() {
    for options in ["late = false", "late = true"] {
        let job = poisoned(300, options);
        job.finish(&["INTERVAL=1s"]).exited(3).said("5 dead");
        job.check("counts.tsv");
        assert_poison_is_dead_once(&job);
        let failed = &letters(&job)[0];
        assert_eq!((&failed["component"], &failed["from"]), (&"count".into(), &"split".into()));
        assert_eq!(
            (&failed["reason"], &failed["attempts"]),
            (&"it always fails".into(), &5.into())
        );
    }
}

#[test]
fn poison_goes_to_dead_letters_once_across_kills() {
    let job = poisoned(2000, "late = false");
    job.edit(r#"name = "words""#, "name = \"words\"\nsettings.max_attempts = 2");
    job.kill_repeatedly(12);
    assert!(matches!(job.finish(&[]).status, Some(0 | 3)));
    job.check("counts.tsv");
    assert_poison_is_dead_once(&job);
}

#[test]
fn a_replay_adds_to_a_finished_run_and_keeps_what_fails_again() {
    let mut job = poisoned(200, "late = false");
    job.edit(r#"format = "tsv""#, r#"format = "tsv", mode = "replace""#);
    job.finish(&[]).exited(3);
    let before = letters(&job);

    job.command("replay", &[]).wait().exited(3);
    assert_poison_is_dead_once(&job);
    assert!(letters(&job).iter().all(|letter| !before.contains(letter)));

    job.command("replay", &["POISONED=false"]).wait().exited(0).said("fed in 5 of 5");
    expect_poison_counted(&mut job);
    job.check("counts.tsv");
    assert_eq!(job.sandbox.read(LETTERS), "");
    job.command("replay", &[]).wait().exited(0).said("fed in 0 of 0");
}

#[test]
fn a_replay_joins_the_state_of_a_stopped_run_once_even_if_it_breaks_off() {
    let mut job = poisoned(20_000, "late = false");
    let run = job.start(&[]);
    run.wait_until("the letters", || job.sandbox.read(LETTERS).lines().count() == 5);
    job.command("replay", &[]).wait().exited(2).said("stop it");
    run.stop(Signal::INT).exited(0);

    // As a replay leaves things if it cannot replace the file once it has committed.
    let obstacle = job.sandbox.path(&format!("{LETTERS}.new"));
    std::fs::create_dir(&obstacle).unwrap();
    job.command("replay", &["POISONED=false"]).wait().exited(1).said("cannot write dead letters");
    assert_poison_is_dead_once(&job);
    std::fs::remove_dir(obstacle).unwrap();

    job.command("replay", &["POISONED=false", "COUNTERS=3"]).wait().exited(0);
    assert_eq!(job.sandbox.read(LETTERS), "");
    job.finish(&[]).exited(0);
    expect_poison_counted(&mut job);
    job.check("counts.tsv");
}

#[test]
fn a_replay_leaves_the_letters_that_fit_no_bolt() {
    let job = WordCount::of_text("red");
    job.edit(r#"name = "words""#, "name = \"words\"\nsettings.dead_letters = 'dead.jsonl'");
    job.command("replay", &[]).wait().exited(0).said("no dead letters");
    let line = |component, from, tuple| {
        format!(
            r#"{{"component":"{component}","from":"{from}","stream":"default","tuple":{tuple}}}"#
        ) + "\n"
    };
    let unfit = line("gone", "split", r#"{"word":"a"}"#) + &line("count", "split", r#"{"w":"b"}"#);
    let unread = line("lines", "lines", r#"{"line":"owl owl"}"#);
    let good = line("count", "split", r#"{"word":"fox"}"#);
    job.sandbox.write("dead.jsonl", format!("{unfit}{good}{unread}"));

    let replay = job.command("replay", &[]).wait().exited(3).said("fed in 1 of 4");
    replay.said("no bolt `gone`").said("lacks the field `word`").said("--component lines");
    job.command("replay", &["--component", "lines"]).wait().exited(0);
    assert_eq!(job.sandbox.read("counts.tsv"), "fox\t1\nowl\t2\n");
    assert_eq!(job.sandbox.read("dead.jsonl"), unfit);
}
