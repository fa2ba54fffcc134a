//! Writes rows straight into the host's output buffers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::Link;
use super::table::host;
use crate::abi::{self, Cell, cell};
use crate::data::{Long, ShortText};
use crate::declare::DEFAULT_STREAM;
use crate::{Emit, Error, MAX_TUPLE_BYTES, Rows, Sink, Timestamp, Transaction, Words};

/// The task's outputs for the length of one call. Its raw pointers keep it on the call's thread.
pub(crate) struct Writer<'a> {
    task: *mut abi::Task,
    outputs: *mut abi::Output,
    output_count: u32,
    /// Past the last stream if there is no default one.
    pub default_stream: u32,
    pub link: &'a Arc<Link>,
    /// Memory that emitted text is likely to lie in, and which can be read past that text's end.
    source: &'a [u8],
    /// The same, for text that was short in the input.
    source_cells: &'a [u8],
}

impl<'a> Writer<'a> {
    /// # Safety
    /// `task` must be that of the current call, which must outlast `'a`, and have no other writer.
    pub(super) unsafe fn new(
        task: *mut abi::Task,
        link: &'a Arc<Link>,
        default_stream: u32,
    ) -> Self {
        // SAFETY: the caller's promise.
        let (outputs, output_count) = unsafe { ((*task).outputs, (*task).output_count) };
        Self { task, outputs, output_count, default_stream, link, source: &[], source_cells: &[] }
    }

    pub(super) fn copying_from(self, input: Rows<'a>) -> Self {
        // SAFETY: cells are initialised bytes with no padding.
        let source_cells =
            unsafe { abi::slice(input.cells.as_ptr().cast(), size_of_val(input.cells)) };
        Self { source: input.arena, source_cells, ..self }
    }

    #[inline(always)]
    pub fn cursor(&self) -> &'a AtomicU32 {
        // SAFETY: the task is valid for `'a`.
        unsafe { &(*self.task).cursor }
    }

    #[inline(always)]
    pub fn return_flag(&self) -> &'a AtomicU32 {
        // SAFETY: the task is valid for `'a`.
        unsafe { &(*self.task).should_return }
    }

    #[inline(always)]
    pub fn should_return(&self) -> bool {
        self.return_flag().load(Ordering::Relaxed) != 0
    }

    #[inline]
    pub fn now(&self) -> Timestamp {
        self.link.now()
    }

    pub fn transaction(&self) -> Transaction {
        // SAFETY: the task is valid, and the host changes these only between calls.
        let (id, attempt) = unsafe { ((*self.task).transaction, (*self.task).attempt) };
        Transaction { run: self.link.info.run_id, id, attempt }
    }

    pub fn hold(&mut self) -> u64 {
        // SAFETY: this is the call's thread.
        unsafe { (host().hold)(self.task) }
    }

    #[inline(always)]
    pub fn write(&mut self, stream: u32, origin: u32, id: Option<u64>, values: impl Emit) {
        let output = self.output(stream);
        // SAFETY: the stream exists, the host leaves room for row number `rows` in every column, and
        // it moves the buffers only inside `spill`.
        unsafe {
            let (index, width) = ((*output).rows.load(Ordering::Relaxed), (*output).width);
            let cells = (*output).cells.add(index as usize * width as usize);
            let mut row = RowSink {
                task: self.task,
                stream,
                output,
                cells,
                width,
                filled: 0,
                long_bytes: 0,
                source: self.source,
            };
            values.emit_into(&mut row);
            if row.filled != width {
                wrong_arity(self.link, stream, row.filled);
            }
            (*output).origins.add(index as usize).write(origin);
            if let Some(id) = id {
                (*output).ids.add(index as usize).write(id);
            }
            (*output).rows.store(index + 1, Ordering::Release);
            if index + 1 >= (*output).limit.load(Ordering::Relaxed) {
                std::hint::cold_path();
                (host().spill)(self.task);
            }
        }
    }

    /// As [`Self::write`] for each word, with the output's fields in registers while they are short.
    #[inline(always)]
    pub fn write_words(&mut self, stream: u32, origin: u32, text: &str) {
        let padded =
            from_start_of(text, self.source).or_else(|| from_start_of(text, self.source_cells));
        let padded = padded.filter(|it| it.len() >= text.len()).unwrap_or(text.as_bytes());
        let mut words = Words::new(text, padded);
        while self.write_short_words(stream, origin, &mut words)
            && let Some(word) = words.next()
        {
            self.write_apart(stream, origin, word);
        }
    }

    /// Stops before the row that calls for a spill. Returns whether any word may be left.
    #[inline(always)]
    fn write_short_words(&mut self, stream: u32, origin: u32, words: &mut Words<'_>) -> bool {
        let output = self.output(stream);
        // SAFETY: as in `write`, for rows that are below the limit and have one cell.
        unsafe {
            let (cells, origins) = ((*output).cells, (*output).origins);
            let limit =
                if (*output).width == 1 { (*output).limit.load(Ordering::Relaxed) } else { 0 };
            let (mut index, last) =
                ((*output).rows.load(Ordering::Relaxed) as usize, limit.saturating_sub(1));
            let is_cut_short = words.give_short(|cell| {
                let fits = index < last as usize;
                if fits {
                    cells.add(index).write(cell);
                    origins.add(index).write(origin);
                    index += 1;
                }
                fits
            });
            (*output).rows.store(index as u32, Ordering::Release);
            is_cut_short
        }
    }

    #[inline(never)]
    fn write_apart(&mut self, stream: u32, origin: u32, text: &str) {
        self.write(stream, origin, None, text);
    }

    #[inline(always)]
    fn output(&self, stream: u32) -> *mut abi::Output {
        if stream >= self.output_count {
            undeclared(self.link);
        }
        self.outputs.wrapping_add(stream as usize)
    }
}

