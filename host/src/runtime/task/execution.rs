//! One call of a bolt's `execute`: which rows it gets, and what its outcome means for them.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use gale_plugin_api::hosting::{Event, Executed};
use gale_plugin_api::{Error, ErrorKind};

use super::panics::Panics;
use super::runner::{OnFailure, Runner, Streak};
use crate::runtime::flow::Parcel;
use crate::runtime::outlet::Seat;
use crate::runtime::shared::Halt;

/// The parcel being worked through.
pub struct Hand {
    pub parcel: Arc<Parcel>,
    /// The first row that is left.
    pub cursor: usize,
    /// The link that it came by, unless it is a retry.
    pub lane: Option<usize>,
    /// Rows that may have killed a worker, and so are executed one at a time.
    suspects: Range<usize>,
}

impl Hand {
    pub fn new(parcel: Parcel, lane: Option<usize>) -> Self {
        Self { parcel: parcel.into(), cursor: 0, lane, suspects: 0..0 }
    }

    /// Settles the rest without executing them.
    pub fn skip(&mut self, runner: &Runner) -> Option<Instant> {
        let rest = std::mem::replace(&mut self.cursor, self.parcel.rows.len())..self.cursor;
        runner.station.outlet.lock().finish_rows(&self.parcel, rest);
        None
    }

    fn fail_row(&mut self, runner: &Runner, error: Error, had_effects: bool) {
        runner.station.outlet.lock().fail_row(self.parcel.single(self.cursor), error, had_effects);
        self.cursor += 1;
    }

    /// A worker died with the rows up to `end` in hand. Only a row that was alone loses an attempt.
    fn suspect(&mut self, runner: &Runner, suspects: Range<usize>, end: usize, error: Error) {
        if end == self.cursor + 1 {
            self.fail_row(runner, error, false)
        } else {
            self.suspects = suspects
        }
    }
}

pub struct Execution {
    panics: Panics,
    streak: Streak,
    /// Whether some tuples may have used up their attempts before a rollback.
    wary: bool,
}

impl Execution {
    pub fn new(seat: &Seat, earlier: Option<&Self>) -> Self {
        let panics = earlier.map(|earlier| earlier.panics).unwrap_or_default();
        Self { panics, streak: Streak::default(), wary: !seat.env.services.poison.is_empty() }
    }

    /// Gets through some rows. If the next must wait for an outside service, returns until when.
    pub fn advance(
        &mut self,
        runner: &mut Runner,
        hand: &mut Hand,
    ) -> Result<Option<Instant>, Halt> {
        let Some(end) = self.choose_end(runner, hand) else { return Ok(None) };
        let (station, parcel, from) = (runner.station.clone(), hand.parcel.clone(), hand.cursor);
        let rows = parcel.rows.rows().slice(0..end);
        let source = &runner.seat.component().edges[parcel.input].input.component;
        runner.seat.debug(format_args!("execute from {source}:"), rows.slice(from..end));

        station.desk.start_at(from);
        station.outlet.lock().begin_execute(&parcel);
        let (executed, crash) = runner
            .call_raw(|instance| instance.execute(parcel.input, parcel.source_task, rows, from));
        let escaped = station.outlet.lock().end_execute(&station.desk, &executed, crash.is_some());
        if let Some(crash) = crash {
            let row = crash.row.clamp(from, end - 1);
            runner.survive(&crash, Some(rows.row(row)))?;
            if crash.in_call {
                hand.suspect(runner, row..row + 1, end, Error::fail(crash.reason));
            }
            return Ok(None);
        }

        let Executed { cursor, outcome, wrote_state } = executed;
        if cursor > from {
            let crashes = runner.crashes;
            runner.notify("before_ack", Event::BeforeAck)?;
            if runner.crashes > crashes {
                hand.suspect(
                    runner,
                    from..cursor,
                    cursor,
                    Error::fail("the worker died before its ack"),
                );
                return Ok(None);
            }
            if self.wary {
                let name = &runner.seat.component().name;
                runner.seat.env.services.poison.passed(name, rows.slice(from..cursor));
            }
            self.panics.succeeded();
            runner.recover(&mut self.streak);
            runner.crashes_in_a_row = 0;
            station.outlet.lock().finish_rows(&parcel, from..cursor);
            hand.cursor = cursor;
        }
        outcome.map_or_else(
            |error| self.went_wrong(runner, hand, error, escaped || wrote_state),
            |()| Ok(None),
        )
    }

    /// Where the next call is to stop, unless the next row has just been given up on.
    fn choose_end(&mut self, runner: &Runner, hand: &mut Hand) -> Option<usize> {
        let (from, component, poison) =
            (hand.cursor, runner.seat.component(), &runner.seat.env.services.poison);
        let mut end = hand.parcel.rows.len();
        // When debugging, each emit follows its input in the log.
        if component.debug || hand.suspects.contains(&from) {
            end = from + 1;
        } else if from < hand.suspects.start {
            end = hand.suspects.start;
        }
        self.wary = self.wary && !poison.is_empty();
        let rows = hand.parcel.rows.rows().slice(from..end);
        match self.wary.then(|| poison.first_condemned(&component.name, rows)).flatten() {
            Some(verdict) if verdict.row == 0 => {
                runner.station.outlet.lock().condemn(hand.parcel.single(from), &verdict);
                hand.cursor += 1;
                None
            }
            Some(verdict) => Some(from + verdict.row),
            None => Some(end),
        }
    }

    fn went_wrong(
        &mut self,
        runner: &Runner,
        hand: &mut Hand,
        error: Error,
        had_effects: bool,
    ) -> Result<Option<Instant>, Halt> {
        if error.kind() == ErrorKind::Wait && !(had_effects && runner.seat.env.rules.exactly_once) {
            let pause = runner.judge("execute", error, OnFailure::Repeat, &mut self.streak)?;
            return Ok(Some(Instant::now() + pause));
        }
        // A function's callers must not be able to end the run.
        if error.kind() == ErrorKind::Panic
            && runner.seat.component().function.is_none()
            && let Some(panics) = self.panics.panicked()
        {
            return Err(runner
                .seat
                .fatal(&Error::fatal(format_args!("{panics} panics in a row; it {error}"))));
        }
        runner.recover(&mut self.streak);
        hand.fail_row(runner, error, had_effects);
        Ok(None)
    }
}
