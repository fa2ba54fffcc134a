//! A TOML file as a tree whose values know where they were written.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::{Number, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Source;
use super::problems::{MAX_PROBLEMS, Report};
use super::variables::{self, Expanded, Variables};

const MAX_FILE_BYTES: u64 = 4 << 20;

/// A value and its place in the file.
#[derive(Debug, Clone)]
pub(super) struct Node {
    pub data: Data,
    pub span: Range<usize>,
    /// The place of its key, or its own if it has none.
    pub key_span: Range<usize>,
}

#[derive(Debug, Clone)]
pub(super) enum Data {
    Text(Expanded),
    /// A number or a bool.
    Scalar(Value),
    List(Vec<Node>),
    Table(IndexMap<String, Node>),
    /// Something wrong that has been reported.
    Broken,
}

/// Reads the file and replaces its variables. There is no tree if it is not TOML.
pub(super) fn read(source: &Source, report: &mut Report) -> Option<Node> {
    let text = source.text.clone().map_or_else(|| read_text(&source.path), Ok);
    let text = text.map_err(|error| report.general(error)).ok()?;
    report.text.clone_from(&text);
    let (table, errors) = DeTable::parse_recoverable(&text);
    if !errors.is_empty() {
        report_syntax(&text, errors, report);
        return None;
    }
    for (name, _) in &source.sets {
        if !["}", ":-"].iter().any(|end| text.contains(&format!("${{{name}{end}"))) {
            log::warn!("--set {name} has no effect: {} has no ${{{name}}}", source.path.display());
        }
    }
    let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
    Some(Node::new(root, &Variables::new(source), report))
}

/// After the first slip the parser can only guess what was meant, so a later one counts only if its
/// line has the same fault when it is read alone.
fn report_syntax(text: &str, mut errors: Vec<toml::de::Error>, report: &mut Report) {
    let start = |error: &toml::de::Error| error.span().map_or(0, |span| span.start);
    errors.sort_by_key(start);
    let mut checked_to = None;
    for error in errors.iter().take(MAX_PROBLEMS) {
        let at = text.floor_char_boundary(start(error));
        let line_start = text[..at].rfind('\n').map_or(0, |end| end + 1);
        let line = text[line_start..].split_inclusive('\n').next().unwrap_or_default();
        let is_same = |alone: &toml::de::Error| {
            line_start + start(alone) == at && alone.message() == error.message()
        };
        let counts = checked_to.replace(line_start).is_none_or(|previous| {
            previous < line_start && DeTable::parse_recoverable(line).1.iter().any(is_same)
        });
        if counts {
            // What a word processor or a web page puts in is hard to see.
            let hint = match text[at..].chars().next() {
                Some('\u{a0}') => "; this is a non-breaking space, so type a plain one",
                Some('“' | '”' | '‘' | '’') => {
                    "; this is a curly quote, so type a straight one"
                }
                _ => "",
            };
            report.at_span(error.span().unwrap_or_default(), format!("{}{hint}", error.message()));
        }
    }
}

pub(super) fn read_text(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    if File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)? as u64 > MAX_FILE_BYTES
    {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

impl Node {
    fn new(value: Spanned<DeValue<'_>>, variables: &Variables<'_>, report: &mut Report) -> Self {
        let span = value.span();
        let number = |number: Option<Number>| {
            number.map(|it| Data::Scalar(it.into())).ok_or("this number is out of range".into())
        };
        let data = match value.into_inner() {
            DeValue::String(text) => variables.expand(&text).map(Data::Text),
            DeValue::Datetime(time) => variables.expand(&time.to_string()).map(Data::Text),
            DeValue::Boolean(flag) => Ok(Data::Scalar(flag.into())),
            DeValue::Integer(it) => number(
                i128::from_str_radix(it.as_str(), it.radix()).ok().and_then(Number::from_i128),
            ),
            DeValue::Float(it) => number(it.as_str().parse().ok().and_then(Number::from_f64)),
            DeValue::Array(items) => Ok(Data::List(
                items.into_iter().map(|it| Self::new(it, variables, report)).collect(),
            )),
            DeValue::Table(table) => {
                let entries = table.into_iter().map(|(key, value)| {
                    let node = Self { key_span: key.span(), ..Self::new(value, variables, report) };
                    (key.into_inner().into_owned(), node)
                });
                Ok(Data::Table(entries.collect()))
            }
        };
        let data = data.map_err(|error| report.at_span(span.clone(), error));
        Self { data: data.unwrap_or(Data::Broken), key_span: span.clone(), span }
    }

    /// The value under a key, or at an index written as text.
    pub fn get(&self, key: &str) -> Option<&Self> {
        match &self.data {
            Data::Table(table) => table.get(key),
            Data::List(items) => items.get(key.parse::<usize>().ok()?),
            _ => None,
        }
    }

    /// The best place to report something about a key: its value, or else this table.
    pub fn at(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(self)
    }

    /// The best place to report something about a path such as `set.kb` or `by[1]`.
    pub fn at_path(&self, path: &str) -> &Self {
        match (self.get(path), path.split_once(['.', '['])) {
            (None, Some((first, rest))) => {
                self.get(first.trim_end_matches(']')).map_or(self, |inner| inner.at_path(rest))
            }
            _ => self.at(path.trim_end_matches(']')),
        }
    }

    /// The entries of the table under a key.
    pub fn entries_of(&self, key: &str) -> impl Iterator<Item = (&String, &Self)> + use<'_> {
        let table = self.get(key).and_then(|node| match &node.data {
            Data::Table(table) => Some(table),
            _ => None,
        });
        table.into_iter().flatten()
    }

    /// The values directly inside it.
    pub fn children(&self) -> Vec<&Self> {
        match &self.data {
            Data::List(items) => items.iter().collect(),
            Data::Table(table) => table.values().collect(),
            _ => Vec::new(),
        }
    }

    /// Whether anything in it is broken.
    pub fn is_flawed(&self) -> bool {
        matches!(self.data, Data::Broken) || self.children().into_iter().any(Self::is_flawed)
    }

    /// As JSON, without the keys whose values are broken.
    pub fn json(&self) -> Option<Value> {
        match &self.data {
            Data::Text(text) => Some(text.text.clone().into()),
            Data::Scalar(value) => Some(value.clone()),
            Data::List(items) => items.iter().map(Self::json).collect(),
            Data::Table(table) => {
                Some(table.iter().filter_map(|(key, node)| Some((key, node.json()?))).collect())
            }
            Data::Broken => None,
        }
    }

    /// As a type whose schema it was checked against.
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_value(self.json()?).ok()
    }

    pub fn read_key<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        self.get(key)?.read()
    }

    /// Puts the names of its variables in place of their values.
    pub fn redact(&self, message: &str) -> String {
        variables::redact(message, &self.secrets())
    }

    fn secrets(&self) -> Vec<&(String, String)> {
        match &self.data {
            Data::Text(text) => text.secrets.iter().collect(),
            _ => self.children().into_iter().flat_map(Self::secrets).collect(),
        }
    }
}
