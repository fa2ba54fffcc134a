//! Picks values out of a JSON object in one pass, and builds nothing of the rest.

use foldhash::HashMap;
use gale_plugin_api::prelude::*;
use jiter::{Jiter, JiterError, Peek};

use super::number::whole;
use super::record::{Record, Type, number};

pub struct Json {
    /// Each field's dotted name, and each start of one.
    wanted: HashMap<Box<[u8]>, Wanted>,
    /// The dotted name of the value in hand.
    path: Vec<u8>,
    /// Where the parser unescapes strings.
    tape: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
struct Wanted {
    field: Option<usize>,
    has_wanted_parts: bool,
}

#[cold]
fn malformed(error: JiterError) -> Error {
    Error::reject(format_args!("not JSON: {} at byte {}", error.error_type, error.index))
}

impl Json {
    pub fn new(record: &Record) -> Self {
        let mut wanted = HashMap::<_, Wanted>::default();
        for (field, name) in record.names().enumerate() {
            wanted.entry(name.as_bytes().into()).or_default().field = Some(field);
            for (dot, _) in name.match_indices('.') {
                wanted.entry(name.as_bytes()[..dot].into()).or_default().has_wanted_parts = true;
            }
        }
        Self { wanted, path: Vec::new(), tape: Vec::new() }
    }

    pub fn read(&mut self, line: &str, record: &mut Record) -> Result {
        // Files that were joined with `cat` have byte order marks inside.
        let text = line.trim_start_matches('\u{feff}');
        let tape = std::mem::take(&mut self.tape);
        let mut json = Jiter::with_tape(text.as_bytes(), tape).with_allow_inf_nan();
        let peek = json.peek().map_err(malformed)?;
        if peek != Peek::Object {
            return Err(Error::reject("not a JSON object"));
        }
        self.path.clear();
        self.parts(&mut json, peek, text, line, record)?;
        json.finish().map_err(malformed)?;
        self.tape = json.into_tape();
        Ok(())
    }

    /// Visits the parts of an object or array. `text` is what `json` reads.
    fn parts(
        &mut self,
        json: &mut Jiter<'_>,
        peek: Peek,
        text: &str,
        line: &str,
        record: &mut Record,
    ) -> Result {
        let depth = self.path.len();
        if peek == Peek::Object {
            let mut key = json.known_object().map_err(malformed)?;
            while let Some(name) = key {
                self.path.truncate(depth);
                self.path.extend_from_slice(name.as_bytes());
                let peek = json.peek().map_err(malformed)?;
                self.value(json, peek, text, line, record)?;
                key = json.next_key().map_err(malformed)?;
            }
        } else if peek == Peek::Array {
            let (mut item, mut index) = (json.known_array().map_err(malformed)?, 0_usize);
            while let Some(peek) = item {
                self.path.truncate(depth);
                self.path.extend_from_slice(itoa::Buffer::new().format(index).as_bytes());
                self.value(json, peek, text, line, record)?;
                (item, index) = (json.array_step().map_err(malformed)?, index + 1);
            }
        } else {
            json.known_skip(peek).map_err(malformed)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn value(
        &mut self,
        json: &mut Jiter<'_>,
        peek: Peek,
        text: &str,
        line: &str,
        record: &mut Record,
    ) -> Result {
        let wanted = self.wanted.get(&*self.path).copied().unwrap_or_default();
        if let (Some(field), Peek::String) = (wanted.field, peek) {
            let string = json.known_str().map_err(malformed)?;
            if record.kind(field) != Type::Any {
                return record.convert(field, string, line);
            }
            record.set_text(field, string, line);
            return Ok(());
        }
        let start = json.current_index();
        if wanted.has_wanted_parts {
            self.path.push(b'.');
            self.parts(json, peek, text, line, record)?;
        } else {
            json.known_skip(peek).map_err(malformed)?;
        }
        let source = &text[start..json.current_index()];
        wanted.field.map_or(Ok(()), |field| set(field, peek, source, line, record))
    }
}

/// Sets a field from the source of any value but a string.
#[inline]
fn set(field: usize, peek: Peek, source: &str, line: &str, record: &mut Record) -> Result {
    let is_nested = peek == Peek::Object || peek == Peek::Array;
    let value = match record.kind(field) {
        _ if peek == Peek::Null || peek == Peek::NaN => Ok(ValueRef::Null),
        Type::Any if is_nested => {
            let value = serde_json::from_str::<serde_json::Value>(source);
            record.set_nested(field, value.map_err(Error::reject)?.into());
            return Ok(());
        }
        Type::Int => source.parse().or_else(|_| whole(source)).map(ValueRef::Int),
        Type::Float => source
            .parse()
            .ok()
            .filter(|it: &f64| it.is_finite())
            .map(ValueRef::Float)
            .ok_or("is not a number"),
        Type::Timestamp => record.times.read_number(source).map(ValueRef::Timestamp),
        Type::Any if let Some(value) = number(source) => Ok(value),
        Type::Text | Type::Bool | Type::Any => return record.convert(field, source, line),
    };
    record.set(field, value.map_err(|why| record.unfit(field, source, why))?);
    Ok(())
}
