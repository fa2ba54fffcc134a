//! The memory that the host shares with one instance: its output buffers and its cursor.
//!
//! The instance appends rows and publishes their count. Any thread may take published rows, under
//! the desk's lock. Buffers are emptied or moved only under that lock, on the instance's thread,
//! while the instance is between rows.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Plugin, Trust};
use crate::abi::{self, Cell};
use crate::declare::StreamSpec;
use crate::{Error, MAX_TUPLE_BYTES, Result, Rows, Spec};

/// How many bytes of long values a stream gathers before it spills.
const ARENA_BYTES: usize = 128 << 10;
/// How many cells a stream gathers before it spills.
const CELLS: usize = 8 << 10;

/// One instance's output buffers.
pub struct Desk {
    own_task: UnsafeCell<abi::Task>,
    /// Where the task is instead, if the host must be able to read it from elsewhere.
    placed_task: Option<&'static UnsafeCell<abi::Task>>,
    outputs: Box<[UnsafeCell<abi::Output>]>,
    buffers: Mutex<Vec<Buffer>>,
    allowance: AtomicUsize,
    claimed: AtomicBool,
    /// The size of a bolt's latest batch, which bounds its origins. A spout's have no bound.
    pub(super) input_rows: AtomicUsize,
    pub(super) streams: Vec<StreamSpec>,
    pub(super) trust: Trust,
}

// SAFETY: other threads touch only the atomic fields and, under the lock, published rows.
unsafe impl Send for Desk {}
// SAFETY: as above.
unsafe impl Sync for Desk {}

/// The memory behind one output. The instance writes to it through the output's pointers.
#[derive(Default)]
struct Buffer {
    cells: Column<Cell>,
    origins: Column<u32>,
    ids: Column<u64>,
    arena: Column<u8>,
    /// The rows that the host has taken.
    taken: usize,
}

/// Zeroed memory, so that what a careless plugin leaves unwritten is still safe to read.
#[derive(Default)]
struct Column<T>(Vec<MaybeUninit<T>>);

impl<T: Copy> Column<T> {
    fn reserve(&mut self, len: usize) -> *mut T {
        if self.0.len() < len {
            self.0.resize(len.next_power_of_two(), MaybeUninit::zeroed());
        }
        self.0.as_mut_ptr().cast()
    }

    fn put(&mut self, at: usize, items: &[T]) -> &mut [T] {
        self.reserve(at + items.len());
        self.0[at..at + items.len()].write_copy_of_slice(items)
    }

    /// # Safety
    /// Nobody may write to the first `len` items while the result lives.
    unsafe fn published(&self, len: usize) -> Option<&[T]> {
        // SAFETY: the caller's promise; every `T` here is valid with any bits.
        (len <= self.0.len()).then(|| unsafe { abi::slice(self.0.as_ptr().cast(), len) })
    }
}

/// Rows that an instance emitted on one stream.
#[derive(Clone, Copy)]
pub struct Emitted<'a> {
    /// The stream's index.
    pub stream: usize,
    /// The rows.
    pub rows: Rows<'a>,
    /// For each, as in [`abi::Output::origins`].
    pub origins: &'a [u32],
    /// For each, as in [`abi::Output::ids`].
    pub ids: &'a [u64],
}

impl Emitted<'_> {
    /// Some of the rows.
    #[must_use]
    pub fn slice(self, range: std::ops::Range<usize>) -> Self {
        let (origins, ids) = (&self.origins[range.clone()], &self.ids[range.clone()]);
        Self { stream: self.stream, rows: self.rows.slice(range), origins, ids }
    }
}

impl Desk {
    /// The desk for one instance of a component with this spec.
    pub fn new(plugin: Plugin, spec: &Spec) -> Self {
        use std::ptr::null_mut;
        let output = |stream: &StreamSpec| abi::Output {
            cells: null_mut(),
            origins: null_mut(),
            ids: null_mut(),
            arena: null_mut(),
            arena_len: 0.into(),
            arena_capacity: 0,
            rows: 0.into(),
            limit: 0.into(),
            width: stream.fields.len() as u32,
        };
        let task = abi::Task {
            instance: null_mut(),
            port: null_mut(),
            outputs: null_mut(),
            output_count: spec.streams.len() as u32,
            cursor: 0.into(),
            should_return: 0.into(),
            wrote_state: 0,
            now: 0,
            transaction: 0,
            attempt: 0,
        };
        Self {
            own_task: task.into(),
            placed_task: None,
            outputs: spec.streams.iter().map(|stream| output(stream).into()).collect(),
            buffers: Mutex::new(spec.streams.iter().map(|_| Buffer::default()).collect()),
            allowance: usize::MAX.into(),
            claimed: false.into(),
            input_rows: usize::MAX.into(),
            streams: spec.streams.clone(),
            trust: plugin.trust,
        }
    }

