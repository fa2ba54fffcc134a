//! Components written with pystorm and with Storm's own adapters. `scripts/test-storm` installs
//! those and runs these tests.

use std::collections::BTreeMap;
use std::path::Path;

use gale_tests::shell::{dead_letters, from_spout, numbers, through_bolt, with_script};
use gale_tests::{Sandbox, repository};

fn pystorm(base: &str, body: &str) -> String {
    format!("import os, signal, sys, pystorm\nclass It(pystorm.{base}):\n    {body}\nIt().run()")
}

fn below(count: i64) -> Vec<i64> {
    (0..count).collect()
}

fn assert_only_letter(sandbox: &Sandbox, n: i64) {
    let letters = dead_letters(sandbox);
    assert_eq!(letters.iter().map(|it| &it["tuple"]["n"]).collect::<Vec<_>>(), [n]);
    assert!(letters[0]["reason"].as_str().unwrap().contains("ZeroDivisionError"), "{letters:?}");
}

#[test]
#[ignore = "needs pystorm"]
fn the_example_counts_words_through_a_plain_bolt() {
    let sandbox = with_script("");
    sandbox.write("in.txt", "The gale, the GALE.\n\nÜber the Straße\n".repeat(500));
    let topology = repository().join("topologies/python.toml");
    let run = sandbox.host(&["run", topology.to_str().unwrap(), "--set", "INPUT=in.txt"]).exited(0);
    assert_eq!(run.sorted_lines(), ["gale\t1000", "strasse\t500", "the\t1500", "über\t500"]);
}

#[test]
#[ignore = "needs pystorm"]
fn a_reliable_spout_replays_what_a_bolt_fails() {
    let sandbox = with_script(&pystorm(
        "ReliableSpout",
        "todo = list(range(500))
    def next_tuple(self):
        if self.todo: self.emit([self.todo[-1]], tup_id=self.todo.pop(), need_task_ids=True)
        elif not self.unacked_tuples: sys.exit()",
    ));
    let bolt = "exit_on_exception, seen = False, set()
    def process(self, tup):
        if tup.values.n % 10 == 0 and tup.values.n not in self.seen:
            self.seen.add(tup.values.n)
            raise ValueError('not yet')
        self.emit(tup.values)";
    sandbox.write("bolt.py", pystorm("Bolt", bolt));
    assert_eq!(numbers(&sandbox.run(&from_spout("")).exited(0)), below(500));
}

#[test]
#[ignore = "needs pystorm"]
fn batching_bolts_get_every_tuple_once() {
    let body = "secs_between_batches = 0.1
    def group_key(self, tup): return tup.values.n % 3
    def process_batch(self, key, tups):
        self.emit([sum(tup.values.n for tup in tups)])";
    for base in ["BatchingBolt", "TicklessBatchingBolt"] {
        let sandbox = with_script(&pystorm(base, body));
        let run = sandbox.run(&through_bolt(2000, "", "tick = '50ms'", "")).exited(0);
        assert_eq!(numbers(&run).iter().sum::<i64>(), (0..2000).sum::<i64>(), "{base}");
    }
}

#[test]
#[ignore = "needs pystorm"]
fn an_exception_costs_only_the_tuple_that_raises_it() {
    let plain = "def process(self, tup): 1 / (tup.values.n - 299); self.emit(tup.values)";
    let batching = "def process_batch(self, key, tups):
        [1 / (tup.values.n - 299) for tup in tups]
        for tup in tups: self.emit(tup.values)";
    for script in [pystorm("Bolt", plain), pystorm("BatchingBolt", batching)] {
        let sandbox = with_script(&script);
        let run = sandbox.run(&through_bolt(300, "max_attempts = 2", "tick = '20ms'", ""));
        assert_eq!(numbers(&run.exited(3)), below(299));
        assert_only_letter(&sandbox, 299);
    }
}

#[test]
#[ignore = "needs pystorm"]
fn a_killed_child_loses_and_repeats_nothing() {
    let body = "def process(self, tup):
        if tup.values.n == 1500 and not os.path.exists('killed'):
            os.mkdir('killed')
            os.kill(os.getpid(), signal.SIGKILL)
        self.emit(tup.values)";
    let run =
        with_script(&pystorm("Bolt", body)).run(&through_bolt(3000, "max_attempts = 2", "", ""));
    assert_eq!(numbers(&run.exited(0).said("SIGKILL")), below(3000));
}

#[test]
#[ignore = "needs streamparse"]
fn a_streamparse_bolt_runs_through_its_own_launcher() {
    let sandbox = with_script(
        "import streamparse\nclass It(streamparse.Bolt):
    outputs = ['n']
    def process(self, tup): self.emit([tup.values.n])",
    );
    let launcher = r#""-m", "streamparse.run", "script.It""#;
    let topology = through_bolt(300, "", "", "").replace(r#""script.py""#, launcher);
    assert_eq!(numbers(&sandbox.run(&topology).exited(0)), below(300));
}

#[test]
#[ignore = "needs Storm's adapters and Node.js"]
fn storms_own_adapters_run_as_spouts_and_bolts() {
    let scripts = BTreeMap::from([
        (
            "script.py",
            "import storm\nclass It(storm.Spout):
    todo = list(range(300))
    def nextTuple(self):
        if self.todo: self.fail(self.todo.pop())
    def fail(self, n): storm.emit([n], id=n)\nIt().run()",
        ),
        (
            "bolt.py",
            "import storm\nclass It(storm.BasicBolt):
    seen = set()
    def process(self, tup):
        if tup.values[0] == 7 and not self.seen: self.seen.add(7); raise ValueError('not yet')
        storm.emit(tup.values)\nIt().run()",
        ),
        (
            "script.js",
            "const it = new (require('./storm').Spout)(); let next = 0;
            it.fail = (n, done) => it.emit({ tuple: [n], id: n }, done);
            it.nextTuple = done => next < 300 ? it.fail(next++, done) : done();
            it.activate = it.deactivate = done => done();
            it.ack = (n, done) => done();
            it.run();",
        ),
        (
            "bolt.js",
            "const it = new (require('./storm').BasicBolt)(); let failed = false;
            it.process = (tup, done) => tup.values[0] == 7 && !failed ? done(failed = true)
                : it.emit({ tuple: tup.values, anchorTupleId: tup.id }, () => done());
            it.run();",
        ),
    ]);
    let (sandbox, adapters) = (with_script(""), std::env::var("STORM_ADAPTERS").unwrap());
    for adapter in ["storm.py", "storm.js"] {
        std::fs::copy(Path::new(&adapters).join(adapter), sandbox.path(adapter)).unwrap();
    }
    scripts.into_iter().for_each(|(name, script)| _ = sandbox.write(name, script));
    let python = from_spout("end_when_idle = '2s'");
    for topology in [python.replace("python3", "node").replace(".py", ".js"), python] {
        assert_eq!(numbers(&sandbox.run(&topology).exited(0)), below(300));
    }
}
