//! Pairs such as `level=warn msg="disk full" retry`.

use foldhash::HashMap;
use gale_plugin_api::prelude::*;
use jiter::Jiter;

use super::access_log::closing_quote;
use super::record::{Record, Type};

pub struct Logfmt {
    fields: HashMap<String, usize>,
    /// Where strings are unescaped.
    tape: Vec<u8>,
}

impl Logfmt {
    pub fn new(record: &Record) -> Self {
        Self { fields: record.names().map(String::from).zip(0..).collect(), tape: Vec::new() }
    }

    pub fn read(&mut self, line: &str, record: &mut Record) -> Result {
        let (mut rest, mut has_pair) = (line.trim_ascii_start(), false);
        while !rest.is_empty() {
            let (key, value);
            (key, rest) = take(rest, |byte| byte == b'=' || byte.is_ascii_whitespace());
            let field = self.fields.get(key).copied();
            if let Some(after) = rest.strip_prefix('=') {
                has_pair = true;
                (value, rest) = match after.strip_prefix('"').map(closing_quote) {
                    Some(Some(quote)) => after.split_at(quote + 2),
                    Some(None) => {
                        return Err(Error::reject(format_args!(
                            "the quote after `{key}=` never closes"
                        )));
                    }
                    None => take(after, |byte| byte.is_ascii_whitespace()),
                };
                field.map_or(Ok(()), |field| self.set(field, value, line, record))?;
            } else if let Some(field) = field.filter(|&field| record.kind(field) == Type::Bool) {
                record.set(field, ValueRef::Bool(true));
            }
            rest = rest.trim_ascii_start();
        }
        if has_pair { Ok(()) } else { Err(Error::reject("not logfmt: it has no key=value")) }
    }

    fn set(&mut self, field: usize, value: &str, line: &str, record: &mut Record) -> Result {
        let Some(quoted) = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
            return record.convert(field, value, line);
        };
        // The escapes are JSON's. A value with others, such as a Windows path, stays as it is.
        let mut json = Jiter::with_tape(value.as_bytes(), std::mem::take(&mut self.tape));
        let outcome = record.convert(field, json.next_str().unwrap_or(quoted), line);
        self.tape = json.into_tape();
        outcome
    }
}

#[inline]
fn take(text: &str, is_end: impl Fn(u8) -> bool) -> (&str, &str) {
    text.split_at(text.bytes().position(is_end).unwrap_or(text.len()))
}
