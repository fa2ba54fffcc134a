//! The plain data that crosses the boundary.

use std::ffi::c_void;
use std::sync::atomic::AtomicU32;

use abi_stable::StableAbi;

use super::Cell;
use crate::Rows;

/// How a call went.
pub type Status = u32;
/// Done.
pub const OK: Status = 0;
/// A passing fault: try again, using up an attempt.
pub const FAIL: Status = 1;
/// Bad data: to dead letters, with no retry.
pub const REJECT: Status = 2;
/// An outside service is down: try again, using up no attempt.
pub const WAIT: Status = 3;
/// The run cannot go on.
pub const FATAL: Status = 4;
/// The component panicked. Treated as `FAIL`.
pub const PANIC: Status = 5;
/// Nobody reads the output any more: end the run quietly.
pub const CLOSED: Status = 6;

/// Borrowed bytes. `ptr` may be null when `len` is 0.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct Bytes {
    /// The first byte.
    pub ptr: *const u8,
    /// How many there are.
    pub len: usize,
}

impl Bytes {
    /// Lends `bytes`, which must outlive the call that gets them.
    pub fn new(bytes: &(impl AsRef<[u8]> + ?Sized)) -> Self {
        let bytes = bytes.as_ref();
        Self { ptr: bytes.as_ptr(), len: bytes.len() }
    }

    /// # Safety
    /// The bytes must stay readable and unchanged for `'a`.
    pub(crate) unsafe fn get<'a>(self) -> &'a [u8] {
        // SAFETY: the caller's promise.
        unsafe { slice(self.ptr, self.len) }
    }

    /// # Safety
    /// As [`Self::get`].
    pub(crate) unsafe fn text<'a>(self) -> std::borrow::Cow<'a, str> {
        // SAFETY: the caller's promise.
        String::from_utf8_lossy(unsafe { self.get() })
    }
}

/// # Safety
/// As [`std::slice::from_raw_parts`], but an empty slice may be null, as it often is in C.
pub(crate) unsafe fn slice<'a, T>(ptr: *const T, len: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(ptr, len) } }
}

/// Where a callee writes its answer. The caller copies it, so no memory changes hands.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct Reply {
    /// Passed to `write`.
    pub context: *mut c_void,
    /// Appends to the answer.
    pub write: unsafe extern "C" fn(context: *mut c_void, bytes: Bytes),
}

/// Rows from one input, laid out flat.
#[repr(C)]
#[derive(StableAbi, Clone, Copy)]
pub struct Batch {
    /// `rows` times `width` cells, row by row.
    pub cells: *const Cell,
    /// The contents of values that do not fit in a cell.
    pub arena: Bytes,
    /// The number of rows.
    pub rows: u32,
    /// The number of fields.
    pub width: u32,
    /// Which of the bolt's inputs they came by.
    pub input: u32,
    /// The id of the task that emitted them.
    pub source_task: u32,
}

impl Rows<'_> {
    pub(crate) fn to_abi(self, input: u32, source_task: u32) -> Batch {
        let (rows, width) = (self.len as u32, self.width as u32);
        Batch {
            cells: self.cells.as_ptr(),
            arena: Bytes::new(self.arena),
            rows,
            width,
            input,
            source_task,
        }
    }

    /// # Safety
    /// The batch's memory must outlive the result, and its cells must be well formed or be checked
    /// before any value is read.
    pub(crate) unsafe fn from_abi(batch: &Batch) -> Self {
        let (len, width) = (batch.rows as usize, batch.width as usize);
        // SAFETY: the caller's promise.
        unsafe {
            Self { cells: slice(batch.cells, len * width), arena: batch.arena.get(), width, len }
        }
    }
}

/// In a bolt's origin: the row's fate does not affect the input row's.
pub const UNANCHORED: u32 = 1 << 31;
/// In a spout's origin: the bits that hold the partition, 0 for the task's own.
pub const PARTITION_MASK: u32 = (1 << 28) - 1;
/// In a spout's origin: the host tracks the tuple and retries it where it fails.
pub const TRACKED: u32 = 0;
/// In a spout's origin: as `TRACKED`, and the message id is acked.
pub const WITH_RECEIPT: u32 = 1 << 30;
/// In a spout's origin: the message id is acked or failed, and the spout replays it.
pub const REPLAYED: u32 = 2 << 30;
/// In a spout's origin: nobody waits for the tuple.
pub const UNTRACKED: u32 = 3 << 30;

