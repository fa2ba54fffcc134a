//! A bolt's loop: tick, retry what is due, execute the next parcel, and pass markers on.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use gale_plugin_api::hosting::Event;

use super::alignment::Alignment;
use super::bolt_markers::Markers;
use super::event_time::{EventClock, SharedHighs};
use super::execution::{Execution, Hand};
use super::pace::Pace;
use super::runner::Runner;
use super::{Step, soonest};
use crate::runtime::flow::Link;
use crate::runtime::outlet::Seat;
use crate::runtime::shared::Halt;
use crate::state::Staged;

/// Parcels of this size gather only under heavy load.
const BULK_BYTES: usize = 4 << 10;

pub struct BoltTask {
    links: Vec<Arc<Link>>,
    alignment: Alignment,
    markers: Markers,
    hand: Option<Hand>,
    pace: Pace,
    execution: Execution,
    next_tick: Option<Instant>,
    /// When to try again the row that is waiting for an outside service.
    resume_at: Option<Instant>,
    /// Since when it has been held up by that, by its subscribers or by a commit.
    stalled_since: Option<Instant>,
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
            execution: Execution::new(seat, earlier.map(|earlier| &earlier.execution)),
            next_tick: earlier.and_then(|earlier| earlier.next_tick),
            resume_at: None,
            stalled_since: None,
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
        let suspicious = outlet.holds.waits_for_suspect();
        let may_tick = !self.markers.has_ended() && (room > 0 || !outlet.router.is_flooded());
        let resume_at = self.resume_at.filter(|&resume| now < resume);
        let stalled = room == 0 || resume_at.is_some();
        if self.hand.is_none() && !stalled && !suspicious {
            self.hand = outlet.holds.due_retry(now).map(|parcel| Hand::new(parcel, None));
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
        if self.hand.is_none() && !full && !suspicious {
            self.hand = self.alignment.next_parcel(&station.mailbox).map(|(lane, parcel)| {
                self.markers.observe(runner, &parcel);
                crate::scheduling::set_bulk(parcel.size() >= BULK_BYTES);
                Hand::new(parcel, Some(lane))
            });
        }
        if let Some(hand) = self.hand.take_if(|_| !suspicious) {
            return self.work_on(runner, hand).map(|()| Step::Again);
        }
        if let Some(marker) = self.alignment.aligned().filter(|_| self.hand.is_none()) {
            if self.markers.try_to_pass(runner, marker)? {
                self.alignment.release();
                return Ok(Step::Again);
            }
            self.stalled_since = self.markers.waits_for_commit(runner, marker).then_some(now);
        } else if full || suspicious {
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
        self.resume_at = if self.markers.ignores_input() {
            hand.skip(runner)
        } else {
            self.execution.advance(runner, &mut hand)?
        };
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

    pub fn committed(
        &mut self,
        runner: &mut Runner,
        transaction: u64,
        staged: &[Staged],
    ) -> Result<(), Halt> {
        self.markers.committed(runner, transaction, staged)
    }
}
