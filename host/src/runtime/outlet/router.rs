//! Shares a task's rows out among its subscribers' tasks. Every grouping is here.

use std::sync::Arc;

use gale_plugin_api::hosting::{Emitted, Instance, Staging};
use gale_plugin_api::{Error, Rows};

use super::Tallies;
use crate::plan::{Grouping, task_for};
use crate::runtime::flow::{Link, Marker, Parcel, Roots};

/// So many that a row's number among them fits in a byte.
const DEALT_AT_ONCE: usize = 256;

/// One receiving task, and the rows gathered for it.
struct Target {
    task: u32,
    link: Arc<Link>,
    parcel: Parcel,
    /// The numbers of the rows being routed that go to it.
    picks: Vec<u32>,
    /// All the rows that it was given, for partial-key grouping.
    given: u64,
}

impl Target {
    fn load(&self) -> f64 {
        self.link.fill_with(self.parcel.rows.len(), self.parcel.rows.size())
    }

    fn send(&mut self, tallies: &mut Tallies) {
        tallies.post();
        self.link.send(std::mem::replace(&mut self.parcel, self.link.empty_parcel()));
    }
}

/// The rows being routed, and where to note what becomes of them.
struct Load<'a> {
    rows: Rows<'a>,
    roots: &'a Roots,
    tallies: &'a mut Tallies,
    staging: &'a mut Staging,
    receivers: Option<&'a mut Vec<u32>>,
}

impl Load<'_> {
    fn give(&mut self, target: &mut Target, range: std::ops::Range<usize>) {
        let staging = (!target.link.local).then_some(&mut *self.staging);
        target.parcel.rows.gather(self.rows.slice(range.clone()), None, staging);
        target.parcel.roots.extend(self.roots.of(range));
        self.given(target);
    }

    /// Gives each target its picks. `uncounted` rows are not among the stream's fixed copies.
    fn give_picks(&mut self, targets: &mut [Target], uncounted: bool) {
        for target in targets.iter_mut().filter(|target| !target.picks.is_empty()) {
            let Target { parcel, picks, link, .. } = target;
            parcel.rows.gather(self.rows, Some(picks), (!link.local).then_some(self.staging));
            if self.roots.len() > 0 {
                let start = parcel.roots.len();
                parcel.roots.inherit(self.roots, picks);
                self.tallies.count(parcel.roots.of(start..start + picks.len()), uncounted.into());
            }
            picks.clear();
            self.given(target);
        }
    }

    fn given(&mut self, target: &mut Target) {
        if let Some(receivers) = &mut self.receivers {
            receivers.push(target.task);
        }
        if target.link.is_worth_sending(&target.parcel) {
            target.send(self.tallies);
        }
    }
}

/// Adds each row to the picks of the target that its fields belong to.
#[inline(never)]
fn deal(rows: Rows<'_>, fields: &[usize], targets: &mut [Target]) {
    let [Target { picks: first, .. }, Target { picks: second, .. }] = targets else {
        let count = targets.len();
        return rows
            .hash_each(fields, |row, hash| targets[task_for(hash, count)].picks.push(row as u32));
    };
    // Both lists get every row and only the chosen keeps it, so their lengths stay in registers.
    let (mut firsts, mut seconds) = ([0; DEALT_AT_ONCE], [0; DEALT_AT_ONCE]);
    for start in (0..rows.len()).step_by(DEALT_AT_ONCE) {
        let (some, mut in_second) = (rows.slice(start..rows.len().min(start + DEALT_AT_ONCE)), 0);
        some.hash_each(fields, |row, hash| {
            firsts[(row - in_second) % DEALT_AT_ONCE] = row as u8;
            seconds[in_second % DEALT_AT_ONCE] = row as u8;
            in_second += task_for(hash, 2);
        });
        let number = |&row: &u8| start as u32 + u32::from(row);
        first.extend(firsts[..some.len() - in_second].iter().map(number));
        second.extend(seconds[..in_second].iter().map(number));
    }
}

/// One subscription.
pub struct Route {
    stream: usize,
    grouping: Grouping,
    /// The instance of a custom grouping.
    chooser: Option<Instance>,
    source_task: u32,
    targets: Vec<Target>,
    /// Where a shuffle starts looking, so that equally loaded tasks take turns.
    turn: usize,
}

impl Route {
    pub fn new(
        (source_task, stream): (u32, usize),
        grouping: Grouping,
        chooser: Option<Instance>,
        links: impl Iterator<Item = (u32, Arc<Link>)>,
    ) -> Self {
        let target = |(task, link): (u32, Arc<Link>)| Target {
            task,
            parcel: link.empty_parcel(),
            link,
            picks: Vec::new(),
            given: 0,
        };
        let targets: Vec<_> = links.map(target).collect();
        Self {
            stream,
            grouping,
            chooser,
            source_task,
            turn: source_task as usize % targets.len(),
            targets,
        }
    }