/// The host's buffers for one output stream. Inside a call there is always room for one more row.
///
/// To emit: write row number `rows`, store `rows + 1` with release order, and call `spill` if that
/// reaches `limit`. The host may read published rows, and lower `limit`, from another thread.
#[repr(C)]
#[derive(StableAbi)]
pub struct Output {
    /// `width` cells for each row.
    pub cells: *mut Cell,
    /// For each row: the input row's number in a bolt, tracking and partition in a spout.
    pub origins: *mut u32,
    /// For each row of a spout: its message id, if its origin calls for one.
    pub ids: *mut u64,
    /// The contents of long values.
    pub arena: *mut u8,
    /// The arena's bytes in use. Stored with release order, after the bytes.
    pub arena_len: AtomicU32,
    /// How far `arena_len` may go without `grow`.
    pub arena_capacity: u32,
    /// The rows published.
    pub rows: AtomicU32,
    /// The row count at which to `spill`.
    pub limit: AtomicU32,
    /// The number of fields.
    pub width: u32,
}

/// The memory that the host shares with one instance.
#[repr(C)]
#[derive(StableAbi)]
pub struct Task {
    /// The plugin's own.
    pub instance: *mut c_void,
    /// The host's own.
    pub port: *const c_void,
    /// One for each declared stream, in order.
    pub outputs: *mut Output,
    /// The number of outputs.
    pub output_count: u32,
    /// The input row being executed.
    pub cursor: AtomicU32,
    /// Not 0 when the host wants the current call back.
    pub should_return: AtomicU32,
    /// Set by `execute` if the row that it reports had already changed managed state.
    pub wrote_state: u32,
    /// The time when the call began, in microseconds since 1970.
    pub now: i64,
    /// The transaction that the call belongs to.
    pub transaction: u64,
    /// How often that transaction was tried before.
    pub attempt: u32,
}

/// One tuple for `emit`.
#[repr(C)]
#[derive(StableAbi)]
pub struct Emission {
    /// The row. Its `input` is the stream to emit on.
    pub row: Batch,
    /// The task to send it to on a direct stream, else 0.
    pub direct_task: u32,
    /// As in [`Output::origins`].
    pub origin: u32,
    /// As in [`Output::ids`].
    pub id: u64,
    /// Held rows that it descends from, in place of `origin`.
    pub anchors: *const u64,
    /// The number of anchors.
    pub anchor_count: usize,
}

/// The spout may have more.
pub const NEXT_READY: u32 = 0;
/// The spout has nothing for `wait` microseconds, or until it wakes the host.
pub const NEXT_IDLE: u32 = 1;
/// The spout has nothing until it wakes the host.
pub const NEXT_ASLEEP: u32 = 2;
/// The spout has emitted all that belongs to this transaction.
pub const NEXT_BATCH_END: u32 = 3;
/// The spout's input is over.
pub const NEXT_DONE: u32 = 4;

/// When to call `next` again.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Default)]
pub struct Next {
    /// One of the `NEXT_` constants.
    pub kind: u32,
    /// For `NEXT_IDLE`, in microseconds.
    pub wait: u64,
}

/// The topology starts or resumes.
pub const EVENT_ACTIVATE: u32 = 1;
/// The topology pauses or stops.
pub const EVENT_DEACTIVATE: u32 = 2;
/// A bolt's tick period has passed.
pub const EVENT_TICK: u32 = 3;
/// The rows executed so far are about to be acked.
pub const EVENT_BEFORE_ACK: u32 = 4;
/// A bolt should release what it holds.
pub const EVENT_FLUSH: u32 = 5;
/// A marker is about to pass the bolt.
pub const EVENT_MARKER: u32 = 6;
/// All of the transaction has reached the bolt, or left the spout.
pub const EVENT_FINISH_BATCH: u32 = 7;
/// Event time is now `number` microseconds since 1970. `flag` is set if the input is quiet.
pub const EVENT_ADVANCE: u32 = 8;
/// No more input will come. `flag` is set if the run can resume.
pub const EVENT_END: u32 = 9;
/// The bolt asked to be called.
pub const EVENT_WOKEN: u32 = 10;
/// All that the spout emitted up to transaction `number` is safely processed.
pub const EVENT_COMMITTED: u32 = 11;

/// Something for `notify`.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Default)]
pub struct Event {
    /// One of the `EVENT_` constants.
    pub kind: u32,
    /// As the kind says.
    pub flag: u32,
    /// As the kind says.
    pub number: i64,
}
