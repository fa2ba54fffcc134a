//! Cuts text into lines, a block at a time.

use std::io::{self, Read};
use std::ops::ControlFlow;

use gale_plugin_api::Prefix;
use memchr::{memchr, memrchr};
use serde::{Deserialize, Serialize};

use crate::find::find_all;

const BLOCK: usize = 128 << 10;
/// How much is checked as UTF-8 in one go. It is little enough to stay in the fastest cache.
const WINDOW: usize = 16 << 10;
/// How much of the text before a cursor its checksum covers.
const CONTEXT: usize = 256;
/// How much of an over-long line is reported.
const EXCERPT: usize = 64 << 10;

/// A place between two lines, which can tell whether a file still holds what was read up to it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub offset: u64,
    checksum: u32,
}

impl Cursor {
    /// Past all that a file will ever hold.
    pub const END: Self = Self { offset: u64::MAX, checksum: 0 };

    fn after(before: &[u8], offset: u64) -> Self {
        Self { offset, checksum: crc32fast::hash(&before[before.len().saturating_sub(CONTEXT)..]) }
    }

    /// Where to start reading, to [resume](Lines::resume) here.
    pub fn context_start(self) -> u64 {
        self.offset.saturating_sub(CONTEXT as u64)
    }
}

pub struct Line<'a> {
    pub text: Prefix<'a>,
    pub fault: Option<Fault>,
    pub offset: u64,
    before: &'a [u8],
}

#[derive(Clone, Copy)]
pub enum Fault {
    /// Bytes that are not text were replaced, the first at this offset.
    BadBytes(u64),
    /// The line has this many bytes, and `text` is only its start.
    TooLong(u64),
}

impl Line<'_> {
    /// The place just before it.
    pub fn cursor(&self) -> Cursor {
        Cursor::after(self.before, self.offset)
    }
}

pub struct Lines {
    input: Box<dyn Read + Send>,
    /// Context up to `start`, whole lines up to `whole`, and part of a line up to `end`.
    buffer: Vec<u8>,
    start: usize,
    whole: usize,
    end: usize,
    /// The offset of the buffer in the text.
    base: u64,
    /// A carriage return alone ends lines only in text that has no line feeds.
    line_end: Option<u8>,
    max_line: usize,
    /// The place and start of an over-long line whose end has not come yet.
    skipping: Option<(Cursor, Vec<u8>)>,
}

impl Lines {
    /// `input` is the text from `offset` on.
    pub fn new(input: Box<dyn Read + Send>, offset: u64, max_line: usize) -> Self {
        let buffer = vec![0; 2 * BLOCK];
        let (start, whole, end, line_end, skipping) = (0, 0, 0, None, None);
        Self { input, buffer, start, whole, end, base: offset, line_end, max_line, skipping }
    }

    /// Moves from the cursor's context to the cursor, unless the text there is not what it was.
    pub fn resume(mut self, cursor: Cursor) -> io::Result<Option<Self>> {
        let context = (cursor.offset - self.base) as usize;
        self.input.read_exact(&mut self.buffer[..context])?;
        (self.start, self.whole, self.end) = (context, context, context);
        self.line_end = self.buffer[..context].contains(&b'\n').then_some(b'\n');
        Ok((self.cursor() == cursor).then_some(self))
    }

    /// The place after the last line handed out.
    pub fn cursor(&self) -> Cursor {
        match &self.skipping {
            Some((cursor, _)) => *cursor,
            None => Cursor::after(&self.buffer[..self.start], self.base + self.start as u64),
        }
    }

    /// Whether it has read anything that it has not handed out.
    pub fn holds_text(&self) -> bool {
        self.start < self.end || self.skipping.is_some()
    }

    /// Reads on, once every whole line is handed out. Returns `false` at the end of the input.
    pub fn fill(&mut self) -> io::Result<bool> {
        if self.end - self.start >= BLOCK.min(self.max_line) && self.try_carriage_returns() {
            return Ok(true);
        }
        // One more byte may be the first half of a line end.
        if self.end - self.start > self.max_line + 1 || self.skipping.is_some() {
            let (cursor, line) = (self.cursor(), &self.buffer[self.start..self.end]);
            self.skipping.get_or_insert_with(|| (cursor, line[..line.len().min(EXCERPT)].into()));
            (self.start, self.whole) = (self.end, self.end);
        }
        self.make_room();
        let fresh = &mut self.buffer[self.end..self.end + BLOCK];
        let read = self.input.read(fresh)?;
        if let Some(last) = memrchr(b'\n', &fresh[..read]) {
            (self.whole, self.line_end) = (self.end + last + 1, Some(b'\n'));
        }
        self.end += read;
        Ok(read > 0)
    }

