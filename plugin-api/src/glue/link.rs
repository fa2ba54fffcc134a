//! A task's line to the host, which any thread may use and which goes dead when the task closes.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{PoisonError, RwLock};

use super::gate;
use super::table::host;
use crate::abi::extensions::{
    Extension, JournalExtension, MetricsExtension, PartitionsExtension, QueryExtension,
};
use crate::abi::{self, Bytes};
use crate::declare::DEFAULT_STREAM;
use crate::{Emit, Error, Progress, Result, Route, RowBuf, TaskInfo, Timestamp, did_you_mean};

/// Shared by a task's instance and every handle that it gives out.
pub struct Link {
    pub(crate) info: TaskInfo,
    /// Closing takes the write lock, so it waits for calls under way and none follows it.
    task: RwLock<Option<TaskPointer>>,
    now: AtomicI64,
    wrote_state: AtomicBool,
}

struct TaskPointer(*mut abi::Task);

// SAFETY: only host functions that allow any thread get the pointer.
unsafe impl Send for TaskPointer {}
// SAFETY: as above.
unsafe impl Sync for TaskPointer {}

impl Link {
    /// # Safety
    /// `task` must stay valid until [`Self::cut`].
    pub(super) unsafe fn new(task: *mut abi::Task, info: TaskInfo) -> Self {
        // SAFETY: the caller's promise.
        let now = AtomicI64::new(unsafe { (*task).now });
        Self { info, task: RwLock::new(Some(TaskPointer(task))), now, wrote_state: false.into() }
    }

    pub(super) fn cut(&self) {
        *self.task.write().unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// The pointer that `call` gets is valid until it returns.
    fn with_task<T>(&self, call: impl FnOnce(*mut abi::Task) -> T) -> Result<T> {
        let task = self.task.read().unwrap_or_else(PoisonError::into_inner);
        task.as_ref().map(|task| call(task.0)).ok_or_else(Error::closed)
    }

    fn ask(&self, call: impl FnOnce(*mut abi::Task, abi::Reply) -> abi::Status) -> Result<Vec<u8>> {
        self.with_task(|task| gate::ask(|reply| call(task, reply)))?
    }

    fn extension<E: Extension>() -> Option<&'static E> {
        // SAFETY: this is the host's lookup function.
        unsafe { E::find(host().extension) }
    }

