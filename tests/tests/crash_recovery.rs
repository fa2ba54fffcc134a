//! A run that is killed, stopped or out of disk goes on where it was, and ends with the right answer.

mod word_count;

use std::io::Write;

use gale_tests::{Running, Signal};
use word_count::WordCount;

#[test]
fn fifty_kills_with_changing_parallelism_leave_the_counts_exact() {
    let job = WordCount::of_lines(6000);
    job.kill_repeatedly(50);
    job.finish(&["COUNTERS=3"]).exited(0).said("exactly-once").said("resuming `words`");
    job.check("counts.tsv");
    assert!(job.state_files(".redb").is_empty());
}

#[test]
fn fifty_kills_while_following_a_file_neither_lose_nor_double_a_line() {
    let job = WordCount::of_text("");
    job.sandbox.write(
        "topology.toml",
        r#"
        name = "words"
        settings.checkpoint_interval = "10ms"
        spouts.lines = { component = "std.file", config = { path = "input.txt", follow = true } }
        bolts.slow = { component = "faulty.slow", inputs = ["lines"], config = { brake = "brake" } }
        [bolts.out]
        component = "std.write"
        inputs = ["slow"]
        config = { path = "copy.txt", format = "text" }
        "#,
    );
    let mut input =
        std::fs::File::options().append(true).open(job.sandbox.path("input.txt")).unwrap();
    let mut random = fastrand::Rng::with_seed(14);
    for round in 0..50 {
        (0..60).for_each(|n| writeln!(input, "{}", round * 60 + n).unwrap());
        let before = job.sandbox.read("copy.txt");
        let run = job.start(&[]);
        if round % 4 > 0 {
            run.wait_until("output", || job.sandbox.read("copy.txt") != before);
        }
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..60)));
        assert_eq!(run.stop(Signal::KILL).status, None);
    }
    writeln!(input, "the end").unwrap();
    let run = job.start(&[]);
    run.wait_until("the last line", || job.sandbox.read("copy.txt").ends_with("the end\n"));
    run.stop(Signal::TERM).exited(0);
    assert!(job.sandbox.read("copy.txt") == job.sandbox.read("input.txt"));
}

#[test]
fn an_interrupt_and_a_resume_with_more_tasks_leave_one_total_for_each_word() {
    let job = WordCount::of_lines(20_000);
    for counters in ["COUNTERS=2", "COUNTERS=1"] {
        job.start_until_checkpoint(&[counters]).stop(Signal::INT).exited(0).said("will resume");
        assert!(job.sandbox.read("counts.tsv").contains("w1\t"), "no totals so far");
    }
    let resumed = job.finish(&["COUNTERS=5"]).exited(0).said("resuming `words`");
    assert!(!resumed.stderr.contains(" 20000 emitted"), "it started over: {}", resumed.stderr);
    job.check("counts.tsv");
}

#[test]
fn a_full_disk_stops_the_run_and_leaves_the_last_checkpoint_whole() {
    let text: String = (0..60_000).map(|n| format!("a-word-of-its-own-{n}\n")).collect();
    let job = WordCount::of_text(&text);
    job.edit(r#"name = "words""#, "name = \"words\"\nsettings.batch_size = 500");
    // The limit would also stop the host from taking its copy of a plugin.
    job.edit("faulty.slow", "std.split").edit(r#"config = { brake = "brake" }"#, "");
    // In blocks of 512 bytes: too few to start, then enough for a part of the state.
    for blocks in [16, 2000] {
        let limited = job.sandbox.limited(&format!("-f {blocks}"), &["run", "topology.toml"]);
        let stopped = Running::start(limited).wait().said("no room on the disk for the checkpoint");
        assert!(matches!(stopped.status, Some(1 | 2)), "{stopped:?}");
    }
    let last = job.transaction();
    assert!(last > 0);
    job.finish(&[]).exited(0).said(&format!("from checkpoint {last};"));
    job.check("counts.tsv");
}
