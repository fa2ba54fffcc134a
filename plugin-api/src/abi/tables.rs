//! The two frozen function tables.

use std::ffi::c_void;

use abi_stable::StableAbi;

use super::{Batch, Bytes, Emission, Event, Next, Reply, Status, Task};

/// What a plugin offers. A function that returns anything but [`OK`](super::OK) writes the reason
/// to its `reply`.
#[repr(C)]
#[derive(StableAbi)]
pub struct Plugin {
    /// [`ABI_VERSION`](super::ABI_VERSION) as the plugin was built.
    pub abi_version: u32,
    /// The size of this table in bytes.
    pub size: u32,
    /// Called before any other function. `host` lives as long as the process.
    pub init: Option<unsafe extern "C" fn(host: *const Host)>,
    /// Replies with a `Catalog` as JSON. Any thread; starts nothing.
    pub catalog: Option<unsafe extern "C" fn(reply: Reply) -> Status>,
    /// Replies to a `Request` with a `Spec`, both as JSON. Any thread; starts nothing.
    pub declare:
        Option<unsafe extern "C" fn(component: Bytes, request: Bytes, reply: Reply) -> Status>,
    /// Starts an instance and stores it in `task.instance`. `info` is a `TaskInfo` as JSON and
    /// `state` holds its saved state. `task` is valid until `close` returns, or this call fails.
    pub open: Option<
        unsafe extern "C" fn(
            task: *mut Task,
            component: Bytes,
            info: Bytes,
            state: Bytes,
            reply: Reply,
        ) -> Status,
    >,
    /// Asks a spout for tuples. It emits until it has no more or `task.should_return` is set.
    pub next:
        Option<unsafe extern "C" fn(task: *mut Task, next: *mut Next, reply: Reply) -> Status>,
    /// Tells a spout that these message ids were acked (`verdict` is `OK`) or failed.
    pub settled: Option<
        unsafe extern "C" fn(
            task: *mut Task,
            ids: *const u64,
            count: usize,
            verdict: Status,
            reply: Reply,
        ) -> Status,
    >,
    /// Runs a bolt on the rows of `batch` from `task.cursor` on, adding one to the cursor after
    /// each. It may return after any row, and should when `task.should_return` is set. Any status
    /// but `OK` is about the row at the cursor.
    pub execute:
        Option<unsafe extern "C" fn(task: *mut Task, batch: *const Batch, reply: Reply) -> Status>,
    /// Tells an instance of an event. One that it does not know is answered with `OK`.
    pub notify: Option<unsafe extern "C" fn(task: *mut Task, event: Event, reply: Reply) -> Status>,
    /// The last call on an instance. No thread may use `task` once it returns.
    pub close: Option<unsafe extern "C" fn(task: *mut Task, reply: Reply) -> Status>,
    /// The table of an extension, which lives as long as the process, or null. Any thread.
    pub extension: Option<unsafe extern "C" fn(name: Bytes, revision: u32) -> *const c_void>,
}

/// What the host offers.
#[repr(C)]
#[derive(StableAbi)]
pub struct Host {
    /// The host's [`ABI_VERSION`](super::ABI_VERSION).
    pub abi_version: u32,
    /// The size of this table in bytes.
    pub size: u32,
    /// The most detailed level worth logging: 0 for none, 1 for errors, up to 5 for trace. Any thread.
    pub log_level: unsafe extern "C" fn() -> u32,
    /// Logs a message. Any thread.
    pub log: unsafe extern "C" fn(level: u32, target: Bytes, message: Bytes),
    /// Makes room once an output's `rows` has reached its `limit`. Only inside a call, on its
    /// thread. It may block, and may move every output's buffers.
    pub spill: unsafe extern "C" fn(task: *mut Task),
    /// Makes room for `bytes` more in a stream's arena, which may move. Only inside a call, on its
    /// thread. `REJECT` if the tuple would pass the size limit.
    pub grow: unsafe extern "C" fn(task: *mut Task, stream: u32, bytes: usize) -> Status,
    /// Routes one tuple at once, and replies with the `u32` ids of the tasks that got it.
    /// Any thread. It may block.
    pub emit:
        unsafe extern "C" fn(task: *mut Task, emission: *const Emission, reply: Reply) -> Status,
    /// Keeps the row at the cursor unsettled, and returns a handle for it. Only inside `execute`.
    pub hold: unsafe extern "C" fn(task: *mut Task) -> u64,
    /// Settles a held row. A handle that is settled or timed out is ignored. Any thread.
    pub settle: unsafe extern "C" fn(task: *mut Task, hold: u64, verdict: Status, reason: Bytes),
    /// Restarts a held row's timeout. Any thread.
    pub reset_timeout: unsafe extern "C" fn(task: *mut Task, hold: u64),
    /// Sends rows that are not in hand to dead letters. `rows.input` is a bolt's input or a spout's
    /// stream. Any thread.
    pub reject: unsafe extern "C" fn(
        task: *mut Task,
        rows: *const Batch,
        reason: Bytes,
        reply: Reply,
    ) -> Status,
    /// Asks for a call: `next` on a spout, `EVENT_WOKEN` on a bolt. Any thread.
    pub wake: unsafe extern "C" fn(task: *mut Task),
    /// The table of an extension, which lives as long as the process, or null. Any thread.
    pub extension: unsafe extern "C" fn(name: Bytes, revision: u32) -> *const c_void,
}
