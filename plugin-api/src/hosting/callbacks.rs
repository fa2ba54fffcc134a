//! The functions in the host's table, which pass each call to the task's [`Port`]. Plugins keep the
//! contract in [`abi::Host`], which is what every `unsafe` block here rests on.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use super::{Desk, Emission, Port, Trust};
use crate::abi::extensions::{
    Extension, JournalExtension, JsonExtension, MetricsExtension, PartitionsExtension,
    QueryExtension,
};
use crate::abi::{self, Batch, Bytes, Reply, Status, Task};
use crate::glue::gate::{answer, nothing};
use crate::{Error, MAX_TUPLE_BYTES, Progress, Result, Rows};

pub(super) static HOST: abi::Host = abi::Host {
    abi_version: abi::ABI_VERSION,
    size: size_of::<abi::Host>() as u32,
    log_level,
    log,
    spill,
    grow,
    emit,
    hold,
    settle,
    reset_timeout,
    reject,
    wake,
    extension,
};

/// What `Task::port` points to.
pub(super) struct Attachment {
    pub desk: Arc<Desk>,
    pub port: Arc<dyn Port>,
}

impl Attachment {
    /// # Safety
    /// `task` must be open.
    unsafe fn of<'a>(task: *mut Task) -> &'a Self {
        // SAFETY: the instance keeps its attachment until it has closed.
        unsafe { &*(*task).port.cast() }
    }

    /// # Safety
    /// `batch` must be readable for `'a`.
    unsafe fn rows<'a>(&self, batch: &Batch) -> Result<Rows<'a>> {
        let no_cells = batch.cells.is_null() && batch.rows != 0 && batch.width != 0;
        if no_cells || batch.arena.ptr.is_null() && batch.arena.len != 0 {
            return Err(Error::fatal("malformed batch: its cells or its arena are null"));
        }
        // SAFETY: the caller's promise; foreign cells are checked before they are read.
        let rows = unsafe { Rows::from_abi(batch) };
        if self.desk.trust == Trust::Foreign {
            rows.check()?;
        }
        if rows.arena.len() > MAX_TUPLE_BYTES {
            return Err(crate::data::too_large());
        }
        Ok(rows)
    }
}

unsafe extern "C" fn log_level() -> u32 {
    log::max_level() as u32
}

unsafe extern "C" fn log(level: u32, target: Bytes, message: Bytes) {
    thread_local! {
        static LOGGING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
    }
    // A linked plugin, under a host that set no logger, would get its own record back.
    if LOGGING.replace(true) {
        return;
    }
    let level =
        log::Level::iter().nth(level.saturating_sub(1) as usize).unwrap_or(log::Level::Trace);
    // SAFETY: both texts are this call's.
    let (target, message) = unsafe { (target.text(), message.text()) };
    log::log!(target: &target, level, "{message}");
    LOGGING.set(false);
}

unsafe extern "C" fn spill(task: *mut Task) {
    // SAFETY: the task is open, and this is its thread.
    unsafe {
        let Attachment { desk, port } = Attachment::of(task);
        port.spill();
        desk.make_room();
    }
}

unsafe extern "C" fn grow(task: *mut Task, stream: u32, bytes: usize) -> Status {
    // SAFETY: the task is open, and this is its thread.
    if unsafe { Attachment::of(task).desk.grow(stream as usize, bytes) } {
        abi::OK
    } else {
        abi::REJECT
    }
}

unsafe extern "C" fn emit(task: *mut Task, emission: *const abi::Emission, reply: Reply) -> Status {
    // SAFETY: the arguments are this call's.
    unsafe {
        answer(reply, || {
            let (attachment, emission) = (Attachment::of(task), &*emission);
            let (stream, row) = (emission.row.input as usize, attachment.rows(&emission.row)?);
            attachment.desk.check_emission(stream, row)?;
            let receivers = attachment.port.emit(Emission {
                stream,
                row,
                direct_task: Some(emission.direct_task).filter(|&task| task != 0),
                origin: emission.origin,
                id: emission.id,
                anchors: abi::slice(emission.anchors, emission.anchor_count),
            })?;
            Ok(receivers.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<u8>>())
        })
    }
}

