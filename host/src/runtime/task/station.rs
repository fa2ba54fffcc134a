//! The part of a task that other threads can reach, and the host's answers to its component.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU8, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use gale_plugin_api::hosting::{Desk, Emission, Emitted, Port};
use gale_plugin_api::{Error, Memory, Progress, Result, Rows, Source};
use parking_lot::{Mutex, MutexGuard};

use super::executor;
use crate::runtime::flow::{Mailbox, Marker};
use crate::runtime::outlet::{Outlet, Seat};
use crate::runtime::shared::{Order, Report, Services};
use crate::state::Store;

/// What one input row may emit before it is routed in the middle of its `execute`.
const BACKLOG_BYTES: usize = 1 << 20;
/// How often a wait for room looks for a halt, which rings no bell for a component's own thread.
const RECHECK: Duration = Duration::from_millis(50);
/// An emit can slip past the first rescue, as it asks for a spill, but not past the second.
const RESCUES: u8 = 2;

pub struct Station {
    pub desk: Arc<Desk>,
    pub outlet: Mutex<Outlet>,
    pub mailbox: Arc<Mailbox>,
    /// Why it is waiting for an outside service, if it is.
    pub outage: Mutex<Option<String>>,
    services: Arc<Services>,
    component: String,
    /// Odd during a call.
    call_number: AtomicU64,
    rescues_due: AtomicU8,
    spilled: AtomicBool,
    /// Whether an emit is waiting for room downstream, and for how long the call's emits have.
    stalled: AtomicBool,
    stalled_nanos: AtomicU64,
    closing: AtomicBool,
}

impl Station {
    pub fn new(seat: Seat) -> Self {
        let component = seat.component();
        Self {
            desk: Arc::new(Desk::new(component.library.plugin, &component.spec)),
            mailbox: seat.env.mailbox(seat.id).clone(),
            outage: Mutex::new(None),
            services: seat.env.services.clone(),
            component: component.name.clone(),
            call_number: 0.into(),
            rescues_due: 0.into(),
            spilled: false.into(),
            stalled: false.into(),
            stalled_nanos: 0.into(),
            closing: false.into(),
            outlet: Mutex::new(Outlet::new(seat)),
        }
    }

    pub fn order(&self, order: Order) {
        self.mailbox.orders.push(order);
        self.interrupt();
    }

    /// Asks a spout to put this marker after what it has emitted.
    pub fn request_cut(&self, marker: Marker) {
        self.outlet.lock().spout.cuts.push_back(marker);
        self.interrupt();
    }

    /// Goes on without a task that does not return: its emits are refused from now on.
    pub fn abandon(&self) {
        let mut outlet = self.outlet.lock();
        outlet.collect(&self.desk);
        outlet.abandoned = true;
        self.nudge();
    }

    fn interrupt(&self) {
        self.desk.ask_to_return();
        self.nudge();
    }

    /// Has someone look at the outlet: the task's thread, or the watchdog if that is in a call.
    fn nudge(&self) {
        self.mailbox.bell.ring();
        if self.is_in_call() {
            self.arm();
        }
    }

    fn arm(&self) {
        self.rescues_due.store(RESCUES, Ordering::SeqCst);
        self.services.watchdog.wake();
    }

    pub fn call_number(&self) -> u64 {
        self.call_number.load(Ordering::SeqCst)
    }

    pub fn is_in_call(&self) -> bool {
        self.call_number() % 2 == 1
    }

    pub fn is_stalled(&self) -> bool {
        self.stalled.load(Ordering::Relaxed)
    }

    /// Makes a call under the watchdog's eye, and returns the time that it spent working.
    pub(super) fn watched<T>(&self, call: impl FnOnce() -> T) -> (T, Duration) {
        self.spilled.store(false, Ordering::Relaxed);
        self.call_number.fetch_add(1, Ordering::SeqCst);
        self.arm();
        let start = Instant::now();
        let result = call();
        self.call_number.fetch_add(1, Ordering::SeqCst);
        let stalled = Duration::from_nanos(self.stalled_nanos.swap(0, Ordering::Relaxed));
        (result, start.elapsed().saturating_sub(stalled))
    }

    pub(super) fn begin_closing(&self) {
        self.closing.store(true, Ordering::Relaxed);
    }

    /// Uses up one of the rescues that are due.
    pub(super) fn take_rescue(&self) -> bool {
        self.rescues_due
            .fetch_update(Ordering::SeqCst, Ordering::SeqCst, |due| due.checked_sub(1))
            .is_ok()
    }

    /// Does for a call that runs long what its task would do after it.
    pub(super) fn rescue(&self) {
        self.desk.ask_to_return();
        self.desk.ask_to_spill();
        let Some(mut outlet) = self.outlet.try_lock() else { return self.arm() };
        if !self.is_in_call() {
            return;
        }
        outlet.collect_so_far(&self.desk);
        outlet.receive_tallies();
        outlet.flush();
        // A marker can go anywhere among the emits of a spout that has no position to match it.
        let spec = &outlet.seat.component().spec;
        if outlet.abandoned || spec.source == Source::Forgetful && spec.memory != Memory::Managed {
            while let Some(marker) = outlet.spout.cuts.pop_front() {
                let passed = outlet.cut(marker);
                outlet.seat.env.report(Report::Passed(passed));
            }
        }
    }

