//! A topology under full load whose right answer is known, whenever it is stopped.

use std::collections::BTreeMap;

use crate::{Finished, Running, Sandbox};

const WORDS: u64 = 50;

/// It counts the numbers from 0 by their remainder, with `probe.tally`.
pub const TOPOLOGY: &str = "
name = 'counting'

[settings]
drain_timeout = '60s'

[spouts.numbers]
component = 'std.sequence'

[bolts.words]
component = 'std.map'
inputs = ['numbers']
config = { set = { word = 'n % 50' } }

[bolts.count]
component = 'probe.tally'
parallelism = 2
inputs = ['words']

[bolts.out]
component = 'std.write'
inputs = ['count']
config = { format = 'tsv' }
";

/// A run of [`TOPOLOGY`], or of an edit of it.
pub struct Counting {
    /// The process.
    pub run: Running,
    sandbox: Sandbox,
    library: Vec<u8>,
}

impl Counting {
    /// Starts it with these options, and waits until tuples flow.
    pub fn start(topology: &str, options: &[&str]) -> Self {
        let sandbox = Sandbox::with_plugins(&["probe"]);
        let arguments = [&["run", "topology.toml"], options].concat();
        let run = sandbox.write("topology.toml", topology).start(&arguments);
        let library = std::fs::read(sandbox.path("plugins/libprobe.so")).unwrap();
        let counting = Self { run, sandbox, library };
        counting.await_flow();
        counting
    }

    /// Waits until the spout has emitted more.
    pub fn await_flow(&self) {
        let emitted = || self.await_start(&self.run)["totals"]["emitted"].as_u64();
        let before = emitted();
        self.run.wait_until("more tuples", || emitted() > before);
    }

    /// The plugin's first version.
    pub fn library(&self) -> &[u8] {
        &self.library
    }

    /// Writes a version of the plugin over the last, as `cp` does.
    pub fn install(&self, version: usize) {
        self.write("plugins/libprobe.so", [self.library(), &version.to_le_bytes()].concat());
    }

    /// Saves [`TOPOLOGY`] with one piece replaced.
    #[track_caller]
    pub fn edit(&self, old: &str, new: &str) -> &Self {
        assert!(TOPOLOGY.contains(old));
        self.write("topology.toml", TOPOLOGY.replace(old, new));
        self
    }

    /// Runs `host reload`.
    pub fn reload(&self) -> Finished {
        self.host(&["reload", "counting"])
    }

    /// Stops it, and asserts that each number was counted once. Returns how many there were.
    #[track_caller]
    pub fn assert_exact(&self) -> u64 {
        let (counts, emitted) = self.stop();
        let share = |word| (word, (emitted + WORDS - 1 - word) / WORDS);
        assert_eq!(counts, (0..WORDS.min(emitted)).map(share).collect(), "{}", self.run.stderr());
        emitted
    }

    /// Stops it, and returns its counts and how many numbers it emitted.
    #[track_caller]
    pub fn stop(&self) -> (BTreeMap<u64, u64>, u64) {
        self.host(&["kill", "counting"]).exited(0);
        let (results, log) = (self.run.stdout(), self.run.stderr());
        let pairs = results.lines().map(|line| line.split_once('\t').unwrap());
        let counts: BTreeMap<_, _> =
            pairs.map(|(word, count)| (word.parse().unwrap(), count.parse().unwrap())).collect();
        assert_eq!(counts.len(), results.lines().count(), "a word was counted in two places");
        let emitted = log.rsplit_once(" emitted, ").and_then(|it| it.0.rsplit(' ').next());
        (counts, emitted.unwrap().parse().unwrap())
    }
}

impl std::ops::Deref for Counting {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}