    /// Moves its [`abi::Task`] to this memory, which may outlive the process.
    ///
    /// # Panics
    /// If the memory is too small or is not aligned.
    #[must_use]
    pub fn placed_in(mut self, memory: &'static mut [u8]) -> Self {
        let place = memory.as_mut_ptr().cast::<UnsafeCell<abi::Task>>();
        assert!(
            place.is_aligned() && memory.len() >= size_of::<abi::Task>(),
            "the task does not fit"
        );
        // SAFETY: the memory fits and is ours for good, and a task is plain data.
        self.placed_task = Some(unsafe {
            place.write(self.task().read().into());
            &*place
        });
        self
    }

    pub(super) fn task(&self) -> *mut abi::Task {
        self.placed_task.unwrap_or(&self.own_task).get()
    }

    /// What [`Self::allow`] last set.
    pub fn allowance(&self) -> usize {
        self.allowance.load(Ordering::Relaxed)
    }

    /// How many rows each stream may gather before it spills, from the next call or spill on.
    pub fn allow(&self, rows: usize) {
        self.allowance.store(rows, Ordering::Relaxed);
    }

    /// Asks the instance to return from its current call.
    pub fn ask_to_return(&self) {
        // SAFETY: an atomic field.
        unsafe { (*self.task()).should_return.store(1, Ordering::Relaxed) };
    }

    /// Makes the instance spill at its next emit.
    pub fn ask_to_spill(&self) {
        for output in &self.outputs {
            // SAFETY: an atomic field.
            unsafe { (*output.get()).limit.store(0, Ordering::SeqCst) };
        }
    }

    /// The input row being executed.
    pub fn cursor(&self) -> usize {
        // SAFETY: an atomic field.
        unsafe { (*self.task()).cursor.load(Ordering::Acquire) as usize }
    }

    /// Sets the cursor. Only between calls.
    pub fn start_at(&self, row: usize) {
        // SAFETY: an atomic field.
        unsafe { (*self.task()).cursor.store(row as u32, Ordering::Release) };
    }

    /// The memory that the rows on the desk take.
    pub fn backlog(&self) -> usize {
        let size = |(output, stream): (&UnsafeCell<abi::Output>, &StreamSpec)| {
            // SAFETY: atomic fields.
            let (rows, arena) = unsafe { (&(*output.get()).rows, &(*output.get()).arena_len) };
            let row_size = size_of::<Cell>() * stream.fields.len().max(1);
            rows.load(Ordering::Relaxed) as usize * row_size
                + arena.load(Ordering::Relaxed) as usize
        };
        self.outputs.iter().zip(&self.streams).map(size).sum()
    }