    /// Holds up an emit until every subscriber has room.
    fn wait_for_room(&self) {
        let own_thread = executor::is_running(self);
        loop {
            let mut outlet = self.outlet.lock();
            let (room, seat) = (outlet.router.room(own_thread), &outlet.seat);
            // Credit that is set aside behind a marker may be waiting for another task of this thread.
            let ahead = seat.turn.is_some()
                && outlet.passed > seat.env.completed_marker.load(Ordering::Relaxed);
            if room > 0 || ahead || seat.env.is_halted() || self.closing.load(Ordering::Relaxed) {
                return self.desk.allow(room);
            }
            let turn = seat.turn.filter(|_| own_thread);
            outlet.receive_tallies();
            outlet.flush();
            drop(outlet);

            let start = Instant::now();
            self.stalled.store(true, Ordering::Relaxed);
            if !turn.is_some_and(executor::step_tasks_after) {
                std::thread::park_timeout(RECHECK);
            }
            self.stalled.store(false, Ordering::Relaxed);
            self.outlet.lock().holds.pause(start.elapsed());
            if own_thread {
                self.stalled_nanos.fetch_add(start.elapsed().as_nanos() as u64, Ordering::Relaxed);
            }
        }
    }

    /// Changes the outlet from any thread, and sees that the change is sent on.
    fn change<T>(&self, change: impl FnOnce(&mut Outlet) -> T) -> T {
        let result = change(&mut self.outlet.lock());
        self.nudge();
        result
    }

    fn with_store<T: Default>(
        &self,
        use_it: impl FnOnce(&Store) -> anyhow::Result<T>,
    ) -> Result<T> {
        let outcome = self.services.store.get().map_or_else(|| Ok(T::default()), use_it);
        outcome.map_err(|error| Error::fatal(format_args!("{error:#}")))
    }
}

impl Port for Station {
    fn spill(&self) {
        self.desk.ask_to_return();
        let first = !self.spilled.swap(true, Ordering::Relaxed);
        let mut outlet = self.outlet.lock();
        // A bolt returns after its current row, and most spouts at once, and then they wait for room
        // outside the call. Only a component that goes on emitting waits here.
        if !(outlet.is_executing() && self.desk.backlog() < BACKLOG_BYTES) {
            outlet.collect(&self.desk);
            outlet.receive_tallies();
            let refused = outlet.abandoned || outlet.seat.env.is_halted();
            let is_spout = outlet.seat.component().is_spout();
            drop(outlet);
            if is_spout && !first && refused {
                // Refusals pile up as fails, so a spout that never returns is slowed to a trickle.
                self.desk.allow(1);
                std::thread::sleep(Duration::from_millis(1));
            } else if !(is_spout && first) {
                self.wait_for_room();
            }
        }
        self.arm();
    }

    fn emit(&self, emission: Emission<'_>) -> Result<Vec<u32>> {
        let (own_thread, mut outlet) = (executor::is_running(self), self.outlet.lock());
        while outlet.frozen && !own_thread {
            if self.closing.load(Ordering::Relaxed) {
                return Err(Error::closed());
            }
            MutexGuard::unlocked(&mut outlet, || std::thread::sleep(Duration::from_millis(1)));
        }
        if own_thread {
            outlet.collect(&self.desk);
        }
        // A row number means nothing outside the call that has that row in hand.
        let is_spout = outlet.seat.component().is_spout();
        let origin = if own_thread || is_spout { emission.origin } else { u32::MAX };
        let emitted = Emitted {
            stream: emission.stream,
            rows: emission.row,
            origins: &[origin],
            ids: &[emission.id],
        };
        let mut receivers = Vec::new();
        outlet.route(emitted, emission.direct_task, emission.anchors, Some(&mut receivers))?;
        let limited = is_spout && outlet.spout_room() == 0;
        let full = outlet.router.room(own_thread) == 0;
        drop(outlet);
        self.nudge();
        if limited || full {
            self.desk.ask_to_return();
        }
        if full {
            self.wait_for_room();
        }
        Ok(receivers)
    }

    fn hold(&self, row: usize) -> u64 {
        self.outlet.lock().hold(row)
    }

    fn settle(&self, hold: u64, outcome: Result) {
        self.change(|outlet| outlet.settle(hold, outcome));
    }

    fn reset_timeout(&self, hold: u64) {
        let mut outlet = self.outlet.lock();
        outlet.holds.reset_timeout(hold);
        outlet.seat.stats.waits.add(1);
    }

    fn reject(&self, index: usize, rows: Rows<'_>, reason: &str) -> Result {
        self.change(|outlet| outlet.reject(index, rows, reason))
    }

    fn wake(&self) {
        if !self.mailbox.woken.swap(true, Ordering::SeqCst) {
            self.mailbox.bell.ring();
        }
    }

    fn add_partition(&self) -> u32 {
        let partition = self.services.new_partition();
        self.report_partition(partition, Progress::Behind);
        partition
    }

    fn report_partition(&self, partition: u32, progress: Progress) {
        let mut outlet = self.outlet.lock();
        match progress {
            Progress::Finished => outlet.spout.partitions.remove(&partition),
            progress => outlet.spout.partitions.insert(partition, progress),
        };
    }

    fn metric(&self, name: &str, gauge: bool) -> &'static AtomicI64 {
        self.outlet.lock().seat.stats.metric(name, gauge)
    }

    fn record_plan(&self, transaction: u64, key: &str, plan: &[u8]) -> Result {
        self.with_store(|store| store.record_plan(&self.component, transaction, key, plan))
    }

    fn query(&self, keys: &[u8]) -> Result<Vec<u8>> {
        let seat = self.outlet.lock().seat.clone();
        super::query::query(&seat, keys)
    }

    fn recall_plan(&self, transaction: u64, key: &str) -> Result<Vec<u8>> {
        self.with_store(|store| store.recall_plan(&self.component, transaction, key))
    }
}
