//! Adds to each tuple the columns of its row in a CSV file.

use std::io::Read;
use std::path::PathBuf;

use encoding_rs::Encoding;
use gale_plugin_api::prelude::*;
use gale_plugin_api::{Emit, Fields, KeyMap, RowBuf, Sink};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::parse;

const MAX_BYTES: u64 = 1 << 30;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// A CSV file with a header, of up to 1 GiB. Each task reads it into memory as it starts.
    path: PathBuf,
    /// The input's field or fields to match, as text, with the columns of the same names. A whole
    /// number matches both `7` and `7.0`.
    by: Key,
    /// The columns to add: a list, which gives text, or a table of `name = "type"` as in `parse`.
    fields: Columns,
    /// What becomes of a tuple that has no row. By default, `null`.
    #[serde(default)]
    missing: Missing,
    /// The file's encoding, such as `"windows-1252"`. By default, UTF-8 or what its BOM says.
    encoding: Option<String>,
    /// The decimal mark, as in `parse`.
    decimal: Option<String>,
    /// How timestamps are spelled, as in `parse`.
    time_format: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a field or a list of fields")]
enum Key {
    One(String),
    Several(Vec<String>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of columns, or a table of their types")]
enum Columns {
    Text(Vec<String>),
    Typed(IndexMap<String, String>),
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Missing {
    /// It goes on, with nulls.
    #[default]
    Null,
    /// It is dropped.
    Drop,
    /// It goes to dead letters.
    Reject,
}

impl Config {
    fn by(&self) -> &[String] {
        match &self.by {
            Key::One(field) => std::slice::from_ref(field),
            Key::Several(fields) => fields,
        }
    }

    /// Each added column's name and type.
    fn added(&self) -> Vec<(&str, &str)> {
        match &self.fields {
            Columns::Text(names) => names.iter().map(|name| (&**name, "text")).collect(),
            Columns::Typed(types) => types.iter().map(|it| (&**it.0, &**it.1)).collect(),
        }
    }

    /// How to read the key's columns and then the added ones.
    fn parser(&self) -> Result<parse::Config> {
        let key = self.by().iter().map(|name| (&**name, "text"));
        let fields: IndexMap<_, _> = key.chain(self.added()).collect();
        if self.by().is_empty() || fields.len() != self.by().len() + self.added().len() {
            return Err(Error::config("by", "it needs a field, and no column may be named twice"));
        }
        let config = json!({
            "format": "csv", "header": true, "fields": fields,
            "decimal": self.decimal, "time_format": self.time_format,
        });
        serde_json::from_value(config).map_err(|error| Error::config("fields", error))
    }

    fn text(&self) -> Result<String> {
        let label = self.encoding.as_deref().unwrap_or("utf-8");
        let encoding = Encoding::for_label(label.as_bytes())
            .ok_or_else(|| Error::fatal(format_args!("there is no encoding {label:?}")))?;
        let (file, mut bytes) = (std::fs::File::open(&self.path)?, Vec::new());
        if file.metadata()?.len() > MAX_BYTES
            || file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES
        {
            return Err(Error::fatal("it is larger than 1 GiB"));
        }
        match encoding.decode(&bytes) {
            (text, _, false) => Ok(text.into_owned()),
            (_, used, true) => Err(Error::fatal(format_args!(
                "it is not {}; set `encoding`, to \"windows-1252\" perhaps",
                used.name()
            ))),
        }
    }
}

/// Values as a CSV file spells them.
struct AsText<I>(I);

impl<'a, I: Iterator<Item = ValueRef<'a>>, F: Fn() -> I> Emit for AsText<F> {
    #[inline]
    fn emit_into(&self, row: &mut impl Sink) {
        self.0().for_each(|value| match value {
            ValueRef::Null => value.emit_into(row),
            ValueRef::Text(text) => text.trim_ascii().emit_into(row),
            ValueRef::Int(int) => itoa::Buffer::new().format(int).emit_into(row),
            other => other.to_string().emit_into(row),
        });
    }
}

/// A whole number as the type that it is not. Data frames save a column of ints with gaps as floats.
fn respelled(value: ValueRef<'_>) -> ValueRef<'_> {
    const EXACT: u64 = 1 << 53;
    match value {
        ValueRef::Int(int) if int.unsigned_abs() < EXACT => ValueRef::Float(int as f64),
        ValueRef::Float(float) if float.fract() == 0.0 && float.abs() < EXACT as f64 => {
            ValueRef::Int(float as i64)
        }
        other => other,
    }
}

pub struct Lookup {
    by: Fields,
    /// The number of each key's row.
    index: KeyMap<usize>,
    rows: RowBuf,
    missing: Missing,
    nulls: Vec<ValueRef<'static>>,
}

impl Lookup {
    fn load(&mut self, config: &Config) -> Result {
        let width = config.by().len();
        parse::read_table(&config.text()?, &config.parser()?, |row| {
            let (key, added) = (|| row.values().take(width), || row.values().skip(width));
            if key().all(|value| value.as_text().is_none_or(|text| text.trim_ascii().is_empty())) {
                return Ok(());
            }
            let number = *self.index.entry_with(AsText(key), || self.rows.len()).1;
            if number == self.rows.len() {
                self.rows.push(added().collect::<Vec<_>>())
            } else if self.rows.rows().row(number).values().eq(added()) {
                Ok(())
            } else {
                let key: Vec<_> = key().map(|value| value.to_string()).collect();
                Err(Error::fatal(format_args!("an earlier row has other values for {key:?}")))
            }
        })
    }
}

impl Bolt for Lookup {
    type Config = Config;

    fn declare(config: &Config, inputs: &Inputs) -> Result<Spec> {
        inputs.require("by", config.by())?;
        let mut fields: Vec<_> = inputs.fields()?.iter().map(String::as_str).collect();
        for (name, _) in config.added() {
            if fields.contains(&name) {
                return Err(Error::config("fields", format_args!("`{name}` is already a field")));
            }
            fields.push(name);
        }
        config.parser()?;
        Ok(Spec::emits(fields).stateless())
    }

    fn prepare(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let nulls = vec![ValueRef::Null; config.added().len()];
        let (by, rows) = (context.fields(config.by())?, RowBuf::new(nulls.len()));
        let mut lookup = Self { by, index: KeyMap::new(), rows, missing: config.missing, nulls };
        let path = config.path.display();
        lookup.load(&config).map_err(|error| Error::fatal(error.context(path)))?;
        Ok(lookup)
    }

    #[inline]
    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output<'_>) -> Result {
        let key = || tuple.select(&self.by).values();
        let found = self.index.get(AsText(key)).copied();
        let found = found.or_else(|| self.index.get(AsText(|| key().map(respelled))).copied());
        match (found, self.missing) {
            (Some(number), _) => out.emit((tuple, self.rows.rows().row(number))),
            (None, Missing::Null) => out.emit((tuple, &self.nulls)),
            (None, Missing::Drop) => {}
            (None, Missing::Reject) => return Err(Error::reject("the table has no row for it")),
        }
        Ok(())
    }
}