    pub(super) fn set_now(&self, micros: i64) {
        self.now.store(micros, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn now(&self) -> Timestamp {
        Timestamp::from_micros(self.now.load(Ordering::Relaxed))
    }

    /// Notes whether the current tuple has changed managed state.
    #[inline]
    pub(crate) fn set_wrote_state(&self, wrote: bool) {
        self.wrote_state.store(wrote, Ordering::Relaxed);
    }

    pub(super) fn wrote_state(&self) -> bool {
        self.wrote_state.load(Ordering::Relaxed)
    }

    pub(crate) fn stream(&self, name: &str) -> Result<u32> {
        let names = self.info.spec.streams.iter().map(|stream| &stream.name);
        names.clone().position(|known| known == name).map(|index| index as u32).ok_or_else(|| {
            Error::fatal(format_args!(
                "the stream `{name}` is not declared{}",
                did_you_mean(name, names)
            ))
        })
    }

    pub(crate) fn emit(
        &self,
        route: &Route,
        origin: u32,
        id: u64,
        values: impl Emit,
    ) -> Result<Vec<u32>> {
        let stream =
            route.stream.map_or_else(|| self.stream(DEFAULT_STREAM), |stream| Ok(stream.0))?;
        let row = gate::catch(|| Ok(RowBuf::of(values)))?;
        let anchors = route.anchors.as_deref();
        let emission = abi::Emission {
            row: row.rows().to_abi(stream, 0),
            direct_task: route.direct_task,
            origin: if anchors.is_some() { origin | abi::UNANCHORED } else { origin },
            id,
            anchors: anchors.unwrap_or_default().as_ptr(),
            anchor_count: anchors.map_or(0, <[u64]>::len),
        };
        // SAFETY: the task is live, and the row and anchors outlive the call.
        let ids = self.ask(|task, reply| unsafe { (host().emit)(task, &emission, reply) })?;
        Ok(ids.as_chunks().0.iter().map(|id| u32::from_le_bytes(*id)).collect())
    }

    pub(crate) fn reject(&self, index: u32, values: impl Emit, reason: &str) -> Result {
        let row = gate::catch(|| Ok(RowBuf::of(values)))?;
        let (batch, reason) = (row.rows().to_abi(index, 0), Bytes::new(reason));
        // SAFETY: the task is live, and the row and reason outlive the call.
        self.ask(|task, reply| unsafe { (host().reject)(task, &batch, reason, reply) }).map(drop)
    }

    pub(crate) fn settle(&self, hold: u64, outcome: Result) {
        let (verdict, reason) = match outcome {
            Ok(()) => (abi::OK, String::new()),
            Err(error) => (error.status(), error.to_string()),
        };
        // SAFETY: the task is live, and the reason outlives the call.
        _ = self
            .with_task(|task| unsafe { (host().settle)(task, hold, verdict, Bytes::new(&reason)) });
    }

    pub(crate) fn reset_timeout(&self, hold: u64) {
        // SAFETY: the task is live.
        _ = self.with_task(|task| unsafe { (host().reset_timeout)(task, hold) });
    }

    pub(crate) fn wake(&self) {
        // SAFETY: the task is live.
        _ = self.with_task(|task| unsafe { (host().wake)(task) });
    }

    /// Under a host without the extension, every partition is the task's own.
    pub(crate) fn add_partition(&self) -> u32 {
        let Some(partitions) = Self::extension::<PartitionsExtension>() else { return 0 };
        // SAFETY: the task is live.
        self.with_task(|task| unsafe { (partitions.add)(task) }).unwrap_or(0)
    }

    pub(crate) fn report_partition(&self, number: u32, progress: Progress) {
        if let Some(partitions) = Self::extension::<PartitionsExtension>() {
            // SAFETY: the task is live.
            _ = self
                .with_task(|task| unsafe { (partitions.report)(task, number, progress.to_abi()) });
        }
    }

    pub(crate) fn metric(&self, name: &str, gauge: bool) -> &'static AtomicI64 {
        static UNREAD: AtomicI64 = AtomicI64::new(0);
        let declared = Self::extension::<MetricsExtension>().and_then(|metrics| {
            // SAFETY: the task is live, and the host keeps the number for the life of the process.
            self.with_task(|task| unsafe {
                (metrics.declare)(task, Bytes::new(name), gauge.into()).as_ref()
            })
            .ok()?
        });
        declared.unwrap_or(&UNREAD)
    }

    pub(crate) fn query(&self, keys: &[u8]) -> Result<Vec<u8>> {
        let lacking = || Error::fatal("this host answers no queries");
        let query = Self::extension::<QueryExtension>().ok_or_else(lacking)?.query;
        // SAFETY: the task is live, and the keys outlive the call.
        self.ask(|task, reply| unsafe { query(task, Bytes::new(keys), reply) })
    }

    fn journal() -> Result<&'static JournalExtension> {
        Self::extension().ok_or_else(|| Error::fatal("this host keeps no journal of batches"))
    }

    pub(crate) fn record_plan(&self, key: &str, plan: &[u8]) -> Result {
        let (record, key, plan) = (Self::journal()?.record, Bytes::new(key), Bytes::new(plan));
        // SAFETY: the task is live, and the key and plan outlive the call.
        self.ask(|task, reply| unsafe { record(task, key, plan, reply) }).map(drop)
    }

    pub(crate) fn recall_plan(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let recall = Self::journal()?.recall;
        // SAFETY: the task is live, and the key outlives the call.
        let plan = self.ask(|task, reply| unsafe { recall(task, Bytes::new(key), reply) })?;
        Ok(Some(plan).filter(|plan| !plan.is_empty()))
    }
}