    fn route(&mut self, load: &mut Load<'_>, direct_task: Option<u32>) -> Result<(), Error> {
        let (all, count) = (0..load.rows.len(), self.targets.len());
        let targets = &mut self.targets;
        match &self.grouping {
            Grouping::Global => load.give(&mut targets[0], all),
            Grouping::Fields(_) | Grouping::PartialKey(_) if count == 1 => {
                load.give(&mut targets[0], all)
            }
            Grouping::All => targets.iter_mut().for_each(|target| load.give(target, all.clone())),
            Grouping::Shuffle => self.shuffle(load),
            Grouping::Fields(fields) => {
                deal(load.rows, fields, targets);
                load.give_picks(targets, false);
            }
            Grouping::PartialKey(fields) => {
                load.rows.hash_each(fields, |row, hash| {
                    let first = task_for(hash, count);
                    let second = (first + 1 + task_for(hash.rotate_left(24), count - 1)) % count;
                    let chosen =
                        if targets[second].given < targets[first].given { second } else { first };
                    targets[chosen].given += 1;
                    targets[chosen].picks.push(row as u32);
                });
                load.give_picks(targets, false);
            }
            Grouping::Direct => {
                if let Some(target) =
                    targets.iter_mut().find(|target| Some(target.task) == direct_task)
                {
                    target.picks.extend(0..all.end as u32);
                }
                load.give_picks(targets, true);
            }
            Grouping::Custom(library, name) => {
                let blame = |error: Error| {
                    Error::fatal(format_args!("the grouping `{}.{name}`: {error}", library.name))
                };
                let chooser = self.chooser.as_mut().expect("a custom route has a chooser");
                for (row, index) in chooser.choose(self.source_task, load.rows).map_err(blame)? {
                    let target =
                        targets.get_mut(index as usize).filter(|_| all.contains(&(row as usize)));
                    let wrong =
                        || blame(Error::fatal(format_args!("it chose task {index} of {count}")));
                    target.ok_or_else(wrong)?.picks.push(row);
                }
                load.give_picks(targets, true);
            }
        }
        Ok(())
    }

    /// Deals the rows in as many pieces as there are tasks, each to the one with the least waiting.
    fn shuffle(&mut self, load: &mut Load<'_>) {
        let (rows, count) = (load.rows.len(), self.targets.len());
        let piece = rows.div_ceil(count);
        for start in (0..rows).step_by(piece) {
            let in_turn = (self.turn..count).chain(0..self.turn);
            let loads = in_turn.map(|index| (index, self.targets[index].load()));
            let chosen = loads.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |least| least.0);
            load.give(&mut self.targets[chosen], start..rows.min(start + piece));
            self.turn = (chosen + 1) % count;
        }
    }

    /// About how many more rows it can take.
    fn room(&self) -> usize {
        let rooms = self.targets.iter().map(|target| target.link.room());
        match self.grouping {
            Grouping::Shuffle => rooms.sum(),
            Grouping::Global => self.targets[0].link.room(),
            Grouping::All => rooms.min().unwrap_or(0),
            _ => rooms.min().unwrap_or(0) * self.targets.len(),
        }
    }
}

/// How many copies of each row a stream's subscribers get.
pub struct Copies {
    pub fixed: i32,
    /// Whether a direct or custom grouping adds some.
    pub varies: bool,
}

#[derive(Default)]
pub struct Router {
    pub routes: Vec<Route>,
    staging: Staging,
}

impl Router {
    pub(super) fn copies(&self, stream: usize) -> Copies {
        let mut copies = Copies { fixed: 0, varies: false };
        for route in self.routes.iter().filter(|route| route.stream == stream) {
            match route.grouping {
                Grouping::Direct | Grouping::Custom(..) => copies.varies = true,
                Grouping::All => copies.fixed += route.targets.len() as i32,
                _ => copies.fixed += 1,
            }
        }
        copies
    }

    pub(super) fn route(
        &mut self,
        emitted: Emitted<'_>,
        roots: &Roots,
        direct_task: Option<u32>,
        tallies: &mut Tallies,
        mut receivers: Option<&mut Vec<u32>>,
    ) -> Result<(), Error> {
        for route in self.routes.iter_mut().filter(|route| route.stream == emitted.stream) {
            let (rows, receivers) = (emitted.rows, receivers.as_deref_mut());
            let load = &mut Load { rows, roots, tallies, staging: &mut self.staging, receivers };
            route.route(load, direct_task)?;
        }
        Ok(())
    }

    pub(super) fn flush(&mut self, tallies: &mut Tallies) {
        let targets = self.routes.iter_mut().flat_map(|route| &mut route.targets);
        targets
            .filter(|target| !target.parcel.rows.is_empty())
            .for_each(|target| target.send(tallies));
    }

    pub(super) fn send_marker(&self, marker: &Marker) {
        self.links().for_each(|link| link.send_marker(marker.clone()));
    }

    fn links(&self) -> impl Iterator<Item = &Link> {
        self.routes.iter().flat_map(|route| &route.targets).map(|target| &*target.link)
    }

    /// About how many more rows every subscriber can take. At 0, this thread is woken when there is
    /// room again. A thread that cannot run the subscribers that share the task's own leaves those out.
    pub fn room(&self, with_local: bool) -> usize {
        let room = |route: &Route| match route.room() {
            0 => {
                let full = route.targets.iter().filter(|target| target.link.room() == 0);
                full.for_each(|target| target.link.wake_me());
                route.room()
            }
            room => room,
        };
        let routes = self.routes.iter().filter(|route| with_local || !route.targets[0].link.local);
        routes.map(room).min().unwrap_or(usize::MAX)
    }

    pub fn is_flooded(&self) -> bool {
        self.links().any(Link::is_flooded)
    }
}
