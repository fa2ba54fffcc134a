//! Both ends of a component's use of its `Port` from a worker.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};
use std::thread::{self, ThreadId};

use gale_plugin_api::hosting::{Desk, Emission, Port};
use gale_plugin_api::{Error, Progress, Result, Rows};
use parking_lot::Mutex;

use super::channel::{Cargo, Receiver, Sender};
use super::protocol::{Callback, Message};

/// The host's end: does what a callback asks, and answers it.
pub fn answer(
    port: &dyn Port,
    desk: &Desk,
    (callback, bytes): (Callback, Vec<u8>),
    rows: Rows<'_>,
    out: &mut Sender,
) -> io::Result<()> {
    let mut plan = Vec::new();
    let nothing = |()| Vec::new();
    let answer: Result<Vec<u64>> = match callback {
        Callback::Emit { stream, direct_task, origin, id, anchors } => {
            desk.check_emission(stream, rows).and_then(|()| {
                let receivers = port.emit(Emission {
                    stream,
                    row: rows,
                    direct_task,
                    origin,
                    id,
                    anchors: &anchors,
                })?;
                Ok(receivers.into_iter().map(u64::from).collect())
            })
        }
        Callback::Hold { row } => Ok(vec![port.hold(row)]),
        Callback::Settle { hold, outcome } => {
            port.settle(hold, outcome);
            Ok(Vec::new())
        }
        Callback::ResetTimeout { hold } => {
            port.reset_timeout(hold);
            Ok(Vec::new())
        }
        Callback::Reject { index, reason } => port.reject(index, rows, &reason).map(nothing),
        Callback::Wake => {
            port.wake();
            Ok(Vec::new())
        }
        Callback::AddPartition => Ok(vec![port.add_partition().into()]),
        Callback::ReportPartition { partition, progress } => {
            port.report_partition(partition, progress);
            Ok(Vec::new())
        }
        Callback::RecordPlan { transaction, key } => {
            port.record_plan(transaction, &key, &bytes).map(nothing)
        }
        Callback::RecallPlan { transaction, key } => {
            port.recall_plan(transaction, &key).map(|it| plan = it).map(nothing)
        }
    };
    out.send(&answer, Cargo::bytes(&plan))
}

/// The most rows that one call sends before it is asked to return.
const ROWS_PER_CALL: usize = 32 << 10;

/// The worker's end.
pub struct RemotePort {
    pub desk: Arc<Desk>,
    /// The socket of the host's calls.
    pub sender: Mutex<Sender>,
    pub receiver: Mutex<Receiver>,
    /// The socket for the component's own threads.
    side: Mutex<(Sender, Receiver)>,
    caller: ThreadId,
    is_spout: bool,
    rows_left: AtomicUsize,
    metrics: Mutex<Vec<(String, bool, &'static AtomicI64)>>,
}

/// Without its host a worker has nothing left to do.
pub fn or_exit<T>(outcome: io::Result<T>) -> T {
    outcome.unwrap_or_else(|_| signal_hook::low_level::exit(1))
}

impl RemotePort {
    /// For an instance that this thread will call.
    pub fn new(
        desk: Arc<Desk>,
        is_spout: bool,
        (sender, receiver): (Sender, Receiver),
        side: (Sender, Receiver),
    ) -> Self {
        let (sender, receiver, side) = (sender.into(), receiver.into(), side.into());
        Self {
            desk,
            sender,
            receiver,
            side,
            caller: thread::current().id(),
            is_spout,
            rows_left: 0.into(),
            metrics: Mutex::default(),
        }
    }

    pub fn allow(&self, rows: usize) {
        self.desk.allow(rows);
        self.rows_left.store(rows.min(ROWS_PER_CALL), Ordering::Relaxed);
    }

