//! Which column holds which field.

use gale_plugin_api::did_you_mean;
use gale_plugin_api::prelude::*;
use serde::{Deserialize, Serialize};

use super::cells::{Fault, cells};
use crate::parse::number::Habit;
use crate::parse::record::Record;

/// A row with more cells is no header, and is not copied to find that out.
const MAX_COLUMNS: usize = 100_000;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub separator: u8,
    /// The header's cells, or none if there is no header.
    pub names: Vec<String>,
    /// Whether the header has spaces around its cells, which then mean nothing in the rows either.
    padded: bool,
    /// Each column's field.
    columns: Vec<Option<usize>>,
    /// How many cells a row needs: the header's, but for empty ones at its end.
    width: usize,
    numbers: Habit,
}

/// What a row held.
pub enum Row {
    /// The flag says that one of its first cells is a column's name.
    Read {
        resembles_header: bool,
    },
    Unfit(Error),
    Unfinished,
}

/// `Unit Price`, `unit_price` and `unitPrice` are one name.
fn is_alike(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    one == other || letters(one).next().is_some() && letters(one).eq(letters(other))
}

/// Spreadsheets put semicolons between cells where the comma is the decimal mark.
fn habit(separator: u8) -> Habit {
    if separator == b';' { Habit::Doubtful } else { Habit::Usual }
}

impl Layout {
    pub fn in_order(separator: u8, width: usize) -> Self {
        let columns = (0..width).map(Some).collect();
        Self {
            separator,
            names: Vec::new(),
            padded: false,
            columns,
            width,
            numbers: habit(separator),
        }
    }

    /// Takes a row as a header, with whichever separator finds the most fields in it.
    pub fn of_header(row: &str, separators: &[u8], record: &Record) -> Option<Self> {
        let candidates = separators.iter().rev().filter_map(|&separator| {
            let cells = cells(row, separator).take(MAX_COLUMNS + 1).collect::<Result<Vec<_>, _>>();
            let cells = cells.ok().filter(|cells| cells.len() <= MAX_COLUMNS)?;
            let names: Vec<String> = cells.iter().map(|cell| cell.text(true).into()).collect();
            let padded = cells.iter().any(|cell| cell.text(true) != cell.text(false));
            let width = names.iter().rposition(|name| !name.is_empty())? + 1;
            Some(
                Self {
                    separator,
                    names,
                    padded,
                    columns: Vec::new(),
                    width,
                    numbers: habit(separator),
                }
                .for_fields(record),
            )
        });
        candidates.max_by_key(|layout| (layout.fields_found(), layout.width))
    }

    /// Finds these fields in the header.
    pub fn for_fields(self, record: &Record) -> Self {
        if self.names.is_empty() {
            return Self::in_order(self.separator, record.names().len());
        }
        let mut columns = vec![None; self.names.len()];
        for (field, name) in record.names().enumerate() {
            if let Some(column) = self.columns_called(name).next() {
                columns[column] = Some(field);
            }
        }
        Self { columns, ..self }
    }

    fn columns_called(&self, name: &str) -> impl Iterator<Item = usize> {
        let is_exact = self.names.iter().any(|known| known == name);
        (0..self.names.len()).filter(move |&column| match &self.names[column] {
            known if is_exact => known == name,
            known => is_alike(known, name),
        })
    }

    pub fn fields_found(&self) -> usize {
        self.columns.iter().flatten().count()
    }

    /// Whether most of another header's names are in this one.
    pub fn shares_names_with(&self, other: &Self) -> bool {
        let shared = other.names.iter().filter(|name| self.columns_called(name).next().is_some());
        shared.count() * 2 > other.width
    }

    /// Whether the rows of one would be read rightly by the other.
    pub fn agrees_with(&self, other: &Self) -> bool {
        (self.separator, &self.columns) == (other.separator, &other.columns)
    }

    pub fn has_shape_of(&self, row: &str) -> bool {
        let count = cells(row, self.separator).try_fold(0, |count, cell| cell.map(|_| count + 1));
        count == Ok(self.columns.len())
    }

    /// Says which field has no column, or several.
    pub fn check(&self, record: &Record) -> Result {
        for name in record.names().filter(|_| !self.names.is_empty()) {
            let fault = match self.columns_called(name).count() {
                1 => continue,
                0 => format!("no column `{name}`{}", did_you_mean(name, &self.names)),
                _ => format!("several columns called `{name}`"),
            };
            return Err(Error::fatal(format_args!("the CSV header has {fault}")));
        }
        Ok(())
    }

    #[inline]
    pub fn read(&mut self, row: &str, record: &mut Record) -> Row {
        record.numbers.habit = self.numbers;
        let (mut count, mut has_extra, mut resembles_header, mut outcome) =
            (0, false, false, Ok(()));
        for cell in cells(row, self.separator) {
            let cell = match cell {
                Ok(cell) => cell,
                Err(Fault::OpenQuote) => return Row::Unfinished,
                Err(Fault::TextAfterQuote) => {
                    let reason =
                        format_args!("cell {} has text after its closing quote", count + 1);
                    return Row::Unfit(Error::reject(reason));
                }
            };
            if let Some(&Some(field)) = self.columns.get(count) {
                outcome =
                    outcome.and_then(|()| record.convert(field, &cell.text(self.padded), row));
            }
            resembles_header |= count < 3 && self.is_name(cell.raw);
            count += 1;
            has_extra |= count > self.columns.len() && !cell.raw.trim_ascii().is_empty();
        }
        self.numbers = record.numbers.habit;
        match outcome {
            _ if count < self.width || has_extra => Row::Unfit(Error::reject(format_args!(
                "the row has {count} cells where {} are expected",
                self.width
            ))),
            Err(error) => Row::Unfit(error),
            Ok(()) => Row::Read { resembles_header },
        }
    }

    #[inline]
    fn is_name(&self, cell: &str) -> bool {
        let cell = cell.trim_ascii();
        !cell.is_empty() && self.names.iter().any(|name| name.eq_ignore_ascii_case(cell))
    }
}
