//! A bolt's loop: tick, retry what is due, execute the next parcel, and pass markers on.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use gale_plugin_api::hosting::Event;
use gale_plugin_api::{Error, ErrorKind};

use super::alignment::Alignment;
use super::bolt_markers::Markers;
use super::event_time::{EventClock, SharedHighs};
use super::pace::Pace;
use super::panics::Panics;
use super::runner::{OnFailure, Runner, Streak};
use super::{Step, soonest};
use crate::runtime::flow::{Link, Parcel};
use crate::runtime::outlet::Seat;
use crate::runtime::shared::Halt;
use crate::state::Staged;

pub struct BoltTask {
    links: Vec<Arc<Link>>,
    alignment: Alignment,
    markers: Markers,
    hand: Option<Hand>,
    pace: Pace,
    panics: Panics,
    streak: Streak,
    next_tick: Option<Instant>,
    /// When to try again the row that is waiting for an outside service.
    resume_at: Option<Instant>,
    /// Since when it has been held up by that, by its subscribers or by a commit.
    stalled_since: Option<Instant>,
    /// Whether some tuples may have used up their attempts before a rollback.
    wary: bool,
}

/// The parcel being worked through.
struct Hand {
    parcel: Arc<Parcel>,
    cursor: usize,
    /// The link that it came by, unless it is a retry.
    lane: Option<usize>,
}

/// Notes the rows of a parcel that have just been executed for the first time.
fn count(seat: &Seat, hand: &Hand, from: usize, busy_before: u64) {
    let (stats, rows) = (&seat.stats, hand.parcel.rows.rows().slice(from..hand.cursor));
    if let Some(nanos) = (stats.busy_nanos.get() - busy_before).checked_div(rows.len() as u64) {
        let input = &seat.component().edges[hand.parcel.input].input;
        stats.executed.add(rows.len());
        stats.latency.record(Duration::from_nanos(nanos), rows.len());
        stats.taps.input.offer(seat.index, &input.stream, &input.fields, rows);
    }
}

impl BoltTask {
    pub fn new(
        seat: &Seat,
        links: Vec<Arc<Link>>,
        highs: Arc<SharedHighs>,
        transaction: u64,
        earlier: Option<&Self>,
    ) -> Self {
        Self {
            alignment: Alignment::new(links.len()),
            links,
            markers: Markers::new(EventClock::new(seat, highs), transaction),
            hand: None,
            pace: Pace::default(),
            panics: earlier.map(|earlier| earlier.panics).unwrap_or_default(),
            streak: Streak::default(),
            next_tick: earlier.and_then(|earlier| earlier.next_tick),
            resume_at: None,
            stalled_since: None,
            wary: !seat.env.services.poison.is_empty(),
        }
    }

    pub fn step(&mut self, runner: &mut Runner) -> Result<Step, Halt> {
        let (now, station) = (Instant::now(), runner.station.clone());
        let mut outlet = station.outlet.lock();
        if let Some(since) = self.stalled_since.take() {
            outlet.holds.pause(now - since);
            self.pace.record(0, now - since);
        }
        outlet.receive_tallies();
        outlet.expire_holds(now);
        outlet.deal_with_failures()?;
        if outlet.frozen {
            return Ok(Step::Rest(None));
        }
        let (room, full, hold_due) =
            (outlet.router.room(true), outlet.holds.is_full(), outlet.holds.next_due());
        let may_tick = !self.markers.has_ended() && (room > 0 || !outlet.router.is_flooded());
        let resume_at = self.resume_at.filter(|&resume| now < resume);
        let stalled = room == 0 || resume_at.is_some();
        if self.hand.is_none() && !stalled {
            self.hand = outlet.holds.due_retry(now).map(|parcel| Hand {
                parcel: parcel.into(),
                cursor: 0,
                lane: None,
            });
        }
        drop(outlet);

        station.desk.allow(room);
        if may_tick {
            self.tick(runner, now)?;
        }
        let tick_due = self.next_tick.filter(|_| may_tick);
        if stalled {
            self.stalled_since = Some(now);
            return Ok(Step::Rest(soonest([tick_due, resume_at])));
        }
        if self.hand.is_none() && !full {
            self.hand = self.alignment.next_parcel(&station.mailbox).map(|(lane, parcel)| {
                self.markers.observe(runner, &parcel);
                Hand { parcel: parcel.into(), cursor: 0, lane: Some(lane) }
            });
        }
        if let Some(hand) = self.hand.take() {
            return self.work_on(runner, hand).map(|()| Step::Again);
        }
        if let Some(marker) = self.alignment.aligned() {
            if self.markers.try_to_pass(runner, marker)? {
                self.alignment.release();
                return Ok(Step::Again);
            }
            self.stalled_since = self.markers.waits_for_commit(runner, marker).then_some(now);
        } else if full {
            self.markers.flush_once(runner)?;
        }
        Ok(Step::Rest(soonest([tick_due, hold_due])))
    }

