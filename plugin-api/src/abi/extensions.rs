//! Abilities beyond the frozen tables. A revision of an extension never changes either.

use std::sync::atomic::AtomicI64;

use super::{Batch, Bytes, Reply, Status, Task};

/// The name and revision under which a table is looked up.
pub(crate) trait Extension: Sync + 'static {
    const NAME: &'static str;
    const REVISION: u32 = 1;

    /// This table, if it is the one asked for.
    fn offer(&'static self, name: &[u8], revision: u32) -> Option<*const std::ffi::c_void>
    where
        Self: Sized,
    {
        (name == Self::NAME.as_bytes() && revision == Self::REVISION)
            .then(|| std::ptr::from_ref(self).cast())
    }

    /// # Safety
    /// `lookup` must be one side's `extension` function.
    unsafe fn find(
        lookup: unsafe extern "C" fn(Bytes, u32) -> *const std::ffi::c_void,
    ) -> Option<&'static Self>
    where
        Self: Sized,
    {
        // SAFETY: the name and revision fix the table's layout, and it lives for the process.
        unsafe { lookup(Bytes::new(Self::NAME), Self::REVISION).cast::<Self>().as_ref() }
    }
}

/// `gale.state`, revision 1, offered by a plugin: checkpoints.
#[repr(C)]
pub struct StateExtension {
    /// Replies with what changed since the last call, or with everything if `full` is not 0, in
    /// the format that `open` gets.
    pub snapshot: unsafe extern "C" fn(task: *mut Task, full: u32, reply: Reply) -> Status,
    /// Replies with what a committer will publish for the transaction that just finished.
    pub stage: unsafe extern "C" fn(task: *mut Task, reply: Reply) -> Status,
    /// Publishes what the task with index `staged_by` staged in `transaction`.
    pub commit: unsafe extern "C" fn(
        task: *mut Task,
        transaction: u64,
        staged_by: u32,
        staged: Bytes,
        reply: Reply,
    ) -> Status,
}

impl Extension for StateExtension {
    const NAME: &'static str = "gale.state";
}

/// `gale.grouping`, revision 1, offered by a plugin: custom groupings.
#[repr(C)]
pub struct GroupingExtension {
    /// Replies with a pair of `u32`, the row and the receiver's task index, for each delivery.
    pub choose: unsafe extern "C" fn(task: *mut Task, batch: *const Batch, reply: Reply) -> Status,
}

impl Extension for GroupingExtension {
    const NAME: &'static str = "gale.grouping";
}

/// More may come from the partition at once.
pub const PARTITION_BEHIND: u32 = 0;
/// The spout has emitted all that the partition holds for now.
pub const PARTITION_CAUGHT_UP: u32 = 1;
/// Nothing more will come from the partition.
pub const PARTITION_FINISHED: u32 = 2;

/// `gale.partitions`, revision 1, offered by the host: the sources that event time follows.
#[repr(C)]
pub struct PartitionsExtension {
    /// Announces a partition and returns its number. Any thread.
    pub add: unsafe extern "C" fn(task: *mut Task) -> u32,
    /// Sets a partition to one of the `PARTITION_` constants. Any thread.
    pub report: unsafe extern "C" fn(task: *mut Task, partition: u32, progress: u32),
}

impl Extension for PartitionsExtension {
    const NAME: &'static str = "gale.partitions";
}

/// `gale.metrics`, revision 1, offered by the host: counters and gauges.
#[repr(C)]
pub struct MetricsExtension {
    /// The number to update, which lives as long as the process. Any thread.
    pub declare: unsafe extern "C" fn(task: *mut Task, name: Bytes, gauge: u32) -> *const AtomicI64,
}

impl Extension for MetricsExtension {
    const NAME: &'static str = "gale.metrics";
}

/// `gale.journal`, revision 1, offered by the host: lets a spout repeat a transaction exactly.
#[repr(C)]
pub struct JournalExtension {
    /// Keeps `plan` under `key` for the current transaction. It is on disk when this returns.
    pub record:
        unsafe extern "C" fn(task: *mut Task, key: Bytes, plan: Bytes, reply: Reply) -> Status,
    /// Replies with what an earlier attempt at the current transaction recorded, or with nothing.
    pub recall: unsafe extern "C" fn(task: *mut Task, key: Bytes, reply: Reply) -> Status,
}

impl Extension for JournalExtension {
    const NAME: &'static str = "gale.journal";
}

/// `gale.json`, revision 1, offered by the host: reads JSON for a plugin that has no parser.
#[repr(C)]
pub struct JsonExtension {
    /// Replies with the value at a JSON Pointer (RFC 6901), or with nothing if there is none. A
    /// string comes as a `"` and its bare contents, and any other value as JSON. Any thread.
    pub get: unsafe extern "C" fn(json: Bytes, pointer: Bytes, reply: Reply) -> Status,
}

impl Extension for JsonExtension {
    const NAME: &'static str = "gale.json";
}

/// `gale.query`, revision 1, offered by the host: reads the state of the bolt that a spec names.
#[repr(C)]
pub struct QueryExtension {
    /// Replies with one encoded value for each key. `keys` is encoded values of type bytes, each of
    /// which holds one key's encoded fields. It waits for the tasks that have those keys.
    pub query: unsafe extern "C" fn(task: *mut Task, keys: Bytes, reply: Reply) -> Status,
}

impl Extension for QueryExtension {
    const NAME: &'static str = "gale.query";
}

/// `gale.lookup`, revision 1, offered by a plugin: answers queries of a bolt's state.
#[repr(C)]
pub struct LookupExtension {
    /// As `query` in `gale.query`, for keys of this task. The value of an unknown key is null.
    pub look_up: unsafe extern "C" fn(task: *mut Task, keys: Bytes, reply: Reply) -> Status,
}

impl Extension for LookupExtension {
    const NAME: &'static str = "gale.lookup";
}
