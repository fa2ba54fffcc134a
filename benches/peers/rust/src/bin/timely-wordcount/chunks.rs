//! Reads one worker's part of a file, in chunks of whole lines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take};
use std::path::Path;

/// Small enough that a chunk and its words stay in the cache.
const CHUNK_BYTES: u64 = 64 * 1024;

pub struct Chunks {
    part: Take<File>,
    buffer: Vec<u8>,
    /// The length of the chunk last handed out, which is still at the front of `buffer`.
    handed_out: usize,
}

impl Chunks {
    /// Opens part `index` of `parts`. Together the parts hold each line once.
    pub fn open(path: &Path, index: usize, parts: usize) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let length = file.metadata()?.len();
        let boundary = |part: usize| next_line_start(&file, length * part as u64 / parts as u64);
        let (start, end) = (boundary(index)?, boundary(index + 1)?);
        file.seek(SeekFrom::Start(start))?;
        Ok(Self { part: file.take(end - start), buffer: Vec::new(), handed_out: 0 })
    }

    pub fn next_chunk(&mut self) -> io::Result<Option<&str>> {
        self.buffer.drain(..self.handed_out);
        self.handed_out = loop {
            let mut next = self.part.by_ref().take(CHUNK_BYTES);
            if next.read_to_end(&mut self.buffer)? == 0 {
                break self.buffer.len();
            }
            if let Some(line_end) = memchr::memrchr(b'\n', &self.buffer) {
                break line_end + 1;
            }
        };
        let text = simdutf8::basic::from_utf8(&self.buffer[..self.handed_out]);
        Ok(Some(text.map_err(io::Error::other)?).filter(|text| !text.is_empty()))
    }
}

/// The first offset at or after `offset` where a line starts, or the file ends.
fn next_line_start(mut file: &File, offset: u64) -> io::Result<u64> {
    let Some(before) = offset.checked_sub(1) else {
        return Ok(0);
    };
    file.seek(SeekFrom::Start(before))?;
    Ok(before + BufReader::new(file).skip_until(b'\n')? as u64)
}
