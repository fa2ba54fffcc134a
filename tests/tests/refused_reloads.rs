//! Whatever is wrong with a reload, it is refused with the reason, and the old version carries on.

use gale_tests::counting::{Counting, TOPOLOGY};
use gale_tests::{Probe, Running};

const TALLY: &str = "component = 'probe.tally'";

fn flawed(flaw: &str) -> String {
    format!("{TALLY}\nconfig = {{ flaw = '{flaw}' }}")
}

#[test]
fn a_bad_file_is_refused() {
    let counting = Counting::start(TOPOLOGY, &[]);
    for (old, new, reason) in [
        ("[bolts.count]", "[bolts.count", "topology.toml:15:"),
        ("probe.tally", "probe.taly", "did you mean `tally`?"),
        ("probe.tally", "absent.tally", "absent"),
        ("format = 'tsv'", "fromat = 'tsv'", "did you mean `format`?"),
        ("inputs = ['numbers']", "inputs = ['numbers', 'count']", "cycle"),
        ("'counting'", "'other'", "name cannot change"),
        ("[settings]", "[settings]\nguarantee = 'at-most-once'", "takes a restart"),
        ("[settings]", "[settings]\ndead_letters = 'elsewhere'", "`dead_letters` cannot change"),
    ] {
        counting.edit(old, new).reload().exited(1).said("was not reloaded").said(reason);
    }
    std::fs::remove_file(counting.path("topology.toml")).unwrap();
    counting.reload().exited(1).said("No such file");
    counting.await_flow();
    counting.assert_exact();
}

#[test]
fn a_bad_rebalance_is_refused() {
    let topology = TOPOLOGY.replace("[settings]", "[settings]\nmax_parallelism = 4");
    let counting = Counting::start(&topology, &[]);
    let rebalance = |threads| counting.host(&["rebalance", "counting", threads]);
    rebalance("cuont=3").exited(1).said("did you mean `count`?");
    rebalance("count=5").exited(1).said("`count` can have no more than 4");
    rebalance("count=0").exited(2);
    rebalance("count").exited(2);
    counting.reload().exited(0);
    assert_eq!(counting.status("counting")["count"]["parallelism"], 2);
    counting.assert_exact();
}

#[test]
fn code_that_cannot_start_or_read_the_state_is_refused() {
    let counting = Counting::start(TOPOLOGY, &[]);
    for (flaw, reason) in [
        ("fails_to_open", "told not to open"),
        ("panics_in_open", "told to panic"),
        ("fails_to_activate", "told not to activate"),
        ("misreads", "cannot read the saved state `counts`"),
        ("mislays", "`counts`"),
    ] {
        counting.edit(TALLY, &flawed(flaw)).reload().exited(1).said(reason);
        counting.await_flow();
    }
    counting.assert_exact();
}

#[test]
fn an_open_that_hangs_is_given_up_on() {
    let counting = Counting::start(TOPOLOGY, &[]);
    let edited = TOPOLOGY.replace(TALLY, &flawed("hangs_in_open")).replace("60s", "500ms");
    counting.write("topology.toml", edited);
    counting.reload().exited(1).said("is stuck in a call");
    counting.await_flow();
    counting.assert_exact();
}

#[test]
fn a_replaced_spout_comes_back_where_it_was_if_a_bolt_fails_to_open() {
    let counting = Counting::start(TOPOLOGY, &[]);
    let slower = TOPOLOGY.replace("'std.sequence'", "'std.sequence'\nconfig = { rate = 10 }");
    counting.write("topology.toml", slower.replace(TALLY, &flawed("fails_to_open")));
    counting.reload().exited(1).said("told not to open");
    counting.await_flow();
    counting.assert_exact();
}

#[test]
fn state_is_dropped_only_when_that_is_asked_for() {
    let counting = Counting::start(TOPOLOGY, &[]);
    for edit in [flawed("misreads"), "component = 'std.count'\nconfig = { by = ['word'] }".into()] {
        counting.edit(TALLY, &edit).reload().exited(1);
        let said = counting.host(&["reload", "counting", "--drop-state"]).exited(0).stdout;
        assert!(said.contains("dropped the state of count"), "{said}");
        counting.await_flow();
    }
    let (counts, emitted) = counting.stop();
    assert!((1..emitted).contains(&counts.values().sum()));
}

#[test]
fn state_in_a_components_own_memory_is_not_replaced_unasked() {
    let probe =
        Probe::with("").spout("source", "quiet = true").bolt("own", "'source'", "quiet = true");
    let run = probe.start(&[]);
    probe.await_start(&run);
    probe.host(&["reload", "probe"]).exited(0);
    probe.host(&["rebalance", "probe", "own=2"]).exited(1).said("its own memory; --drop-state");
    assert_eq!(probe.journal().count("own", "prepare"), 1);
    probe.host(&["rebalance", "probe", "own=2", "--drop-state"]).exited(0);
    let journal = probe.journal();
    assert_eq!((journal.count("own", "prepare"), journal.count("own", "cleanup")), (3, 1));
    assert_eq!(journal.count("source", "open"), 1);
}

#[test]
fn a_topology_that_cannot_drain_is_left_as_it_is() {
    let probe = Probe::with("drain_timeout = '2s'")
        .spout("source", "count = 3, then = 'idle'")
        .bolt("sink", "'source'", "stateless = true, rules = [{ does = 'wait' }]");
    probe.write("outage", "");
    let run = probe.start(&[]);
    run.wait_for("the service is down");
    probe.host(&["rebalance", "probe", "sink=2"]).exited(1).said("the service is down");
    std::fs::remove_file(probe.path("outage")).unwrap();
    probe.await_count(&run, "source", "ack", 3);
    probe.host(&["rebalance", "probe", "sink=2"]).exited(0);
}

#[test]
fn a_library_can_be_overwritten_under_load_and_half_of_one_is_refused() {
    let judge = "[bolts.judge]\ncomponent = 'probe.step'\ninputs = ['few']\n\
        config = { stateless = true, emit = 'nothing', rules = [{ does = 'reject' }] }\n\
        [spouts.few]\ncomponent = 'std.sequence'\nconfig = { rate = 20 }";
    let topology =
        format!("{TOPOLOGY}{judge}").replace("[settings]", "[settings]\ndead_letters = 'dead'");
    let counting = Counting::start(&topology, &[]);
    let (first, mut second) = (counting.library(), counting.library().to_vec());
    let (old, new) = ("told to reject", "version two!!!");
    for at in (0..first.len()).filter(|&at| first[at..].starts_with(old.as_bytes())) {
        second[at..][..new.len()].copy_from_slice(new.as_bytes());
    }
    let hash = || counting.status("counting")["judge"]["hash"].clone();
    let first_hash = hash();

    for broken in [&second[..second.len() / 2], &[], b"not a library"] {
        counting.write("plugins/libprobe.so", broken);
        counting.reload().exited(1).said("libprobe.so");
        counting.await_flow();
    }
    counting.write("plugins/libprobe.so", &second);
    counting.await_flow();
    assert_eq!(hash(), first_hash);
    assert!(!counting.read("dead").contains(new));

    counting.reload().exited(0);
    counting.run.wait_until("the new code", || counting.read("dead").contains(new));
    let mut sum = std::process::Command::new("sha256sum");
    sum.arg(counting.path("plugins/libprobe.so"));
    assert_eq!(hash(), Running::start(sum).wait().stdout[..64]);
}
