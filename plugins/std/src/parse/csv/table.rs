//! The rows that come from one task: titles, a header, data, and perhaps the next file's header.

use gale_plugin_api::prelude::*;
use serde::{Deserialize, Serialize};

use super::cells::{Fault, cells};
use super::layout::{Layout, Row};
use crate::parse::record::Record;

/// How many rows may stand above the header.
const MAX_TITLES: usize = 50;

/// What the config says about every table.
pub struct Dialect {
    pub separators: Vec<u8>,
    pub header: Option<bool>,
    /// Whether the rows of several files may come mingled, as those of followed files do.
    pub files_mingle: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Table {
    pub layout: Option<Layout>,
    /// The rows so far, while there is no layout.
    titles: Vec<String>,
}

pub enum Outcome {
    /// The record holds its fields.
    Data,
    /// It is a title, a header or empty.
    Skipped,
    /// A quoted cell goes on in the next line.
    Unfinished,
}

impl Table {
    pub fn with(layout: Option<Layout>) -> Self {
        Self { layout, titles: Vec::new() }
    }

    #[inline]
    pub fn read(&mut self, row: &str, dialect: &Dialect, record: &mut Record) -> Result<Outcome> {
        let is_filler = |byte: u8| byte.is_ascii_whitespace() || dialect.separators.contains(&byte);
        if row.bytes().all(is_filler) {
            return Ok(Outcome::Skipped);
        }
        let Some(layout) = &mut self.layout else { return self.start(row, dialect, record) };
        let outcome = match layout.read(row, record) {
            Row::Read { resembles_header: false } => return Ok(Outcome::Data),
            Row::Unfinished => return Ok(Outcome::Unfinished),
            Row::Read { .. } => Ok(Outcome::Data),
            Row::Unfit(error) => Err(error),
        };
        if self.take_next_header(row, outcome.is_ok(), dialect, record)? {
            Ok(Outcome::Skipped)
        } else {
            outcome
        }
    }

    /// Whether a row that is inside a quoted cell may end with this line. It spares reading the whole
    /// row again for each of its lines.
    pub fn may_end_with(&self, line: &str, dialect: &Dialect) -> bool {
        let known = self.layout.as_ref().map(|layout| std::slice::from_ref(&layout.separator));
        line.contains('"') && {
            let rest = format!("\"{line}");
            known.unwrap_or(&dialect.separators).iter().any(|&it| !is_open(&rest, it))
        }
    }

    /// Whether these lines have the shape of a row, whatever their values.
    pub fn is_one_row(&self, lines: &str) -> bool {
        self.layout.as_ref().is_some_and(|layout| layout.has_shape_of(lines))
    }

    /// Fails if there were rows, but no header.
    pub fn finish(&self, dialect: &Dialect, record: &Record) -> Result {
        let Some(first) = self.titles.first() else { return Ok(()) };
        let headers = self
            .titles
            .iter()
            .filter_map(|row| Layout::of_header(row, &dialect.separators, record));
        if let Some(nearest) =
            headers.filter(|it| it.fields_found() > 0).rev().max_by_key(Layout::fields_found)
        {
            nearest.check(record)?;
        }
        Err(Error::fatal(format_args!(
            "found no CSV header with the columns `{}`: the first row is {:?}; if there is no header, \
             set `header = false`",
            record.names().collect::<Vec<_>>().join("`, `"),
            &first[..first.floor_char_boundary(200)]
        )))
    }

    #[cold]
    fn start(&mut self, row: &str, dialect: &Dialect, record: &mut Record) -> Result<Outcome> {
        let fields = record.names().len();
        let header = Layout::of_header(row, &dialect.separators, record);
        if dialect.header != Some(false)
            && let Some(header) = header.filter(|header| header.fields_found() == fields)
        {
            header.check(record)?;
            for title in self.titles.drain(..) {
                log::info!("passing over a row above the CSV header: {title:?}");
            }
            self.layout = Some(header);
            return Ok(Outcome::Skipped);
        }
        if dialect.separators.iter().any(|&it| is_open(row, it)) {
            return Ok(Outcome::Unfinished);
        }
        let fits = |separator: &&u8| cells(row, **separator).count() == fields;
        let separator = dialect.separators.iter().find(fits);
        let mut in_order = Layout::in_order(*separator.unwrap_or(&dialect.separators[0]), fields);
        let may_be_data = dialect.header.is_none() && self.titles.is_empty();
        match in_order.read(row, record) {
            Row::Read { .. }
                if dialect.header == Some(false) || may_be_data && record.has_scalar() =>
            {
                self.layout = Some(in_order);
                return Ok(Outcome::Data);
            }
            Row::Unfit(error) if dialect.header == Some(false) => return Err(error),
            _ => self.titles.push(row.into()),
        }
        if self.titles.len() > MAX_TITLES {
            self.finish(dialect, record)?;
        }
        Ok(Outcome::Skipped)
    }

    /// Goes by this row from now on, if it is a header.
    #[cold]
    fn take_next_header(
        &mut self,
        row: &str,
        reads_as_data: bool,
        dialect: &Dialect,
        record: &Record,
    ) -> Result<bool> {
        let header = Layout::of_header(row, &dialect.separators, record);
        let (Some(old), Some(new), None | Some(true)) = (&self.layout, header, dialect.header)
        else {
            return Ok(false);
        };
        // One value that happens to be a column's name does not make a header.
        let fields = record.names().len();
        let has_all = new.fields_found() == fields && (fields > 1 || !reads_as_data);
        if !has_all && !new.shares_names_with(old) {
            return Ok(false);
        }
        new.check(record)?;
        if dialect.files_mingle && !new.agrees_with(old) {
            return Err(Error::fatal(format_args!(
                "the CSV header {row:?} differs from the one before it, and the rows of followed files \
                 cannot be told apart; give each layout its own spout"
            )));
        }
        self.layout = Some(new);
        Ok(true)
    }
}

fn is_open(row: &str, separator: u8) -> bool {
    cells(row, separator).any(|cell| matches!(cell, Err(Fault::OpenQuote)))
}
