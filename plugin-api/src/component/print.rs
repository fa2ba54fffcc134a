//! Printing from a component.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use crate::{Error, Result};

/// Prints a line on standard output. Where `println!` would panic because nobody reads any more, as
/// after `| head`, this returns the error that ends the run quietly.
///
/// ```
/// # use gale_plugin_api::print_line;
/// let (word, count) = ("fox", 3);
/// print_line(format_args!("{word}\t{count}"))?;
/// # gale_plugin_api::Result::<()>::Ok(())
/// ```
pub fn print_line(line: impl Display) -> Result {
    // In one write, because each plugin has a lock of its own on standard output.
    std::io::stdout().write_all(format!("{line}\n").as_bytes()).map_err(|error| {
        match error.kind() {
            ErrorKind::BrokenPipe => Error::closed(),
            _ => Error::from(error).context("writing to standard output"),
        }
    })
}
