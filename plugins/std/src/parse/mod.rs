//! Turns text into typed fields.
//!
//! A format finds each field's text and hands it to a [`Record`], which converts and emits it.

mod access_log;
mod csv;
mod json;
mod logfmt;
mod number;
mod pattern;
mod record;
mod time;

use gale_plugin_api::Fields;
use gale_plugin_api::prelude::*;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::source_field::SourceField;
pub use csv::read_table;
use number::Decimal;
use record::{Record, Type};

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The field to parse. By default, the first. Blank text and null are passed over.
    field: Option<String>,
    /// How the text is laid out.
    format: Format,
    /// The fields to emit, each as `name = "type"`. A dotted name reaches into JSON, and a missing
    /// value is null. By default, all that `access_log` gives, or the named groups of `pattern`.
    #[serde(default)]
    fields: IndexMap<String, Type>,
    /// Input fields to emit too, after the parsed ones.
    #[serde(default)]
    keep: Vec<String>,
    /// For `regex`: an expression with a group for each field, as in `(?<level>\w+)`.
    pattern: Option<String>,
    /// For `csv`: the character between cells. By default, whichever of comma, semicolon, tab and
    /// `|` the first row uses.
    separator: Option<char>,
    /// For `csv`: whether a header names the columns. If not, they are `fields`, in order. By default
    /// a header is expected, unless the first row has the numbers or times that `fields` asks for.
    header: Option<bool>,
    /// The decimal mark. It is needed only for a number such as `1,234`, which can be read two ways.
    decimal: Option<Decimal>,
    /// How timestamps are spelled, as in `"%d/%m/%Y %H:%M"`, or `"s"`, `"ms"`, `"us"` or `"ns"` for a
    /// count since 1970. By default, any common spelling that can be read only one way.
    time_format: Option<String>,
    /// The zone of times that name none, such as `"Europe/Paris"`. By default, UTC.
    time_zone: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    /// One JSON object.
    Json,
    /// A row of a table. One task reads them all, since a row depends on the header before it.
    Csv,
    /// Whatever `pattern` matches.
    Regex,
    /// Pairs such as `level=warn msg="disk full"`.
    Logfmt,
    /// The common and combined formats of nginx and Apache. It gives `client`, `user`, `time`,
    /// `method`, `path`, `protocol`, `status`, `bytes`, `referer` and `agent`.
    AccessLog,
}

impl Config {
    /// The fields to parse, whether they are listed or follow from the format.
    fn fields(&self) -> Result<IndexMap<String, Type>> {
        let only_for = [
            ("pattern", self.pattern.is_some(), Format::Regex, "regex"),
            ("separator", self.separator.is_some(), Format::Csv, "csv"),
            ("header", self.header.is_some(), Format::Csv, "csv"),
        ];
        if let Some((option, .., format)) = only_for.iter().find(|it| it.1 && it.2 != self.format) {
            return Err(Error::config(
                option,
                format_args!("it is only for the format `{format}`"),
            ));
        }
        let fields = match self.format {
            _ if !self.fields.is_empty() => self.fields.clone(),
            Format::AccessLog => access_log::FIELDS.map(|(name, kind)| (name.into(), kind)).into(),
            Format::Regex => pattern::named_groups(self)?,
            _ => IndexMap::new(),
        };
        if fields.is_empty() {
            let example = r#"`fields = { user = "text", amount = "float" }`"#;
            return Err(Error::config("format", format_args!("it needs fields, as in {example}")));
        }
        Ok(fields)
    }
}

enum Parser {
    Json(json::Json),
    Csv(Box<csv::Csv>),
    Regex(pattern::Pattern),
    Logfmt(logfmt::Logfmt),
    AccessLog(access_log::AccessLog),
}

impl Parser {
    /// All but `csv`, which keeps state and so needs a context.
    fn stateless(config: &Config, record: &Record) -> Result<Option<Self>> {
        Ok(Some(match config.format {
            Format::Json => Self::Json(json::Json::new(record)),
            Format::Regex => Self::Regex(pattern::Pattern::new(config, record)?),
            Format::Logfmt => Self::Logfmt(logfmt::Logfmt::new(record)),
            Format::AccessLog => Self::AccessLog(access_log::AccessLog::new(record)?),
            Format::Csv => return Ok(None),
        }))
    }
}

pub struct Parse {
    field: SourceField,
    keep: Fields,
    parser: Parser,
    record: Record,
}

impl Bolt for Parse {
    type Config = Config;

    fn declare(config: &Config, inputs: &Inputs) -> Result<Spec> {
        SourceField::find(config.field.as_deref(), inputs)?;
        inputs.require("keep", &config.keep)?;
        let record = Record::new(config)?;
        if let Some(name) = record.names().find(|name| config.keep.iter().any(|kept| kept == name))
        {
            return Err(Error::config("keep", format_args!("`{name}` is also a parsed field")));
        }
        let spec = Spec::emits(record.names().chain(config.keep.iter().map(String::as_str)));
        Ok(match Parser::stateless(config, &record)? {
            Some(_) => spec.stateless(),
            None => csv::declare(config, spec)?,
        })
    }

    fn prepare(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let record = Record::new(&config)?;
        let parser = match Parser::stateless(&config, &record)? {
            Some(parser) => parser,
            None => Parser::Csv(Box::new(csv::Csv::open(&config, &record, context)?)),
        };
        let field = SourceField::find(config.field.as_deref(), &context.inputs)?;
        Ok(Self { field, keep: context.fields(&config.keep)?, parser, record })
    }

    #[inline]
    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output<'_>) -> Result {
        let Some(text) = self.field.text(tuple)? else { return Ok(()) };
        let record = &mut self.record;
        record.clear();
        let found = match &mut self.parser {
            Parser::Csv(csv) => csv.read(tuple, text, record, out)?,
            _ if text.trim_ascii_start().is_empty() => false,
            Parser::Json(json) => json.read(text, record).map(|()| true)?,
            Parser::Regex(pattern) => pattern.read(text, record).map(|()| true)?,
            Parser::Logfmt(logfmt) => logfmt.read(text, record).map(|()| true)?,
            Parser::AccessLog(log) => log.read(text, record).map(|()| true)?,
        };
        if found {
            out.emit((record.values(text), tuple.select(&self.keep)));
        }
        Ok(())
    }

    fn finish_batch(&mut self, _: &mut Output<'_>) -> Result {
        if let Parser::Csv(csv) = &mut self.parser {
            csv.save();
        }
        Ok(())
    }

    fn end(&mut self, end: End, out: &mut Output<'_>) -> Result {
        match &mut self.parser {
            Parser::Csv(csv) if end == End::Finished => csv.finish(&mut self.record, out),
            _ => Ok(()),
        }
    }

    fn state(&mut self) -> Vec<&mut dyn State> {
        match &mut self.parser {
            Parser::Csv(csv) => vec![csv.state()],
            _ => Vec::new(),
        }
    }
}
