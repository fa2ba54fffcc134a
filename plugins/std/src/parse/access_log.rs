//! The common and combined log formats of nginx and Apache:
//!
//! ```text
//! client ident user [10/Oct/2000:13:55:36 -0700] "GET /a HTTP/1.0" 200 2326 "referer" "agent"
//! ```

use std::time::Duration;

use gale_plugin_api::did_you_mean;
use gale_plugin_api::prelude::*;

use super::record::{Record, Type};
use crate::find::find;

pub const FIELDS: [(&str, Type); 10] = [
    ("client", Type::Text),
    ("user", Type::Text),
    ("time", Type::Timestamp),
    ("method", Type::Text),
    ("path", Type::Text),
    ("protocol", Type::Text),
    ("status", Type::Int),
    ("bytes", Type::Int),
    ("referer", Type::Text),
    ("agent", Type::Text),
];

const TIME: usize = 2;
const TIME_LENGTH: usize = "10/Oct/2000:13:55:36 -0700".len();

pub struct AccessLog {
    /// For each field to emit, its place in [`FIELDS`].
    parts: Vec<usize>,
    /// The last line's time with the clock at midnight, and that time.
    midnight: Option<([u8; TIME_LENGTH], Timestamp)>,
}

impl AccessLog {
    pub fn new(record: &Record) -> Result<Self> {
        let part = |name: &str| {
            FIELDS.iter().position(|field| field.0 == name).ok_or_else(|| {
                let hint = did_you_mean(name, FIELDS.map(|field| field.0));
                let reason = format_args!("an access log has no `{name}`{hint}");
                Error::config(format_args!("fields.{name}"), reason)
            })
        };
        Ok(Self { parts: record.names().map(part).collect::<Result<_>>()?, midnight: None })
    }

    #[inline]
    pub fn read(&mut self, line: &str, record: &mut Record) -> Result {
        let parts = split(line)
            .map_err(|part| Error::reject(format_args!("not an access log line: no {part}")))?;
        for field in 0..self.parts.len() {
            match (self.parts[field], parts[self.parts[field]], record.kind(field)) {
                (_, "" | "-", _) => {}
                (_, text, Type::Text) => record.set_text(field, text, line),
                (TIME, text, Type::Timestamp | Type::Any) if let Some(time) = self.time(text) => {
                    record.set(field, ValueRef::Timestamp(time));
                }
                (_, text, _) => record.convert(field, text, line)?,
            }
        }
        Ok(())
    }

    /// The calendar is consulted once a day, not once a line.
    #[inline(always)]
    fn time(&mut self, text: &str) -> Option<Timestamp> {
        let text: &[u8; TIME_LENGTH] = text.as_bytes().try_into().ok()?;
        let mut seconds = 0;
        for (at, limit) in [(12, 24), (15, 60), (18, 60)] {
            let [tens, ones] = [at, at + 1].map(|at| text[at] ^ b'0');
            let value = u64::from(tens) * 10 + u64::from(ones);
            let fits = text[at - 1] == b':' && ones < 10 && value < limit;
            seconds = fits.then_some(seconds * 60 + value)?;
        }
        let midnight = match &self.midnight {
            Some((day, midnight)) if day[..12] == text[..12] && day[20..] == text[20..] => {
                *midnight
            }
            _ => self.start_day(*text)?,
        };
        Some(midnight + Duration::from_secs(seconds))
    }

    #[cold]
    fn start_day(&mut self, mut day: [u8; TIME_LENGTH]) -> Option<Timestamp> {
        day[12..20].copy_from_slice(b"00:00:00");
        let midnight = jiff::Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", day).ok()?;
        Some(self.midnight.insert((day, Timestamp::from_micros(midnight.as_microsecond()))).1)
    }
}

/// The text of each of [`FIELDS`], or the name of the first part that is wrong.
#[inline(always)]
fn split(line: &str) -> Result<[&str; 10], &'static str> {
    let (client, rest) = word(line.trim_ascii());
    let (ident, rest) = word(rest);
    let bracket = rest.as_bytes().array_windows().position(|pair| pair == b" [").ok_or("[time]")?;
    let (user, rest) = (&rest[..bracket], &rest[bracket + 2..]);
    // A name may have spaces, but not with an ident: then something stands before the client.
    if ident != "-" && user.contains(' ') {
        return Err("client at its start");
    }
    let end = find(b']', rest.as_bytes()).filter(|&end| end > 1).ok_or("[time]")?;
    let time = &rest[..end];
    let (request, rest) = rest[end + 1..].strip_prefix(' ').and_then(quoted).ok_or("request")?;
    let (status, rest) = word(rest);
    let (bytes, rest) = word(rest);
    if status.len() != 3 && status != "-" || bytes.is_empty() {
        return Err("status and size");
    }
    let (referer, agent) = if rest.starts_with('"') {
        let (referer, rest) = quoted(rest).ok_or("end to the referer")?;
        // Servers cut long lines short, and all that matters comes before the agent.
        let agent = rest.strip_prefix('"').unwrap_or_default();
        (referer, &agent[..closing_quote(agent).unwrap_or(agent.len())])
    } else {
        ("", "")
    };
    let [method, path, protocol] = split_request(request);
    // Apache writes a dash for no bytes.
    let bytes = if bytes == "-" { "0" } else { bytes };
    Ok([client, user, time, method, path, protocol, status, bytes, referer, agent])
}

/// What is not an HTTP request at all, such as a TLS greeting, counts as the path.
#[inline(always)]
fn split_request(request: &str) -> [&str; 3] {
    let (method, rest) = word(request);
    if rest.is_empty() || !method.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'-') {
        return ["", request, ""];
    }
    match rest.bytes().rposition(|byte| byte == b' ') {
        Some(space) if rest[space..].starts_with(" HTTP/") => {
            [method, &rest[..space], &rest[space + 1..]]
        }
        _ => [method, rest, ""],
    }
}

/// Up to the next space, and what follows that.
#[inline(always)]
fn word(text: &str) -> (&str, &str) {
    match find(b' ', text.as_bytes()) {
        Some(space) => (&text[..space], &text[space + 1..]),
        None => (text, ""),
    }
}

/// What is inside the quotes that the text starts with, and what follows after a space.
#[inline(always)]
fn quoted(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('"')?;
    let quote = closing_quote(text)?;
    Some((&text[..quote], text[quote + 1..].trim_ascii_start()))
}

/// The first quote that no backslash escapes.
#[inline(always)]
pub fn closing_quote(text: &str) -> Option<usize> {
    let (bytes, mut from) = (text.as_bytes(), 0);
    loop {
        let quote = from + find(b'"', &bytes[from..])?;
        if bytes[..quote].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0 {
            return Some(quote);
        }
        from = quote + 1;
    }
}
