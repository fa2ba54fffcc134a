//! The checkpoint store, against a model and against damage.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use gale_host::loader::Loader;
use gale_host::plan::{Plan, task_for};
use gale_host::state::{Checkpoint, DeadLetters, Letter, Staged, Store, TaskChanges, share_out};
use gale_host::topology::{self, Source};
use gale_plugin_api::hosting::{Change, Scope, Sections, Snapshot};
use gale_plugin_api::prelude::*;
use gale_plugin_api::testing::TestSpout;
use gale_plugin_api::{Positions, RowBuf};

type Entries = BTreeMap<Vec<u8>, Vec<u8>>;

/// A directory, and a plan whose bolt `count` keeps state by an integer key.
struct Site(tempfile::TempDir, Plan);

impl Site {
    fn new(tasks: u32) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("topology.toml");
        let toml = r#"
            spouts.numbers.component = "std.sequence"
            bolts.count.component = "std.discard"
            bolts.count.inputs = [{ from = "numbers", grouping = "fields", fields = ["n"] }]
        "#;
        fs::write(&path, toml).unwrap();
        let source = Source { path, ..Source::default() };
        let mut plan = topology::load(&source, &mut Loader::default()).unwrap();
        plan.components[1].spec = Spec::sink().keyed_by(["n"]).managed();
        plan.components[1].tasks = 1..1 + tasks;
        Self(directory, plan)
    }

    fn open(&self) -> anyhow::Result<Store> {
        Store::open(self.0.path(), &self.1, false)
    }

    fn file(&self) -> PathBuf {
        self.0.path().join("checkpoint.redb")
    }

    fn task_of(&self, key: i64) -> usize {
        task_for(RowBuf::of(key).rows().row(0).hash(&[0]), self.1.components[1].tasks.len())
    }

    fn checkpoint(&self, transaction: u64, changes: &[(i64, Vec<u8>)]) -> Checkpoint {
        let of_task = |task| {
            let mut snapshot = Snapshot::default();
            snapshot.begin(Scope::Keyed, "counts");
            for (key, value) in changes.iter().filter(|(key, _)| self.task_of(*key) == task) {
                snapshot.push(Change { key: &stored(*key), value });
            }
            TaskChanges { component: "count".into(), task, snapshot: snapshot.into_bytes() }
        };
        let changes = (0..self.1.components[1].tasks.len()).map(of_task).collect();
        Checkpoint { transaction, changes, ..Checkpoint::default() }
    }

    /// The recovered entries, each checked to be with the task that its tuples go to.
    fn recover(&self, store: &Store) -> anyhow::Result<Entries> {
        let mut all = Entries::new();
        let snapshots = store.recover(&self.1)?.state.remove("count").unwrap_or_default();
        for (task, snapshot) in snapshots.iter().enumerate() {
            for (key, value) in entries(snapshot) {
                assert_eq!(self.task_of(i64::from_le_bytes(key[1..].try_into()?)), task);
                all.insert(key, value);
            }
        }
        Ok(all)
    }
}

fn stored(key: i64) -> Vec<u8> {
    const INT: u8 = 2;
    [&[INT][..], &key.to_le_bytes()].concat()
}

fn entries(snapshot: &[u8]) -> Entries {
    let changes = Sections::new(snapshot).flat_map(|section| section.unwrap().changes);
    let mut entries: Entries =
        changes.map(Result::unwrap).map(|it| (it.key.into(), it.value.into())).collect();
    entries.retain(|_, value| !value.is_empty());
    entries
}

#[test]
fn random_changes_come_back_to_the_right_tasks_across_reopenings() {
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut site, mut model) = (Site::new(2), Entries::new());
        for round in 0..5 {
            site.1.components[1].tasks = 1..random.u32(2..8);
            let store = site.open().unwrap();
            assert!(site.recover(&store).unwrap() == model, "seed {seed}, round {round}");
            for step in 1..=4 {
                let change = |_| {
                    let len = [0, 1, 90, 400][random.usize(..4)];
                    (random.i64(0..1500), vec![random.u8(..); len])
                };
                let changes: Vec<_> = (0..[1, 30, 2000, 700][step - 1]).map(change).collect();
                store.commit(&site.1, &site.checkpoint(round * 4 + step as u64, &changes)).unwrap();
                model.extend(changes.into_iter().map(|(key, value)| (stored(key), value)));
                model.retain(|_, value| !value.is_empty());
            }
        }
    }
}

#[test]
fn the_file_follows_the_size_of_the_state() {
    let site = Site::new(1);
    let store = site.open().unwrap();
    let set_all = |transaction, len| {
        let changes: Vec<_> = (0..2000).map(|key| (key, vec![1; len])).collect();
        store.commit(&site.1, &site.checkpoint(transaction, &changes)).unwrap();
        site.file().metadata().unwrap().len()
    };
    let state = 2000 * 1000;
    let largest = (1..40).map(|transaction| set_all(transaction, 1000)).max().unwrap();
    assert!(largest < 10 * state, "{largest} bytes");
    let emptied = set_all(40, 0);
    assert!(emptied < state / 4, "{emptied} bytes");
}

