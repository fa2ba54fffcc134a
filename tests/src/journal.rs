//! Reads what the `probe` plugin recorded.

use crate::Sandbox;

/// One call or outcome.
#[derive(Debug, Clone)]
pub struct Entry {
    /// The component that recorded it.
    pub component: String,
    /// The index of its task.
    pub task: usize,
    /// What happened.
    pub event: String,
    /// The words that follow.
    pub details: Vec<String>,
}

impl Entry {
    /// The number that follows the event.
    pub fn n(&self) -> u64 {
        self.details[0].parse().unwrap()
    }
}

/// All that was recorded, in order.
#[derive(Debug)]
pub struct Journal(pub Vec<Entry>);

impl Sandbox {
    /// The journal so far.
    pub fn journal(&self) -> Journal {
        let entry = |line: &str| {
            let mut words = line.strip_suffix('\n')?.split(' ').map(String::from);
            let (component, task) = (words.next()?, words.next()?.parse().ok()?);
            Some(Entry { component, task, event: words.next()?, details: words.collect() })
        };
        Journal(self.read("journal").split_inclusive('\n').filter_map(entry).collect())
    }
}

impl Journal {
    /// A component's entries for one event.
    pub fn of<'a>(&'a self, component: &'a str, event: &'a str) -> impl Iterator<Item = &'a Entry> {
        self.0.iter().filter(move |entry| entry.component == component && entry.event == event)
    }

    /// How many there are.
    pub fn count(&self, component: &str, event: &str) -> usize {
        self.of(component, event).count()
    }

    /// Their numbers, sorted.
    pub fn numbers(&self, component: &str, event: &str) -> Vec<u64> {
        let mut numbers: Vec<_> = self.of(component, event).map(Entry::n).collect();
        numbers.sort_unstable();
        numbers
    }

    /// Asserts that each emit of a spout is followed by one ack or fail, before the next of its id.
    #[track_caller]
    pub fn assert_one_callback_each(&self, spout: &str) {
        let mut pending = std::collections::BTreeSet::new();
        for entry in self.0.iter().filter(|entry| entry.component == spout) {
            match &*entry.event {
                "emit" => assert!(pending.insert(entry.n()), "emitted while pending: {entry:?}"),
                "ack" | "fail" => assert!(pending.remove(&entry.n()), "not pending: {entry:?}"),
                _ => {}
            }
        }
        assert!(pending.is_empty(), "no callback for {pending:?}");
    }
}
