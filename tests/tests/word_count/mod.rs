//! A word count into a file, with the right answer to hold it against.
#![allow(dead_code)] // Each test file uses a part.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use gale_tests::{Finished, Running, Sandbox, Signal};

pub const TOPOLOGY: &str = r#"
    name = "words"
    settings.checkpoint_interval = "${INTERVAL:-10ms}"

    [spouts.lines]
    component = "std.file"
    parallelism = "${READERS:-1}"
    config = { path = "${INPUT:-input.txt}" }

    [bolts.slow]
    component = "faulty.slow"
    inputs = ["lines"]
    config = { brake = "brake" }

    [bolts.split]
    component = "std.split"
    parallelism = "${SPLITTERS:-2}"
    inputs = ["slow"]

    [bolts.count]
    component = "std.count"
    parallelism = "${COUNTERS:-2}"
    inputs = ["split"]
    config = { by = ["word"] }

    [bolts.out]
    component = "std.write"
    inputs = ["count"]
    config = { path = "${OUTPUT:-counts.tsv}", format = "tsv" }
"#;

pub struct WordCount {
    pub sandbox: Sandbox,
    pub counts: BTreeMap<String, i64>,
}

impl WordCount {
    /// Lines of eight words, a few of them common and most rare, short and long.
    pub fn of_lines(lines: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(7);
        let mut word = || match (3000_f64.powf(random.f64())) as u32 {
            rank if rank % 7 == 0 => format!("a-word-too-long-for-a-cell-{rank}"),
            rank => format!("w{rank}"),
        };
        let line = |_| [(); 8].map(|()| word()).join(" ") + "\n";
        Self::of_text(&(0..lines).map(line).collect::<String>())
    }

    pub fn of_text(text: &str) -> Self {
        let sandbox = Sandbox::with_plugins(&["faulty"]);
        sandbox.write("input.txt", text).write("topology.toml", TOPOLOGY);
        let mut counts = BTreeMap::new();
        text.split_whitespace().for_each(|word| *counts.entry(word.into()).or_default() += 1);
        Self { sandbox, counts }
    }

    pub fn edit(&self, from: &str, to: &str) -> &Self {
        let topology = self.sandbox.read("topology.toml");
        assert!(topology.contains(from), "no {from:?} in the topology");
        self.sandbox.write("topology.toml", topology.replace(from, to));
        self
    }

    /// Counts with `faulty.count` and these options.
    pub fn faulty(self, options: &str) -> Self {
        self.edit("std.count", "faulty.count").edit(r#"by = ["word"]"#, options);
        self
    }

    /// Starts a command on the topology. Arguments such as `A=1` are variables.
    pub fn command(&self, command: &str, arguments: &[&str]) -> Running {
        let mut all = vec![command, "topology.toml"];
        for argument in arguments {
            all.extend(argument.contains('=').then_some("--set").into_iter().chain([*argument]));
        }
        self.sandbox.start(&all)
    }

    /// Starts a run that is slow and cannot finish.
    pub fn start(&self, arguments: &[&str]) -> Running {
        self.sandbox.write("brake", "");
        self.command("run", arguments)
    }

    /// As `start`, and waits for a new checkpoint with data in it.
    pub fn start_until_checkpoint(&self, arguments: &[&str]) -> Running {
        let before = self.transaction();
        let run = self.start(arguments);
        run.wait_until("a checkpoint", || self.transaction() > before + 1);
        run
    }

    /// Runs at full speed to the end.
    pub fn finish(&self, arguments: &[&str]) -> Finished {
        _ = std::fs::remove_file(self.sandbox.path("brake"));
        self.command("run", arguments).wait()
    }

    /// Starts runs and kills each at a random moment: some while they open, most later.
    pub fn kill_repeatedly(&self, times: usize) {
        let mut random = fastrand::Rng::with_seed(50);
        let mut sizes = [1, 2, 2];
        for _ in 0..times {
            if random.bool() {
                sizes = [random.u32(1..4), random.u32(1..4), random.u32(1..7)];
            }
            let names = ["READERS", "SPLITTERS", "COUNTERS"].iter().zip(sizes);
            let sets: Vec<_> = names.map(|(name, size)| format!("{name}={size}")).collect();
            let before = self.transaction();
            let mut run = self.start(&sets.iter().map(String::as_str).collect::<Vec<_>>());
            if random.u8(..4) > 0 {
                let is_at_end = || run.stderr().contains("the brake is on");
                run.wait_until("progress", || self.transaction() > before || is_at_end());
            }
            std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
            assert_eq!(run.child.try_wait().unwrap(), None, "{}", run.stderr());
            run.stop(Signal::KILL);
        }
    }

    /// The files in the state directory whose names end like this.
    pub fn state_files(&self, ending: &str) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.sandbox.path("state/gale/words"));
        let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.to_string_lossy().ends_with(ending)).collect()
    }

    /// The last transaction on disk.
    pub fn transaction(&self) -> u64 {
        let noted = |path| std::fs::read_to_string(path).ok()?.get(20..40)?.parse().ok();
        self.state_files(".last").into_iter().filter_map(noted).max().unwrap_or(0)
    }

    /// Asserts that the file has one line for each word, with its count.
    #[track_caller]
    pub fn check(&self, file: &str) {
        let output = self.sandbox.read(file);
        let mut found: Vec<_> = output.lines().collect();
        let mut right: Vec<_> =
            self.counts.iter().map(|(word, n)| format!("{word}\t{n}")).collect();
        found.sort_unstable();
        right.sort_unstable();
        let wrong = found.iter().zip(&right).find(|(found, right)| found != right);
        assert_eq!((wrong, found.len()), (None, right.len()));
    }
}
