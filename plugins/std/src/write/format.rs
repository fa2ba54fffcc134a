//! From a tuple's values to a line.

use std::io::Write;

use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Config;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// A JSON object with the fields' names. This is the default.
    #[default]
    Jsonl,
    /// Values between tabs, with no header. A tab, line end or backslash in a value is written as
    /// `\t`, `\n`, `\r` or `\\`.
    Tsv,
    /// Values between commas, quoted as in RFC 4180, below a header.
    Csv,
    /// Values as they are, between spaces.
    Text,
}

pub struct Formatter {
    format: Format,
    escape_formulas: bool,
    /// For each input, what goes before each of its values.
    prefixes: Vec<Vec<String>>,
}

const IN_MEMORY: &str = "writing to memory cannot fail";

impl Formatter {
    pub fn new(config: &Config, inputs: &Inputs) -> Result<Self> {
        let format = config.format;
        if format == Format::Csv {
            inputs.fields().map_err(|error| Error::config("format", error))?;
        }
        let prefix = |(position, name): (usize, &String)| {
            let separator = match format {
                _ if position == 0 => "",
                Format::Jsonl | Format::Csv => ",",
                Format::Tsv => "\t",
                Format::Text => " ",
            };
            match format {
                Format::Jsonl => format!("{separator}{}:", serde_json::json!(name)),
                _ => separator.to_owned(),
            }
        };
        let prefixes =
            inputs.iter().map(|input| input.fields.iter().enumerate().map(prefix).collect());
        let escape_formulas = config.escape_formulas.unwrap_or(true);
        Ok(Self { format, escape_formulas, prefixes: prefixes.collect() })
    }

    /// The line that the output starts with, or nothing.
    pub fn header(&self, inputs: &Inputs) -> Result<Vec<u8>> {
        let mut header = Vec::new();
        if self.format == Format::Csv {
            self.line(0, inputs.fields()?.iter().map(|name| ValueRef::Text(name)), &mut header);
        }
        Ok(header)
    }

    #[inline]
    pub fn line<'a>(
        &self,
        input: usize,
        values: impl Iterator<Item = ValueRef<'a>>,
        out: &mut Vec<u8>,
    ) {
        let start = out.len();
        if self.format == Format::Jsonl {
            out.push(b'{');
        }
        for (prefix, value) in self.prefixes[input].iter().zip(values) {
            out.extend_from_slice(prefix.as_bytes());
            self.value(value, out);
        }
        match self.format {
            Format::Jsonl => out.push(b'}'),
            // Readers skip an empty line.
            Format::Csv if out.len() == start => out.extend_from_slice(b"\"\""),
            _ => {}
        }
        out.push(b'\n');
    }

    #[inline]
    fn value(&self, value: ValueRef<'_>, out: &mut Vec<u8>) {
        match value {
            ValueRef::Int(int) => out.extend_from_slice(itoa::Buffer::new().format(int).as_bytes()),
            ValueRef::Text(text) => self.text(text, out),
            _ if self.format == Format::Jsonl => {
                serde_json::to_writer(out, &value).expect(IN_MEMORY)
            }
            ValueRef::Bytes(_) | ValueRef::List(_) | ValueRef::Map(_) => {
                self.text(&value.to_string(), out);
            }
            _ => write!(out, "{value}").expect(IN_MEMORY),
        }
    }

    #[inline]
    fn text(&self, text: &str, out: &mut Vec<u8>) {
        match self.format {
            Format::Jsonl if has(text, |byte| byte < b' ' || byte == b'"' || byte == b'\\') => {
                serde_json::to_writer(out, text).expect(IN_MEMORY);
            }
            Format::Jsonl => {
                out.push(b'"');
                out.extend_from_slice(text.as_bytes());
                out.push(b'"');
            }
            Format::Tsv if has(text, |byte| byte < b' ' || byte == b'\\') => escape_tsv(text, out),
            Format::Tsv | Format::Text => out.extend_from_slice(text.as_bytes()),
            Format::Csv => quote_csv(text, self.escape_formulas && is_formula(text), out),
        }
    }
}

/// Unlike `any` it never stops early, which lets the compiler use SIMD.
#[inline(always)]
fn has(text: &str, special: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(false, |found, byte| found | special(byte))
}

fn escape_tsv(text: &str, out: &mut Vec<u8>) {
    for byte in text.bytes() {
        match byte {
            b'\t' => out.extend_from_slice(br"\t"),
            b'\n' => out.extend_from_slice(br"\n"),
            b'\r' => out.extend_from_slice(br"\r"),
            b'\\' => out.extend_from_slice(br"\\"),
            _ => out.push(byte),
        }
    }
}

/// A signed number, and the lone dash of many logs, do no harm.
fn is_formula(text: &str) -> bool {
    let starts =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    starts && text != "-" && !text.parse().is_ok_and(f64::is_finite)
}

/// Semicolons and tabs are quoted too, since spreadsheets in many countries split at them.
fn quote_csv(text: &str, as_text: bool, out: &mut Vec<u8>) {
    if !as_text && !has(text, |byte| byte < b' ' || byte == b'"' || byte == b',' || byte == b';') {
        return out.extend_from_slice(text.as_bytes());
    }
    out.extend_from_slice(if as_text { b"\"'" } else { b"\"" });
    for part in text.split_inclusive('"') {
        out.extend_from_slice(part.as_bytes());
        if part.ends_with('"') {
            out.push(b'"');
        }
    }
    out.push(b'"');
}
