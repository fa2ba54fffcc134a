//! New code, config, wiring and parallelism under full load, with exact counts.

use gale_tests::counting::{Counting, TOPOLOGY};
use gale_tests::{Probe, Signal};

fn under(guarantee: &str) -> String {
    TOPOLOGY.replace("[settings]", &format!("[settings]\nguarantee = '{guarantee}'"))
}

fn swap_and_rebalance(counting: &Counting, swaps: usize) {
    let mut random = fastrand::Rng::with_seed(7);
    for swap in 0..swaps {
        counting.install(swap % 3);
        let said = counting.reload().exited(0).stdout;
        assert!(said.contains("opened count;"), "{said}");
        if swap % 5 == 0 {
            let threads = ["words", "count"].map(|name| format!("{name}={}", random.u32(1..8)));
            counting.host(&["rebalance", "counting", &threads[0], &threads[1]]).exited(0);
        }
    }
}

#[test]
fn a_hundred_swaps_and_twenty_rebalances_leave_exact_counts() {
    let counting = Counting::start(TOPOLOGY, &[]);
    swap_and_rebalance(&counting, 100);
    counting.assert_exact();
}

#[test]
fn swaps_lose_and_repeat_nothing_under_the_weaker_guarantees() {
    for guarantee in ["at-least-once", "at-most-once"] {
        let counting = Counting::start(&under(guarantee), &[]);
        swap_and_rebalance(&counting, 10);
        counting.assert_exact();
    }
}

#[test]
fn a_crash_after_a_rebalance_resumes_with_the_right_counts() {
    let counting = Counting::start(TOPOLOGY, &[]);
    counting.host(&["rebalance", "counting", "count=5"]).exited(0);
    counting.await_flow();
    counting.run.signal(Signal::KILL);
    counting.run.wait_until("its end", || counting.host(&["list"]).stdout.is_empty());

    let resumed = counting.host(&["run", "topology.toml", "--for", "100ms"]).exited(0);
    let lines = resumed.stdout.lines().map(|line| line.split_once('\t').unwrap());
    let mut counts: Vec<(u64, u64)> =
        lines.map(|(word, count)| (word.parse().unwrap(), count.parse().unwrap())).collect();
    counts.sort_unstable();
    let total: u64 = counts.iter().map(|it| it.1).sum();
    assert!(counts.iter().all(|&(word, count)| count == (total + 49 - word) / 50), "{counts:?}");
    resumed.said("resuming `counting`");
}

#[test]
fn a_spout_keeps_its_position_through_new_config_and_a_rebalance() {
    let counting = Counting::start(TOPOLOGY, &[]);
    counting.edit("'std.sequence'", "'std.sequence'\nconfig = { rate = 1000000 }");
    assert!(counting.reload().exited(0).stdout.contains("opened numbers;"));
    counting.await_flow();
    counting.assert_exact();

    let probe = Probe::with("")
        .and("[spouts.numbers]\ncomponent = 'std.sequence'\nconfig = { count = 600 }")
        .bolt("slow", "'numbers'", "stateless = true, takes = '2ms', emit = 'nothing'")
        .and("[spouts.idle]\ncomponent = 'std.sequence'\nconfig = { rate = 0.001 }");
    let run = probe.start(&[]);
    probe.await_count(&run, "slow", "execute", 10);
    for threads in ["numbers=3", "numbers=2"] {
        probe.host(&["rebalance", "probe", threads]).exited(0);
    }
    probe.await_count(&run, "slow", "execute", 600);
    probe.host(&["kill", "probe"]).exited(0);
    assert_eq!(probe.journal().numbers("slow", "execute"), Vec::from_iter(0..600));
}

