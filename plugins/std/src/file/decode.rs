//! From the bytes of a file to those of its text, in UTF-8.
//!
//! A source that has nothing more for now says `WouldBlock`, and every layer can go on from there.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::bufread::MultiGzDecoder;

pub type Bytes = Box<dyn BufRead + Send>;

/// How many bytes it takes to recognise gzip or UTF-16.
pub const MAGIC_BYTES: u64 = 2;

/// Unpacks gzip, and says whether it does.
pub fn unpack(raw: impl Read + Send + 'static) -> io::Result<(Bytes, bool)> {
    let mut raw = BufReader::new(raw);
    Ok(if raw.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        (Box::new(BufReader::new(MultiGzDecoder::new(raw))), true)
    } else {
        (Box::new(raw), false)
    })
}

/// The text, and whether it is just the raw bytes.
pub fn text(
    raw: impl Read + Send + 'static,
    encoding: &'static Encoding,
) -> io::Result<(Bytes, bool)> {
    let (mut bytes, packed) = unpack(raw)?;
    let encoding = Encoding::for_bom(bytes.fill_buf()?).map_or(encoding, |found| found.0);
    if encoding == UTF_8 {
        return Ok((bytes, !packed));
    }
    let decoder = Some(encoding.new_decoder_with_bom_removal());
    Ok((Box::new(BufReader::new(Transcoder { bytes, decoder })), false))
}

/// A file's text from an offset in that text. It says `UnexpectedEof` or `WouldBlock` if it is shorter.
pub fn text_from(raw: Raw, offset: u64, encoding: &'static Encoding) -> io::Result<Bytes> {
    let (mut bytes, is_raw) = text(raw.clone(), encoding)?;
    if is_raw {
        return Ok(Box::new(BufReader::new(Raw { position: offset, ..raw })));
    }
    if io::copy(&mut bytes.by_ref().take(offset), &mut io::sink())? < offset {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(bytes)
}

struct Transcoder {
    bytes: Bytes,
    /// `None` after the end.
    decoder: Option<Decoder>,
}

impl Read for Transcoder {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let (input, room) = (self.bytes.fill_buf()?, out.len() - 1);
            let last = input.is_empty();
            let (result, read, mut written) =
                decoder.decode_to_utf8_without_replacement(input, &mut out[..room], last);
            self.bytes.consume(read);
            match result {
                // Never valid in UTF-8, so it is reported as any other bad byte is.
                DecoderResult::Malformed(..) => (out[written], written) = (0xff, written + 1),
                DecoderResult::InputEmpty if last => self.decoder = None,
                _ => {}
            }
            if written > 0 {
                return Ok(written);
            }
        }
        Ok(0)
    }
}

/// A regular file's bytes.
#[derive(Clone)]
pub struct Raw {
    file: Arc<File>,
    position: u64,
    /// For a followed file, the bytes just before `position`.
    recent: Option<Vec<u8>>,
}

/// What a followed file says when it no longer holds what was read from it.
pub const TRUNCATED: io::ErrorKind = io::ErrorKind::StaleNetworkFileHandle;

impl Raw {
    pub fn finished(file: Arc<File>) -> Self {
        Self { file, position: 0, recent: None }
    }

    pub fn followed(file: Arc<File>) -> Self {
        Self { file, position: 0, recent: Some(Vec::new()) }
    }
}

impl Read for Raw {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        const RECENT: usize = 256;
        let read = self.file.read_at(out, self.position)?;
        if let Some(recent) = &mut self.recent {
            if read == 0 {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            // Checked after the read, so that nothing written after a truncation gets through.
            let again = &mut [0; RECENT][..recent.len()];
            let found = self.file.read_at(again, self.position - recent.len() as u64)?;
            if again[..found] != recent[..] {
                return Err(TRUNCATED.into());
            }
            recent.extend_from_slice(&out[read.saturating_sub(RECENT)..read]);
            recent.drain(..recent.len().saturating_sub(RECENT));
        }
        self.position += read as u64;
        Ok(read)
    }
}