#[test]
fn damage_is_refused_or_harmless_and_never_loses_a_commit() {
    let site = Site::new(1);
    let store = site.open().unwrap();
    for transaction in 1..4 {
        let changes: Vec<_> = (0..200).map(|key| (key, vec![transaction as u8; 9])).collect();
        store.commit(&site.1, &site.checkpoint(transaction, &changes)).unwrap();
    }
    let expected = site.recover(&store).unwrap();
    let crashed = fs::read(site.file()).unwrap();
    drop(store);
    let mut random = fastrand::Rng::with_seed(1);
    for whole in [crashed, fs::read(site.file()).unwrap()] {
        let flip = |bit: usize| {
            let mut bytes = whole.clone();
            bytes[bit / 8] ^= 1 << (bit % 8);
            (format!("bit {bit}"), bytes)
        };
        let cut = |len: usize| (format!("length {len}"), whole[..len].to_vec());
        let used: Vec<_> = (0..whole.len()).filter(|&at| whole[at] != 0).collect();
        let header = (64..80).chain((80..320 * 8).step_by(61));
        let bits = header.chain((0..40).map(|_| used[random.usize(..used.len())] * 8));
        let cuts = [0, 1, 100, 512, 4096, whole.len() / 2, whole.len() - 1].map(cut);
        for (damage, bytes) in bits.map(flip).chain(cuts) {
            fs::write(site.file(), bytes).unwrap();
            match site.open().and_then(|store| site.recover(&store)) {
                Ok(found) => assert!(found == expected, "{damage} changed the state"),
                Err(error) => assert!(error.to_string().contains("--fresh"), "{damage}: {error}"),
            }
        }
    }
}

#[test]
fn a_newer_format_is_refused() {
    let site = Site::new(1);
    drop(site.open().unwrap());
    let database = redb::Database::open(site.file()).unwrap();
    let writing = database.begin_write().unwrap();
    let head = redb::TableDefinition::<u32, &str>::new("head");
    writing.open_table(head).unwrap().insert(2, "whatever").unwrap();
    writing.commit().unwrap();
    drop(database);
    let error = site.open().err().unwrap().to_string();
    assert!(error.contains("newer Gale") && error.contains("--fresh"), "{error}");
}

#[test]
fn an_entry_that_would_not_follow_its_tuples_is_refused() {
    let site = Site::new(2);
    let mut checkpoint = site.checkpoint(1, &[(7, vec![1])]);
    checkpoint.changes.iter_mut().for_each(|changes| changes.task ^= 1);
    let error = site.open().unwrap().commit(&site.1, &checkpoint).unwrap_err().to_string();
    assert!(error.contains("`count` keeps an entry in its state `counts`"), "{error}");
}

#[test]
fn forgotten_state_stays_on_disk_until_the_next_commit() {
    let site = Site::new(1);
    let store = site.open().unwrap();
    store.commit(&site.1, &site.checkpoint(1, &[(1, vec![1])])).unwrap();
    store.forget("count").unwrap();
    assert!(site.recover(&store).unwrap().is_empty());
    drop(store);

    let store = site.open().unwrap();
    assert_eq!(site.recover(&store).unwrap().len(), 1);
    store.forget("count").unwrap();
    store.commit(&site.1, &site.checkpoint(2, &[(2, vec![2])])).unwrap();
    assert_eq!(site.recover(&store).unwrap(), [(stored(2), vec![2])].into());
}

#[test]
fn staged_output_is_replaced_and_plans_last_until_their_commit() {
    let site = Site::new(1);
    let store = site.open().unwrap();
    let commit = |transaction, staged: &[u64]| {
        let stage = |&transaction| Staged {
            component: "count".into(),
            task: 0,
            transaction,
            bytes: vec![1],
        };
        let staged = staged.iter().map(stage).collect();
        store.commit(&site.1, &Checkpoint { transaction, staged, ..Default::default() }).unwrap();
    };
    (2..=5).for_each(|id| store.record_plan("numbers", id, "a", b"plan").unwrap());
    commit(1, &[1]);
    commit(3, &[3, 2]);
    let recovered = store.recover(&site.1).unwrap();
    assert_eq!(recovered.staged.iter().map(|it| it.transaction).collect::<Vec<_>>(), [2, 3]);
    assert_eq!(recovered.tried_until, 5);
    assert_eq!(store.recall_plan("numbers", 3, "a").unwrap(), b"");
    assert_eq!(store.recall_plan("numbers", 4, "a").unwrap(), b"plan");
}