/// The rest of `source` from where `text` starts, if that is in it.
#[inline(always)]
fn from_start_of<'a>(text: &str, source: &'a [u8]) -> Option<&'a [u8]> {
    source.get(text.as_ptr().addr().wrapping_sub(source.as_ptr().addr())..)
}

/// The 16 bytes of `source` from where `text` starts, if they are in it.
#[inline(always)]
fn window<'a>(source: &'a [u8], text: &str) -> Option<&'a [u8; 16]> {
    let at = text.as_ptr().addr().wrapping_sub(source.as_ptr().addr());
    // SAFETY: 15 more bytes follow the one at `at`.
    (at < source.len().saturating_sub(15)).then(|| unsafe { &*source.as_ptr().add(at).cast() })
}

#[cold]
fn undeclared(link: &Link) -> ! {
    link.stream(DEFAULT_STREAM)
        .err()
        .unwrap_or_else(|| Error::fatal("the stream is another component's"))
        .raise()
}

#[cold]
fn wrong_arity(link: &Link, stream: u32, emitted: u32) -> ! {
    link.info.spec.streams[stream as usize].wrong_arity(emitted as usize).raise()
}

/// One unpublished row.
struct RowSink<'a> {
    task: *mut abi::Task,
    stream: u32,
    output: *mut abi::Output,
    cells: *mut Cell,
    width: u32,
    filled: u32,
    long_bytes: usize,
    source: &'a [u8],
}

impl RowSink<'_> {
    /// Writes the next cell, as two words or as one vector: whichever the processor has it in.
    #[inline(always)]
    fn put<T>(&mut self, cell: T) {
        const { assert!(size_of::<T>() == size_of::<Cell>()) };
        if self.filled < self.width {
            // SAFETY: the row has `width` cells.
            unsafe { self.cells.add(self.filled as usize).cast::<T>().write_unaligned(cell) };
        }
        self.filled += 1;
    }
}

impl Sink for RowSink<'_> {
    #[inline(always)]
    fn cell(&mut self, cell: Cell) {
        self.put(cell);
    }

    #[inline(always)]
    fn long(&mut self, Long(tag, contents): Long<'_>) {
        self.long_bytes += contents.len();
        // SAFETY: the pointers are those of the current call.
        let offset =
            unsafe { append(self.task, self.stream, self.output, contents, self.long_bytes) };
        self.cell(Cell::long(tag, offset, contents.len() as u32));
    }

    #[inline(always)]
    fn short_text(&mut self, ShortText(text): ShortText<'_>) {
        self.put(match window(self.source, text) {
            Some(window) => Cell::masked(cell::TAG_INLINE_TEXT, window, text.len()).vector(),
            None => {
                std::hint::cold_path();
                Cell::inline(cell::TAG_INLINE_TEXT, text.as_bytes()).vector()
            }
        });
    }
}

/// Copies a long value into the arena, and returns its offset.
///
/// # Safety
/// `output` must be the task's for this stream, inside a call.
#[inline]
unsafe fn append(
    task: *mut abi::Task,
    stream: u32,
    output: *mut abi::Output,
    contents: &[u8],
    row_bytes: usize,
) -> u32 {
    // SAFETY: the caller's promise. After the check, or `grow`, the arena has room for the contents.
    unsafe {
        let offset = (*output).arena_len.load(Ordering::Relaxed);
        let end = offset as usize + contents.len();
        let full = end > (*output).arena_capacity as usize;
        if row_bytes > MAX_TUPLE_BYTES
            || full && (host().grow)(task, stream, contents.len()) != abi::OK
        {
            crate::data::too_large().raise();
        }
        (*output)
            .arena
            .add(offset as usize)
            .copy_from_nonoverlapping(contents.as_ptr(), contents.len());
        (*output).arena_len.store(end as u32, Ordering::Release);
        offset
    }
}
