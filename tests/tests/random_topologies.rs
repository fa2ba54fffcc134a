//! Random graphs with random trouble, checked against a model of what must happen to each tuple.
//!
//! `GALE_SEEDS=1000..3000` runs other seeds than the quick set.

use std::collections::{BTreeSet, HashMap, HashSet};

use fastrand::Rng;
use gale_tests::{Journal, Probe, Signal};

struct Bolt {
    name: String,
    tasks: usize,
    copies: usize,
    /// Each source, and whether every task gets each of its tuples.
    inputs: Vec<(String, bool)>,
}

struct Model {
    spouts: Vec<String>,
    /// The tuples of all the spouts together.
    tuples: usize,
    bolts: Vec<Bolt>,
    exactly_once: bool,
}

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// Threads and tasks, as keys of a component, and the number of tasks.
fn layout(random: &mut Rng) -> (String, usize) {
    let threads = random.usize(1..4);
    let tasks = threads + random.usize(..3);
    let isolate = random.u8(..8) == 0;
    (format!("parallelism = {threads}\ntasks = {tasks}\nisolate = {isolate}"), tasks)
}

fn generate(seed: u64, random: &mut Rng) -> (Probe, Model) {
    let exactly_once = random.u8(..3) == 0;
    let guarantee = if exactly_once { "exactly-once" } else { "at-least-once" };
    let interval = pick(random, &["2ms", "20ms", "1s"]);
    let limit = pick(random, &["", "", "max_pending = 3", "batch_size = 7"]);
    let mut probe = Probe::with(&format!(
        "guarantee = '{guarantee}'\ncheckpoint_interval = '{interval}'\nmax_attempts = 50\n{limit}"
    ));
    let mut model = Model { spouts: Vec::new(), tuples: 0, bolts: Vec::new(), exactly_once };
    for number in 0..random.usize(1..3) {
        let (name, count, (keys, tasks)) =
            (format!("s{number}"), random.usize(1..12), layout(random));
        let (tracking, rewinds) =
            (pick(random, &["replay", "receipt"]), exactly_once || random.bool());
        let style = pick(random, &["", "", ", loops = true", ", threaded = true"]);
        probe = probe.spout(&name, &format!("count = {count}, tracking = '{tracking}', rewinds = {rewinds}, forgives = {exactly_once}{style}")).and(&keys);
        model.tuples += count * tasks;
        model.spouts.push(name);
    }
    let mut sources: Vec<_> = model.spouts.iter().map(|name| (name.clone(), 1)).collect();
    for number in 0..random.usize(1..6) {
        let (mut keys, mut tasks) = layout(random);
        let (name, copies) = (format!("b{number}"), [0, 1, 1, 1, 2][random.usize(..5)]);
        let wanted = random.usize(1..3);
        let from = random.choose_multiple(sources.clone(), wanted);
        let (mut inputs, mut tables, mut paths) = (Vec::new(), Vec::new(), 0);
        for (source, source_paths) in &from {
            let choices = ["shuffle", "fields", "global", "none", "none", "partial_key", "all"];
            let grouping = pick(random, &choices[..if *source_paths > 4 { 6 } else { 7 }]);
            let fields =
                if matches!(grouping, "fields" | "partial_key") { ", fields = ['n']" } else { "" };
            if let Some(upstream) = model
                .bolts
                .iter()
                .find(|bolt| bolt.name == *source)
                .filter(|_| grouping == "none" && from.len() == 1)
            {
                (keys, tasks) = (String::new(), upstream.tasks);
            }
            paths += source_paths * if grouping == "all" { tasks } else { 1 };
            tables.push(format!("{{ from = '{source}', grouping = '{grouping}'{fields} }}"));
            inputs.push((source.clone(), grouping == "all"));
        }
        let (trouble, style) = (
            pick(random, &["0", "3", "15"]),
            pick(random, &["plain", "plain", "gather", "threaded"]),
        );
        let stateless = exactly_once || random.bool();
        probe = probe.and(&format!(
            "[bolts.{name}]\ncomponent = 'probe.chaos'\ninputs = [{}]\ntick = '10ms'\n{keys}
            config = {{ seed = {seed}, trouble = {trouble}, copies = {copies}, style = '{style}', stateless = {stateless} }}",
            tables.join(", ")
        ));
        sources.push((name.clone(), paths * copies));
        model.bolts.push(Bolt { name, tasks, copies, inputs });
    }
    if exactly_once {
        let everything = model
            .bolts
            .iter()
            .map(|bolt| format!("'{}'", bolt.name))
            .collect::<Vec<_>>()
            .join(", ");
        probe = probe.and(&format!(
            "[bolts.items]\ncomponent = 'std.split'\ninputs = [{everything}]\nconfig = {{ field = 'item', separator = ';' }}
            [bolts.count]\ncomponent = 'std.count'\nparallelism = 2\ninputs = ['items']\nconfig = {{ by = ['word'] }}
            [bolts.out]\ncomponent = 'std.write'\ninputs = ['count']\nconfig = {{ format = 'tsv' }}"
        ));
    }
    (probe, model)
}

