//! What a run makes of the checkpoint that it finds: resume it, start over, or refuse it.

mod word_count;

use gale_tests::Signal;
use word_count::{TOPOLOGY, WordCount};

fn interrupted() -> WordCount {
    let job = WordCount::of_lines(20_000);
    job.start_until_checkpoint(&[]).stop(Signal::KILL);
    job
}

#[test]
fn a_finished_run_gives_the_same_answer_again() {
    let job = WordCount::of_lines(200);
    for output in ["first.tsv", "second.tsv"] {
        let run = job.finish(&[&format!("OUTPUT={output}")]).exited(0);
        assert!(!run.stderr.contains("resuming"), "{}", run.stderr);
        job.check(output);
    }
    assert!(job.state_files("").is_empty());
}

#[test]
fn a_checkpoint_in_use_is_refused_but_other_input_runs_beside_it() {
    let job = WordCount::of_lines(20_000);
    let first = job.start_until_checkpoint(&[]);
    for arguments in [&[][..], &["--fresh"]] {
        job.command("run", arguments).wait().exited(2).said("--name");
    }
    job.sandbox.write("other.txt", "red fox red");
    job.edit(r#"brake = "brake""#, r#"brake = "none""#);
    job.command("run", &["INPUT=other.txt", "OUTPUT=other.tsv"]).wait().exited(0);
    assert!(job.sandbox.read("other.tsv").contains("red\t2\n"));

    std::fs::remove_file(job.sandbox.path("brake")).unwrap();
    first.wait().exited(0);
    job.check("counts.tsv");
}

#[test]
fn a_damaged_checkpoint_is_refused_until_the_run_is_fresh() {
    let job = interrupted();
    let path = &job.state_files(".redb")[0];
    let whole = std::fs::read(path).unwrap();
    for damaged in [&[][..], &whole[..whole.len() / 2], b"something else"] {
        std::fs::write(path, damaged).unwrap();
        job.finish(&[]).exited(2).said("is damaged").said("--fresh");
    }
    job.finish(&["--fresh"]).exited(0);
    job.check("counts.tsv");
}

#[test]
fn an_edit_that_would_falsify_the_state_is_refused_and_any_other_resumes() {
    let job = interrupted();
    let refused = |reason: &str| {
        job.finish(&[]).exited(2).said(reason).said("--fresh").said("--name");
        job.sandbox.write("topology.toml", TOPOLOGY);
    };
    job.edit("bolts.count", "bolts.tally").edit(r#"["count"]"#, r#"["tally"]"#);
    refused("`count` has saved state, but is gone or renamed");
    job.edit(r#"by = ["word"]"#, "by = []");
    refused("`count` was keyed by [word] and is now by []");
    job.edit("std.count", "faulty.count").edit(r#"by = ["word"]"#, "");
    refused("`count` was `std.count` and is now `faulty.count`");
    let another = "[bolts.more]\ncomponent = 'faulty.count'\ninputs = ['split']\n[bolts.out]";
    job.edit("[bolts.out]", another);
    refused("`more` is new");

    job.edit("bolts.split", "bolts.cut").edit(r#"["split"]"#, r#"["cut"]"#);
    job.finish(&["INTERVAL=1s"]).exited(0).said("resuming");
    job.check("counts.tsv");
}

#[test]
fn input_that_was_rewritten_is_not_mixed_with_the_old() {
    let job = interrupted();
    job.sandbox.write("input.txt", "red fox");
    job.finish(&[]).exited(2).said("`lines`").said("--fresh");
}

#[test]
fn an_edit_after_a_false_start_needs_no_fresh() {
    let job = WordCount::of_lines(200);
    let run = job.start(&["--inactive"]);
    run.wait_until("the first checkpoint", || !job.state_files(".last").is_empty());
    run.stop(Signal::KILL);
    let job = job.faulty("");
    job.finish(&[]).exited(0);
    job.check("counts.tsv");
}

#[test]
fn a_run_that_has_printed_results_starts_over() {
    let job = WordCount::of_lines(20_000);
    job.edit(r#"by = ["word"]"#, r#"by = ["word"], emit = "running""#);
    job.start_until_checkpoint(&["OUTPUT=-"]).stop(Signal::KILL);
    let again = job.finish(&["OUTPUT=-"]).exited(0).said("starting over");
    assert_eq!(again.stdout.lines().count(), 160_000);
}