    /// Takes what is left as a whole line, though it has no line end.
    pub fn finish(&mut self) {
        self.try_carriage_returns();
        if self.skipping.is_some() && self.start == self.end {
            // The line ends with the byte that was skipped last.
            self.start -= 1;
        }
        self.whole = self.end;
    }

    /// Hands out the whole lines, until `each` breaks.
    #[inline(always)]
    pub fn drain(&mut self, mut each: impl FnMut(Line<'_>) -> ControlFlow<()>) -> ControlFlow<()> {
        let line_end = self.line_end.unwrap_or(b'\n');
        while self.start < self.whole {
            let edge = self.whole.min(self.start + WINDOW);
            let edge = memchr(line_end, &self.buffer[edge..self.whole])
                .map_or(self.whole, |at| edge + at + 1);
            let is_plain = self.skipping.is_none() && self.base + self.start as u64 > 0;
            let text = if is_plain { valid_start(&self.buffer[self.start..edge]) } else { "" };
            let mut from = 0;
            for end in find_all(line_end, text.as_bytes()) {
                if end - from > self.max_line {
                    break;
                }
                let (before, offset) = (&self.buffer[..self.start], self.base + self.start as u64);
                let line = Prefix::of(&text[from..], without_returns(&text.as_bytes()[from..end]));
                self.start += end + 1 - from;
                from = end + 1;
                each(Line { text: line, fault: None, offset, before })?;
            }
            if self.start < edge {
                self.unusual_line(line_end, &mut each)?;
            }
        }
        ControlFlow::Continue(())
    }

    /// Hands out a line that is the first, unterminated, over-long or not UTF-8.
    #[cold]
    fn unusual_line(
        &mut self,
        line_end: u8,
        each: &mut dyn FnMut(Line<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let (before, rest) = self.buffer[..self.whole].split_at(self.start);
        let (mut offset, found) = (self.base + self.start as u64, memchr(line_end, rest));
        let mut bytes = &rest[..found.unwrap_or(rest.len())];
        self.start += bytes.len() + usize::from(found.is_some());
        let end = offset + bytes.len() as u64;
        let skipped = self.skipping.take();
        if let Some((cursor, excerpt)) = &skipped {
            (offset, bytes) = (cursor.offset, excerpt);
        }
        let whole = String::from_utf8_lossy(bytes);
        let mut text = whole.trim_end_matches('\r');
        if offset == 0 {
            text = text.trim_start_matches('\u{feff}');
        }
        let fault = if skipped.is_some() || text.len() > self.max_line {
            text = &text[..text.floor_char_boundary(EXCERPT.min(self.max_line))];
            Some(Fault::TooLong(end - offset))
        } else {
            let bad = str::from_utf8(bytes).err();
            bad.map(|error| Fault::BadBytes(offset + error.valid_up_to() as u64))
        };
        if text.is_empty() && found.is_none() && fault.is_none() {
            return ControlFlow::Continue(());
        }
        each(Line { text: Prefix::of(text, text.len()), fault, offset, before })
    }

    fn try_carriage_returns(&mut self) -> bool {
        // The last byte may be the first half of a line end.
        let rest = &self.buffer[self.whole..self.end.saturating_sub(1).max(self.whole)];
        let last = (self.line_end != Some(b'\n')).then(|| memrchr(b'\r', rest)).flatten();
        last.map(|last| (self.whole, self.line_end) = (self.whole + last + 1, Some(b'\r')))
            .is_some()
    }

    fn make_room(&mut self) {
        let spent = self.start.saturating_sub(CONTEXT);
        if spent > 0 {
            self.buffer.copy_within(spent..self.end, 0);
            self.base += spent as u64;
            (self.start, self.whole, self.end) =
                (self.start - spent, self.whole - spent, self.end - spent);
        }
        let needed = (self.end + BLOCK).max(2 * BLOCK);
        self.buffer.resize(needed, 0);
        if self.buffer.capacity() > 4 * needed {
            self.buffer.shrink_to_fit();
        }
    }
}

/// A line's length without the carriage returns at its end.
#[inline(always)]
fn without_returns(line: &[u8]) -> usize {
    line.iter().rposition(|&byte| byte != b'\r').map_or(0, |last| last + 1)
}

/// As much of the bytes as is UTF-8.
#[inline]
fn valid_start(bytes: &[u8]) -> &str {
    simdutf8::compat::from_utf8(bytes)
        .or_else(|error| simdutf8::compat::from_utf8(&bytes[..error.valid_up_to()]))
        .unwrap_or_default()
}