unsafe extern "C" fn hold(task: *mut Task) -> u64 {
    // SAFETY: the task is open.
    let Attachment { desk, port } = unsafe { Attachment::of(task) };
    port.hold(desk.cursor())
}

unsafe extern "C" fn settle(task: *mut Task, hold: u64, verdict: Status, reason: Bytes) {
    // SAFETY: the arguments are this call's.
    unsafe { Attachment::of(task).port.settle(hold, Error::check(verdict, reason.get())) }
}

unsafe extern "C" fn reset_timeout(task: *mut Task, hold: u64) {
    // SAFETY: the task is open.
    unsafe { Attachment::of(task).port.reset_timeout(hold) }
}

unsafe extern "C" fn reject(
    task: *mut Task,
    rows: *const Batch,
    reason: Bytes,
    reply: Reply,
) -> Status {
    // SAFETY: the arguments are this call's.
    unsafe {
        answer(reply, || {
            let attachment = Attachment::of(task);
            attachment
                .port
                .reject((*rows).input as usize, attachment.rows(&*rows)?, &reason.text())
                .map(nothing)
        })
    }
}

unsafe extern "C" fn wake(task: *mut Task) {
    // SAFETY: the task is open.
    unsafe { Attachment::of(task).port.wake() }
}

unsafe extern "C" fn extension(name: Bytes, revision: u32) -> *const c_void {
    static PARTITIONS: PartitionsExtension =
        PartitionsExtension { add: add_partition, report: report_partition };
    static METRICS: MetricsExtension = MetricsExtension { declare: metric };
    static JOURNAL: JournalExtension =
        JournalExtension { record: record_plan, recall: recall_plan };
    static JSON: JsonExtension = JsonExtension { get: json_get };
    static QUERY: QueryExtension = QueryExtension { query };
    // SAFETY: the name is this call's.
    let name = unsafe { name.get() };
    let found = PARTITIONS.offer(name, revision).or(METRICS.offer(name, revision));
    let found = found.or(JOURNAL.offer(name, revision)).or(JSON.offer(name, revision));
    found.or(QUERY.offer(name, revision)).unwrap_or_default()
}

unsafe extern "C" fn add_partition(task: *mut Task) -> u32 {
    // SAFETY: the task is open.
    unsafe { Attachment::of(task).port.add_partition() }
}

unsafe extern "C" fn report_partition(task: *mut Task, partition: u32, progress: u32) {
    // SAFETY: the task is open.
    unsafe { Attachment::of(task).port.report_partition(partition, Progress::from_abi(progress)) }
}

unsafe extern "C" fn metric(task: *mut Task, name: Bytes, gauge: u32) -> *const AtomicI64 {
    // SAFETY: the arguments are this call's.
    unsafe { Attachment::of(task).port.metric(&name.text(), gauge != 0) }
}

unsafe extern "C" fn record_plan(task: *mut Task, key: Bytes, plan: Bytes, reply: Reply) -> Status {
    // SAFETY: the arguments are this call's.
    unsafe {
        answer(reply, || {
            Attachment::of(task)
                .port
                .record_plan((*task).transaction, &key.text(), plan.get())
                .map(nothing)
        })
    }
}

unsafe extern "C" fn recall_plan(task: *mut Task, key: Bytes, reply: Reply) -> Status {
    // SAFETY: the arguments are this call's.
    unsafe {
        answer(reply, || Attachment::of(task).port.recall_plan((*task).transaction, &key.text()))
    }
}

unsafe extern "C" fn query(task: *mut Task, keys: Bytes, reply: Reply) -> Status {
    // SAFETY: the arguments are this call's.
    unsafe { answer(reply, || Attachment::of(task).port.query(keys.get())) }
}

unsafe extern "C" fn json_get(json: Bytes, pointer: Bytes, reply: Reply) -> Status {
    // SAFETY: the arguments are this call's.
    unsafe {
        answer(reply, || {
            let json: serde_json::Value = serde_json::from_slice(json.get())?;
            Ok(match json.pointer(&pointer.text()) {
                None => String::new(),
                Some(serde_json::Value::String(text)) => format!("\"{text}"),
                Some(value) => value.to_string(),
            })
        })
    }
}