    /// Sends the host what has been emitted.
    pub fn ship(&self) -> Result {
        let (mut sender, cursor) = (self.sender.lock(), self.desk.cursor());
        self.desk.take(|emitted| {
            let (rows, ids) = (emitted.rows.len(), if self.is_spout { emitted.ids } else { &[] });
            let cargo = Cargo { bytes: &[], rows: Some((emitted.rows, emitted.origins, ids)) };
            or_exit(sender.send(&Message::Emitted { stream: emitted.stream, cursor }, cargo));
            self.rows_left.store(
                self.rows_left.load(Ordering::Relaxed).saturating_sub(rows),
                Ordering::Relaxed,
            );
            Ok(rows)
        })
    }

    pub fn take_metrics(&self) -> Vec<(String, bool, i64)> {
        let read = |gauge, value: &AtomicI64| {
            if gauge { value.load(Ordering::Relaxed) } else { value.swap(0, Ordering::Relaxed) }
        };
        self.metrics
            .lock()
            .iter()
            .map(|(name, gauge, value)| (name.clone(), *gauge, read(*gauge, value)))
            .collect()
    }

    fn ask(&self, callback: Callback, cargo: Cargo<'_>) -> Result<(Vec<u64>, Vec<u8>)> {
        let (answer, bytes): (Result<_>, _) = or_exit(if thread::current().id() == self.caller {
            self.ship()?;
            or_exit(self.sender.lock().send(&Message::Callback(callback), cargo));
            self.receiver.lock().receive()
        } else {
            let (sender, receiver) = &mut *self.side.lock();
            sender.send(&callback, cargo).and_then(|()| receiver.receive())
        });
        Ok((answer?, bytes))
    }

    fn tell(&self, callback: Callback) -> Option<u64> {
        self.ask(callback, Cargo::default()).ok()?.0.pop()
    }
}

impl Port for RemotePort {
    fn spill(&self) {
        // A malformed batch stays on the desk, and is reported when the call returns.
        if self.ship().is_err() || self.rows_left.load(Ordering::Relaxed) == 0 {
            self.desk.ask_to_return();
        }
    }

    fn emit(&self, emission: Emission<'_>) -> Result<Vec<u32>> {
        let Emission { stream, row, direct_task, origin, id, anchors } = emission;
        let (receivers, _) = self.ask(
            Callback::Emit { stream, direct_task, origin, id, anchors: anchors.into() },
            Cargo::rows(row),
        )?;
        receivers.into_iter().map(|task| u32::try_from(task).map_err(Error::fatal)).collect()
    }

    fn hold(&self, row: usize) -> u64 {
        self.tell(Callback::Hold { row }).unwrap_or(u64::MAX)
    }

    fn settle(&self, hold: u64, outcome: Result) {
        self.tell(Callback::Settle { hold, outcome });
    }

    fn reset_timeout(&self, hold: u64) {
        self.tell(Callback::ResetTimeout { hold });
    }

    fn reject(&self, index: usize, rows: Rows<'_>, reason: &str) -> Result {
        self.ask(Callback::Reject { index, reason: reason.into() }, Cargo::rows(rows)).map(drop)
    }

    fn wake(&self) {
        self.tell(Callback::Wake);
    }

    fn add_partition(&self) -> u32 {
        self.tell(Callback::AddPartition).unwrap_or(0) as u32
    }

    fn report_partition(&self, partition: u32, progress: Progress) {
        self.tell(Callback::ReportPartition { partition, progress });
    }

    fn metric(&self, name: &str, gauge: bool) -> &'static AtomicI64 {
        let mut metrics = self.metrics.lock();
        metrics.iter().find(|known| known.0 == name).map(|known| known.2).unwrap_or_else(|| {
            metrics.push((name.into(), gauge, Box::leak(Box::default())));
            metrics[metrics.len() - 1].2
        })
    }

    fn record_plan(&self, transaction: u64, key: &str, plan: &[u8]) -> Result {
        self.ask(Callback::RecordPlan { transaction, key: key.into() }, Cargo::bytes(plan))
            .map(drop)
    }

    fn recall_plan(&self, transaction: u64, key: &str) -> Result<Vec<u8>> {
        Ok(self.ask(Callback::RecallPlan { transaction, key: key.into() }, Cargo::default())?.1)
    }
}
