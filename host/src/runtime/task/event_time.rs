//! Works out a bolt's event time from the partitions that its rows came from.
//!
//! Time is the least of the unfinished partitions' highest timestamps, less the lag. It moves only
//! at markers, when every earlier row has arrived, so shuffling cannot make a row late.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use gale_plugin_api::{EventTime, EventTimeSpec, Progress, Timestamp};
use parking_lot::Mutex;

use crate::runtime::flow::{Marker, Parcel};
use crate::runtime::outlet::Seat;

/// More than can be under way at once, so every task gets to read what every other wrote.
const MARKERS_KEPT: u64 = 16;

#[derive(Clone, Copy)]
struct High {
    time: Timestamp,
    heard: Instant,
}

type Highs = HashMap<u32, High>;

fn raise(highs: &mut Highs, partition: u32, high: High) {
    let known = highs.entry(partition).or_insert(high);
    *known = High { time: known.time.max(high.time), heard: known.heard.max(high.heard) };
}

/// What a bolt's tasks saw before each recent marker. Without it, time would stand still on a task
/// whose keys are rare.
#[derive(Default)]
pub struct SharedHighs(Mutex<BTreeMap<u64, Highs>>);

pub struct EventClock {
    spec: EventTimeSpec,
    /// The time field's position in each input.
    positions: Vec<Option<usize>>,
    shared: Arc<SharedHighs>,
    /// From this task's rows since the last marker.
    fresh: Highs,
    highs: Highs,
    time: Timestamp,
}

impl EventClock {
    pub fn new(seat: &Seat, shared: Arc<SharedHighs>) -> Option<Self> {
        let (component, spec) = (seat.component(), seat.component().spec.event_time.clone()?);
        let inputs = component.edges.iter().enumerate();
        let positions =
            inputs.map(|(index, edge)| edge.input.position(spec.field_of(index)?).ok()).collect();
        let (fresh, highs) = Default::default();
        Some(Self { spec, positions, shared, fresh, highs, time: Timestamp::MIN })
    }

    pub fn observe(&mut self, parcel: &Parcel) {
        let Some(position) = self.positions[parcel.input] else { return };
        let (rows, heard, mut start) = (parcel.rows.rows(), Instant::now(), 0);
        let mut runs = parcel.roots.all().peekable();
        while let Some((root, mut len)) = runs.next() {
            while let Some((_, more)) = runs.next_if(|next| next.0.partition() == root.partition())
            {
                len += more;
            }
            let run = rows.slice(start..start + len);
            let time = run.iter().filter_map(|row| row.get(position)?.as_timestamp()).max();
            let high = High { time: time.unwrap_or(Timestamp::MIN), heard };
            raise(&mut self.fresh, root.partition(), high);
            start += len;
        }
    }

    /// Puts the bolt's own time in the marker in place of its sources, and returns it if it is news.
    pub fn advance(&mut self, marker: &mut Marker) -> Option<EventTime> {
        self.exchange(marker.number);
        let sources = std::mem::take(&mut marker.sources);
        let unfinished: HashMap<u32, Progress> =
            sources.iter().flat_map(|source| source.unfinished.iter().copied()).collect();
        self.highs.retain(|partition, _| unfinished.contains_key(partition));

        let now = Instant::now();
        let (mut least_active, mut highest) = (None::<Timestamp>, None::<Timestamp>);
        for (&partition, &progress) in &unfinished {
            let high =
                *self.highs.entry(partition).or_insert(High { time: Timestamp::MIN, heard: now });
            highest = highest.max(Some(high.time));
            if progress != Progress::CaughtUp || now - high.heard < self.spec.idle.0 {
                least_active = Some(least_active.map_or(high.time, |least| least.min(high.time)));
            }
        }
        let own =
            least_active.or(highest).map(|time| EventTime { time, quiet: least_active.is_none() });
        let reached = own.into_iter().chain(marker.time).reduce(Marker::earlier);
        let reached = reached.unwrap_or(EventTime { time: Timestamp::MIN, quiet: false });

        let before = self.time;
        self.time = before.max(reached.time - self.spec.lag.0);
        marker.time = Some(EventTime { time: self.time, quiet: reached.quiet });
        marker.time.filter(|time| time.quiet || time.time > before)
    }

    /// What any task saw before this marker is safe to use: all rows before it have come here too.
    fn exchange(&mut self, marker: u64) {
        let mut rounds = self.shared.0.lock();
        let round = rounds.entry(marker).or_default();
        self.fresh.drain().for_each(|(partition, high)| raise(round, partition, high));
        for (&partition, &high) in rounds.range(..=marker).flat_map(|(_, round)| round) {
            raise(&mut self.highs, partition, high);
        }
        rounds.retain(|&number, _| number + MARKERS_KEPT > marker);
    }
}