#[test]
fn a_branch_can_be_added_changed_and_removed() {
    let counting = Counting::start(TOPOLOGY, &[]);
    let branch = |format: &str| {
        let config = format!("{{ path = 'copy', mode = 'replace', format = '{format}' }}");
        let bolt = "[bolts.copy]\ncomponent = 'std.write'\ninputs = ['numbers']";
        counting.edit("[bolts.out]", &format!("{bolt}\nconfig = {config}\n[bolts.out]"));
        counting.reload().exited(0);
        counting.await_flow();
    };
    branch("tsv");
    let early = counting.read("copy");
    branch("text");
    assert!(counting.edit("", "").reload().exited(0).stdout.contains("removed copy;"));
    counting.assert_exact();

    let copy = counting.read("copy");
    let numbers: Vec<u64> = copy.lines().map(|line| line.parse().unwrap()).collect();
    assert!(copy.starts_with(&early) && numbers[0] > 0);
    assert!(numbers.windows(2).all(|pair| pair[0] + 1 == pair[1]));
}

#[test]
fn a_sink_with_a_long_timer_is_flushed_and_not_waited_for() {
    let sink = "[bolts.sink]\ncomponent = 'probe.step'\ninputs = ['numbers']\ntick = '10m'\n\
                config = { gather = 1000000000, releases = true, stateless = true, quiet = true }";
    let topology = format!("{}\n{sink}", under("at-least-once"));
    let counting = Counting::start(&topology, &[]);
    counting.write("topology.toml", "[bolts.count");
    counting.reload().exited(1).said("topology.toml:1:");
    counting.await_flow();

    counting.write("topology.toml", &topology);
    counting.install(2);
    assert!(counting.reload().exited(0).stdout.contains("count"));
    counting.await_flow();
    let emitted = counting.assert_exact();
    assert_eq!(counting.journal().numbers("sink", "release").iter().sum::<u64>(), emitted);
}

#[test]
fn a_rebalance_takes_nothing_from_the_disk_and_lasts_until_the_file_changes_that_key() {
    let counting = Counting::start(TOPOLOGY, &[]);
    let count = || counting.status("counting")["count"].clone();
    let hash = count()["hash"].clone();
    counting.write("topology.toml", "half an edit").write("plugins/libprobe.so", "half a copy");
    counting.host(&["rebalance", "counting", "count=5"]).exited(0);
    let rebalanced = count();
    assert_eq!((rebalanced["tasks"].as_array().unwrap().len(), &rebalanced["hash"]), (5, &hash));

    counting.install(2);
    counting.edit("'60s'", "'61s'").reload().exited(0);
    assert_eq!(count()["parallelism"], 5);
    counting.edit("parallelism = 2", "parallelism = 3").reload().exited(0);
    assert_eq!(count()["parallelism"], 3);
    counting.edit("", "").reload().exited(0);
    assert_eq!(count()["parallelism"], 2);
    counting.assert_exact();
}

#[test]
fn a_hangup_reloads_and_so_does_saving_a_watched_file() {
    let counting = Counting::start(TOPOLOGY, &[]);
    counting.install(2);
    counting.run.signal(Signal::HUP);
    counting.run.wait_for("reload done: opened count;");
    counting.assert_exact();

    let counting = Counting::start(TOPOLOGY, &["--watch"]);
    let hash = counting.status("counting")["count"]["hash"].clone();
    counting.write("topology.toml", "[bolts");
    counting.run.wait_for("reload refused");
    counting.write("saved", TOPOLOGY.replace("parallelism = 2", "parallelism = 3"));
    std::fs::rename(counting.path("saved"), counting.path("topology.toml")).unwrap();
    counting.await_status("counting", |status| status["count"]["parallelism"] == 3);
    counting.install(2);
    counting.await_status("counting", |status| status["count"]["hash"] != hash);
    counting.assert_exact();
}

#[test]
fn an_inactive_topology_stays_so_through_a_reload() {
    let counting = Counting::start(TOPOLOGY, &[]);
    counting.host(&["deactivate", "counting"]).exited(0);
    let before = counting.await_start(&counting.run)["totals"]["emitted"].clone();
    counting.host(&["rebalance", "counting", "count=1"]).exited(0);
    assert_eq!(counting.status("counting").0["phase"], "inactive");
    assert_eq!(before, counting.assert_exact());
}
