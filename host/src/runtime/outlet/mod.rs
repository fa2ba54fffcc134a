//! All that leaves a task. Its own thread, the component's threads and the watchdog share it, under
//! a lock that is never held while waiting for another task.

mod bolt;
mod holds;
mod ledger;
mod requests;
mod router;
mod spout;
mod stopwatch;
mod tallies;

use std::fmt::Display;
use std::sync::Arc;
use std::time::Instant;

use gale_plugin_api::hosting::{Desk, Emitted};
use gale_plugin_api::{Error, ErrorKind, RowBuf, Rows};

use bolt::Failure;
use bolt::InHand;
use holds::Holds;
use ledger::{Fate, Ledger};
pub use router::{Route, Router};
use spout::SpoutBook;
use tallies::Tallies;

use super::flow::{Marker, MarkerKind, Parcel, Root, Roots, Tally, Then};
use super::shared::{Env, Halt};
use super::stats::TaskStats;
use crate::plan::Component;
use crate::state::Letter;

/// Which task something is, in the plan in force.
#[derive(Clone)]
pub struct Seat {
    pub env: Arc<Env>,
    /// The component's index in the plan.
    pub component: usize,
    pub index: usize,
    pub id: u32,
    /// As the log shows it.
    pub label: Arc<str>,
    pub stats: Arc<TaskStats>,
    /// Its place among the tasks of its thread, if there are several.
    pub turn: Option<usize>,
}

impl Seat {
    pub fn component(&self) -> &Component {
        &self.env.plan.components[self.component]
    }

    pub fn warn(&self, message: impl Display) {
        self.tagged(|| self.stats.trouble.report(message));
    }

    /// Runs `body` with this task's name on whatever it logs.
    pub fn tagged<T>(&self, body: impl FnOnce() -> T) -> T {
        let outer = crate::logging::set_task(Some(self.label.clone()));
        let result = body();
        crate::logging::set_task(outer);
        result
    }

    /// The end of the run that an error leads to.
    pub fn fatal(&self, error: &Error) -> Halt {
        match error.kind() {
            ErrorKind::Closed => Halt::OutputClosed,
            _ => Halt::Fatal(format!("{}: {error}", self.label)),
        }
    }

    /// Logs each row if the component is being debugged.
    pub fn debug(&self, what: impl Display, rows: Rows<'_>) {
        if self.component().debug {
            self.tagged(|| rows.iter().for_each(|row| log::info!("{what} {row:?}")));
        }
    }
}

pub struct Outlet {
    pub seat: Seat,
    pub router: Router,
    pub holds: Holds,
    pub spout: SpoutBook,
    ledger: Ledger,
    tallies: Tallies,
    in_hand: Option<InHand>,
    /// How many rows of the last call were held, and so are not acked by returning.
    held_in_call: usize,
    /// Held tuples that the bolt has failed, for its own thread to deal with.
    failures: Vec<Failure>,
    /// Dead letters not yet on disk, each keeping its root unsettled.
    letters: Vec<(Letter, Root)>,
    /// Whether dead letters wait for the checkpoint, which could still be rolled back.
    stages_letters: bool,
    /// In a function, why the request in hand has failed.
    request_failure: Option<String>,
    /// The last marker passed on.
    pub passed: u64,
    /// Nothing may be emitted until a reload is over.
    pub frozen: bool,
    /// The run is stopping without it.
    pub abandoned: bool,
    /// Since when something has waited for [`Self::flush`].
    pub dirty_since: Option<Instant>,
    /// The roots of the rows being routed.
    roots: Roots,
}

impl Outlet {
    pub fn new(seat: Seat) -> Self {
        Self {
            router: Router::default(),
            holds: Holds::default(),
            spout: SpoutBook::new(seat.env.services.new_partition()),
            ledger: Ledger::default(),
            tallies: Tallies::new(seat.env.clone()),
            in_hand: None,
            held_in_call: 0,
            failures: Vec::new(),
            letters: Vec::new(),
            stages_letters: seat.env.rules.exactly_once,
            request_failure: None,
            passed: 0,
            frozen: false,
            abandoned: false,
            dirty_since: None,
            roots: Roots::default(),
            seat,
        }
    }

