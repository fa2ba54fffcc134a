//! Reads a whole table that is in memory, by the same rules as one that comes line by line.

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Row, RowBuf};

use super::is_overdue;
use super::table::{Outcome, Table};
use crate::parse::Config;
use crate::parse::record::Record;

/// Calls `each` with every row's fields. An error names its line.
pub fn read_table(text: &str, config: &Config, mut each: impl FnMut(Row<'_>) -> Result) -> Result {
    let (mut record, mut table) = (Record::new(config)?, Table::default());
    let dialect = super::dialect(config, false);
    let (mut row, mut first, mut fields) = (String::new(), 1, RowBuf::default());
    let at = |line: usize, error: Error| error.context(format_args!("line {line}"));
    let text = text.replace("\r\n", "\n");
    for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
        row.push_str(line);
        record.clear();
        match table.read(&row, &dialect, &mut record).map_err(|error| at(first, error))? {
            Outcome::Unfinished if is_overdue(number - first + 1, row.len()) => break,
            Outcome::Unfinished => {
                row.push('\n');
                continue;
            }
            Outcome::Skipped => {}
            Outcome::Data => {
                fields.set(record.values(&row));
                each(fields.rows().row(0)).map_err(|error| at(first, error))?;
            }
        }
        row.clear();
        first = number + 1;
    }
    if !row.is_empty() {
        return Err(at(first, Error::reject("a quote never closes")));
    }
    table.finish(&dialect, &record)?;
    table.layout.map(drop).ok_or_else(|| Error::fatal("it has no header"))
}
