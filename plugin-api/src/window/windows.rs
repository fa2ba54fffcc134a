//! A task's open windows, and the clocks that close them.

use std::ops::Range;
use std::time::Duration;

use super::counted::{Counted, Rule};
use super::frontier::Frontier;
use super::grid::Grid;
use super::sessions::Sessions;
use super::store::{Fire, Store, Timers};
use super::timed::Timed;
use super::windowing::Shape;
use super::{Accumulator, Accumulators, Span, Windowing};
use crate::{
    Context, Counter, End, Error, EventTime, Field, KeyRef, Output, Result, State, Timestamp, Tuple,
};

/// The years 1 to 9999, in microseconds. No arithmetic on these overflows.
const CALENDAR: Range<i64> = -62_135_596_800_000_000..253_402_300_800_000_000;

/// One key's window, as it fires.
pub struct Window<'a, A> {
    /// The fields that the bolt is keyed by.
    pub key: KeyRef<'a>,
    /// Where it starts. If its length is a number of tuples, the time of the first.
    pub start: Timestamp,
    /// Where it ends, which it does not hold. If its slide is a number of tuples, the time of the
    /// last.
    pub end: Timestamp,
    /// What was remembered of its tuples.
    pub value: A,
}

/// What became of a tuple.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use = "a late tuple is in no window, and would be lost"]
pub enum Arrival {
    /// It is in those of its windows that are open.
    OnTime,
    /// All its windows have fired. No state was written.
    Late {
        /// The tuple's time.
        time: Timestamp,
        /// How far windows have fired.
        closed: Timestamp,
    },
}

impl Arrival {
    /// Sends a late tuple to dead letters.
    #[inline]
    pub fn or_reject(self) -> Result {
        let Self::Late { time, closed } = self else { return Ok(()) };
        Err(Error::reject(format_args!(
            "late: its time is {time}, and windows have fired up to {closed}; \
             a longer `lag` would wait for it"
        )))
    }
}

/// A task's open windows. See [the module](super) for an example.
///
/// Each method that takes `fire` calls it with the windows that close, by their end and then by key.
/// A window with no tuples does not fire.
pub struct Windows<A> {
    kind: Kind,
    store: Store<A>,
    frontier: Frontier,
    /// The time field, and the lag with those upstream, unless windows go by arrival.
    event_time: Option<(Field, Duration)>,
    late: Counter,
}

enum Kind {
    Timed(Timed),
    Sessions(Sessions),
    Counted(Counted),
}

impl Kind {
    fn open(
        context: &mut Context<'_>,
        name: &str,
        windowing: &Windowing,
        timers: &mut Timers,
    ) -> Result<Self> {
        let spans = match windowing.shape {
            Shape::Sliding { length, slide } => (length, slide),
            Shape::Sessions { gap } => {
                let open = context.keyed_state(name)?;
                return Ok(Self::Sessions(Sessions::new(gap.units(), open, timers)));
            }
        };
        let (length, slide) = (spans.0.units(), spans.1.units());
        let rule = match spans {
            (Span::Time(_), Span::Time(_)) => {
                let grid = Grid { length, slide, origin: 0 };
                return Ok(Self::Timed(Timed::new(grid, context.keyed_state(name)?, timers)));
            }
            (Span::Time(_), Span::Tuples(_)) => Rule::LastTime { length, slide },
            (Span::Tuples(_), Span::Time(_)) => Rule::LastTuples { length, slide },
            // The first window fires after one slide, full or not.
            _ => Rule::Tuples(Grid { length, slide, origin: -length }),
        };
        let by_arrival = windowing.event_time.is_none();
        Ok(Self::Counted(Counted::new(rule, by_arrival, context.keyed_state(name)?, timers)))
    }
}

impl<A: Accumulator> Windows<A> {
    /// Opens the windows of a bolt that was [declared](Windowing::declare) with this `windowing`.
    pub fn open(context: &mut Context<'_>, name: &str, windowing: &Windowing) -> Result<Self> {
        let mut timers = Timers::default();
        let kind = Kind::open(context, &format!("{name}.open"), windowing, &mut timers)?;
        let event_time = windowing.event_time.as_ref().map(|time| {
            let positions = (context.inputs.iter().enumerate())
                .map(|(index, input)| input.position(time.field_of(index).unwrap_or_default()));
            let lag = time.lag.0.saturating_add(context.upstream_lag.0);
            positions.collect::<Result<_>>().map(|positions| (Field::at(positions), lag))
        });
        Ok(Self {
            kind,
            event_time: event_time.transpose()?,
            store: Store { slices: Accumulators::open(context, name)?, timers },
            frontier: Frontier::open(context, &format!("{name}.fired"))?,
            late: context.counter("late"),
        })
    }