/// The items that bolts have settled so far.
#[derive(Default)]
struct Settled<'a> {
    done: HashSet<&'a str>,
    rejected: HashSet<&'a str>,
}

impl Model {
    /// Asserts that all that must come of an item has, and adds what was emitted for it to `emitted`.
    fn follow(
        &self,
        source: &str,
        item: &str,
        settled: &Settled<'_>,
        emitted: &mut BTreeSet<String>,
    ) {
        for bolt in &self.bolts {
            for (_, to_all) in bolt.inputs.iter().filter(|(from, _)| from == source) {
                for step in (0..if *to_all { bolt.tasks } else { 1 })
                    .map(|index| format!("{item}/{}@{index}", bolt.name))
                {
                    assert!(
                        settled.done.contains(&*step) || settled.rejected.contains(&*step),
                        "acked before {step}"
                    );
                    for copy in (0..bolt.copies).filter(|_| settled.done.contains(&*step)) {
                        self.follow(&bolt.name, &format!("{step}.{copy}"), settled, emitted);
                        emitted.insert(format!("{step}.{copy}\t1"));
                    }
                }
            }
        }
    }

    /// Returns the number of tuples acked, and a line for each item that the bolts emitted for them.
    fn check(&self, journal: &Journal) -> (usize, BTreeSet<String>) {
        self.spouts.iter().for_each(|spout| journal.assert_one_callback_each(spout));
        let (mut settled, mut attempts, mut acked, mut emitted) =
            (Settled::default(), HashMap::new(), HashSet::new(), BTreeSet::new());
        for entry in &journal.0 {
            match &*entry.event {
                "done" => settled.done.extend(entry.details[0].split(';')),
                "rejected" => settled.rejected.extend(entry.details[0].split(';')),
                "emit" => _ = attempts.insert((&entry.component, entry.n()), &entry.details[1]),
                "ack" => {
                    assert!(acked.insert((&entry.component, entry.n())), "acked twice: {entry:?}");
                    self.follow(
                        &entry.component,
                        attempts[&(&entry.component, entry.n())],
                        &settled,
                        &mut emitted,
                    );
                }
                _ => {}
            }
        }
        (acked.len(), emitted)
    }
}

fn try_seed(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let (probe, model) = generate(seed, &mut random);
    let (host, stop_after) =
        (probe.start(&[]), (random.u8(..4) == 0).then(|| random.usize(..model.tuples)));
    if let Some(emits) = stop_after {
        host.wait_until("emits", || {
            probe.journal().0.iter().filter(|entry| entry.event == "emit").count() > emits
        });
        host.signal(Signal::TERM);
    }
    let finished = host.wait();
    let checked = std::panic::catch_unwind(|| {
        assert!(matches!(finished.status, Some(0 | 3)), "status {:?}", finished.status);
        let (acked, emitted) = model.check(&probe.journal());
        assert!(
            stop_after.is_some() || acked == model.tuples,
            "{acked} of {} were acked",
            model.tuples
        );
        if model.exactly_once {
            assert_eq!(finished.stdout.lines().map(String::from).collect::<BTreeSet<_>>(), emitted);
        }
    });
    assert!(checked.is_ok(), "seed {seed}:\n{}\n{}", probe.read("topology.toml"), finished.stderr);
}

#[test]
fn no_hang_no_lost_tuple_no_early_ack_and_no_second_ack() {
    let std::ops::Range { start, end } = gale_tests::seeds(0..60);
    // Most of a run is spent in back-off, so several go side by side.
    std::thread::scope(|scope| {
        for lane in 0..4 {
            scope.spawn(move || (start + lane..end).step_by(4).for_each(try_seed));
        }
    });
}