#[test]
fn letters_reach_their_file_once_wherever_a_crash_falls() {
    let letter = |n: i64| Letter {
        component: "count".into(),
        from: "numbers".into(),
        stream: "default".into(),
        source_task: 2,
        fields: vec!["n".into()],
        row: RowBuf::of(n),
        reason: "no".into(),
        attempts: 1,
    };
    let site = Site::new(1);
    let letters = Arc::new(DeadLetters::new(DeadLetters::default_path(site.0.path())));
    let resume = || {
        let store = site.open().unwrap();
        store.letters(letters.clone());
        store.recover(&site.1).unwrap();
        fs::read_to_string(letters.path()).unwrap()
    };
    let checkpoint = Checkpoint { letters: [1, 1, 2].map(letter).into(), ..Default::default() };
    site.open().unwrap().commit(&site.1, &checkpoint).unwrap();
    let unpublished = fs::read(site.file()).unwrap();
    let published = resume();
    assert_eq!(published.lines().count(), 3);

    for written in [0, 10, published.len() / 3, published.len() / 2, published.len()] {
        fs::write(site.file(), &unpublished).unwrap();
        fs::write(letters.path(), &published[..written]).unwrap();
        assert_eq!(resume(), published);
    }
    fs::write(letters.path(), "").unwrap();
    assert_eq!(resume(), "", "letters that the user removed came back");
}

/// Task 0 moves on in `a` and finishes `b`. Task 1 moves on in `c` and finishes `d`.
struct Reader(Positions<i64>);

impl Spout for Reader {
    type Config = NoConfig;

    fn declare(_: &NoConfig) -> Result<Spec> {
        Ok(Spec::emits(["n"]).managed())
    }

    fn open(_: NoConfig, context: &mut Context) -> Result<Self> {
        let mut places = context.positions("places")?;
        if context.task_count == 1 && places.get("a").is_none() {
            ["a", "b", "c", "d", "untouched"].iter().for_each(|part| places.set(part, 1));
        } else if context.task_count == 2 {
            let [moved, finished] = [["a", "b"], ["c", "d"]][context.task_index];
            places.set(moved, 2);
            places.remove(finished);
        }
        Ok(Self(places))
    }

    fn next_tuple(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        self.0.iter().for_each(|(part, place)| _ = out.emit(format!("{part} {place}")));
        Ok(Next::Done)
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        vec![&mut self.0]
    }
}

#[test]
fn a_position_is_shared_out_as_its_owner_has_it() -> Result {
    let reader = |saved: &[u8]| TestSpout::of::<Reader>().restore(saved);
    let full = |mut spout: TestSpout| spout.call(|instance| instance.snapshot(true));
    let saved = full(reader(&[]).open()?)?;
    let [first, second] = [0, 1].map(|task| full(reader(&saved).task(task, 2).open()?));

    let shares = share_out(&Site::new(1).1.components[0], &[&first?, &second?]).unwrap();
    assert_eq!(reader(&shares[0]).open()?.take_all()?.sorted(), ["a 2", "c 2", "untouched 1"]);
    Ok(())
}

#[test]
fn a_mutated_checkpoint_is_refused_or_gives_the_same_state() {
    let site = Site::new(2);
    let store = site.open().unwrap();
    let changes: Vec<_> = (0..200).map(|key| (key, vec![1; 9])).collect();
    store.commit(&site.1, &site.checkpoint(1, &changes)).unwrap();
    let expected = site.recover(&store).unwrap();
    drop(store);
    // Most of the file is empty, so only the starts of the pages in use are damaged.
    let whole = fs::read(site.file()).unwrap();
    let starts = (0..whole.len()).step_by(4096).filter(|&page| whole[page..][..64] != [0; 64]);
    let places: Vec<_> = starts.flat_map(|page| page..page + 320).collect();
    let sample: Vec<_> = places.iter().map(|&at| whole[at]).collect();
    gale_tests::mutate(&[sample], 10, |damaged| {
        let mut bytes = whole.clone();
        places.iter().zip(damaged).for_each(|(&at, &byte)| bytes[at] = byte);
        fs::write(site.file(), bytes).unwrap();
        (site.open().and_then(|store| site.recover(&store)))
            .inspect(|found| assert!(*found == expected, "the state changed"))
            .inspect_err(|error| assert!(error.to_string().contains("--fresh"), "{error}"))
            .is_ok()
    });
}

#[test]
fn a_mutated_snapshot_is_refused_or_shared_out_whole() {
    let site = Site::new(3);
    let mut sample = Snapshot::default();
    for scope in [Scope::Keyed, Scope::Task, Scope::Shared] {
        sample.begin(scope, "counts");
        (0..3).for_each(|key| sample.push(Change { key: &stored(key), value: b"value" }));
    }
    gale_tests::mutate(&[sample.into_bytes()], 500, |bytes| {
        let Ok(shares) = share_out(&site.1.components[1], &[bytes]) else { return false };
        let keys = |snapshot: &[u8]| -> Vec<Vec<u8>> {
            let changes = Sections::new(snapshot).flat_map(|section| section.unwrap().changes);
            changes.map(|change| change.unwrap().key.into()).collect()
        };
        let shared = keys(&shares.concat());
        assert!(keys(bytes).iter().all(|key| shared.contains(key)));
        true
    });
}