    /// Shows `take` each stream's published rows that are not taken yet. It returns how many of them,
    /// from the front, it took.
    pub fn take(&self, mut take: impl FnMut(Emitted<'_>) -> Result<usize>) -> Result {
        for (stream, (buffer, output)) in self.lock().iter_mut().zip(&self.outputs).enumerate() {
            // SAFETY: atomic fields. Loading the count first means the arena covers those rows.
            let (len, arena_len) = unsafe {
                let len = (*output.get()).rows.load(Ordering::Acquire) as usize;
                (len, (*output.get()).arena_len.load(Ordering::Acquire) as usize)
            };
            if len == buffer.taken {
                continue;
            }
            let width = self.streams[stream].fields.len();
            // SAFETY: the instance never writes to what it has published.
            let published = || unsafe {
                let (cells, arena) =
                    (buffer.cells.published(len * width)?, buffer.arena.published(arena_len)?);
                let (origins, ids) = (buffer.origins.published(len)?, buffer.ids.published(len)?);
                let all = Emitted { stream, rows: Rows { cells, arena, width, len }, origins, ids };
                (buffer.taken < len).then(|| all.slice(buffer.taken..len))
            };
            let emitted = published()
                .ok_or_else(|| Error::fatal("malformed batch: it does not fit its buffer"))?;
            if self.trust == Trust::Foreign {
                self.check(emitted)?;
            }
            buffer.taken += take(emitted)?.min(emitted.rows.len());
        }
        Ok(())
    }

    /// Checks that these rows have the fields of a declared stream.
    fn check_shape(&self, stream: usize, rows: Rows<'_>) -> Result {
        match self.streams.get(stream) {
            None => Err(Error::fatal(format_args!("stream number {stream} is not declared"))),
            Some(spec) if spec.fields.len() != rows.width => Err(spec.wrong_arity(rows.width)),
            Some(_) => Ok(()),
        }
    }

    /// Checks that this is one tuple for a declared stream.
    pub fn check_emission(&self, stream: usize, row: Rows<'_>) -> Result {
        self.check_shape(stream, row)?;
        if row.len == 1 {
            Ok(())
        } else {
            Err(Error::fatal("malformed batch: an emit holds one row"))
        }
    }

    /// Publishes rows for an instance that is in another process.
    ///
    /// # Panics
    /// If the desk has an instance of its own.
    pub fn put(&self, emitted: Emitted<'_>) -> Result {
        self.check_shape(emitted.stream, emitted.rows)?;
        let (mut buffers, Rows { cells, arena, width, len }) = (self.lock(), emitted.rows);
        assert!(!self.claimed.load(Ordering::Relaxed), "the desk has an instance");
        let (buffer, output) = (&mut buffers[emitted.stream], self.outputs[emitted.stream].get());
        // SAFETY: atomic fields.
        let (rows, arena_len) = unsafe { (&(*output).rows, &(*output).arena_len) };
        let (mut start, mut base) =
            (rows.load(Ordering::Relaxed) as usize, arena_len.load(Ordering::Relaxed));
        if start == buffer.taken {
            (start, base, buffer.taken) = (0, 0, 0);
        }
        let end = u32::try_from(base as usize + arena.len())?;
        let copies = buffer.cells.put(start * width, cells);
        if base > 0 {
            copies.iter_mut().for_each(|cell| *cell = cell.moved_by(base));
        }
        buffer.origins.put(start, emitted.origins);
        buffer.ids.put(start, emitted.ids);
        buffer.arena.put(base as usize, arena);
        arena_len.store(end, Ordering::Release);
        rows.store((start + len) as u32, Ordering::Release);
        Ok(())
    }

    fn check(&self, emitted: Emitted<'_>) -> Result {
        let highest = emitted.origins.iter().fold(0, |most, row| most.max(row & !abi::UNANCHORED));
        if highest as usize >= self.input_rows.load(Ordering::Relaxed) {
            return Err(Error::fatal(format_args!("malformed batch: no input row {highest}")));
        }
        emitted.rows.check()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Buffer>> {
        self.buffers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Empties the buffers whose rows are all taken, and makes room for the allowance in each.
    ///
    /// # Safety
    /// Only on the instance's thread, between its calls or inside `spill`.
    pub(super) unsafe fn make_room(&self) {
        let allowance = self.allowance.load(Ordering::Relaxed);
        for ((buffer, output), stream) in
            self.lock().iter_mut().zip(&self.outputs).zip(&self.streams)
        {
            let (output, width) = (output.get(), stream.fields.len());
            // SAFETY: the instance is not using the output, and other threads use only its atomics.
            unsafe {
                if (*output).rows.load(Ordering::Relaxed) as usize == buffer.taken {
                    buffer.taken = 0;
                    (*output).rows.store(0, Ordering::Relaxed);
                    (*output).arena_len.store(0, Ordering::Relaxed);
                }
                // A count beyond the buffer is reported by `take`; it must not size the buffer.
                let rows =
                    ((*output).rows.load(Ordering::Relaxed) as usize).min(buffer.origins.0.len());
                let most = (CELLS / width.max(1)).max(1);
                let limit = rows + allowance.max(rows).clamp(1, most);
                (*output).cells = buffer.cells.reserve(limit * width);
                (*output).origins = buffer.origins.reserve(limit);
                (*output).ids = buffer.ids.reserve(limit);
                (*output).limit.store(limit as u32, Ordering::Relaxed);
                let arena_len = (*output).arena_len.load(Ordering::Relaxed) as usize;
                (*output).arena_capacity = buffer.arena.0.len().min(arena_len + ARENA_BYTES) as u32;
            }
        }
    }

    /// Makes room in a stream's arena. Past its usual size, the row being written ends in a spill.
    ///
    /// # Safety
    /// Only on the instance's thread, inside `grow`.
    pub(super) unsafe fn grow(&self, stream: usize, bytes: usize) -> bool {
        let mut buffers = self.lock();
        let Some((buffer, output)) = buffers.get_mut(stream).zip(self.outputs.get(stream)) else {
            return false;
        };
        let output = output.get();
        // SAFETY: as in `make_room`.
        unsafe {
            let needed = bytes.saturating_add((*output).arena_len.load(Ordering::Relaxed) as usize);
            if bytes > MAX_TUPLE_BYTES || needed > 4 * MAX_TUPLE_BYTES {
                return false;
            }
            (*output).arena = buffer.arena.reserve(needed);
            (*output).arena_capacity = buffer.arena.0.len() as u32;
            if needed > ARENA_BYTES {
                (*output).limit.store(0, Ordering::Relaxed);
            }
        }
        true
    }

    /// True only the first time.
    pub(super) fn claim(&self) -> bool {
        let _buffers = self.lock();
        !self.claimed.swap(true, Ordering::Relaxed)
    }

    pub(super) fn outputs(&self) -> *mut abi::Output {
        UnsafeCell::raw_get(self.outputs.as_ptr())
    }
}