    /// Adds a tuple, by calling `update` at most once. Check the tuple first, so that `update`
    /// cannot fail. One whose time field holds no time is rejected.
    #[inline(always)]
    pub fn add(
        &mut self,
        tuple: Tuple<'_>,
        update: impl FnOnce(&mut A),
        out: &mut Output<'_>,
        mut fire: impl FnMut(Window<'_, A>, &mut Output<'_>),
    ) -> Result<Arrival> {
        let (key, frontier) = (tuple.key(), self.frontier.time());
        let time = match &self.event_time {
            Some((field, _)) => tuple.timestamp(field)?.micros(),
            // A clock that is set back must not make tuples late.
            None => out.now().micros().max(frontier),
        };
        if !CALENDAR.contains(&time) {
            return Err(Error::reject("its time is not within the years 1 to 9999"));
        }
        if self.event_time.is_none() && matches!(self.kind, Kind::Counted(_)) {
            self.fire_until(time, &mut |window| fire(window, out));
        }
        let store = &mut self.store;
        let on_time = match &mut self.kind {
            Kind::Timed(timed) => timed.add(store, key, time, frontier, update),
            Kind::Sessions(sessions) => sessions.add(store, key, time, frontier, update),
            Kind::Counted(counted) if self.event_time.is_some() => {
                counted.add_waiting(store, key, time, frontier, update)
            }
            Kind::Counted(counted) => {
                counted.add_now(store, key, time, update, &mut |window| fire(window, out));
                true
            }
        };
        if on_time {
            return Ok(Arrival::OnTime);
        }
        self.late.add(1);
        let [time, closed] = [time, frontier].map(Timestamp::from_micros);
        Ok(Arrival::Late { time, closed })
    }

    /// Fires the windows that event time has passed. While the input is quiet, it also fires those
    /// that the clock, less the lag, has passed.
    pub fn advance(
        &mut self,
        time: EventTime,
        out: &mut Output<'_>,
        mut fire: impl FnMut(Window<'_, A>, &mut Output<'_>),
    ) -> Result {
        let Some((_, lag)) = self.event_time else { return Ok(()) };
        let clock = if time.quiet { out.now() - lag } else { Timestamp::MIN };
        if CALENDAR.contains(&time.time.micros()) {
            self.frontier.raise(time.time.micros());
        }
        let until = time.time.max(clock).micros().max(self.frontier.time());
        self.fire_until(until, &mut |window| fire(window, out));
        Ok(())
    }

    /// Fires the windows that arrival time has passed.
    pub fn tick(
        &mut self,
        out: &mut Output<'_>,
        mut fire: impl FnMut(Window<'_, A>, &mut Output<'_>),
    ) -> Result {
        if self.event_time.is_none() {
            self.fire_until(out.now().micros(), &mut |window| fire(window, out));
        }
        Ok(())
    }

    /// Fires every open window if the input is over, and none if the run can resume.
    pub fn end(
        &mut self,
        end: End,
        out: &mut Output<'_>,
        mut fire: impl FnMut(Window<'_, A>, &mut Output<'_>),
    ) -> Result {
        if end == End::Suspended {
            return Ok(());
        }
        let fire: &mut Fire<'_, A> = &mut |window| fire(window, out);
        if let Kind::Counted(counted) = &mut self.kind {
            counted.stop_repeating();
        }
        self.fire_until(i64::MAX, fire);
        if let Kind::Counted(counted) = &mut self.kind {
            counted.fire_partial(&mut self.store, fire);
        }
        Ok(())
    }

    /// What [`Bolt::state`](crate::Bolt::state) must list.
    pub fn state(&mut self) -> Vec<&mut dyn State> {
        let open: &mut dyn State = match &mut self.kind {
            Kind::Timed(timed) => &mut timed.open,
            Kind::Sessions(sessions) => &mut sessions.open,
            Kind::Counted(counted) => &mut counted.open,
        };
        let mut state = self.store.slices.state();
        state.extend([open, self.frontier.state()]);
        state
    }

    /// The frontier moves only as far as windows really fire, so that a clock far ahead of old data
    /// does not make the rest of that data late.
    fn fire_until(&mut self, until: i64, fire: &mut Fire<'_, A>) {
        let (store, frontier) = (&mut self.store, &mut self.frontier);
        let fire: &mut Fire<'_, A> = &mut |window| {
            frontier.raise(window.end.micros());
            fire(window);
        };
        while let Some((time, keys)) = store.timers.pop(until) {
            for key in keys {
                let due = match &mut self.kind {
                    Kind::Timed(timed) => timed.wake(store, &key, time, fire),
                    Kind::Sessions(sessions) => sessions.wake(store, &key, time, fire),
                    Kind::Counted(counted) => counted.wake(store, &key, time, fire),
                };
                if let Some(due) = due {
                    store.timers.set(due, key);
                }
            }
        }
        if let Kind::Sessions(sessions) = &mut self.kind {
            sessions.forget(self.frontier.time());
        }
    }
}
