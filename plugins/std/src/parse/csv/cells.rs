//! Cuts a row into cells.
//!
//! It is strict about what follows a closing quote, which CSV libraries are not. That is how a stray
//! quote is told from a cell with a line break, so that one bad line cannot swallow good ones.

use std::borrow::Cow;

use crate::find::find;

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// A quoted cell may go on in the next line.
    OpenQuote,
    TextAfterQuote,
}

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    /// Without the quotes around it.
    pub raw: &'a str,
    is_quoted: bool,
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn text(self, trim: bool) -> Cow<'a, str> {
        match self.is_quoted {
            true if self.raw.contains('"') => self.raw.replace("\"\"", "\"").into(),
            false if trim => self.raw.trim_ascii().into(),
            _ => self.raw.into(),
        }
    }
}

#[inline]
pub fn cells(row: &str, separator: u8) -> impl Iterator<Item = Result<Cell<'_>, Fault>> {
    let mut rest = Some(row);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        Some(first_cell(text, separator).map(|(cell, after)| {
            rest = after.get(1..);
            cell
        }))
    })
}

/// The cell, and the rest from its separator on.
#[inline(always)]
fn first_cell(text: &str, separator: u8) -> Result<(Cell<'_>, &str), Fault> {
    let is_padding = |c| c == ' ' && separator != b' ';
    let unpadded = if text.starts_with(' ') { text.trim_start_matches(is_padding) } else { text };
    let Some(inside) = unpadded.strip_prefix('"') else {
        let end = find(separator, text.as_bytes()).unwrap_or(text.len());
        return Ok((Cell { raw: &text[..end], is_quoted: false }, &text[end..]));
    };
    let mut end = 0;
    loop {
        end += find(b'"', &inside.as_bytes()[end..]).ok_or(Fault::OpenQuote)?;
        if !inside[end + 1..].starts_with('"') {
            break;
        }
        end += 2;
    }
    let after = inside[end + 1..].trim_start_matches(is_padding);
    if after.bytes().next().is_some_and(|byte| byte != separator) {
        return Err(Fault::TextAfterQuote);
    }
    Ok((Cell { raw: &inside[..end], is_quoted: true }, after))
}