    fn tick(&mut self, runner: &mut Runner, now: Instant) -> Result<(), Halt> {
        let woken = &runner.station.mailbox.woken;
        if woken.load(Ordering::SeqCst) {
            woken.store(false, Ordering::SeqCst);
            runner.seat.env.services.stir();
            runner.notify("woken", Event::Woken)?;
        }
        match (runner.seat.component().tick, self.next_tick) {
            (None, _) => self.next_tick = None,
            (Some(period), None) if runner.running => self.next_tick = now.checked_add(period),
            (Some(period), Some(due)) if due <= now => {
                runner.seat.env.services.stir();
                runner.notify("tick", Event::Tick)?;
                // Ticks that were missed are dropped, and the next keeps to the beat.
                let (now, period) = (Instant::now(), period.as_nanos().max(1));
                let late = (now - due).as_nanos() % period;
                self.next_tick = now.checked_add(Duration::from_nanos((period - late) as u64));
            }
            _ => {}
        }
        Ok(())
    }

    fn work_on(&mut self, runner: &mut Runner, mut hand: Hand) -> Result<(), Halt> {
        let (start, from) = (Instant::now(), hand.cursor);
        let busy_before = runner.seat.stats.busy_nanos.get();
        hand.cursor = self.execute(runner, &hand.parcel, from)?;
        self.markers.executed(hand.cursor > from);
        if hand.parcel.attempts + hand.parcel.waits == 0 {
            count(&runner.seat, &hand, from, busy_before);
        }
        self.pace.record(hand.cursor - from, start.elapsed());
        runner.station.mailbox.window.store(self.pace.window(self.links.len()), Ordering::SeqCst);
        if hand.cursor < hand.parcel.rows.len() {
            self.hand = Some(hand);
        } else if let Some((lane, parcel)) = hand.lane.zip(Arc::into_inner(hand.parcel)) {
            self.links[lane].release(parcel);
        }
        Ok(())
    }

    /// Gets through some of the rows from `from` on, and returns the first that is left.
    fn execute(
        &mut self,
        runner: &mut Runner,
        parcel: &Arc<Parcel>,
        from: usize,
    ) -> Result<usize, Halt> {
        let (station, mut rows) = (runner.station.clone(), parcel.rows.rows());
        if self.markers.ignores_input() {
            station.outlet.lock().finish_rows(parcel, from..rows.len());
            return Ok(rows.len());
        }
        let (poison, name) = (&runner.seat.env.services.poison, &runner.seat.component().name);
        self.wary = self.wary && !poison.is_empty();
        match self
            .wary
            .then(|| poison.first_condemned(name, rows.slice(from..rows.len())))
            .flatten()
        {
            Some(verdict) if verdict.row == 0 => {
                station.outlet.lock().condemn(parcel.single(from), &verdict);
                return Ok(from + 1);
            }
            Some(verdict) => rows = rows.slice(0..from + verdict.row),
            None => {}
        }
        if runner.seat.component().debug {
            // One row at a time, so that each emit follows its input in the log.
            rows = rows.slice(0..from + 1);
            let source = &runner.seat.component().edges[parcel.input].input.component;
            runner.seat.debug(format_args!("execute from {source}:"), rows.slice(from..from + 1));
        }

        station.desk.start_at(from);
        station.outlet.lock().begin_execute(parcel);
        let executed = runner
            .call_raw(|instance| instance.execute(parcel.input, parcel.source_task, rows, from));
        let cursor = executed.cursor;
        let escaped = station.outlet.lock().end_execute(&station.desk, &executed);
        if cursor > from {
            if self.wary {
                runner
                    .seat
                    .env
                    .services
                    .poison
                    .passed(&runner.seat.component().name, rows.slice(from..cursor));
            }
            self.panics.succeeded();
            runner.recover(&mut self.streak);
            runner.notify("before_ack", Event::BeforeAck)?;
            station.outlet.lock().finish_rows(parcel, from..cursor);
        }
        let Err(error) = executed.outcome else { return Ok(cursor) };

        let had_effects = escaped || executed.wrote_state;
        if error.kind() == ErrorKind::Wait && !(had_effects && runner.seat.env.rules.exactly_once) {
            let pause = runner.judge("execute", error, OnFailure::Repeat, &mut self.streak)?;
            self.resume_at = Some(Instant::now() + pause);
            return Ok(cursor);
        }
        if error.kind() == ErrorKind::Panic
            && let Some(panics) = self.panics.panicked()
        {
            return Err(runner
                .seat
                .fatal(&Error::fatal(format_args!("{panics} panics in a row; it {error}"))));
        }
        runner.recover(&mut self.streak);
        station.outlet.lock().fail_row(parcel.single(cursor), error, had_effects);
        Ok(cursor + 1)
    }

    pub fn committed(
        &mut self,
        runner: &mut Runner,
        transaction: u64,
        staged: &[Staged],
    ) -> Result<(), Halt> {
        self.markers.committed(runner, transaction, staged)
    }
}