    /// Takes its place in a new wiring. Nothing may be in flight.
    pub fn rewire(&mut self, seat: Seat, router: Router, transaction: u64) {
        self.tallies = Tallies::new(seat.env.clone());
        self.stages_letters = seat.env.rules.exactly_once;
        self.spout.transaction = transaction;
        (self.seat, self.router, self.passed) = (seat, router, 0);
    }

    /// Routes what the instance has published, as far as `choose` says for each stream. What it
    /// returns beyond that is dropped.
    fn collect_some(&mut self, desk: &Desk, choose: impl Fn(Emitted<'_>) -> (usize, usize)) {
        let outcome = desk.take(|emitted| {
            let (routed, taken) = choose(emitted);
            self.route(emitted.slice(0..routed), None, &[], None).map(|()| taken)
        });
        if let Err(error) = outcome {
            self.seat.env.halt(self.seat.fatal(&error));
        }
    }

    /// Routes all that the instance has published.
    pub fn collect(&mut self, desk: &Desk) {
        self.collect_some(desk, |emitted| (emitted.rows.len(), emitted.rows.len()));
    }

    /// Routes rows, and notes who got them in `receivers`.
    pub fn route(
        &mut self,
        emitted: Emitted<'_>,
        direct_task: Option<u32>,
        anchors: &[u64],
        receivers: Option<&mut Vec<u32>>,
    ) -> Result<(), Error> {
        if emitted.rows.is_empty() {
            return Ok(());
        }
        if self.seat.env.is_halted() || self.abandoned {
            self.refuse(emitted);
            return Ok(());
        }
        let component = self.seat.component();
        let stream = &component.spec.streams[emitted.stream];
        if stream.direct != direct_task.is_some() {
            let fault = if stream.direct {
                "is direct, so an emit must name a task"
            } else {
                "is not direct"
            };
            return Err(Error::fatal(format_args!("the stream `{}` {fault}", stream.name)));
        }
        self.seat.debug(format_args!("emit on {}:", stream.name), emitted.rows);
        self.seat.stats.taps.output.offer(
            self.seat.index,
            &stream.name,
            &stream.fields,
            emitted.rows,
        );
        self.seat.stats.emitted.add(emitted.rows.len());
        self.seat.env.services.stir();
        self.dirty_since.get_or_insert_with(Instant::now);

        // New slots start with the count of copies that every row gets. Where a grouping may add
        // more, or there are none, a guard keeps them open until the rows are routed.
        let copies = self.router.copies(emitted.stream);
        let guard = copies.varies || copies.fixed == 0;
        let count = copies.fixed + i32::from(guard);
        self.roots.clear();
        let opened = if component.is_spout() {
            self.open_roots(emitted, count)?
        } else if anchors.is_empty() {
            self.inherit_roots(emitted);
            false
        } else {
            self.join_roots(anchors, count)?
        };
        if !opened {
            self.tallies.count(self.roots.all(), copies.fixed);
        }
        self.router.route(emitted, &self.roots, direct_task, &mut self.tallies, receivers)?;
        if opened && guard {
            self.tallies.count(self.roots.all(), -1);
        }
        Ok(())
    }

    /// Takes in what other tasks have said about this task's roots.
    pub fn receive_tallies(&mut self) {
        while let Some(tally) = self.seat.env.mailbox(self.seat.id).tallies.pop() {
            match tally {
                Tally::Changes(changes) => self.apply(&changes),
                Tally::Failed(slot, letter) => self.fail_slot(slot, *letter),
            }
        }
    }

    fn apply(&mut self, changes: &[(u32, i32)]) {
        let Self { ledger, spout, tallies, dirty_since, .. } = self;
        let before = spout.done.count;
        ledger.apply(changes, |fate| match fate {
            Fate::Joint(parents) => {
                tallies.count_each(&parents, -1);
                dirty_since.get_or_insert_with(Instant::now);
            }
            fate => spout.settle(&fate),
        });
        spout.stopwatch.collect(ledger, &mut spout.done.laps);
        if spout.done.count != before {
            self.release_acks();
        }
    }

    fn fail_slot(&mut self, slot: u32, letter: Letter) {
        match self.ledger.fate(slot) {
            Some(Fate::Joint(parents)) => {
                parents.iter().for_each(|&parent| self.tallies.fail(parent, letter.clone()));
            }
            Some(&Fate::Replay(id)) => self.fail_message(slot, id, letter),
            _ => {}
        }
    }

    /// A letter for one row of a bolt's input, or of a spout's stream.
    fn letter(&self, parcel: Parcel, reason: &str) -> Letter {
        let component = self.seat.component();
        let (from, stream, fields) = match component.edges.get(parcel.input) {
            Some(edge) => (&edge.input.component, &edge.input.stream, &edge.input.fields),
            None => {
                let stream = &component.spec.streams[parcel.input];
                (&component.name, &stream.name, &stream.fields)
            }
        };
        Letter {
            component: component.name.clone(),
            from: from.clone(),
            stream: stream.clone(),
            source_task: parcel.source_task,
            fields: fields.clone(),
            row: parcel.rows,
            reason: reason.into(),
            attempts: parcel.attempts.max(1),
        }
    }

    /// Gives up on a tuple. The letter takes over one count of `root`.
    fn bury(&mut self, letter: Letter, root: Root) {
        if self.seat.component().function.is_some() {
            return self.fail_request(letter.reason);
        }
        self.seat.warn(format_args!(
            "a tuple from `{}` goes to dead letters: {}",
            letter.from, letter.reason
        ));
        self.seat.stats.dead.add(1);
        self.seat.env.services.stir();
        self.letters.push((letter, root));
        self.dirty_since.get_or_insert_with(Instant::now);
    }

    /// Gives up on rows that are not in hand.
    pub fn reject(&mut self, index: usize, rows: Rows<'_>, reason: &str) -> Result<(), Error> {
        let component = self.seat.component();
        let fields = match component.is_spout() {
            true => component.spec.streams.get(index).map(|stream| &stream.fields),
            false => component.edges.get(index).map(|edge| &edge.input.fields),
        };
        if fields.map(Vec::len) != Some(rows.width()) {
            return Err(Error::fatal(format_args!(
                "a rejected tuple does not have the fields of number {index}"
            )));
        }
        for row in rows.iter() {
            let parcel = Parcel {
                rows: RowBuf::of(row),
                input: index,
                source_task: self.seat.id,
                ..Parcel::default()
            };
            self.bury(self.letter(parcel, reason), Root::default());
        }
        Ok(())
    }

    /// The dead letters that belong to the transaction so far.
    pub fn take_staged_letters(&mut self) -> Vec<Letter> {
        let staged = if self.stages_letters { self.letters.len() } else { 0 };
        self.letters.drain(..staged).map(|(letter, _)| letter).collect()
    }

    /// Writes these letters at once, whatever becomes of the transaction.
    pub fn write_letters(&mut self, from: usize) {
        let (letters, roots): (Vec<_>, Vec<_>) =
            self.letters.drain(from.min(self.letters.len())..).unzip();
        if letters.is_empty() {
            return;
        }
        let services = &self.seat.env.services;
        match services.letters.append(&letters) {
            Ok(()) => {
                services.stats.letters_written.add(letters.len());
                self.tallies.count_each(&roots, -1);
            }
            Err(error) => self.seat.env.halt(error.into()),
        }
    }

    pub fn letter_count(&self) -> usize {
        self.letters.len()
    }

    /// Sends on all that has been gathered.
    pub fn flush(&mut self) {
        if self.dirty_since.take().is_none() {
            return;
        }
        if !self.stages_letters {
            self.write_letters(0);
        }
        self.router.flush(&mut self.tallies);
        self.tallies.announce();
    }

    pub fn send_marker(&mut self, marker: &Marker) {
        self.flush();
        self.router.send_marker(marker);
        self.passed = marker.number;
        self.frozen = marker.kind == MarkerKind::Checkpoint(Then::Freeze);
    }
}
