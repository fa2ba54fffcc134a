//! Notices tasks that make no progress.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use humantime::format_duration;

use super::wiring::{Member, Wiring};

/// How long a bolt may stay in one call before the log names it, unless `message_timeout` is less.
const LONG_CALL: Duration = Duration::from_secs(10);

/// How to see a bolt that waits for its outside service.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outages {
    AreProgress,
    Stall,
}

/// A figure, and since when it has had its value.
struct Still<T>(Option<(T, Instant)>);

impl<T: PartialEq> Still<T> {
    /// For how long it has had this value. `None` is never still.
    fn update(&mut self, value: Option<T>, now: Instant) -> Duration {
        if self.0.as_ref().map(|(known, _)| known) != value.as_ref() {
            self.0 = value.map(|value| (value, now));
        }
        self.0.as_ref().map_or(Duration::ZERO, |(_, since)| now - *since)
    }
}

struct Watch {
    /// The call that it is in, the row and its emits so far.
    call: Still<(u64, usize, u64)>,
    /// The work that it has done, while it owes some.
    work: Still<u64>,
    named: bool,
}

pub struct Vigil {
    tasks: HashMap<u32, Watch>,
    overall: Still<u64>,
    expecting_since: Option<Instant>,
    next_look: Instant,
}

impl Vigil {
    pub fn new() -> Self {
        Self {
            tasks: HashMap::new(),
            overall: Still(None),
            expecting_since: None,
            next_look: Instant::now(),
        }
    }

    /// From now on, a task that is stuck for `drain_timeout` is an error.
    pub fn expect_progress(&mut self, now: Instant) {
        if self.expecting_since.is_none() {
            (self.expecting_since, self.next_look) = (Some(now), now);
        }
    }

    pub fn relax(&mut self) {
        self.expecting_since = None;
    }

    /// Logs long calls, and returns when to look again or what is stuck.
    pub fn look(
        &mut self,
        wiring: &Wiring,
        now: Instant,
        outages: Outages,
        saving: bool,
    ) -> Result<Instant, String> {
        if now < self.next_look {
            return Ok(self.next_look);
        }
        let (settings, since) = (&wiring.env.plan.settings, self.expecting_since);
        let period = if since.is_some() {
            settings.drain_timeout / 10
        } else {
            settings.message_timeout / 2
        };
        self.next_look = now + period.clamp(Duration::from_millis(10), Duration::from_secs(1));
        let overdue = |time: Duration| {
            since.is_some_and(|since| time.min(now - since) >= settings.drain_timeout)
        };

        let (mut stuck, mut overall, mut excused) = (Vec::new(), 0_u64, saving);
        for Member { seat, station, .. } in wiring.all() {
            let (stats, outage) = (&seat.stats, station.outage.lock().clone());
            let watch = self.tasks.entry(seat.id).or_insert(Watch {
                call: Still(None),
                work: Still(None),
                named: false,
            });

            let in_call = station.is_in_call() && !station.is_stalled();
            let call = in_call
                .then(|| (station.call_number(), station.desk.cursor(), stats.emitted.get()));
            let call_time = watch.call.update(call, now);
            let long = settings.message_timeout.min(if seat.component().is_spout() {
                Duration::MAX
            } else {
                LONG_CALL
            });
            if !std::mem::replace(&mut watch.named, call_time >= long) && watch.named {
                seat.warn(format_args!("stuck in a call for more than {}", format_duration(long)));
            }

            let outlet = station.outlet.lock();
            let (held, abandoned) =
                (outlet.holds.held() + outlet.holds.retrying(), outlet.abandoned);
            drop(outlet);
            let waits = if outages == Outages::AreProgress { stats.waits.get() } else { 0 };
            let work = stats.executed.get() + stats.acked.get() + stats.dead.get() + waits;
            let owes = if outage.is_some() {
                outages == Outages::Stall && !seat.component().is_spout()
            } else {
                held > 0
            };
            let work_time = watch.work.update(owes.then_some(work), now);
            overall =
                overall.wrapping_add(work + stats.emitted.get() + station.desk.cursor() as u64);
            excused |= outages == Outages::AreProgress && outage.is_some();

            if overdue(call_time) && !abandoned {
                stuck.push(format!("{} is stuck in a call", seat.label));
            } else if overdue(work_time) && !wiring.env.is_halted() {
                stuck.push(match outage {
                    Some(reason) => format!("{} is waiting ({reason})", seat.label),
                    None => format!("{} has {held} unsettled tuples", seat.label),
                });
            }
        }
        // Half the time, so that a task that is to blame is named first.
        let all_still = overdue(self.overall.update((!excused).then_some(overall), now) / 2);
        if stuck.is_empty() && !all_still {
            return Ok(self.next_look);
        }
        let blame = if stuck.is_empty() { "no task is moving".into() } else { stuck.join("; ") };
        Err(format!(
            "no progress for {} (drain_timeout): {blame}",
            format_duration(settings.drain_timeout)
        ))
    }
}
