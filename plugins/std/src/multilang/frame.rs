//! Where one message ends and the next begins.

use std::io::{self, ErrorKind, Read};

use memchr::memchr;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The most bytes in one message: room for the largest tuple, with its escapes.
pub const MAX_MESSAGE_BYTES: usize = 2 * gale_plugin_api::MAX_TUPLE_BYTES;

const READ_BYTES: usize = 64 << 10;
const QUOTED_BYTES: usize = 200;

/// Appends a message to `out`.
///
/// # Panics
/// If the message is not JSON, as a map with keys that are not text.
pub fn frame(out: &mut Vec<u8>, message: &impl Serialize) {
    serde_json::to_writer(&mut *out, message).expect("a message is JSON");
    out.extend_from_slice(b"\nend\n");
}

/// Cuts a stream of bytes into messages.
#[derive(Default)]
pub struct Frames {
    buffer: Vec<u8>,
    /// Where the next message starts.
    start: usize,
    /// Where its first unfinished line starts.
    line: usize,
    /// Up to here, that line has no end.
    scanned: usize,
    /// The bytes of `buffer` in use.
    filled: usize,
}

impl Frames {
    /// Reads once from `source`. Returns false at its end.
    pub fn fill(&mut self, source: &mut impl Read) -> io::Result<bool> {
        let used = std::mem::take(&mut self.start);
        if used > 0 {
            self.buffer.copy_within(used..self.filled, 0);
            (self.line, self.scanned) = (self.line - used, self.scanned - used);
            self.filled -= used;
        }
        if self.filled > MAX_MESSAGE_BYTES {
            let reason = format!("a message may take at most {} MiB", MAX_MESSAGE_BYTES >> 20);
            return Err(io::Error::new(ErrorKind::InvalidData, reason));
        }
        self.buffer.resize(self.buffer.len().max(self.filled + READ_BYTES), 0);
        match source.read(&mut self.buffer[self.filled..]) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(true),
            read => read.inspect(|count| self.filled += count).map(|count| count > 0),
        }
    }

    /// The next message, if all of it has been read.
    pub fn take<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        while let Some(length) = memchr(b'\n', &self.buffer[self.scanned..self.filled]) {
            let (line_start, line_end) = (self.line, self.scanned + length);
            (self.line, self.scanned) = (line_end + 1, line_end + 1);
            let line = &self.buffer[line_start..line_end];
            if line.trim_ascii_end() == b"end" {
                let text = &self.buffer[self.start..line_start];
                self.start = self.line;
                return serde_json::from_slice(text).map_err(|error| rubbish(text, error));
            }
            // A stray `print` is refused at once: no `end` may ever follow it.
            match line.trim_ascii().first().filter(|_| line_start == self.start) {
                None if line_start == self.start => self.start = self.line,
                None | Some(b'{' | b'[') => {}
                Some(_) => return Err(rubbish(line, "it is not a JSON object")),
            }
        }
        self.scanned = self.filled;
        Ok(None)
    }

    /// Waits for the next message, or returns `None` at the end of `source`.
    pub fn read<T: DeserializeOwned>(&mut self, source: &mut impl Read) -> io::Result<Option<T>> {
        loop {
            if let Some(message) = self.take()? {
                return Ok(Some(message));
            }
            if !self.fill(source)? {
                return Ok(None);
            }
        }
    }
}

fn rubbish(text: &[u8], reason: impl std::fmt::Display) -> io::Error {
    let start = String::from_utf8_lossy(text[..text.len().min(QUOTED_BYTES)].trim_ascii());
    io::Error::new(ErrorKind::InvalidData, format!("{start:?} is no multilang message: {reason}"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn messages_are_the_same_however_the_bytes_arrive() {
        let bytes = b"{\"a\":\n \"end\"}\nend\n\n[1,\n\n2]\r\nend\r\n{\"unfinished\"";
        for size in 1..=bytes.len() {
            let (mut frames, mut messages) = (Frames::default(), Vec::<Value>::new());
            for mut piece in bytes.chunks(size) {
                frames.fill(&mut piece).unwrap();
                messages.extend(std::iter::from_fn(|| frames.take().unwrap()));
            }
            assert_eq!(messages, [json!({"a": "end"}), json!([1, 2])], "in pieces of {size}");
        }
    }

    #[test]
    fn a_stray_line_is_refused_without_waiting_for_an_end() {
        let error = Frames::default().read::<Value>(&mut &b"Loading...\n"[..]).unwrap_err();
        assert!(error.to_string().starts_with("\"Loading...\" is no multilang"), "{error}");
    }

    #[test]
    fn an_endless_message_is_refused() {
        let error = Frames::default().read::<Value>(&mut io::repeat(b'[')).unwrap_err();
        assert_eq!(error.to_string(), "a message may take at most 128 MiB");
    }
}
